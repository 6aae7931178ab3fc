"""A site's bad night never costs good data, and caution never freezes a table.

Each seed makes a site, a job and a story of nights, and an oracle judges the records after each.
RULECRAWL_NIGHTS sets the seeds: a count such as 1000, or a range such as 17..17.
"""

import asyncio
import contextlib
import os
import random
import signal
import sqlite3
from collections import Counter

import pytest

from rulecrawl import Crawler
from rulecrawl.export.targets import Target
from tests.support.nights.design import TABLE, Design
from tests.support.nights.evidence import Evidence, Memory
from tests.support.nights.oracle import Oracle
from tests.support.nights.shop import Shop
from tests.support.nights.story import Story

pytestmark = pytest.mark.usefixtures("quick_retries")

NIGHTS = 6
# One seed in so many is killed as a process, and accepts by the command line.
COMMAND_LINE_EVERY = 10
DATABASE = "out.sqlite"


# An item on two shelves whose page fails, one that slips by after a bad night, and listings that
# robots.txt cuts short.
RARE_SEEDS = 50, 216, 277, 333, 489


def seeds():
    first, is_range, last = os.environ.get("RULECRAWL_NIGHTS", "40").partition("..")
    return range(int(first), int(last) + 1) if is_range else range(int(first))


@pytest.mark.parametrize("seed", sorted({*seeds(), *RARE_SEEDS}))
def test_records_follow_the_evidence(seed, serve, project):
    with Nights(seed, serve({}), project) as nights:
        for number in range(1, NIGHTS + 1):
            odds_of_health = {1: 0.8, NIGHTS: 1}.get(number, 0.25)
            nights.live_through(number, healthy=nights.chance.random() < odds_of_health)


@pytest.mark.parametrize("seed", seeds()[::5])
def test_a_healthy_site_with_modest_change_is_followed_exactly(seed, serve, project):
    with Nights(seed, serve({}), project) as nights:
        for number in range(1, NIGHTS):
            nights.live_through(number, healthy=True, modest=True)


