"""Leases missions out as hosts, budget and phases allow, and takes the leases back."""

import time
from collections.abc import Callable
from typing import Final

from rulecrawl.frontier.chains import Chains
from rulecrawl.frontier.claims import Claim, ClosedLease
from rulecrawl.frontier.endings import Endings
from rulecrawl.frontier.hosts import Host, Hosts
from rulecrawl.frontier.identity import archive_key
from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.poison_pages import PoisonPages
from rulecrawl.frontier.politeness import Politeness
from rulecrawl.frontier.robots import SubRequest
from rulecrawl.frontier.routing import Router
from rulecrawl.frontier.searches import Searches
from rulecrawl.frontier.sessions import Sessions
from rulecrawl.frontier.throttle import LONGEST_PAUSE
from rulecrawl.frontier.walks import Walks
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.events import Answered, Event, Lost, Started
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import (
    AnyOutcome,
    Expired,
    Failed,
    Lease,
    LeaseMessage,
    Redirected,
    Rerouted,
)
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import ARCHIVE, Entry
from rulecrawl.store.states import Move
from rulecrawl.store.store import Store

# Outcomes after which the mission goes on with another request.
_HOPS = Redirected, Rerouted, Expired


class Frontier:
    """Decides what is requested next, and when. It is Scrapy's scheduler and download slots.

    The owner claims leases from it, and the committer closes them. The queue is in the store and
    the leases are in memory, so a mission that was in flight at a kill is simply still queued.
    At most one lease is out for a mission, and a lease closes once.

    The committer works through the five public parts. They have methods, and no state to write.
    """

    def __init__(self, job: Job, store: Store, now: float, *, is_remote: bool = False) -> None:
        self._is_remote = is_remote
        self._job = job
        self._store = store
        self._missions = store.missions
        counts = store.missions.recount()
        self._hosts = hosts = Hosts(store.missions, job.spec.fetch, store.pauses(now))
        self._politeness = Politeness(job, store, hosts)
        paginated = {name for name, page in job.pages.items() if page.paginate}
        self._searches = searches = Searches(store, hosts, paginated)
        self._sessions = Sessions(
            job.spec.login is not None and not store.meta.frontier.is_logged_in
        )
        self._poison_pages = PoisonPages()

        self.intake: Final = Intake(job, store, hosts, counts.last_rank)
        self.chains: Final = Chains(store, self.intake)
        self.walks: Final = Walks(store, self.intake, self.chains)
        retries = job.spec.fetch.retries
        self.endings: Final = Endings(store, hosts, self.chains, self.walks, searches, retries)
        parts = self.intake, self.chains, searches, self._sessions, self.endings
        self.router: Final = Router(store, hosts, *parts)

        self._claims: dict[int, Claim] = {}
        # Tokens never repeat, even across runs.
        self._token = time.time_ns()
        self._turn = max(counts.last_turn, store.rows.last_turn())
        self._started = counts.started
        # How many pages earlier runs of this pass have read.
        self.done_before: Final = counts.done
        self._has_copies = store.meta.current.pass_number > 1
        # Hosts that have just asked for a pause, while leases for them may still be on the way.
        self._paused: set[Host] = set()
        # By mission: the hosts on which it is queued again, behind a lease that has become void.
        self._blocked: dict[int, list[Host]] = {}
        # Failures for the pages that have killed their workers.
        self._poisoned: list[ClosedLease] = []
        self._queue_all()
        self._check_budget()

    @property
    def queued(self) -> int:
        """How many missions have not ended, those in flight included."""
        return self._missions.pending

    @property
    def in_flight(self) -> int:
        return len(self._claims)

    @property
    def started(self) -> int:
        """How many pages count against the budget."""
        return self._started

    @property
    def needs_login(self) -> bool:
        return (
            self._sessions.needs_login
            and self.queued > 0
            and not self._store.meta.current.replaying
        )

    def count_hosts(self, now: float) -> tuple[int, int]:
        """How many hosts there are, and how many of them are paused."""
        return len(self._hosts), self._hosts.paused(now)

    def room(self, capacity: int) -> int:
        """How many more leases may go out to workers that can hold `capacity` in all."""
        room = (min(capacity, 1) if self._poison_pages.need_care else capacity) - len(self._claims)
        if self._sessions.is_untried:
            number = self._sessions.number
            is_on_trial = any(claim.lease.session == number for claim in self._claims.values())
            return min(room, 0 if is_on_trial else 1)
        return room

    def claim(self, now: float, limit: int) -> list[Lease]:
        """Lease out what may start now. Sub-requests may exceed the limit: missions await them."""
        self.endings.wake_due(now)
        leases: list[Lease] = []
        while host := self._hosts.pop(now, subrequests_only=len(leases) >= limit):
            lease = self._take_subrequest(host, now) if host.subrequests else self._take(host, now)
            if lease:
                leases.append(lease)
            self._hosts.touch(host)
        return leases

    def ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None:
        """Queue a request that is no mission: the login's, or one that a browser wants."""
        self._politeness.queue(SubRequest(urls.origin(url), url, grant=grant))

    def next_time(self, now: float, *, subrequests_only: bool = False) -> float | None:
        """When there will be more to claim, if no outcome comes first."""
        times = self._hosts.next_time(now, subrequests_only=subrequests_only), self.endings.next_due
        return min((when for when in times if when is not None), default=None)

    def notice(self, event: Event, now: float) -> None:
        """Take note of a lease's progress, or that its worker has gone."""
        if (claim := self._claims.get(event.token)) is None:
            return
        self._free_host(claim, event, now)
        if not isinstance(event, Lost):
            return
        del self._claims[event.token]
        work, host = claim.work, claim.host
        if isinstance(work, SubRequest):
            if work.grant is None:
                self._politeness.queue(work)
        elif event.died and self._poison_pages.is_guilty(work.id, was_alone=claim.is_alone):
            closed = ClosedLease(work, claim.lease, host, Failed(Reason.CRASH))
            if not self.chains.hold_if_early(closed):
                self._poisoned.append(closed)
        else:
            if claim.is_alone and not event.died:
                self._poison_pages.cleared()
            self.intake.take_withdrawn(work.id)
            self._put_back(work, host)

    def close_lease(self, outcome: AnyOutcome, now: float) -> ClosedLease | None:
        """Gives what to commit. None if the lease is void or a sub-request's, or must wait."""
        if (claim := self._claims.pop(outcome.token, None)) is None:
            return None
        self._free_host(claim, outcome, now)
        if claim.is_alone:
            self._poison_pages.cleared()
        if isinstance(claim.work, SubRequest):
            if claim.work.grant is None:
                self._politeness.settle_subrequest(claim.work, claim.host, outcome, now)
            return None
        closed = ClosedLease(claim.work, claim.lease, claim.host, outcome)
        may_wait = claim.lease.mission.paging and not isinstance(outcome, _HOPS)
        if may_wait and self.chains.hold_if_early(closed):
            return None
        return closed if self._release(closed) else None

    def next_released(self) -> ClosedLease | None:
        """An outcome that had to wait, and is to be committed now."""
        while closed := self._poisoned.pop() if self._poisoned else self.chains.next_released():
            if self._release(closed):
                return closed
        return None

    def source_of_cookies(self, message: LeaseMessage) -> str | None:
        """The URL that has set this message's cookies, or None if they are not to be kept."""
        if (claim := self._claims.get(message.token)) is None:
            return None
        # A slow answer to an expired session must not replace the new session's cookies.
        if isinstance(message, Expired) and self._sessions.is_over(claim.lease.session):
            return None
        # A page in the browser answers again, with the cookies that its scripts have set.
        return claim.lease.route if isinstance(message, Answered) or not claim.is_answered else None

    def take_paused(self) -> list[int]:
        """The tokens of the open requests to hosts that have just asked for a pause."""
        hosts, self._paused = self._paused, set()
        claims = self._claims.items() if hosts else ()
        return [token for token, one in claims if one.host in hosts and not one.is_answered]

    def take_need_to_save(self) -> bool:
        """Whether the store must be saved before the leases just claimed go out."""
        return self._searches.take_need_to_save()

    def logged_in(self, *, lasts: bool) -> None:
        """`lasts` says that a resumed run can go on in this session."""
        self._sessions.logged_in()
        self._searches.lose_sessions()
        self._store.meta.frontier.session += 1
        self._store.meta.frontier.is_logged_in = lasts

    def look_again(self, kept: set[str]) -> bool:
        """Call this when the queue is dry. Says whether waiting searches or walks refilled it."""
        if is_refilled := self._searches.release_all() or self.walks.look_again(kept):
            self._queue_all()
        return is_refilled

    def open_phase(self) -> None:
        """Queue the missions of the phase that has just begun."""
        self._missions.release_phase()
        self._queue_all()

    def _free_host(self, claim: Claim, message: LeaseMessage, now: float) -> None:
        host = claim.host
        if host.starting == message.token:
            host.starting = 0
            self._politeness.started(host, now)
            self._hosts.touch(host)
        if claim.is_answered or isinstance(message, Started):
            return
        claim.is_answered = True
        self._politeness.ended(host, message, claim.started, claim.work.attempts == 0, now)
        if self._is_remote and (message.retry_after or message.status in (429, 503)):
            self._paused.add(host)

    def _release(self, closed: ClosedLease) -> bool:
        """Let go of a leased mission. False if it has left the queue while it was leased."""
        closed.host.leased.discard(closed.entry.id)
        if is_withdrawn := self.intake.take_withdrawn(closed.entry.id):
            self._put_back(closed.entry, closed.host)
        return not is_withdrawn

    def _put_back(self, entry: Entry, host: Host) -> None:
        self._missions.set_turns([entry])
        for one in (host, *self._blocked.pop(entry.id, ())):
            one.leased.discard(entry.id)
            self._hosts.reordered(one.name)

    def _queue_all(self) -> None:
        for host in self._missions.queued_hosts():
            self._hosts.reordered(host)

    def _take_subrequest(self, host: Host, now: float) -> Lease | None:
        subrequest = host.subrequests.pop(0)
        refusal = _paused_too_long(host, now)
        if subrequest.grant is not None:
            robots = self._politeness.robots_for(subrequest.url, host, now)
            if robots is None:
                host.behind_robots.append(subrequest)
                return None
            refusal = refusal or robots.failure
            refusal = refusal or (None if robots.allows(subrequest.url) else Failed(Reason.ROBOTS))
        lease = Lease(
            0, Mission(subrequest.url), route=subrequest.url, home=urls.origin(subrequest.url)
        )
        if subrequest.grant is not None:
            subrequest.grant(refusal or self._lease(lease, subrequest, host, now))
        elif refusal:
            self._politeness.give_up(subrequest, refusal, now)
        else:
            lease.for_robots = True
            return self._lease(lease, subrequest, host, now)
        return None

    def _take(self, host: Host, now: float) -> Lease | None:
        entry = host.window[0]
        url = entry.route or entry.url
        offline = host.name == ARCHIVE
        robots = None if offline else self._politeness.robots_for(url, host, now)
        if robots is None and not offline:
            return None
        host.window.popleft()
        if self.intake.is_withdrawn(entry.id):
            # Its void lease is still out, on another host.
            host.leased.add(entry.id)
            self._blocked.setdefault(entry.id, []).append(host)
            return None
        if robots and (failure := robots.failure or _paused_too_long(host, now)):
            self.router.refuse(entry, Move.FAIL, failure.reason, failure.detail)
            return None
        if robots and not robots.allows(url):
            self.router.refuse(entry, Move.SKIP, Reason.ROBOTS)
            return None
        if not offline and not self.router.admits(entry):
            return None

        mission = entry.current()
        lease = Lease(0, mission, entry.depth, entry.referrer, url, urls.origin(entry.url))
        lease.from_archive = offline
        lease.session = self._sessions.of_request(entry.id, entry.hops)
        if entry.hop is not None:
            lease.original = entry.original()
        if self._has_copies:
            lease.had_links = entry.had_links
            if mission.kind == "file":
                lease.known_file = self._store.files.get(entry.tag)
            else:
                lease.archived = self._store.archive.get(archive_key(entry, mission))
        host.leased.add(entry.id)
        self._lease(lease, entry, host, now)
        if entry.turn is None and mission.kind != "file":
            self._turn = entry.turn = self._turn + 1
            if not offline:
                self._started += 1
                self._check_budget()
        return lease

    def _lease(self, lease: Lease, work: Entry | SubRequest, host: Host, now: float) -> Lease:
        self._token = lease.token = self._token + 1
        claim = self._claims[lease.token] = Claim(lease, work, host, now)
        claim.is_alone = self._poison_pages.need_care and isinstance(work, Entry)
        host.in_flight += 1
        # Leases that waited on the way would reach the host together, so only one may be there.
        if self._is_remote and (host.throttle.delay or host.throttle.penalty):
            lease.is_paced, host.starting = True, lease.token
        self._politeness.started(host, now)
        return lease

    def _check_budget(self) -> None:
        budget = self._job.spec.max_pages
        if budget is None or self._started < budget:
            return
        self._missions.set_turns(c.work for c in self._claims.values() if isinstance(c.work, Entry))
        self.intake.close_budget()


def _paused_too_long(host: Host, now: float) -> Failed | None:
    wait = host.throttle.not_before - now
    if wait <= LONGEST_PAUSE:
        return None
    return Failed(Reason.HOST_PAUSED, f"it may be asked again in {wait / 3600:.1f} hours")
