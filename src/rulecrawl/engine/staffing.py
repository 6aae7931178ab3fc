"""Chooses who does a run's pages: this process, forks of it, or workers on Redis."""

import os
from collections.abc import Callable
from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

from rulecrawl.engine.hooks import Hooks
from rulecrawl.engine.loops import run_to_end
from rulecrawl.job.job import Job
from rulecrawl.model.errors import UsageError
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.store import Store

if TYPE_CHECKING:
    from rulecrawl.fleet.crew import Crew, Hand, Post

MOST_WORKERS = 256


class Staffing(NamedTuple):
    workers: int = 1
    redis: str | None = None
    keep_open: bool = False

    def check(self) -> None:
        if not 1 <= self.workers <= MOST_WORKERS:
            raise UsageError(f"workers must be from 1 to {MOST_WORKERS}")
        if self.workers > 1 and self.redis is not None:
            raise UsageError("give workers or redis, not both. On Redis, start: rulecrawl worker")
        if self.redis is not None:
            from rulecrawl.fleet.server import Server

            Server(self.redis)
        if self.workers > 1 and not hasattr(os, "fork"):
            raise UsageError("this system cannot fork, so more workers need Redis")

    def crew(
        self, job: Job, rules: Rules, hooks: Hooks, store: Store, say: Callable[[str], None]
    ) -> "Crew | None":
        if self.redis is not None:
            return _on_redis(self.redis, job, hooks, store, say)
        return forks(self.workers, job, rules, hooks) if self.workers > 1 else None


def forks(count: int, job: Job, rules: Rules, hooks: Hooks) -> "Crew":
    from rulecrawl.engine.node import WorkerNode
    from rulecrawl.fleet.pipes import PipeCrew

    def make_hand(name: str, post: "Post") -> "Hand":
        hooks.forward = post
        return WorkerNode(job, rules, hooks, "both", name, post)

    return PipeCrew(count, make_hand, run_to_end)


def _on_redis(url: str, job: Job, hooks: Hooks, store: Store, say: Callable[[str], None]) -> "Crew":
    import socket

    from rulecrawl.engine.briefs import worker_options, write_brief
    from rulecrawl.fleet.redis_crew import RedisCrew

    # The same after a crash or --fresh, so that the new run replaces the old one's keys.
    place = os.fsencode(f"{socket.gethostname()} {store.folder.resolve()}")
    crawl = blake2b(place, digest_size=8).hexdigest()
    brief = write_brief(job, hooks, store.folder.stem)
    return RedisCrew(url, crawl, brief, worker_options(job, brief), say)
