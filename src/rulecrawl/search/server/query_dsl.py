"""This module compiles a query to the search servers' Query DSL, for one table's index."""

import re
from typing import Any

import msgspec

from rulecrawl.search.query import Condition, Exact, Phrase, Range, SearchQuery, spellings
from rulecrawl.search.server.mapping import CHARACTERS, IndexContents, field_name, number_field
from rulecrawl.search.text import UNSPACED
from rulecrawl.search.values import is_number, texts_of

Json = dict[str, Any]

_runs = re.compile(f"[{UNSPACED}]+").findall


def request(query: SearchQuery, contents: IndexContents) -> Json:
    if not query.wanted and not query.unwanted:
        return {"match_none": {}}
    must = [_any([_condition(one, contents) for one in group]) for group in query.wanted]
    return {"bool": {"must": must, "must_not": [_condition(c, contents) for c in query.unwanted]}}


def _condition(condition: Condition, contents: IndexContents) -> Json:
    layout, field = contents.layout, condition.field
    if field is not None and field not in layout.columns:
        return _any([])
    exact = f"{field_name(field or '')}.exact"
    if isinstance(condition, Range):
        if ends := condition.numbers(layout.types.get(condition.field)):
            names = "gte" if condition.has_low else "gt", "lte" if condition.has_high else "lt"
            bounds = {name: end for name, end in zip(names, ends, strict=True) if end is not None}
            return _filter({"range": {number_field(condition.field): bounds}})
        low, high = condition.texts()
        return _filter({"range": {exact: {"gte": low, "lte": high}}})
    if isinstance(condition, Exact) or (field is not None and field not in layout.fields):
        texts = spellings(condition.text)
        # The server keeps a number as JSON writes it.
        numbers = [float(t) for t in texts if is_number(t) and t in texts_of(float(t))]
        return _filter(
            {"terms": {exact: texts + [msgspec.json.encode(n).decode() for n in numbers]}}
        )
    names_searched = list(layout.fields) if field is None else [field]
    must = [
        _any([_phrase(p, name, contents) for name in names_searched]) for p in condition.phrases
    ]
    return {"bool": {"must": must}} if must else _any([])


def _phrase(phrase: Phrase, name: str, contents: IndexContents) -> Json:
    field, text, boost = field_name(name), " ".join(phrase), contents.layout.fields[name]
    runs = _runs(text)
    must: list[Json] = [{"match_phrase": {field: text}}]
    if runs and runs != [text]:
        # Characters prove the order, and pairs that no gap falls inside a run.
        must = [{"match_phrase": {field: {"query": text, "analyzer": CHARACTERS}}}]
        must += [_filter({"match_phrase": {field: run}}) for run in runs if len(run) > 1]
    words = [{"match_phrase": {f"{field}.words": text}}] if runs and contents.has_ik else []
    return {"bool": {"must": must, "should": words, "boost": boost}}


def _any(queries: list[Json]) -> Json:
    return {"bool": {"should": queries}} if queries else {"match_none": {}}


def _filter(query: Json) -> Json:
    return {"bool": {"filter": query}}
