"""What each outcome means for its mission, its rows and the queue."""

from collections.abc import Collection, Mapping

from rulecrawl.engine.page_commit import PageCommitter
from rulecrawl.engine.phases import Phases
from rulecrawl.frontier.claims import ClosedLease
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.frontier.identity import archive_key
from rulecrawl.job.job import Job
from rulecrawl.job.roles import PageRole
from rulecrawl.model.holds import Hold
from rulecrawl.model.outcome import (
    AnyOutcome,
    Done,
    Downloaded,
    Expired,
    Failed,
    Redirected,
    Rerouted,
    Skipped,
)
from rulecrawl.model.reasons import Reason
from rulecrawl.store.states import Move
from rulecrawl.store.store import Store
from rulecrawl.trust.writer import PageWriter, RecordHooks


class Committer:
    """Applies outcomes to the store and the frontier. The owner calls it, inside its transaction.

    An outcome is applied once and whole, and only if its lease is still out.
    """

    def __init__(
        self,
        job: Job,
        roles: Mapping[str, PageRole],
        store: Store,
        frontier: Frontier,
        hooks: RecordHooks | None = None,
    ) -> None:
        self._store = store
        self._frontier = frontier
        self._writer = PageWriter(store, roles, hooks)
        self._pages = PageCommitter(store, roles, frontier, self._writer)
        self._phases = Phases(job, roles, store, frontier, self._writer)

    @property
    def done(self) -> int:
        return self._pages.done

    @property
    def rows(self) -> int:
        return self._writer.rows

    def take_turns(self) -> list[int]:
        """The turns whose rows have been stored since the last call."""
        return self._writer.take_turns()

    def commit(self, outcome: AnyOutcome, now: float) -> None:
        if (closed := self._frontier.close_lease(outcome, now)) is not None:
            self._apply(closed, now)
        self.commit_released(now)

    def commit_released(self, now: float) -> None:
        """Apply the outcomes that had come too early, such as pages fetched ahead in a chain."""
        while (closed := self._frontier.next_released()) is not None:
            self._apply(closed, now)

    def end_phase(self, accepted: Collection[Hold] = (), *, is_open: bool) -> bool:
        """Call this when nothing is queued or in flight. Says whether there is more to do."""
        return self._phases.end_phase(accepted, is_open=is_open)

    def _apply(self, closed: ClosedLease, now: float) -> None:
        entry, lease, outcome = closed.entry, closed.lease, closed.outcome
        router, endings = self._frontier.router, self._frontier.endings
        if outcome.copy is not None and not isinstance(outcome, Done):
            self._keep_copy(closed, outcome.copy)
        match outcome:
            case Done():
                self._pages.take_page(entry, lease, outcome, now)
            case Downloaded():
                self._pages.take_file(entry, outcome, now)
            case Redirected():
                router.redirect(entry, lease, outcome.mission, outcome.status)
            case Rerouted():
                router.reroute(entry, lease, outcome.url)
            case Expired():
                router.expired(entry, lease, outcome.status)
            case Failed() | Skipped() if whole := router.whole_step(entry, lease, outcome):
                router.redirect(entry, lease, whole, outcome.status)
            case Failed():
                endings.fail(entry, outcome, now)
            case Skipped():
                self._skip(closed, outcome, now)
        router.committed(closed)

    def _keep_copy(self, closed: ClosedLease, copy: bytes) -> None:
        """A redirect or a 404 must not take a good copy's place before it is believed."""
        entry, lease, outcome = closed.entry, closed.lease, closed.outcome
        key = archive_key(entry, lease.mission)
        is_hooks_fault = isinstance(outcome, Failed) and outcome.reason is Reason.HANDLER
        if lease.archived is None or is_hooks_fault:
            self._store.archive.put(key, copy)
        else:
            self._store.staging.put_copy(entry.id, key, copy)

    def _skip(self, closed: ClosedLease, skip: Skipped, now: float) -> None:
        entry, endings = closed.entry, self._frontier.endings
        if skip.reason is Reason.NOT_ARCHIVED and not self._store.meta.current.replaying:
            endings.send_again(entry)
        elif skip.reason is Reason.WRONG_FORMAT and self._gave_something(closed):
            retry = not closed.lease.from_archive
            failure = Failed(Reason.UNEXPECTED, skip.detail, retry, status=skip.status)
            endings.fail(entry, failure, now)
        elif not (skip.reason is Reason.DEAD and endings.restarts_chain(entry, is_refused=False)):
            endings.end(entry, Move.SKIP, skip.status, skip.reason, skip.detail)
            if skip.reason is Reason.DEAD:
                self._store.missions.set_fetched(entry.id, None)

    def _gave_something(self, closed: ClosedLease) -> bool:
        if self._store.meta.current.pass_number == 1:
            return False
        return bool(closed.entry.had_links or self._store.rows.of_mission(closed.entry.id))
