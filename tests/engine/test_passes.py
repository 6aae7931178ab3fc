"""Running a job again: the archive, revisit, replay and edits."""

import asyncio
import time
from pathlib import Path

import pytest

from rulecrawl import Crawler
from tests.support.site import Reply, page, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")


def shop_rules(**item):
    fields = {"title": "h1", "sale": ".sale"}
    return {"list": {"follow": {"css": "a", "page": "item"}}, "item": {"fields": fields, **item}}


def shop(serve, count):
    items = {f"/{n}": page(n) + "<p class=sale>9</p>" for n in range(count)}
    return serve({"/": page("", *items), **items})


def everything(project):
    return project.cli("export", "job.yaml", "-o", "-", "--all").stdout.count("\n")


def test_rows_are_replaced_and_leave_only_on_evidence(serve, project):
    site = shop(serve, 3)
    project.crawl(site.url, shop_rules())
    site.pages["/0"] = page(0)
    assert [row["sale"] for row in project.crawl().rows] == [None, "9", "9"]

    site.pages["/"] = 500
    assert project.crawl().titles == ["0", "1", "2"]
    site.pages |= {"/": page("", "/0", "/1"), "/1": 500}
    assert project.crawl().titles == ["0", "1"]
    site.pages["/1"] = 404
    assert (project.crawl().titles, everything(project)) == (["0"], 3)


def test_a_pass_stopped_by_its_budget_removes_nothing(serve, project):
    site = shop(serve, 3)
    project.crawl(site.url, shop_rules())
    result = project.crawl(site.url, shop_rules(), max_pages=2)
    assert (result.titles, result.held) == (["0", "1", "2"], {"budget": 2})
    assert result.report.exit_status == 0


@pytest.mark.parametrize(
    ("given", "asked"), [("ETag", "If-None-Match"), ("Last-Modified", "If-Modified-Since")]
)
@pytest.mark.parametrize("archive", [True, False])
def test_a_304_reads_the_archived_page_again_with_its_links(serve, project, given, asked, archive):
    def reply(request):
        if request.headers[asked] == "v1":
            return 304
        body = page(f"北{request.path}", "/a", "/moved").encode("gbk")
        return Reply(body, headers={given: "v1"}, type="text/html; charset=gbk")

    site = serve({"*": reply, "/moved": redirect("/b")})
    first = project.crawl(site.url, archive=archive)
    site.log.clear()
    for _ in range(2):
        assert project.crawl().titles == first.titles == ["北/", "北/a", "北/b"]
    assert sum(request.headers[asked] == "v1" for request in site.log) == 6 * archive


@pytest.mark.parametrize("follows", [False, True])
def test_pages_that_are_not_due_are_not_requested_and_stay_linked_or_not(serve, project, follows):
    site = serve({"/": page("", "/1", "/2", "/old"), "/old": redirect("/3"), "/note": page("note")})
    site.pages["*"] = lambda request: page(request.path, "/note")
    follow = {"follow": {"css": "a", "page": "note"}} if follows else {}
    rules = shop_rules(revisit="never", **follow) | {"note": {"fields": {"title": "h1"}}}
    project.crawl(site.url, rules, archive=False)
    extra = ["/note"] * follows
    for links, new in ((["/2", "/old", "/4"], ["/4"]), (["/4"], []), ([], [])):
        site.pages["/"] = page("" if links else "No results", *links)
        site.log.clear()
        result = project.crawl()
        assert sorted(site.paths) == ["/", *new, *extra]
        assert result.titles == ["/1", "/2", "/3", "/4", *["note"] * follows]
        assert result.report.exit_status == 0


def test_a_page_is_due_once_it_is_old_enough(serve, project, monkeypatch):
    site = shop(serve, 1)
    project.crawl(site.url, shop_rules(revisit="7d"))
    now = time.time
    for days, requests in ((6, 1), (8, 2), (9, 2)):
        monkeypatch.setattr(time, "time", lambda days=days: now() + days * 86_400)
        assert project.crawl().titles == ["0"]
        assert site.paths.count("/0") == requests


