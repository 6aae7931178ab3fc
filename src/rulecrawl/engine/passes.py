"""Whether a run resumes the last pass or begins another."""

import time
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Literal

import msgspec

from rulecrawl.engine.editions import digest, take_up_rules
from rulecrawl.job.job import Job
from rulecrawl.job.spec import listed
from rulecrawl.model.errors import StoreError, UsageError
from rulecrawl.model.mission import Mission
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store import additions
from rulecrawl.store.store import Store

Mode = Literal["run", "retry", "replay"]

# A crawl whose output could not be written is worth writing for as long as it took, within these.
OUTPUT_LASTS = 15 * 60, 6 * 3600
# Many sites end a session that has been idle for about this long.
SESSION_LASTS = 15 * 60
# More starts than these are remembered as one, since the list is saved with every commit.
MOST_LISTED_STARTS = 100


class Opening(StrEnum):
    """How a run stands to the pass before it."""

    FIRST = "first"
    RESUMED = "resumed"
    # The pass had ended, and only its output is left to write.
    UNWRITTEN = "unwritten"
    AGAIN = "again"
    OUTDATED = "outdated"
    EDITED = "edited"
    OTHER_VARS = "other_vars"
    RETRY = "retry"
    REPLAY = "replay"
    ACCEPT = "accept"

    @property
    def is_new_crawl(self) -> bool:
        """Whether it begins a pass that makes requests, after an earlier one."""
        return self in (Opening.AGAIN, Opening.OUTDATED, Opening.EDITED, Opening.OTHER_VARS)


def open_pass(
    job: Job, rules: Rules, store: Store, mode: Mode, given: Sequence[Mission]
) -> Opening:
    """`given` are the starts that the Crawler was made with."""
    meta, spec, now = store.meta, job.spec, time.time()
    if step := store.follow_clock(now):
        meta.current.started_at += step
        meta.current.ended_at = meta.current.ended_at and meta.current.ended_at + step
    variables = msgspec.json.decode(msgspec.json.encode(job.vars))
    starts = [start.fingerprint() for start in job.starts]
    reach = [starts, spec.pages, spec.scope, spec.max_depth]
    fingerprint = digest([*reach, job.encoding, *listed(spec.files)])
    given_starts = (
        digest(sorted(map(msgspec.json.encode, given))) if given else meta.job.given_starts
    )
    has_other_given = meta.job.given_starts not in ("", given_starts)
    is_edited = meta.job.fingerprint != fingerprint or has_other_given
    opening = _opening(job, store, mode, variables, now, is_edited=is_edited)

    old_files = meta.folder.files
    store.use_files(None if spec.files is None else job.home / spec.files)
    meta.job.fingerprint, meta.job.given_starts, meta.job.vars = (
        fingerprint,
        given_starts,
        variables,
    )
    login = digest(spec.login)
    is_recent = opening is Opening.RESUMED and now - meta.folder.saved_at < SESSION_LASTS
    meta.frontier.begin_run(
        keeps_login=is_recent and login == meta.job.login, keeps_searches=is_recent
    )
    meta.job.max_loss, meta.job.login = spec.checks.max_loss, login
    if opening in (Opening.RESUMED, Opening.UNWRITTEN, Opening.RETRY):
        if opening is Opening.RETRY:
            meta.current.replaying, meta.current.phase = False, 1
            store.missions.requeue_failed()
        store.missions.unpark()
        if opening is not Opening.UNWRITTEN:
            meta.current.closed, meta.current.ended_at = False, None
        return opening

    # An edit half-way through begins the same work again, with what had been added to it.
    if opening is not Opening.REPLAY and (
        meta.current.closed or meta.current.replaying or not is_edited
    ):
        additions.forget_taken(store.folder)
    _begin(
        job,
        rules,
        store,
        replaying=opening is Opening.REPLAY,
        files_moved=meta.folder.files != old_files,
    )
    all_starts = _start_digests(job, given, given_starts)
    meta.current.has_other_starts, meta.job.starts = (
        not set(meta.job.starts) <= set(all_starts),
        all_starts,
    )
    return opening


