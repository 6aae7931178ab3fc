"""Crawl speed beside Scrapy, Crawlee, Scrapling and a bare loop."""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import yaml

from benchmarks import machine
from benchmarks.crawl.lineup import CONTESTANTS, Contestant
from benchmarks.crawl.report import Result, print_report
from benchmarks.crawl.rows import difference, read_rows
from benchmarks.crawl.workloads import WORKLOADS, Workload
from benchmarks.environments import compile_bytecode, install_peers
from benchmarks.measure import Measurement, measure
from tests.support.nginx import NGINX, serve

REPEAT = 3


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat",
        type=_positive,
        metavar="N",
        help=f"runs to take the median of (default: {REPEAT}, but 1 for a slow peer)",
    )
    several = {"action": "extend", "nargs": "+", "help": "default: all"}
    parser.add_argument("--workload", choices=WORKLOADS, **several)
    parser.add_argument("--contestant", choices=CONTESTANTS, **several)


def run(options: argparse.Namespace) -> None:
    if not NGINX.exists():
        raise SystemExit(
            "nginx and the documentation sites are missing: run scripts/fetch-doc-sites"
        )
    contestants = [CONTESTANTS[name] for name in options.contestant or CONTESTANTS]
    repeats = {each: options.repeat or (1 if each.slow else REPEAT) for each in contestants}
    if any(contestant.is_peer for contestant in contestants):
        install_peers()
    for environment in {contestant.environment for contestant in contestants}:
        compile_bytecode(environment)
    print_report([_race(WORKLOADS[name], repeats) for name in options.workload or WORKLOADS])


def _race(workload: Workload, repeats: dict[Contestant, int]) -> Result:
    crawler_cpu, server_cpu = machine.two_cpus()
    runs: dict[Contestant, list[Measurement]] = {contestant: [] for contestant in repeats}
    # Taking turns spreads any drift in the machine's speed over everyone.
    turns = [each for turn in range(max(repeats.values())) for each in runs if turn < repeats[each]]
    expected: Counter[str] = Counter()
    folder = workload.folder()
    _read_into_page_cache(folder)
    with serve(folder, server_cpu) as site:
        for contestant in turns:
            measurement, rows = _crawl(contestant, workload.job(site), crawler_cpu)
            runs[contestant].append(measurement)
            who = f"{workload.title}: {contestant.title}"
            print(f"{who}: {measurement.seconds:.2f} s, {rows.total():,} rows", file=sys.stderr)
            expected = expected or rows
            if different := difference(expected, rows):
                raise SystemExit(f"{who}: the rows differ from the first run's.\n{different}")
            if not rows or workload.pages not in (None, rows.total()):
                raise SystemExit(f"{who}: there is not one row for each page of the site.")
    return Result(workload, expected.total(), runs)


def _crawl(contestant: Contestant, job: dict, cpu: int) -> tuple[Measurement, Counter[str]]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        text = json.dumps(job)
        (folder / "job.json").write_text(text)
        # By way of JSON, so that a list used twice does not become a YAML alias.
        (folder / "job.yaml").write_text(yaml.safe_dump(json.loads(text), sort_keys=False))
        return measure(contestant.command(folder), cpu), read_rows(folder)


def _read_into_page_cache(folder: Path) -> None:
    """Otherwise whoever goes first waits for the disk."""
    for file in folder.rglob("*.html"):
        file.read_bytes()


def _positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)
