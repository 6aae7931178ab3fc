"""The owner's loop: lease missions out, commit their outcomes, and save."""

import asyncio
import os
import time
from collections import deque
from collections.abc import Callable, Collection, Coroutine
from typing import TYPE_CHECKING, Any, NamedTuple

from rulecrawl.cluster.options import forks
from rulecrawl.cluster.worker import Post, Worker
from rulecrawl.engine.commit import Committer
from rulecrawl.engine.dispatch import Dispatcher
from rulecrawl.engine.feeder import Feeder
from rulecrawl.engine.login import log_in
from rulecrawl.engine.record_hooks import RecordStore
from rulecrawl.fetch.cookies import CookieJar
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.model.events import Event
from rulecrawl.model.holds import Hold
from rulecrawl.model.mission import Mission
from rulecrawl.model.nodes import Node
from rulecrawl.model.outcome import AnyOutcome, Done, Failed, Lease, Outcome
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.additions import Additions
from rulecrawl.store.store import Store
from rulecrawl.worker.crash_marker import CrashMarker
from rulecrawl.worker.hooks import Hooks

if TYPE_CHECKING:
    from rulecrawl.cluster.pool import WorkerPool

SAVE_INTERVAL = 0.08
POLL_INTERVAL = 0.25
# Outcomes are quicker to commit together, but such a page is too big to keep waiting.
MANY_LINKS = 500


class Progress(NamedTuple):
    """A running crawl's counts so far."""

    done: int
    queued: int
    in_flight: int
    failed: int
    rows: int
    hosts: int
    paused_hosts: int
    nodes: list[Node]


