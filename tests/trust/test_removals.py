"""When a record leaves, when the brake holds it, and what `accept` does."""

import pytest

from tests.support.site import Reply, redirect

ALL = dict.fromkeys(range(20), "5")


def links(ids):
    return "".join(f"<li><a href=/tea/{n}>{n}</a><u>shelf</u></li>" for n in ids)


@pytest.mark.parametrize("carry", [False, True])
@pytest.mark.parametrize("trouble", [500, 404, "<p>Zwolnij</p>"])
def test_a_record_leaves_once_every_listing_has_dropped_it(shop, trouble, carry):
    listing = {"each": "li", "table": False, "fields": {"shelf": "u"}}
    listing["follow"] = {"css": "a", "page": "tea", "carry": ["shelf"]}
    shop.write(listing=listing if carry else {}, start=[shop.url + "/green", shop.url + "/sale"])
    shop.instead = {"green": links(range(20)), "sale": links([0, 1])}
    shop.run()
    shop.instead = {"green": links(range(4, 20)), "sale": trouble}
    assert shop.run().report.exit_status == 3
    assert (set(shop.stored()), shop.stale()) == ({0, 1, *range(4, 20)}, [0, 1])
    shop.instead["sale"] = links([1])
    assert shop.run().report.exit_status == 0
    assert (set(shop.stored()), shop.stale()) == ({1, *range(4, 20)}, [])


@pytest.mark.parametrize("trouble", [500, 404, "<p>Zwolnij</p>"])
@pytest.mark.parametrize("url", ["/l?page={n}", "/l?p={n}", "/l/{n}"])
@pytest.mark.parametrize("paging", ["follow", "for"])
def test_an_item_that_moved_to_a_lost_page_stays(shop, paging, url, trouble):
    def listing(request):
        n = int(request.path[-1])
        more = f"<a class=more href={url.format(n=n + 1)}>next</a>" if n < 4 else ""
        return links(shop.ids[n * 5 - 5 : n * 5]) + more

    follow = [{"css": "li a", "page": "tea"}, *(["a.more"] if paging == "follow" else [])]
    start = {
        "url": shop.url + url.format(n="{p}"),
        "for": {"p": "1..4" if paging == "for" else [1]},
    }
    shop.write(listing={"follow": follow, "paginate": None}, start=start)
    shop.instead["l"] = listing
    shop.run()
    shop.ids.insert(0, 20)
    shop.instead[url.format(n=4)] = trouble
    assert shop.run().report.exit_status == 3
    assert (set(shop.stored()), shop.stale()) == (set(range(21)), [*range(14, 20)])


def test_a_record_whose_page_is_gone_leaves_though_its_listing_failed(shop):
    shop.run()
    shop.instead = {"/tea/1": 410, "/list/4": 500}
    assert shop.run().held == {"failed": 5}
    assert set(shop.stored()) == set(range(20)) - {1}


@pytest.mark.parametrize("key", [{"key": "by"}, {}])
def test_rows_of_a_sub_table_leave_and_are_braked(shop, key):
    reviews = {"each": "q", "table": "review", "fields": {"by": "."}, **key}
    shop.write({"fields": {"id": {"css": "i", "type": "int"}, "price": "b", "reviews": reviews}})
    shop.instead["tea"] = lambda r: shop.tea(n := int(r.path[5:])) + f"<q>{n}</q>" * (n < limit)
    for limit, held, count in ((20, {}, 20), (18, {}, 18), (0, {"shrink": 18}, 18), (17, {}, 17)):
        shop.price = str(limit)
        crawler = shop.crawler()
        crawler.run()
        assert {h.cause: h.records for h in crawler.status().held if h.table == "review"} == held
        assert len(list(crawler.records("review"))) == count
        assert {row["price"] for row in crawler.records("tea")} == {shop.price}


@pytest.mark.parametrize(
    ("checks", "left", "held"),
    [
        ({}, 14, {}),
        ({}, 13, {"shrink": 7}),
        ({"max_loss": 0.5}, 10, {}),
        ({"max_loss": 0}, 19, {"shrink": 1}),
        ({"max_loss": 1}, 1, {}),
        ({"min_rows": 20}, 19, {"too_few": 1}),
    ],
)
def test_the_brake_and_accept(shop, checks, left, held):
    shop.write(checks=checks)
    shop.run()
    shop.instead = {f"/tea/{n}": 404 for n in range(left, 20)}
    for _ in range(2):
        crawl = shop.run()
        assert (crawl.held, crawl.report.exit_status) == (held, 3 if held else 0)
        assert len(shop.stored()) == (20 if held else left)
    asked = len(shop.site.log)
    assert (shop.accept().report.exit_status, len(shop.site.log)) == (0, asked)
    assert (set(shop.stored()), shop.stale()) == (set(range(left)), [])