class Nights:
    """A user who runs one job every night. Any failure inside it carries the job and the story."""

    def __init__(self, seed, site, project):
        self.seed, self.site, self.project = seed, site, project
        self.chance = random.Random(seed)
        self.design = Design.random(self.chance)
        shop = Shop(self.design, self.chance)
        self.memory = Memory(shop)
        self.story = Story(shop, self.memory, self.chance)
        self.by_command = seed % COMMAND_LINE_EVERY == 1
        self.records = []
        self.last_night_was_bad = False

    def __enter__(self):
        return self

    def __exit__(self, kind, error, trace):
        if error:
            job = self.project.job.read_text("utf-8")
            again = f"To run this seed alone: RULECRAWL_NIGHTS={self.seed}..{self.seed}"
            error.add_note("\n".join(["", again, str(self.design), job, *self.story.lines]))

    def live_through(self, number, healthy, modest=False):
        web = self.story.night(number, healthy, modest)
        # All is drawn before the crawl, so that its timing cannot change the story.
        kill_at = self.chance.randint(1, 40 if self.design.has_details else 8)
        kills = self.chance.random() < 0.25 or (self.by_command and number == 3)
        accepts = self.chance.random() < (0.8 if web.healthy else 0.4) or number == NIGHTS

        self.site.pages = {"/robots.txt": web.robots, "*": web.answer}
        self.project.write(**self.design.job(self.site.url))
        report = self.run_with_kill(web, kill_at, number) if kills else self.run()
        before, self.records = self.records, self.read_records()
        self.story.tell(f"=> exit status {report.exit_status}, {len(self.records)} records")

        evidence = Evidence(web)
        expect_none(Oracle(self.memory, evidence, before, self.records).faults(report))
        # A run that got no rows leaves an earlier export alone.
        if report.exit_status != 1:
            self.check_database()

        held = report.held
        if held and accepts and not web.misleading:
            self.accept()
            expect_none(Oracle(self.memory, evidence, before, self.records).records_stay())
            held = []
        if web.healthy and not held:
            expect_none(f"still marked: {record}" for record in self.records if record["_stale"])
            if self.last_night_was_bad or report.held:
                self.check_against_fresh_crawl(number)
        self.memory.learn(evidence, held)
        self.last_night_was_bad = bool(held) or not web.healthy

    def crawler(self, **options):
        return Crawler.from_file(self.project.job, **options)

    def output(self):
        return Target(self.project.folder / DATABASE, meta=True)

    def run(self):
        return self.crawler().run(self.output())

    def run_with_kill(self, web, moment, number):
        """Stop the run at a request, if it makes that many, and run the job again."""
        if self.by_command and number == 3:
            self.kill_process(web, moment)
        elif report := asyncio.run(self.cancel_task(web, moment)):
            return report
        web.on_request = lambda _: None
        self.story.tell(f"the run is killed after {web.requests} requests, and resumed")
        return self.run()

    async def cancel_task(self, web, moment):
        loop = asyncio.get_running_loop()
        task = asyncio.create_task(self.crawler().arun(self.output()))
        web.on_request = lambda _: web.requests == moment and loop.call_soon_threadsafe(task.cancel)
        try:
            await asyncio.wait([task])
        finally:
            web.on_request = lambda _: None
        return None if task.cancelled() else task.result()

    def kill_process(self, web, moment):
        ahead = Evidence(web)
        details = {number for _, number in ahead.seen} if self.design.has_details else ()
        moment = min(moment, len(ahead.listings) + len(details))
        # The process has the real waits between attempts, so it dies at the first refusal.
        with self.project.start("run", "job.yaml", "-o", DATABASE, "--meta") as run:
            web.on_request = lambda path: (
                (web.requests >= moment or web.refuses(path)) and run.kill()
            )
            message = run.stderr.read()
        assert run.returncode == -signal.SIGKILL or not web.requests, message

    def accept(self):
        self.story.tell("the user accepts")
        if self.by_command:
            done = self.project.cli("accept", "job.yaml")
            assert done.returncode in (0, 3), done.stderr
            self.crawler().export(self.project.folder / DATABASE, meta=True)
        else:
            self.crawler().accept(self.output())
        assert {held.cause for held in self.crawler().status().held} <= {"failed"}
        self.records = self.read_records()
        self.check_database()

    def read_records(self):
        """The records with `_stale`, and without the other columns that `meta` adds."""
        path = self.project.folder / "records.jsonl"
        path.write_bytes(b"")
        self.crawler().export(path, meta=True)
        return [
            {name: value for name, value in line.items() if name[0] != "_"}
            | {"_stale": line["_stale"]}
            for line in self.project.lines(path.name)
        ]

    def check_database(self):
        columns = [*self.design.columns.values(), "_stale"]
        with contextlib.closing(sqlite3.connect(self.project.folder / DATABASE)) as database:
            database.row_factory = sqlite3.Row
            rows = [dict(row) for row in database.execute(f"SELECT * FROM {TABLE}")]
        expect_none(differences(self.records, rows, columns, "the database"))

    def check_against_fresh_crawl(self, number):
        fresh = self.crawler(dir=self.project.folder / f"fresh-{number}")
        assert fresh.run().exit_status == 0
        records = list(fresh.records())
        columns = sorted({name for record in records + self.records for name in record})
        columns.remove("_stale")
        expect_none(differences(self.records, records, columns, "a fresh crawl"))


def differences(records, others, columns, name):
    ours, theirs = (
        Counter(tuple((column, row.get(column)) for column in columns) for row in rows)
        for rows in (records, others)
    )
    yield from (f"not in {name}: {dict(row)}" for row in ours - theirs)
    yield from (f"only in {name}: {dict(row)}" for row in theirs - ours)


def expect_none(faults):
    if faults := list(faults):
        shown = "\n".join(faults[:12])
        raise AssertionError(f"{shown}\n({len(faults)} in all)")