def _start_digests(job: Job, given: Sequence[Mission], given_starts: str) -> list[str]:
    """A plain URL is the same start in a job file and in Python."""

    def of(mission: Mission | None, whole: Any) -> str:
        return digest(mission.url if mission and mission.is_plain else whole)

    written = [of(None if one.spec.for_ else one.first, one.fingerprint()) for one in job.starts]
    if 0 < len(given) <= MOST_LISTED_STARTS:
        return written + [of(mission, mission) for mission in given]
    return [*written, *filter(None, [given_starts])]


def open_to_accept(store: Store) -> Opening:
    meta = store.meta
    if not meta.current.pass_number:
        raise StoreError(f"{store.folder} holds no crawl yet. Start one with: rulecrawl run")
    if not meta.current.has_ended:
        raise StoreError(f"The crawl in {store.folder} is not finished. Resume it with run.")
    meta.current.is_accepted = True
    return Opening.ACCEPT


def close_pass(store: Store) -> None:
    """Call this once the output is written, so that failing to write it costs no new crawl."""
    store.meta.current.closed = True
    store.save()
    additions.forget_last(store.folder)


def _opening(
    job: Job, store: Store, mode: Mode, variables: dict[str, Any], now: float, *, is_edited: bool
) -> Opening:
    meta = store.meta
    changed = [name for name, value in variables.items() if meta.job.vars.get(name, value) != value]
    if changed and mode != "run":
        raise UsageError(
            f"The last pass in {store.folder} had another value for {', '.join(changed)}. "
            f"Give {mode} the same --var as that run."
        )
    if mode == "replay":
        if store.archive.is_empty():
            raise StoreError(f'{store.folder} has no archive. Crawl with "archive: true" first.')
        if not (meta.current.closed or meta.current.replaying or is_edited):
            raise StoreError(f"The crawl in {store.folder} is not finished. Resume it with run.")
        return Opening.REPLAY
    if not meta.current.pass_number:
        return Opening.FIRST
    if changed or is_edited:
        return Opening.OTHER_VARS if changed else Opening.EDITED
    if meta.current.replaying and not (mode == "retry" and meta.current.closed):
        return Opening.AGAIN
    if mode == "retry":
        return Opening.RETRY
    if not meta.current.has_ended:
        return Opening.RESUMED
    budget = job.spec.max_pages
    has_budget = budget is None or store.missions.recount().started < budget
    if has_budget and store.missions.unpark():
        return Opening.RESUMED
    if meta.current.closed or meta.current.ended_at is None:
        return Opening.AGAIN
    shortest, longest = OUTPUT_LASTS
    lasts = min(max(meta.current.ended_at - meta.current.started_at, shortest), longest)
    return Opening.UNWRITTEN if now - meta.current.ended_at < lasts else Opening.OUTDATED


def _begin(job: Job, rules: Rules, store: Store, *, replaying: bool, files_moved: bool) -> None:
    meta = store.meta
    # An abandoned pass has removed nothing, and what it added must not hide a loss.
    has_ended = meta.current.last_ended == meta.current.pass_number
    was_other = meta.current.pass_number in store.provenance.other_passes()
    store.clear_pass()
    current = meta.current
    current.pass_number += 1
    current.started_at, current.ended_at, current.closed = time.time(), None, False
    current.phase, current.starts_fed, current.starts_left = 1, 0, True
    current.replaying, current.is_accepted, current.has_blanks = replaying, False, False
    if not replaying:
        current.last_fetching = current.pass_number
    store.provenance.note_vars(meta.current.pass_number, meta.job.vars)
    take_up_rules(job, rules, store)
    if meta.current.last_ended and (has_ended or was_other):
        meta.current.sizes = {table: store.provenance.size(table) for table in meta.folder.columns}
    meta.current.fresh_since = {
        name: max(0.0, time.time() - age) for name, age in job.max_ages.items()
    }
    for name, since in meta.current.fresh_since.items() if meta.current.pass_number > 1 else ():
        page = rules.types[name]
        has_links = page.spec.follow or page.spec.paginate or name in rules.handled
        if not (has_links or files_moved):
            store.missions.keep_fresh(name, since, meta.job.editions[name].since)
            store.rows.keep(name)
        store.missions.reread_fresh(name, since)
