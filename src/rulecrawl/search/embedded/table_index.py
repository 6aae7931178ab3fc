"""This module reads matches and completions from one table's index."""

from collections.abc import Iterator

import tantivy
from tantivy import Occur

from rulecrawl.search.embedded.documents import LONGEST_START
from rulecrawl.search.embedded.matching import QueryCompiler, combined
from rulecrawl.search.embedded.sync import Indexes, SyncState
from rulecrawl.search.hits import Match
from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.query import SearchQuery
from rulecrawl.search.suggestions import Prefix, Suggestion
from rulecrawl.search.text import fold_all, placed_terms
from rulecrawl.store.results.records import Records


class TableIndex:
    """This is one table's index, open as it was at one change of the store.

    It owns the tantivy searchers, and only `Index` calls it. It never writes: `Index` opens another
    when the store has moved on.
    """

    def __init__(self, name: str, layout: SearchLayout, indexes: Indexes, state: SyncState) -> None:
        self.name = name
        self.layout = layout
        self.change = state.change
        self._has_leftovers = state.has_leftovers
        self._compiler = QueryCompiler(indexes.records, layout)
        self._records = indexes.records.searcher()
        self._values = indexes.values.searcher()
        self._value_schema = indexes.values.schema

    def matches(self, query: SearchQuery, count: int, records: Records) -> Iterator[Match]:
        """The best first. Each record is read only when it is reached."""
        for score, address in _best(self._records, self._compiler.query(query), count):
            key = self._records.doc(address)["id"][0].decode()
            if (record := records.get(self.name, key)) is not None:
                yield Match(score, self.name, key, record, self.layout)

    def completions(self, field: str, prefix: Prefix, limit: int) -> Iterator[Suggestion]:
        """The shortest values of a field that hold the prefix."""
        number, weight = self.layout.columns.index(field), self.layout.suggest[field]
        terms = {term for _, term in placed_terms(prefix.units, lambda w: w[:LONGEST_START])}
        schema = self._value_schema
        queries = [tantivy.Query.term_query(schema, f"s{number}", term, "freq") for term in terms]
        seen = set()
        for _, address in _best(self._values, combined(Occur.Must, queries), 2 * limit):
            text = self._values.doc(address)["text"][0].decode()
            if text not in seen and prefix.is_in(text) and self._is_in_use(number, text):
                seen.add(text)
                yield Suggestion(text, weight)
                if len(seen) == limit:
                    return

    def _is_in_use(self, number: int, text: str) -> bool:
        if not self._has_leftovers:
            return True
        query = self._compiler.exact(number, fold_all([text])[0])
        return bool(self._records.search(query, 1, count=False).hits)


def _best(
    searcher: tantivy.Searcher, query: tantivy.Query, count: int
) -> Iterator[tuple[float, tantivy.DocAddress]]:
    """Every match, asked for in ever larger pages."""
    offset = 0
    while count := min(count, searcher.num_docs - offset):
        hits = searcher.search(query, count, count=False, offset=offset).hits
        yield from hits
        if len(hits) < count:
            return
        offset, count = offset + count, count * 8
