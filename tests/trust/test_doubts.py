"""An answer that says 200 OK and is not the page is a failure, and costs no data."""

import pytest

from rulecrawl import Crawler
from tests.support.site import Reply, in_turn, redirect

NAV = "<nav>" + "".join(f"<a href=/c/{n}>c</a>" for n in range(20)) + "</nav>"
ALL = dict.fromkeys(range(20), "5")
REFUSALS = {
    "challenge": "<title>Just a moment...</title><p>Checking your browser</p>",
    "words": "<p>Too many requests</p>",
    "heading": "<title>429</title><h1>Too Many Requests</h1>",
    "chinese": "<h1>提示</h1><p>您的访问过于频繁，请稍后再试</p>",
    "login": "<h1>Welcome</h1><form><input name=u><input type=password></form>",
    "in the site's frame": NAV + "<main><h1>Down for maintenance</h1></main>",
    "json": {"error": "quota exceeded"},
}
UNKNOWN = {"empty": "", "polish": "<h1>Chwileczkę</h1><p>Zwolnij</p>", "frame": NAV}
BLOCKS = REFUSALS | UNKNOWN


@pytest.mark.parametrize("block", BLOCKS)
@pytest.mark.parametrize(("path", "stale"), [("/tea/3", [3]), ("/list/3", [*range(10, 20)])])
def test_a_block_keeps_and_marks_what_it_hides(shop, block, path, stale):
    shop.run()
    shop.instead[path], shop.price = BLOCKS[block], "6"
    crawl = shop.run()
    assert (crawl.report.exit_status, crawl.held) == (3, {"failed": len(stale)})
    assert shop.stored() == dict.fromkeys(ALL, "6") | dict.fromkeys(stale, "5")
    assert shop.stale() == stale


@pytest.mark.parametrize("block", REFUSALS)
def test_a_refusal_fails_on_a_first_pass_and_retry_mends_it(shop, block):
    shop.instead = dict.fromkeys(["/tea/3", "/list/3"], REFUSALS[block])
    crawl = shop.run()
    assert (crawl.report.exit_status, crawl.causes, len(crawl.rows)) == (3, {"unexpected": 2}, 9)
    shop.instead.clear()
    assert (shop.run(mode="retry").report.exit_status, shop.stored()) == (0, ALL)


@pytest.mark.parametrize(
    "fields",
    [
        {"name": "h1"},
        {"name": "h1", "title": "title", "price": "b"},
        {"name": "h1", "text": "body"},
        {"name": "h1", "price": {"css": "b", "default": "0"}},
    ],
    ids=["heading", "titles", "body", "default"],
)
@pytest.mark.parametrize("path", ["/tea/3", "tea"])
def test_a_refusal_in_which_the_rules_find_values_replaces_nothing(shop, fields, path):
    shop.write({"key": [], "fields": fields})
    before = shop.run().rows
    shop.instead[path] = "<title>Error 429</title><h1>Too Many Requests</h1><p>Slow down.</p>"
    crawl = shop.run()
    assert (crawl.report.exit_status, sorted(crawl.rows, key=str)) == (3, sorted(before, key=str))


@pytest.mark.parametrize("fields", [{"name": "h1"}, {"name": "h1", "title": "title", "p": "b"}])
def test_a_refusal_under_its_own_heading_gives_no_row_on_a_first_pass(shop, fields):
    shop.write({"key": [], "fields": fields})
    shop.instead["/tea/3"] = "<title>Error 429</title><h1>Too Many Requests</h1>"
    crawl = shop.run()
    assert (crawl.causes, len(crawl.rows)) == ({"unexpected": 1}, 19)


@pytest.mark.parametrize(
    "block",
    [
        lambda r: redirect("/hold"),
        lambda r: redirect(f"/hold?back={r.path}"),
        lambda r: redirect("/list/1"),
        lambda r: f"<h1>Chwileczkę</h1><b>Zwolnij</b><p>{r.path} {r.time}</p>",
    ],
    ids=["one place", "with a way back", "the front page", "same values"],
)
def test_pages_that_become_one_are_not_believed(shop, block):
    shop.run()
    shop.instead = {f"/tea/{n}": block for n in (3, 4, 11)} | {"hold": "<h1>Zwolnij</h1><b>x</b>"}
    crawl = shop.run()
    assert (crawl.report.exit_status, shop.stored(), shop.stale()) == (3, ALL, [3, 4, 11])
    shop.instead.clear()
    assert (shop.run().report.exit_status, shop.stored(), shop.stale()) == (0, ALL, [])


