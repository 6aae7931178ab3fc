"""One open crawl folder. Everything between two commits is one transaction."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

import msgspec

from rulecrawl.model.messages import Node
from rulecrawl.model.reasons import Fail
from rulecrawl.store import folder as folders
from rulecrawl.store.chains import ChainTable
from rulecrawl.store.copies import DEFAULT_FILES, Archive, Files, discard_files
from rulecrawl.store.fills import Fill
from rulecrawl.store.merging import Merger
from rulecrawl.store.missions import MissionTable
from rulecrawl.store.records import Records
from rulecrawl.store.rows import RowTable
from rulecrawl.store.tallies import Tallies


class Edition(msgspec.Struct):
    """The rules of one page type, and the pass since which they have been in use."""

    digest: str
    since: int


class Meta(msgspec.Struct):
    pass_number: int = 0
    # The pass has ended, and its output has been written.
    closed: bool = True
    # The pass reads the archive, and makes no request.
    replaying: bool = False
    phase: int = 1
    starts_fed: int = 0
    starts_left: bool = True
    start_rank: int = 0
    # Hosts that start URLs redirected to.
    widened: list[str] = []
    # Hosts that hooks sent requests to.
    trusted: list[str] = []
    nodes: list[Node] = []
    # By page type: pages fetched since then are not due in this pass.
    fresh_since: dict[str, float] = {}

    # Tells this crawl from another in the same folder, after --fresh.
    crawl_id: str = ""
    last_change: int = 0
    fingerprint: str = ""
    vars: dict[str, Any] = {}
    editions: dict[str, Edition] = {}
    # The fields that the rules give, by page type and table.
    fields: dict[str, dict[str, list[str]]] = {}
    baseline: list[Fill] = []
    columns: dict[str, list[str]] = {}
    # By table: the fields that identify a record, and the types that the rules declare.
    keys: dict[str, list[str]] = {}
    types: dict[str, dict[str, str]] = {}
    # Where rows of one record disagree, the page type with the higher number wins.
    page_order: dict[str, int] = {}
    # The folder for downloads, if it is not the one in the crawl folder.
    files: str | None = None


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
        self.files = Files(db, self._files_folder())
        self.merger = Merger(db, self.meta)
        self.rows = RowTable(db, self.meta, self.files, self.merger)
        self.records = Records(db, self.meta, self.files)
        self.archive = Archive(db)
        self.chains = ChainTable(db)
        self.tallies = Tallies(db)

    @classmethod
    @contextmanager
    def own(cls, folder: Path, *, fresh: bool = False) -> Iterator["Store"]:
        """What is not committed by the end is rolled back."""
        with folders.store_errors(folder), ExitStack() as stack:
            stack.enter_context(closing(folders.lock(folder)))
            if fresh:
                folders.discard(folder)
                discard_files(folder)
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

    @contextmanager
    def all_or_nothing(self) -> Iterator[None]:
        """Undo what was written inside, if it ends in Fail. Any other error ends the run."""
        self.db.execute("SAVEPOINT page")
        try:
            yield
        except Fail:
            self.db.execute("ROLLBACK TO page")
            self.db.execute("RELEASE page")
            raise
        self.db.execute("RELEASE page")

    def has_changes(self) -> bool:
        return self.db.total_changes != self._committed_changes

    def begin_pass(self) -> None:
        self.missions.abandon_queue()
        self.tallies.clear()
        self.chains.clear()
        self.db.execute("DELETE FROM edges")
        self.db.execute("DELETE FROM origins")
        meta = self.meta
        meta.crawl_id = meta.crawl_id or os.urandom(8).hex()
        meta.pass_number += 1
        meta.closed, meta.phase, meta.widened = False, 1, []
        meta.starts_fed, meta.starts_left, meta.start_rank = 0, True, 0

    def use_files(self, folder: Path | None) -> None:
        self.meta.files = None if folder is None else str(folder.resolve())
        self.files.folder = self._files_folder()

    def _files_folder(self) -> Path:
        return Path(self.meta.files) if self.meta.files else self.folder.resolve() / DEFAULT_FILES

    def origins(self) -> list[str]:
        return [origin for (origin,) in self.db.execute("SELECT origin FROM origins")]

    def add_origin(self, origin: str) -> bool:
        return self.db.execute("INSERT OR IGNORE INTO origins VALUES (?)", (origin,)).rowcount > 0

    def cookies(self) -> dict[str, bytes]:
        return dict(self.db.execute("SELECT domain, cookies FROM cookies"))

    def save_cookies(self, by_domain: dict[str, bytes]) -> None:
        self.db.executemany("REPLACE INTO cookies VALUES (?, ?)", by_domain.items())

    def pauses(self, now: float) -> dict[str, float]:
        return dict(self.db.execute("SELECT host, until FROM pauses WHERE until > ?", (now,)))

    def save_pause(self, host: str, until: float) -> None:
        self.db.execute("REPLACE INTO pauses VALUES (?, ?)", (host, until))
