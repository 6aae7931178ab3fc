"""Crawl speed beside Scrapy, Crawlee, Scrapling and a bare loop."""

import argparse
import sys
from pathlib import Path

from benchmarks import machine
from benchmarks.crawl.lineup import CONTESTANTS, Contestant
from benchmarks.crawl.report import Result, chart, print_report
from benchmarks.crawl.rows import SameRows
from benchmarks.crawl.trial import crawl
from benchmarks.crawl.workloads import WORKLOADS, Workload
from benchmarks.environments import ROOT, compile_bytecode, install_peers
from benchmarks.measure import Measurement
from benchmarks.options import add_repeat_option
from tests.support.nginx import NGINX, serve

# A peer that takes this many times as long as another is not worth the minutes of a repeat.
FAR_BEHIND = 1.5


def add_options(parser: argparse.ArgumentParser) -> None:
    add_repeat_option(parser)
    several = {"action": "extend", "nargs": "+", "help": "default: all"}
    parser.add_argument("--workload", choices=WORKLOADS, **several)
    parser.add_argument("--contestant", choices=CONTESTANTS, **several)
    parser.add_argument(
        "--chart",
        nargs="?",
        type=Path,
        const=ROOT / "docs/speed.svg",
        metavar="FILE",
        help="also draw the figures (default FILE: docs/speed.svg)",
    )


def run(options: argparse.Namespace) -> None:
    if not NGINX.exists():
        raise SystemExit(
            "nginx and the documentation sites are missing: run scripts/fetch-doc-sites"
        )
    contestants = [CONTESTANTS[name] for name in options.contestant or CONTESTANTS]
    workloads = [WORKLOADS[name] for name in options.workload or WORKLOADS]
    if any(contestant.is_peer for contestant in contestants):
        install_peers()
    for environment in {contestant.environment for contestant in contestants}:
        compile_bytecode(environment)
    results = [_race(workload, contestants, options.repeat) for workload in workloads]
    print_report(results)
    if options.chart:
        options.chart.write_text(chart(results), "utf-8")


def _race(workload: Workload, contestants: list[Contestant], repeat: int) -> Result:
    crawler_cpu, server_cpu = machine.two_cpus()
    runs: dict[Contestant, list[Measurement]] = {contestant: [] for contestant in contestants}
    same = SameRows(workload.pages)
    folder = workload.folder()
    _read_into_page_cache(folder)
    with serve(folder, server_cpu) as site:
        # Taking turns spreads any drift in the machine's speed over everyone.
        for contestant in contestants * repeat:
            if _is_far_behind(contestant, runs):
                continue
            measurement, rows = crawl(contestant.command, workload.job(site), crawler_cpu)
            runs[contestant].append(measurement)
            who = f"{workload.title}: {contestant.title}"
            times = f"{measurement.seconds:.2f} s ({measurement.cpu_seconds:.2f} s of CPU)"
            print(f"{who}: {times}, {rows.total():,} rows", file=sys.stderr)
            same.check(who, rows)
    return Result(workload, same.rows.total(), runs)


def _is_far_behind(contestant: Contestant, runs: dict[Contestant, list[Measurement]]) -> bool:
    best = {each: min(runs[each]).seconds for each in runs if each.is_peer and runs[each]}
    return contestant in best and best[contestant] > FAR_BEHIND * min(best.values())


def _read_into_page_cache(folder: Path) -> None:
    """Otherwise whoever goes first waits for the disk."""
    for file in folder.rglob("*.html"):
        file.read_bytes()
