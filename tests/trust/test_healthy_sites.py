"""False alarms are faults too: each of these sites is followed exactly, with exit status 0."""

import pytest

from tests.support.site import Reply, page, redirect

NAV = "<nav>" + "".join(f"<a href=/c/{n}>c</a>" for n in range(20)) + "</nav>"
HTML = {"each": "li", "fields": {"id": "."}}
JSON = {"format": "json", "each": "items", "fields": {"id": "id"}}


def is_quiet(crawl):
    assert (list(crawl.report.failures), crawl.held, crawl.report.exit_status) == ([], {}, 0)
    return True


def items(ids):
    return "<ul>" + "".join(f"<li>{n}</li>" for n in ids) + "</ul>"


@pytest.mark.parametrize(
    ("rules", "empty"),
    [
        (HTML, "<p>No results found.</p>"),
        (HTML, "<p>Your search returned nothing. Please try again.</p>"),
        (HTML, "<p>Sorry, there are no teas matching your search.</p>"),
        (HTML, "<p>抱歉，没有找到相关商品</p>"),
        (JSON, {"items": []}),
        (JSON, {"total": 0}),
        (JSON, {"items": None, "total": 0, "status": "ok"}),
        (JSON, {"code": 1001, "msg": "暂无数据", "items": None}),
    ],
)
def test_searches_with_no_results(serve, crawl, rules, empty):
    hits = {"a": [1, 2, 3, 4, 5, 6], "b": [7]}

    def search(request):
        found = hits.get(request.query["q"])
        full = items(found or ()) if rules is HTML else {"items": [{"id": n} for n in found or ()]}
        return full if found else empty

    start = {"url": serve({"/": search}).url + "/?q={q}", "for": {"q": list("abcdef")}}
    for count in (7, 6):
        result = crawl(start, {"t": rules}, {"retries": 0})
        assert (result.causes, result.held, len(result.rows)) == ({}, {}, count)
        hits.pop("b", None)


@pytest.mark.parametrize("empty", ["<ul></ul>", NAV + "<p>Brak wyników</p>"], ids=["list", "frame"])
def test_searches_that_are_empty_without_saying_so(serve, crawl, empty):
    site = serve({"/?q=a": items([1, 2]), "/": empty})
    for _ in range(2):
        start = {"url": site.url + "/?q={q}", "for": {"q": list("abcde")}}
        assert is_quiet(crawl(start, {"t": HTML}))


@pytest.mark.parametrize("name", ["Access Denied", "Something Went Wrong", "Page Not Found"])
def test_a_product_may_have_any_name(shop, name):
    shop.instead["/tea/3"] = f"<title>{name}</title><h1>{name}</h1><i>3</i><b>5</b>"
    for _ in range(2):
        assert is_quiet(shop.run())
        assert shop.stored("name")[3] == name
        shop.instead["/tea/3"] = shop.instead["/tea/3"].replace("<b>5</b>", "")
    assert shop.stored()[3] is None


def test_pages_that_sell_out_alike(shop):
    shop.write({"key": [], "fields": {"stock": "b", "url": {"meta": "url"}}})
    shop.instead["tea"] = lambda r: f"<h1>{r.path}x</h1><b>{r.path[5:]} left</b>"
    shop.run()
    shop.instead["tea"] = lambda r: f"<h1>Tea {r.path[5:]}</h1><b>Sold out</b>"
    crawl = shop.run()
    assert is_quiet(crawl)
    assert [row["stock"] for row in crawl.rows] == ["Sold out"] * 20


@pytest.mark.parametrize("key", ["id", []])
@pytest.mark.parametrize("is_relinked", [True, False])
def test_a_site_moves_its_pages(shop, key, is_relinked):
    shop.write({"key": key})
    shop.run()
    shop.price = "6"
    shop.instead["p"] = lambda r: shop.tea(int(r.path[3:]))
    shop.instead["tea"] = lambda r: redirect(r.path.replace("tea", "p"), 301)
    if is_relinked:
        shop.instead["list"] = lambda r: shop.listing(int(r.path[6:])).replace("/tea/", "/p/")
    for _ in range(2):
        assert is_quiet(crawl := shop.run())
        assert (len(crawl.rows), shop.stored()) == (20, dict.fromkeys(range(20), "6"))


