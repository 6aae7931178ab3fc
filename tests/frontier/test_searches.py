import time
from itertools import pairwise

import pytest

from tests.support.catalogue import WORDS, Catalogue, hits
from tests.support.site import Reply, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")

ASKS = ["post", "json", "form", "query", "filter", "path", "link"]


def again(result, mode):
    result.report = result.crawler.run(mode=mode)
    result.rows = list(result.crawler.records())
    return result


@pytest.mark.parametrize("ask", ASKS)
@pytest.mark.parametrize(
    ("turn", "via", "login", "carry"),
    [
        ("next", False, False, False),
        ("next", True, True, True),
        ("form", False, True, False),
        ("number", True, False, False),
        (None, True, False, False),
    ],
)
def test_each_search_gets_its_own_rows_in_every_pass(serve, crawl, ask, turn, via, login, carry):
    site = Catalogue(serve, ask, turn, via, login)
    assert hits(site.crawl(crawl, carry, archive=True)) == site.hits
    site.sizes["sencha"] = 4
    assert hits(result := crawl()) == site.hits
    site.site.log.clear()
    assert (hits(again(result, "replay")), site.site.log) == (site.hits, [])


@pytest.mark.parametrize("ask", ["post", "filter", "path"])
@pytest.mark.parametrize("terms", [[1, 2, 3], [0, 127, 10], ["page", "list", "http"]])
def test_a_term_is_not_mistaken_for_a_part_of_the_next_link(serve, crawl, ask, terms):
    site = Catalogue(serve, ask, terms=terms)
    assert hits(site.crawl(crawl)) == site.hits


def test_a_term_is_not_mistaken_for_a_part_of_a_token(serve, crawl):
    site = Catalogue(serve, "form", "form", terms=["s", 1, "tea"])
    assert hits(site.crawl(crawl)) == site.hits


@pytest.mark.parametrize("ask", ["post", "form", "query"])
@pytest.mark.parametrize("size", [0, 1])
def test_a_first_search_with_no_second_page_misleads_nothing(serve, crawl, ask, size):
    site = Catalogue(serve, ask, terms=[*WORDS, "puer", "matcha"])
    site.sizes["oolong"] = size
    assert hits(site.crawl(crawl)) == site.hits


def test_posted_searches_are_sent_once_by_several_workers(serve, project):
    site, project.run_options = Catalogue(serve, via=True), {"workers": 2}
    assert hits(site.crawl(project.crawl)) == site.hits
    assert site.site.paths.count("/search") == 3


@pytest.mark.parametrize("ask", ["post", "query"])
@pytest.mark.parametrize("budget", [1, 4])
def test_searches_go_on_when_the_budget_is_raised(serve, crawl, ask, budget):
    site = Catalogue(serve, ask)
    assert set(hits(site.crawl(crawl, max_pages=budget))) < set(site.hits)
    assert hits(site.crawl(crawl)) == site.hits


def test_searches_of_a_later_phase_take_turns(serve, crawl):
    site = Catalogue(serve, "link")
    job = site.job()
    job["pages"]["hits"]["phase"] = 2
    assert hits(crawl(job["start"], job["pages"])) == site.hits


@pytest.mark.parametrize("path", ["/search", "/results", "/results?page=3"])
def test_retry_finishes_searches_that_failed(serve, crawl, path):
    site = Catalogue(serve, via=True)
    site.before = lambda _, request: 500 if request.path == path else None
    result = site.crawl(crawl, fetch={"retries": 1})
    assert result.report.failed == 3
    site.before = lambda *_: None
    assert hits(again(result, "retry")) == site.hits


@pytest.mark.parametrize(
    ("start", "second", "cookie"),
    [
        ({"url": "/c?q={q}"}, "/c?q={q}&page=2", True),
        ({"url": "/c?q={q}&page=1&sold=0"}, "/c/{q}/2", True),
        ({"url": "/c?q=Green {q}"}, "/c/green-{q}/2", True),
        ({"url": "/c/{q}/page-1.html"}, "/c/{q}/page-2.html", True),
        ({"url": "/c/list_{q}_1.html"}, "/c/list_{q}_2.html", True),
        ({"url": "/c/{q}/index.html"}, "/c/{q}/index_2.html", True),
        ({"url": "/c", "json": {"q": "{q}"}}, "/c?q={q}&page=2", True),
        ({"url": "/c", "data": {"q": "{q}", "csrf_token": "x"}}, "/c?q={q}&page=2", True),
        ({"url": "/c", "json": {"q": "{q}"}}, "/c?cursor=c2Nyb2xsOjEy{id}", False),
    ],
)
def test_independent_listings_stay_parallel_and_are_sent_once(serve, crawl, start, second, cookie):
    terms = [*WORDS, "puer"]
    seconds = {second.format(q=term, id=at): term for at, term in enumerate(terms)}

    def reply(request):
        if request.path in seconds:
            return Reply(f"<li>{seconds[request.path]} 2", delay=0.05)
        asked = request.path + request.body.decode()
        link, term = next(pair for pair in seconds.items() if pair[1] in asked)
        headers = {"Set-Cookie": "s=1; Path=/"} if cookie else {}
        return Reply(f"<li>{term} 1</li><a href='{link}'>next</a>", headers=headers)

    site = serve({"*": reply})
    start = start | {"url": site.url + start["url"], "for": {"q": terms}}
    pages = {"hits": {"each": "li", "fields": {"hit": "."}, "paginate": {"next": "a"}}}
    assert hits(crawl(start, pages)) == sorted(f"{term} {n}" for term in terms for n in (1, 2))
    times = [request.time for request in site.requests if request.path in seconds]
    assert len(site.requests) == 8
    assert min(later - sooner for sooner, later in pairwise(times)) < 0.05


def test_links_that_redirect_to_one_page_still_give_it_once(serve, crawl):
    site = serve({"/tea": "<h1>Tea</h1>", "*": redirect("/tea", Set_Cookie="s=1")})
    result = crawl([f"{site.url}/go?id={n}" for n in range(2, 5)])
    assert result.titles == ["Tea"]


def test_a_search_that_was_left_for_hours_is_sent_again(serve, crawl, monkeypatch):
    site = Catalogue(serve)
    site.crawl(crawl, max_pages=2)
    site.sessions.clear()
    now = time.time
    monkeypatch.setattr(time, "time", lambda: now() + 7200)
    assert hits(site.crawl(crawl)) == site.hits


@pytest.mark.timeout(10)
def test_a_download_that_looks_like_a_search_is_sent_once(serve, crawl):
    file = Reply(b"%PDF-1.4", type="application/pdf")
    site = serve({"/": "<a href=/get?key=tea>", "/get": redirect("/1.pdf"), "/1.pdf": file})
    result = crawl(site.url, {"page": {"fields": {"pdf": {"css": "a", "download": True}}}})
    assert (result.report.exit_status, site.paths) == (0, ["/", "/get?key=tea", "/1.pdf"])
