"""This pass's counts of pages, rows, empty fields and problems."""

import sqlite3
from collections import Counter
from typing import NamedTuple

from rulecrawl.model.outcome import Done

Key = tuple[str, str, str, str]


class Stat(NamedTuple):
    """One running count of the pass."""

    page: str
    kind: str
    table: str
    rule: str
    total: int
    sample: str
    url: str


class Stats:
    """The kinds are "pages", "rows", "empty" and each Problem."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._counts: Counter[Key] = Counter()
        self._samples: dict[Key, tuple[str, str]] = {}

    def count(self, page: str, url: str, done: Done) -> None:
        counts = self._counts
        counts[page, "pages", "", ""] += 1
        for batch in done.batches:
            counts[page, "rows", batch.table, ""] += len(batch.rows)
            for column, empty in batch.empty.items():
                counts[page, "empty", batch.table, column] += empty
                self._samples.setdefault((page, "empty", batch.table, column), ("", url))
        for note in done.notes:
            key = page, note.problem.value, "", note.rule
            counts[key] += note.count
            self._samples.setdefault(key, (note.sample, url))

    def flush(self) -> None:
        self._db.executemany(
            """INSERT INTO tallies VALUES (?, ?, ?, ?, ?, ?, ?)
               ON CONFLICT DO UPDATE SET count = count + excluded.count""",
            [(*key, n, *self._samples.get(key, ("", ""))) for key, n in self._counts.items()],
        )
        self._counts.clear()

    def clear(self) -> None:
        self._db.execute("DELETE FROM tallies")

    def all(self) -> list[Stat]:
        return [Stat(*row) for row in self._db.execute("SELECT * FROM tallies")]
