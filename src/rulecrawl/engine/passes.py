"""Whether a run resumes the last pass or begins another, and what the end of a pass settles."""

from enum import StrEnum

import msgspec

from rulecrawl.job.job import Job
from rulecrawl.model.errors import UsageError
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.report import Report, report
from rulecrawl.store.store import Store


class Opening(StrEnum):
    FIRST = "first"
    RESUMED = "resumed"
    AGAIN = "again"
    EDITED = "edited"
    RETRY = "retry"


def open_pass(job: Job, rules: Rules, store: Store, *, retry: bool) -> Opening:
    meta = store.meta
    variables = msgspec.json.decode(msgspec.json.encode(job.vars))
    if meta.pass_number and (changed := _changed_vars(meta.vars, variables)):
        raise UsageError(
            f"{store.folder} was crawled with another value for {', '.join(changed)}. Choose "
            "another folder with --dir, or discard that crawl with --fresh."
        )
    opening = _opening(job, store, retry)
    if opening is Opening.RETRY:
        store.missions.requeue_failed()
    if opening in (Opening.RESUMED, Opening.RETRY):
        store.missions.unpark()
        meta.closed = False
    else:
        store.begin_pass()
    if opening in (Opening.FIRST, Opening.EDITED):
        # Rows from other rules must not stand beside the new ones.
        meta.live_since = meta.pass_number
        meta.columns = {name: list(t.columns) for name, t in rules.tables.items() if t.columns}
    meta.fingerprint, meta.vars = job.fingerprint(), variables
    meta.keyed = [name for name, table in rules.tables.items() if table.key]
    meta.fields = {
        name: tables
        for name, page in rules.types.items()
        if (tables := {table.name: table.columns for table in page.tables if table.columns})
    }
    return opening


def conclude(store: Store) -> Report:
    """After a complete pass, the rows of pages that it did not reach leave the exports."""
    result = report(store)
    if result.complete and store.meta.live_since != store.meta.pass_number:
        store.meta.live_since = store.meta.pass_number
        result = report(store)
    store.commit()
    return result


def close_pass(store: Store) -> None:
    """Call this once the output is written, so that failing to write it costs no new crawl."""
    store.meta.closed = True
    store.commit()


def _opening(job: Job, store: Store, retry: bool) -> Opening:
    meta = store.meta
    if not meta.pass_number:
        return Opening.FIRST
    if meta.fingerprint != job.fingerprint():
        return Opening.EDITED
    if retry:
        return Opening.RETRY
    if not meta.closed:
        return Opening.RESUMED
    budget = job.spec.max_pages
    has_budget = budget is None or store.missions.census().started < budget
    return Opening.RESUMED if has_budget and store.missions.unpark() else Opening.AGAIN


def _changed_vars(before: dict[str, object], now: dict[str, object]) -> list[str]:
    return [name for name, value in now.items() if before.get(name, value) != value]
