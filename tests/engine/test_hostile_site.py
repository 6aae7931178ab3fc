"""Whatever a site or the disk does, and whenever the run is killed, the rows are the truth."""

import json
import random
import resource
import signal
import subprocess
import time

import pytest

from rulecrawl.job.scope import is_endless
from rulecrawl.model import urls
from tests.support.hostile import JOB, HostileSite
from tests.support.project import wait_until
from tests.support.site import page

RUN = ("run", "job.yaml", "-o", "out.jsonl")


def crawl_hostile_site(project, seed, *run_arguments, kills=6, size=300):
    """Crawl with `run` and these further arguments, killing it at moments that the seed chooses."""
    chance, site = random.Random(seed), HostileSite(seed, size)
    try:
        project.write(site.url, **JOB)
        for moment in sorted(chance.sample(range(size), kills)):
            wanted = max(moment, len(site.log) + 2)
            with project.start(*RUN, *run_arguments) as run:
                wait_until(lambda: len(site.log) >= wanted or run.poll(), 60)  # noqa: B023
                time.sleep(chance.uniform(0, 0.02))
                run.kill()
            assert run.returncode == -signal.SIGKILL
        last = project.cli(*RUN, *run_arguments)
    finally:
        site.stop()

    assert last.returncode == 3, last.stderr
    assert sorted((row["id"], row["name"]) for row in project.lines()) == site.truth
    status = json.loads(project.cli("status", "job.yaml", "--json").stdout)
    assert {cause["reason"]: cause["count"] for cause in status["failures"]} == site.lost
    skips = {cause["reason"]: cause["count"] for cause in status["skips"]}
    assert (skips["endless_path"], skips["dead"]) == (1, 1)


def test_the_rows_of_a_hostile_site_equal_its_truth(project):
    crawl_hostile_site(project, seed=8)


@pytest.mark.parametrize("limit", [0, 20_000, 600_000])
def test_a_full_disk_stops_the_run_and_loses_nothing(serve, project, limit):
    def numbered(request):
        number = int(request.path[1:])
        filler = random.Random(number).randbytes(10_000).hex()
        return page(number, *(n for n in (2 * number, 2 * number + 1) if n <= 150)) + filler

    project.write(f"{serve({'*': numbered}).url}/1")
    full = run_with_room_for(limit, project, *RUN)
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    assert "job.crawl" in full.stderr
    assert "disk" in full.stderr
    assert project.cli(*RUN).returncode == 0
    assert sorted(int(row["title"]) for row in project.lines()) == list(range(1, 151))


@pytest.mark.parametrize("suffix", ["jsonl", "csv"])
def test_an_output_that_does_not_fit_leaves_the_earlier_one(serve, project, suffix):
    project.write(serve({"/": page("a" * 300_000)}).url)
    output = project.folder / f"out.{suffix}"
    assert project.cli("run", "job.yaml", "-o", output).returncode == 0
    whole = output.read_bytes()
    full = run_with_room_for(100_000, project, "export", "job.yaml", "-o", output)
    assert (full.returncode, "Traceback" in full.stderr) == (1, False), full.stderr
    assert f"{output.name} cannot be written" in full.stderr
    assert output.read_bytes() == whole


def run_with_room_for(size, project, *arguments):
    return subprocess.run(
        project.command(*arguments),
        cwd=project.folder,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size)),
        capture_output=True,
        text=True,
        timeout=100,
    )


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ("/a;jsessionid=1A.node2?x=1", "/a?x=1", True),
        ("/a?PHPSESSID=1&x=1", "/a?x=1&phpsessid=2", True),
        ("/a?ASPSESSIONIDQQGGGNCG=1", "/a", True),
        ("/(S(lit3py55t21z5v55vlm25s55))/a.aspx", "/a.aspx", True),
        ("/a;page=1", "/a;page=2", False),
        ("/a?sid=1", "/a?sid=2", False),
        ("/a?sessionid=1", "/a?sessionid=2", False),
        ("/a?q=phpsessid=1", "/a?q=phpsessid=2", False),
        ("/a?to=/b;jsessionid=1&x=1", "/a?to=/b;jsessionid=1&x=2", False),
    ],
)
def test_only_session_ids_leave_a_urls_identity(one, other, is_same):
    assert (urls.identity(f"http://h{one}") == urls.identity(f"http://h{other}")) == is_same


def test_a_session_id_is_still_sent(serve, crawl):
    site = serve({"/": page("home", "/a;jsessionid=1", "/a;jsessionid=2"), "*": page("a")})
    assert (crawl(site.url).titles, site.paths) == (["a", "home"], ["/", "/a;jsessionid=1"])


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("/news" * 7, True),
        ("/zh/about" * 4 + "/", True),
        ("/%E6%96%B0" * 7, True),
        ("/1" * 40, True),
        ("/list" + "/0" * 14 + "/1.html", False),
        ("/cars" + "/all" * 9, False),
        ("/a/a/a/a/a/a/a/a.jpg", False),
        ("/tea/tea/blob/main/tea/src/main/java/org/tea/src/Tea.java", False),
        ("/go?to=" + "/news" * 9, False),
    ],
)
def test_which_paths_are_endless(path, expected):
    assert is_endless(f"http://h{path}") == expected
