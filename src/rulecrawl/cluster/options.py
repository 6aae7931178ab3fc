"""A run's options, which choose who does its pages: this process, forks or Redis workers."""

import os
from collections.abc import Callable
from hashlib import blake2b
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rulecrawl.cluster.loops import run_to_end
from rulecrawl.cluster.messages import Added
from rulecrawl.cluster.worker import Post, Worker
from rulecrawl.job.job import Job
from rulecrawl.model.errors import UsageError
from rulecrawl.rules.ruleset import Rules
from rulecrawl.worker.hooks import Hooks

if TYPE_CHECKING:
    from rulecrawl.cluster.pool import WorkerPool

MOST_WORKERS = 256


class RunOptions(NamedTuple):
    """What `--workers`, `--redis` and `--keep-open` say."""

    workers: int = 1
    redis: str | None = None
    keep_open: bool = False

    def check(self) -> None:
        if not 1 <= self.workers <= MOST_WORKERS:
            raise UsageError(f"workers must be from 1 to {MOST_WORKERS}")
        if self.workers > 1 and self.redis is not None:
            raise UsageError("give workers or redis, not both. On Redis, start: rulecrawl worker")
        if self.redis is not None:
            from rulecrawl.cluster.redis_server import Server

            Server(self.redis)
        if self.workers > 1 and not hasattr(os, "fork"):
            raise UsageError("this system cannot fork, so more workers need Redis")

    def pool(
        self, job: Job, rules: Rules, hooks: Hooks, folder: Path, say: Callable[[str], None]
    ) -> "WorkerPool | None":
        """None if the owner's own worker is to do everything."""
        if self.redis is not None:
            return _on_redis(self.redis, job, hooks, folder, say)
        return forks(self.workers, job, rules, hooks) if self.workers > 1 else None


def forks(count: int, job: Job, rules: Rules, hooks: Hooks) -> "WorkerPool":
    from rulecrawl.cluster.processes import ProcessPool

    def make_worker(name: str, post: Post) -> Worker:
        hooks.forward = lambda mission: post(Added(mission))
        return Worker(job, rules, hooks, "both", name, post)

    return ProcessPool(count, make_worker, run_to_end)


def _on_redis(
    url: str, job: Job, hooks: Hooks, folder: Path, say: Callable[[str], None]
) -> "WorkerPool":
    import socket

    from rulecrawl.cluster.manifest import worker_options, write_manifest
    from rulecrawl.cluster.redis_pool import RedisPool

    # The same after a crash or --fresh, so that the new run replaces the old one's keys.
    place = os.fsencode(f"{socket.gethostname()} {folder.resolve()}")
    crawl = blake2b(place, digest_size=8).hexdigest()
    manifest = write_manifest(job, hooks, folder.stem)
    return RedisPool(url, crawl, manifest, worker_options(job, manifest), say)
