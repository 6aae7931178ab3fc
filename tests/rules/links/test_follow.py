import random

import pytest
from ada_url import join_url

from rulecrawl import JobError
from rulecrawl.document.document import Document
from rulecrawl.job.job import Job
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.response import Response
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.ruleset import Rules
from tests.support.site import Reply, page

GBK = "text/html; charset=gbk"


def test_the_first_real_base_counts_however_late_it_comes(serve, crawl):
    head = f"<!-- <base href='/no/'> --><script>{'x' * 5000}</script><base href='../new/'>"
    site = serve({"/a/p.html": head + page("p", "x.html"), "/new/x.html": page("x")})
    assert crawl(f"{site.url}/a/p.html").titles == ["p", "x"]


def test_a_bad_link_is_counted_and_the_others_are_kept(serve, crawl):
    links = "\n  /ok\n ", "http://[bad", "mailto:a@example.org", "javascript:void(0)"
    site = serve({"/": page("home", *links), "/ok": page("ok")})
    result = crawl(site.url)
    assert result.titles == ["home", "ok"]
    assert result.causes == {"bad_url": 1, "not_http": 2}


def test_a_path_is_utf8_and_a_query_is_in_the_pages_encoding(serve, crawl):
    site = serve({"/": Reply(page("北京", "/北京?c=北京").encode("gbk"), type=GBK)})
    crawl(site.url)
    assert site.paths == ["/", "/%E5%8C%97%E4%BA%AC?c=%B1%B1%BE%A9"]


def test_urls_are_sent_as_a_browser_sends_them(serve, crawl):
    links = ["/f%27x.jpg?t=a%2Fb", "/i.php?/board/7/&z=1&a#top", "/q?", "/%7euser", "/a b|c"]
    site = serve({"/": page("home", *links)})
    crawl(site.url, fetch={"concurrency": 1})
    assert site.paths[1:] == [links[0], "/i.php?/board/7/&z=1&a", "/q?", "/%7euser", "/a%20b|c"]


def test_only_the_same_page_is_one_page(serve, crawl):
    distinct = ["/tag/c%23", "/tag/c", "/v/aB", "/v/Ab", "/d", "/d/", "/r?a=1&a=2", "/r?a=2&a=1"]
    twins = ["/p#a", "/p#b", "/%70", "/s?x=1&y=%2f", "/s?y=%2F&x=1"]
    site = serve({"/": page("home", *distinct, *twins), "*": page("leaf")})
    crawl(site.url)
    assert sorted(site.paths) == sorted(["/", *distinct, "/p", "/s?x=1&y=%2f"])


def test_a_query_only_link_depends_on_its_own_page(serve, crawl):
    site = serve({"/": page("home", "/d/a.html", "/d/b.html"), "*": page("x", "?page=2")})
    crawl(site.url, fetch={"concurrency": 1})
    assert site.paths[3:] == ["/d/a.html?page=2", "/d/b.html?page=2"]


def test_the_link_cache_never_changes_a_result():
    chance = random.Random(5)
    pieces = ["a", "b/", "../", "/", "//h2/", "?q=1", "?", "#f", " ", "\n", "http:", "https:"]
    pieces += ["\\", ".", "http://h1/", "HTTP:", "ht\ttp:", "北", "?北"]
    hrefs = ["".join(chance.choices(pieces, k=chance.randint(0, 3))) for _ in range(300)]
    job = Job({"start": "http://h1/", "pages": {"p": {"follow": "a"}}})
    cached = Rules(job).types["p"]
    known = {}

    def tags(page_type, url, body, content_type, known):
        response = Response(url, 200, content_type, body=body)
        parse_context = ParseContext(Lease(0, Mission(url)), response, Document(body, content_type))
        page_type.open(parse_context)
        page_type.read(parse_context, links := Links(known, 1))
        return links

    for _ in range(150):
        url = join_url(
            chance.choice(["http://h1/", "https://h1/", "http://h2/"]),
            chance.choice(["", "d/", "d/a", "d/b", "d/a?x=/y/", "e/a"]),
        )
        base = chance.choice(["", "", "<base href='/z/'>", "<base href='k?s=1'>"])
        encoding = chance.choice(["utf-8", "gbk"])
        body = (base + page("t", *chance.sample(hrefs, 60))).encode(encoding)
        arguments = url, body, f"text/html; charset={encoding}"
        got = tags(cached, *arguments, known)
        fresh = tags(Rules(job).types["p"], *arguments, {})
        assert set(got.edges) == set(fresh.edges)
        assert set(got.missions) == set(fresh.missions) - set(known)
        known |= dict.fromkeys(got.missions, 1)


