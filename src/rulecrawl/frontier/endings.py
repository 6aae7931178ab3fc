"""How a mission ends without rows, or goes back to the queue for another attempt."""

import random

from rulecrawl.frontier.chains import Chains
from rulecrawl.frontier.hosts import Hosts
from rulecrawl.frontier.searches import Searches
from rulecrawl.frontier.throttle import backoff
from rulecrawl.frontier.walks import MAX_RESTARTS, Walks
from rulecrawl.model import urls
from rulecrawl.model.outcome import Failed
from rulecrawl.model.reasons import Reason
from rulecrawl.store.chain_table import Chain
from rulecrawl.store.missions import Entry
from rulecrawl.store.states import Move
from rulecrawl.store.store import Store

# Being told to wait is not the page's fault, so it may happen this many times more.
EXTRA_THROTTLED_ATTEMPTS = 5
# How web frameworks refuse a form whose token belongs to another session.
STALE_FORM_STATUSES = (400, 403, 419, 422)
# The longest gap between starts for a host that sends doubtful answers. A redesign sends them too.
DOUBT_CEILING = 0.25


class Endings:
    """Ends missions and schedules their retries, for the router and the committer."""

    def __init__(
        self,
        store: Store,
        hosts: Hosts,
        chains: Chains,
        walks: Walks,
        searches: Searches,
        retries: int,
    ) -> None:
        self._store = store
        self._missions = store.missions
        self._hosts = hosts
        self._chains = chains
        self._walks = walks
        self._searches = searches
        self._retries = retries
        self._next_due = store.missions.next_due()

    @property
    def next_due(self) -> float | None:
        """When the next retry is due."""
        return self._next_due

    def wake_due(self, now: float) -> None:
        if self._next_due is not None and self._next_due <= now:
            for host in self._missions.release_due(now):
                self._hosts.reordered(host)
            self._next_due = self._missions.next_due()

    def end(
        self, entry: Entry, move: Move, status: int, reason: Reason | None, detail: str = ""
    ) -> None:
        """The mission is over, with no rows."""
        self._missions.finish(entry.id, entry.turn, move, status, reason, detail)
        if entry.request is not None and reason is not None:
            self._chains.broke_off(entry.original(), reason)

    def send_again(self, entry: Entry) -> None:
        self._missions.restart(entry)
        self._hosts.reordered(urls.host(entry.url))

    def fail(self, entry: Entry, failure: Failed, now: float) -> None:
        """It is tried again later, if the failure may pass and it has attempts left."""
        is_submitted = entry.hop is not None and entry.original().form
        may_be_stale = is_submitted and not entry.attempts and failure.status in STALE_FORM_STATUSES
        is_doubtful = failure.reason is Reason.UNEXPECTED and failure.retry
        if is_doubtful:
            self._store.staging.drop_copies(entry.id)
            throttle = self._hosts[urls.host(entry.url)].throttle
            throttle.slow_down(now, now, max(DOUBT_CEILING, 4 * throttle.delay))
        entry.attempts += 1
        is_throttled = failure.status == 429 and failure.retry_after is not None
        retries = self._retries + is_throttled * EXTRA_THROTTLED_ATTEMPTS
        due = now + (0.0 if failure.retry_after else backoff(entry.attempts, random.random()))
        is_over = not (failure.retry or may_be_stale) or entry.attempts > retries
        if is_over and failure.status and self.restarts_chain(entry, is_refused=True):
            return
        if is_doubtful and entry.hop is not None and not is_over:
            # The redirect may be what was wrong.
            self._missions.restart(entry)
        self._missions.set_attempts(entry, due)
        if is_over:
            self.end(entry, Move.FAIL, failure.status, failure.reason, failure.detail)
            return
        cause = failure.status, failure.reason, failure.detail
        self._missions.finish(entry.id, entry.turn, Move.WAIT, *cause)
        self._next_due = due if self._next_due is None else min(due, self._next_due)

    def restarts_chain(self, entry: Entry, *, is_refused: bool) -> bool:
        """Begin a chain again, once, if a lost session could be why this page has nothing."""
        if entry.request is None or self._store.meta.current.replaying:
            return False
        mission = entry.original()
        chain = self._chains.of(mission)
        if chain is None or not 0 < mission.position == chain.pages:
            return False
        has_state = chain.needs_session or chain.is_form
        if chain.session != self._store.meta.frontier.session:
            is_suspect = has_state or (is_refused and chain.is_promised)
        else:
            is_suspect = has_state and self._retries > 0 and (is_refused or chain.is_promised)
        if not is_suspect or self._walks.restarts(chain, mission.position):
            return False
        self.restart_chain(entry, chain)
        return True

    def restart_chain(self, entry: Entry, chain: Chain) -> None:
        mission = entry.original()
        self._searches.leave(entry, chain)
        if self._walks.restarts(chain, mission.position) < MAX_RESTARTS:
            self._walks.restart(chain, mission)
        else:
            detail = "the session ends before the chain gets back to this page"
            self.end(entry, Move.FAIL, 0, Reason.LOGIN, detail)
