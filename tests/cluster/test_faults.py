"""Real processes, killed and frozen at seeded moments: no row is lost or doubled."""

import random
import signal
import time

import pytest

from tests.engine.test_hostile_site import crawl_hostile_site
from tests.support.project import Project, wait_until
from tests.support.site import Reply, page

SIZE = 400


@pytest.fixture
def web(serve):
    def reply(request):
        n = int(request.path[1:] or 0)
        links = [f"/{m}" for m in (2 * n + 1, 2 * n + 2, n // 3) if 0 < m < SIZE]
        return Reply(page(n, *links), delay=0.03)

    return serve({"*": reply})


@pytest.fixture
def project(tmp_path, fleet, web):
    project = Project(tmp_path, redis=fleet.url)
    project.write(web.url, fetch={"per_host": 12, "concurrency": 4, "retries": 0})
    return project


def start(project):
    return project.start("run", "job.yaml", "-o", "out.jsonl")


def after_more(web, rng):
    goal = len(web.log) + rng.randrange(15, 60)
    wait_until(lambda: len(web.log) >= goal, 60)


def ends_exactly(run, project, fleet=None):
    said = run.communicate(timeout=90)[1]
    assert run.returncode == 0, said
    assert sorted(int(row["title"]) for row in project.lines()) == list(range(SIZE))
    assert fleet is None or fleet.client.keys() == []
    return said


def test_killing_a_fetch_node_a_parse_node_and_the_run(project, fleet, web):
    rng = random.Random(1)
    nodes = {role: fleet.worker("--role", role) for role in ("fetch", "parse")}
    fleet.worker()
    run = start(project)
    for victim in ("run", "parse", "run", "fetch"):
        after_more(web, rng)
        if victim == "run":
            run.kill()
            run.communicate()
            run = start(project)
        else:
            nodes[victim].kill()
            fleet.worker("--role", victim, wait=False)
    ends_exactly(run, project, fleet)


def test_a_frozen_workers_missions_move_on_and_its_late_results_are_refused(project, fleet, web):
    frozen = fleet.worker()
    run = start(project)
    after_more(web, random.Random(2))
    frozen.send_signal(signal.SIGSTOP)
    stopped_at = time.time()
    fleet.worker()
    wait_until(lambda: len(set(web.paths)) < len(web.paths) or run.poll() is not None)
    frozen.send_signal(signal.SIGCONT)
    seen = set()
    again = next(r for r in web.requests if r.path in seen or seen.add(r.path))
    assert again.time - stopped_at < 15
    ends_exactly(run, project, fleet)


@pytest.mark.parametrize("how", ["empty", "old data", "flushed"])
def test_redis_restarting(project, fleet, web, how):
    rng = random.Random(how)
    workers = [fleet.worker(), fleet.worker()]
    run = start(project)
    for _ in range(2):
        after_more(web, rng)
        if how == "flushed":
            fleet.client.flushall()
            continue
        if how == "old data":
            fleet.client.save()
            after_more(web, rng)
        fleet.kill_redis()
        time.sleep(1)
        assert run.poll() is None
        fleet.start_redis()
    # Keys that come back from old data go by themselves, a minute later.
    said = ends_exactly(run, project, None if how == "old data" else fleet)
    assert said.count("Redis is back") == 2
    assert [worker.poll() for worker in workers] == [None, None]


def test_workers_come_and_go_and_run_says_when_there_are_none(project, fleet, web):
    run = start(project)
    assert f"Start one with: rulecrawl worker {fleet.url}" in run.stderr.readline()
    assert web.log == []
    for seed in range(3):
        worker = fleet.worker()
        after_more(web, random.Random(seed))
        worker.terminate()
        assert worker.wait(10) == 0
    fleet.worker()
    wait_until(lambda: "(both): " in project.cli("status", "job.yaml").stdout)
    ends_exactly(run, project, fleet)


def test_stopped_parsers_and_a_stopped_run_do_not_fill_redis(tmp_path, fleet, serve):
    site = serve({"*": page("p")})
    project = Project(tmp_path, redis=fleet.url)
    ids = {"url": site.url + "/{n}", "for": {"n": "1..300"}}
    project.write(ids, fetch={"concurrency": 10, "per_host": 50})
    fleet.worker("--role", "fetch")
    run = start(project)
    assert "--role parse" in run.stderr.readline()
    wait_until(lambda: fleet.stream_lengths()["pages"] == 10)
    run.send_signal(signal.SIGSTOP)
    fleet.worker("--role", "parse")
    wait_until(lambda: fleet.stream_lengths()["pages"] == 0)
    assert (len(site.paths), fleet.stream_lengths()["missions"]) == (10, 0)
    run.send_signal(signal.SIGCONT)
    run.communicate(timeout=60)
    assert (run.returncode, len(project.lines()), len(site.paths)) == (0, 300, 300)


def test_a_hostile_site(tmp_path, fleet):
    fleet.worker("--role", "fetch"), fleet.worker("--role", "parse"), fleet.worker()
    crawl_hostile_site(Project(tmp_path, redis=fleet.url), seed=9, kills=3)


POISON = """
import os, signal

@crawler.page("page")
def read(page):
    if page.url.endswith(("/7", "/23")):
        os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.parametrize("run_options", [{}, {"workers": 2}], ids=["alone", "forks"])
def test_a_page_that_kills_its_process_fails_alone(tmp_path, serve, run_options):
    site = serve({"*": lambda request: page(request.path)})
    project = Project(tmp_path, **run_options)
    (tmp_path / "hooks.py").write_text(POISON)
    ids = {"url": site.url + "/{n}", "for": {"n": "1..40"}}
    project.write(ids, fetch={"per_host": 8}, handlers="hooks.py")
    if not run_options:
        assert project.cli("run", "job.yaml").returncode == -signal.SIGKILL
    run = project.cli("run", "job.yaml", "-o", "out.jsonl")
    assert (run.returncode, "2 crash:" in run.stderr) == (3, True), run.stderr
    titles = sorted(int(row["title"][1:]) for row in project.lines())
    assert titles == [n for n in range(1, 41) if n not in (7, 23)]
