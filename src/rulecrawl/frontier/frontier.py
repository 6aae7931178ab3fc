"""Leases missions out, and decides what each outcome means for the queue."""

import random
import time
from typing import NamedTuple

from msgspec.structs import replace

from rulecrawl.frontier.courtesy import Courtesy
from rulecrawl.frontier.hosts import Host, Hosts
from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.pace import LONGEST_PAUSE, backoff
from rulecrawl.frontier.robots import Errand
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import (
    AnyOutcome,
    Done,
    Failed,
    Lease,
    Redirected,
    Rerouted,
    Skipped,
)
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import Entry, State
from rulecrawl.store.store import Store

MAX_HOPS = 20
# Being told to wait is not the page's fault, so it may happen this many times more.
EXTRA_THROTTLED_ATTEMPTS = 5


class Claim(NamedTuple):
    lease: Lease
    work: Entry | Errand
    host: Host
    started: float


class Frontier:
    def __init__(self, job: Job, store: Store, now: float) -> None:
        self._job = job
        self._store = store
        self._missions = store.missions
        census = store.missions.census()
        self.hosts = Hosts(store.missions, job.spec.fetch, store.pauses(now))
        self.intake = Intake(job, store, self.hosts, census)
        self._courtesy = Courtesy(job, store, self.hosts)
        self.claims: dict[int, Claim] = {}
        # Leased missions whose page a redirect has delivered in the meantime.
        self._overtaken: set[int] = set()
        # Tokens never repeat, even across runs.
        self._token = time.time_ns()
        self._turn = max(census.last_turn, store.rows.last_turn())
        self._started = census.started
        self.done, self.failed = census.done, census.failed
        self._next_due = store.missions.next_due()
        for host in store.missions.queued_hosts():
            self.hosts.extended(host)
        self._check_budget()

    def claim(self, now: float, limit: int) -> list[Lease]:
        if self._next_due is not None and self._next_due <= now:
            for name in self._missions.release_due(now):
                self.hosts.reordered(name)
            self._next_due = self._missions.next_due()
        leases: list[Lease] = []
        while len(leases) < limit and (host := self.hosts.pop(now)):
            lease = self._take_errand(host, now) if host.errands else self._take(host, now)
            if lease:
                leases.append(lease)
            self.hosts.touch(host)
        return leases

    def next_time(self, now: float) -> float | None:
        """When there will be more to claim, if no outcome comes first."""
        times = (self.hosts.next_time(now), self._next_due)
        return min((when for when in times if when is not None), default=None)

    def settle(self, outcome: AnyOutcome, now: float) -> int | None:
        """Apply an outcome, if its token is current. Gives the turn of any rows that it stored."""
        claim = self.claims.pop(outcome.token, None)
        if claim is None:
            return None
        lease, work, host, started = claim
        self._courtesy.ended(host, outcome, started, work.attempts == 0, now)
        if isinstance(work, Errand):
            self._courtesy.settle_errand(work, host, outcome, now)
            return None
        host.leased.discard(work.id)
        if work.id in self._overtaken:
            self._overtaken.remove(work.id)
            self._missions.set_turns([work])
            return None
        match outcome:
            case Done():
                return self._done(work, lease, outcome)
            case Redirected():
                self._redirect(work, outcome.mission.url, outcome.mission, outcome.status)
            case Rerouted():
                self._redirect(work, outcome.url, None, 0)
            case Failed():
                self._fail(work, outcome, now)
            case Skipped():
                self._end(work, "skipped", outcome.status, outcome.reason, outcome.detail)
                if outcome.reason is Reason.DEAD:
                    self._store.rows.retire(work.id)
        return None

    def _take_errand(self, host: Host, now: float) -> Lease | None:
        errand = host.errands.pop(0)
        if paused := _paused_too_long(host, now):
            self._courtesy.give_up(errand, paused, now)
            return None
        home = urls.origin(errand.url)
        lease = Lease(0, Mission(errand.url), route=errand.url, home=home, for_robots=True)
        return self._lease(lease, errand, host, now)

    def _take(self, host: Host, now: float) -> Lease | None:
        entry = host.window[0]
        url = entry.route or entry.url
        robots = self._courtesy.robots_for(url, host, now)
        if robots is None:
            return None
        host.window.popleft()
        if failure := robots.failure or _paused_too_long(host, now):
            self._end(entry, "failed", 0, failure.reason, failure.detail)
            return None
        if not robots.allows(url):
            self._end(entry, "skipped", 0, Reason.ROBOTS)
            return None
        host.leased.add(entry.id)
        lease = Lease(0, entry.current(), entry.depth, entry.referrer, url, urls.origin(entry.url))
        self._lease(lease, entry, host, now)
        if entry.turn is None:
            self._turn = entry.turn = self._turn + 1
            self._started += 1
            self._check_budget()
        return lease

    def _lease(self, lease: Lease, work: Entry | Errand, host: Host, now: float) -> Lease:
        self._token = lease.token = self._token + 1
        self.claims[lease.token] = Claim(lease, work, host, now)
        self._courtesy.started(host, now)
        return lease

    def _check_budget(self) -> None:
        budget = self._job.spec.max_pages
        if budget is None or self._started < budget:
            return
        self._missions.set_turns(c.work for c in self.claims.values() if isinstance(c.work, Entry))
        self.intake.over_budget = True
        self.intake.queued -= self._missions.park_unstarted()
        self.hosts.reordered_all()

    def _done(self, entry: Entry, lease: Lease, done: Done) -> int | None:
        mission = lease.mission
        page_id, tag = entry.id, entry.tag
        if entry.hop is not None and tag == default_tag(entry.original()):
            tag = default_tag(mission)
        if tag == entry.tag:
            self.intake.queued -= 1
        elif (claimed := self._claim_target(entry, mission, tag, done.status)) is not None:
            page_id = claimed
        else:
            return None
        assert entry.turn is not None
        own_turn = entry.turn if page_id == entry.id else None
        self._missions.finish(page_id, own_turn, "done", done.status, notes=done.notes)
        self._store.rows.replace(page_id, entry.turn, done.batches)
        self._store.tallies.count(entry.page, mission.url, done)
        self.done += 1
        if done.missions:
            self.intake.offer(done.missions, entry.depth + 1, mission.url)
        if done.refusals:
            self.intake.refuse(done.refusals, entry.depth + 1, mission.url)
        if done.edges:
            self.intake.keep_edges(tag, entry.depth, 1, done.edges)
        return entry.turn if done.batches else None

    def _claim_target(self, entry: Entry, final: Mission, tag: str, status: int) -> int | None:
        """A redirect's rows belong to the mission for its final URL. None if that has them."""
        final = replace(final, tag=tag)
        host = urls.host(final.url)
        self._missions.add(final, host, entry.rank, entry.depth, entry.referrer, Reason.DUPLICATE)
        self._store.rows.retire(entry.id)
        target = self._missions.standing(tag)
        if target.state == "done":
            self._end(entry, "skipped", status, Reason.DUPLICATE)
        else:
            self._end(entry, "redirected", status)
            self._withdraw(target.id, target.state, target.host)
            self._missions.set_refusal(target.id, Reason.DUPLICATE)
        self.intake.lower(self._missions.standing(tag), entry.depth, entry.referrer)
        self.intake.keep_edges(entry.tag, entry.depth, 0, [tag])
        return None if target.state == "done" else target.id

    def _withdraw(self, mission_id: int, state: State, host_name: str | None) -> None:
        self.failed -= state == "failed"
        if state in ("queued", "waiting") and host_name:
            self.intake.queued -= 1
            self.hosts.reordered(host_name)
            self._next_due = self._next_due and 0.0
            if mission_id in self.hosts[host_name].leased:
                self._overtaken.add(mission_id)

    def _redirect(self, entry: Entry, url: str, hop: Mission | None, status: int) -> None:
        if entry.hops >= MAX_HOPS:
            self._end(entry, "failed", status, Reason.REDIRECT_LOOP, f"{MAX_HOPS} hops, then {url}")
            return
        host = urls.host(url)
        self._missions.move(entry, url, hop)
        # The user's own hooks and start URLs may lead anywhere that the job has not ruled out.
        is_start = entry.referrer is None
        if is_start:
            self.intake.widen(host)
        refusal = self._job.scope.refusal(url, host) if hop else None
        if refusal and not (
            is_start and (refusal is Reason.DENIED or host == urls.host(entry.url))
        ):
            self._end(entry, "skipped", status, refusal, f"redirected to {url}")
        else:
            self.hosts.reordered(host)

    def _fail(self, entry: Entry, failure: Failed, now: float) -> None:
        entry.attempts += 1
        is_throttled = failure.status == 429 and failure.retry_after is not None
        retries = self._job.spec.fetch.retries + is_throttled * EXTRA_THROTTLED_ATTEMPTS
        due = now + (0.0 if failure.retry_after else backoff(entry.attempts, random.random()))
        self._missions.wait(entry, due)
        if not failure.retry or entry.attempts > retries:
            self._end(entry, "failed", failure.status, failure.reason, failure.detail)
            return
        self._missions.finish(
            entry.id, entry.turn, "waiting", failure.status, failure.reason, failure.detail
        )
        self._next_due = due if self._next_due is None else min(due, self._next_due)

    def _end(
        self,
        entry: Entry,
        state: State,
        status: int,
        reason: Reason | None = None,
        detail: str = "",
    ) -> None:
        self._missions.finish(entry.id, entry.turn, state, status, reason, detail)
        self.intake.queued -= 1
        self.failed += state == "failed"


def _paused_too_long(host: Host, now: float) -> Failed | None:
    wait = host.pace.not_before - now
    if wait <= LONGEST_PAUSE:
        return None
    return Failed(Reason.HOST_PAUSED, f"it may be asked again in {wait / 3600:.1f} hours")
