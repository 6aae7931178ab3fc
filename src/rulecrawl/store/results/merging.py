"""Keeps each record equal to the merge of its rows and of what hooks wrote, with its versions."""

import re
import sqlite3
import time
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import astuple

from rulecrawl.model.mission import file_tag
from rulecrawl.model.outcome import Batch
from rulecrawl.store.meta import Meta
from rulecrawl.store.results.precedence import RowOfRecord, combine, filled
from rulecrawl.store.results.records import HAS_FILE, Values, shape_of

# A record that has never had a row stands after all those that have.
WRITTEN_IDS = 1 << 62
POSITION_BITS = 28
MAX_OUTVOTED = 64

_decode = msgspec.json.Decoder().decode
_encode = msgspec.json.Encoder().encode
_FILE_REFERENCE = re.compile(b'(?<!\\\\)"' + HAS_FILE + rb'http(?:[^"\\]|\\.)*"')
# OR FAIL spares SQLite a journal on disk for each statement. Any error ends the transaction anyway.
_CREATE = """
INSERT OR FAIL INTO records
    (id, tbl, key, data, mission, pass, shape, change, first_seen, last_seen, changed_at)
SELECT id, tbl, key, data, mission, pass, ?3, ?4, ?5, ?5, ?5 FROM rows WHERE id >= ?1 AND id < ?2
ON CONFLICT (tbl, key) DO NOTHING
"""
# A record whose only row has come again just as it was need only move to that row's place.
_CONFIRM = f"""
UPDATE OR FAIL records SET id = rows.id, last_seen = coalesce(?4, last_seen)
FROM rows WHERE rows.id >= ?1 AND rows.id < ?2
AND (records.tbl, records.key) = (rows.tbl, rows.key)
AND records.mission = rows.mission AND records.data = rows.data AND shape = ?3
AND records.id < ?1 >> {POSITION_BITS} << {POSITION_BITS}
AND +live AND sources IS NULL AND written IS NULL
"""
_PARTS = """SELECT phase, page, tag, rows.id, mission, data, rows.pass, rows.fetched_in, held
            FROM rows JOIN missions ON missions.id = mission WHERE"""
# A held row has an old id, which would move its record to the front of exports.
_FIRST_ROW = """SELECT coalesce(
    (SELECT min(id) FROM rows WHERE tbl = ?1 AND key = ?2 AND held IS NULL AND pass = ?3),
    (SELECT min(id) FROM rows WHERE tbl = ?1 AND key = ?2))"""


class Touched(NamedTuple):
    """A record that a page has created or changed."""

    table: str
    key: str
    # Its data before. None if this is its first row.
    previous: bytes | None


class _Record(msgspec.Struct, gc=False):
    id: int
    tbl: str
    key: str
    data: bytes = b"{}"
    shape: int = 0
    live: bool = False
    mission: int | None = None
    sources: bytes | None = None
    written: bytes | None = None
    conflict: str | None = None
    version: int = 0
    in_pass: int = 0
    change: int = 0
    first_seen: float = 0.0
    last_seen: float = 0.0
    changed_at: float = 0.0
    outvoted: bytes | None = None


_SAVE = f"INSERT OR FAIL INTO records VALUES ({', '.join('?' * len(_Record.__struct_fields__))})"