@pytest.mark.parametrize("key", ["id", []])
@pytest.mark.parametrize("revisit", ["always", "0s"])
def test_hooks_see_a_held_field_only_once_it_is_accepted(shop, key, revisit):
    shop.write({"key": key, "revisit": revisit})
    shop.run()
    crawler, seen, shop.price = shop.crawler(), [], ""
    crawler.on_record("tea")(lambda change, store: seen.append(change.record["price"]))
    assert (shop.run(crawler).held, seen, shop.stored()) == ({"field_emptied": 20}, [], ALL)
    assert (shop.accept(crawler).held, seen) == ({}, [None] * 20)
    assert (shop.run().report.exit_status, shop.stored()) == (0, dict.fromkeys(ALL))


def test_accept_leaves_failures_alone_unless_asked(shop):
    shop.write(start=shop.url + "/list/{n}", vars={"n": None})
    shop.run(shop.crawler(n="1"))
    shop.instead = {"/tea/0": 500, "/list/4": 404}
    assert shop.run(shop.crawler(n="1")).held == {"failed": 1, "cut_short": 5}
    for flags, first in (((), 0), (("--failed",), 1)):
        done = shop.project.cli("accept", "job.yaml", "-o", "out.sqlite", *flags)
        assert set(shop.stored()) == set(range(first, 15)), done.stderr


@pytest.mark.parametrize("key", ["id", []])
def test_a_kept_table_only_grows_and_updates(shop, key):
    shop.write({"keep": True, "key": key})
    shop.run()
    shop.ids, shop.price, shop.instead = [18, 19, 20], "6", {"/tea/18": 404}
    expected = ALL | {19: "6", 20: "6"}
    assert (shop.run().report.exit_status, shop.stored(), shop.stale()) == (0, expected, [])
    shop.accept()
    shop.run(fresh=True)
    assert shop.stored() == expected


@pytest.mark.parametrize("trouble", [500, "<p>Too many requests</p>", Reply(status=403)])
def test_a_failure_among_all_links_keeps_only_what_lies_behind_it(serve, crawl, trouble):
    def hub(name, *paths):
        return f"<h1>{name}</h1>" + "".join(f"<a href={path}>x</a>" for path in ("/", *paths))

    leaves = {f"/{hub}{n}": None for hub in "ab" for n in range(5)}
    site = serve({path: hub(path) for path in leaves})
    site.pages |= {"/": hub("/", "/a", "/b")}
    site.pages |= {f"/{x}": hub(x, *(p for p in leaves if x in p)) for x in "ab"}
    before = crawl(site.url, fetch={"retries": 0}).titles
    site.pages |= {"/a": trouble, "/b": hub("b", "/b1", "/b2", "/b3", "/b4")}
    result = crawl()
    assert (set(before) - set(result.titles), result.held) == ({"/b0"}, {"failed": 6})


@pytest.mark.parametrize("broken", [20, 12])
@pytest.mark.parametrize("is_listing", [False, True])
def test_a_redesign_that_takes_the_key_keeps_the_records(shop, is_listing, broken):
    def tea(n):
        return shop.tea(n).replace("<i>", "<u>" if n < lost else "<i>")

    if is_listing:
        shop.write({"each": "li"}, start={"url": shop.url + "/all", "page": "tea"})
    shop.instead["all"] = lambda r: "".join(f"<li>{tea(n)}</u></li>" for n in range(20))
    shop.instead["tea"] = lambda r: tea(int(r.path[5:]))
    for lost, shop.price in ((0, "5"), (broken, "6"), (broken, "7"), (0, "8")):
        crawl = shop.run()
        assert (crawl.held, len(crawl.rows)) == ({"field_emptied": lost} if lost else {}, 20)
        assert shop.stored() == dict.fromkeys(ALL, shop.price)


@pytest.mark.parametrize(
    "last",
    [
        lambda shop: "<p>No results</p>",
        lambda shop: Reply(status=204),
        lambda shop: redirect("/list/1"),
        lambda shop: shop.listing(1),
    ],
    ids=["empty", "204", "redirect", "repeat"],
)
def test_a_next_link_that_no_longer_keeps_its_promise_is_no_clean_end(shop, last):
    shop.run()
    shop.instead["/list/4"] = last(shop)
    for _ in range(2):
        assert (shop.run().held, shop.stored()) == ({"cut_short": 5}, ALL)
    shop.accept()
    assert (shop.run().held, set(shop.stored())) == ({}, set(range(15)))
