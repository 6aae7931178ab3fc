"""Each mission's rows, and the records that they merge into."""

import sqlite3
from collections.abc import Iterator
from itertools import count, groupby, repeat
from operator import itemgetter
from typing import TYPE_CHECKING, Any

import msgspec

from rulecrawl.model.outcome import Batch

if TYPE_CHECKING:
    from rulecrawl.store.store import Meta

POSITION_BITS = 28

_decode = msgspec.json.Decoder().decode
# Records come in the order in which they were first met. Their rows come in a fixed order.
_KEYED = """
SELECT min(rows.id) OVER (PARTITION BY coalesce(key, rows.id)) AS first, data
FROM rows JOIN missions ON missions.id = mission
WHERE tbl = ? AND rows.pass >= ? ORDER BY first, page, tag, rows.id
"""


class RowTable:
    def __init__(self, db: sqlite3.Connection, meta: "Meta") -> None:
        self._db = db
        self._cursor = db.cursor()
        self._meta = meta
        self._known_shapes: set[tuple[str, tuple[str, ...]]] = set()

    def replace(self, mission_id: int, turn: int, batches: list[Batch]) -> None:
        pass_number = self._meta.pass_number
        if pass_number > 1:
            self._cursor.execute("DELETE FROM rows WHERE mission = ?", (mission_id,))
        first_id = turn << POSITION_BITS
        for batch in batches:
            if (batch.table, batch.columns) not in self._known_shapes:
                self._known_shapes.add((batch.table, batch.columns))
                self.declare(batch.table, batch.columns)
            constants = repeat(mission_id), repeat(pass_number), repeat(batch.table)
            values = zip(count(first_id), *constants, batch.keys or repeat(None), batch.rows)
            self._cursor.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", values)
            first_id += len(batch.rows)

    def declare(self, table: str, columns: tuple[str, ...]) -> None:
        known = self._meta.columns.get(table, [])
        self._meta.columns[table] = list(dict.fromkeys([*known, *columns]))

    def retire(self, mission_id: int) -> None:
        """The page is gone or has moved, so its earlier rows leave the exports."""
        if self._meta.pass_number > 1:
            self._cursor.execute("UPDATE rows SET pass = 0 WHERE mission = ?", (mission_id,))

    def last_turn(self) -> int:
        last_id: int = self._db.execute("SELECT coalesce(max(id), 0) FROM rows").fetchone()[0]
        return last_id >> POSITION_BITS

    def turns_of_pass(self) -> list[int]:
        query = f"SELECT DISTINCT id >> {POSITION_BITS} FROM rows WHERE pass = ?"
        return [turn for (turn,) in self._db.execute(query, (self._meta.pass_number,))]

    def of_turn(self, turn: int) -> list[tuple[str, dict[str, Any]]]:
        query = "SELECT tbl, data FROM rows WHERE id >= ? AND id < ? ORDER BY id"
        found = self._db.execute(query, (turn << POSITION_BITS, (turn + 1) << POSITION_BITS))
        return [(table, _decode(data)) for table, data in found]

    def counts(self) -> dict[str, int]:
        query = """SELECT tbl, count(DISTINCT key) + count(*) FILTER (WHERE key IS NULL)
                   FROM rows WHERE pass >= ? GROUP BY tbl"""
        found = dict(self._db.execute(query, (self._meta.live_since,)))
        return {table: found.get(table, 0) for table in self._meta.columns}

    def records(self, table: str, *, everything: bool = False) -> Iterator[dict[str, Any]]:
        """Every record has every column of the table, in order."""
        blank = dict.fromkeys(self._meta.columns[table])
        arguments = table, 0 if everything else self._meta.live_since
        if table not in self._meta.keyed:
            query = "SELECT data FROM rows WHERE tbl = ? AND pass >= ? ORDER BY id"
            for (data,) in self._db.execute(query, arguments):
                yield blank | _decode(data)
            return
        for _, rows in groupby(self._db.execute(_KEYED, arguments), itemgetter(0)):
            record = dict(blank)
            for _, data in rows:
                record.update(item for item in _decode(data).items() if item[1] is not None)
            yield record
