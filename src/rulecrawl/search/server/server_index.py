"""This module searches the tables that were exported to OpenSearch or Elasticsearch."""

import heapq
import os
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import quote

import msgspec

from rulecrawl.model.errors import StoreError, UsageError
from rulecrawl.search.choosing import check_page, choose_tables
from rulecrawl.search.hits import Hit, Match, needed, ranked
from rulecrawl.search.query import parse
from rulecrawl.search.server import mapping
from rulecrawl.search.server.mapping import IndexContents, PublishedState
from rulecrawl.search.server.query_dsl import request
from rulecrawl.search.server.rest_client import RestClient
from rulecrawl.search.suggestions import Prefix, Suggestion, can_be_suggested
from rulecrawl.search.values import texts_of

# The servers' own default.
_DEEPEST = 10_000


class ServerIndex:
    """This searches what was exported to a URL, with the same calls as the embedded `Index`.

    It owns one `RestClient`, and `Crawler` and the `search` command call it. It only reads.
    `folder` names the crawl, if the URL does not.
    """

    def __init__(self, url: str, folder: str | os.PathLike[str] | None = None) -> None:
        self._server = RestClient(url)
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

    def _completions(
        self, contents: IndexContents, typed: Prefix, limit: int
    ) -> Iterator[Suggestion]:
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

    def _ask(self, contents: IndexContents, body: dict[str, Any]) -> Any:
        body |= {"_source": {"excludes": [mapping.SUGGEST]}, "track_total_hits": False}
        path = f"{path_of(contents)}/_search?allow_partial_search_results=false"
        return self._server.call("POST", path, body)

    def _tables(self, wanted: str | None) -> list[IndexContents]:
        marks = marks_at(self._server, f"/{quote(self._name)}")
        tables = {mark.contents.table: mark.contents for mark in marks if mark}
        if not tables:
            place = f"{self._server.place}/{self._name}"
            raise StoreError(
                f"{place} holds no crawl yet. Write it with: rulecrawl export JOB -o URL"
            )
        return [tables[name] for name in choose_tables(sorted(tables), wanted)]


def path_of(contents: IndexContents) -> str:
    return f"/{quote(mapping.index_name(contents.name, contents.table))}"


def marks_at(server: RestClient, path: str) -> list[PublishedState | None]:
    """One for each index at that path: None if rulecrawl did not make it."""
    indexes = server.call("GET", f"{path}/_mapping", allow=(404,)) or {}
    try:
        found = [one["mappings"].get("_meta", {}).get("rulecrawl") for one in indexes.values()]
        return msgspec.convert(found, list[PublishedState | None])
    except (KeyError, TypeError, msgspec.ValidationError):
        problem = f"{server.place}{path} is not as this rulecrawl writes it"
        raise StoreError(f"{problem}. Delete it, or export under another name.") from None
