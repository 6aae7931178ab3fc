"""One open crawl folder. Everything between two saves is one transaction."""

import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import msgspec

from rulecrawl.model.errors import StoreError
from rulecrawl.model.holds import Hold
from rulecrawl.model.reasons import Fail
from rulecrawl.store import folder as folders
from rulecrawl.store import migration
from rulecrawl.store.chain_table import Baseline, ChainTable
from rulecrawl.store.copies import DEFAULT_FILES, Archive, Files, discard_files
from rulecrawl.store.inheritance import fills_to_remember
from rulecrawl.store.meta import Discarded, Meta
from rulecrawl.store.missions import MissionTable
from rulecrawl.store.provenance import Provenance
from rulecrawl.store.results.merging import Merger
from rulecrawl.store.results.records import Records
from rulecrawl.store.results.rows import RowTable
from rulecrawl.store.staging import Staging
from rulecrawl.store.stats import Stats


class Store:
    """A crawl folder's SQLite database, with an object for each group of its tables.

    One process owns it and writes, always inside an open transaction, which `save` ends. Any
    number may read what was last saved.
    """

    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db
        if not db.in_transaction:
            db.execute("BEGIN")
        saved = db.execute("SELECT value FROM meta WHERE key = 'crawl'").fetchone()
        self.meta = Meta.decode(saved[0] if saved else "{}")
        self._committed_changes = db.total_changes
        self.missions = MissionTable(db, self.meta)
        self.files = Files(db, self._files_folder())
        self.merger = Merger(db, self.meta)
        self.rows = RowTable(db, self.meta, self.files, self.merger)
        self.records = Records(db, self.meta, self.files)
        self.archive = Archive(db)
        self.chains = ChainTable(db)
        self.stats = Stats(db)
        self.staging = Staging(db)
        self.provenance = Provenance(db, self.meta)

    @classmethod
    @contextmanager
    def own(cls, folder: Path, *, fresh: bool = False) -> Iterator["Store"]:
        """What is not committed by the end is rolled back."""
        with folders.store_errors(folder), ExitStack() as stack:
            stack.enter_context(closing(folders.lock(folder)))
            discarded, baselines = cls._legacy(folder) if fresh else (None, {})
            if fresh:
                folders.discard(folder)
                discard_files(folder)
            db = stack.enter_context(closing(folders.open_for_writing(folder)))
            is_old = migration.begin(db)
            store = cls(folder, db)
            if is_old:
                migration.fill_in(
                    db, store.meta, store.merger, store.records, store.provenance, store.chains
                )
                store.save()
            if fresh:
                store.meta.folder.discarded = discarded
                for first, baseline in baselines.items():
                    store.chains.set_baseline(first, baseline, None)
                store.save()
            yield store

    @classmethod
    def _legacy(cls, folder: Path) -> tuple[Discarded, dict[str, Baseline]]:
        """What --fresh remembers, so that exports can judge the rows that this crawl sent."""
        with suppress(StoreError, msgspec.DecodeError), cls.read(folder) as old:
            before = old.meta.folder.discarded or Discarded()
            asked = {*before.vars, *old.provenance.all_vars()}
            causes = {held.cause for held in old.meta.judgement.held}
            has_others = not causes.isdisjoint((Hold.OTHER_START, Hold.START_REMOVED))
            starts = {*before.starts, *old.meta.job.starts, "others" * has_others}
            # A crawl that had flaws has left the exports as large as they were.
            sizes = {} if old.meta.judgement.is_sound else before.sizes
            sizes |= {t: max(n, sizes.get(t, 0)) for t, n in old.records.counts().items()}
            fills = fills_to_remember(old.meta, old.records, old.provenance)
            discarded = Discarded(sorted(asked), sorted(starts - {""}), sizes, fills)
            return discarded, old.chains.baselines()
        return Discarded(), {}

    @classmethod
    @contextmanager
    def read(cls, folder: Path) -> Iterator["Store"]:
        """A steady view of the last commit, even while a crawl runs."""
        with folders.store_errors(folder), closing(folders.open_for_reading(folder)) as db:
            yield cls(folder, db)

    def save(self) -> None:
        """End the transaction on disk, and begin the next."""
        self.stats.flush()
        self.meta.folder.saved_at = time.time()
        self.db.execute("REPLACE INTO meta VALUES ('crawl', ?)", (self.meta.encode(),))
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

    @contextmanager
    def trial(self) -> Iterator[None]:
        """Undo what was written inside. An error there ends the run, which undoes it too."""
        self.db.execute("SAVEPOINT trial")
        yield
        self.db.execute("ROLLBACK TO trial")
        self.db.execute("RELEASE trial")

    def has_changes(self) -> bool:
        return self.db.total_changes != self._committed_changes

    def clear_pass(self) -> None:
        """Forget all that belongs to one pass only, as another is about to begin."""
        self.missions.abandon_queue()
        self.stats.clear()
        self.chains.clear()
        self.staging.clear()
        self.db.execute("DELETE FROM edges")
        self.db.execute("DELETE FROM origins")
        self.meta.folder.crawl_id = self.meta.folder.crawl_id or os.urandom(8).hex()
        self.meta.frontier.begin_pass()
        self.meta.judgement.begin_pass()

    def follow_clock(self, now: float) -> float:
        """If the clock has been set back since the last commit, move every stored wait with it.

        Gives the step, which is 0 or less.
        """
        step = min(now - self.meta.folder.saved_at, 0.0)
        if step:
            self.db.execute("UPDATE missions SET due = due + ? WHERE state = 'waiting'", (step,))
            self.db.execute("UPDATE missions SET fetched = ?1 WHERE fetched > ?1", (now,))
            self.db.execute("UPDATE pauses SET until = until + ?", (step,))
        return step

    def use_files(self, folder: Path | None) -> None:
        self.meta.folder.files = None if folder is None else str(folder.resolve())
        self.files.folder = self._files_folder()

    def _files_folder(self) -> Path:
        return (
            Path(self.meta.folder.files)
            if self.meta.folder.files
            else self.folder.resolve() / DEFAULT_FILES
        )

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
