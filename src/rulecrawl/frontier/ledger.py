"""What each outcome means for its mission, its rows and the queue."""

import random
from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from rulecrawl.frontier.chains import Chains
from rulecrawl.frontier.hosts import Host, Hosts
from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.pace import backoff
from rulecrawl.frontier.sessions import Sessions
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import (
    AnyOutcome,
    Done,
    Downloaded,
    Expired,
    Failed,
    Lease,
    Lost,
    Redirected,
    Rerouted,
    Skipped,
)
from rulecrawl.model.reasons import Fail, Problem, Reason
from rulecrawl.store.merging import Touched
from rulecrawl.store.missions import ARCHIVE, Census, Entry, State
from rulecrawl.store.store import Store

MAX_HOPS = 20
# Being told to wait is not the page's fault, so it may happen this many times more.
EXTRA_THROTTLED_ATTEMPTS = 5
# How web frameworks refuse a form whose token belongs to another session.
STALE_FORM_STATUSES = (400, 403, 419, 422)


class Visit(NamedTuple):
    entry: Entry
    lease: Lease
    host: Host
    outcome: AnyOutcome


class Ledger:
    def __init__(
        self, job: Job, store: Store, hosts: Hosts, intake: Intake, census: Census
    ) -> None:
        self._job = job
        self._store = store
        self._missions = store.missions
        self._hosts = hosts
        self._intake = intake
        self._chains = Chains(store, intake)
        self.sessions = Sessions(job.spec.login is not None)
        # Form missions whose next request has just been worked out, and has not been sent yet.
        self._fresh_forms: set[int] = set()
        self.next_due = store.missions.next_due()
        self.done, self.failed = census.done, census.failed
        self.rows = sum(tally.total for tally in store.tallies.all() if tally.kind == "rows")
        # The turns whose rows have been stored since this list was last taken.
        self.turns: list[int] = []
        # Told what a page has changed, and its URL. It gives any downloads that follow from that.
        self.run_hooks: Callable[[list[Touched], str], list[Mission]] | None = None

    def enter(self, visit: Visit, now: float) -> None:
        is_hop = isinstance(visit.outcome, (Redirected, Rerouted, Expired, Lost))
        mission = visit.lease.mission
        if mission.paging and not is_hop and self._chains.hold_if_early(mission, visit):
            return
        self._apply(visit, now)
        while self._chains.released:
            self._apply(self._chains.released.pop(), now)

    def end(
        self, entry: Entry, state: State, status: int, reason: Reason | None, detail: str = ""
    ) -> None:
        """The mission is over, with no rows."""
        self._missions.finish(entry.id, entry.turn, state, status, reason, detail)
        self._intake.queued -= 1
        self.failed += state == "failed"
        if entry.request is not None and reason is not None:
            self._chains.broke_off(entry.original(), reason)

    def refuse(self, entry: Entry, state: State, reason: Reason, detail: str, now: float) -> None:
        """The mission may not be requested at all."""
        self.end(entry, state, 0, reason, detail)
        while self._chains.released:
            self._apply(self._chains.released.pop(), now)

    def fetches_form_again(self, entry: Entry) -> bool:
        """A form's token may serve only once or one session, so a repeat begins at its page."""
        if entry.id in self._fresh_forms or not entry.original().form:
            self._fresh_forms.discard(entry.id)
            return False
        self._send_again(entry)
        self._missions.wait(entry, 0.0)
        return True

    def _apply(self, visit: Visit, now: float) -> None:
        entry, lease, host, outcome = visit
        host.leased.discard(entry.id)
        if outcome.copy is not None:
            self._store.archive.put(archive_key(entry, lease.mission), outcome.copy)
        if entry.id in self._intake.withdrawn:
            self._intake.withdrawn.remove(entry.id)
            self._missions.set_turns([entry])
            self._hosts.reordered(host.name)
            return
        match outcome:
            case Done():
                self._done(entry, lease, outcome, now)
            case Downloaded():
                self.sessions.succeeded(lease.session)
                if self._store.files.put(entry.tag, outcome.file):
                    self._store.merger.file_arrived(entry.tag)
                self.end(entry, "done", outcome.status, None)
            case Redirected():
                self._redirect(entry, lease, outcome.mission.url, outcome.mission, outcome.status)
            case Lost():
                self._missions.set_turns([entry])
                self._hosts.reordered(host.name)
            case Rerouted():
                if urls.host(outcome.url) != urls.host(lease.mission.url):
                    self._intake.trust(urls.hostname(urls.host(outcome.url)))
                self._redirect(entry, lease, outcome.url, None, 0)
            case Expired() if self.sessions.try_again(lease.session):
                self._send_again(entry)
            case Expired():
                self.end(entry, "failed", outcome.status, Reason.LOGIN)
            case Failed():
                self._fail(entry, lease, outcome, now)
            case Skipped(reason=Reason.NOT_ARCHIVED) if not self._store.meta.replaying:
                self._send_again(entry)
            case Skipped():
                self.end(entry, "skipped", outcome.status, outcome.reason, outcome.detail)
                if outcome.reason is Reason.DEAD:
                    self._store.rows.retire(entry.id)
                    self._missions.set_fetched(entry.id, None)

    def _done(self, entry: Entry, lease: Lease, done: Done, now: float) -> None:
        mission, intake = lease.mission, self._intake
        self.sessions.succeeded(lease.session)
        seen = fetched = None if lease.offline else now
        is_sitemap = mission.kind == "sitemap"
        # These stay due, whatever `revisit` says of their page type.
        if is_sitemap or (not done.batches and _lacks_required(done)):
            fetched = None
        page_id, tag = entry.id, _final_tag(entry, lease)
        if tag == entry.tag:
            intake.queued -= 1
        else:
            if fetched:
                self._missions.set_fetched(entry.id, fetched)
            if (claimed := self._claim_target(entry, mission, tag, done.status)) is None:
                return
            page_id = claimed
        assert entry.turn is not None
        own_turn = entry.turn if page_id == entry.id else None
        if done.turn and self._chains.is_past_end(mission, done.turn):
            done = Done(status=done.status, turn=done.turn)
        try:
            self._keep_rows(page_id, tag, entry.turn, mission.url, done, seen)
        except Fail as failure:
            cause = done.status, failure.reason, failure.detail
            self._missions.finish(page_id, own_turn, "failed", *cause)
            self._chains.broke_off(mission, failure.reason)
            self.failed += 1
            return
        if done.turn:
            self._chains.turn_page(entry, mission, tag, done.turn)
        elif mission.position:
            self._chains.broke_off(mission, Reason.DROPPED)

        self._missions.finish(page_id, own_turn, "done", done.status, None, "", done.notes, fetched)
        self._store.tallies.count("(sitemap)" if is_sitemap else entry.page, mission.url, done)
        self.done += 1
        for batch in done.batches:
            self.rows += len(batch.rows)
        if done.batches:
            self.turns.append(entry.turn)

        # What a sitemap lists is as near as a start URL.
        step = 0 if is_sitemap else 1
        if done.missions:
            intake.offer_links(done.missions, entry.depth + step, mission.url, entry.phase)
        if done.downloads and lease.offline:
            # The files of a page that is not due are requested only if they are missing.
            intake.offer(done.downloads, entry.depth, mission.url, entry.phase, offline=True)
        elif done.downloads:
            intake.offer_links(done.downloads, entry.depth, mission.url, entry.phase)
        if done.refusals:
            intake.refuse(done.refusals, entry.depth + step, mission.url)
        if done.edges:
            intake.keep_edges(tag, entry.depth, step, done.edges)

    def _keep_rows(
        self, page_id: int, tag: str, turn: int, url: str, done: Done, fetched: float | None
    ) -> None:
        """Raises Fail if a hook does, with none of the page's rows or the hooks' writes kept."""
        rows = self._store.rows
        if self.run_hooks is None:
            rows.replace(page_id, tag, turn, done.batches, fetched)
            return
        with self._store.all_or_nothing():
            touched = rows.replace(page_id, tag, turn, done.batches, fetched)
            done.downloads = done.downloads + self.run_hooks(touched, url)

    def _claim_target(self, entry: Entry, final: Mission, tag: str, status: int) -> int | None:
        """A redirect's rows belong to the mission for its final URL. None if that has them."""
        final, host = replace(final, tag=tag), urls.host(final.url)
        place = entry.rank, entry.depth, entry.referrer, entry.phase
        self._missions.add(final, host, *place, Reason.DUPLICATE, None)
        self._store.rows.retire(entry.id)
        target = self._missions.standing(tag)
        is_taken = target.state in ("done", "kept")
        if is_taken:
            self.end(entry, "skipped", status, Reason.DUPLICATE)
        else:
            self.end(entry, "redirected", status, None)
            self.failed -= target.state == "failed"
            self._intake.withdraw(target)
            self._missions.set_refusal(target.id, Reason.DUPLICATE)
        self._intake.lower(self._missions.standing(tag), entry.depth, entry.referrer)
        self._intake.keep_edges(entry.tag, entry.depth, 0, [tag])
        return None if is_taken else target.id

    def _redirect(
        self, entry: Entry, lease: Lease, url: str, hop: Mission | None, status: int
    ) -> None:
        if entry.hops >= MAX_HOPS:
            self.end(entry, "failed", status, Reason.REDIRECT_LOOP, f"{MAX_HOPS} hops, then {url}")
            return
        host = urls.host(url)
        queue = ARCHIVE if lease.offline else host
        self._missions.move(entry, url, queue, hop)
        # The user's own hooks and start URLs may lead anywhere that the job has not ruled out.
        is_start = entry.referrer is None
        if is_start:
            self._intake.widen(host)
        refusal = self._intake.refusal(hop) if hop else None
        if is_start and (refusal is Reason.DENIED or host == urls.host(entry.url)):
            refusal = None
        if refusal:
            self.end(entry, "skipped", status, refusal, f"redirected to {url}")
        else:
            if (lease.original or lease.mission).form:
                self._fresh_forms.add(entry.id)
            self.sessions.redirected(entry.id, lease.session)
            self._hosts.reordered(queue)

    def _send_again(self, entry: Entry) -> None:
        self._missions.restart(entry)
        self._hosts.reordered(urls.host(entry.url))

    def _fail(self, entry: Entry, lease: Lease, failure: Failed, now: float) -> None:
        is_submitted = lease.original is not None and lease.original.form
        may_be_stale = is_submitted and not entry.attempts and failure.status in STALE_FORM_STATUSES
        entry.attempts += 1
        is_throttled = failure.status == 429 and failure.retry_after is not None
        retries = self._job.spec.fetch.retries + is_throttled * EXTRA_THROTTLED_ATTEMPTS
        due = now + (0.0 if failure.retry_after else backoff(entry.attempts, random.random()))
        self._missions.wait(entry, due)
        if not (failure.retry or may_be_stale) or entry.attempts > retries:
            self.end(entry, "failed", failure.status, failure.reason, failure.detail)
            return
        cause = failure.status, failure.reason, failure.detail
        self._missions.finish(entry.id, entry.turn, "waiting", *cause)
        self.next_due = due if self.next_due is None else min(due, self.next_due)


def archive_key(entry: Entry, mission: Mission) -> str:
    """The request alone, so that a copy still serves after page types or carries are edited."""
    if entry.request is None and entry.hop is None and entry.tag.endswith(f" GET {entry.url}"):
        return entry.tag[len(entry.page) + 1 :]
    key, original = _request_key(mission), entry.original()
    if entry.tag != default_tag(original):
        return f"{key} {entry.tag}"
    if entry.hop is not None and _may_set_state(original):
        return f"{key} {_request_key(original)}"
    return key


def _request_key(mission: Mission) -> str:
    return default_tag(replace(mission, page="", carry={}, kind="page", form=None))[1:]


def _may_set_state(mission: Mission) -> bool:
    """Sites keep a search or a page number in the session, and redirect all to one URL."""
    return bool(mission.form or mission.position) or mission.method != "GET"


def _lacks_required(done: Done) -> bool:
    return any(note.problem is Problem.REQUIRED for note in done.notes)


def _final_tag(entry: Entry, lease: Lease) -> str:
    """Only a mission that is known by its request is known by where that request ends."""
    original = lease.original
    if original is None or _may_set_state(original):
        return entry.tag
    return default_tag(lease.mission) if entry.tag == default_tag(original) else entry.tag
