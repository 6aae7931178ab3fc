"""Each mission's rows. Those that a page no longer gives stay until they are judged."""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from itertools import count, repeat
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from rulecrawl.model.holds import Hold
from rulecrawl.model.outcome import Batch
from rulecrawl.store.copies import Files
from rulecrawl.store.meta import Meta
from rulecrawl.store.results.merging import POSITION_BITS, WRITTEN_IDS, Merger, Touched
from rulecrawl.store.results.records import HAS_FILE, Values, key_of_page

# sqlite3 binds None several times slower than a number.
_ADD = "INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, NULL, nullif(?, 0))"
_ROW = "SELECT id, mission, pass, tbl, key, data, held, fetched_in FROM rows"


class StoredRow(NamedTuple):
    """One row, as an earlier reading of its page stored it."""

    id: int
    mission: int
    # The last pass that confirmed it.
    pass_number: int
    table: str
    key: str
    data: bytes
    held: str | None
    fetched_in: int | None


class NewRows(msgspec.Struct, frozen=True, gc=False):
    """One page's rows, with each one's record key."""

    mission: int
    turn: int
    batches: list[Batch]
    keys: list[list[str]]
    # When they were fetched. If they are from the archive: None, and maybe from which older pass.
    seen: float | None = None
    fetched_in: int | None = None

    def all_keys(self) -> set[str]:
        return {key for keys in self.keys for key in keys}


