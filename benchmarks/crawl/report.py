"""The crawl suite's tables."""

import subprocess
from statistics import median
from typing import NamedTuple

from benchmarks import machine
from benchmarks.chart import bar_chart
from benchmarks.crawl.lineup import RULECRAWL, Contestant
from benchmarks.crawl.workloads import CONNECTIONS, Workload
from benchmarks.environments import PEERS, PROJECT, versions
from benchmarks.measure import Measurement
from benchmarks.table import print_table
from tests.support.nginx import NGINX

CONDITIONS = f"Whole process on one CPU, nginx on another, {CONNECTIONS} connections, same rows."


class Result(NamedTuple):
    workload: Workload
    pages: int
    runs: dict[Contestant, list[Measurement]]

    def seconds(self, contestant: Contestant) -> float:
        return median(run.seconds for run in self.runs[contestant])

    def megabytes(self, contestant: Contestant) -> float:
        return median(run.megabytes for run in self.runs[contestant])


def print_report(results: list[Result]) -> None:
    contestants = results[0].runs
    titles = [result.workload.title for result in results]
    seconds = [
        [
            each.title,
            _run_counts(each, results),
            *(f"{result.seconds(each):.2f}" for result in results),
        ]
        for each in contestants
    ]
    peers = [each for each in contestants if each.is_peer]
    if peers and RULECRAWL in contestants:
        ratios = [min(map(result.seconds, peers)) / result.seconds(RULECRAWL) for result in results]
        seconds.append(["Fastest peer / rulecrawl", "", *(f"{ratio:.2f}x" for ratio in ratios)])
    pages = ["Pages", "", *(f"{result.pages:,}" for result in results)]
    print_table("Crawl time in seconds, median", ["", "Runs", *titles], [pages, *seconds])

    megabytes = [
        [each.title, *(f"{result.megabytes(each):.0f}" for result in results)]
        for each in contestants
    ]
    print_table("Peak RSS in MB, median", ["", *titles], megabytes)
    print(f"{CONDITIONS}\n")
    print(f"Hardware: {machine.describe()}.\n")
    print(f"Versions: {', '.join(_versions())}.\n")


def chart(results: list[Result]) -> str:
    panels = {
        f"{result.workload.title}, {result.pages:,} pages": {
            each.title: result.pages / result.seconds(each) for each in result.runs
        }
        for result in results
    }
    notes = [CONDITIONS, f"{machine.describe()}."]
    return bar_chart("Pages a second (longer is faster)", panels, RULECRAWL.title, notes)


def _run_counts(contestant: Contestant, results: list[Result]) -> str:
    counts = sorted({len(result.runs[contestant]) for result in results})
    return " or ".join(map(str, counts))


def _versions() -> list[str]:
    nginx = subprocess.check_output([NGINX, "-v"], stderr=subprocess.STDOUT, text=True)
    return [
        *versions(PROJECT, ["rulecrawl", "httptools", "turbohtml", "uvloop"]),
        *(f"{found} (the floor's)" for found in versions(PROJECT, ["aiohttp"])),
        *versions(PEERS, ["scrapy", "crawlee", "scrapling", "frostwork", "lxml"]),
        f"nginx {nginx.rpartition('/')[2].strip()}",
    ]
