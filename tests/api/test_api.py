import asyncio
import threading
from contextlib import aclosing

import pytest

import rulecrawl
from rulecrawl import Crawler, Mission, Row, Skip, UsageError
from tests.support.project import TITLES
from tests.support.site import Reply, in_turn, page

FAST = {"delay": 0}


def titles(crawler):
    return sorted(row["title"] for row in crawler.records())


def test_every_public_name_loads():
    assert all(getattr(rulecrawl, name) for name in rulecrawl.__all__)


def test_plain_and_async_handlers(serve):
    items = "<li data-id=1><a href=/1>One</a><li data-id=2><a href=/2>Two</a>"
    site = serve({"/": items, "*": lambda request: {"price": int(request.path[1:])}})
    crawler = Crawler(site.url, fetch=FAST)

    @crawler.page("list")
    def listing(page):
        assert page.css("a", many=True) == page.regex(">(\\w+)</a", many=True) == ["One", "Two"]
        assert page.headers["CONTENT-TYPE"].startswith("text/html")
        yield Row("lists", {"count": page.xpath("count(//li)")})
        yield page.follow(page.css("a.absent", attr="href"))
        for item in page.each("li"):
            carry = {"name": item.text, "id": item.css(".", attr="data-id")}
            yield page.follow(item.xpath("//a/@href"), page="item", carry=carry)

    @crawler.page("item")
    async def item(page):
        await asyncio.sleep(0)
        yield {"price": page.json("price"), "depth": page.depth}

    assert crawler.run().tables == {"lists": 1, "item": 2}
    assert list(crawler.records("lists")) == [{"count": 2}]
    assert list(crawler.records("item")) == [
        {"name": "One", "id": "1", "price": 1, "depth": 1},
        {"name": "Two", "id": "2", "price": 2, "depth": 1},
    ]


def test_a_failing_handler_fails_only_its_page_and_none_of_its_effects_commit(serve):
    site = serve({"/": page("home", "/bad", "/odd", "/ok"), "*": page("leaf")})
    crawler = Crawler(site.url, fetch=FAST)

    @crawler.page("page")
    def read(page):
        yield {"title": object() if page.url.endswith("odd") else page.css("h1")}
        yield from map(page.follow, page.css("a::attr(href)", many=True))
        if page.url.endswith("bad"):
            yield page.follow("/never")
            raise KeyError("oops")

    report = crawler.run()
    assert (titles(crawler), report.failed, report.exit_status) == (["home", "leaf"], 2, 3)
    assert 'raise KeyError("oops")' in report.failures[0].detail
    assert "/never" not in site.paths


def test_before_fetch_hooks_run_in_order_and_may_change_or_drop(serve):
    site = serve({"*": page("ok")})
    starts = [Mission(site.url, method="POST", data={"id": n}, tag=str(n)) for n in range(4)]
    crawler = Crawler([*starts, Mission(site.url, tag="0")], pages=TITLES, fetch=FAST)

    @crawler.before_fetch
    def first(mission):
        mission.headers["X-Order"] = "first"
        mission.data["tag"] = mission.tag
        if mission.tag == "2":
            raise Skip("not wanted")
        return mission.tag != "3"

    @crawler.before_fetch
    async def second(mission):
        headers = {"X-Order": mission.headers["X-Order"] + ", second"}
        return Mission(f"{mission.url}?sign=1", "POST", mission.data, headers=headers)

    assert [(cause.reason, cause.count) for cause in crawler.run().skips] == [("dropped", 2)]
    assert sorted((r.path, r.headers["X-Order"], r.body) for r in site.requests) == [
        ("/?sign=1", "first, second", b"id=%d&tag=%d" % (n, n)) for n in (0, 1)
    ]
    assert starts[0].data == {"id": 0}


def test_a_hook_that_sends_a_request_elsewhere_stays_polite(serve):
    mirror = serve({"/robots.txt": "User-agent: *\nDisallow: /b", "*": page("mirror")}, "127.0.0.2")
    site = serve({})
    crawler = Crawler([f"{site.url}/a", f"{site.url}/b"], pages=TITLES, fetch=FAST)

    @crawler.before_fetch
    def use_mirror(mission):
        mission.url = mission.url.replace(site.url, mirror.url)

    assert [cause.reason for cause in crawler.run().skips] == ["robots"]
    assert (site.paths, mirror.paths) == ([], ["/a"])


@pytest.mark.usefixtures("quick_retries")
def test_on_status_may_yield_retry_skip_or_fail(serve):
    pages = {"*": Reply("why", status=400), "/retry": in_turn(400, page("second try"))}
    site = serve(pages)
    starts = [f"{site.url}/{action}" for action in ("yield", "retry", "skip", "fail")]
    crawler = Crawler(starts, pages=TITLES, fetch=FAST)

    @crawler.on_status(400)
    def bad_request(page):
        action = page.url.rpartition("/")[2]
        yield {"title": page.text} if action == "yield" else getattr(page, action)()

    report = crawler.run()
    assert (titles(crawler), report.skipped, report.failed) == (["second try", "why"], 1, 1)


