"""One open crawl folder. Everything between two commits is one transaction."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from rulecrawl.store import folder as folders
from rulecrawl.store.missions import MissionTable
from rulecrawl.store.rows import RowTable
from rulecrawl.store.tallies import Tallies


class Meta(msgspec.Struct):
    pass_number: int = 0
    # The pass has ended, and its output has been written.
    closed: bool = True
    # Rows from earlier passes than this are kept, but are not exported.
    live_since: int = 1
    fingerprint: str = ""
    vars: dict[str, Any] = {}
    # The fields that the rules give, by page type and table.
    fields: dict[str, dict[str, list[str]]] = {}
    # Hosts that start URLs redirected to, and origins of missions added from Python.
    widened: list[str] = []
    origins: list[str] = []
    columns: dict[str, list[str]] = {}
    keyed: list[str] = []


class Store:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db
        db.execute("BEGIN")
        saved = db.execute("SELECT value FROM meta WHERE key = 'crawl'").fetchone()
        self.meta = msgspec.json.decode(saved[0], type=Meta) if saved else Meta()
        self._saved_meta = msgspec.json.encode(self.meta)
        self._committed_changes = db.total_changes
        self.missions = MissionTable(db, self.meta)
        self.rows = RowTable(db, self.meta)
        self.tallies = Tallies(db)

    @classmethod
    @contextmanager
    def own(cls, folder: Path, *, fresh: bool = False) -> Iterator["Store"]:
        """What is not committed by the end is rolled back."""
        with folders.store_errors(folder), ExitStack() as stack:
            stack.enter_context(closing(folders.lock(folder)))
            if fresh:
                folders.discard(folder)
            yield cls(folder, stack.enter_context(closing(folders.open_for_writing(folder))))

    @classmethod
    @contextmanager
    def read(cls, folder: Path) -> Iterator["Store"]:
        """A steady view of the last commit, even while a crawl runs."""
        with folders.store_errors(folder), closing(folders.open_for_reading(folder)) as db:
            yield cls(folder, db)

    def commit(self) -> None:
        self.tallies.flush()
        meta = msgspec.json.encode(self.meta)
        if meta != self._saved_meta:
            self.db.execute("REPLACE INTO meta VALUES ('crawl', ?)", (meta.decode(),))
            self._saved_meta = meta
        self.db.execute("COMMIT")
        self.db.execute("BEGIN")
        self._committed_changes = self.db.total_changes

    def has_changes(self) -> bool:
        return self.db.total_changes != self._committed_changes

    def begin_pass(self) -> None:
        self.missions.abandon_queue()
        self.tallies.clear()
        self.db.execute("DELETE FROM edges")
        self.meta.pass_number += 1
        self.meta.closed = False
        self.meta.widened, self.meta.origins = [], []

    def cookies(self) -> dict[str, bytes]:
        return dict(self.db.execute("SELECT domain, cookies FROM cookies"))

    def save_cookies(self, by_domain: dict[str, bytes]) -> None:
        self.db.executemany("REPLACE INTO cookies VALUES (?, ?)", by_domain.items())

    def pauses(self, now: float) -> dict[str, float]:
        return dict(self.db.execute("SELECT host, until FROM pauses WHERE until > ?", (now,)))

    def save_pause(self, host: str, until: float) -> None:
        self.db.execute("REPLACE INTO pauses VALUES (?, ?)", (host, until))
