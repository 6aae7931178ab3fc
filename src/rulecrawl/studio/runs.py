"""Starts, pauses and watches crawls. All that it knows is in the crawl folder."""

import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock, Timeout

from rulecrawl.model.errors import RulecrawlError, StoreError
from rulecrawl.store import folder as folders
from rulecrawl.store.report import report
from rulecrawl.store.store import Store
from rulecrawl.studio.refusals import Refused
from rulecrawl.studio.runner import LOCK, PAUSE, PULSE, RunOrder, RunProgress

# Looking at a lock holds it for a moment, which another look must not take for a crawl.
_LOOKING = threading.Lock()
_STARTING = threading.Lock()


def start(order: RunOrder) -> None:
    with _STARTING:
        if _activity(Path(order.folder)):
            raise Refused("running", "This job is already running.", status=409)
        _launch(order)


def _launch(order: RunOrder) -> None:
    process = subprocess.Popen(
        # -P keeps the current folder, which may be the jobs folder, off the import path.
        [sys.executable, "-P", "-m", "rulecrawl.studio.runner"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    )
    threading.Thread(target=process.wait, daemon=True).start()
    assert process.stdin
    assert process.stdout
    with process.stdin:
        process.stdin.write(msgspec.json.encode(order))
    with process.stdout:
        if not process.stdout.readline():
            raise RulecrawlError("The crawl could not start. The studio's terminal says why.")


def pause(folder: Path) -> None:
    if _activity(folder) == "running":
        (folder / PAUSE).touch()


def status(folder: Path, *, brief: bool = False) -> dict[str, Any]:
    """`state` is new, running, pausing, elsewhere (run by a command), paused or finished."""
    activity = _activity(folder)
    result: dict[str, Any] = {"state": activity or "new", "report": None, "records": 0}
    if (folder / PULSE).exists() and not brief:
        result |= msgspec.structs.asdict(
            msgspec.json.decode((folder / PULSE).read_bytes(), type=RunProgress)
        )
    if not (folder / folders.DATABASE).exists():
        return result
    try:
        with Store.read(folder) as store:
            result["state"] = activity or ("finished" if store.meta.current.closed else "paused")
            result["report"] = full = None if brief else report(store)
            result["can_accept"] = any(
                held.cause.is_acceptable for held in store.meta.judgement.held
            )
            result["records"] = sum((full.tables if full else store.records.counts()).values())
    except StoreError:
        # A crawl that has only just begun has no tables yet.
        if not activity:
            raise
    return result


def _activity(folder: Path) -> str | None:
    with _LOOKING:
        if (folder / LOCK).exists():
            try:
                with FileLock(folder / LOCK, timeout=0):
                    pass
            except Timeout:
                return "pausing" if (folder / PAUSE).exists() else "running"
        return "elsewhere" if _is_owned(folder) else None


def _is_owned(folder: Path) -> bool:
    if not (folder / folders.LOCK).exists():
        return False
    with closing(sqlite3.connect(folder / folders.LOCK, timeout=0)) as lock:
        try:
            lock.execute("PRAGMA user_version")
        except sqlite3.OperationalError:
            return True
    return False
