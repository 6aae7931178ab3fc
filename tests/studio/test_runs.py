"""Crawls started in the studio, and the results view."""

import random
import threading

from rulecrawl.store.results.browsing import TableBrowser
from rulecrawl.store.store import Store
from tests.studio.client import OpenJob, Studio
from tests.support.project import wait_until


def held_site(serve):
    """Ten pages. The fifth is answered only once the gate is open."""
    gate = threading.Event()

    def reply(request):
        if request.path == "/5":
            gate.wait(100)
        return f"<h1>{request.path}</h1>"

    site = serve({"*": reply})
    text = (
        f"start: {{url: '{site.url}/{{n}}', for: {{n: 1..10}}}}\n"
        "fetch: {delay: 0, per_host: 1, timeout: 100}\npages: {p: {fields: {title: h1}}}\n"
    )
    return site, gate, text


def test_a_crawl_outlives_the_studio_and_is_paused_and_resumed_by_the_next(tmp_path, serve):
    site, gate, text = held_site(serve)
    studio = Studio(tmp_path)
    try:
        job = studio.open("job.yaml", text)
        assert job.call("status")["state"] == "new"
        assert job.call("run", {})["state"] == "running"
        wait_until(lambda: "/5" in site.paths, 90)
        studio.stop()

        studio = Studio(tmp_path)
        job = OpenJob(studio, "job.yaml")
        assert job.call("status")["state"] == "running"
        assert studio.send("/api/jobs/job.yaml/run", {}).status == 409
        job.call("pause", {})
        assert job.wait("paused")["records"] == 4
        gate.set()
        status = job.run()
        assert (status["records"], status["points"][-1][1]) == (10, 10)
        assert site.paths.count("/3") == 1
    finally:
        gate.set()
        studio.stop()


def test_a_crawl_run_by_the_command_is_shown(studio, serve, project):
    site, gate, text = held_site(serve)
    job = studio.open("job.yaml", text)
    with project.start("run", studio.folder / "job.yaml"):
        try:
            wait_until(lambda: "/5" in site.paths, 90)
            assert job.call("status")["state"] == "elsewhere"
        finally:
            gate.set()
        assert job.wait("finished")["records"] == 10


def test_windows_join_up_in_every_order_and_follow_changes(serve, project):
    chance, browser, odd = random.Random(7), TableBrowser(), 'a"b.c'
    site = serve(pages := {})
    for size in (40, 55):
        choices = [None, None, -3, 2.5, 10, 9, "apple", "Banana", "龙井"]
        pages["/"] = [{"n": n, "v": chance.choice(choices)} for n in range(size)]
        fields = {"n": "n", "v": "v", odd: "v"}
        crawl = project.crawl(site.url, {"t": {"format": "json", "each": ".", "fields": fields}})
        ranked = sorted((row["v"] for row in crawl.rows if row["v"] is not None), key=_rank)
        nulls = [None] * (size - len(ranked))
        with Store.read(crawl.crawler.dir) as store:
            for sort, descending, wanted in [
                (None, False, [row["v"] for row in crawl.rows]),
                ("v", False, ranked + nulls),
                ("v", True, ranked[::-1] + nulls),
                (odd, False, ranked + nulls),
            ]:
                windows = [
                    browser.window(store, "t", offset, 7, sort, descending=descending)
                    for offset in range(0, size + 7, 7)
                ]
                records = [record for window in windows for record in window.records]
                assert [record["v"] for record in records] == wanted
                assert len({record["n"] for record in records}) == windows[0].total == size


def _rank(value):
    return [-3, 2.5, 9, 10, "apple", "Banana", "龙井"].index(value)
