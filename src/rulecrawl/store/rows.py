"""Each mission's rows, and the records that they merge into."""

import sqlite3
from collections.abc import Iterator
from itertools import count, groupby, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from rulecrawl.model.outcome import FILE_MARK, Batch
from rulecrawl.store.copies import Files

if TYPE_CHECKING:
    from rulecrawl.store.store import Meta

POSITION_BITS = 28

_FILE_MARK = FILE_MARK.encode()
_OF_TYPE = "mission IN (SELECT id FROM missions WHERE page = ?)"
_decode = msgspec.json.Decoder().decode
# Records come in the order in which they were first met. Their rows come in a fixed order.
_KEYED = """
SELECT min(rows.id) OVER (PARTITION BY coalesce(key, rows.id)) AS first, data
FROM rows JOIN missions ON missions.id = mission
WHERE tbl = ? AND rows.pass >= ? AND NOT replaced ORDER BY first, phase, page, tag, rows.id
"""


class RowTable:
    def __init__(self, db: sqlite3.Connection, meta: "Meta", files: Files) -> None:
        self._db = db
        self._files = files
        self._meta = meta
        self._known_shapes: set[tuple[str, tuple[str, ...]]] = set()

    def replace(self, mission_id: int, turn: int, batches: list[Batch]) -> None:
        pass_number = self._meta.pass_number
        if pass_number > 1:
            self._db.execute("UPDATE rows SET replaced = 1 WHERE mission = ?", (mission_id,))
        first_id = turn << POSITION_BITS
        for batch in batches:
            if (batch.table, batch.columns) not in self._known_shapes:
                self._known_shapes.add((batch.table, batch.columns))
                self.declare(batch.table, batch.columns)
            constants = repeat(mission_id), repeat(pass_number), repeat(batch.table)
            values = zip(count(first_id), *constants, batch.keys or repeat(None), batch.rows)
            self._db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, 0)", values)
            first_id += len(batch.rows)

    def declare(self, table: str, columns: tuple[str, ...]) -> None:
        known = self._meta.columns.get(table, [])
        self._meta.columns[table] = list(dict.fromkeys([*known, *columns]))

    def retire(self, mission_id: int) -> None:
        """The page is gone or has moved, so its earlier rows leave the exports."""
        if self._meta.pass_number > 1:
            self._db.execute("UPDATE rows SET pass = 0 WHERE mission = ?", (mission_id,))

    def retire_all(self, page: str) -> None:
        self._db.execute(f"UPDATE rows SET pass = 0 WHERE {_OF_TYPE}", (page,))

    def keep(self, page: str) -> None:
        """The rows of pages that are not due belong to this pass too."""
        query = """UPDATE rows SET pass = ?1 WHERE pass > 0 AND mission IN
                   (SELECT id FROM missions WHERE page = ?2 AND pass = ?1 AND state = 'kept')"""
        self._db.execute(query, (self._meta.pass_number, page))

    def restore(self, page: str) -> None:
        """Go back to the rows that this pass replaced, for one page type."""
        had_rows = "mission IN (SELECT mission FROM rows WHERE replaced AND pass >= ?)"
        arguments = page, self._meta.live_since
        query = f"DELETE FROM rows WHERE NOT replaced AND {_OF_TYPE} AND {had_rows}"
        self._db.execute(query, arguments)
        query = f"UPDATE rows SET replaced = 0 WHERE replaced AND {_OF_TYPE} AND pass >= ?"
        self._db.execute(query, arguments)

    def forget_replaced(self) -> None:
        self._db.execute("DELETE FROM rows WHERE replaced")

    def has_any(self, table: str) -> bool:
        query = "SELECT 1 FROM rows WHERE tbl = ? AND pass >= ? LIMIT 1"
        return bool(self._db.execute(query, (table, self._meta.live_since)).fetchall())

    def last_turn(self) -> int:
        last_id: int = self._db.execute("SELECT coalesce(max(id), 0) FROM rows").fetchone()[0]
        return last_id >> POSITION_BITS

    def turns_of_pass(self) -> list[int]:
        query = f"SELECT DISTINCT id >> {POSITION_BITS} FROM rows WHERE pass = ?"
        return [turn for (turn,) in self._db.execute(query, (self._meta.pass_number,))]

    def of_turn(self, turn: int) -> tuple[list[tuple[str, dict[str, Any]]], bool]:
        """One page's rows with their tables, and whether any of them refers to a download."""
        query = "SELECT tbl, data FROM rows WHERE id >= ? AND id < ? ORDER BY id"
        ids = turn << POSITION_BITS, (turn + 1) << POSITION_BITS
        found = self._db.execute(query, ids).fetchall()
        has_files = any(_FILE_MARK in data for _, data in found)
        return [(table, self._read(data)) for table, data in found], has_files

    def counts(self) -> dict[str, int]:
        query = """SELECT tbl, count(DISTINCT key) + count(*) FILTER (WHERE key IS NULL)
                   FROM rows WHERE pass >= ? AND NOT replaced GROUP BY tbl"""
        found = dict(self._db.execute(query, (self._meta.live_since,)))
        return {table: found.get(table, 0) for table in self._meta.columns}

    def records(self, table: str, *, everything: bool = False) -> Iterator[dict[str, Any]]:
        """Every record has every column of the table, in order."""
        blank = dict.fromkeys(self._meta.columns[table])
        arguments = table, 0 if everything else self._meta.live_since
        if table not in self._meta.keyed:
            query = "SELECT data FROM rows WHERE tbl = ? AND pass >= ? AND NOT replaced ORDER BY id"
            for (data,) in self._db.execute(query, arguments):
                yield blank | self._read(data)
            return
        for _, rows in groupby(self._db.execute(_KEYED, arguments), itemgetter(0)):
            record = dict(blank)
            for _, data in rows:
                record.update(item for item in self._read(data).items() if item[1] is not None)
            yield record

    def _read(self, data: bytes) -> dict[str, Any]:
        row: dict[str, Any] = _decode(data)
        return self._files.resolved(row) if _FILE_MARK in data else row
