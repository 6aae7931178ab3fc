"""Leases missions out as hosts, budget and phases allow, and takes their outcomes back."""

import time
from collections.abc import Callable, Collection
from dataclasses import dataclass

import msgspec

from rulecrawl.frontier.courtesy import Courtesy
from rulecrawl.frontier.hosts import Host, Hosts
from rulecrawl.frontier.identity import archive_key
from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.ledger import Ledger, Visit
from rulecrawl.frontier.pace import LONGEST_PAUSE
from rulecrawl.frontier.phases import Phases
from rulecrawl.frontier.robots import Errand
from rulecrawl.frontier.suspects import Suspects
from rulecrawl.job.job import Job
from rulecrawl.job.roles import roles_of
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Answered, AnyOutcome, Failed, Lease, Lost, Started
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import ARCHIVE, Entry
from rulecrawl.store.store import Store


@dataclass(slots=True)
class Claim:
    lease: Lease
    work: Entry | Errand
    host: Host
    started: float
    # Its request is over, and no longer counts against its host.
    is_answered: bool = False
    # For a permit: the worker in another process that asked for it.
    node: str | None = None
    # Nothing else was in flight, so if its worker dies, the page is to blame.
    is_alone: bool = False


class Frontier:
    def __init__(
        self,
        job: Job,
        store: Store,
        now: float,
        handled: Collection[str] = (),
        *,
        is_remote: bool = False,
    ) -> None:
        self._is_remote = is_remote
        self._job = job
        self._store = store
        self._missions = store.missions
        census = store.missions.census()
        self.hosts = Hosts(store.missions, job.spec.fetch, store.pauses(now))
        self.intake = Intake(job, store, self.hosts, census)
        roles = roles_of(job.pages, handled)
        self.ledger = Ledger(job, roles, store, self.hosts, self.intake, census)
        self.phases = Phases(job, roles, store, self.intake, self.ledger)
        self._courtesy = Courtesy(job, store, self.hosts)
        self.claims: dict[int, Claim] = {}
        # Tokens never repeat, even across runs.
        self._token = time.time_ns()
        self._turn = max(census.last_turn, store.rows.last_turn())
        self.started = census.started
        self._has_copies = store.meta.pass_number > 1
        self._suspects = Suspects()
        # Hosts that have just asked for a pause, while leases for them may still be on the way.
        self.paused: list[Host] = []
        self._queue_all()
        self._check_budget()

    def room(self, capacity: int) -> int:
        room = (min(capacity, 1) if self._suspects.need_care else capacity) - len(self.claims)
        sessions = self.ledger.sessions
        if sessions.is_untried:
            is_on_trial = any(c.lease.session == sessions.number for c in self.claims.values())
            return min(room, 0 if is_on_trial else 1)
        return room

    def claim(self, now: float, limit: int) -> list[Lease]:
        """Errands may exceed the limit, because missions in flight may be waiting for them."""
        endings = self.ledger.endings
        if endings.next_due is not None and endings.next_due <= now:
            for name in self._missions.release_due(now):
                self.hosts.reordered(name)
            endings.next_due = self._missions.next_due()
        leases: list[Lease] = []
        while host := self.hosts.pop(now, errands_only=len(leases) >= limit):
            lease = self._take_errand(host, now) if host.errands else self._take(host, now)
            if lease:
                leases.append(lease)
            self.hosts.touch(host)
        return leases

    def ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None:
        """Queue a request that is no mission: the login's, or one that a browser wants."""
        self._courtesy.queue(Errand(urls.origin(url), url, grant=grant))

    def next_time(self, now: float, *, errands_only: bool = False) -> float | None:
        """When there will be more to claim, if no outcome comes first."""
        times = self.hosts.next_time(now, errands_only=errands_only), self.ledger.endings.next_due
        return min((when for when in times if when is not None), default=None)

    def settle(self, outcome: AnyOutcome, now: float) -> None:
        """Apply an outcome, if its token is current."""
        claim = self.claims.get(outcome.token)
        if claim is None:
            return
        work, host = claim.work, claim.host
        if host.starting == outcome.token:
            host.starting = 0
            self._courtesy.started(host, now)
            self.hosts.touch(host)
        if isinstance(outcome, Started):
            return
        if not claim.is_answered:
            claim.is_answered = True
            self._courtesy.ended(host, outcome, claim.started, work.attempts == 0, now)
            if self._is_remote and (outcome.retry_after or outcome.status in (429, 503)):
                self.paused.append(host)
        if isinstance(outcome, Lost) and outcome.died and isinstance(work, Entry):
            if self._suspects.is_guilty(work.id, was_alone=claim.is_alone):
                outcome = Failed(Reason.CRASH, token=outcome.token)
        elif claim.is_alone and not isinstance(outcome, Answered):
            self._suspects.cleared()
        if isinstance(work, Errand):
            del self.claims[outcome.token]
            if work.grant is None:
                self._courtesy.settle_errand(work, host, outcome, now)
        elif not isinstance(outcome, Answered):
            del self.claims[outcome.token]
            self.ledger.enter(Visit(work, claim.lease, host, outcome), now)

    def end_phase(self, *, is_open: bool) -> bool:
        """Call this when nothing is queued or in flight. Says whether there is more to do."""
        if not self.phases.end_phase(is_open=is_open):
            return False
        self._queue_all()
        return True

    def _queue_all(self) -> None:
        for host in self._missions.queued_hosts():
            self.hosts.reordered(host)

    def _take_errand(self, host: Host, now: float) -> Lease | None:
        errand = host.errands.pop(0)
        refusal = _paused_too_long(host, now)
        if errand.grant is not None:
            robots = self._courtesy.robots_for(errand.url, host, now)
            if robots is None:
                host.behind_robots.append(errand)
                return None
            refusal = refusal or robots.failure
            refusal = refusal or (None if robots.allows(errand.url) else Failed(Reason.ROBOTS))
        lease = Lease(0, Mission(errand.url), route=errand.url, home=urls.origin(errand.url))
        if errand.grant is not None:
            errand.grant(refusal or self._lease(lease, errand, host, now))
        elif refusal:
            self._courtesy.give_up(errand, refusal, now)
        else:
            lease.for_robots = True
            return self._lease(lease, errand, host, now)
        return None

    def _take(self, host: Host, now: float) -> Lease | None:
        entry = host.window[0]
        url = entry.route or entry.url
        offline = host.name == ARCHIVE
        robots = None if offline else self._courtesy.robots_for(url, host, now)
        if robots is None and not offline:
            return None
        host.window.popleft()
        if robots and (failure := robots.failure or _paused_too_long(host, now)):
            self.ledger.refuse(entry, "failed", failure.reason, failure.detail, now)
            return None
        if robots and not robots.allows(url):
            self.ledger.refuse(entry, "skipped", Reason.ROBOTS, "", now)
            return None
        if not offline and not self.ledger.admits(entry, now):
            return None

        mission = entry.current()
        lease = Lease(0, mission, entry.depth, entry.referrer, url, urls.origin(entry.url))
        lease.offline = offline
        lease.session = self.ledger.sessions.of_request(entry.id, entry.hops)
        if entry.hop is not None:
            lease.original = entry.original()
        if self._has_copies:
            lease.copy, lease.had_links = self._copy(entry, mission), entry.had_links
        host.leased.add(entry.id)
        self._lease(lease, entry, host, now)
        if entry.turn is None and mission.kind != "file":
            self._turn = entry.turn = self._turn + 1
            if not offline:
                self.started += 1
                self._check_budget()
        return lease

    def _copy(self, entry: Entry, mission: Mission) -> bytes | None:
        if mission.kind != "file":
            return self._store.archive.get(archive_key(entry, mission))
        file = self._store.files.get(entry.tag)
        return None if file is None else msgspec.json.encode(file)

    def _lease(self, lease: Lease, work: Entry | Errand, host: Host, now: float) -> Lease:
        self._token = lease.token = self._token + 1
        claim = self.claims[lease.token] = Claim(lease, work, host, now)
        claim.is_alone = self._suspects.need_care and isinstance(work, Entry)
        host.in_flight += 1
        # Leases that waited on the way would reach the host together, so only one may be there.
        if self._is_remote and (host.pace.delay or host.pace.penalty):
            lease.is_paced, host.starting = True, lease.token
        self._courtesy.started(host, now)
        return lease

    def _check_budget(self) -> None:
        budget = self._job.spec.max_pages
        if budget is None or self.started < budget:
            return
        self._missions.set_turns(c.work for c in self.claims.values() if isinstance(c.work, Entry))
        self.intake.over_budget = True
        self.intake.queued -= self._missions.park_unstarted(self.hosts.leased())
        self.hosts.reordered_all()


def _paused_too_long(host: Host, now: float) -> Failed | None:
    wait = host.pace.not_before - now
    if wait <= LONGEST_PAUSE:
        return None
    return Failed(Reason.HOST_PAUSED, f"it may be asked again in {wait / 3600:.1f} hours")
