"""A crawl folder of each released format opens whole. Never write an existing one again.

Each holds a finished pass, and a second that was killed half-way. To add the present format:
python -m tests.store.test_formats
"""

import json
import os
import shutil
import sqlite3
import tempfile
import threading
from contextlib import closing
from pathlib import Path

import pytest

from rulecrawl.store.folder import DATABASE, SCHEMA_VERSION
from tests.support.project import Project, wait_until
from tests.support.site import Reply, Site

FORMATS = Path(__file__).with_name("formats")
EVERYTHING = "export", "job.yaml", "-o", "-", "--all", "--history", "--meta"


def shop(prices):
    def reply(request):
        path = request.path.removeprefix("http://shop.example")
        if path.startswith("/list"):
            numbers = list(prices)[2 * int(request.query["p"]) - 2 :][:2]
            items = "".join(f'<li><b>绿茶</b><a href="/tea/{n}"></a>' for n in numbers)
            return Reply(f"<ul>{items}</ul>", headers={"Set-Cookie": "visit=1"})
        if path.startswith("/tea/"):
            return f'<h1>龙井 {path[5:]}</h1><p>¥{prices[int(path[5:])]}</p><img src="/a.png">'
        return Reply(b"\x89PNG", type="image/png") if path == "/a.png" else 404

    return reply


FIRST, SECOND = {1: 10, 2: 20, 3: 30, 4: 40}, {1: 11, 2: 20, 3: 33, 5: 50}


def project_in(folder):
    for name in ("job.yaml", "hooks.py"):
        shutil.copy(FORMATS / name, folder)
    return Project(Path(folder))


def everything(project):
    return project.cli(*EVERYTHING).stdout.replace(str(project.folder.resolve()), ".")


@pytest.fixture(params=range(1, SCHEMA_VERSION + 1))
def stored(request, tmp_path):
    shutil.copytree(FORMATS / str(request.param), tmp_path / "job.crawl")
    return project_in(tmp_path)


def test_it_gives_every_record_and_version_that_it_held(stored):
    saved = stored.lines("job.crawl/records.jsonl")
    now = map(json.loads, everything(stored).splitlines())
    assert list(now) == [{"_stale": False} | record for record in saved]
    status = json.loads(stored.cli("status", "job.yaml", "--json").stdout)
    assert (status["pass_number"], status["finished"], status["tables"]["tea"]) == (2, False, 4)
    assert len(stored.cli("search", "job.yaml", "龙井", "--json").stdout.splitlines()) == 4


def test_it_resumes_where_it_stopped_and_replays(stored, serve, monkeypatch):
    site = serve({"*": shop(SECOND)})
    monkeypatch.setenv("PROXY", site.url)
    crawler = stored.crawl().crawler
    teas = [request for request in site.log if "/tea/" in request.path or "list" in request.path]
    assert [(r.path[-1], r.headers["Cookie"]) for r in teas] == [("3", "visit=1"), ("5", "visit=1")]
    for _ in range(2):
        assert [tea["price"] for tea in crawler.records("tea")] == [11, 20, 33, 50]
        assert {Path(tea["photo"]).read_bytes() for tea in crawler.records("tea")} == {b"\x89PNG"}
        assert list(crawler.records("totals")) == [{"name": "teas", "count": 5}]
        assert crawler.run(mode="replay").exit_status == 0


def test_what_it_held_is_safe_from_the_next_bad_night(stored, serve, monkeypatch):
    site = serve({"*": shop(SECOND), "http://shop.example/tea/3": "<p>Not so fast"})
    monkeypatch.setenv("PROXY", site.url)
    monkeypatch.setattr("rulecrawl.frontier.endings.backoff", lambda *_: 0.01)
    result = stored.crawl()
    assert sorted(tea["price"] for tea in result.crawler.records("tea")) == [11, 20, 30, 50]
    assert (result.report.exit_status, result.held) == (3, {"failed": 1})


@pytest.mark.parametrize("command", ["run", "status"])
def test_a_folder_from_a_newer_version_is_refused_and_left_alone(stored, command):
    path = stored.folder / "job.crawl" / DATABASE
    with closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA user_version = {SCHEMA_VERSION + 1}")
    before = path.read_bytes()
    result = stored.cli(command, "job.yaml", env={"PROXY": "http://127.0.0.1:1"})
    assert (result.returncode, "newer rulecrawl" in result.stderr) == (1, True)
    assert path.read_bytes() == before


def write_present_format(project):
    site = Site({"*": shop(FIRST)})
    os.environ["PROXY"] = site.url
    crawler = project.crawl().crawler
    site.pages = {
        "*": shop(SECOND),
        "http://shop.example/tea/3": lambda _: threading.Event().wait(),
    }
    with project.start("run", "job.yaml") as run:
        wait_until(lambda: (crawler.status().pass_number, crawler.status().done) == (2, 5))
        run.kill()
    with closing(sqlite3.connect(crawler.dir / DATABASE)) as db:
        db.execute("VACUUM")
    (crawler.dir / "records.jsonl").write_text(everything(project), "utf-8")
    shutil.copytree(crawler.dir, FORMATS / str(SCHEMA_VERSION))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        write_present_format(project_in(scratch))
