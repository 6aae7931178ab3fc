"""Missions that are added from outside belong to their pass, whatever happens to it."""

import threading

import pytest

from tests.support.project import wait_until
from tests.support.site import page


@pytest.fixture
def gate():
    yield (event := threading.Event())
    event.set()


@pytest.fixture
def site(serve, gate):
    return serve({"/slow": lambda _: gate.wait() and page("/slow"), "*": lambda r: page(r.path)})


def titles(project):
    return sorted(row["title"] for row in project.lines())


def test_a_replay_reads_added_missions_and_the_next_pass_only_keeps_their_rows(project, site):
    project.write(site.url)
    project.cli("add", "job.yaml", f"{site.url}/added")
    project.crawl()
    project.cli("replay", "job.yaml", "-o", "out.jsonl")
    assert (titles(project), len(site.paths)) == (["/", "/added"], 2)
    result = project.crawl()
    assert (result.titles, result.held) == (["/", "/added"], {"other_start": 1})
    assert (result.report.exit_status, site.paths[2:]) == (0, ["/"])
    result.crawler.accept()
    assert list(result.crawler.records()) == [{"title": "/"}]


@pytest.mark.parametrize("is_edited", [False, True])
def test_added_missions_and_last_outlive_a_kill(project, site, gate, is_edited):
    project.write(site.url)
    project.cli("add", "job.yaml", f"{site.url}/slow", "--last")
    command = "run", "job.yaml", "--keep-open", "-o", "out.jsonl"
    run = project.start(*command)
    wait_until(lambda: not any(project.folder.glob("job.crawl/crawl.added/*.json")))
    run.kill()
    run.communicate()
    gate.set()
    if is_edited:
        project.write(site.url, max_depth=3)
    run = project.start(*command)
    try:
        assert (run.wait(30), titles(project)) == (0, ["/", "/slow"])
    finally:
        run.kill()
        run.communicate()
