"""One worker: messages in, messages out, whichever pool carries them."""

import asyncio
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

from rulecrawl.cluster.messages import Halted, Permit, PermitRequest, SeenDelta, ToOwner, ToWorker
from rulecrawl.job.access import PolicyUpdate
from rulecrawl.job.job import Job
from rulecrawl.model.errors import Halt
from rulecrawl.model.nodes import Role
from rulecrawl.model.outcome import MAX_SEEN, Failed, Lease
from rulecrawl.rules.ruleset import Rules
from rulecrawl.worker.crash_marker import CrashMarker
from rulecrawl.worker.handover import Fetched
from rulecrawl.worker.hooks import Hooks
from rulecrawl.worker.reader import RuleReader
from rulecrawl.worker.responses import ResponseReader
from rulecrawl.worker.subrequests import SubRequestClient
from rulecrawl.worker.visit import Visitor

Post = Callable[[ToOwner | Fetched], None]


class Worker:
    """Starts a visit for each lease that it receives, and posts what comes of it.

    It owns those tasks, and begins none before it has the policy version that its lease names.
    The owner's own worker shares the owner's `seen` tags, and raises errors there by `on_error`.
    """

    def __init__(
        self,
        job: Job,
        rules: Rules,
        hooks: Hooks,
        role: Role,
        name: str,
        post: Post,
        *,
        seen: dict[str, int] | None = None,
        files: Path | None = None,
        marker: CrashMarker | None = None,
        on_error: Callable[[BaseException], None] | None = None,
    ) -> None:
        self._job = job
        self._name = name
        self._post = post
        self._on_error = on_error or self._halt
        self._seen = {} if seen is None else seen
        self.client = (
            None if role == "parse" else SubRequestClient(job, hooks, self._ask_permit, post)
        )
        reader = ResponseReader(job, rules, hooks, RuleReader(job, rules, self._seen))
        parses = role != "fetch"
        self._visitor = Visitor(
            job, hooks, reader, self.client, parses=parses, files=files, marker=marker
        )
        self._loop = asyncio.get_running_loop()
        # By token.
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._is_closing = False
        self._policy_version = 0
        self._early: list[Lease | Fetched] = []
        self._asked: dict[int, Callable[[Lease | Failed], None]] = {}
        self._numbers = count()

    def receive(self, messages: Sequence[ToWorker]) -> None:
        for message in messages:
            match message:
                case Lease() | Fetched():
                    self._begin(message)
                case SeenDelta():
                    if len(self._seen) > MAX_SEEN:
                        self._seen.clear()
                    self._seen.update(message.depths)
                case PolicyUpdate():
                    self._update_policy(message)
                case Permit():
                    self._asked.pop(message.number)(message.lease)

    async def close(self) -> None:
        """Give up the visits that are under way. The worker may be used again afterwards."""
        self._is_closing = True
        for task in self._tasks.values():
            task.cancel()
        await asyncio.gather(*self._tasks.values(), return_exceptions=True)
        self._tasks.clear()
        await self._visitor.close()
        self._is_closing = False

    def _begin(self, work: Lease | Fetched) -> None:
        lease = work if isinstance(work, Lease) else work.lease
        if lease.policy_version > self._policy_version:
            self._early.append(work)
        else:
            self._tasks[lease.token] = self._loop.create_task(self._visit(work, lease.token))

    async def _visit(self, work: Lease | Fetched, token: int) -> None:
        try:
            self._post(await self._visitor.visit(work))
        except BaseException as error:
            if self._is_closing and isinstance(error, asyncio.CancelledError):
                raise
            self._on_error(error)
        self._tasks.pop(token, None)

    def _halt(self, error: BaseException) -> None:
        if not isinstance(error, Exception):
            raise error
        why = str(error) if isinstance(error, Halt) else f"A worker failed: {error!r}"
        self._post(Halted(self._job.secrets.mask(why)))

    def _update_policy(self, update: PolicyUpdate) -> None:
        self._job.access.apply(update)
        self._policy_version = update.version
        early, self._early = self._early, []
        for work in early:
            self._begin(work)

    def _ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None:
        self._asked[number := next(self._numbers)] = grant
        self._post(PermitRequest(self._name, number, url))
