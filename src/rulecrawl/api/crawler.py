"""The Crawler: a job, its hooks and its crawl folder."""

import inspect
import logging
import time
from collections import deque
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import Any, TypeVar, Unpack, get_args

from msgspec.structs import replace

from rulecrawl.api.keywords import JobKeys
from rulecrawl.api.results import PathLike, Results
from rulecrawl.api.streaming import streamed
from rulecrawl.cluster.loops import run_to_end
from rulecrawl.cluster.options import RunOptions
from rulecrawl.engine import passes
from rulecrawl.engine.owner import Owner, Progress
from rulecrawl.engine.passes import Mode
from rulecrawl.export.targets import Target
from rulecrawl.job.job import Job, mistakes_in
from rulecrawl.job.secrets import literal, restore_references
from rulecrawl.model import urls
from rulecrawl.model.ages import ago
from rulecrawl.model.errors import JobError, UsageError, unknown
from rulecrawl.model.holds import Hold
from rulecrawl.model.mission import Mission, PublicMission
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store import additions
from rulecrawl.store.additions import Addition
from rulecrawl.store.report import Report, report
from rulecrawl.store.store import Store
from rulecrawl.worker.crash_marker import crash_marker_in
from rulecrawl.worker.hooks import (
    Handler,
    Hooks,
    MissionHook,
    ProxyHook,
    RecordHook,
    checked,
    register,
)

H = TypeVar("H", bound=Handler)
M = TypeVar("M", bound=MissionHook)
P = TypeVar("P", bound=ProxyHook)
R = TypeVar("R", bound=RecordHook)
Output = PathLike | Target | None
Start = str | PublicMission | Mapping[str, Any]


