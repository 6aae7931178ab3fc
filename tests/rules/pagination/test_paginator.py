import random
import signal
from urllib.parse import parse_qsl

import pytest

from rulecrawl import JobError
from tests.support.project import wait_until
from tests.support.site import Reply, in_turn, page, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")

ITEMS = list(range(23))


def api(paginate, **keys):
    fields = {"n": "."}
    return {
        "api": {"format": "json", "each": "items", "fields": fields, "paginate": paginate, **keys}
    }


def listing(paginate, **keys):
    fields = {"n": {"css": ".", "type": "int"}, "url": {"meta": "url"}}
    return {"list": {"each": "li", "fields": fields, "paginate": paginate, **keys}}


def html(items, rest=""):
    return "<ul>" + "".join(f"<li>{item}" for item in items) + f"</ul>{rest}"


def numbered(number):
    return ITEMS[(int(number) - 1) * 5 :][:5]


def numbers(result):
    return [row["n"] for row in result.rows]


def endings(result):
    return {chain.ending: chain.count for chain in result.report.chains}


def test_next_links_add_no_depth_and_pass_headers_on(serve, crawl):
    def reply(request):
        number = int(request.query.get("p", 1))
        return html(numbered(number), f"<a class=next href='?p={number + 1}'>" * (number < 5))

    site = serve({"/": reply})
    start = {"url": site.url, "headers": {"X-Key": "k"}}
    result = crawl(start, listing({"next": "a.next"}), max_depth=0, scope={"allow": "/item/"})
    assert (numbers(result), endings(result)) == (ITEMS, {"no_next": 1})
    assert [request.headers["X-Key"] for request in site.requests] == ["k"] * 5


def test_the_link_header(serve, crawl):
    def reply(request):
        number = int(request.query.get("p", 1))
        links = '</?p=1,2>; rel="first"' + f', </?p={number + 1}>; rel="next"' * (number < 5)
        return Reply(f'{{"items": {numbered(number)}}}', headers={"Link": links})

    assert numbers(crawl(serve({"/": reply}).url, api({"next": {"header": "link"}}))) == ITEMS


@pytest.mark.parametrize(
    ("start", "paginate", "read"),
    [
        ({"url": "/?q=a%2Fb&p=1"}, {"number": "p"}, lambda r: r.query["q"] and r.query["p"]),
        ({"url": "/"}, {"number": "page[n]"}, lambda r: r.query.get("page[n]", 1)),
        ({"url": "/list_{p}.html"}, {"number": "p"}, lambda r: r.path[6:-5]),
        ({"url": "/", "data": {"p": 1}}, {"number": "p"}, lambda r: r.form["p"]),
        ({"url": "/", "data": "a=b&p=1"}, {"number": "p"}, lambda r: r.form["p"]),
        ({"url": "/", "data": {"no": "{p}"}}, {"number": "p"}, lambda r: r.form["no"]),
        ({"url": "/", "json": {"a": {"p": 1}}}, {"number": "a.p"}, lambda r: r.json["a"]["p"] + 0),
        ({"url": "/", "json": [{"p": "1"}]}, {"number": "0.p"}, lambda r: r.json[0]["p"] + ""),
        ({"url": "/", "json": {}}, {"number": "p", "in": "query"}, lambda r: r.query.get("p", 1)),
        ({"url": "/", "json": {}}, {"number": "p", "in": "json"}, lambda r: r.json.get("p", 1)),
        ({"url": "/"}, {"offset": "o", "step": 5}, lambda r: int(r.query.get("o", 0)) / 5 + 1),
        ({"url": "/?o=0&n=5"}, {"offset": "o", "step": "n"}, lambda r: int(r.query["o"]) / 5 + 1),
    ],
)
@pytest.mark.parametrize("ahead", [1, 3])
def test_a_parameter_is_changed_where_the_mission_has_it(
    serve, crawl, start, paginate, read, ahead
):
    site = serve({"*": lambda request: {"items": numbered(read(request))}})
    result = crawl(start | {"url": site.url + start["url"]}, api(paginate | {"ahead": ahead}))
    assert (numbers(result), endings(result), result.report.exit_status) == (ITEMS, {"empty": 1}, 0)
    # A short page may be capped, and this server answers the offset after it with the same page.
    extra = 1 + (ahead > 1) if paginate.get("step") == "n" else 0
    assert 6 <= len(site.paths) < 6 + ahead + extra


def test_a_short_page_does_not_end_a_chain(serve, crawl):
    pages = {"1": [1, 2, 3], "2": [4], "3": [5, 6, 7]}
    site = serve({"/": lambda request: {"items": pages.get(request.query["p"], [])}})
    assert numbers(crawl(f"{site.url}/?p=1", api({"number": "p"}))) == [1, 2, 3, 4, 5, 6, 7]