def test_missions_can_be_added_during_a_run_from_any_thread(serve):
    other = serve({"/": page("other")}, "127.0.0.2")
    site = serve({"/late": page("late")})
    crawler = Crawler(pages=TITLES, fetch=FAST)
    crawler.add(site.url)
    site.pages["/"] = lambda _: crawler.add(f"{site.url}/late", Mission(other.url)) or page("home")
    crawler.run()
    assert titles(crawler) == ["home", "late", "other"]


def test_iteration_gives_records_while_the_crawl_runs(serve):
    first_arrived = threading.Event()
    site = serve({"/": page("home", "/a"), "/a": lambda _: first_arrived.wait(20) and page("a")})
    site.pages["/added"] = page("added")
    crawler = Crawler(site.url, pages=TITLES, fetch=FAST)

    async def consume():
        found = []
        async for record in crawler:
            first_arrived.set()
            found.append(record["title"])
            if record["title"] == "a":
                await asyncio.sleep(0.1)
                crawler.add(f"{site.url}/added")
        return found

    assert asyncio.run(consume()) == ["home", "a", "added"]


def test_leaving_an_iteration_early_can_be_resumed(serve, tmp_path):
    site = serve({"*": lambda r: Reply(page(r.path, int(r.path[1:]) % 20 + 1), delay=0.02)})
    crawler = Crawler(f"{site.url}/1", pages=TITLES, fetch=FAST, dir=tmp_path)

    async def take_one_then_all():
        async with aclosing(aiter(crawler)) as records:
            await anext(records)
        return [record["title"] async for record in crawler]

    assert asyncio.run(take_one_then_all()) == [f"/{n}" for n in range(1, 21)]
    assert site.paths.count("/1") == 1


def test_two_crawlers_share_a_process_and_run_works_inside_a_loop(serve):
    sites = [serve({"/": page(name)}) for name in ("a", "b", "c")]
    crawlers = [Crawler(site.url, pages=TITLES, fetch=FAST) for site in sites]

    async def notebook_cell():
        await asyncio.gather(crawlers[0].arun(), crawlers[1].arun())
        crawlers[2].run()

    asyncio.run(notebook_cell())
    assert list(map(titles, crawlers)) == [["a"], ["b"], ["c"]]


def test_rules_and_a_handlers_file_mix(serve, project):
    site = serve({"/": page("home", "/book"), "/book": page("book")})
    (project.folder / "hooks.py").write_text(
        "@crawler.page('book')\ndef book(page):\n    yield {'title': page.css('h1').upper()}\n"
    )
    pages = {"list": {"fields": {"title": "h1"}, "follow": {"css": "a", "page": "book"}}}
    assert project.crawl(site.url, pages, handlers="hooks.py").titles == ["BOOK", "home"]


def test_python_missions_never_read_the_environment(serve):
    site = serve({"*": page("ok")})
    Crawler(f"{site.url}/?a=${{HOME}}", pages=TITLES, fetch={"headers": {"X": "${HOME}"}}).run()
    assert (site.paths, site.requests[0].headers["X"]) == (["/?a=${HOME}"], "${HOME}")


@pytest.mark.parametrize(
    ("start", "options", "message"),
    [
        ("example.org", {}, "no valid http"),
        (Mission("http://h/", method="PATCH"), {}, "the method must be"),
        (Mission("http://h/", page="pgae"), {"pages": TITLES}, 'Did you mean "page"'),
        ("http://h/", {"oder": "dfs"}, 'Did you mean "order"'),
        ("http://h/", {}, "at least one page type"),
        ((), {"pages": TITLES}, "at least one URL"),
    ],
)
def test_misuse_is_named(start, options, message):
    with pytest.raises(UsageError, match=message):
        Crawler(start, **options).check()


def test_what_a_hook_adds_survives_a_stop_at_that_moment(serve, tmp_path):
    site = serve({"*": lambda request: page(request.path)})
    first = Crawler(site.url, pages=TITLES, fetch=FAST, dir=tmp_path)

    async def stopped():
        task = asyncio.create_task(first.arun())

        @first.page("page")
        def add_and_stop(_):
            first.add(f"{site.url}/added")
            task.cancel()

        await asyncio.wait([task])

    asyncio.run(stopped())
    second = Crawler(site.url, pages=TITLES, fetch=FAST, dir=tmp_path)
    second.run()
    assert titles(second) == ["/", "/added"]


def test_a_run_during_an_iteration_says_how_to_leave_that(serve):
    crawler = Crawler(serve({"/": page("home")}).url, pages=TITLES, fetch=FAST)

    async def break_then_run():
        async for _ in crawler:
            break
        await crawler.arun()

    with pytest.raises(UsageError, match="aclosing"):
        asyncio.run(break_then_run())


def test_a_hooks_mission_equals_the_one_that_was_given(serve):
    given = Mission(serve({"/": page("one")}).url + "/", page="p", tag="t", carry={"a": 1})
    crawler, seen = Crawler(given, fetch=FAST), []
    crawler.before_fetch(seen.append)
    crawler.page("p")(lambda page: seen.append(page.mission))
    crawler.run()
    assert seen == [given, given] == seen
    assert (seen[0] != given, given != seen[0]) == (False, False)
    assert seen[0] != Mission(given.url) != given.url