class Crawler(Results):
    """A job with its hooks and its crawl folder: what a program makes, runs and reads.

    It takes a job file's top-level keys, such as `pages`, `order` and `fetch`, as arguments.
    `dir` is the crawl folder. Without it the crawl lasts as long as this object does.
    """

    def __init__(
        self,
        start: Start | Iterable[Start] = (),
        *,
        dir: PathLike | None = None,  # noqa: A002 (as on the command line)
        **options: Unpack[JobKeys],
    ) -> None:
        starts = [start] if isinstance(start, (str, PublicMission, Mapping)) else list(start)
        written = [dict(one) for one in starts if isinstance(one, Mapping)]
        self._set_up(Job({"pages": {}, **options, "start": written}), dir)
        for one in starts:
            if not isinstance(one, Mapping):
                self.add(one)
        self._given.extend(map(replace, self._starts))

    @classmethod
    def from_file(
        cls,
        path: PathLike,
        *,
        dir: PathLike | None = None,  # noqa: A002
        vars: Mapping[str, Any] | None = None,  # noqa: A002
    ) -> "Crawler":
        job = Job.load(Path(path), vars)
        return cls.of_job(job, dir or job.folder)

    @classmethod
    def of_job(cls, job: Job, folder: PathLike | None = None) -> "Crawler":
        crawler = cls.__new__(cls)
        crawler._set_up(job, folder)
        return crawler

    def _set_up(self, job: Job, folder: PathLike | None) -> None:
        Results.__init__(self, job, folder)
        self.hooks = Hooks()
        self._starts: list[Mission] = []
        # Those that it was made with, as against those added since.
        self._given: list[Mission] = []
        self._inbox: deque[Mission] = deque()
        self._owner: Owner | None = None
        self._rules: Rules | None = None
        # If a handlers file made this one: the crawler that loaded that file, and runs its hooks.
        self._parent: Crawler | None = None
        # How the latest run began: a first pass, a resumed one, and so on.
        self.opening: passes.Opening | None = None
        # Told when the crawl has to wait, such as for a worker, and when it goes on.
        self.on_notice: Callable[[str], None] = logging.getLogger("rulecrawl").warning
        if job.spec.handlers:
            self.load_handlers(job.home / job.spec.handlers)

    def page(self, name: str) -> Callable[[H], H]:
        """Decorate a function that yields the rows and missions of each page of this type."""
        if not isinstance(name, str):
            raise UsageError('name the page type, as in @crawler.page("book")')

        def decorate(handler: H) -> H:
            register(self.hooks.pages.setdefault(name, []), handler)
            return handler

        return decorate

    def before_fetch(self, hook: M) -> M:
        """Decorate a function that may change a mission, return another, or return False."""
        register(self.hooks.before_fetch, hook)
        return hook

    def on_status(self, *statuses: int) -> Callable[[H], H]:
        """Decorate a function that reads responses with these statuses, in place of the rules."""
        if not statuses or not all(isinstance(status, int) for status in statuses):
            raise UsageError("name the statuses, as in @crawler.on_status(400)")

        def decorate(handler: H) -> H:
            for status in statuses:
                register(self.hooks.on_status.setdefault(status, []), handler)
            return handler

        return decorate

    def on_record(self, table: str) -> Callable[[R], R]:
        """Decorate a function(change, store) for each record that a page creates or changes."""
        if not isinstance(table, str):
            raise UsageError('name the table, as in @crawler.on_record("books")')

        def decorate(hook: R) -> R:
            if inspect.iscoroutinefunction(hook) or inspect.isgeneratorfunction(hook):
                raise UsageError("an on_record hook runs inside a commit, so it must be plain")
            register(self.hooks.on_record.setdefault(table, []), hook)
            return hook

        return decorate

    def proxies(self, provider: P) -> P:
        """Decorate a function that gives proxy URLs. It is asked whenever none is healthy."""
        register(self.hooks.proxies, provider)
        return provider

    def add(self, *missions: str | PublicMission) -> None:
        """Queue start missions, before a run or during one, from any thread."""
        if self._parent:
            self._parent.add(*missions)
            return
        for given in missions:
            mission, login = self._as_start(given, self._rules)
            self.job.access.name(urls.origin(mission.url), literal(login))
            self._starts.append(mission)
            if self.hooks.forward:
                self.hooks.forward(mission)
            elif owner := self._owner:
                owner.add(mission)

    def submit(self, *missions: str | PublicMission, last: bool = False) -> None:
        """Queue start missions for whichever process runs this crawl folder, now or next.

        With `last`, a crawl that is kept open finishes once its queue is empty.
        """
        rules = self.check(needs_starts=False)
        starts = [self._as_start(given, rules) for given in missions]
        if any(login for _, login in starts):
            raise UsageError("a password in the URL would be stored. Put it in the job's start.")
        additions.leave(self.dir, Addition([mission for mission, _ in starts], last))

    def _as_start(self, given: str | PublicMission, rules: Rules | None) -> tuple[Mission, str]:
        """The mission, and apart from it any "user:password" in its URL."""
        mission = Mission(given) if isinstance(given, str) else Mission.of(given)
        encoding = self.job.encoding or mission.encoding
        try:
            url, login = urls.split_login(mission.url, None, encoding)
        except ValueError:
            raise UsageError(f"{mission.url!r} is no valid http:// or https:// URL") from None
        if rules and mission.page and mission.page not in rules.types:
            raise UsageError(unknown("page type", mission.page, rules.types))
        mission = checked(mission, restore_references(url) if mission.references else url)
        if mission.data is not None:
            mission.encoding = encoding
        return mission, login

    def check(self, *, needs_starts: bool = True) -> Rules:
        """Raises JobError for any mistake in the job."""
        rules = Rules(self.job, self.hooks.pages)
        with mistakes_in(self.job.path):
            if needs_starts and not self._starts and not self.job.starts:
                raise JobError("start", "give at least one URL")
            for mission in self._starts:
                if mission.page and mission.page not in rules.types:
                    raise JobError("start", unknown("page type", mission.page, rules.types))
            for table in self.hooks.on_record:
                if table not in rules.tables and not (self.hooks.pages or self.hooks.on_status):
                    raise JobError("on_record", unknown("table", table, rules.tables))
            if self.job.spec.search and not self.hooks.make_columns:
                from rulecrawl.search.layout import check

                check(self.job.spec.search, rules.columns)
        return rules

    def run(
        self,
        output: Output = None,
        *,
        fresh: bool = False,
        mode: Mode = "run",
        workers: int = 1,
        redis: str | None = None,
        keep_open: bool = False,
    ) -> Report:
        """Crawl, or resume. "retry" fetches only what failed, and "replay" reads the archive."""
        options: dict[str, Any] = RunOptions(workers, redis, keep_open)._asdict()
        return run_to_end(self.arun(output, fresh=fresh, mode=mode, **options))

    async def arun(
        self,
        output: Output = None,
        *,
        fresh: bool = False,
        mode: Mode = "run",
        workers: int = 1,
        redis: str | None = None,
        keep_open: bool = False,
    ) -> Report:
        target, options = self._as_target(output), RunOptions(workers, redis, keep_open)
        with self._running(fresh, mode, target, options) as (owner, store):
            return await self._finish(owner, store, target)

    def accept(self, output: Output = None, *, failed: bool = False) -> Report:
        """Apply what the last pass held. With `failed`, also drop what failed pages keep."""
        return run_to_end(self.aaccept(output, failed=failed))

    async def aaccept(self, output: Output = None, *, failed: bool = False) -> Report:
        holds = [hold for hold in Hold if hold.is_acceptable or (failed and hold is Hold.FAILED)]
        target = self._as_target(output)
        with self._running(False, "retry", target, RunOptions(), holds) as (owner, store):
            return await self._finish(owner, store, target)

    def _as_target(self, output: Output) -> Target | None:
        return output if output is None or isinstance(output, Target) else self._target(output)

    async def _finish(self, owner: Owner, store: Store, target: Target | None) -> Report:
        await owner.run()
        while self._inbox:
            await owner.run()
        result = report(store)
        # A crawl that got nothing must not wipe out an earlier export.
        if target and (
            result.exit_status != 1 or not target.exists() or store.meta.current.is_accepted
        ):
            target.write(store, then=lambda: passes.close_pass(store))
        else:
            passes.close_pass(store)
        if target and (target.rejected or target.is_holding):
            return replace(result, rejected=target.rejected, exit_status=result.exit_status or 3)
        return result

    async def __aiter__(self) -> AsyncIterator[dict[str, Any]]:
        """Records as they are committed. Those with a key or a file come last, once whole."""
        with self._running(False, "run", None, RunOptions()) as (owner, store):
            async with aclosing(streamed(owner, store, self._inbox)) as records:
                async for record in records:
                    yield record

    def progress(self) -> Progress | None:
        """Counts so far, while a run lasts."""
        return self._owner.progress() if self._owner else None

    @contextmanager
    def _running(
        self,
        fresh: bool,
        mode: Mode,
        target: Target | None,
        options: RunOptions,
        accepted: Collection[Hold] = (),
    ) -> Iterator[tuple[Owner, Store]]:
        if self._owner:
            advice = "To leave `async for` early, iterate inside aclosing(aiter(crawler))."
            raise UsageError(f"this crawler is still running. {advice}")
        options.check()
        rules = self.check(needs_starts=mode == "run" and not options.keep_open)
        if mode not in get_args(Mode):
            raise UsageError(unknown("mode", mode, get_args(Mode)))
        with mistakes_in(self.job.path):
            if mode != "replay" and not accepted:
                self.job.secrets.require()
        if target and not self.hooks.make_columns:
            target.check(rules.columns)
        with (
            Store.own(self.dir, fresh=fresh) as store,
            crash_marker_in(self.dir) as marker,
            mistakes_in(self.job.path),
        ):
            if accepted:
                self.opening = passes.open_to_accept(store)
            else:
                self.opening = passes.open_pass(self.job, rules, store, mode, self._given)
                self._announce(self.opening, store)
            parts = self.job, rules, self.hooks
            pool = options.pool(*parts, store.folder, self.on_notice)
            self._owner = owner = Owner(*parts, store, self._inbox, pool, marker)
            self._rules = rules
            if options.keep_open:
                owner.keep_open()
            if accepted:
                owner.accept(accepted)
            else:
                self._inbox.extendleft(reversed(self._starts))
            if self.opening.is_new_crawl:
                owner.end_sessions()
            try:
                yield owner, store
            finally:
                self._owner = self._rules = None
                self._inbox.clear()

    def _announce(self, opening: passes.Opening, store: Store) -> None:
        """Old data must not pass for new, so a run that goes on with some says how old it is."""
        if opening in (passes.Opening.RESUMED, passes.Opening.UNWRITTEN):
            began = f"began {ago(time.time() - store.meta.current.started_at)}"
            left = ", and has only its output left to write" * (opening != passes.Opening.RESUMED)
            self.on_notice(f"Resuming the crawl in {self.dir}, which {began}{left}")

    def load_handlers(self, path: Path) -> None:
        """The file's hooks go on the `crawler` that it is given, or on one that it makes."""
        import runpy
        import sys

        with mistakes_in(self.job.path):
            if not path.is_file():
                raise JobError("handlers", f"there is no file {path}")
            sys.path.insert(0, str(path.parent))
            try:
                defined = runpy.run_path(str(path), {"crawler": self})
            except Exception as error:
                raise JobError("handlers", self.job.secrets.describe(error)) from None
            finally:
                sys.path.remove(str(path.parent))
        own = defined["crawler"]
        if isinstance(own, Crawler) and own is not self:
            self.hooks.adopt(own.hooks)
            own._parent = self
