"""Each mission's rows. Every change to them reaches their records at once."""

import sqlite3
from collections import Counter
from itertools import count, repeat
from typing import TYPE_CHECKING, Any
from zlib import crc32

import msgspec

from rulecrawl.model.outcome import Batch
from rulecrawl.store.copies import Files
from rulecrawl.store.merging import POSITION_BITS, WRITTEN_IDS, Merger, Touched
from rulecrawl.store.records import HAS_FILE, Values, key_of_page

if TYPE_CHECKING:
    from rulecrawl.store.store import Meta

_OF_TYPE = "mission IN (SELECT id FROM missions WHERE page = ?)"


class RowTable:
    def __init__(self, db: sqlite3.Connection, meta: "Meta", files: Files, merger: Merger) -> None:
        self._db = db
        self._files = files
        self._meta = meta
        self._merger = merger
        self._known_shapes: set[tuple[str, tuple[str, ...]]] = set()

    def replace(
        self, mission_id: int, tag: str, turn: int, batches: list[Batch], seen: float | None
    ) -> list[Touched]:
        """Gives the records of watched tables that this created or changed."""
        pass_number = self._meta.pass_number
        left: set[tuple[str, str]] = set()
        if pass_number > 1:
            query = "UPDATE OR FAIL rows SET replaced = 1 WHERE mission = ? RETURNING tbl, key"
            left.update(self._db.execute(query, (mission_id,)))
        first_id = turn << POSITION_BITS
        touched: list[Touched] = []
        taken: dict[str, Counter[int]] = {}
        for batch in batches:
            table = batch.table
            if (table, batch.columns) not in self._known_shapes:
                self._known_shapes.add((table, batch.columns))
                self.declare(table, batch.columns)
            keys = _keys(batch, mission_id, tag, taken)
            constants = repeat(mission_id), repeat(pass_number), repeat(table)
            values = zip(count(first_id), *constants, keys, batch.rows)
            self._db.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?, 0)", values)
            touched += self._merger.add(batch, keys, first_id, seen)
            if left:
                left.difference_update(zip(repeat(table), keys))
            first_id += len(keys)
        return touched + self._merger.refresh(sorted(left)) if left else touched

    def declare(self, table: str, columns: tuple[str, ...]) -> None:
        known = self._meta.columns.get(table, [])
        self._meta.columns[table] = list(dict.fromkeys([*known, *columns]))

    def retire(self, mission_id: int) -> None:
        """The page is gone or has moved, so its earlier rows leave the records."""
        if self._meta.pass_number > 1:
            self._merger.refresh(self._delete("mission = ?", mission_id))

    def retire_all(self, page: str) -> None:
        self._merger.rebuild(self._delete(_OF_TYPE, page))

    def retire_unreached(self) -> None:
        pass_number = self._meta.pass_number
        # With no rows left to keep, such a page is due whenever it is linked again.
        unreached = "SELECT mission FROM rows WHERE pass < ?"
        query = f"UPDATE missions SET fetched = NULL WHERE id IN ({unreached})"
        self._db.execute(query, (pass_number,))
        self._merger.rebuild(self._delete("pass < ?", pass_number))

    def keep(self, page: str) -> None:
        """The rows of pages that are not due belong to this pass too."""
        query = """UPDATE rows SET pass = ?1 WHERE mission IN
                   (SELECT id FROM missions WHERE page = ?2 AND pass = ?1 AND state = 'kept')"""
        self._db.execute(query, (self._meta.pass_number, page))

    def restore(self, page: str) -> None:
        """Go back to the rows that this pass replaced, for one page type."""
        had_rows = "mission IN (SELECT mission FROM rows WHERE replaced)"
        records = self._delete(f"NOT replaced AND {_OF_TYPE} AND {had_rows}", page)
        query = f"UPDATE rows SET replaced = 0 WHERE replaced AND {_OF_TYPE} RETURNING tbl, key"
        self._merger.rebuild(records.union(self._db.execute(query, (page,))))

    def forget_replaced(self) -> None:
        self._db.execute("DELETE FROM rows WHERE replaced")

    def last_turn(self) -> int:
        query = f"""SELECT max(coalesce((SELECT max(id) FROM rows), 0),
                    coalesce((SELECT max(id) FROM records WHERE id < {WRITTEN_IDS}), 0))"""
        last_id: int = self._db.execute(query).fetchone()[0]
        return last_id >> POSITION_BITS

    def turns_of_pass(self) -> list[int]:
        query = f"SELECT DISTINCT id >> {POSITION_BITS} FROM rows WHERE pass = ?"
        return [turn for (turn,) in self._db.execute(query, (self._meta.pass_number,))]

    def of_turn(self, turn: int) -> tuple[list[tuple[str, Values]], bool]:
        """One page's rows with their tables, and whether any of them refers to a download."""
        query = "SELECT tbl, data FROM rows WHERE id >= ? AND id < ? ORDER BY id"
        ids = turn << POSITION_BITS, (turn + 1) << POSITION_BITS
        found = self._db.execute(query, ids).fetchall()
        rows = [(table, msgspec.json.decode(data)) for table, data in found]
        if not any(HAS_FILE in data for _, data in found):
            return rows, False
        return [(table, self._files.resolved(row)) for table, row in rows], True

    def _delete(self, where: str, *arguments: Any) -> set[tuple[str, str]]:
        query = f"DELETE FROM rows WHERE {where} RETURNING tbl, key"
        return set(self._db.execute(query, arguments))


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