@pytest.mark.parametrize("key", [{"key": "id"}, {}])
def test_a_front_page_turns_over(serve, crawl, key):
    site = serve({})
    for ids in (range(20), range(20, 40), range(35, 53)):
        site.pages["/"] = items(ids)
        assert is_quiet(result := crawl(site.url, {"t": HTML | key}))
        assert sorted(int(row["id"]) for row in result.rows) == list(ids)


@pytest.mark.parametrize("past", [404, "<ul></ul>", "<p>No more results</p>", redirect("/")])
@pytest.mark.parametrize("paginate", [{"next": "a"}, {"number": "page"}])
def test_a_listing_whose_end_moves(serve, crawl, paginate, past):
    def listing(request):
        n = int(request.query.get("page", 1))
        some = ids[n * 5 - 5 : n * 5]
        return items(some) + f"<a href=?page={n + 1}>next</a>" if some else past

    site = serve({"/": listing})
    for ids in (range(22), range(22), range(1, 27), range(7, 27), range(7, 27)):
        result = crawl(site.url, {"t": HTML | {"key": "id", "paginate": paginate}}, {"retries": 0})
        assert is_quiet(result)
        assert sorted(int(row["id"]) for row in result.rows) == list(ids)


def test_following_every_link(serve, crawl):
    odd = {
        "/login": "<h1>Sign in</h1><form><input type=password></form>",
        "/account": redirect("/login?next=account"),
        "/orders": redirect("/login?next=orders"),
        "/cart": "<p>Please log in</p>",
        "/403.html": page("403 Forbidden", "/"),
        "/photo": Reply(b"\x89PNG\r\n", type="image/png"),
        "/data": {"error": "no such thing"},
        **{f"/app/{n}": "<div id=app></div>" for n in range(2)},
    }
    leaves = {f"/{n}": page(f"Leaf {n}", "/", "/dead") for n in range(12)}
    site = serve({"/": page("Home", *odd, *leaves), **odd, **leaves})
    pages = {"t": {"fields": {"title": "h1", "note": "em"}, "follow": "a"}}
    first = crawl(site.url, pages, {"retries": 0})
    assert is_quiet(first)
    del site.pages["/3"], leaves["/4"]
    site.pages["/"] = page("Home", *odd, *leaves)
    assert is_quiet(second := crawl())
    assert {r["title"] for r in first.rows} - {r["title"] for r in second.rows} == {
        "Leaf 3",
        "Leaf 4",
    }


@pytest.mark.parametrize("gone", ["<p>Product not found</p>", {"error": "not found"}, "null"])
def test_a_range_of_ids_has_gaps(serve, crawl, gone):
    is_html = str(gone).startswith("<")
    good = "<h1>Tea</h1><b>1</b>" if is_html else {"h1": "Tea", "b": 1}
    site = serve(
        {"/1": good, "*": Reply(gone, type="application/json") if gone == "null" else gone}
    )
    pages = {"t": {"format": "html" if is_html else "json", "fields": {"n": "h1", "p": "b"}}}
    for _ in range(2):
        result = crawl({"url": site.url + "/{n}", "for": {"n": "1..5"}}, pages, {"retries": 0})
        assert is_quiet(result)
        assert [row["n"] for row in result.rows] == ["Tea"]


def test_a_page_of_the_site_that_is_titled_like_a_refusal(shop):
    shop.write({"key": [], "fields": {"name": "h1"}})
    shop.instead["/tea/3"] = NAV + "<h1>Forbidden</h1>"
    for _ in range(2):
        assert is_quiet(crawl := shop.run())
        assert {"name": "Forbidden"} in crawl.rows
