"""This module exports tables to OpenSearch or Elasticsearch, by sending what has changed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from time import sleep
from typing import NamedTuple

import msgspec

from rulecrawl.job.spec import SearchSpec
from rulecrawl.model.errors import StoreError
from rulecrawl.search.layout import layout_of
from rulecrawl.search.server import mapping, rest_client
from rulecrawl.search.server.mapping import IndexContents, PublishedState
from rulecrawl.search.server.rest_client import RestClient, reason_of
from rulecrawl.search.server.server_index import marks_at, path_of
from rulecrawl.store.inheritance import Inheritance, judge_inherited
from rulecrawl.store.results.records import Stored, Values
from rulecrawl.store.store import Store

_BULK_BYTES = 4_000_000
# The mark lives in the cluster's state, which must stay small.
_MOST_REMEMBERED = 5000


class _Action(NamedTuple):
    key: str
    lines: bytes


def check(url: str) -> None:
    """A wrong address or password should show now, and not after hours of crawling."""
    with closing(RestClient(url)) as server:
        # A user may have rights to some indexes, and none to the cluster.
        server.call("GET", "/", allow=(403,))


def export(
    url: str,
    store: Store,
    tables: Sequence[str],
    search: Mapping[str, SearchSpec] | None,
    everything: bool,
    hear: Callable[[Inheritance], None] = lambda _: None,
) -> tuple[dict[str, int], list[str]]:
    """Gives the number of records written to each table, and a message for each one rejected.

    `hear` is told what has become of each table's documents from before --fresh.
    """
    counts, messages = {}, []
    with closing(RestClient(url)) as server:
        name = server.name_for(store.folder)
        probe = {"analyzer": "ik_max_word", "text": "爬虫"}
        has_ik = server.call("POST", "/_analyze", probe, allow=(400, 403)) is not None
        for table in tables:
            layout = layout_of(store.meta, table, search or {})
            facts = name, table, layout, everything, has_ik
            counts[table], rejected = _write(
                server, store, IndexContents(mapping.FORMAT, *facts), hear
            )
            messages += [f"{table} {key}: rejected: {why}" for key, why in rejected.items()]
    return counts, messages


def _write(
    server: RestClient, store: Store, contents: IndexContents, hear: Callable[[Inheritance], None]
) -> tuple[int, dict[str, str]]:
    path = path_of(contents)
    known = marks_at(server, path)
    mark = known[0] if known else None
    if known and (mark is None or mark.contents.name != contents.name):
        advice = "Choose another name, as in opensearch://HOST/NAME."
        raise StoreError(f"{server.place}{path} is an index that holds something else. {advice}")
    crawl = store.meta.folder.crawl_id
    if mark is None or mark.contents != contents:
        mark = PublishedState(contents, crawl)
        server.call("DELETE", path, allow=(404,))
        server.call("PUT", path, mapping.definition(mark))
    elif mark.crawl != crawl or mark.change > store.records.last_change:
        mark = PublishedState(contents, crawl, series=mark.series + 1, has_earlier=True)
        _save(server, mark)
    count = 0
    rejected: dict[str, str] = {}
    for actions in _bulks(_actions(_changes(store, mark), mark)):
        written, failures = _send(server, path, actions)
        count += written
        rejected |= failures
    if len(rejected) <= _MOST_REMEMBERED:
        mark.change, mark.rejected = store.records.last_change, list(rejected)
    server.call("POST", f"{path}/_refresh")
    if mark.has_earlier and not contents.everything:
        earlier = {"query": {"range": {mapping.SERIES: {"lt": mark.series}}}}
        missing = server.call("POST", f"{path}/_count", earlier)["count"]
        now = store.records.counts()[contents.table]
        hear(inheritance := judge_inherited(store.meta, contents.table, missing, now))
        if inheritance.are_removed:
            server.call("POST", f"{path}/_delete_by_query?refresh=true", earlier)
        mark.has_earlier = bool(missing) and not inheritance.are_removed
    _save(server, mark)
    return count, rejected


def _save(server: RestClient, mark: PublishedState) -> None:
    server.call("PUT", f"{path_of(mark.contents)}/_mapping", {"_meta": {"rulecrawl": mark}})


def _changes(store: Store, mark: PublishedState) -> Iterator[tuple[str, Values | None]]:
    """None stands for a record that must go."""
    table, keeps_gone = mark.contents.table, mark.contents.everything
    again = set(mark.rejected)

    def stored() -> Iterator[Stored]:
        for one in store.records.stored(table, everything=True, since=mark.change):
            again.discard(one.id)
            yield one
        # An id is not always the store's key, so only a scan finds these.
        if again:
            yield from (r for r in store.records.stored(table, everything=True) if r.id in again)

    return ((one.id, one.values if one.is_live or keeps_gone else None) for one in stored())


def _actions(
    changes: Iterable[tuple[str, Values | None]], mark: PublishedState
) -> Iterator[_Action]:
    encode = msgspec.json.Encoder().encode_lines
    for key, values in changes:
        target = {"_id": mapping.document_id(key)}
        if values is None:
            yield _Action(key, encode([{"delete": target}]))
        else:
            yield _Action(key, encode([{"index": target}, mapping.document(key, values, mark)]))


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


def _send(server: RestClient, path: str, actions: list[_Action]) -> tuple[int, dict[str, str]]:
    written = 0
    rejected: dict[str, str] = {}
    for wait in (*rest_client.WAITS, None):
        body = b"".join(action.lines for action in actions)
        wanted = "filter_path=items.*.status,items.*.error"
        answer = server.call("POST", f"{path}/_bulk?{wanted}", body, allow=(413,))
        if answer is None and len(actions) == 1:
            return written, rejected | {actions[0].key: "too large for the server"}
        if answer is None:
            # A proxy in front of the server may take far less than the server does.
            for half in (actions[: len(actions) // 2], actions[len(actions) // 2 :]):
                more, refused = _send(server, path, half)
                written, rejected = written + more, rejected | refused
            break
        busy = []
        for action, item in zip(actions, answer["items"], strict=True):
            ((verb, result),) = item.items()
            if result["status"] in rest_client.BUSY and wait:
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