class RowTable:
    """What each page has said. Every write here also brings the records up to date."""

    def __init__(self, db: sqlite3.Connection, meta: Meta, files: Files, merger: Merger) -> None:
        self._db = db
        self._files = files
        self._meta = meta
        self._merger = merger
        self._known_shapes: set[tuple[str, tuple[str, ...]]] = set()

    def of_mission(self, mission_id: int) -> list[StoredRow]:
        return self._select("mission = ?", mission_id)

    def of_record(self, table: str, key: str) -> list[StoredRow]:
        return self._select("tbl = ? AND key = ?", table, key)

    def of_table(self, table: str) -> Iterable[list[StoredRow]]:
        """In blocks, between which the rows may be changed."""
        last = -1
        while rows := self._select("+tbl = ? AND id > ? ORDER BY id LIMIT 1000", table, last):
            last = rows[-1].id
            yield rows

    def add(self, new: NewRows, *, merge: bool = True) -> list[Touched]:
        """Gives the records of watched tables that this created or changed."""
        first_id = new.turn << POSITION_BITS
        touched: list[Touched] = []
        for batch, keys in zip(new.batches, new.keys, strict=True):
            table = batch.table
            constants = repeat(new.mission), repeat(self._meta.current.pass_number), repeat(table)
            values = zip(count(first_id), *constants, keys, batch.rows, repeat(new.fetched_in or 0))
            self._db.executemany(_ADD, values)
            if merge:
                if (table, batch.columns) not in self._known_shapes:
                    self._known_shapes.add((table, batch.columns))
                    self.declare(table, batch.columns)
                touched += self._merger.add(batch, keys, first_id, new.seen)
            first_id += len(keys)
        return touched

    def delete(self, rows: Iterable[StoredRow]) -> None:
        """Their records must be merged again, here and after `update`."""
        self._db.executemany("DELETE FROM rows WHERE id = ?", [row[:1] for row in rows])

    def update(self, row: StoredRow) -> None:
        query = "UPDATE rows SET (key, data, held, fetched_in) = (?, ?, ?, ?) WHERE id = ?"
        self._db.execute(query, (row.key, row.data, row.held, row.fetched_in, row.id))

    def hold(self, row: StoredRow, hold: Hold | None, values: Values | None = None) -> bool:
        """Mark a row as old, and as held for this reason. Says whether that changed anything."""
        data = row.data if values is None else msgspec.json.encode(values)
        since = row.fetched_in or row.pass_number or 1
        marked = row._replace(data=data, held=hold and hold.value, fetched_in=since)
        if marked != row:
            self.update(marked)
        return marked != row

    def unconfirm(self, mission_id: int) -> None:
        """The page is to be read again in this pass."""
        self._db.execute("UPDATE rows SET pass = 0 WHERE mission = ?", (mission_id,))

    def declare(self, table: str, columns: tuple[str, ...]) -> None:
        known = self._meta.folder.columns.get(table, [])
        self._meta.folder.columns[table] = list(dict.fromkeys([*known, *columns]))

    def take_columns(self) -> dict[str, list[str]]:
        """Give every table's columns, and forget them so that they can be declared anew."""
        columns, self._meta.folder.columns = self._meta.folder.columns, {}
        return columns

    def drop_tables(self, page: str, tables: Iterable[str]) -> None:
        """Remove what one page type gave to these tables."""
        query = """DELETE FROM rows WHERE tbl = ? AND mission IN
                   (SELECT id FROM missions WHERE page = ?) RETURNING tbl, key"""
        for table in tables:
            self._merger.rebuild(set(self._db.execute(query, (table, page))))

    def keep(self, page: str) -> None:
        """The rows of pages that are not due belong to this pass too."""
        query = """UPDATE rows SET pass = ?1, fetched_in = coalesce(fetched_in, pass) WHERE mission
                   IN (SELECT id FROM missions WHERE page = ?2 AND pass = ?1 AND state = 'kept')"""
        self._db.execute(query, (self._meta.current.pass_number, page))

    def last_turn(self) -> int:
        query = f"""SELECT max(coalesce((SELECT max(id) FROM rows), 0),
                    coalesce((SELECT max(id) FROM records WHERE id < {WRITTEN_IDS}), 0))"""
        last_id: int = self._db.execute(query).fetchone()[0]
        return last_id >> POSITION_BITS

    def turns_of_pass(self) -> list[int]:
        query = f"SELECT DISTINCT id >> {POSITION_BITS} FROM rows WHERE pass = ?"
        return [turn for (turn,) in self._db.execute(query, (self._meta.current.pass_number,))]

    def of_turn(self, turn: int) -> tuple[list[tuple[str, Values]], bool]:
        """One page's rows with their tables, and whether any of them refers to a download."""
        # A value that is held is in an older row, so only the record has it.
        query = """SELECT tbl, coalesce((
                SELECT records.data FROM rows AS old JOIN records USING (tbl, key)
                WHERE (old.tbl, old.key) = (rows.tbl, rows.key) AND held = 'field_emptied'), data)
            FROM rows WHERE id >= ? AND id < ? ORDER BY id"""
        if self._meta.current.pass_number == 1:
            query = "SELECT tbl, data FROM rows WHERE id >= ? AND id < ? ORDER BY id"
        ids = turn << POSITION_BITS, (turn + 1) << POSITION_BITS
        found = self._db.execute(query, ids).fetchall()
        rows = [(table, msgspec.json.decode(data)) for table, data in found]
        if not any(HAS_FILE in data for _, data in found):
            return rows, False
        return [(table, self._files.resolved(row)) for table, row in rows], True

    def _select(self, where: str, *arguments: Any) -> list[StoredRow]:
        return list(map(StoredRow._make, self._db.execute(f"{_ROW} WHERE {where}", arguments)))


def keys_of(
    batches: list[Batch], mission_id: int, tag: str, by_content: Iterable[str] = ()
) -> list[list[str]]:
    """In the tables `by_content`, even a page's only row is known by its content."""
    taken: dict[str, Counter[int]] = {table: Counter() for table in by_content}
    return [_keys(batch, mission_id, tag, taken) for batch in batches]


def _keys(batch: Batch, mission_id: int, tag: str, taken: dict[str, Counter[int]]) -> list[str]:
    """A row with no key is known by its page and, if the page has several, by its content."""
    given: list[Any] = batch.keys or [None] * len(batch.rows)
    if None not in given:
        return given
    page = key_of_page(mission_id, tag)
    if len(given) == 1 and batch.table not in taken:
        taken[batch.table] = Counter()
        return [page]
    seen = taken.setdefault(batch.table, Counter())
    keys = []
    for key, content in zip(given, map(crc32, batch.rows), strict=True):
        if key is None:
            seen[content] = twins = seen.get(content, 0) + 1
            key = f"{page}-{content:x}-{twins}"
        keys.append(key)
    return keys
