"""Time a page and memory up to a million pages, and resuming with a million URLs queued."""

import argparse
import json
import multiprocessing
import os
import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks import machine
from benchmarks.crawl.lineup import RULECRAWL
from benchmarks.crawl.trial import job_folder
from benchmarks.crawl.workloads import EVERY_LINK, SETTINGS, tree_job
from benchmarks.environments import PROJECT
from benchmarks.measure import Measurement, measure
from benchmarks.options import add_part_options, run_parts, sized
from benchmarks.sites import hubs
from benchmarks.sites.computed import server, tree
from benchmarks.table import print_table

# Breadth first, every hub has been read and committed long before this many other pages.
PAGES_BEFORE_KILL = 5000
HUB_RULES = {"hub": {"fields": {"title": {"css": "title"}}, "follow": EVERY_LINK}}


def growth(options: argparse.Namespace) -> None:
    small, large = sized(options, 100_000), sized(options, 1_000_000)
    runs = {pages: _crawl_tree(pages) for pages in (small, large)}
    pace = runs[small].seconds / small
    rows = [
        [
            f"{pages:,}",
            f"{run.seconds:.1f}",
            f"{run.seconds / pages * 1e6:.0f}",
            f"{run.seconds / pages / pace - 1:+.0%}",
            f"{run.cpu_seconds / pages * 1e6:.0f}",
            f"{run.megabytes:.0f}",
        ]
        for pages, run in runs.items()
    ]
    header = ["Pages", "Seconds", "µs a page", "Growth", "CPU µs a page", "Peak RSS in MB"]
    print_table("Pages of 2 KB, crawled and exported", header, rows)


def _crawl_tree(pages: int) -> Measurement:
    crawler_cpu, server_cpu = machine.two_cpus()
    with server.serve(tree.site(pages), server_cpu) as sites, job_folder(tree_job(sites)) as folder:
        measurement = measure(RULECRAWL.command(folder), crawler_cpu)
        with (folder / "out.jsonl").open("rb") as lines:
            numbers = sorted(int(json.loads(line)["heading"].split()[1]) for line in lines)
    if numbers != list(range(pages)):
        raise SystemExit(f"The {len(numbers):,} rows are not one for each of {pages:,} pages.")
    return measurement


def resume(options: argparse.Namespace) -> None:
    bodies = {f"/{path}": html.encode() for path, html in hubs.pages()}
    items_served = multiprocessing.RawValue("i")

    def page(path: str) -> bytes | None:
        if not path.startswith("/catalogue/"):
            return bodies.get(path)
        items_served.value += 1
        return b"<!DOCTYPE html><title>Item</title>"

    def crawl_and_kill(folder: Path) -> list[str]:
        items_served.value, start, figures = 0, time.perf_counter(), []
        with _crawling(folder) as process:
            for count in (1, PAGES_BEFORE_KILL):
                while items_served.value < count:
                    if process.poll() is not None:
                        raise SystemExit(f"The crawl ended early:\n{(folder / 'log').read_text()}")
                    time.sleep(0.005)
                figures.append(f"{time.perf_counter() - start:.2f}")
            figures.append(f"{_peak_megabytes(process):.0f}")
        status = ["status", folder / "job.yaml", "--dir", folder / "crawl", "--json"]
        found = json.loads(subprocess.check_output([PROJECT / "bin/rulecrawl", *status]))["found"]
        if found != hubs.URLS:
            raise SystemExit(f"The site has {hubs.URLS:,} URLs, but rulecrawl found {found:,}.")
        return figures

    with (
        server.serve(page, machine.two_cpus()[1]) as [site],
        job_folder({"start": site + hubs.START, **SETTINGS, "pages": HUB_RULES}) as folder,
    ):
        rows = [[run, *crawl_and_kill(folder)] for run in ("Finding them", "Resumed after kill -9")]
    header = ["", "Seconds to the first item", f"To item {PAGES_BEFORE_KILL:,}", "Peak RSS in MB"]
    print_table(f"{hubs.URLS:,} URLs queued", header, rows)


@contextmanager
def _crawling(folder: Path) -> Iterator[subprocess.Popen]:
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(RULECRAWL.command(folder), stderr=log) as process,
    ):
        try:
            os.sched_setaffinity(process.pid, {machine.two_cpus()[0]})
            yield process
        finally:
            process.kill()


def _peak_megabytes(process: subprocess.Popen) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024 / 1e6


PARTS = {"growth": growth, "resume": resume}


def add_options(parser: argparse.ArgumentParser) -> None:
    add_part_options(parser, PARTS)


def run(options: argparse.Namespace) -> None:
    run_parts(options, PARTS)
