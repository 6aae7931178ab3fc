"""A worker process on Redis: it joins each crawl there for which it has what is needed."""

import asyncio
import tempfile
from collections.abc import Callable, Mapping
from contextlib import aclosing
from pathlib import Path

import msgspec

from rulecrawl.cluster.manifest import check_secrets, handled_pages, hooks_for, read_manifest
from rulecrawl.cluster.messages import Added, JobManifest
from rulecrawl.cluster.redis_consumer import RedisConsumer, crawls_on
from rulecrawl.cluster.redis_server import RECONNECT_INTERVAL, Server, Trouble
from rulecrawl.cluster.worker import Post, Worker
from rulecrawl.job.job import Job
from rulecrawl.model.errors import RulecrawlError
from rulecrawl.model.nodes import Role
from rulecrawl.rules.ruleset import Rules
from rulecrawl.worker.hooks import Hooks


class WorkerDaemon:
    """What `rulecrawl worker` runs: it keeps one worker for each crawl on a Redis.

    `load_hooks` gives the operator's hooks, afresh for each job.
    """

    def __init__(
        self,
        url: str,
        role: Role,
        environment: Mapping[str, str],
        load_hooks: Callable[[Job], Hooks],
        say: Callable[[str], None],
    ) -> None:
        self._server = Server(url)
        self._role = role
        self._environment = environment
        self._load_hooks = load_hooks
        self._say = say

    async def run(self) -> None:
        """Until it is cancelled."""
        joined: dict[str, asyncio.Task[None]] = {}
        ending: set[asyncio.Task[None]] = set()
        is_first = True
        try:
            async with aclosing(crawls_on(self._server, self._say)) as polls:
                async for manifests in polls:
                    if is_first:
                        self._say(f"Waiting for crawls on {self._server.shown}")
                        is_first = False
                    for epoch in manifests.keys() - joined.keys():
                        joined[epoch] = asyncio.create_task(self._join(epoch, manifests[epoch]))
                    for epoch in joined.keys() - manifests.keys():
                        joined[epoch].cancel()
                        ending.add(joined.pop(epoch))
                    ending = {task for task in ending if not task.done()}
        finally:
            for task in joined.values():
                task.cancel()
            await asyncio.gather(*joined.values(), *ending, return_exceptions=True)

    async def _join(self, epoch: str, text: bytes) -> None:
        name = "a crawl"
        try:
            manifest = msgspec.json.decode(text, type=JobManifest)
            name = manifest.name
            with tempfile.TemporaryDirectory() as scratch:
                await self._work(epoch, manifest, Path(scratch))
        except (RulecrawlError, msgspec.DecodeError) as error:
            self._say(f"Taking no work from {name}: {error}")
        except Exception as error:
            self._say(f"Taking no work from {name}: {error!r}")

    async def _work(self, epoch: str, manifest: JobManifest, scratch: Path) -> None:
        job = read_manifest(manifest, self._environment, scratch)
        offered = self._load_hooks(job)
        hooks = hooks_for(manifest, self._role, offered)
        rules = Rules(job, handled_pages(manifest))
        check_secrets(job, self._role)

        def make_worker(name: str, post: Post) -> Worker:
            offered.forward = lambda mission: post(Added(mission))
            return Worker(job, rules, hooks, self._role, name, post)

        self._say(f"Working on {manifest.name}")
        while True:
            consumer = RedisConsumer(self._server, epoch, self._role, job.spec.fetch.concurrency)
            try:
                await consumer.work(make_worker)
            except Trouble:
                await asyncio.sleep(RECONNECT_INTERVAL)
