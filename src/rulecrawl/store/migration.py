"""Brings a crawl folder of an earlier format up to date, in one transaction."""

import sqlite3
from collections.abc import Callable
from typing import TYPE_CHECKING

import msgspec

from rulecrawl.model.mission import Mission, subject_of
from rulecrawl.model.reasons import End, Reason
from rulecrawl.store.chains import Baseline
from rulecrawl.store.folder import SCHEMA_VERSION, script
from rulecrawl.store.meta import Discarded

if TYPE_CHECKING:
    from rulecrawl.store.store import Store


def migrate(db: sqlite3.Connection, open_store: Callable[[], "Store"]) -> "Store":
    if db.execute("PRAGMA user_version").fetchone()[0] == SCHEMA_VERSION:
        return open_store()
    db.executescript(f"BEGIN; {script('evidence')}; {script('from_1')}")
    store = open_store()
    meta = store.meta
    db.create_function("subject_of", 1, _subject_of)
    db.execute("UPDATE missions SET subject = subject_of(request) WHERE request IS NOT NULL")
    store.merger.rebuild(db.execute("SELECT tbl, key FROM restored").fetchall())
    store.merger.settle_conflicts()
    for number in range(1, meta.pass_number + 1):
        store.provenance.note_vars(number, meta.vars)
    meta.last_ended = meta.pass_number if meta.closed else max(meta.pass_number - 1, 0)
    # It may have been begun with --fresh.
    meta.discarded = Discarded()
    meta.sizes = store.records.counts() if meta.pass_number > 1 else {}
    query = "SELECT coalesce(max(fetched), 0) FROM missions WHERE pass = ?"
    meta.started_at = db.execute(query, (meta.pass_number,)).fetchone()[0]
    for chain in store.chains.all():
        chain.first, chain.is_checked = chain.id, True
        chain.by_position = any(tag.startswith(f"{chain.id} #") for tag in chain.ahead)
        store.chains.save(chain)
        if chain.ending in (*End, Reason.DEAD):
            pages = chain.pages - (chain.ending == End.EMPTY)
            store.chains.set_baseline(chain.id, Baseline(pages, chain.items, chain.ending), None)
    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")
    store.commit()
    return store


def _subject_of(request: bytes) -> str | None:
    mission = msgspec.json.decode(request, type=Mission)
    return subject_of(mission) if mission.carry else None
