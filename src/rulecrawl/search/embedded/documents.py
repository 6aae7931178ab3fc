"""This module defines a table's two tantivy indexes, and the documents that records give them.

For column N, the index of records has the fields `tN` (its terms, if it is searched), `xN` (its
whole values) and `nN` (those that are numbers). The index of values has a document for each
distinct value that can be suggested, with the starts of its words in `sN`.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple

import msgspec
import tantivy

from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.suggestions import can_be_suggested
from rulecrawl.search.text import GAP, fold_all, spell_all, stem
from rulecrawl.search.values import exact_term, is_number, texts_of
from rulecrawl.store.results.records import Values

LONGEST_START = 12
# Past this, a value that repeats may be indexed again. Reading drops the copies.
_MOST_REMEMBERED = 200_000


def record_schema(layout: SearchLayout) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_bytes_field("id", stored=True)
    builder.add_text_field("key", tokenizer_name="raw", index_option="basic")
    for number, name in enumerate(layout.columns):
        if name in layout.fields:
            builder.add_text_field(f"t{number}", tokenizer_name="whitespace")
        builder.add_text_field(f"x{number}", tokenizer_name="raw", index_option="basic")
        builder.add_float_field(f"n{number}", fast=True)
    return builder.build()


def value_schema(layout: SearchLayout) -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_bytes_field("text", stored=True)
    builder.add_text_field("key", tokenizer_name="raw", index_option="basic")
    for number, name in enumerate(layout.columns):
        if name in layout.suggest:
            builder.add_text_field(f"s{number}", tokenizer_name="whitespace", index_option="freq")
    return builder.build()


class DocumentBatch(NamedTuple):
    """These are the documents that some records give, as JSON."""

    records: list[str]
    values: list[str]
    value_keys: list[str]


class DocumentBuilder:
    """This turns records into tantivy documents for the index sync.

    It works a column at a time, because a loop over records would cost more than the indexing.
    """

    def __init__(self, layout: SearchLayout) -> None:
        self._layout = layout
        self._seen: dict[str, set[str]] = {name: set() for name in layout.suggest}

    def of(self, ids: Sequence[str], records: Sequence[Values]) -> DocumentBatch:
        fields: dict[str, Sequence[Any]] = {
            "id": [text.encode() for text in ids],
            "key": [exact_term(text) for text in ids],
        }
        batch = DocumentBatch([], [], [])
        for number, name in enumerate(self._layout.columns):
            texts, regroup = _flatten([record[name] for record in records])
            folded = fold_all(texts)
            exact = [exact_term(text) for text in folded]
            fields[f"x{number}"] = regroup(exact)
            if any(map(is_number, folded)):
                numbers = regroup([float(text) if is_number(text) else None for text in folded])
                fields[f"n{number}"] = [_without_nulls(found) for found in numbers]
            if name in self._layout.fields:
                items = regroup(folded)
                joined = items if items is folded else [GAP.join(found) for found in items]
                fields[f"t{number}"] = spell_all(joined, stem)
            if name in self._layout.suggest:
                spellings = zip(texts, folded, strict=True)
                self._add_values(batch, number, dict(zip(exact, spellings, strict=True)))
        batch.records.extend(_as_json(fields))
        return batch

    def _add_values(
        self, batch: DocumentBatch, number: int, values: dict[str, tuple[str, str]]
    ) -> None:
        layout = self._layout
        seen = self._seen[layout.columns[number]]
        new = [k for k, v in values.items() if k not in seen and can_be_suggested(v[0], layout)]
        if len(seen) > _MOST_REMEMBERED:
            seen.clear()
        seen.update(new)
        keys = [f"{number} {key}" for key in new]
        texts = [values[key][0].encode() for key in new]
        terms = spell_all([values[key][1] for key in new], _starts)
        batch.value_keys.extend(keys)
        batch.values.extend(_as_json({"key": keys, "text": texts, f"s{number}": terms}))


def _flatten(column: list[Any]) -> tuple[list[str], Callable[[list[Any]], list[Any]]]:
    """All the texts of a column, and a way to sort what is made of them back into records."""
    kinds = set(map(type, column))
    if kinds in ({str}, {int}):
        return list(map(str, column)), lambda made: made
    groups = [texts_of(value) for value in column]
    bounds = list(pairwise(accumulate(map(len, groups), initial=0)))
    return list(chain.from_iterable(groups)), lambda made: [made[a:b] for a, b in bounds]


def _without_nulls(found: list[float | None] | float | None) -> Any:
    if isinstance(found, list):
        return [number for number in found if number is not None] if None in found else found
    return () if found is None else found


def _as_json(fields: dict[str, Sequence[Any]]) -> list[str]:
    documents = list(map(_document_type(tuple(fields)), *fields.values()))
    return msgspec.json.Encoder().encode_lines(documents).decode().split("\n")[:-1]


@lru_cache(maxsize=64)
def _document_type(names: tuple[str, ...]) -> type[msgspec.Struct]:
    return msgspec.defstruct("Document", names, gc=False)


@lru_cache(maxsize=65536)
def _starts(word: str) -> str:
    return " ".join(accumulate(word[:LONGEST_START]))
