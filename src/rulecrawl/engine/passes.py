"""Whether a run resumes the last pass or begins another, and what the end of a pass settles."""

import time
from enum import StrEnum
from hashlib import blake2b
from typing import Any, Literal

import msgspec
from msgspec.structs import replace

from rulecrawl.job.job import Job
from rulecrawl.job.spec import listed
from rulecrawl.model.errors import StoreError, UsageError
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store import additions
from rulecrawl.store.fills import ENOUGH_ROWS
from rulecrawl.store.report import Report, report
from rulecrawl.store.store import Edition, Store

Mode = Literal["run", "retry", "replay"]


class Opening(StrEnum):
    FIRST = "first"
    RESUMED = "resumed"
    AGAIN = "again"
    EDITED = "edited"
    RETRY = "retry"
    REPLAY = "replay"


def open_pass(job: Job, rules: Rules, store: Store, mode: Mode) -> Opening:
    meta = store.meta
    variables = msgspec.json.decode(msgspec.json.encode(job.vars))
    changed = [name for name, value in variables.items() if meta.vars.get(name, value) != value]
    if changed:
        raise UsageError(
            f"{store.folder} was crawled with another value for {', '.join(changed)}. Choose "
            "another folder with --dir, or discard that crawl with --fresh."
        )
    spec = job.spec
    starts = [start.fingerprint() for start in job.starts]
    reach = [starts, spec.pages, spec.scope, spec.max_depth]
    fingerprint = _digest([*reach, job.encoding, *listed(spec.files)])
    opening = _opening(job, store, mode, is_edited=meta.fingerprint != fingerprint)
    old_files = meta.files
    store.use_files(None if spec.files is None else job.home / spec.files)
    if opening in (Opening.RESUMED, Opening.RETRY):
        if opening is Opening.RETRY:
            meta.replaying, meta.phase = False, 1
            store.missions.requeue_failed()
        store.missions.unpark()
        meta.closed = False
    else:
        # An edit half-way through begins the same work again, with what had been added to it.
        if opening is not Opening.REPLAY and (meta.closed or meta.replaying):
            additions.forget_taken(store.folder)
        have_moved = meta.files != old_files
        _begin(job, rules, store, replaying=opening is Opening.REPLAY, files_moved=have_moved)
    meta.fingerprint, meta.vars = fingerprint, variables
    return opening


def conclude(store: Store) -> Report:
    """After a complete pass, the rows of pages that it did not reach leave the exports."""
    result = report(store)
    if store.meta.pass_number > 1:
        for page in {collapse.now.page for collapse in result.collapses}:
            store.rows.restore(page)
        store.rows.forget_replaced()
        if result.complete:
            store.rows.retire_unreached()
        store.merger.settle_conflicts()
        records = store.records
        result = replace(result, tables=records.counts(), conflicts=records.conflicts())
    store.commit()
    return result


def close_pass(store: Store) -> None:
    """Call this once the output is written, so that failing to write it costs no new crawl."""
    store.meta.closed = True
    store.commit()
    additions.forget_last(store.folder)


def _opening(job: Job, store: Store, mode: Mode, *, is_edited: bool) -> Opening:
    meta = store.meta
    if mode == "replay":
        if store.archive.is_empty():
            raise StoreError(f'{store.folder} has no archive. Crawl with "archive: true" first.')
        if not (meta.closed or meta.replaying or is_edited):
            raise StoreError(f"The crawl in {store.folder} is not finished. Resume it with run.")
        return Opening.REPLAY
    if not meta.pass_number:
        return Opening.FIRST
    if is_edited:
        return Opening.EDITED
    if meta.replaying and not (mode == "retry" and meta.closed):
        return Opening.AGAIN
    if mode == "retry":
        return Opening.RETRY
    if not meta.closed:
        return Opening.RESUMED
    budget = job.spec.max_pages
    has_budget = budget is None or store.missions.census().started < budget
    return Opening.RESUMED if has_budget and store.missions.unpark() else Opening.AGAIN


def _begin(job: Job, rules: Rules, store: Store, *, replaying: bool, files_moved: bool) -> None:
    meta = store.meta
    if meta.pass_number:
        _raise_baseline(store)
    store.begin_pass()
    meta.replaying = replaying
    _note_editions(job, rules, store)
    made_by_hooks = {name: key for name, key in meta.keys.items() if name in meta.columns}
    keys = made_by_hooks | {name: table.key for name, table in rules.tables.items()}
    meta.keys = {name: key for name, key in keys.items() if key}
    meta.types = {name: dict(table.types) for name, table in rules.tables.items()}
    meta.page_order = {name: number for number, name in enumerate(rules.types)}
    meta.fields = {
        name: tables
        for name, page in rules.types.items()
        if (tables := {table.name: table.columns for table in page.tables if table.columns})
    }
    meta.fresh_since = {name: max(0.0, time.time() - age) for name, age in job.max_ages.items()}
    for name, since in meta.fresh_since.items() if meta.pass_number > 1 else ():
        page = rules.types[name]
        has_links = page.spec.follow or page.spec.paginate or name in rules.handled
        if not (has_links or files_moved):
            store.missions.keep_fresh(name, since, meta.editions[name].since)
            store.rows.keep(name)
        store.missions.reread_fresh(name, since)


def _raise_baseline(store: Store) -> None:
    """Fill rates are judged against the latest pass in which they had not collapsed."""
    last = report(store)
    collapsed = {collapse.now.page for collapse in last.collapses}
    for page in collapsed:
        store.rows.restore(page)
    store.rows.forget_replaced()
    sound = [f for f in last.fields if f.rows >= ENOUGH_ROWS and f.page not in collapsed]
    renewed = {(fill.page, fill.table) for fill in sound}
    kept = [fill for fill in store.meta.baseline if (fill.page, fill.table) not in renewed]
    store.meta.baseline = kept + sound


def _note_editions(job: Job, rules: Rules, store: Store) -> None:
    """Rows that other rules gave must not stand beside the new ones."""
    meta = store.meta
    digests = {name: _edition(page, job, rules) for name, page in rules.types.items()}
    edited = {name for name, old in meta.editions.items() if digests.get(name) != old.digest}
    for name in edited:
        store.rows.retire_all(name)
        del meta.editions[name]
    for name, digest in digests.items():
        meta.editions.setdefault(name, Edition(digest, meta.pass_number))
    meta.baseline = [fill for fill in meta.baseline if fill.page not in edited]

    # Columns that handlers made stay, for as long as their rows do.
    from_rules = {
        (table, name)
        for fields in meta.fields.values()
        for table in fields
        for name in fields[table]
    }
    old_columns = meta.columns
    meta.columns = {name: list(t.columns) for name, t in rules.tables.items() if t.columns}
    for table, columns in old_columns.items():
        made = tuple(name for name in columns if (table, name) not in from_rules)
        if made and (not edited or store.records.has_any(table)):
            store.rows.declare(table, made)


def _edition(page: PageType, job: Job, rules: Rules) -> str:
    """Changes with anything that decides the rows of one page type."""
    spec = page.spec
    own = [spec.format, spec.sheet, spec.each, spec.fields, spec.table, spec.render, job.encoding]
    keys = [rules.key_of(table.name) for table in page.tables]
    carriers = [p for p in job.pages.values() if p.follow] if job.carried_into(page.name) else []
    return _digest([own, keys, [[p.each, p.fields, p.follow] for p in carriers]])


def _digest(value: Any) -> str:
    return blake2b(msgspec.json.encode(value), digest_size=16).hexdigest()
