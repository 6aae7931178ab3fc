import threading

import pytest

from tests.support.project import wait_until
from tests.support.site import Reply, in_turn, page

TITLE = {"title": "h1"}
PAGES = {
    "first": {"fields": TITLE, "follow": "a"},
    "second": {
        "fields": TITLE,
        "match": "/second",
        "phase": 2,
        "follow": {"css": "a", "page": "first"},
    },
    "last": {"fields": TITLE, "match": "/last", "phase": 5},
}


@pytest.mark.usefixtures("quick_retries")
def test_a_phase_waits_for_every_mission_of_the_one_before(serve, crawl):
    pages = {"/": page("home", "/last", "/second", "/slow"), "/second": page("second", "/child")}
    pages |= {"/slow": in_turn(500, Reply(page("slow", "/deep"), delay=0.1)), "*": page("leaf")}
    site = serve(pages)
    crawl([{"url": f"{site.url}/last/start", "page": "last"}, site.url], PAGES, {"per_host": 1})
    assert site.paths == [
        "/",
        "/slow",
        "/slow",
        "/deep",
        "/second",
        "/child",
        "/last/start",
        "/last",
    ]


@pytest.mark.parametrize("stop_at", ["/slow", "/second"])
def test_the_barrier_holds_across_a_kill(serve, project, stop_at):
    release = threading.Event()
    pages = {
        "/": page("home", "/second", "/last", "/slow"),
        "*": lambda request: page(request.path),
    }
    site = serve(pages | {stop_at: lambda request: release.wait(30) and page(request.path)})
    project.write(site.url, PAGES)
    with project.start("run", "job.yaml") as run:
        wait_until(lambda: stop_at in site.paths)
        run.kill()
    release.set()
    assert project.crawl().titles == ["/last", "/second", "/slow", "home"]
    order = ["/", "/slow", "/second", "/last"]
    assert list(dict.fromkeys(site.paths)) == order
    assert site.paths[-1] == "/last"
    if stop_at == "/second":
        assert site.paths.count("/slow") == 1


def test_a_later_phase_wins_a_merge(serve, crawl):
    site = serve({"/": "<h1>early</h1><p>k</p><a href=/a></a>", "/a": "<h1>late</h1><p>k</p>"})
    shared = {"table": "t", "key": "id", "fields": {"id": "p", "title": "h1"}}
    pages = {"z": shared | {"follow": {"css": "a", "page": "a"}}, "a": shared | {"phase": 2}}
    assert crawl(site.url, pages).rows == [{"id": "k", "title": "late"}]


def test_the_barrier_holds_in_a_retry(serve, crawl):
    site = serve({"/first": 403, "/second": 403})
    starts = [f"{site.url}/first", {"url": f"{site.url}/second", "page": "second"}]
    crawler = crawl(starts, {"first": {"follow": "a"}, "second": {"phase": 2}}).crawler
    site.pages |= {"/first": Reply(page("first", "/more"), delay=0.05), "*": page("other")}
    site.log.clear()
    crawler.run(mode="retry")
    assert site.paths == ["/first", "/more", "/second"]
