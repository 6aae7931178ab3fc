"""Reads records: what exports, search and hooks see."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from rulecrawl.model.outcome import FILE_MARK
from rulecrawl.store.copies import Files
from rulecrawl.store.meta import Meta

Values = dict[str, Any]

HAS_FILE = FILE_MARK.encode()
_decode = msgspec.json.Decoder().decode
_KEY_OF_PAGE = re.compile("#[0-9a-f]{8}#[0-9a-f]{20}").match
_URL = "(SELECT url FROM missions WHERE missions.id = {}.mission)"
# A record is stale if a row that is held gives it a value, or is all that it has.
IS_STALE = """EXISTS (SELECT 1 FROM rows WHERE held IS NOT NULL
    AND (rows.tbl, rows.key) = (records.tbl, records.key)
    AND (sources IS NULL OR rows.id IN (SELECT value FROM json_each(CAST(sources AS TEXT)))))"""
_STORED = f"""SELECT key, data, version, first_seen, last_seen, changed_at,
              {_URL.format("records")}, live, {IS_STALE}, shape FROM records"""
_HISTORY = f"""
SELECT key, history.data, history.version, first_seen, history.last_seen, history.changed_at,
       {_URL.format("history")}, live, 0, 0
FROM history JOIN records USING (tbl, key) WHERE tbl = ? AND key = ? ORDER BY history.version
"""


class Stored(NamedTuple):
    """One version of a record. Times are Unix seconds."""

    # What `Records.get` finds it by.
    key: str
    values: Values
    version: int
    first_seen: float
    last_seen: float
    changed_at: float
    # None if only hooks have written it.
    url: str | None
    is_live: bool
    # It keeps old data that the latest pass did not confirm.
    is_stale: bool

    @property
    def id(self) -> str:
        """Its key as text or, without one, a name that is the same in every crawl folder."""
        return self.key[9:] if is_keyless(self.key) else self.key


class Conflict(msgspec.Struct, frozen=True):
    """Records whose rows disagree about a field, with one of them."""

    table: str
    field: str
    records: int
    key: str
    url: str


def key_of_page(mission_id: int, tag: str) -> str:
    """With the mission's number first, indexes grow at their end and a commit rewrites little."""
    return f"#{mission_id:08x}#{blake2b(tag.encode(), digest_size=10).hexdigest()}"


def is_keyless(key: str) -> bool:
    """Whether the record is known by its page, for lack of a key."""
    return _KEY_OF_PAGE(key) is not None


def has_content_key(key: str) -> bool:
    """Whether it is one of its page's several rows, and so known by its content too."""
    return is_keyless(key) and "-" in key


@lru_cache(maxsize=256)
def shape_of(columns: tuple[str, ...]) -> int:
    """Tells whether a record's JSON already has exactly these columns, in this order."""
    digest = blake2b(msgspec.json.encode(columns), digest_size=6).digest()
    return int.from_bytes(digest) + 1


class Records:
    """Values always have every column of their table, in order."""

    def __init__(self, db: sqlite3.Connection, meta: Meta, files: Files) -> None:
        self._db = db
        self._meta = meta
        self._files = files

    @property
    def last_change(self) -> int:
        """Rises whenever a record appears, changes, leaves or gets its file."""
        return self._meta.folder.last_change

    def counts(self) -> dict[str, int]:
        query = "SELECT count(*) FROM records WHERE tbl = ? AND live = 1"
        return {
            name: self._db.execute(query, (name,)).fetchone()[0]
            for name in self._meta.folder.columns
        }

    def is_stale(self, table: str, key: str) -> bool:
        query = f"SELECT 1 FROM records WHERE tbl = ? AND key = ? AND {IS_STALE}"
        return bool(self._db.execute(query, (table, key)).fetchall())

    def has_new(self, table: str) -> bool:
        """Whether this pass has found a record for the first time."""
        query = "SELECT 1 FROM records WHERE tbl = ? AND live = 1 AND first_seen >= ? LIMIT 1"
        return bool(self._db.execute(query, (table, self._meta.current.started_at)).fetchall())

    def has_any(self, table: str) -> bool:
        return self._scan(table, False).fetchone() is not None

    def get(self, table: str, key: str) -> Values | None:
        query = "SELECT data, shape FROM records WHERE tbl = ? AND key = ? AND live"
        found = self._db.execute(query, (table, key)).fetchone()
        return self.reader(table)(*found) if found else None

    def values(self, table: str, *, everything: bool = False) -> Iterator[Values]:
        read = self.reader(table)
        return (read(data, shape) for data, shape in self._scan(table, everything))

    def encoded(self, table: str, *, everything: bool = False) -> Iterator[bytes]:
        """Each record as JSON, mostly just as it is stored."""
        read, wanted = self.reader(table), shape_of(tuple(self._meta.folder.columns[table]))
        for data, shape in self._scan(table, everything):
            is_ready = shape == wanted and HAS_FILE not in data
            yield data if is_ready else msgspec.json.encode(read(data, shape))

    def stored(self, table: str, *, everything: bool = False, since: int = 0) -> Iterator[Stored]:
        """With `since`, only those that changed after that value of `last_change`."""
        if not since:
            return self._as_stored(table, self._scan(table, everything, _STORED))
        changed = "SELECT id FROM records WHERE tbl = ? AND change > ?"
        query = f"{_STORED} WHERE id IN ({changed}) AND +live >= ? ORDER BY id"
        return self._as_stored(table, self._db.execute(query, (table, since, not everything)))

    def history(self, table: str, *, everything: bool = True, since: int = 0) -> Iterator[Stored]:
        """Every version of each record, the oldest first."""
        for latest in self.stored(table, everything=everything, since=since):
            if latest.version > 1:
                yield from self._as_stored(table, self._db.execute(_HISTORY, (table, latest.key)))
            yield latest

    def conflicts(self) -> list[Conflict]:
        query = f"""SELECT tbl, conflict, count(*), min(key), {_URL.format("records")}
                    FROM records INDEXED BY conflicts WHERE conflict IS NOT NULL GROUP BY 1, 2"""
        return [Conflict(*found) for found in self._db.execute(query)]

    def reader(self, table: str) -> Callable[[bytes, int], Values]:
        """From a record's stored data and shape to its values."""
        columns = tuple(self._meta.folder.columns[table])
        wanted, resolved = shape_of(columns), self._files.resolved

        def read(data: bytes, shape: int) -> Values:
            values: Values = _decode(data)
            if shape != wanted:
                values = {name: values.get(name) for name in columns}
            return resolved(values) if HAS_FILE in data else values

        return read

    def _scan(
        self, table: str, everything: bool, select: str = "SELECT data, shape FROM records"
    ) -> sqlite3.Cursor:
        # The plus keeps SQLite from using an index that it would then have to sort.
        where = "+tbl = ?" if everything else "tbl = ? AND live = 1"
        return self._db.execute(f"{select} WHERE {where} ORDER BY id", (table,))

    def _as_stored(self, table: str, found: Iterable[Any]) -> Iterator[Stored]:
        read = self.reader(table)
        for key, data, version, first, last, changed, url, live, stale, shape in found:
            times = first, last, changed
            yield Stored(key, read(data, shape), version, *times, url, bool(live), bool(stale))
