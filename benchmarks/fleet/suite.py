"""Workers on Redis beside scrapy-redis, and what more workers and more cores gain."""

import argparse
import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks import machine
from benchmarks.crawl.lineup import RULECRAWL
from benchmarks.crawl.rows import SameRows
from benchmarks.crawl.trial import crawl, race
from benchmarks.crawl.workloads import CONNECTIONS, shop_workload, tree_job
from benchmarks.environments import PEERS, compile_bytecode, install_peers, versions
from benchmarks.fleet import crews
from benchmarks.options import add_part_options, add_repeat_option, run_parts, sized
from benchmarks.sites.computed import server, tree
from benchmarks.table import print_table
from tests.support import nginx

SLOW_HOSTS = 200
LATENCY = 0.25


def tuned(options: argparse.Namespace) -> None:
    _shop("tuned", "scrapy_redis_tuned", [1, 2], options.repeat, options.quick)


def documented(options: argparse.Namespace) -> None:
    _shop("as documented", "scrapy_redis_readme", [2], 1, options.quick)


def _shop(setup: str, module: str, crew_sizes: list[int], repeat: int, quick: bool) -> None:
    install_peers()
    compile_bytecode(PEERS)
    workload = shop_workload(quick)
    pages, trials = workload.pages, {}
    with nginx.serve(workload.folder()) as site:
        job = workload.job(site)
        for count in crew_sizes:
            crew = f"{count} worker{'s' * (count > 1)}"
            peer = partial(crews.scrapy_redis, module, job, count, pages)
            trials[f"scrapy-redis {setup}, {crew}"] = peer
            trials[f"rulecrawl, {crew}"] = partial(crews.rulecrawl, job, count)
        costs = race(trials, repeat, SameRows(pages))
    ours = min(cost.seconds for cost in costs.values() if cost.owner)
    print_table(
        f"The shop on Redis, {pages:,} pages",
        ["", "Seconds", "Pages a second", "Time / rulecrawl's best"],
        [
            [title, f"{seconds:.2f}", f"{pages / seconds:,.0f}", f"{seconds / ours:.2f}x"]
            for title, (seconds, *_) in costs.items()
        ],
    )
    print_table(
        "CPU time in µs a page",
        ["", "Workers", "Redis", "Owner", "Pages a second of the owner's CPU"],
        [
            [
                title,
                *(f"{spent / pages * 1e6:,.0f}" if spent else "" for spent in cost[1:]),
                f"{pages / cost.owner:,.0f}" if cost.owner else "",
            ]
            for title, cost in costs.items()
        ],
    )
    print(
        f"Workers, Redis and nginx share two CPUs. Each worker is already waiting, and has "
        f"{CONNECTIONS} connections. rulecrawl's time includes the owner's start and its export; "
        "scrapy-redis's ends when its last row reaches Redis. "
        f"{', '.join(versions(PEERS, ['scrapy-redis', 'scrapy', 'redis', 'hiredis']))}.\n"
    )


def slow_web(options: argparse.Namespace) -> None:
    each = sized(options, 40)
    pages = SLOW_HOSTS * each
    cpus = machine.two_cpus()
    with server.serve(tree.site(each), *cpus, hosts=SLOW_HOSTS, latency=LATENCY) as sites:
        job = tree_job(sites, settings={})
        trials = {
            "1 worker": partial(crews.rulecrawl, job, 1),
            "4 workers": partial(crews.rulecrawl, job, 4),
        }
        costs = race(trials, 1, SameRows(pages))
    title = f"{SLOW_HOSTS} hosts that answer in {LATENCY} s, {pages:,} pages, default settings"
    _print_gain(title, pages, {title: cost.seconds for title, cost in costs.items()})


def cores(options: argparse.Namespace) -> None:
    def with_workers(folder: Path) -> list[str | Path]:
        return [*RULECRAWL.command(folder), "--workers", "2"]

    pages, cpus = sized(options, 2000), machine.two_cpus()
    with server.serve(tree.site(pages, kilobytes=300), *cpus) as sites:
        job = tree_job(sites)
        trials = {
            "One process": partial(crawl, RULECRAWL.command, job, *cpus),
            "--workers 2": partial(crawl, with_workers, job, *cpus),
        }
        runs = race(trials, options.repeat, SameRows(pages))
    title = f"{pages:,} pages of 300 KB, on two CPUs shared with the server"
    _print_gain(title, pages, {title: each.seconds for title, each in runs.items()})


PARTS = {"tuned": tuned, "slow-web": slow_web, "cores": cores, "documented": documented}


def add_options(parser: argparse.ArgumentParser) -> None:
    add_part_options(parser, PARTS)
    add_repeat_option(parser)


def run(options: argparse.Namespace) -> None:
    with _on_two_cpus():
        run_parts(options, PARTS)


@contextmanager
def _on_two_cpus() -> Iterator[None]:
    """Every process started from here inherits them."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, machine.two_cpus())
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def _print_gain(title: str, pages: int, times: dict[str, float]) -> None:
    first = next(iter(times.values()))
    rows = [
        [who, f"{seconds:.2f}", f"{pages / seconds:,.0f}", f"{first / seconds:.2f}x"]
        for who, seconds in times.items()
    ]
    print_table(title, ["", "Seconds", "Pages a second", "Gain"], rows)
