import pytest

from tests.support.site import Reply, page, redirect

WITH_URL = {"page": {"fields": {"title": "h1", "url": {"meta": "url"}}, "follow": "a"}}


@pytest.mark.parametrize(
    ("status", "method", "body"),
    [(s, "GET", b"") for s in (301, 302, 303)] + [(s, "POST", b"a=1") for s in (307, 308)],
)
def test_a_redirected_post(serve, crawl, status, method, body):
    site = serve({"/post": redirect("/end", status), "/end": page("end")})
    assert crawl({"url": f"{site.url}/post", "data": {"a": 1}}).titles == ["end"]
    last = site.last("/end")
    assert (last.method, last.body, "Content-Type" in last.headers) == (method, body, bool(body))


def test_a_page_that_sets_a_cookie_and_redirects_to_itself(serve, crawl):
    def gate(request):
        return page("in") if request.headers["Cookie"] else redirect("/p", Set_Cookie="ok=1")

    assert crawl(f"{serve({'/p': gate}).url}/p").titles == ["in"]


def test_a_loop_fails_at_twenty_hops(serve, crawl):
    site = serve({"/": redirect("/b"), "/b": redirect("/")})
    assert crawl(site.url).causes == {"redirect_loop": 1}
    assert len(site.paths) == 21


@pytest.mark.parametrize("concurrency", [1, 8])
@pytest.mark.parametrize("links", [("/a", "/b", "/end"), ("/end", "/a", "/b"), ("/a", "/b")])
def test_many_ways_to_one_page_extract_it_once(serve, crawl, links, concurrency):
    end = Reply(page("end", "/a", "/end"), delay=0.02)
    site = serve(
        {"/": page("home", *links), "/a": redirect("/end"), "/b": redirect("/a"), "/end": end}
    )
    for _ in range(2):
        result = crawl(site.url, WITH_URL, fetch={"concurrency": concurrency})
        assert [row["url"] for row in result.rows] == [f"{site.url}/", f"{site.url}/end"]
        assert result.report.finished


def test_missions_with_their_own_tags_stay_apart_after_a_redirect(serve, crawl):
    site = serve({"/post": redirect("/result", 303), "/result": page("result")})
    starts = [{"url": f"{site.url}/post", "data": {"id": n}, "tag": n} for n in (1, 2)]
    assert crawl(starts).titles == ["result", "result"]


def test_every_hop_is_checked(serve, crawl):
    other = serve({"*": page("other")}, "127.0.0.2")
    pages = {
        "/robots.txt": "User-agent: *\nDisallow: /private",
        "/": page("home", "/1", "/2", "/3", "/4"),
        "/1": redirect(f"{other.url}/"),
        "/2": redirect("/private"),
        "/3": redirect("/logout"),
        "/4": redirect("file:///etc/passwd"),
    }
    site = serve(pages)
    result = crawl(site.url, scope={"deny": "logout"})
    assert result.causes == {"out_of_scope": 1, "robots": 1, "denied": 1, "not_http": 1}
    assert other.log == []
    assert sorted(site.paths) == ["/", "/1", "/2", "/3", "/4"]


def test_a_location_in_another_encoding_goes_back_as_it_came(serve, crawl):
    site = serve({"/": redirect("/q?c=" + "北京".encode("gbk").decode("latin-1"))})
    crawl(site.url)
    assert site.paths[1] == "/q?c=%B1%B1%BE%A9"


@pytest.mark.parametrize(
    ("head", "title"),
    [
        ('<meta http-equiv="Refresh" content="0; URL=\'/end\'">', "end"),
        ("<meta http-equiv=refresh content='0,/end'>", "end"),
        ("<noscript><meta http-equiv=refresh content='0;url=/end'></noscript>", "start"),
        ("<meta http-equiv=refresh content='30;url=/end'>", "start"),
        ("<meta http-equiv=refresh content='0;url=/'>", "start"),
        ("<meta http-equiv=refresh content='0'>", "start"),
    ],
)
def test_meta_refresh(serve, crawl, head, title):
    assert crawl(serve({"/": head + page("start"), "/end": page("end")}).url).titles == [title]