def test_an_edit_reaches_pages_that_are_not_due_without_a_request(serve, project):
    site = shop(serve, 2)
    project.crawl(site.url, shop_rules(revisit="never"))
    site.pages["/"] = page("No results")
    site.log.clear()
    result = project.crawl(site.url, shop_rules(revisit="never", fields={"name": "h1"}))
    assert (result.rows, site.paths) == ([{"name": "0"}, {"name": "1"}], ["/"])


def test_the_rows_of_a_failed_page_outlast_an_edit_under_the_new_names(serve, project):
    site = shop(serve, 3)
    rules = shop_rules()
    rules["list"]["fields"] = {"title": {"value": "list"}}
    project.crawl(site.url, rules)
    site.pages["/1"] = 500
    rules["item"]["fields"] = {"name": "h1"}
    result = project.crawl(site.url, rules)
    assert result.rows == [{"title": "list"}, {"name": "1"}, {"name": "0"}, {"name": "2"}]
    assert result.held == {"failed": 1}

    rules["item"]["key"] = "name"
    result = project.crawl(site.url, rules)
    assert sorted(row["name"] for row in result.rows[1:]) == ["0", "1", "2"]
    site.pages["/1"] = page("1")
    result = project.crawl()
    assert (result.rows[1:], result.held) == ([{"name": n} for n in "012"], {})


