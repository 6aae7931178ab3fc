"""Decides a mission's next request: a redirect's target, or its first request over again."""

from msgspec.structs import replace

from rulecrawl.frontier.chains import Chains
from rulecrawl.frontier.claims import ClosedLease
from rulecrawl.frontier.endings import Endings
from rulecrawl.frontier.hosts import Hosts
from rulecrawl.frontier.identity import final_tag
from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.searches import Admission, Searches
from rulecrawl.frontier.sessions import Sessions
from rulecrawl.model import urls
from rulecrawl.model.mission import MAX_HOPS, Mission
from rulecrawl.model.outcome import (
    Done,
    Downloaded,
    Expired,
    Failed,
    Lease,
    Redirected,
    Rerouted,
    Skipped,
)
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import ARCHIVE, Entry
from rulecrawl.store.states import Move
from rulecrawl.store.store import Store

# How a server refuses an offset that is no multiple of the limit.
ODD_OFFSET_STATUSES = (400, 416, 422)


class Router:
    """Leads a mission through its redirects, forms and sessions, one leased request at a time.

    The frontier asks it before each lease, and the committer tells it of each outcome. Every hop
    goes back to the queue, so that scope, robots.txt and politeness hold for it too.
    """

    def __init__(
        self,
        store: Store,
        hosts: Hosts,
        intake: Intake,
        chains: Chains,
        searches: Searches,
        sessions: Sessions,
        endings: Endings,
    ) -> None:
        self._store = store
        self._missions = store.missions
        self._hosts = hosts
        self._intake = intake
        self._chains = chains
        self._searches = searches
        self._sessions = sessions
        self._endings = endings
        # Form missions whose next request has just been worked out, and has not been sent yet.
        self._fresh_forms: set[int] = set()

    def admits(self, entry: Entry) -> bool:
        """Whether its next request may go out now. If not, it has been dealt with."""
        if entry.hop is not None and self._fetches_form_again(entry):
            return False
        if not self._searches.concerns(entry):
            return True
        mission = entry.current()
        chain = self._chains.of(mission)
        admission = self._searches.admit(entry, mission, chain)
        if admission is Admission.RESTART:
            if chain and chain.needs_session and mission.position:
                self._endings.restart_chain(entry, chain)
            else:
                self._searches.leave(entry, chain)
                self._begin_again(entry)
        return admission is Admission.SEND

    def refuse(self, entry: Entry, move: Move, reason: Reason, detail: str = "") -> None:
        """The mission may not be requested at all."""
        self._endings.end(entry, move, 0, reason, detail)
        self._note_search(entry, entry.original(), None)

    def redirect(self, entry: Entry, lease: Lease, hop: Mission, status: int) -> None:
        self._send_on(entry, lease, hop.url, hop, status)

    def reroute(self, entry: Entry, lease: Lease, url: str) -> None:
        """A hook has sent the request elsewhere."""
        if urls.host(url) != urls.host(lease.mission.url):
            self._intake.trust(urls.hostname(urls.host(url)))
        self._send_on(entry, lease, url, None, 0)

    def expired(self, entry: Entry, lease: Lease, status: int) -> None:
        """The mission is sent again after a new login, if one is worth trying."""
        if self._sessions.try_again(lease.session):
            self._store.meta.frontier.is_logged_in &= not self._sessions.needs_login
            self._endings.send_again(entry)
        else:
            self._endings.end(entry, Move.FAIL, status, Reason.LOGIN)

    def whole_step(self, entry: Entry, lease: Lease, outcome: Failed | Skipped) -> Mission | None:
        """What to ask for next, if this was an odd offset that is not to be had."""
        paging = lease.mission.paging
        if paging is None or paging.instead is None or paging.instead.paging is None:
            return None
        is_missing = outcome.reason is Reason.NOT_ARCHIVED and self._store.meta.current.replaying
        if not (is_missing or outcome.status in ODD_OFFSET_STATUSES):
            return None
        place = replace(paging.instead.paging, chain=paging.chain)
        return replace(paging.instead, tag=entry.tag, paging=place)

    def committed(self, closed: ClosedLease) -> None:
        """Take note of what an outcome says about the login and the site's search."""
        entry, lease, outcome = closed.entry, closed.lease, closed.outcome
        if isinstance(outcome, (Done, Downloaded)):
            self._sessions.succeeded(lease.session)
        if lease.from_archive or not self._searches.concerns(entry):
            return
        if (
            isinstance(outcome, Redirected)
            and self._missions.queue_state(entry.tag).state == "queued"
        ):
            self._note_search(entry, lease.mission, outcome.mission)
        elif not isinstance(outcome, (Rerouted, Expired)):
            self._note_search(entry, lease.mission, None, final_tag(entry, lease))

    def _send_on(
        self, entry: Entry, lease: Lease, url: str, hop: Mission | None, status: int
    ) -> None:
        if entry.hops >= MAX_HOPS:
            detail = f"{MAX_HOPS} hops, then {url}"
            self._endings.end(entry, Move.FAIL, status, Reason.REDIRECT_LOOP, detail)
            return
        host = urls.host(url)
        queue = ARCHIVE if lease.from_archive else host
        self._missions.set_route(entry, url, queue, hop)
        # The user's own hooks and start URLs may lead anywhere that the job has not ruled out.
        is_start = entry.referrer is None
        if is_start:
            self._intake.widen(host)
        refusal = self._intake.refusal(hop) if hop else None
        if is_start and (refusal is Reason.DENIED or host == urls.host(entry.url)):
            refusal = None
        if refusal:
            self._endings.end(entry, Move.SKIP, status, refusal, f"redirected to {url}")
        else:
            if (lease.original or lease.mission).form:
                self._fresh_forms.add(entry.id)
            self._sessions.redirected(entry.id, lease.session)
            self._hosts.reordered(queue)

    def _fetches_form_again(self, entry: Entry) -> bool:
        """A form's token may serve only once or one session, so a repeat begins at its page."""
        if entry.id in self._fresh_forms or not entry.original().form:
            self._fresh_forms.discard(entry.id)
            return False
        self._begin_again(entry)
        return True

    def _begin_again(self, entry: Entry) -> None:
        self._endings.send_again(entry)
        self._missions.set_attempts(entry, 0.0)

    def _note_search(
        self, entry: Entry, mission: Mission, hop: Mission | None, tag: str | None = None
    ) -> None:
        chain = self._chains.of(mission)
        if chain is None and tag and (begun := self._store.chains.get(tag)):
            chain = begun if begun.first == entry.tag else None
        self._searches.settled(entry, chain, hop)