def test_cursors_go_through_empty_pages_and_end_at_a_repeat(serve, crawl):
    pages = {None: ([1], "A"), "A": ([], "B+/="), "B+/=": ([], "C"), "C": ([2], "A")}

    def reply(request):
        items, cursor = pages[request.json["variables"]["after"]]
        return {"items": items, "info": {"end": cursor}}

    site = serve({"/": reply})
    body = {"query": {"raw": "query($after: ID) { a { b } }"}, "variables": {"after": None}}
    paginate = {"cursor": "variables.after", "from": "info.end"}
    result = crawl({"url": site.url, "json": body}, api(paginate))
    assert (numbers(result), endings(result), len(site.paths)) == ([1, 2], {"repeated_token": 1}, 4)
    assert site.requests[-1].json["query"] == "query($after: ID) { a { b } }"


@pytest.mark.parametrize(("key", "ending"), [("until", "done"), ("while", "more")])
def test_until_and_while(serve, crawl, key, ending):
    def reply(request):
        number = int(request.query["p"])
        return {"items": [number], "done": number >= 3, "more": "true" if number < 3 else "false"}

    result = crawl(f"{serve({'/': reply}).url}/?p=1", api({"number": "p", key: ending, "ahead": 4}))
    assert (numbers(result), endings(result)) == ([1, 2, 3], {key: 1})


@pytest.mark.parametrize(
    ("past_the_end", "ending"),
    [
        (lambda: html(numbered(5)), "repeated_page"),
        (lambda: html(numbered(1)), "repeated_page"),
        (lambda: redirect("/?p=1"), "repeated_page"),
        (lambda: 404, "dead"),
        (lambda: html([]), "empty"),
    ],
)
@pytest.mark.parametrize("ahead", [1, 6])
def test_what_lies_past_the_end_gives_no_rows(serve, crawl, past_the_end, ending, ahead):
    chance = random.Random(ahead)

    def reply(request):
        number = int(request.query["p"])
        if number > 6:
            return 500
        return (
            past_the_end()
            if number > 5
            else Reply(html(numbered(number)), delay=chance.random() / 20)
        )

    site = serve({"/": reply})
    result = crawl(f"{site.url}/?p=1", listing({"number": "p", "ahead": ahead}))
    assert (numbers(result), endings(result), result.report.exit_status) == (ITEMS, {ending: 1}, 0)
    assert result.rows[-1]["url"] == f"{site.url}/?p=5"


def test_ahead_keeps_connections_busy(serve, crawl):
    site = serve({"/": lambda request: Reply(html(numbered(request.query["p"])), delay=0.1)})
    crawl(f"{site.url}/?p=1", listing({"number": "p", "ahead": 4}))
    assert site.most_in_flight == 4


@pytest.mark.parametrize("keys", [{"expect": "items"}, {}])
def test_a_block_page_is_retried_and_never_taken_for_the_end(serve, crawl, keys):
    site = serve({"/": lambda request: {"items": numbered(request.query["p"])}})
    blocks = [page("Access denied"), *[{"error": "slow down"}] * len(keys)]
    site.pages["/?p=3"] = in_turn(*blocks, {"items": numbered(3)})
    assert numbers(crawl(f"{site.url}/?p=1", api({"number": "p"}, **keys))) == ITEMS


@pytest.mark.parametrize("ahead", [1, 3])
def test_a_chain_broken_by_a_failure_goes_on_after_retry(serve, project, ahead):
    site = serve({"/": lambda request: {"items": numbered(request.query["p"])}})
    site.pages["/?p=3"] = in_turn(403, {"items": numbered(3)})
    result = project.crawl(f"{site.url}/?p=1", api({"number": "p", "ahead": ahead}))
    assert (numbers(result), endings(result)) == (ITEMS[:10], {"http_error": 1})
    assert result.crawler.run(mode="retry").exit_status == 0
    assert [row["n"] for row in result.crawler.records()] == ITEMS


@pytest.mark.parametrize(("total", "status"), [(23, 0), (30, 3)])
def test_the_total_is_checked(serve, project, total, status):
    def reply(request):
        items = numbered(request.query["p"])
        return {"items": items, "count": f"共 {total if items else 0} 条"}

    project.write(f"{serve({'/': reply}).url}/?p=1", api({"number": "p", "total": "count"}))
    assert project.cli("run", "job.yaml").returncode == status
    shown = project.cli("status", "job.yaml").stdout
    assert "ended (empty): a page had no items and no links" in shown
    assert ("got 23 of 30" in shown) == (total == 30)


