import pytest

pytestmark = pytest.mark.usefixtures("quick_retries")

ITEMS = list(range(47))
THINNED = [n for n in ITEMS if n % 7 != 3]

# What each server gives for an offset, when it is asked for 10.
SERVERS = {
    "ordinary": lambda at: ITEMS[at : at + 10],
    "capped": lambda at: ITEMS[at : at + 4],
    "capped later": lambda at: ITEMS[at : at + (4 if at else 10)],
    "capped near the end": lambda at: ITEMS[at : at + (4 if at >= 40 else 10)],
    "varying": lambda at: ITEMS[at : at + (10, 3, 7)[at % 3]],
    "capped and floored": lambda at: ITEMS[at - at % 4 :][:4],
    "capped and clamped": lambda at: ITEMS[min(at, 43) :][:4],
    "floored": lambda at: ITEMS[at - at % 10 :][:10],
    "clamped": lambda at: ITEMS[min(at, 37) :][:10] if at >= 47 else ITEMS[at : at + 10],
    "strict": lambda at: None if at % 10 else ITEMS[at : at + 10],
    "strict and short": lambda at: None if at % 10 else ITEMS[:7][at:],
    "thinned": lambda at: [n for n in ITEMS[at : at + 10] if n in THINNED],
    "thinned later": lambda at: [n for n in ITEMS[at : at + 10] if n != 13],
    "thinned and floored": lambda at: [n for n in ITEMS[at - at % 10 :][:10] if n in THINNED],
    "thinned and strict": lambda at: None if at % 10 else SERVERS["thinned"](at),
}
EXPECTED = {
    "strict and short": ITEMS[:7],
    "thinned later": [n for n in ITEMS if n != 13],
    **dict.fromkeys(["thinned", "thinned and floored", "thinned and strict"], THINNED),
}


def job(serve, server, style):
    def reply(request):
        items = SERVERS[server](int((request.json if request.body else request.query).get("at", 0)))
        if items is not None and style == "links":
            return "".join(f"<a href=/{n}>more</a>" for n in items) or "No results"
        return 400 if items is None else {"items": [{"n": n} for n in items]}

    site = serve({"/": reply, "*": lambda request: f"<h1>{request.path[1:]}</h1>"})
    start = f"{site.url}/?limit=10"
    paginate = {"offset": "at", "step": "limit", "ahead": 3 if style == "ahead" else 1}
    pages = {"api": {"format": "json", "each": "items", "fields": {"n": "n"}}}
    if style == "body":
        start = {"url": site.url, "json": {"at": 0, "limit": 10}}
    elif style == "links":
        pages = {"api": {"follow": {"css": "a", "page": "item"}}, "item": {"fields": {"n": "h1"}}}
    pages["api"]["paginate"] = paginate
    return site, start, pages


@pytest.mark.parametrize("style", ["query", "body", "ahead", "links"])
@pytest.mark.parametrize("server", SERVERS)
def test_every_item_arrives_once_whatever_the_server_makes_of_limit(serve, crawl, server, style):
    _, start, pages = job(serve, server, style)
    crawler = crawl(start, pages, archive=True).crawler
    for mode in ("replay", "run"):
        assert sorted(int(row["n"]) for row in crawler.records()) == EXPECTED.get(server, ITEMS)
        assert crawler.run(mode=mode).exit_status == 0
    assert sorted(int(row["n"]) for row in crawler.records()) == EXPECTED.get(server, ITEMS)


@pytest.mark.parametrize(("server", "requests"), [("ordinary", 6), ("capped", 13)])
def test_the_end_costs_one_request(serve, crawl, server, requests):
    site, start, pages = job(serve, server, "query")
    crawl(start, pages)
    assert len(site.requests) == requests
