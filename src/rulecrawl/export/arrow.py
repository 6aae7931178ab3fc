"""This module turns records into Arrow batches with one schema, for Parquet and data frames."""

from collections.abc import Iterator, Sequence
from datetime import date, datetime
from itertools import accumulate, chain
from typing import Any

import pyarrow as pa

from rulecrawl.export.column_types import ColumnType, TypeSurvey, as_text, survey
from rulecrawl.export.selection import Selection

_TYPES = {
    ColumnType.BOOL: pa.bool_(),
    ColumnType.INT: pa.int64(),
    ColumnType.FLOAT: pa.float64(),
    ColumnType.DATE: pa.date32(),
    ColumnType.LOCAL_TIME: pa.timestamp("us"),
    ColumnType.INSTANT: pa.timestamp("us", "UTC"),
    ColumnType.JSON: pa.string(),
    ColumnType.TEXT: pa.string(),
}


def batches(selection: Selection) -> tuple[pa.Schema, Iterator[pa.RecordBatch]]:
    """The records are read twice: the last of them may be the one that decides a type."""
    surveys = survey(selection.columns, selection.declared, selection.blocks())
    schema = pa.schema((name, _type(column)) for name, column in surveys.items())
    arrays = (list(map(_column, surveys.values(), block)) for block in selection.blocks())
    return schema, (pa.record_batch(columns, schema=schema) for columns in arrays)


def _type(column: TypeSurvey) -> pa.DataType:
    return pa.list_(_TYPES[column.item_kind]) if column.item_kind else _TYPES[column.kind]


def _column(column: TypeSurvey, values: Sequence[Any]) -> pa.Array:
    if column.item_kind is None:
        return _array(column.kind, values)
    offsets = pa.array(accumulate((len(v or ()) for v in values), initial=0), pa.int32())
    items = _array(column.item_kind, list(chain.from_iterable(filter(None, values))))
    return pa.ListArray.from_arrays(offsets, items, mask=pa.array([v is None for v in values]))


def _array(kind: ColumnType, values: Sequence[Any]) -> pa.Array:
    if kind in (ColumnType.TEXT, ColumnType.JSON):
        values = as_text(values)
    elif kind in (ColumnType.DATE, ColumnType.LOCAL_TIME, ColumnType.INSTANT):
        parse = (date if kind is ColumnType.DATE else datetime).fromisoformat
        values = [value and parse(value) for value in values]
    return pa.array(values, _TYPES[kind])
