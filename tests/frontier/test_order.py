"""Order, depth, budget and scope, against plain graph algorithms."""

import random
import threading

import pytest

from rulecrawl.job.scope import Scope
from rulecrawl.job.spec import ScopeSpec
from rulecrawl.model import urls
from tests.support.project import wait_until
from tests.support.site import Reply, in_turn, page, redirect


def random_graph(seed, size=40):
    chance = random.Random(seed)
    return {node: chance.sample(range(size), chance.randint(1, 3)) for node in range(size)}


def pages_of(graph, delay=lambda: 0):
    return {f"/{n}": Reply(page(n, *links), delay=delay()) for n, links in graph.items()}


def distances(graph):
    found = {0: 0}
    queue = [0]
    for node in queue:
        for link in graph[node]:
            if link not in found:
                found[link] = found[node] + 1
                queue.append(link)
    return found


def preorder(graph, node, seen):
    seen.append(node)
    for link in graph[node]:
        if link not in seen:
            preorder(graph, link, seen)
    return seen


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("order", ["bfs", "dfs"])
def test_the_order_is_exact_one_request_at_a_time(serve, crawl, order, seed):
    graph = random_graph(seed)
    site = serve(pages_of(graph))
    result = crawl(f"{site.url}/0", order=order, fetch={"concurrency": 1})
    expected = list(distances(graph)) if order == "bfs" else preorder(graph, 0, [])
    assert site.paths == [f"/{node}" for node in expected]
    assert [int(row["title"]) for row in result.rows] == expected


def test_the_order_is_exact_across_hosts_with_a_delay(serve, crawl):
    one, two = serve({"*": page("leaf")}), serve({"*": page("leaf")}, "127.0.0.2")
    links = [f"{site.url}/{n}" for n, site in enumerate([one, one, one, two, two, one])]
    one.pages["/"] = page("home", *links)
    crawl(
        one.url,
        fetch={"concurrency": 1, "delay": 0.05},
        scope={"hosts": ["127.0.0.1", "127.0.0.2"]},
    )
    in_order = sorted(one.requests + two.requests, key=lambda request: request.time)
    assert [request.path for request in in_order] == ["/", *(f"/{n}" for n in range(6))]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("order", ["bfs", "dfs"])
def test_max_depth_is_the_shortest_distance_whatever_the_timing(serve, crawl, order, seed):
    graph, chance = random_graph(seed, 80), random.Random(seed)
    pages = pages_of(graph, lambda: chance.choice([0, 0, 0.03]))
    for node in chance.sample(range(1, 80), 15):
        pages[f"/m{node}"], pages[f"/{node}"] = pages[f"/{node}"], redirect(f"/m{node}")
    site = serve(pages)
    result = crawl(f"{site.url}/0", order=order, max_depth=5, fetch={"per_host": 3})
    assert result.titles == sorted(str(n) for n, depth in distances(graph).items() if depth <= 5)
    assert len(site.paths) == len(set(site.paths))


def test_a_shorter_way_found_late_opens_up_deeper_pages(serve, crawl):
    d_was_read = threading.Event()

    def slow(request):
        assert d_was_read.wait(20)
        return Reply(page("slow", "/d"), delay=0.2)

    pages = {"/": page("home", "/slow", "/a"), "/a": page("a", "/b"), "/b": page("b", "/d")}
    pages |= {"/slow": slow, "/d": lambda _: d_was_read.set() or page("d", "/e")}
    site = serve(pages | {"/e": page("e", "/f")})
    result = crawl(site.url, max_depth=3)
    assert result.titles == ["a", "b", "d", "e", "home", "slow"]
    assert (site.paths.count("/d"), result.causes) == (1, {"too_deep": 1})


@pytest.mark.usefixtures("quick_retries")
def test_the_budget_is_never_overshot_and_hops_and_retries_are_free(serve, project):
    pages = {"/": page("home", "/no", *range(30)), "*": page("leaf", "/more")}
    pages |= {"/robots.txt": "User-agent: *\nDisallow: /no", "/0": redirect("/moved")}
    site = serve(pages | {"/1": in_turn(500, page("leaf"))})
    result = project.crawl(site.url, max_pages=10, fetch={"per_host": 32})
    assert (result.report.done, len(site.paths), result.report.exit_status) == (10, 12, 0)
    assert result.causes == {"over_budget": 22, "robots": 1}

    assert project.crawl(site.url, max_pages=15).report.done == 15
    assert len(site.paths) == 17


def test_the_default_scope_is_the_start_hosts(serve, crawl):
    other = serve({"*": page("other")}, "127.0.0.2")
    site = serve({"/": page("home", other.url)})
    assert crawl(site.url).causes == {"out_of_scope": 1}


def test_where_a_start_url_redirects_joins_the_scope_whatever_the_timing(serve, crawl, monkeypatch):
    monkeypatch.setattr("rulecrawl.fetch.guard.is_public", lambda _: True)
    new = serve({"/": page("new", "/b"), "/a": page("a"), "/b": page("b")}, "127.0.0.2")
    moved = redirect(new.url)
    moved.delay = 0.2
    old = serve({"/": page("old", f"{new.url}/a"), "/moved": moved})
    assert crawl([old.url, f"{old.url}/moved"]).titles == ["a", "b", "new", "old"]


@pytest.mark.parametrize(
    ("spec", "url", "refusal"),
    [
        ({}, "https://www.example.org/", None),
        ({}, "http://shop.example.org/", "out_of_scope"),
        ({"hosts": "*.example.org"}, "http://a.b.example.org/", None),
        ({"hosts": "*.example.org"}, "http://example.org/", None),
        ({"hosts": "*.example.org"}, "http://notexample.org/", "out_of_scope"),
        ({"hosts": "例子.中国"}, "http://例子.中国/", None),
        ({"hosts": "other.org:81"}, "http://other.org:82/", "out_of_scope"),
        ({"allow": "/docs/"}, "http://example.org/blog/", "denied"),
        ({"allow": "/docs/", "deny": r"\.pdf$"}, "http://example.org/docs/a.pdf", "denied"),
    ],
)
def test_scope(spec, url, refusal):
    scope = Scope(ScopeSpec(**spec))
    scope.widen("example.org")
    url = urls.resolve(url)
    assert scope.refusal(url, urls.host(url)) == refusal


def test_a_shorter_way_to_a_chain_reaches_the_pages_queued_ahead(serve, crawl):
    def listing(request):
        number = int(request.query.get("p", 1))
        return page(f"list {number}", f"/item{number}") if number <= 4 else "<p>"

    # The long way is read first. The short one is found between the chain's first two pages.
    def short(_):
        wait_until(lambda: "/list?p=2" in site.paths)
        return page("short", "/list")

    site = serve({"/": page("home", "/far"), "/far": page("far", "/list"), "/short": short})
    site.pages |= {"/list": listing, "*": page("item")}
    site.pages["/list?p=2"] = in_turn(503, page("list 2", "/item2"))
    pages = {
        "page": {"follow": "a"},
        "list": {"match": "/list", "follow": "a", "paginate": {"number": "p", "ahead": 3}},
        "item": {"match": "/item", "fields": {"title": "h1"}},
    }
    assert crawl([site.url, f"{site.url}/short"], pages, max_depth=2).titles == ["item"] * 4