class Merger:
    """Keeps each record equal to the merge of its rows, and numbers every change."""

    def __init__(self, db: sqlite3.Connection, meta: Meta) -> None:
        self._db = db
        self._meta = meta
        # The tables whose changes someone wants to hear of.
        self._watched: frozenset[str] = frozenset()

    def watch(self, tables: Iterable[str]) -> None:
        """From now on, say which records of these tables each write has touched."""
        self._watched = frozenset(tables)

    def add(
        self, batch: Batch, keys: list[str], first_id: int, seen: float | None
    ) -> list[Touched]:
        """Merge rows that have just been stored. `seen` is None if they came from the archive."""
        table, end = batch.table, first_id + len(keys)
        shape = shape_of(batch.columns)
        facts = shape, self._next_change(), seen or time.time()
        created = self._db.execute(_CREATE, (first_id, end, *facts)).rowcount
        for key, row in zip(keys, batch.rows, strict=True):
            if HAS_FILE in row:
                self.note_files(table, key, row)
        is_watched = table in self._watched
        if created == len(keys):
            return [Touched(table, key, None) for key in keys] if is_watched else []

        new = self._record_ids(first_id, end) if created else set()
        confirmed: set[int] = set()
        if len(set(keys)) == len(keys):
            count = self._db.execute(_CONFIRM, (first_id, end, shape, seen)).rowcount
            if count == len(keys):
                return []
            if count:
                confirmed = self._record_ids(first_id, end) - new
        by_key: dict[str, list[int]] = {}
        for row_id, key in enumerate(keys, first_id):
            if row_id not in confirmed:
                by_key.setdefault(key, []).append(row_id)
        touched = []
        for key, ids in by_key.items():
            is_new = ids[0] in new
            change = None if is_new and len(ids) == 1 else self._merge(table, key, ids, seen)
            if is_watched and (is_new or change):
                touched.append(change if change and not is_new else Touched(table, key, None))
        return touched

    def _record_ids(self, first_id: int, end: int) -> set[int]:
        query = "SELECT id FROM records WHERE id >= ? AND id < ?"
        return {found for (found,) in self._db.execute(query, (first_id, end))}

    def rebuild(self, records: Iterable[tuple[str, str]]) -> list[Touched]:
        """Some rows of these records have gone or changed."""
        changes = (self._merge(table, key, None, None) for table, key in records)
        return [change for change in changes if change and change.table in self._watched]

    def move(self, table: str, old: str, new: str) -> None:
        """A row has a new key. What hooks wrote to its record goes with it."""
        query = "SELECT written FROM records WHERE tbl = ? AND key = ?"
        (written,) = self._db.execute(query, (table, old)).fetchone()
        self._merge(table, old, None, None)
        # The row's id is about to be its new record's.
        query = f"""UPDATE records SET id = {WRITTEN_IDS} + ?3
                    WHERE tbl = ?1 AND key = ?2 AND NOT live"""
        self._db.execute(query, (table, old, self._next_change()))
        self._merge(table, new, None, None, written and _decode(written))
        query = "SELECT data FROM records WHERE tbl = ? AND key = ?"
        (data,) = self._db.execute(query, (table, new)).fetchone()
        self.note_files(table, new, data)

    def settle_conflicts(self) -> None:
        """Half-way through a pass, a page's new row may only have disagreed with an old one."""
        query = "SELECT tbl, key FROM records WHERE conflict IS NOT NULL"
        self.rebuild(self._db.execute(query).fetchall())

    def write(self, table: str, key: str, values: Values) -> None:
        """What a hook writes stands above the rows, from then on. None withdraws it."""
        self._merge(table, key, (), None, values)
        self.note_files(table, key, _encode(values))

    def file_arrived(self, tag: str) -> None:
        query = """UPDATE records SET change = ?
                   WHERE (tbl, key) IN (SELECT tbl, key FROM record_files WHERE tag = ?)"""
        self._db.execute(query, (self._next_change(), tag))

    def _merge(
        self,
        table: str,
        key: str,
        added: Sequence[int] | None,
        seen: float | None,
        writes: Values | None = None,
    ) -> Touched | None:
        """`added` holds the ids of its new rows. None reads all its rows again."""
        query = "SELECT * FROM records WHERE tbl = ? AND key = ?"
        if found := self._db.execute(query, (table, key)).fetchone():
            record = _Record(*found)
        else:
            record = _Record(WRITTEN_IDS + self._next_change(), table, key)
            record.first_seen = record.last_seen = time.time()
        previous = record.data if record.mission else None
        was_live = record.live
        parts, is_whole = self._parts(record, added)
        written = filled((_decode(record.written) if record.written else {}) | (writes or {}))
        record.written = _encode(written) if written else None
        record.live = bool(parts or (written and not record.mission))
        is_changed = False
        if record.live:
            source = record.mission
            values = self._combine(record, parts, is_whole) | written
            is_changed = self._set_values(record, values, source)
        else:
            record.sources = record.conflict = record.outvoted = None
            # What was left of it while its rows went, one by one, is no version.
            self._go_back(record, None)
        if is_changed or record.live != was_live:
            record.change = self._next_change()
        record.last_seen = seen or record.last_seen
        if astuple(record) != found:
            # REPLACE would need the statement journal that OR FAIL spares.
            if found:
                self._db.execute("DELETE FROM records WHERE id = ?", found[:1])
            self._db.execute(_SAVE, astuple(record))
        is_news = parts and (is_changed or previous is None)
        return Touched(table, key, previous) if is_news else None

    def _parts(self, record: _Record, added: Sequence[int] | None) -> tuple[list[Any], bool]:
        """Only rows that gave a value need be read again, so a key with many rows stays cheap."""
        if added is not None and record.sources:
            ids = list({*_decode(record.sources), *added})
            query = f"{_PARTS} rows.id IN (SELECT value FROM json_each(?))"
            parts = self._db.execute(query, (str(ids),)).fetchall()
            if len(parts) == len(ids):
                return parts, False
        query = f"{_PARTS} tbl = ? AND key = ?"
        return self._db.execute(query, (record.tbl, record.key)).fetchall(), True

    def _combine(self, record: _Record, parts: list[Any], is_whole: bool) -> Values:
        """`is_whole` says that these are all its rows, and not only those that won before."""
        if not parts:
            return {}
        if len(parts) == 1 and not record.sources:
            record.id, record.mission, data = parts[0][3:6]
            return filled(_decode(data))
        order, meta = self._meta.job.page_order, self._meta
        parts.sort(key=lambda part: (part[0], order.get(part[1], 0), part[2], part[3]))
        outvoted = set(_decode(record.outvoted)) if record.outvoted else set()
        rows = [RowOfRecord(page, *rest) for _, page, _, *rest in parts]
        merged = combine(rows, meta.job.keys.get(record.tbl, ()), outvoted, meta.job.defaults)
        conflicts = [*merged.conflicts, *([] if is_whole else filter(None, [record.conflict]))]
        record.conflict = min(conflicts, default=None)
        outvoted = merged.outvoted if is_whole else merged.outvoted | outvoted
        record.outvoted = _encode(sorted(outvoted)[:MAX_OUTVOTED]) if outvoted else None
        record.mission, record.sources = merged.source.mission, _encode(sorted(merged.winners))
        is_mixed = any(row.held or row.fetched_in for row in rows)
        query = _FIRST_ROW if is_mixed else "SELECT min(id) FROM rows WHERE tbl = ?1 AND key = ?2"
        arguments = record.tbl, record.key, *[meta.current.pass_number] * is_mixed
        record.id = self._db.execute(query, arguments).fetchone()[0]
        return merged.values

    def _set_values(self, record: _Record, values: Values, source: int | None) -> bool:
        """Says whether they differ. A pass makes one version, however it got there."""
        names = tuple(dict.fromkeys([*self._meta.folder.columns.get(record.tbl, ()), *values]))
        data = _encode(dict.fromkeys(names) | values)
        is_changed = data != record.data and not _is_same(record.data, values)
        identity = record.tbl, record.key
        if is_changed and record.in_pass != self._meta.current.pass_number:
            if record.version:
                facts = record.data, source, record.in_pass, record.last_seen, record.changed_at
                query = "INSERT INTO history VALUES (?, ?, ?, ?, ?, ?, ?, ?)"
                self._db.execute(query, (*identity, record.version, *facts))
            record.version, record.in_pass = record.version + 1, self._meta.current.pass_number
            record.changed_at = time.time()
        elif is_changed:
            self._go_back(record, values)
        record.data, record.shape = data, shape_of(names)
        return is_changed

    def _go_back(self, record: _Record, values: Values | None) -> None:
        """Undo this pass's version if `values` are those of the one before, or are None."""
        if record.version < 2 or record.in_pass != self._meta.current.pass_number:
            return
        version = record.tbl, record.key, record.version - 1
        where = "FROM history WHERE tbl = ? AND key = ? AND version = ?"
        earlier = self._db.execute(f"SELECT data, pass, changed_at {where}", version).fetchone()
        if values is None or _is_same(earlier[0], values):
            self._db.execute(f"DELETE {where}", version)
            record.data, record.in_pass, record.changed_at = earlier
            record.version, record.shape = record.version - 1, 0

    def note_files(self, table: str, key: str, data: bytes) -> None:
        tags = (file_tag(_decode(found)[1:]) for found in _FILE_REFERENCE.findall(data))
        query = "INSERT OR IGNORE INTO record_files VALUES (?, ?, ?)"
        self._db.executemany(query, [(tag, table, key) for tag in tags])

    def _next_change(self) -> int:
        self._meta.folder.last_change += 1
        return self._meta.folder.last_change


def _is_same(data: bytes, values: Values) -> bool:
    """As JSON, because Python takes 1, 1.0 and True for one value."""
    one, other = (msgspec.json.encode(v, order="sorted") for v in (filled(_decode(data)), values))
    return one == other
