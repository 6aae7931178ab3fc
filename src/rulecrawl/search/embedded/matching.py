"""This module compiles a query to tantivy's query on one table's index of records."""

from collections.abc import Sequence

import tantivy
from tantivy import FieldType, Occur

from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.query import Condition, Exact, Phrase, Range, SearchQuery, spellings
from rulecrawl.search.text import placed_terms, stem
from rulecrawl.search.values import SPACE, exact_term

_Q = tantivy.Query


class QueryCompiler:
    """This builds tantivy queries for the schema of one table."""

    def __init__(self, index: tantivy.Index, layout: SearchLayout) -> None:
        self._index = index
        self._schema = index.schema
        self._types = layout.types
        self._weights = layout.fields
        self._numbers = {name: number for number, name in enumerate(layout.columns)}

    def query(self, query: SearchQuery) -> tantivy.Query:
        groups = [[self._condition(one) for one in group] for group in query.wanted]
        wanted = combined(Occur.Must, [combined(Occur.Should, group) for group in groups])
        if not query.unwanted:
            return wanted
        unwanted = [(Occur.MustNot, self._condition(one)) for one in query.unwanted]
        return _Q.boolean_query([(Occur.Must, wanted if groups else _Q.all_query()), *unwanted])

    def exact(self, number: int, folded: str) -> tantivy.Query:
        return _Q.term_query(self._schema, f"x{number}", exact_term(folded), "basic")

    def _condition(self, condition: Condition) -> tantivy.Query:
        field = condition.field
        if field is not None and field not in self._numbers:
            return _Q.empty_query()
        if isinstance(condition, Range):
            return _Q.const_score_query(self._range(condition), 0)
        if isinstance(condition, Exact) or (field is not None and field not in self._weights):
            number = self._numbers[field or ""]
            values = [self.exact(number, text) for text in spellings(condition.text)]
            return _Q.const_score_query(combined(Occur.Should, values), 0)
        names = list(self._weights) if field is None else [field]
        return combined(Occur.Must, [self._phrase(one, names) for one in condition.phrases])

    def _phrase(self, phrase: Phrase, names: list[str]) -> tantivy.Query:
        terms: list[str | tuple[int, str]] = list(placed_terms(phrase, stem))
        queries = []
        for name in names:
            field = f"t{self._numbers[name]}"
            if len(terms) == 1:
                query = _Q.term_query(self._schema, field, terms[0][1], "freq")
            else:
                query = _Q.phrase_query(self._schema, field, terms)
            queries.append(_Q.boost_query(query, self._weights[name]))
        return combined(Occur.Should, queries)

    def _range(self, span: Range) -> tantivy.Query:
        number = self._numbers[span.field]
        if ends := span.numbers(self._types.get(span.field)):
            inclusive = span.has_low or ends[0] is None, span.has_high or ends[1] is None
            return _Q.range_query(self._schema, f"n{number}", FieldType.Float, *ends, *inclusive)
        low, high = (text.replace(" ", SPACE) for text in span.texts())
        # Only tantivy's parser makes ranges of text.
        return self._index.parse_query(f"x{number}:[{low or '*'} TO {high}]")


def combined(occur: Occur, queries: Sequence[tantivy.Query]) -> tantivy.Query:
    """A lone query stays unwrapped, so that tantivy can skip blocks that cannot reach the top."""
    if len(queries) == 1:
        return queries[0]
    return _Q.boolean_query([(occur, query) for query in queries])