def test_a_link_goes_to_the_first_type_that_matches_else_to_the_finder(serve, crawl):
    site = serve({"/": page("home", "/item/1", "/more", "/商品/2"), "*": page("other")})
    pages = {
        "list": {"follow": "a", "fields": {"title": {"value": "list"}}},
        "item": {"match": ["/item/", "/商品/"], "fields": {"title": {"value": "item"}}},
    }
    assert crawl(site.url, pages).titles == ["item", "item", "list", "list"]


def test_a_link_that_one_rule_refuses_may_be_taken_by_another(serve, crawl):
    site = serve({"/": page("home", "/a/1", "/b/1", "/c/1"), "*": page("leaf")})
    rules = [{"css": "a", "allow": "/a/"}, {"css": "a", "allow": "/[bc]/", "deny": "/c/"}]
    result = crawl(site.url, {"page": {"fields": {"title": "h1"}, "follow": rules}})
    assert sorted(site.paths) == ["/", "/a/1", "/b/1"]
    assert result.causes == {"follow_rule": 1}


def test_a_page_reached_with_two_carries_gives_a_row_for_each(serve, crawl):
    shelves = "<li><b>poems</b><a href=/book></a><li><b>plays</b><a href=/book></a>"
    site = serve({"/": shelves, "/book": page("Works")})
    pages = {
        "list": {
            "each": "li",
            "table": False,
            "fields": {"shelf": "b"},
            "follow": [{"css": "a", "page": "book", "carry": ["shelf"]}],
        },
        "book": {"fields": {"title": "h1"}},
    }
    assert crawl(site.url, pages).rows == [
        {"shelf": "poems", "title": "Works"},
        {"shelf": "plays", "title": "Works"},
    ]


def test_templates_follow_from_data(serve, crawl):
    items = [
        {"id": "a/b?c&d", "tags": [1, 2], "open": True},
        {"id": None, "tags": [], "open": True},
        {"id": "closed", "tags": [3], "open": False},
        {"id": "..", "tags": [], "open": True},
    ]
    site = serve({"/": {"items": items}, "*": {}})
    follow = [
        {"url": "/item/{id}?again={id}", "page": "leaf", "if": "open"},
        {"url": "/tag", "json": {"id": "{tags}", "text": "n{tags}"}, "page": "leaf", "if": "open"},
    ]
    fields = {"id": "id", "tags": "tags"}
    pages = {
        "list": {"format": "json", "each": "items", "fields": fields, "follow": follow},
        "leaf": {"format": "json"},
    }
    result = crawl(site.url, pages, fetch={"concurrency": 1})
    assert site.paths[1] == "/item/a%2Fb%3Fc%26d?again=a%2Fb%3Fc%26d"
    assert [r.json for r in site.requests[2:]] == [{"id": 1, "text": "n1"}, {"id": 2, "text": "n2"}]
    assert result.problems == {("null_value", "follow.0"): 1}
    assert result.causes == {"bad_url": 1}


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (
            {"css": "a", "page": "pgae"},
            'follow.0.page: unknown page type "pgae". Did you mean "page"',
        ),
        ({"css": "a", "carry": "titel"}, 'follow.0.carry: unknown field "titel". Did you mean'),
        ({"url": "/{titel}"}, 'follow.0.url: unknown name "titel". Did you mean "title"'),
        ({"css": "a", "allow": "("}, "follow.0.allow: bad regex"),
        ({"css": "a", "url": "/x"}, 'give "url" or "css", not both'),
        ({"css": "a", "method": "PATCH"}, 'unknown method "PATCH"'),
    ],
)
def test_mistakes_in_follow_rules_are_refused_before_any_request(serve, crawl, rule, message):
    site = serve({})
    with pytest.raises(JobError) as error:
        crawl(site.url, {"page": {"fields": {"title": "h1"}, "follow": [rule]}})
    assert message in str(error.value)
    assert site.log == []


def test_a_rule_for_the_whole_page_is_followed_from_a_page_with_no_rows(serve, crawl):
    site = serve({"/": page("hub", "/a"), "/a": "<li>one</li>"})
    rules = {"each": "li", "fields": {"title": "."}, "follow": {"css": "a", "within": "page"}}
    assert crawl(site.url, {"list": rules}).titles == ["one"]


def test_a_row_whose_values_have_no_link_to_travel_by_is_counted(serve, crawl):
    site = serve({"/": "<li><b>one</b><a href=/1>go</a><li><b>two</b>", "/1": "<h1>One</h1>"})
    follow = {"css": "a", "page": "item", "carry": ["name"]}
    listing = {"each": "li", "table": False, "fields": {"name": "b"}, "follow": [follow]}
    result = crawl(site.url, {"list": listing, "item": {"fields": {"title": "h1"}}})
    assert result.rows == [{"name": "one", "title": "One"}]
    assert result.problems == {("null_value", "follow.0"): 1}
