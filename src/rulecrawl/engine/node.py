"""A worker in a process of its own: messages in, messages out, whatever carries them."""

import asyncio
from collections.abc import Callable, Coroutine
from itertools import count
from typing import Any

from msgspec.structs import replace

from rulecrawl.engine.courier import Courier
from rulecrawl.engine.hooks import Hooks
from rulecrawl.engine.parser import Parser
from rulecrawl.engine.reader import Reader
from rulecrawl.engine.worker import Worker
from rulecrawl.fetch import masking
from rulecrawl.fleet.crew import Post
from rulecrawl.frontier.intake import MAX_KNOWN
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import READS_UNMASKED
from rulecrawl.model import urls
from rulecrawl.model.errors import Halt
from rulecrawl.model.messages import Ask, Facts, Fetched, Grant, Halted, Role, Seen, ToWorker
from rulecrawl.model.outcome import Failed, Lease
from rulecrawl.rules.ruleset import Rules


class WorkerNode:
    def __init__(
        self, job: Job, rules: Rules, hooks: Hooks, role: Role, name: str, post: Post
    ) -> None:
        self._job = job
        self._role = role
        self._name = name
        self._post = post
        self._known: dict[str, int] = {}
        self._parser = Parser(job, rules, hooks, Reader(job, rules, self._known))
        if role != "parse":
            self._courier = Courier(job, hooks, self._ask_permit, post)
            self._worker = Worker(job, hooks, self._parser, self._courier)
        self._tasks: set[asyncio.Task[None]] = set()
        self._facts = 0
        self._early: list[Lease | Fetched] = []
        self._asked: dict[int, Callable[[Lease | Failed], None]] = {}
        self._numbers = count()

    def receive(self, messages: list[ToWorker]) -> None:
        for message in messages:
            match message:
                case Lease() | Fetched():
                    self._begin(message)
                case Seen():
                    if len(self._known) > MAX_KNOWN:
                        self._known.clear()
                    self._known.update(message.depths)
                case Facts():
                    self._learn(message)
                case Grant():
                    self._asked.pop(message.number)(message.permit)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._role != "parse":
            await self._worker.close()

    def _begin(self, work: Lease | Fetched) -> None:
        if (work if isinstance(work, Lease) else work.lease).facts > self._facts:
            self._early.append(work)
            return
        visit = self._visit(work) if isinstance(work, Lease) else self._parse(work)
        self._tasks.add(asyncio.create_task(self._guarded(visit)))

    async def _guarded(self, visit: Coroutine[Any, Any, None]) -> None:
        try:
            await visit
        except Exception as error:
            why = str(error) if isinstance(error, Halt) else f"A worker failed: {error!r}"
            self._post(Halted(self._job.secrets.mask(why)))
        self._tasks.discard(asyncio.current_task())

    async def _visit(self, lease: Lease) -> None:
        fetched = await self._worker.fetch(lease)
        if not isinstance(fetched, tuple):
            self._post(fetched)
        elif self._role == "both":
            self._post(await self._parser.parse(*fetched))
        else:
            page, answer = fetched
            self._courier.answered(lease, answer)
            url = lease.mission.url if READS_UNMASKED.get() else page.response.url
            copy = self._parser.pack(page, url)
            notes = masking.shown(list(page.notes.values()), self._job.secrets)
            bare = replace(lease, copy=None, cookies="")
            self._post(Fetched(bare, url, answer.status, copy, notes))

    async def _parse(self, fetched: Fetched) -> None:
        secrets = self._job.secrets
        content, is_masked = self._parser.unpack(fetched.copy, fetched.url)
        if secrets.is_used and not is_masked:
            READS_UNMASKED.set(True)
            if fetched.lease.mission.references:
                content = replace(content, url=secrets.reveal(content.url, urls.escape))
        page = self._parser.open(fetched.lease, content)
        page.notes = {(note.problem, note.rule): note for note in fetched.notes}
        self._post(await self._parser.parse(page, replace(content, status=fetched.status)))

    def _learn(self, facts: Facts) -> None:
        job = self._job
        job.scope.named_origins.update(facts.origins)
        job.scope.named_hosts.update(facts.hosts)
        for origin, login in facts.logins.items():
            job.name_origin(origin, login)
        job.secrets.set_login(facts.login_values)
        self._facts = facts.number
        early, self._early = self._early, []
        for work in early:
            self._begin(work)

    def _ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None:
        self._asked[number := next(self._numbers)] = grant
        self._post(Ask(self._name, number, url))