def test_replay_applies_new_rules_offline(serve, project):
    site = shop(serve, 2)
    site.pages["/"] = page("", "/0", "/moved", "/gone") + "<b><i>/2</i></b>"
    site.pages |= {"/moved": redirect("/1"), "/2": page(2), "/f": Reply(b"x", type="text/plain")}
    file = {"value": "/f", "download": True}
    before = project.crawl(site.url, shop_rules(fields={"file": file}))
    rules = shop_rules(fields={"name": "h1", "url": {"meta": "url"}, "file": file})
    rules["list"]["follow"] = {"css": "a, i", "page": "item"}
    rules["list"]["follow"] = [rules["list"]["follow"], {"css": "i::text", "page": "item"}]
    project.write(site.url, rules, {"delay": 100})
    site.log.clear()

    replay = project.cli("replay", "job.yaml", "-o", "out.jsonl")
    path = before.rows[0]["file"]
    assert project.lines() == [
        {"name": f"{n}", "url": f"{site.url}/{n}", "file": path} for n in (0, 1)
    ]
    assert (replay.returncode, site.log, "1 not_archived" in replay.stderr) == (0, [], True)

    project.write(site.url, rules)
    assert project.cli("retry", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert (site.paths, len(project.lines())) == (["/2"], 3)


def test_replay_follows_chains_and_forms(serve, project):
    def reply(request):
        return {"items": [request.form["p"]] * (int(request.form["p"]) < 4)}

    site = serve(
        {"/": "<form method=post action=/api><input name=p value=1></form>", "/api": reply}
    )
    rules = {"format": "json", "each": "items", "fields": {"n": "."}, "paginate": {"number": "p"}}
    result = project.crawl({"url": site.url, "form": "form"}, {"api": rules})
    site.log.clear()
    assert result.crawler.run(mode="replay").exit_status == 0
    assert (list(result.crawler.records()), site.log) == ([{"n": n} for n in "123"], [])


def test_replay_needs_an_archive(serve, project):
    project.crawl(shop(serve, 1).url, archive=False)
    replay = project.cli("replay", "job.yaml")
    assert (replay.returncode, "has no archive" in replay.stderr) == (1, True)


@pytest.mark.parametrize(
    ("change", "warning"),
    [
        (lambda n, text: text.replace("sale", "offer"), "6 records of item: sale went empty"),
        (lambda n, text: text.replace("<a", "<b"), "6 records of item: their page, or a listing"),
    ],
)
def test_a_redesign_is_loud_and_keeps_the_earlier_rows(serve, project, change, warning):
    site = shop(serve, 6)
    good = dict(site.pages)
    before = project.crawl(site.url, shop_rules())
    site.pages = {path: change(path, text) for path, text in good.items()}
    for _ in range(2):
        run = project.cli("run", "job.yaml", "-o", "out.jsonl")
        assert (run.returncode, warning in run.stderr, project.lines()) == (3, True, before.rows)
    assert warning in project.cli("status", "job.yaml").stdout

    site.pages = {path: text.replace(">9<", ">8<") for path, text in good.items()}
    result = project.crawl()
    assert ([row["sale"] for row in result.rows], result.report.exit_status) == (["8"] * 6, 0)


def test_after_a_redesign_the_rules_can_be_mended_offline(serve, project):
    site = shop(serve, 6)
    project.crawl(site.url, shop_rules())
    site.pages = {path: text.replace("sale>9", "offer>7") for path, text in site.pages.items()}
    assert project.crawl().report.exit_status == 3
    project.write(site.url, shop_rules(fields={"sale": ".offer"}))
    assert project.cli("replay", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert project.lines() == [{"sale": "7"}] * 6


def test_a_sitemap_is_due_though_the_pages_that_it_lists_are_not(serve, crawl):
    site = serve({"*": lambda request: page(request.path)})
    pages = {"article": {"fields": {"title": "h1"}, "revisit": "never"}}
    for path in ("/a", "/b"):
        site.pages["/map.txt"] = Reply(site.url + path, type="text/plain")
        result = crawl({"sitemap": f"{site.url}/map.txt", "page": "article"}, pages)
    assert (result.titles, site.paths) == (["/a", "/b"], ["/map.txt", "/a", "/map.txt", "/b"])


def test_a_page_that_lacked_a_required_field_stays_due(serve, crawl):
    site = serve({"/": "<p>Please wait"})
    pages = {"article": {"fields": {"title": {"css": "h1", "required": True}}, "revisit": "never"}}
    assert crawl(site.url, pages).rows == []
    site.pages["/"] = page("here")
    assert crawl().titles == ["here"]


@pytest.mark.parametrize("links", [{}, {"follow": "a"}])
def test_the_files_of_a_page_that_is_not_due_are_requested_only_if_missing(serve, crawl, links):
    site = serve({"/": "<img src=a.png>", "/a.png": Reply("png", type="image/png")})
    photo = {"css": "img", "attr": "src", "download": True}
    pages = {"article": {"fields": {"photo": photo}, "revisit": "never", **links}}
    crawl(site.url, pages)
    crawl()
    assert site.paths == ["/", "/a.png"]
    moved = crawl(site.url, pages, files="photos")
    assert Path(moved.rows[0]["photo"]).parent.name == "photos"
    assert site.paths == ["/", "/a.png", "/a.png"]


def test_retry_takes_back_a_staged_page_of_a_later_phase(project, serve):
    items = {f"/{n}": page(f"Tea {n}") + f"<p class=sale>{n}</p>" for n in range(8)}
    site = serve({"/": page("", *items), **items})
    project.crawl(site.url, shop_rules(phase=2), {"concurrency": 1, "retries": 1})
    site.pages.update(dict.fromkeys(items, page("Our shop") + "<p class=sale>Welcome</p>"))
    crawler = Crawler.from_file(project.job)

    async def interrupt():
        @crawler.before_fetch
        async def stop(mission):
            if mission.url.endswith("/1"):
                run.cancel()
                await asyncio.Event().wait()

        await asyncio.wait([run := asyncio.create_task(crawler.arun())])

    asyncio.run(interrupt())
    assert Crawler.from_file(project.job).run(mode="retry").failed == 8
