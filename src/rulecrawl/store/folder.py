"""Opens a crawl folder's database, for its one owner or for a reader."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rulecrawl.model.errors import StoreError

SCHEMA_VERSION = 2
DATABASE = "crawl.sqlite"
LOCK = "crawl.lock"
SEARCH_INDEX = "crawl.search"


@contextmanager
def store_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        if error.sqlite_errorname in ("SQLITE_NOTADB", "SQLITE_CORRUPT"):
            advice = "It is damaged. Start again with --fresh."
        else:
            advice = "All committed pages are safe: fix the cause and run the same command again."
        raise StoreError(f"{folder / DATABASE}: {error}. {advice}") from error


def lock(folder: Path) -> sqlite3.Connection:
    """Become the folder's owner until the result is closed or the process dies."""
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not any(folder.iterdir()):
            folder.chmod(0o700)
        _create_private(folder / LOCK)
    except OSError as error:
        raise StoreError(f"{folder}: cannot be used as a crawl folder: {error.strerror}") from None
    # SQLite's own file lock works on every platform, and between threads too.
    holder = sqlite3.connect(folder / LOCK, timeout=0, isolation_level=None)
    try:
        holder.execute("PRAGMA journal_mode = OFF")
        holder.execute("BEGIN EXCLUSIVE")
    except sqlite3.OperationalError:
        holder.close()
        advice = "Wait for it, stop it, or choose another folder with --dir."
        raise StoreError(f"{folder} is in use by another run. {advice}") from None
    return holder


def discard(folder: Path) -> None:
    # The log goes first: left without its database, it could be replayed into a new one.
    for suffix in ("-wal", "-shm", ""):
        (folder / f"{DATABASE}{suffix}").unlink(missing_ok=True)
    shutil.rmtree(folder / SEARCH_INDEX, ignore_errors=True)


def open_for_writing(folder: Path) -> sqlite3.Connection:
    _create_private(folder / DATABASE)
    db = sqlite3.connect(folder / DATABASE, timeout=30, isolation_level=None)
    try:
        is_new = _version(db, folder) == 0
        if is_new:
            # An empty database has nothing to lose, so it need not wait for the disk.
            db.execute("PRAGMA synchronous = OFF")
        db.execute("PRAGMA journal_mode = WAL")
        if is_new:
            schema = script("schema") + script("evidence")
            db.executescript(f"BEGIN; {schema}; PRAGMA user_version = {SCHEMA_VERSION}; COMMIT;")
        # In WAL mode a commit then survives a kill, and a power cut loses only the last few.
        db.execute("PRAGMA synchronous = NORMAL")
        db.execute("PRAGMA cache_size = -32768")
        db.execute("PRAGMA wal_autocheckpoint = 8192")
    except BaseException:
        db.close()
        raise
    return db


def open_for_reading(folder: Path) -> sqlite3.Connection:
    missing = StoreError(f"{folder} holds no crawl yet. Start one with: rulecrawl run")
    if not (folder / DATABASE).exists():
        raise missing
    db = sqlite3.connect(folder / DATABASE, timeout=30, isolation_level=None)
    try:
        if (version := _version(db, folder)) == 0:
            raise missing
        if version < SCHEMA_VERSION:
            db.executescript(script(f"read_{version}"))
        db.execute("PRAGMA query_only = ON")
    except BaseException:
        db.close()
        raise
    return db


def script(name: str) -> str:
    return (Path(__file__).with_name("sql") / f"{name}.sql").read_text(encoding="utf-8")


def _version(db: sqlite3.Connection, folder: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > SCHEMA_VERSION:
        raise StoreError(f"{folder} was written by a newer rulecrawl. Upgrade to open it.")
    return version


def _create_private(path: Path) -> None:
    # Closing any descriptor of a file drops this process's locks on it, so never open an old one.
    if not path.exists():
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