class Owner:
    """The one loop that drives a run. The Crawler makes it, and awaits `run`.

    It owns the store's transaction and the cookie jar. Each step commits the outcomes that have
    come in, and leases out what the frontier allows. A step never awaits, so every save of the
    store holds whole outcomes only, and a kill at any moment loses nothing but work.
    """

    def __init__(
        self,
        job: Job,
        rules: Rules,
        hooks: Hooks,
        store: Store,
        inbox: deque[Mission],
        pool: "WorkerPool | None",
        marker: CrashMarker,
    ) -> None:
        self._job = job
        self._rules = rules
        self._store = store
        self._inbox = inbox
        self._additions = Additions(store.folder)
        self._cookies = CookieJar(store.cookies())
        self._renders = any(page.render for page in job.pages.values())
        self._loop = asyncio.get_running_loop()
        # Wall time, because waits are stored, but never stepping while the run lasts.
        self._epoch = time.time() - time.monotonic()

        # A page that may have killed the last run is read in a fork.
        is_wary = pool is None and marker.has_suspects and hasattr(os, "fork")
        pool = forks(1, job, rules, hooks) if is_wary else pool
        self._frontier = frontier = Frontier(job, store, self._now(), is_remote=pool is not None)
        records = RecordStore(job, store, hooks.on_record) if hooks.on_record else None
        run_hooks = records.run_hooks if records else None
        self._committer = Committer(job, rules.roles, store, frontier, run_hooks)
        if records:
            # A hook's search reads what is saved, and must find the tables there.
            store.save()
        self._feeder = Feeder(job, rules, frontier, store.meta)

        def make_local(name: str, post: Post) -> Worker:
            own: dict[str, Any] = {"files": store.files.folder, "marker": marker}
            own |= {"seen": frontier.intake.seen, "on_error": self.stop_for}
            return Worker(job, rules, hooks, "both", name, post, **own)

        only = marker.suspects if is_wary else None
        self._dispatcher = Dispatcher(job, frontier, self, make_local, pool, only)

        self._is_open = False
        self._accepted: Collection[Hold] = ()
        self._messages: list[AnyOutcome | Event] = []
        self._tasks: set[asyncio.Task[None]] = set()
        self._wakeup = asyncio.Event()
        self._is_stopping = self._is_logging_in = False
        self._crash: BaseException | None = None
        self._poll_at = 0.0
        self._save_at: float | None = None
        self._alarm: asyncio.TimerHandle | None = None
        self._alarm_at: float | None = None
        self._on_save: Callable[[list[int]], None] | None = None

    def keep_open(self) -> None:
        """An empty queue is no end, until an addition says that it is the last."""
        self._is_open = True

    def accept(self, holds: Collection[Hold]) -> None:
        """Apply what was held for these reasons, and take no more starts."""
        self._accepted = holds
        self._feeder.close()

    def end_sessions(self) -> None:
        """Drop the cookies that last only as long as a pass."""
        self._cookies.end_session()

    def watch(self, on_save: Callable[[list[int]], None]) -> None:
        """`on_save` is told the turns whose rows have just been saved."""
        self._on_save = on_save

    async def run(self) -> None:
        """Crawl until nothing is queued. If cancelled, save what has finished."""
        self._is_stopping = False
        self._spawn(self._dispatcher.run())
        try:
            while self._step():
                await self._wakeup.wait()
        except asyncio.CancelledError:
            if self._crash is None:
                self._commit(self._now())
                self._take_inbox()
                self._save()
            raise
        finally:
            self._is_stopping = True
            self._set_alarm(None, 0.0)
            for task in self._tasks:
                task.cancel()
            await self._dispatcher.close()
            await asyncio.gather(*self._tasks, return_exceptions=True)
        self._save()

    def progress(self) -> Progress:
        frontier, committer = self._frontier, self._committer
        counts = committer.done, frontier.queued, frontier.in_flight, self._store.missions.failed
        hosts = frontier.count_hosts(self._now())
        return Progress(*counts, committer.rows, *hosts, self._store.meta.current.nodes)

    def report(self, message: AnyOutcome | Event) -> None:
        self._messages.append(message)
        self._wakeup.set()
        if isinstance(message, Done) and len(message.missions) > MANY_LINKS and not self._crash:
            try:
                self._commit(self._now())
            except BaseException as error:
                self.stop_for(error)

    def ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None:
        def with_cookies(permit: Lease | Failed) -> None:
            if isinstance(permit, Lease):
                permit.cookies = self._cookies.header(url, self._now())
            grant(permit)

        self._frontier.ask_permit(url, with_cookies)
        self._wakeup.set()

    def add(self, mission: Mission) -> None:
        """From any thread."""
        self._inbox.append(mission)
        self.wake()

    def stop_for(self, error: BaseException) -> None:
        """A full disk, a failed login or a hook's sys.exit ends the run. Missions stay queued."""
        if not (self._is_stopping and isinstance(error, asyncio.CancelledError)):
            self._crash = self._crash or error
            self._wakeup.set()

    def wake(self) -> None:
        """From any thread."""
        self._loop.call_soon_threadsafe(self._wakeup.set)

    def _step(self) -> bool:
        """Says whether there is more to do."""
        self._wakeup.clear()
        if self._crash is not None:
            raise self._crash
        frontier, now = self._frontier, self._now()
        self._commit(now)
        if now >= self._poll_at:
            self._poll(now)
        if self._inbox:
            self._take_inbox()
        self._feeder.feed()
        if self._save_at is not None and now >= self._save_at:
            self._save()

        now = self._now()
        has_room = self._lease_out(now)
        next_time = frontier.next_time(now, subrequests_only=not has_room)
        is_idle = next_time is None and not frontier.in_flight and not self._is_logging_in
        # With no worker present there is no room, however much is queued.
        is_idle = is_idle and (has_room or not frontier.queued)
        if is_idle and not self._is_open:
            self._poll(now)
        if self._inbox or self._feeder.feed(is_idle=is_idle, has_room=has_room):
            self._loop.call_soon(self._wakeup.set)
        elif is_idle and self._committer.end_phase(self._accepted, is_open=self._is_open):
            self._loop.call_soon(self._wakeup.set)
            self._save_at = now
        elif is_idle and not self._is_open:
            self._wakeup.set()
            return bool(self._inbox)
        if self._save_at is None and self._store.has_changes():
            self._save_at = now + SAVE_INTERVAL
        self._set_alarm(min(filter(None, (next_time, self._save_at, self._poll_at))), now)
        return True

    def _commit(self, now: float) -> None:
        """Apply the events and outcomes that have come in, inside the open transaction."""
        messages, self._messages = self._messages, []
        frontier = self._frontier
        for message in messages:
            if message.cookies and (url := frontier.source_of_cookies(message)):
                self._cookies.receive(url, message.cookies, now)
            if isinstance(message, Outcome):
                self._committer.commit(message, now)
            else:
                frontier.notice(message, now)
        self._committer.commit_released(now)

    def _lease_out(self, now: float) -> bool:
        """Says whether there is room for more."""
        frontier = self._frontier
        room = 0 if self._awaits_login() else frontier.room(self._dispatcher.capacity())
        leases = frontier.claim(now, room)
        self._committer.commit_released(now)
        if frontier.take_need_to_save():
            self._save()
        for lease in leases:
            lease.cookies = self._cookies.header(lease.route, now)
            if self._renders:
                lease.script_cookies = self._cookies.header(lease.route, now, for_scripts=True)
        self._dispatcher.send(leases)
        return len(leases) < room

    def _take_inbox(self) -> None:
        arrived = [self._inbox.popleft() for _ in range(len(self._inbox))]
        self._frontier.intake.start([self._rules.start(mission) for mission in arrived])

    def _poll(self, now: float) -> None:
        """Take what other processes have added, and let them see how the workers are doing."""
        self._poll_at = now + POLL_INTERVAL
        additions = self._additions.take()
        for addition in additions:
            self._inbox.extend(addition.missions)
            self._is_open = self._is_open and not addition.is_last
        nodes = self._dispatcher.nodes()
        if additions or nodes != self._store.meta.current.nodes:
            self._store.meta.current.nodes = nodes
            self._save_at = self._save_at or now + SAVE_INTERVAL

    def _awaits_login(self) -> bool:
        login = self._rules.login
        if login and not self._is_logging_in and self._frontier.needs_login:
            self._is_logging_in = True
            # With the old session's cookies, the site might not show its login form.
            self._cookies.forget(login.mission.url)
            self._spawn(self._log_in())
        return self._is_logging_in

    async def _log_in(self) -> None:
        assert self._rules.login is not None
        await log_in(self._job, self._rules.login, self._dispatcher.client)
        self._frontier.logged_in(lasts=self._rules.login.lasts)
        self._is_logging_in = False

    def _save(self) -> None:
        """End the store's transaction, after which a kill loses none of it."""
        self._store.save_cookies(self._cookies.take_changes())
        self._store.save()
        if not self._inbox:
            self._additions.committed()
        self._save_at = None
        turns = self._committer.take_turns()
        if self._on_save:
            self._on_save(turns)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except BaseException as error:
                self.stop_for(error)
            self._wakeup.set()

        self._tasks.add(task := self._loop.create_task(guarded()))
        task.add_done_callback(self._tasks.discard)
        # A task that is cancelled before it begins would leave the coroutine unawaited.
        task.add_done_callback(lambda _: work.close())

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
