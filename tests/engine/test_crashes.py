"""Nothing lost, nothing twice."""

import random
import signal
import threading
import time

import pytest

from rulecrawl.engine.commit import Committer
from rulecrawl.engine.passes import open_pass
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Batch, Done
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.store import Store
from tests.support.project import wait_until
from tests.support.site import Reply, page, redirect

PAGES = 2000
RULES = {
    "page": {
        "each": "li",
        "fields": {"url": {"meta": "url"}, "item": "."},
        "follow": {"css": "a", "within": "page"},
    }
}


def tree(request):
    number = int(request.path.strip("/m") or 0)
    if number % 50 == 7 and "m" not in request.path:
        return redirect(f"/m{number}")
    links = [n for n in (2 * number + 1, 2 * number + 2, number // 3) if n < PAGES]
    return Reply(f"<li>{number}a<li>{number}b</li>" + page("", *links), delay=0.005)


def test_twenty_kills_change_nothing(serve, project):
    site = serve({"*": tree})
    project.write(f"{site.url}/0", RULES, fetch={"per_host": 8})
    assert project.cli("run", "job.yaml", "-o", "whole.jsonl", "--dir", "whole").returncode == 0
    site.log.clear()

    chance = random.Random(20)
    for moment in sorted(chance.sample(range(PAGES - 100), 20)):
        seen = len(site.log)
        with project.start("run", "job.yaml", "-o", "out.jsonl") as run:
            wait_until(lambda: len(site.log) > seen and len(set(site.paths)) >= moment)  # noqa: B023
            time.sleep(chance.uniform(0, 0.01))
            run.kill()
        assert run.returncode == -signal.SIGKILL
    assert "Resuming" in project.cli("run", "job.yaml", "-o", "out.jsonl").stderr

    whole, resumed = (sorted(map(str, project.lines(n))) for n in ("whole.jsonl", "out.jsonl"))
    assert len(set(whole)) == 2 * PAGES
    assert resumed == whole


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_stopping_spends_no_attempt_and_repeats_no_finished_page(serve, project, how):
    release = threading.Event()
    site = serve({"/": page("home", "/slow"), "/slow": lambda _: release.wait(30) and page("slow")})
    project.write(site.url, fetch={"retries": 0})
    for stops in (1, 2):
        with project.start("run", "job.yaml", "-o", "out.csv") as run:
            wait_until(lambda: site.paths.count("/slow") == stops)  # noqa: B023
            wait_until(lambda: "1 page," in project.cli("status", "job.yaml").stdout)
            run.send_signal(how)
            message = run.stderr.read()
        if how != signal.SIGKILL:
            assert (run.returncode, "nothing lost" in message) == (130, True)
    release.set()
    assert project.cli("run", "job.yaml", "-o", "out.csv").returncode == 0
    assert (project.folder / "out.csv").read_text("utf-8-sig").split() == ["title", "home", "slow"]
    assert site.paths.count("/") == 1


def test_a_second_run_on_a_busy_folder_is_refused(serve, project):
    release = threading.Event()
    site = serve({"/": lambda _: release.wait(30) and page("home")})
    project.write(site.url)
    with project.start("run", "job.yaml", "-o", "out.jsonl") as first:
        wait_until(lambda: site.paths)
        second = project.cli("run", "job.yaml", "--fresh")
        release.set()
        first.stderr.read()
    assert (second.returncode, "in use by another run" in second.stderr) == (1, True)
    assert (first.returncode, project.lines()) == (0, [{"title": "home"}])


def test_an_output_that_cannot_be_written_costs_no_second_crawl(serve, project):
    def home(request):
        (project.folder / "blocked").touch()
        return page("home")

    site = serve({"/": home})
    project.write(site.url)
    failed = project.cli("run", "job.yaml", "-o", "blocked/out.jsonl")
    assert (failed.returncode, "cannot be written" in failed.stderr) == (1, True)
    assert project.cli("run", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert (project.lines(), site.paths) == ([{"title": "home"}], ["/"])


def test_an_outcome_commits_only_under_a_current_token(tmp_path):
    job = Job({"start": "http://h/", "pages": {"p": {}}, "fetch": {"robots": False}})
    with Store.own(tmp_path) as store:
        open_pass(job, Rules(job), store, "run", ())
        frontier = Frontier(job, store, 0)
        committer = Committer(job, {}, store, frontier)
        frontier.intake.start([Mission("http://h/", page="p", tag="t")])
        (lease,) = frontier.claim(1, 10)
        for token in (lease.token + 1, lease.token, lease.token):
            committer.commit(Done([Batch("p", ("a",), [b'{"a":1}'])], token=token), 2)
        assert list(store.records.values("p")) == [{"a": 1}]
        assert frontier.next_time(3) is None


def test_a_kill_just_after_the_output_is_written_loses_no_change(serve, project):
    project.write(serve({"/": page("home")}).url, handlers="hooks.py")
    hooks = project.folder / "hooks.py"
    hooks.write_text(
        "import os\nfrom rulecrawl.engine import passes\n"
        "if os.getenv('DIE'): passes.close_pass = lambda store: os._exit(9)\n"
    )
    command = "run", "job.yaml", "-o", "out.jsonl", "--changed"
    assert project.cli(*command, env={"DIE": "1"}).returncode == 9
    assert (project.cli(*command).returncode, project.lines()) == (0, [{"title": "home"}])
    assert (project.cli(*command).returncode, project.lines()) == (0, [])


def test_a_mission_is_not_leased_again_while_its_void_lease_is_out(tmp_path):
    job = Job({"start": "http://h/", "pages": {"p": {}}, "fetch": {"robots": False, "delay": 0}})
    mission = Mission("http://h/", page="p", tag="t")
    with Store.own(tmp_path) as store:
        open_pass(job, Rules(job), store, "run", ())
        frontier = Frontier(job, store, 0)
        frontier.intake.offer([mission], 0, None, 1, trusted=True, offline=True)
        (void,) = frontier.claim(1, 10)
        frontier.intake.renew("t", is_due=True)
        frontier.intake.start([mission])
        assert frontier.claim(2, 10) == []
        assert frontier.close_lease(Done(token=void.token), 3) is None
        assert [lease.from_archive for lease in frontier.claim(4, 10)] == [False]
