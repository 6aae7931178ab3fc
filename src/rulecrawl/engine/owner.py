"""The owner's loop: lease missions out, settle their outcomes, and commit."""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

from rulecrawl.engine.hooks import Hooks
from rulecrawl.engine.worker import Worker
from rulecrawl.fetch.cookies import CookieJar
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import AnyOutcome, Done, Lease
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.store import Store

COMMIT_INTERVAL = 0.08
# Outcomes are quicker to settle together, but such a page is too big to keep waiting.
MANY_LINKS = 500


class Progress(NamedTuple):
    done: int
    queued: int
    in_flight: int
    failed: int
    rows: int
    hosts: int
    paused_hosts: int


class Owner:
    def __init__(
        self, job: Job, rules: Rules, hooks: Hooks, store: Store, inbox: deque[Mission]
    ) -> None:
        self._job = job
        self._rules = rules
        self._hooks = hooks
        self._store = store
        self._inbox = inbox
        self._loop = asyncio.get_running_loop()
        # Wall time, because waits are stored, but never stepping while the run lasts.
        self._epoch = time.time() - time.monotonic()
        self._frontier = Frontier(job, store, self._now())
        self.cookies = CookieJar(store.cookies())
        self._outcomes: list[AnyOutcome] = []
        self._visits: set[asyncio.Task[None]] = set()
        self._wakeup = asyncio.Event()
        self._stopping = False
        self._crash: BaseException | None = None
        self._commit_at: float | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at: float | None = None
        self._rows = sum(tally.total for tally in store.tallies.all() if tally.kind == "rows")
        self._uncommitted_turns: list[int] = []
        # Told the turns whose rows have just been committed.
        self.on_commit: Callable[[list[int]], None] | None = None

    async def run(self) -> None:
        """Crawl until nothing is queued. If cancelled, commit what has finished."""
        worker = Worker(self._job, self._rules, self._hooks, self._frontier.intake.known)
        self._stopping = False
        try:
            while self._step(worker):
                await self._wakeup.wait()
        except asyncio.CancelledError:
            if self._crash is None:
                self._settle(self._now())
                self._commit()
            raise
        finally:
            self._stopping = True
            self._set_alarm(None, 0.0)
            for visit in self._visits:
                visit.cancel()
            await asyncio.gather(*self._visits, return_exceptions=True)
            worker.fetcher.close()
        self._commit()

    def wake(self) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._wakeup.set)

    def progress(self) -> Progress:
        frontier = self._frontier
        return Progress(
            frontier.done,
            frontier.intake.queued,
            len(frontier.claims),
            frontier.failed,
            self._rows,
            len(frontier.hosts),
            frontier.hosts.paused(self._now()),
        )

    def _step(self, worker: Worker) -> bool:
        """Says whether there is more to do."""
        self._wakeup.clear()
        if self._crash is not None:
            raise self._crash
        frontier, now = self._frontier, self._now()
        self._settle(now)
        if self._inbox:
            arrived = [self._inbox.popleft() for _ in range(len(self._inbox))]
            frontier.intake.start([self._rules.start(mission) for mission in arrived])
        if self._commit_at is not None and now >= self._commit_at:
            self._commit()

        now = self._now()
        room = self._job.spec.fetch.concurrency - len(frontier.claims)
        leases = frontier.claim(now, room)
        for lease in leases:
            lease.cookies = self.cookies.header(lease.route, now)
            self._visits.add(self._loop.create_task(self._visit(worker, lease)))
        if self._commit_at is None and self._store.has_changes():
            self._commit_at = now + COMMIT_INTERVAL

        next_time = frontier.next_time(now) if len(leases) < room else None
        if next_time is None and not frontier.claims:
            return False
        self._set_alarm(min(filter(None, (next_time, self._commit_at)), default=None), now)
        return True

    async def _visit(self, worker: Worker, lease: Lease) -> None:
        try:
            outcome = await worker.visit(lease)
            self._outcomes.append(outcome)
            if isinstance(outcome, Done) and len(outcome.missions) > MANY_LINKS:
                self._settle(self._now())
        except BaseException as error:
            # A full disk, or a hook's sys.exit, stops the run. The mission stays queued.
            if not (self._stopping and isinstance(error, asyncio.CancelledError)):
                self._crash = self._crash or error
        self._visits.discard(asyncio.current_task())
        self._wakeup.set()

    def _settle(self, now: float) -> None:
        outcomes, self._outcomes = self._outcomes, []
        for outcome in outcomes:
            if outcome.cookies and (claim := self._frontier.claims.get(outcome.token)):
                self.cookies.receive(claim.lease.route, outcome.cookies, now)
            turn = self._frontier.settle(outcome, now)
            if turn is not None and isinstance(outcome, Done):
                self._uncommitted_turns.append(turn)
                for batch in outcome.batches:
                    self._rows += len(batch.rows)

    def _commit(self) -> None:
        self._store.save_cookies(self.cookies.take_changes())
        self._store.commit()
        self._commit_at = None
        turns, self._uncommitted_turns = self._uncommitted_turns, []
        if self.on_commit:
            self.on_commit(turns)

    def _set_alarm(self, when: float | None, now: float) -> None:
        if when == self._alarm_at:
            return
        if self._alarm:
            self._alarm.cancel()
        self._alarm_at = when
        if when is not None:
            # uvloop's timers count whole milliseconds, and a shorter one would fire at once.
            self._alarm = self._loop.call_later(max(when - now, 0.001), self._ring)

    def _ring(self) -> None:
        self._alarm_at = None
        self._wakeup.set()

    def _now(self) -> float:
        return self._epoch + time.monotonic()
