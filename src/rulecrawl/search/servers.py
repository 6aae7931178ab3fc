"""Exports tables to OpenSearch or Elasticsearch, and searches them there."""

import heapq
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import chain
from pathlib import Path
from time import sleep
from typing import Any, NamedTuple
from urllib.parse import quote

import msgspec

from rulecrawl.job.spec import SearchSpec
from rulecrawl.model.errors import StoreError, UsageError
from rulecrawl.search import connection, mapping
from rulecrawl.search.connection import Connection, reason_of
from rulecrawl.search.hits import Hit, Match, needed, ranked
from rulecrawl.search.index import check_page, chosen_tables
from rulecrawl.search.mapping import Contents, Mark
from rulecrawl.search.query import parse
from rulecrawl.search.requests import request
from rulecrawl.search.settings import Layout, layout_of
from rulecrawl.search.suggestions import Prefix, Suggestion, can_be_suggested
from rulecrawl.search.values import texts_of
from rulecrawl.store.records import Values
from rulecrawl.store.store import Store

_BULK_BYTES = 4_000_000
# The mark lives in the cluster's state, which must stay small.
_MOST_REMEMBERED = 5000
# The servers' own default.
_DEEPEST = 10_000


class _Action(NamedTuple):
    key: str
    lines: bytes


def check(url: str) -> None:
    """Refuse a URL that cannot work, without connecting."""
    Connection(url)


def export(
    url: str,
    store: Store,
    tables: Sequence[str],
    search: Mapping[str, SearchSpec] | None,
    everything: bool,
) -> tuple[dict[str, int], list[str]]:
    """Gives the number of records written to each table, and a message for each one rejected."""
    counts, messages = {}, []
    with closing(Connection(url)) as server:
        name = server.name_for(store.folder)
        probe = {"analyzer": "ik_max_word", "text": "爬虫"}
        has_ik = server.call("POST", "/_analyze", probe, allow=(400, 403)) is not None
        for table in tables:
            layout = layout_of(store.meta, table, search or {})
            facts = store.meta.crawl_id, name, table, layout, everything, has_ik
            counts[table], rejected = _write(server, store, Contents(mapping.FORMAT, *facts))
            messages += [f"{table} {key}: rejected: {why}" for key, why in rejected.items()]
    return counts, messages


def _write(server: Connection, store: Store, contents: Contents) -> tuple[int, dict[str, str]]:
    path = _path(contents)
    known = _marks(server, path)
    mark = known[0] if known else None
    if known and (mark is None or mark.contents.name != contents.name):
        advice = "Choose another name, as in opensearch://HOST/NAME."
        raise StoreError(f"{server.place}{path} is an index that holds something else. {advice}")
    if mark is None or mark.contents != contents or mark.change > store.records.last_change:
        server.call("DELETE", path, allow=(404,))
        server.call("PUT", path, mapping.definition(contents))
        mark = Mark(contents)
    count = 0
    rejected: dict[str, str] = {}
    for actions in _bulks(_actions(_changes(store, mark), contents.layout)):
        written, failures = _send(server, path, actions)
        count += written
        rejected |= failures
    if len(rejected) <= _MOST_REMEMBERED:
        mark = Mark(contents, store.records.last_change, list(rejected))
    server.call("PUT", f"{path}/_mapping", {"_meta": {"rulecrawl": mark}})
    server.call("POST", f"{path}/_refresh")
    return count, rejected


def _changes(store: Store, mark: Mark) -> Iterator[tuple[str, Values | None]]:
    """None stands for a record that must go."""
    table, keeps_gone = mark.contents.table, mark.contents.everything
    again = set(mark.rejected)
    for one in store.records.stored(table, everything=True, since=mark.change):
        again.discard(one.id)
        yield one.id, one.values if one.is_live or keeps_gone else None
    for key in sorted(again):
        if (values := store.records.get(table, key)) is not None or not keeps_gone:
            again.remove(key)
            yield key, values
    # Only a scan reaches records that are gone.
    for one in store.records.stored(table, everything=True) if again else ():
        if one.id in again:
            yield one.id, one.values


def _actions(changes: Iterable[tuple[str, Values | None]], layout: Layout) -> Iterator[_Action]:
    encode = msgspec.json.Encoder().encode_lines
    for key, values in changes:
        target = {"_id": mapping.document_id(key)}
        if values is None:
            yield _Action(key, encode([{"delete": target}]))
        else:
            yield _Action(key, encode([{"index": target}, mapping.document(key, values, layout)]))


def _bulks(actions: Iterable[_Action]) -> Iterator[list[_Action]]:
    bulk: list[_Action] = []
    size = 0
    for action in actions:
        if bulk and size + len(action.lines) > _BULK_BYTES:
            yield bulk
            bulk, size = [], 0
        bulk.append(action)
        size += len(action.lines)
    if bulk:
        yield bulk


