import asyncio
import time

import pytest

from rulecrawl import Crawler, RulecrawlError
from tests.support.project import TITLES, wait_until
from tests.support.site import Reply, in_turn, page

HOUR = 3600


@pytest.fixture
def set_clock(monkeypatch):
    real = time.time
    return lambda ahead: monkeypatch.setattr(time, "time", lambda: real() + ahead)


def crawler_for(folder, start, **keys):
    return Crawler(start=start, dir=folder / "crawl", pages=TITLES, fetch={"delay": 0}, **keys)


def titles(crawler):
    return sorted(row["title"] for row in crawler.records())


def interrupt(crawler, site, requests):
    async def run():
        task = asyncio.create_task(crawler.arun())
        await asyncio.to_thread(wait_until, lambda: len(site.requests) >= requests)
        await asyncio.sleep(0.1)
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)

    asyncio.run(run())


@pytest.mark.parametrize(("wait", "title"), [(60, "old"), (24 * HOUR, "new"), (-24 * HOUR, "old")])
def test_a_failed_export_is_made_good_only_while_it_is_recent(
    serve, project, set_clock, wait, title
):
    out = project.folder / "out"
    out.mkdir()

    def first(request):
        out.rmdir()
        out.touch()
        return page("old")

    site = serve({"/": first})
    with pytest.raises(RulecrawlError):
        crawler_for(project.folder, site.url).run(out / "t.jsonl")
    site.pages["/"] = page("new")
    set_clock(wait)
    crawler, notices = crawler_for(project.folder, site.url), []
    crawler.on_notice = notices.append
    crawler.run(project.folder / "out.jsonl")
    assert project.lines() == [{"title": title}]
    assert any("only its output left" in notice for notice in notices) == (title == "old")


def test_a_resume_says_how_old_the_crawl_is(serve, tmp_path, set_clock):
    site = serve({"/": page("a", "/b"), "/b": in_turn(Reply(delay=1), page("b"))})
    interrupt(crawler_for(tmp_path, site.url), site, 2)
    set_clock(72 * HOUR)
    crawler, notices = crawler_for(tmp_path, site.url), []
    crawler.on_notice = notices.append
    crawler.run()
    assert (titles(crawler), site.paths.count("/")) == (["a", "b"], 1)
    assert "began 3 days ago" in notices[0]


def test_another_start_does_not_finish_the_old_one(serve, tmp_path):
    site = serve({"/a": page("a", "/slow"), "/slow": Reply(delay=1), "/b": page("b")})
    interrupt(crawler_for(tmp_path, f"{site.url}/a"), site, 2)
    site.log.clear()
    crawler = crawler_for(tmp_path, f"{site.url}/b")
    assert (crawler.run().exit_status, site.paths, titles(crawler)) == (0, ["/b"], ["b"])


@pytest.mark.timeout(20)
@pytest.mark.parametrize(
    ("first", "robots", "gap"),
    [
        (500, "", 0.5),
        (Reply(status=429, headers={"Retry-After": "1"}), "", 1),
        (page("a", "/b"), "User-agent: *\nCrawl-delay: 0.6", 0.6),
    ],
)
def test_a_clock_that_is_set_back_keeps_each_wait_as_long(
    serve, tmp_path, set_clock, first, robots, gap
):
    site = serve({"/robots.txt": Reply(robots, type="text/plain"), "*": in_turn(first, page("b"))})
    set_clock(8 * HOUR)
    interrupt(crawler_for(tmp_path, site.url), site, 1)
    set_clock(0)
    crawler = crawler_for(tmp_path, site.url)
    assert (crawler.run().exit_status, titles(crawler)[-1]) == (0, "b")
    before, after = site.requests
    assert gap * 0.9 < after.time - (before.time - 8 * HOUR) < gap + 5
