"""The journal records what a crawl folder has exported, and where.

It is a file apart from the store, because a running crawl may hold the store.
"""

import os
import sqlite3
import sys
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from rulecrawl.model.errors import StoreError
from rulecrawl.store.inheritance import Inheritance, judge_inherited
from rulecrawl.store.store import Store

JOURNAL = "crawl.exports.sqlite"
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS folder (one INTEGER PRIMARY KEY, id TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS marks (
    place BLOB, tbl TEXT, crawl TEXT NOT NULL, change INTEGER NOT NULL, PRIMARY KEY (place, tbl)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS files (
    place BLOB, tbl TEXT, name TEXT, export TEXT NOT NULL, PRIMARY KEY (place, tbl, name)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS believed (
    tbl TEXT, field TEXT, crawl TEXT NOT NULL, PRIMARY KEY (tbl, field)
) WITHOUT ROWID;
"""


def folder_id(store: Store) -> str:
    """Tells a database which rows are this folder's. It outlasts --fresh, and a move."""
    with _opened(store) as db:
        db.execute("INSERT OR IGNORE INTO folder VALUES (1, ?)", (os.urandom(8).hex(),))
        return str(db.execute("SELECT id FROM folder").fetchone()[0])


def last_written(store: Store, place: Path | None, table: str) -> int:
    """The change number up to which a file has had the table. None is standard output."""
    query = "SELECT change FROM marks WHERE place = ? AND tbl = ? AND crawl = ?"
    with _opened(store) as db:
        found = db.execute(query, (_name(place), table, store.meta.folder.crawl_id)).fetchone()
    return found[0] if found and found[0] <= store.records.last_change else 0


def mark_written(store: Store, place: Path | None, tables: Iterable[str]) -> None:
    now = store.meta.folder.crawl_id, store.records.last_change
    with _opened(store) as db:
        marks = [(_name(place), table, *now) for table in tables]
        db.executemany("REPLACE INTO marks VALUES (?, ?, ?, ?)", marks)


def believed(store: Store, table: str) -> dict[str, str]:
    """Return, by field, the latest crawl whose empty values exports may write."""
    with _opened(store) as db:
        return dict(db.execute("SELECT field, crawl FROM believed WHERE tbl = ?", (table,)))


def believe(store: Store, table: str, fields: Iterable[str]) -> None:
    """Note that exports may write this crawl's empty values of these fields."""
    with _opened(store) as db:
        rows = [(table, field, store.meta.folder.crawl_id) for field in fields]
        db.executemany("REPLACE INTO believed VALUES (?, ?, ?)", rows)


class OwnFiles:
    """This tracks the files that exports of one table have put in a folder.

    It owns their rows in the journal, and the Markdown exporter calls it. No file that it has not
    recorded is ever removed.
    """

    def __init__(self, store: Store, place: Path, table: str) -> None:
        self._store = store
        self._table = table
        self._now = _name(place), table, f"{store.meta.folder.crawl_id} {os.urandom(8).hex()}"

    def add(self, names: Iterable[str]) -> None:
        with _opened(self._store) as db:
            query = "REPLACE INTO files (place, tbl, export, name) VALUES (?, ?, ?, ?)"
            db.executemany(query, [(*self._now, name) for name in names])

    def has_inherited(self, folder: Path) -> bool:
        """Whether the folder still has a file from before --fresh."""
        query = "SELECT name FROM files WHERE place = ? AND tbl = ? AND export NOT LIKE ?"
        with _opened(self._store) as db:
            names = db.execute(
                query, (*self._now[:2], f"{self._store.meta.folder.crawl_id} %")
            ).fetchall()
        return any((folder / name).exists() for (name,) in names)

    def remove_earlier(self, folder: Path) -> Inheritance:
        """Not midway. Gives what has become of the files from before --fresh."""
        meta = self._store.meta
        if not meta.current.has_ended:
            return Inheritance(are_removed=False)
        own = f"{meta.folder.crawl_id} %"
        earlier = "FROM files WHERE place = ? AND tbl = ? AND export != ? AND export LIKE ?"
        counts = """SELECT count(*) FILTER (WHERE export NOT LIKE ?4),
                    count(*) FILTER (WHERE export = ?3) FROM files WHERE place = ?1 AND tbl = ?2"""
        with _opened(self._store) as db:
            missing, now = db.execute(counts, (*self._now, own)).fetchone()
            inheritance = judge_inherited(meta, self._table, missing, now)
            arguments = *self._now, "%" if inheritance.are_removed else own
            for (name,) in db.execute(f"SELECT name {earlier}", arguments):
                (folder / name).unlink(missing_ok=True)
            db.execute(f"DELETE {earlier}", arguments)
        return inheritance


def _name(place: Path | None) -> bytes:
    if place:
        return os.fsencode(place.resolve())
    # Someone who looks at the changes on a terminal must not take them from a pipeline.
    return b"terminal" if sys.stdout.isatty() else b"-"


@contextmanager
def _opened(store: Store) -> Iterator[sqlite3.Connection]:
    path = store.folder / JOURNAL
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
            db.executescript(_SCHEMA)
            yield db
            db.execute("COMMIT")
    except sqlite3.Error as error:
        raise StoreError(f"{path}, the record of earlier exports: {error}") from None