def _send(server: Connection, path: str, actions: list[_Action]) -> tuple[int, dict[str, str]]:
    written = 0
    rejected: dict[str, str] = {}
    for wait in (*connection.WAITS, None):
        body = b"".join(action.lines for action in actions)
        wanted = "filter_path=items.*.status,items.*.error"
        answer = server.call("POST", f"{path}/_bulk?{wanted}", body, allow=(413,))
        if answer is None:
            return written, rejected | {a.key: "too large for the server" for a in actions}
        busy = []
        for action, item in zip(actions, answer["items"], strict=True):
            ((verb, result),) = item.items()
            if result["status"] in connection.BUSY and wait:
                busy.append(action)
            elif "error" in result:
                rejected[action.key] = reason_of(result["error"])
            else:
                written += verb == "index"
        if not busy or not wait:
            break
        actions = busy
        sleep(wait)
    return written, rejected


class ServerIndex:
    """Searches what was exported to a URL. `folder` names the crawl, if the URL does not."""

    def __init__(self, url: str, folder: str | os.PathLike[str] | None = None) -> None:
        self._server = Connection(url)
        self._name = self._server.name_for(None if folder is None else Path(folder))

    def search(
        self, query: str, *, table: str | None = None, limit: int = 10, offset: int = 0
    ) -> list[Hit]:
        check_page(limit, offset)
        if offset + limit > _DEEPEST:
            raise UsageError(f"a search server gives no more than the best {_DEEPEST:,} hits")
        tables = self._tables(table)
        parsed = parse(query, [name for one in tables for name in one.layout.columns])
        size = needed(parsed, offset + limit)
        found = []
        for one in tables:
            hits = self._ask(one, {"query": request(parsed, one), "size": size})["hits"]["hits"]
            records = [(hit["_score"], *mapping.record_of(hit, one.layout)) for hit in hits]
            found.append(
                [Match(s, one.table, key, values, one.layout) for s, key, values in records]
            )
        return ranked(heapq.merge(*found, key=lambda match: -match.score), parsed, offset, limit)

    def suggest(
        self, prefix: str, *, table: str | None = None, limit: int = 10
    ) -> list[Suggestion]:
        check_page(limit, 0)
        typed = Prefix(prefix)
        tables = [one for one in self._tables(table) if typed.units]
        return typed.best(chain(*(self._completions(one, typed, limit) for one in tables)), limit)

    def close(self) -> None:
        self._server.close()

    def _completions(self, contents: Contents, typed: Prefix, limit: int) -> Iterator[Suggestion]:
        layout = contents.layout
        how = {"field": mapping.SUGGEST, "size": min(3 * limit, _DEEPEST), "skip_duplicates": True}
        asked = {"values": {"prefix": typed.folded[: mapping.LONGEST_INPUT], "completion": how}}
        answer = self._ask(contents, {"size": 0, "suggest": asked}).get("suggest")
        # The server gives each record once, however many of its values complete the prefix.
        for option in answer["values"][0]["options"] if answer else ():
            _, record = mapping.record_of(option, layout)
            for name, weight in layout.suggest.items():
                for text in texts_of(record[name]):
                    if can_be_suggested(text, layout) and typed.is_in(text):
                        yield Suggestion(text, weight)

    def _ask(self, contents: Contents, body: dict[str, Any]) -> Any:
        body |= {"_source": {"excludes": [mapping.SUGGEST]}, "track_total_hits": False}
        path = f"{_path(contents)}/_search?allow_partial_search_results=false"
        return self._server.call("POST", path, body)

    def _tables(self, wanted: str | None) -> list[Contents]:
        marks = _marks(self._server, f"/{quote(self._name)}")
        tables = {mark.contents.table: mark.contents for mark in marks if mark}
        if not tables:
            place = f"{self._server.place}/{self._name}"
            raise StoreError(
                f"{place} holds no crawl yet. Write it with: rulecrawl export JOB -o URL"
            )
        return [tables[name] for name in chosen_tables(sorted(tables), wanted)]


def _path(contents: Contents) -> str:
    return f"/{quote(mapping.index_name(contents.name, contents.table))}"


def _marks(server: Connection, path: str) -> list[Mark | None]:
    """One for each index at that path: None if rulecrawl did not make it."""
    indexes = server.call("GET", f"{path}/_mapping", allow=(404,)) or {}
    try:
        found = [one["mappings"].get("_meta", {}).get("rulecrawl") for one in indexes.values()]
        return msgspec.convert(found, list[Mark | None])
    except (KeyError, TypeError, msgspec.ValidationError):
        raise StoreError(f"{server.place}{path} is not as this rulecrawl writes it.") from None
