"""A type checker knows the public API well enough to catch a user's slips."""

import re
import subprocess
import sys

import msgspec

from rulecrawl.api.keywords import JobKeys
from rulecrawl.job.spec import JobSpec

PROGRAM = """\
from typing import assert_type

from rulecrawl import Change, Crawler, Hit, Mission, Page, RecordStore, Report

crawler = Crawler([Mission("http://a.test/", page="list")], order="dfs")
Crawler("http://a.test/", ordr="dfs")  # wrong
Crawler("http://a.test/", order="random")  # wrong
Mission("http://a.test/", kind="file")  # wrong


@crawler.page("list")
def listing(page: Page) -> None:
    assert_type(page.css("h1"), str | None)
    assert_type(page.css("li", many=True), list[str])
    page.follow("next", page="list")
    page.follow("next", pgae="list")  # wrong
    page.mission.paging  # wrong


@crawler.on_record("list")
def changed(change: Change, store: RecordStore) -> None:
    assert_type(change.created, bool)


assert_type(crawler.run(), Report)
assert_type(crawler.search("tea")[0], Hit)
crawler.export("teas.csv", changed=True)
crawler.export("teas.csv", chnged=True)  # wrong
"""


def test_mypy_rejects_exactly_the_wrong_lines(tmp_path):
    (tmp_path / "program.py").write_text(PROGRAM)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "program.py"]
    said = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    wrong = {number for number, line in enumerate(PROGRAM.splitlines(), 1) if "# wrong" in line}
    assert set(map(int, re.findall(r"program.py:(\d+): error", said))) == wrong, said


def test_the_crawlers_keywords_are_the_keys_of_a_job():
    keys = {field.encode_name for field in msgspec.structs.fields(JobSpec)}
    assert set(JobKeys.__annotations__) == keys - {"start"}