@pytest.mark.parametrize("page", ["<div id=app></div>", "<p>Zwolnij</p>"])
def test_one_page_at_many_urls_fails_on_a_first_pass_and_stays_due(shop, page):
    shop.write({"revisit": "never", "key": []})
    shop.instead = {f"/tea/{n}": page for n in range(8, 20)}
    crawl = shop.run()
    assert (crawl.causes, len(crawl.rows)) == ({"unexpected": 12}, 8)
    shop.instead.clear()
    assert (shop.run().report.exit_status, shop.stored()) == (0, ALL)


@pytest.mark.parametrize("block", [REFUSALS["words"], UNKNOWN["polish"], redirect("/hold")])
def test_a_block_that_passes_is_healed_by_retries(shop, block):
    shop.write(fetch={"retries": 2})
    shop.run()
    shop.instead = {f"/tea/{n}": in_turn(block, None) for n in range(6)} | {"hold": "<p>Hm</p>"}
    shop.instead["/list/2"], shop.price = in_turn(block, None), "6"
    assert (shop.run().report.exit_status, shop.stored()) == (0, dict.fromkeys(ALL, "6"))


def xml(text):
    return Reply(text, type="application/xml")


FORMATS = {
    "json": ("items", "id", {"items": [{"id": 1}, {"id": 2}]}),
    "xml": ("item", "id", xml("<r><item><id>1</id></item><item><id>2</id></item></r>")),
    "csv": (None, "id", Reply("id,name\n1,a\n2,b\n", type="text/csv")),
}


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize(
    ("kind", "block"),
    [
        ("json", {"code": 429, "msg": "Slow down", "items": []}),
        ("json", {"success": False, "message": "Slow down", "items": None}),
        ("json", {"errors": [{"message": "Slow down"}]}),
        ("json", "<p>Slow down: too many requests</p>"),
        ("xml", xml("<error><message>Slow down</message></error>")),
        ("xml", "<html><p>Slow down: too many requests</p></html>"),
        ("csv", "<html><p>Slow down: too many requests</p></html>"),
        ("csv", {"error": "Slow down"}),
        ("csv", Reply("Slow down: too many requests", type="text/plain")),
    ],
)
def test_an_error_in_place_of_data_is_quoted(serve, crawl, kind, block, is_first):
    each, field, good = FORMATS[kind]
    site = serve({"/": good})
    pages = {"t": {"format": kind, "fields": {"id": field}} | ({"each": each} if each else {})}
    before = [] if is_first else crawl(site.url, pages).rows
    site.pages["/"] = block
    result = crawl(site.url, pages, {"retries": 0})
    assert (result.rows, result.causes) == (before, {"unexpected": 1})
    assert "Slow down" in repr(result.report.failures)


@pytest.mark.parametrize("block", [REFUSALS["words"], UNKNOWN["polish"], "", 404])
def test_a_sitemap_that_is_blocked_removes_nothing(shop, block):
    def urls(root, tag, paths):
        return xml(
            f"<{root}>{''.join(f'<{tag}><loc>{shop.url}{p}</loc></{tag}>' for p in paths)}</{root}>"
        )

    shop.instead = {
        "/map": urls("sitemapindex", "sitemap", ["/map/a", "/map/b"]),
        "/map/a": urls("urlset", "url", [f"/tea/{n}" for n in range(17)]),
        "/map/b": urls("urlset", "url", [f"/tea/{n}" for n in range(17, 20)]),
    }
    shop.write(start={"sitemap": shop.url + "/map", "page": "tea"})
    shop.run()
    shop.instead["/map/a"] = urls("urlset", "url", [f"/tea/{n}" for n in range(1, 17)])
    shop.instead["/map/b"] = block
    assert (shop.run().report.exit_status, shop.stale()) == (3, [17, 18, 19])
    assert set(shop.stored()) == set(range(1, 20))


@pytest.mark.parametrize("block", ["words", "heading", "polish"])
@pytest.mark.parametrize(("path", "held"), [("/tea/3", 1), ("/list/4", 5), ("tea", 20)])
def test_python_handlers_are_guarded_too(shop, tmp_path, block, path, held):
    crawler = Crawler(shop.url + "/list/1", dir=tmp_path / "c", fetch={"delay": 0, "retries": 0})

    @crawler.page("list")
    def listing(page):
        yield from (page.follow(a, page="tea") for a in page.css("li a", attr="href", many=True))
        yield page.follow(page.css("a.next", attr="href"))

    @crawler.page("tea")
    def tea(page):
        yield {"url": page.url, "name": page.css("h1"), "price": page.css("b")}

    before = shop.run(crawler).rows
    shop.instead[path] = BLOCKS[block]
    crawl = shop.run(crawler)
    assert (crawl.held, sorted(crawl.rows, key=str)) == ({"failed": held}, sorted(before, key=str))
