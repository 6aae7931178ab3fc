"""A paged JSON API with many rows a page, beside a bare loop."""

import argparse
import multiprocessing
from collections import Counter
from functools import partial

from benchmarks import machine
from benchmarks.crawl.lineup import CONTESTANTS, RULECRAWL, Contestant
from benchmarks.crawl.rows import SameRows, read_rows
from benchmarks.crawl.trial import job_folder, race
from benchmarks.crawl.workloads import SETTINGS
from benchmarks.environments import PROJECT
from benchmarks.measure import Measurement, measure
from benchmarks.options import sized
from benchmarks.sites.computed import api, server
from benchmarks.wide.report import print_against_first

FLOOR = Contestant(CONTESTANTS["floor"].title, PROJECT, "api_floor")
RULES = {
    "format": "json",
    "each": "orders",
    "fields": {field: field for field in api.FIELDS},
    "paginate": {"next": "next"},
}
# The rules, and the number of passes, of which the last is timed.
CASES = {
    "no key": (RULES, 1),
    "keyed": (RULES | {"key": "id"}, 1),
    "keyed, a second pass in which a tenth changed": (RULES | {"key": "id"}, 2),
}


def paged_json(options: argparse.Namespace) -> None:
    pages = sized(options, 100)
    rows = pages * api.ROWS_PER_PAGE
    editions = [api.edition(pages, second) for second in (False, True)]
    edition = multiprocessing.RawValue("i")
    crawler_cpu, server_cpu = machine.two_cpus()

    def last_pass(who: Contestant, job: dict, passes: int) -> tuple[Measurement, Counter[str]]:
        with job_folder(job) as folder:
            for number in range(passes):
                edition.value = number
                measurement = measure(who.command(folder), crawler_cpu)
            return measurement, read_rows(folder)

    def page(path: str) -> bytes | None:
        return editions[edition.value].get(path)

    with server.serve(page, server_cpu, headers=api.HEADERS) as [site]:
        for case, (rules, passes) in CASES.items():
            job = {"start": site + api.START, **SETTINGS, "pages": {"orders": rules}}
            trials = {who.title: partial(last_pass, who, job, passes) for who in (FLOOR, RULECRAWL)}
            runs = race(trials, options.repeat, SameRows(rows))
            print_against_first(f"A JSON API of {rows:,} rows in {pages} pages, {case}", runs)
