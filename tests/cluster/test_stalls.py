"""A fleet that cannot go on says why, and one that can does not wait for itself."""

import asyncio
import os
import signal

import pytest

from rulecrawl import Crawler
from rulecrawl.cluster.redis_pool import RedisPool
from rulecrawl.model.errors import Halt
from tests.support.fleet import Fleet
from tests.support.project import Project, wait_until
from tests.support.site import Reply, page


def test_a_full_worker_still_fetches_the_robots_txt_that_its_browser_waits_for(
    tmp_path, fleet, serve
):
    script = Reply("document.querySelector('h1').textContent = 'drawn'", type="text/javascript")
    cdn = serve({"/draw.js": script})
    site = serve({"/": f"<h1>bare</h1><script src={cdn.url}/draw.js></script>"})
    fleet.worker()
    pages = {"page": {"render": True, "fields": {"title": "h1"}}}
    project = Project(tmp_path, redis=fleet.url)
    assert project.crawl(site.url, pages, {"concurrency": 1, "retries": 0}).titles == ["drawn"]


def test_pages_too_big_for_the_memory_of_redis_are_fetched_once(tmp_path, serve, has_redis):
    site = serve({"*": page("p") + os.urandom(2 << 20).hex()})
    with Fleet(tmp_path / "redis", "--maxmemory", "3mb") as fleet:
        fleet.worker()
        project = Project(tmp_path, redis=fleet.url)
        project.write({"url": site.url + "/{n}", "for": {"n": "1..6"}})
        run = project.start("run", "job.yaml", "-o", "out.jsonl")
        try:
            wait_until(lambda: run.poll() is not None or len(site.paths) > 6, 60)
        finally:
            run.kill()
            run.communicate()
    assert (run.returncode, len(site.paths), len(project.lines())) == (0, 6, 6)


def test_a_frozen_redis_is_reported(tmp_path, fleet, serve, monkeypatch):
    def freeze(request):
        fleet.server.send_signal(signal.SIGSTOP)
        return page("last")

    def thaw(notice):
        notices.append(notice)
        if "does not answer" in notice:
            fleet.server.send_signal(signal.SIGCONT)

    site, notices = serve({"/": freeze}), []
    fleet.worker()
    crawler = Crawler(site.url, pages={"page": {"fields": {"title": "h1"}}})
    crawler.on_notice = thaw
    asyncio.run(asyncio.wait_for(crawler.arun(redis=fleet.url), 30))
    assert list(crawler.records()) == [{"title": "last"}]
    assert any("does not answer" in notice for notice in notices)

    monkeypatch.setattr("rulecrawl.cluster.redis_server.GREETING_TIME", 0.2)
    fleet.server.send_signal(signal.SIGSTOP)
    with pytest.raises(Halt, match="does not answer"):
        asyncio.run(asyncio.wait_for(crawler.arun(redis=fleet.url), 30))


def test_a_mission_added_just_as_the_crawl_ends_is_done(fleet, serve, monkeypatch):
    site = serve({"*": lambda request: page(request.path)})
    fleet.worker()
    crawler = Crawler(site.url, pages={"page": {"fields": {"title": "h1"}}})
    late, finish = [f"{site.url}/late"], RedisPool._finish

    def add_first(*arguments):
        if site.paths and late:
            crawler.add(late.pop())
        return finish(*arguments)

    monkeypatch.setattr(RedisPool, "_finish", add_first)
    asyncio.run(asyncio.wait_for(crawler.arun(redis=fleet.url), 30))
    assert site.paths == ["/", "/late"]


def test_the_command_shown_starts_a_worker_that_takes_work(tmp_path, fleet, serve, monkeypatch):
    site = serve({"*": page("p")})
    (tmp_path / "hooks.py").write_text("@crawler.before_fetch\ndef keep(mission): ...\n")
    project = Project(tmp_path, redis=fleet.url)
    project.write(site.url + "/?key=${KEY}", handlers=str(tmp_path / "hooks.py"))
    monkeypatch.setenv("KEY", "s3cret-value")
    run = project.start("run", "job.yaml")
    try:
        url, *options = run.stderr.readline().partition("rulecrawl worker")[2].split()
        fleet.worker(*options, url=url)
        assert run.wait(30) == 0
    finally:
        run.kill()
        run.communicate()