def test_pages_that_links_also_reach_are_read_once_and_counted_together(serve, crawl):
    def reply(request):
        number = int(request.query["p"])
        pager = "".join(
            f"<a href='?p={n}' class={'next' * (n == number + 1)}>" for n in range(1, 6)
        )
        return html(numbered(number), f"<b>23</b>{pager}")

    site = serve({"/": reply})
    pages = listing({"next": "a.next", "total": "b"}, follow={"css": "a", "within": "page"})
    result = crawl(f"{site.url}/?p=1", pages)
    assert (sorted(numbers(result)), len(site.paths), result.report.shortfalls) == (ITEMS, 5, [])


def test_a_listing_of_links_with_carried_values(serve, crawl):
    site = serve(
        {"/": "<li><a href='/list?p=1'>poems</a>", "*": lambda request: page(request.path[1:])}
    )
    site.pages["/list"] = lambda request: page("", *numbered(request.query["p"]))
    pages = {
        "home": {
            "each": "li",
            "table": False,
            "fields": {"shelf": "a"},
            "follow": {"css": "a", "page": "list", "carry": "shelf"},
        },
        "list": {
            "follow": {"css": "a", "page": "item", "carry": "shelf"},
            "paginate": {"number": "p"},
        },
        "item": {"fields": {"n": {"css": "h1", "type": "int"}}},
    }
    assert crawl(site.url, pages).rows == [{"shelf": "poems", "n": n} for n in ITEMS]


def test_a_search_form_on_a_gbk_page_then_postbacks(serve, crawl):
    def portal(request):
        form = dict(parse_qsl(request.body.decode(), encoding="gbk", keep_blank_values=True))
        number = 0
        if form:
            assert (form["kw"], form["kind"], "off" in form) == ("医疗", "b", False)
            assert ("go" in form) != (form["__EVENTTARGET"] == "next")
            number = min(int(form["__VIEWSTATE"].partition(":")[0]) + 1, 5)
        controls = (
            f"<input type=hidden name=__VIEWSTATE value='{number}:{random.random()}'>"
            f"<input type=hidden name=__EVENTTARGET><input name=kw value='{form.get('kw', '')}'>"
            "<select name=kind><option>a<option selected>b</select><input type=checkbox name=off>"
            "<input type=submit name=go value=搜索>"
        )
        body = html(numbered(number) if number else [], f"<form method=post>{controls}</form>")
        return Reply(body.encode("gbk"), type="text/html; charset=gb2312")

    site = serve({"/": portal})
    start = {"url": site.url, "form": "form", "data": {"kw": "医疗"}}
    pages = listing({"form": "form", "data": {"__EVENTTARGET": "next"}})
    for _ in range(2):
        result = crawl(start, pages)
        assert (numbers(result), endings(result)) == (ITEMS, {"repeated_page": 1})
    assert len(list(result.crawler.records())) == 23


@pytest.mark.parametrize(
    ("form", "sent"),
    [
        ("<form action='/s?old=1'><input name=a value='x y'></form>", "/s?a=x+y&q=%E5%8C%97"),
        (
            "<table><form action=/s><tr><td><input name=a value=1></form></table>",
            "/s?a=1&q=%E5%8C%97",
        ),
        ("<form action=/s accept-charset=gbk><button name=b value=1></form>", "/s?b=1&q=%B1%B1"),
        (
            "<form action=/x><input type=image name=i formaction=/s></form>",
            "/s?i.x=0&i.y=0&q=%E5%8C%97",
        ),
    ],
)
def test_a_follow_rule_submits_the_pages_form(serve, crawl, form, sent):
    site = serve({"/": form, "/s": page("found")})
    rule = {"form": "form", "data": {"q": "北"}, "page": "result"}
    crawl(site.url, {"home": {"follow": rule}, "result": {}})
    assert site.paths == ["/", sent]


def test_a_multipart_form(serve, crawl):
    form = "<form method=post action=/s enctype=multipart/form-data><input name=a value=1></form>"
    site = serve({"/": form, "/s": page("found")})
    assert crawl({"url": site.url, "form": "form"}).titles == ["found"]
    boundary = site.last("/s").headers["Content-Type"].partition("boundary=")[2]
    part = 'Content-Disposition: form-data; name="a"\r\n\r\n1'
    assert site.last("/s").body.decode() == f"--{boundary}\r\n{part}\r\n--{boundary}--\r\n"


