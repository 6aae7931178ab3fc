"""rulecrawl's peak memory with a million URLs queued."""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import yaml

from benchmarks import machine
from benchmarks.crawl.lineup import RULECRAWL
from benchmarks.crawl.workloads import EVERY_LINK, SETTINGS
from benchmarks.environments import PROJECT, compile_bytecode
from benchmarks.measure import measure
from benchmarks.sites import hubs
from benchmarks.sites.on_disk import folder_of
from benchmarks.table import print_table
from tests.support.nginx import serve


def add_options(parser: argparse.ArgumentParser) -> None:
    """This suite has none."""


def run(options: argparse.Namespace) -> None:
    compile_bytecode(PROJECT)
    crawler_cpu, server_cpu = machine.two_cpus()
    with serve(folder_of(hubs), server_cpu) as site, tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        job = folder / "job.yaml"
        job.write_text(yaml.safe_dump(_job(site), sort_keys=False))
        seconds, megabytes, _ = measure(RULECRAWL.command(folder), crawler_cpu)
        status = [PROJECT / "bin/rulecrawl", "status", job, "--dir", folder / "crawl", "--json"]
        found = json.loads(subprocess.check_output(status))["found"]
    print_table(
        "A million URLs queued",
        ["", "URLs found", "Peak RSS in MB", "Seconds"],
        [["rulecrawl", f"{found:,}", f"{megabytes:.0f}", f"{seconds:.1f}"]],
    )
    print(f"Hardware: {machine.describe()}.\n")
    if found != hubs.URLS:
        raise SystemExit(f"The site links to {hubs.URLS:,} URLs, but rulecrawl found {found:,}.")


def _job(site: str) -> dict:
    return {
        "start": site + hubs.START,
        **SETTINGS,
        # Breadth first, this reads every hub and leaves nearly all their links in the queue.
        "max_pages": hubs.HUBS + 20,
        "pages": {"hub": {"fields": {"title": {"css": "title"}}, "follow": EVERY_LINK}},
    }
