"""Brings a crawl folder of an earlier format up to date, in one transaction."""

import sqlite3

import msgspec

from rulecrawl.model.mission import Mission, subject_of
from rulecrawl.model.reasons import End, Reason
from rulecrawl.store.chain_table import Baseline, ChainTable
from rulecrawl.store.folder import SCHEMA_VERSION, script
from rulecrawl.store.meta import Discarded, Meta
from rulecrawl.store.provenance import Provenance
from rulecrawl.store.results.merging import Merger
from rulecrawl.store.results.records import Records


def begin(db: sqlite3.Connection) -> bool:
    """Says whether the folder is old. If so, it has today's tables, in an open transaction."""
    is_old: bool = db.execute("PRAGMA user_version").fetchone()[0] != SCHEMA_VERSION
    if is_old:
        db.executescript(f"BEGIN; {script('evidence')}; {script('from_1')}")
    return is_old


def fill_in(
    db: sqlite3.Connection,
    meta: Meta,
    merger: Merger,
    records: Records,
    provenance: Provenance,
    chains: ChainTable,
) -> None:
    """Work out what format 1 did not store. The caller commits."""
    db.create_function("subject_of", 1, _subject_of)
    db.execute("UPDATE missions SET subject = subject_of(request) WHERE request IS NOT NULL")
    merger.rebuild(db.execute("SELECT tbl, key FROM restored").fetchall())
    merger.settle_conflicts()
    for number in range(1, meta.current.pass_number + 1):
        provenance.note_vars(number, meta.job.vars)
    meta.current.last_ended = (
        meta.current.pass_number if meta.current.closed else max(meta.current.pass_number - 1, 0)
    )
    # It may have been begun with --fresh.
    meta.folder.discarded = Discarded()
    meta.current.sizes = records.counts() if meta.current.pass_number > 1 else {}
    query = "SELECT coalesce(max(fetched), 0) FROM missions WHERE pass = ?"
    meta.current.started_at = db.execute(query, (meta.current.pass_number,)).fetchone()[0]
    for chain in chains.all():
        chain.first, chain.is_checked = chain.id, True
        chain.by_position = any(tag.startswith(f"{chain.id} #") for tag in chain.ahead)
        chains.save(chain)
        if chain.ending in (*End, Reason.DEAD):
            pages = chain.pages - (chain.ending == End.EMPTY)
            chains.set_baseline(chain.id, Baseline(pages, chain.items, chain.ending), None)
    db.execute(f"PRAGMA user_version = {SCHEMA_VERSION}")


def _subject_of(request: bytes) -> str | None:
    mission = msgspec.json.decode(request, type=Mission)
    return subject_of(mission) if mission.carry else None
