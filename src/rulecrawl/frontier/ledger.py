"""What each outcome means for its mission, its rows and the queue."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from rulecrawl.frontier.chains import Chains
from rulecrawl.frontier.endings import Endings
from rulecrawl.frontier.hosts import Host, Hosts
from rulecrawl.frontier.identity import archive_key, final_tag
from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.readings import Readings
from rulecrawl.frontier.searches import Admission, Searches
from rulecrawl.frontier.sessions import Sessions
from rulecrawl.frontier.walks import Walks
from rulecrawl.job.job import Job
from rulecrawl.job.roles import PageRole
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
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
from rulecrawl.model.reasons import Reason
from rulecrawl.store.chains import Chain
from rulecrawl.store.missions import ARCHIVE, Census, Entry, State
from rulecrawl.store.store import Store

MAX_HOPS = 20
# How a server refuses an offset that is no multiple of the limit.
ODD_OFFSET_STATUSES = (400, 416, 422)


class Visit(NamedTuple):
    entry: Entry
    lease: Lease
    host: Host
    outcome: AnyOutcome


class Ledger:
    """Applies the outcome of each mission. The frontier calls it, once the token is checked."""

    def __init__(
        self,
        job: Job,
        roles: Mapping[str, PageRole],
        store: Store,
        hosts: Hosts,
        intake: Intake,
        census: Census,
    ) -> None:
        self._store = store
        self._missions = store.missions
        self._hosts = hosts
        self._intake = intake
        self._chains = chains = Chains(store, intake)
        self.walks = walks = Walks(store, intake, chains)
        paginated = {name for name, page in job.pages.items() if page.paginate}
        self.searches = Searches(store, hosts, paginated)
        parts = intake, chains, walks
        retries = job.spec.fetch.retries
        self.endings = Endings(store, hosts, *parts, self.searches, retries, census.failed)
        self.readings = Readings(store, roles, *parts, self.endings, census.done)
        self.sessions = Sessions(job.spec.login is not None and not store.meta.is_logged_in)
        # Form missions whose next request has just been worked out, and has not been sent yet.
        self._fresh_forms: set[int] = set()

    def enter(self, visit: Visit, now: float) -> None:
        is_hop = isinstance(visit.outcome, (Redirected, Rerouted, Expired, Lost))
        mission = visit.lease.mission
        if mission.paging and not is_hop and self._chains.hold_if_early(mission, visit):
            return
        self._apply(visit, now)
        self._apply_released(now)

    def refuse(self, entry: Entry, state: State, reason: Reason, detail: str, now: float) -> None:
        """The mission may not be requested at all."""
        self.endings.end(entry, state, 0, reason, detail)
        self._note_search(entry, entry.original(), None)
        self._apply_released(now)

    def admits(self, entry: Entry, now: float) -> bool:
        """Whether its next request may go out now. If not, it has been dealt with."""
        if entry.hop is not None and self._fetches_form_again(entry):
            return False
        if not self.searches.concerns(entry):
            return True
        mission = entry.current()
        chain = self._chains.of(mission)
        admission = self.searches.admit(entry, mission, chain)
        if admission is Admission.RESTART:
            if chain and chain.needs_session and mission.position:
                self.endings.restart_chain(entry, chain)
            else:
                self.searches.leave(entry, chain)
                self._begin_again(entry)
            self._apply_released(now)
        return admission is Admission.SEND

    def logged_in(self, *, lasts: bool) -> None:
        """`lasts` says that a resumed run can go on in this session."""
        self.sessions.logged_in()
        self.searches.lose_sessions()
        self._store.meta.session += 1
        self._store.meta.is_logged_in = lasts

    def _fetches_form_again(self, entry: Entry) -> bool:
        """A form's token may serve only once or one session, so a repeat begins at its page."""
        if entry.id in self._fresh_forms or not entry.original().form:
            self._fresh_forms.discard(entry.id)
            return False
        self._begin_again(entry)
        return True

    def _begin_again(self, entry: Entry) -> None:
        self.endings.send_again(entry)
        self._missions.wait(entry, 0.0)

    def _apply_released(self, now: float) -> None:
        while self._chains.released:
            self._apply(self._chains.released.pop(), now)

    def _apply(self, visit: Visit, now: float) -> None:
        entry, lease, host, outcome = visit
        endings = self.endings
        host.leased.discard(entry.id)
        if entry.id in self._intake.withdrawn:
            self._intake.withdrawn.remove(entry.id)
            self._missions.set_turns([entry])
            self._hosts.reordered(host.name)
            return
        if outcome.copy is not None and not isinstance(outcome, Done):
            self._keep_copy(entry, lease, outcome, outcome.copy)
        match outcome:
            case Failed() | Skipped() if whole := self._whole_step(entry, lease, outcome):
                self._redirect(entry, lease, whole.url, whole, outcome.status)
            case Done():
                self.sessions.succeeded(lease.session)
                self.readings.take_page(entry, lease, outcome, now)
            case Downloaded():
                self.sessions.succeeded(lease.session)
                self.readings.take_file(entry, outcome, now)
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
                self._store.meta.is_logged_in &= not self.sessions.needs_login
                endings.send_again(entry)
            case Expired():
                endings.end(entry, "failed", outcome.status, Reason.LOGIN)
            case Failed():
                endings.fail(entry, outcome, now)
            case Skipped():
                self._skip(entry, lease, outcome, now)
        if not lease.offline and self.searches.concerns(entry):
            is_hop = isinstance(outcome, Redirected) and self._is_queued(entry)
            if isinstance(outcome, Redirected) and is_hop:
                self._note_search(entry, lease.mission, outcome.mission)
            elif not isinstance(outcome, (Lost, Rerouted, Expired)):
                self._note_search(entry, lease.mission, None, final_tag(entry, lease))

    def _whole_step(self, entry: Entry, lease: Lease, outcome: Failed | Skipped) -> Mission | None:
        """What to ask for next, if this was an odd offset that is not to be had."""
        paging = lease.mission.paging
        if paging is None or paging.instead is None or paging.instead.paging is None:
            return None
        is_missing = outcome.reason is Reason.NOT_ARCHIVED and self._store.meta.replaying
        if not (is_missing or outcome.status in ODD_OFFSET_STATUSES):
            return None
        place = replace(paging.instead.paging, chain=paging.chain)
        return replace(paging.instead, tag=entry.tag, paging=place)

    def _is_queued(self, entry: Entry) -> bool:
        return self._missions.standing(entry.tag).state == "queued"

    def _note_search(
        self, entry: Entry, mission: Mission, hop: Mission | None, tag: str | None = None
    ) -> None:
        chain: Chain | None = self._chains.of(mission)
        if chain is None and tag and (begun := self._store.chains.get(tag)):
            chain = begun if begun.first == entry.tag else None
        self.searches.settled(entry, chain, hop)

    def _keep_copy(self, entry: Entry, lease: Lease, outcome: AnyOutcome, copy: bytes) -> None:
        """A redirect or a 404 must not take a good copy's place before it is believed."""
        key = archive_key(entry, lease.mission)
        if lease.copy is None or (isinstance(outcome, Failed) and outcome.reason is Reason.HANDLER):
            self._store.archive.put(key, copy)
        else:
            self._store.staging.put_copy(entry.id, key, copy)

    def _skip(self, entry: Entry, lease: Lease, skip: Skipped, now: float) -> None:
        endings = self.endings
        if skip.reason is Reason.NOT_ARCHIVED and not self._store.meta.replaying:
            endings.send_again(entry)
        elif skip.reason is Reason.WRONG_FORMAT and self._gave_something(entry):
            retry = not lease.offline
            endings.fail(
                entry, Failed(Reason.UNEXPECTED, skip.detail, retry, status=skip.status), now
            )
        elif not (skip.reason is Reason.DEAD and endings.restarts_chain(entry, is_refused=False)):
            endings.end(entry, "skipped", skip.status, skip.reason, skip.detail)
            if skip.reason is Reason.DEAD:
                self._missions.set_fetched(entry.id, None)

    def _gave_something(self, entry: Entry) -> bool:
        if self._store.meta.pass_number == 1:
            return False
        return bool(entry.had_links or self._store.rows.of_mission(entry.id))

    def _redirect(
        self, entry: Entry, lease: Lease, url: str, hop: Mission | None, status: int
    ) -> None:
        if entry.hops >= MAX_HOPS:
            detail = f"{MAX_HOPS} hops, then {url}"
            self.endings.end(entry, "failed", status, Reason.REDIRECT_LOOP, detail)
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
            self.endings.end(entry, "skipped", status, refusal, f"redirected to {url}")
        else:
            if (lease.original or lease.mission).form:
                self._fresh_forms.add(entry.id)
            self.sessions.redirected(entry.id, lease.session)
            self._hosts.reordered(queue)
