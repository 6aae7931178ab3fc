"""Talks beside its ideal time, a large download's memory, the archive's cost, and replay."""

import argparse
import json
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from benchmarks import machine
from benchmarks.crawl.rows import difference, read_rows
from benchmarks.crawl.workloads import WORKLOADS
from benchmarks.environments import PROJECT, ROOT, compile_bytecode
from benchmarks.measure import Measurement, measure
from benchmarks.table import print_table
from examples.server import Reply, Request, serving
from examples.talks.catalogue import Catalogue
from examples.talks.website import Talks
from tests.support import nginx

LATENCY = 0.05
# As `per_host` in the example's job.
CONNECTIONS = 10


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--part", choices=PARTS, action="extend", nargs="+", help="default: all")
    parser.add_argument("--talks", type=int, default=2000, metavar="N", help="default: 2000")
    parser.add_argument("--megabytes", type=int, default=2000, metavar="N", help="default: 2000")
    parser.add_argument("--repeat", type=int, default=3, metavar="N", help="shop runs (default: 3)")


def run(options: argparse.Namespace) -> None:
    parts = options.part or list(PARTS)
    if parts != ["talks"] and not nginx.NGINX.exists():
        raise SystemExit("nginx is missing: run scripts/fetch-doc-sites")
    compile_bytecode(PROJECT)
    for name in parts:
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[name](options, Path(scratch))


def _talks(options: argparse.Namespace, scratch: Path) -> None:
    catalogue = Catalogue(options.talks)
    website, requests = Talks(catalogue), []

    def slow(request: Request) -> Reply | None:
        due = time.monotonic() + LATENCY
        requests.append(request.path)
        reply = website(request)
        time.sleep(max(0.0, due - time.monotonic()))
        return reply

    crawler_cpu, server_cpu = machine.two_cpus()
    with _on_cpu(server_cpu), serving(slow) as site:
        job = ROOT / "examples/talks/talks.yaml"
        seconds = _rulecrawl("run", job, scratch, crawler_cpu, "--var", f"site={site}").seconds
    talks = _lines(scratch / "out.talks.jsonl")
    joined = {talk["id"] for talk in talks if talk["post_url"]}
    if len(talks) != len(catalogue.talks) or joined != set(catalogue.about.values()):
        raise SystemExit("Talks: the records are not those of the site.")
    ideal = len(requests) * LATENCY / CONNECTIONS
    figures = f"{len(requests):,}", f"{ideal:.2f}", f"{seconds:.2f}", f"{seconds / ideal:.2f}x"
    print_table(
        f"Talks, with {LATENCY * 1000:.0f} ms of latency and {CONNECTIONS} connections",
        ["Talks", "Requests", "Ideal, s", "Measured, s", "To the ideal"],
        [[f"{len(talks):,}", *figures]],
    )


def _download(options: argparse.Namespace, scratch: Path) -> None:
    folder, job = scratch / "site", scratch / "job.json"
    folder.mkdir()
    (folder / "index.html").write_text('<a href="large.bin">file</a>')
    fields = {"file": {"css": "a", "attr": "href", "download": True}}
    crawler_cpu, server_cpu = machine.two_cpus()
    runs = {}
    with nginx.serve(folder, server_cpu) as site:
        job.write_text(json.dumps({"start": site, "pages": {"page": {"fields": fields}}}))
        for megabytes in (1, options.megabytes):
            with (folder / "large.bin").open("wb") as file:
                file.truncate(megabytes * 10**6)
            runs[megabytes] = _rulecrawl("run", job, scratch, crawler_cpu, "--fresh")
            [row] = _lines(scratch / "out.jsonl")
            if Path(row["file"]).stat().st_size != megabytes * 10**6:
                raise SystemExit("Download: the file is not whole.")
    print_table(
        "One download",
        ["File, MB", "Seconds", "Peak memory, MB", "To the small file's"],
        [
            [f"{size:,}", f"{seconds:.2f}", f"{peak:.0f}", f"{peak / runs[1].megabytes:.2f}x"]
            for size, (seconds, peak, _) in runs.items()
        ],
    )


def _archive(options: argparse.Namespace, scratch: Path) -> None:
    shop, job = WORKLOADS["shop"], scratch / "job.json"
    steps = {
        "Crawl, no archive": ("run", False),
        "Crawl, with the archive": ("run", True),
        "Replay of that crawl": ("replay", True),
    }
    times: dict[str, list[float]] = {title: [] for title in steps}
    crawler_cpu, server_cpu = machine.two_cpus()
    expected = None
    with nginx.serve(shop.folder(), server_cpu) as site:
        # The first round only fills the page cache.
        for title in [next(iter(steps)), *list(steps) * options.repeat]:
            command, archive = steps[title]
            job.write_text(json.dumps(shop.job(site) | {"archive": archive}))
            if command == "run":
                shutil.rmtree(scratch / "crawl", ignore_errors=True)
            seconds = _rulecrawl(command, job, scratch, crawler_cpu).seconds
            rows = read_rows(scratch)
            if expected is None:
                expected = rows
                continue
            if (different := difference(expected, rows)) or rows.total() != shop.pages:
                raise SystemExit(f"{title}: the rows are not those of the site.\n{different}")
            times[title].append(seconds)
    medians = {title: median(seconds) for title, seconds in times.items()}
    bare, archived, _ = medians.values()
    print_table(
        f"The archive, on the shop's {shop.pages:,} pages and one core",
        ["Run", "Seconds", "To no archive", "To the archiving crawl"],
        [[t, f"{s:.2f}", f"{s / bare:.2f}x", f"{s / archived:.2f}x"] for t, s in medians.items()],
    )


def _rulecrawl(command: str, job: Path, scratch: Path, cpu: int, *more: str) -> Measurement:
    places = "--dir", scratch / "crawl", "-o", scratch / "out.jsonl"
    return measure([PROJECT / "bin/rulecrawl", command, job, *places, *more], cpu)


def _lines(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


@contextmanager
def _on_cpu(cpu: int) -> Iterator[None]:
    """Threads that start meanwhile stay on that CPU."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {cpu})
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


PARTS = {"talks": _talks, "download": _download, "archive": _archive}
