"""This module encodes a page's rows, with their keys, in the form that the store takes."""

from typing import Any

import msgspec

from rulecrawl.job.templates import as_text
from rulecrawl.model.outcome import Batch
from rulecrawl.model.reasons import Problem
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.parse_context import Columns, ParseContext
from rulecrawl.rules.row_rules import as_dicts

_encode = msgspec.json.Encoder().encode


def batch(table: str, columns: Columns, key: list[str], page: ParseContext) -> Batch:
    """Encode one table's rows, and count each column's empty values."""
    rows = list(map(_encode, as_dicts(columns)))
    empty = {
        name: count
        for name, column in columns.items()
        if not all(column) and (count := sum(map(column.count, EMPTY)))
    }
    if not key:
        return Batch(table, tuple(columns), rows, None, empty)
    parts = [columns.get(name) or [None] * len(rows) for name in key]
    keys = list(map(record_key, zip(*parts, strict=True)))
    if None in keys:
        page.note(Problem.NULL_KEY, table, ", ".join(key), keys.count(None))
    return Batch(table, tuple(columns), rows, keys, empty)


def record_key(values: tuple[Any, ...]) -> str | None:
    """Return a row's key, or None if a part of it is empty.

    The key is text, so that an API's 7 and a page's "7" are one record.
    """
    if len(values) == 1:
        return None if values[0] in EMPTY else as_text(values[0])
    if any(value in EMPTY for value in values):
        return None
    return _encode(list(map(as_text, values))).decode()
