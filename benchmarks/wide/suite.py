"""Start-up, Python handlers, HTTPS, gzip, large pages, a JSON API, many hosts and many links."""

import argparse
from functools import partial
from pathlib import Path

from benchmarks import machine
from benchmarks.crawl.lineup import RULECRAWL
from benchmarks.crawl.rows import SameRows
from benchmarks.crawl.trial import crawl, race
from benchmarks.crawl.workloads import shop_workload, tree_job
from benchmarks.environments import PROJECT
from benchmarks.measure import measure
from benchmarks.options import add_part_options, add_repeat_option, run_parts, sized
from benchmarks.sites.computed import server, tree
from benchmarks.table import print_table
from benchmarks.wide import api, pages
from benchmarks.wide.report import print_against_first
from tests.support import nginx

STARTS = 21
HOSTS = 1000
LATENCY = 0.05
# Seconds between requests to a host, and its pages. The last asks for about all of a CPU.
PACES = [(1.0, 15), (0.25, 40), (0.1, 60)]


def start_up(options: argparse.Namespace) -> None:
    commands = {
        'python -c "import asyncio"': [PROJECT / "bin/python", "-c", "import asyncio"],
        "rulecrawl --help": [PROJECT / "bin/rulecrawl", "--help"],
    }
    cpu, _ = machine.two_cpus()
    turns = [[measure(command, cpu) for command in commands.values()] for _ in range(STARTS)]
    medians = [sorted(runs)[STARTS // 2] for runs in zip(*turns, strict=True)]
    print_against_first("Start-up", dict(zip(commands, medians, strict=True)))


def handlers(options: argparse.Namespace) -> None:
    workload = shop_workload(options.quick)
    crawler_cpu, server_cpu = machine.two_cpus()
    with nginx.serve(workload.folder(), server_cpu) as site:
        by_rules = workload.job(site)
        by_handlers = by_rules | {
            "pages": {name: {"match": page["match"]} for name, page in by_rules["pages"].items()},
            "handlers": str(Path(__file__).with_name("shop_handlers.py")),
        }
        trials = {
            "Rules": partial(crawl, RULECRAWL.command, by_rules, crawler_cpu),
            "Python handlers": partial(crawl, RULECRAWL.command, by_handlers, crawler_cpu),
        }
        runs = race(trials, options.repeat, SameRows(workload.pages))
    print_against_first(f"The shop, {workload.pages:,} pages", runs)


def polite_hosts(options: argparse.Namespace) -> None:
    hosts = sized(options, HOSTS)
    print_table(
        f"{hosts:,} hosts that answer in {LATENCY} s",
        ["Delay", "Pages", "Least seconds allowed", "Seconds", "Share of allowed pace", "CPU busy"],
        [_polite_crawl(hosts, delay, each) for delay, each in PACES],
    )


def _polite_crawl(hosts: int, delay: float, each: int) -> list[str]:
    crawler_cpu, server_cpu = machine.two_cpus()
    with server.serve(tree.site(each), server_cpu, hosts=hosts, latency=LATENCY) as sites:
        job = tree_job(sites, {"fetch": {"delay": delay, "concurrency": hosts}})
        measurement, rows = crawl(RULECRAWL.command, job, crawler_cpu)
    SameRows(hosts * each).check(f"Delay {delay}", rows)
    # robots.txt comes first, so a delay comes before every page.
    least, seconds = each * delay + LATENCY, measurement.seconds
    if seconds < least:
        raise SystemExit(f"The crawl took {seconds:.2f} s, but its delays add up to {least:.2f} s.")
    shares = [f"{part / seconds:.0%}" for part in (least, measurement.cpu_seconds)]
    return [f"{delay} s", f"{hosts * each:,}", f"{least:.2f}", f"{seconds:.2f}", *shares]


PARTS = {
    "start-up": start_up,
    "handlers": handlers,
    "https": pages.https,
    "gzip": pages.compressed,
    "large": pages.large,
    "api": api.paged_json,
    "hosts": polite_hosts,
    "links": pages.many_links,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    add_part_options(parser, PARTS)
    add_repeat_option(parser)


def run(options: argparse.Namespace) -> None:
    run_parts(options, PARTS)
