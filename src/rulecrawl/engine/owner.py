"""The owner's loop: lease missions out, settle their outcomes, and commit."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any, NamedTuple

from rulecrawl.engine.courier import Courier
from rulecrawl.engine.feeder import Feeder
from rulecrawl.engine.hooks import Hooks
from rulecrawl.engine.login import log_in
from rulecrawl.engine.parser import Parser
from rulecrawl.engine.reader import Reader
from rulecrawl.engine.records import RecordStore
from rulecrawl.engine.staffing import forks
from rulecrawl.engine.witness import SLOTS, Witness, mark_of
from rulecrawl.engine.worker import Worker
from rulecrawl.fetch.cookies import CookieJar
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.model.holds import Hold
from rulecrawl.model.messages import Node
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Answered, AnyOutcome, Done, Expired, Failed, Lease
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.additions import Additions
from rulecrawl.store.store import Store

if TYPE_CHECKING:
    from rulecrawl.engine.dispatch import Dispatcher
    from rulecrawl.fleet.crew import Crew

COMMIT_INTERVAL = 0.08
LOOK_INTERVAL = 0.25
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
    nodes: list[Node]


class Owner:
    def __init__(
        self,
        job: Job,
        rules: Rules,
        hooks: Hooks,
        store: Store,
        inbox: deque[Mission],
        crew: "Crew | None",
        witness: Witness,
    ) -> None:
        self._job = job
        self._rules = rules
        self._store = store
        self._inbox = inbox
        self._marks = witness.marks
        self._additions = Additions(store.folder)
        self._loop = asyncio.get_running_loop()
        # Wall time, because waits are stored, but never stepping while the run lasts.
        self._epoch = time.time() - time.monotonic()
        suspects = witness.suspects if crew is None and hasattr(os, "fork") else None
        crew = forks(1, job, rules, hooks) if suspects else crew
        frontier = Frontier(job, store, self._now(), rules.handled, is_remote=crew is not None)
        self._frontier, self._writer = frontier, frontier.ledger.readings.writer
        if hooks.on_record:
            self._writer.hooks = RecordStore(job, store, hooks.on_record).run_hooks
            # A hook's search reads what is committed, and must find the tables there.
            store.commit()
        self._feeder = Feeder(job, rules, frontier, store.meta)
        self.cookies = CookieJar(store.cookies())
        self._courier = Courier(job, hooks, self.ask_permit, self.report)
        self._parser = Parser(job, rules, hooks, Reader(job, rules, frontier.intake.known))
        self._worker = Worker(job, hooks, self._parser, self._courier, store.files.folder)
        self._dispatcher: Dispatcher | None = None
        if crew is not None:
            from rulecrawl.engine import dispatch

            self._dispatcher = dispatch.Dispatcher(job, crew, frontier, self, suspects)

        # While this is set, an empty queue is no end.
        self.is_open = False
        self._look_at = 0.0
        self._outcomes: list[AnyOutcome] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._wakeup = asyncio.Event()
        self._is_stopping = self._is_logging_in = False
        self._crash: BaseException | None = None
        self._commit_at: float | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at: float | None = None
        # Told the turns whose rows have just been committed.
        self.on_commit: Callable[[list[int]], None] | None = None

    async def run(self) -> None:
        """Crawl until nothing is queued. If cancelled, commit what has finished."""
        self._is_stopping = False
        if self._dispatcher:
            self._spawn(self._dispatch(self._dispatcher))
        try:
            while self._step():
                await self._wakeup.wait()
        except asyncio.CancelledError:
            if self._crash is None:
                self._settle(self._now())
                self._take_inbox()
                self._commit()
            raise
        finally:
            self._is_stopping = True
            self._set_alarm(None, 0.0)
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)
            await self._worker.close()
        self._commit()

    def wake(self) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._wakeup.set)

    def add(self, mission: Mission) -> None:
        self._inbox.append(mission)
        self.wake()

    def progress(self) -> Progress:
        frontier, ledger = self._frontier, self._frontier.ledger
        queue = frontier.intake.queued, len(frontier.claims)
        hosts = len(frontier.hosts), frontier.hosts.paused(self._now())
        counts = ledger.readings.done, *queue, ledger.endings.failed, self._writer.rows
        return Progress(*counts, *hosts, self._store.meta.nodes)

    def waive(self, holds: Collection[Hold]) -> None:
        """Apply what was held for these reasons, and take no more starts."""
        self._frontier.phases.waived = holds
        self._feeder.is_closed = True

    def _step(self) -> bool:
        """Says whether there is more to do."""
        self._wakeup.clear()
        if self._crash is not None:
            raise self._crash
        frontier, now = self._frontier, self._now()
        self._settle(now)
        if now >= self._look_at:
            self._look_around(now)
        if self._inbox:
            self._take_inbox()
        self._feeder.feed()
        if self._commit_at is not None and now >= self._commit_at:
            self._commit()

        now = self._now()
        has_room = self._lease_out(now)
        next_time = frontier.next_time(now, errands_only=not has_room)
        is_idle = next_time is None and not frontier.claims and not self._is_logging_in
        # With no worker present there is no room, however much is queued.
        is_idle = is_idle and (has_room or not frontier.intake.queued)
        if is_idle and not self.is_open:
            self._look_around(now)
        if self._inbox or self._feeder.feed(is_idle=is_idle, has_room=has_room):
            self._loop.call_soon(self._wakeup.set)
        elif is_idle and frontier.end_phase(is_open=self.is_open):
            self._loop.call_soon(self._wakeup.set)
            self._commit_at = now
        elif is_idle and not self.is_open:
            self._wakeup.set()
            return bool(self._inbox)
        if self._commit_at is None and self._store.has_changes():
            self._commit_at = now + COMMIT_INTERVAL
        self._set_alarm(min(filter(None, (next_time, self._commit_at, self._look_at))), now)
        return True

    def _take_inbox(self) -> None:
        arrived = [self._inbox.popleft() for _ in range(len(self._inbox))]
        self._frontier.intake.start([self._rules.start(mission) for mission in arrived])

    def _lease_out(self, now: float) -> bool:
        """Says whether there is room for more."""
        dispatcher = self._dispatcher
        capacity = dispatcher.capacity() if dispatcher else self._job.spec.fetch.concurrency
        room = 0 if self._awaits_login() else self._frontier.room(capacity)
        leases = self._frontier.claim(now, room)
        searches = self._frontier.ledger.searches
        if searches.needs_commit:
            searches.needs_commit = False
            self._commit()
        for lease in leases:
            lease.cookies = self.cookies.header(lease.route, now)
        for lease in dispatcher.send(leases) if dispatcher else leases:
            self._spawn(self._visit(lease))
        return len(leases) < room

    def _look_around(self, now: float) -> None:
        """Take what other processes have added, and let them see how the workers are doing."""
        self._look_at = now + LOOK_INTERVAL
        additions = self._additions.take()
        for addition in additions:
            self._inbox.extend(addition.missions)
            self.is_open = self.is_open and not addition.is_last
        nodes = self._dispatcher.nodes() if self._dispatcher else []
        if additions or nodes != self._store.meta.nodes:
            self._store.meta.nodes = nodes
            self._commit_at = self._commit_at or now + COMMIT_INTERVAL

    async def _dispatch(self, dispatcher: "Dispatcher") -> None:
        try:
            await dispatcher.run()
        except BaseException as error:
            self.stop_for(error)
        self._finish_task()

    def _awaits_login(self) -> bool:
        frontier, login = self._frontier, self._rules.login
        is_needed = frontier.ledger.sessions.needs_login and not self._store.meta.replaying
        if login and is_needed and frontier.intake.queued and not self._is_logging_in:
            self._is_logging_in = True
            # With the old session's cookies, the site might not show its login form.
            self.cookies.forget(login.mission.url)
            self._spawn(self._log_in())
        return self._is_logging_in

    async def _log_in(self) -> None:
        assert self._rules.login is not None
        try:
            await log_in(self._job, self._rules.login, self._courier)
            self._frontier.ledger.logged_in(lasts=self._rules.login.lasts)
            self._is_logging_in = False
        except BaseException as error:
            self.stop_for(error)
        self._finish_task()

    async def _visit(self, lease: Lease) -> None:
        try:
            outcome = await self._worker.fetch(lease)
            if isinstance(outcome, tuple):
                self._marks[slot := lease.token % SLOTS] = mark_of(lease)
                try:
                    outcome = await self._parser.parse(*outcome)
                finally:
                    self._marks[slot] = 0
            self._outcomes.append(outcome)
            if isinstance(outcome, Done) and len(outcome.missions) > MANY_LINKS:
                self._settle(self._now())
        except BaseException as error:
            self.stop_for(error)
        self._finish_task()

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(self._loop.create_task(work))

    def _finish_task(self) -> None:
        self._tasks.discard(asyncio.current_task())
        self._wakeup.set()

    def stop_for(self, error: BaseException) -> None:
        """A full disk, a failed login or a hook's sys.exit ends the run. Missions stay queued."""
        if not (self._is_stopping and isinstance(error, asyncio.CancelledError)):
            self._crash = self._crash or error
            self._wakeup.set()

    def ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None:
        def with_cookies(permit: Lease | Failed) -> None:
            if isinstance(permit, Lease):
                permit.cookies = self.cookies.header(url, self._now())
            grant(permit)

        self._frontier.ask_permit(url, with_cookies)
        self._wakeup.set()

    def report(self, outcome: AnyOutcome) -> None:
        self._outcomes.append(outcome)
        self._wakeup.set()

    def _settle(self, now: float) -> None:
        outcomes, self._outcomes = self._outcomes, []
        sessions = self._frontier.ledger.sessions
        for outcome in outcomes:
            claim = self._frontier.claims.get(outcome.token) if outcome.cookies else None
            # A slow answer to an expired session must not replace the new session's cookies.
            if claim and isinstance(outcome, Expired) and sessions.is_over(claim.lease.session):
                claim = None
            # A page in the browser answers again, with the cookies that its scripts have set.
            if claim and (isinstance(outcome, Answered) or not claim.is_answered):
                self.cookies.receive(claim.lease.route, outcome.cookies, now)
            self._frontier.settle(outcome, now)

    def _commit(self) -> None:
        self._store.save_cookies(self.cookies.take_changes())
        self._store.commit()
        if not self._inbox:
            self._additions.committed()
        self._commit_at = None
        turns, self._writer.turns = self._writer.turns, []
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