def test_the_budget_stops_a_chain_and_says_so(serve, crawl):
    site = serve({"/": lambda request: {"items": [int(request.query["p"])], "count": 99}})
    result = crawl(
        f"{site.url}/?p=1", api({"number": "p", "ahead": 3, "total": "count"}), max_pages=4
    )
    assert (numbers(result), len(site.paths), result.report.exit_status) == ([1, 2, 3, 4], 4, 0)
    assert (endings(result), list(result.causes)) == ({None: 1}, ["over_budget"])


@pytest.mark.parametrize("ahead", [1, 5])
def test_kills_during_pagination_change_nothing(serve, project, ahead):
    def reply(request):
        number = min(int(request.query["p"]), 150)
        return Reply(html([2 * number, 2 * number + 1]), delay=random.random() / 100 * ahead)

    site = serve({"/": reply})
    project.write(f"{site.url}/?p=1", listing({"number": "p", "ahead": ahead}))
    for moment in sorted(random.Random(ahead).sample(range(130), 5)):
        seen = len(site.log)
        with project.start("run", "job.yaml") as run:
            wait_until(lambda: len(site.log) > seen and len(set(site.paths)) > moment)  # noqa: B023
            run.kill()
        assert run.returncode == -signal.SIGKILL
    assert numbers(project.crawl()) == list(range(2, 302))


@pytest.mark.parametrize(
    ("start", "paginate", "message"),
    [
        ({}, {"number": "p", "next": "a"}, "give one of"),
        ({}, {"offset": "o"}, '"offset" needs "step"'),
        ({}, {"offset": "o", "step": "limit"}, 'no parameter "limit"'),
        ({}, {"cursor": "c"}, '"cursor" and "from" go together'),
        ({}, {"next": "a", "ahead": 2}, '"ahead" needs'),
        ({"json": {"a": 1}}, {"number": "p"}, 'Say "in"'),
    ],
)
def test_mistakes_are_refused(crawl, start, paginate, message):
    with pytest.raises(JobError, match=f"pages.api.paginate: .*{message}"):
        crawl({"url": "http://127.0.0.1/", **start}, api(paginate))


def test_a_postback_whose_argument_holds_the_page_number(serve, crawl):
    def grid(request):
        number = request.form.get("__EVENTARGUMENT", "Page$1").removeprefix("Page$")
        return html(numbered(number), '<form method="post"><input name="__VIEWSTATE"></form>')

    site = serve({"/": grid})
    paginate = {"form": "form", "number": "page", "data": {"__EVENTARGUMENT": "Page$${page}"}}
    assert numbers(crawl(site.url, listing(paginate))) == ITEMS
    assert site.requests[2].form == {"__VIEWSTATE": "", "__EVENTARGUMENT": "Page$3"}


@pytest.mark.parametrize(
    ("start", "paginate", "message"),
    [
        ({}, {"offset": "offset", "step": "limit"}, "no step forward"),
        ({}, {"next": "next", "in": "json"}, '"in" needs'),
        ({}, {"number": "p", "in": "json"}, 'has no "json"'),
        ({"data": {"a": 1}}, {"number": "p", "in": "json"}, 'has no "json"'),
        ({"json": {"a": 1}}, {"number": "p", "in": "data"}, 'has no "data"'),
    ],
)
def test_paging_that_could_not_advance_is_refused(serve, crawl, start, paginate, message):
    site = serve({})
    with pytest.raises(JobError, match=message):
        crawl({"url": f"{site.url}/?limit=-1", **start}, api(paginate))
    assert not site.log


def test_no_content_is_an_empty_page(serve, crawl):
    site = serve({"/": {"items": [1]}, "/?p=2": 204})
    result = crawl(site.url, api({"number": "p"}))
    assert (numbers(result), result.report.exit_status) == ([1], 0)
    assert [chain.ending for chain in result.report.chains] == ["empty"]


@pytest.mark.parametrize(
    ("shown", "has_ids", "pages"),
    [
        (lambda number: number, True, 6),
        (lambda number: number, False, 6),
        # The site goes on offering a next page, and answers with its third.
        (lambda number: min(number, 3), True, 3),
        (lambda number: (number - 1) % 2 + 1, True, 2),
    ],
)
def test_equal_fields_end_a_chain_only_if_the_pages_repeat(serve, crawl, shown, has_ids, pages):
    def reply(request):
        number = int(request.query.get("p", 1))
        items = [{"n": "ok", "id": has_ids and 2 * shown(number) + at} for at in range(2)]
        return {"items": items, "next": None if number == pages == 6 else f"/?p={number + 1}"}

    result = crawl(serve({"/": reply}).url, api({"next": "next"}, fields={"n": "n"}))
    assert numbers(result) == ["ok"] * 2 * pages
    assert endings(result) == {"no_next" if pages == 6 else "repeated_page": 1}
