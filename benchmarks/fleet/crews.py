"""One crawl by workers that are already waiting, on a Redis of its own."""

import json
import os
import subprocess
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import machine
from benchmarks.crawl.lineup import RULECRAWL, Contestant
from benchmarks.crawl.rows import read_rows
from benchmarks.crawl.trial import job_folder
from benchmarks.environments import PEERS, ROOT
from benchmarks.measure import measure
from tests.support.fleet import Fleet

PATIENCE_SECONDS = 600


class Cost(NamedTuple):
    seconds: float
    # The rest are CPU time. scrapy-redis has no owner.
    workers: float
    redis: float
    owner: float | None


def rulecrawl(job: dict, workers: int) -> tuple[Cost, Counter[str]]:
    """Times the whole `run` process, with its start and its export."""
    with job_folder(job) as folder, Fleet(folder / "fleet") as fleet:
        for _ in range(workers):
            fleet.worker()
        spent = _cpu_meter(fleet)
        owner = measure([*RULECRAWL.command(folder), "--redis", fleet.url], *machine.two_cpus())
        return Cost(owner.seconds, *spent(), owner.cpu_seconds), read_rows(folder)


def scrapy_redis(module: str, job: dict, workers: int, pages: int) -> tuple[Cost, Counter[str]]:
    """Times from the start URL's push to the last row's arrival: no idle timeout, no export."""
    with job_folder(job) as folder, Fleet(folder / "fleet") as fleet:
        command = Contestant(module, PEERS, module).command(folder)
        environment = os.environ | {"REDIS_URL": fleet.url}
        fleet.workers += [
            subprocess.Popen(command, cwd=ROOT, env=environment) for _ in range(workers)
        ]
        _wait(fleet, lambda: fleet.client.scard("ready") == workers)
        spent, start = _cpu_meter(fleet), time.perf_counter()
        fleet.client.lpush("shop:start_urls", json.dumps({"url": job["start"]}))
        _wait(fleet, lambda: fleet.client.llen("shop:items") >= pages)
        cost = Cost(time.perf_counter() - start, *spent(), None)
        (folder / "out.jsonl").write_bytes(b"\n".join(fleet.client.lrange("shop:items", 0, -1)))
        return cost, read_rows(folder)


def _wait(fleet: Fleet, done: Callable[[], bool]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if any(each.poll() is not None for each in fleet.workers) or time.monotonic() > deadline:
            raise SystemExit("A scrapy-redis worker stopped before the crawl was done.")
        time.sleep(0.02)


def _cpu_meter(fleet: Fleet) -> Callable[[], tuple[float, float]]:
    """Gives a function for the CPU time that the workers and Redis have used since now."""
    workers, redis = _cpu_seconds(*fleet.workers), _cpu_seconds(fleet.server)
    return lambda: (_cpu_seconds(*fleet.workers) - workers, _cpu_seconds(fleet.server) - redis)


def _cpu_seconds(*processes: subprocess.Popen) -> float:
    ticks = 0
    for process in processes:
        after_name = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2]
        user, system = after_name.split()[11:13]
        ticks += int(user) + int(system)
    return ticks / os.sysconf("SC_CLK_TCK")
