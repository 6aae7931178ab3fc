"""Compares a page's new rows with those that it gave before. No I/O."""

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, islice
from typing import Any

import msgspec

from rulecrawl.job.roles import PageRole
from rulecrawl.store.results.rows import NewRows, StoredRow
from rulecrawl.trust.doubts import Said

# Enough to tell one page from another.
SAMPLE_ROWS = 5

Columns = Mapping[str, Collection[str]]
Key = tuple[str, str]

_decode = msgspec.json.Decoder(dict[str, Any]).decode


def said(data: bytes, role: PageRole, columns: Collection[str] | None = None) -> dict[str, Any]:
    """A row's values that came from its page, in the columns that the table still has."""
    values = _decode(data).items()
    return {n: v for n, v in values if role.says(n, v) and (columns is None or n in columns)}


def sample(
    rows: Iterable[tuple[str, bytes]], role: PageRole, columns: Columns, given: Collection[Any]
) -> Said:
    """What the first of these rows say. `given` are the values that came with the request."""
    found = []
    for table, data in islice(rows, SAMPLE_ROWS):
        values = said(data, role, columns.get(table)).items()
        if row := {f"{table}.{name}": value for name, value in values if value not in given}:
            found.append(row)
    return found


def by_key(new: NewRows) -> dict[Key, list[bytes]]:
    found: dict[Key, list[bytes]] = {}
    for batch, keys in zip(new.batches, new.keys, strict=True):
        for key, data in zip(keys, batch.rows, strict=True):
            found.setdefault((batch.table, key), []).append(data)
    return found


def lost_fields(
    old: bytes, new: Iterable[bytes], role: PageRole, columns: Collection[str]
) -> set[str]:
    """The fields that have a value in the old row, and in none of the new."""
    kept = chain.from_iterable(said(data, role) for data in new)
    return said(old, role, columns).keys() - kept


def loses_value(
    old: list[StoredRow], new: Mapping[Key, list[bytes]], role: PageRole, columns: Columns
) -> bool:
    return any(
        lost_fields(row.data, rows, role, columns.get(row.table, ()))
        for row in old
        if (rows := new.get((row.table, row.key))) and row.data not in rows
    )
