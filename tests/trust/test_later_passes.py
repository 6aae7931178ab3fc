"""What a pass speaks for, and what others see of it: kills, replays, edits and --fresh."""

import asyncio
import threading

import pytest

from tests.support.project import wait_until
from tests.support.site import Reply

ALL = dict.fromkeys(range(20), "5")
BLOCK = "<p>Zwolnij</p>"


@pytest.mark.parametrize("workers", [1, 2])
def test_staged_losses_are_unseen_and_survive_a_kill(shop, workers):
    shop.run()
    gate, project = threading.Event(), shop.project
    shop.price, shop.instead["/tea/19"] = "", lambda r: gate.wait(20) and None
    process = project.start("run", "job.yaml", f"--workers={workers}")
    wait_until(lambda: shop.site.paths.count("/tea/19") == 2 and shop.crawler().status().done > 20)
    assert [row["price"] for row in shop.crawler().records()] == ["5"] * 20
    process.kill()
    process.communicate()
    gate.set()
    assert (shop.run(workers=workers).held, shop.stored()) == ({"field_emptied": 20}, ALL)


def test_async_for_gives_what_is_applied(shop):
    async def stream():
        return sorted([(row["id"], row["price"]) async for row in shop.crawler()])

    shop.write({"key": []})
    shop.run()
    shop.instead = {"/tea/1": "<h1>Tea 1</h1><i>1</i>", "/tea/2": BLOCK}
    assert asyncio.run(stream()) == [(n, None if n == 1 else "5") for n in ALL if n != 2]
    shop.price, shop.instead = "", {}
    assert asyncio.run(stream()) == [(n, None if n == 1 else "5") for n in ALL]


@pytest.mark.parametrize("path", ["/tea/3", "/list/2"])
def test_a_304_after_a_bad_night_reads_the_good_copy(shop, path):
    def tagged(body, tag):
        def reply(request):
            is_same = request.headers["If-None-Match"] == tag
            return Reply("" if is_same else body, 304 if is_same else 200, {"ETag": tag})

        return reply

    good = shop.tea(3) if "tea" in path else shop.listing(2)
    for body, tag, status in ((good, '"a"', 0), (BLOCK, '"b"', 3), (good, '"a"', 0)):
        shop.instead[path] = tagged(body, tag)
        assert (shop.run().report.exit_status, shop.stored()) == (status, ALL)
    assert shop.site.last(path).headers["If-None-Match"] == '"a"'


def test_a_replay_after_a_bad_night_marks_the_old_copies(shop):
    shop.run()
    shop.instead, shop.price = {"/tea/3": BLOCK, "/list/4": BLOCK}, "6"
    shop.run()
    shop.write({"fields": {"id": {"css": "i", "type": "int"}, "cost": "b", "title": "title"}})
    old = [3, *range(15, 20)]
    assert (shop.run(mode="replay").held, shop.stale()) == ({"old_copy": 6}, old)
    assert shop.stored("cost") == dict.fromkeys(ALL, "6") | dict.fromkeys(old, "5")


def test_a_later_phase_is_judged_with_its_table(shop):
    listing = {"each": "li", "table": "tea", "key": "id", "follow": {"css": "a", "page": "tea"}}
    shop.write({"phase": 2}, listing | {"fields": {"id": {"css": "a", "type": "int"}}})
    shop.run()
    shop.ids, shop.price, shop.instead = shop.ids[2:], "6", {"/tea/5": BLOCK}
    assert (shop.run().held, shop.stale()) == ({"failed": 1}, [5])
    assert shop.stored() == dict.fromkeys(range(2, 20), "6") | {5: "5"}


def test_each_var_speaks_for_its_own_records(shop):
    shelves = {"a": range(10), "b": range(8, 20)}
    shop.instead["shelf"] = lambda r: "".join(
        f"<li><a href=/tea/{n}>x</a>" for n in shelves[r.path[-1]]
    )
    shop.write(start=shop.url + "/shelf/{s}", vars={"s": None})
    for shelf in "aba":
        assert shop.run(shop.crawler(s=shelf)).report.exit_status == 0
    shelves["a"] = range(1, 9)
    assert shop.run(shop.crawler(s="a")).report.exit_status == 0
    assert set(shop.stored()) == set(range(1, 20))
    shelves["a"] = range(1, 8)
    assert shop.run(shop.crawler(s="a")).report.exit_status == 0
    assert set(shop.stored()) == set(range(1, 20)), "8 is still on the other shelf"


@pytest.mark.parametrize("fresh", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        {"start": "/list/3"},
        {"listing": {"paginate": {"next": "a.typo"}}},
        {"listing": {"follow": {"css": "li a.typo", "page": "tea"}}},
        {"max_pages": 6},
    ],
)
def test_an_edit_that_finds_less_deletes_nothing(shop, edit, fresh):
    shop.run()
    shop.write(**edit | ({"start": shop.url + edit["start"]} if "start" in edit else {}))
    shop.run(fresh=fresh)
    assert shop.stored() == ALL


@pytest.mark.parametrize("key", ["name", [], ["id", "name"]])
def test_a_new_key_on_a_bad_night(shop, key):
    shop.run()
    shop.write({"key": key})
    shop.instead["/list/3"] = BLOCK
    assert (len(shop.run().rows), shop.stored()) == (20, ALL)
    shop.instead.clear()
    crawl = shop.run()
    assert (len(crawl.rows), crawl.held, shop.stored()) == (20, {}, ALL)


@pytest.mark.parametrize(
    ("instead", "left", "status"),
    [
        ({"/tea/0": 404}, range(1, 20), 0),
        ({"/tea/0": 500}, range(20), 3),
        ({"/list/4": 404}, range(20), 3),
        ({"/list/4": BLOCK}, range(20), 3),
        ({"/tea/0": "<p>Access denied</p>"}, range(20), 3),
        ({"tea": 404}, range(20), 1),
    ],
)
def test_fresh_removes_only_what_a_later_pass_would(shop, instead, left, status):
    shop.run()
    shop.instead = instead
    crawl = shop.run(fresh=True)
    assert (shop.stored(), bool(crawl.report.exit_status)) == (
        dict.fromkeys(left, "5"),
        bool(status),
    )


@pytest.mark.parametrize("bad", ["<html><p>Zwolnij", {"error": "no"}, "", 500])
def test_a_file_outlasts_a_bad_night(serve, crawl, bad):
    site = serve({"/": "<a href=/f>f</a>", "/f": Reply(b"%PDF-1", type="application/pdf")})
    pages = {"t": {"fields": {"f": {"css": "a", "attr": "href", "download": True}}}}
    before = crawl(site.url, pages, {"retries": 0}).rows
    site.pages["/f"] = bad
    result = crawl()
    assert (result.rows, result.held) == (before, {"old_file": 1})
    site.pages["/f"] = Reply(b"%PDF-2", type="application/pdf")
    result = crawl()
    assert (result.held, result.rows != before) == ({}, True)
