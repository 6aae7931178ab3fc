"""A user's folder: a job file, and the command line or the Python API run on it."""

import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import yaml

from rulecrawl import Crawler, Report

TITLES = {"page": {"fields": {"title": "h1"}, "follow": ["a"]}}


@dataclass
class Crawl:
    report: Report
    rows: list
    crawler: Crawler

    @property
    def titles(self):
        return sorted(row["title"] for row in self.rows)

    @property
    def causes(self):
        return {c.reason.value: c.count for c in self.report.failures + self.report.skips}

    @property
    def held(self):
        return {held.cause.value: held.records for held in self.report.held}

    @property
    def problems(self):
        return {(p.problem.value, p.rule): p.count for p in self.report.problems}


class Project:
    """`run_options` are as in Crawler.run: {"workers": 2} or {"redis": URL}."""

    def __init__(self, folder: Path, **run_options):
        self.folder = folder
        self.run_options = run_options
        self.job = folder / "job.yaml"

    def write(self, start, pages=TITLES, fetch=None, **keys):
        job = {"start": start, "pages": pages, "fetch": {"delay": 0, **(fetch or {})}, **keys}
        self.job.write_text(yaml.safe_dump(job, sort_keys=False, allow_unicode=True), "utf-8")

    def crawl(self, *job, **keys):
        """Write the job, if one is given, and run it."""
        if job:
            self.write(*job, **keys)
        crawler = Crawler.from_file(self.job)
        return Crawl(crawler.run(**self.run_options), list(crawler.records()), crawler)

    def command(self, *arguments):
        if arguments[:1] in (("run",), ("retry",), ("replay",)):
            arguments += tuple(f"--{name}={value}" for name, value in self.run_options.items())
        return [sys.executable, "-m", "rulecrawl", *map(str, arguments)]

    def cli(self, *arguments, env=None):
        return subprocess.run(
            self.command(*arguments),
            cwd=self.folder,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
            timeout=100,
        )

    def start(self, *arguments):
        return subprocess.Popen(
            self.command(*arguments), cwd=self.folder, stderr=subprocess.PIPE, encoding="utf-8"
        )

    def lines(self, name="out.jsonl"):
        return [json.loads(line) for line in (self.folder / name).read_bytes().splitlines()]

    def files_with(self, text):
        files = (path for path in self.folder.rglob("*") if path.is_file() and path != self.job)
        return [path.name for path in files if text.encode() in path.read_bytes()]


def wait_until(condition, seconds=30):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.002)
