import json
import threading
import time
from email.utils import formatdate
from itertools import pairwise

import pytest

from rulecrawl.fetch.response_policy import robots_text
from rulecrawl.frontier.robots import Robots
from rulecrawl.frontier.throttle import Throttle, backoff
from rulecrawl.model import urls
from tests.support.site import Reply, in_turn, page, redirect


def span(requests):
    """From the first arrival to the last. A busy machine can only make it longer."""
    return requests[-1].time - requests[0].time


def test_the_delay_holds_for_robots_txt_and_for_hops(serve, crawl):
    site = serve({"/": page("home", 1, 2), "/1": redirect("/3"), "*": page("leaf")})
    started = time.time()
    crawl(site.url, fetch={"delay": 0.1})
    assert len(site.log) == 5
    assert all(request.time - started >= 0.1 * n for n, request in enumerate(site.log))


def test_crawl_delay_is_obeyed(serve, crawl):
    robots = "User-agent: *\nCrawl-delay: 0.3"
    site = serve({"/robots.txt": robots, "/": page("home", 1, 2), "*": page("leaf")})
    started = time.time()
    crawl(site.url)
    assert all(request.time - started >= 0.3 * n for n, request in enumerate(site.log))


@pytest.mark.parametrize(("fetch", "most"), [({}, 4), ({"per_host": 9, "concurrency": 2}, 2)])
def test_requests_in_flight_are_limited(serve, crawl, fetch, most):
    site = serve({"/": page("home", *range(16)), "*": Reply(page("leaf"), delay=0.1)})
    crawl(site.url, fetch=fetch)
    assert site.most_in_flight == most


def test_a_stuck_host_and_a_paused_host_do_not_stall_a_third(serve, crawl):
    healthy_is_done = threading.Event()
    waited = []

    def stuck(request):
        waited.append(healthy_is_done.wait(20))
        return page("stuck")

    def chain(request):
        number = int(request.path[1:] or 0)
        if number == 30:
            healthy_is_done.set()
        return page("ok", min(number + 1, 30))

    slow = serve({"/": page("home", *range(20)), "*": stuck}, "127.0.0.2")
    pause = Reply(status=429, headers={"Retry-After": "3"})
    paused = serve({"/": in_turn(pause, page("paused"))}, "127.0.0.3")
    healthy = serve({"*": chain})
    result = crawl([slow.url, paused.url, healthy.url], fetch={"concurrency": 6})
    assert result.report.done == 21 + 1 + 31
    assert waited == [True] * 20
    assert healthy.log[-1].time < paused.log[-1].time


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_pauses_the_whole_host_and_loses_no_page(serve, crawl, as_date):
    # The server's clock is an hour behind, which must not shorten the pause.
    then = time.time() - 3600
    headers = {"Date": formatdate(then, usegmt=True)}
    headers["Retry-After"] = formatdate(then + 1, usegmt=True) if as_date else "1"
    limited = in_turn(Reply(status=429, headers=headers), page("1"))
    site = serve({"/": page("home", 1, 2), "/1": limited, "/2": page("2")})
    assert crawl(site.url, fetch={"per_host": 1, "retries": 0}).titles == ["1", "2", "home"]
    assert span(site.requests[1:3]) >= 1


def test_a_very_long_pause_ends_the_run_and_outlives_it(serve, project):
    site = serve(
        {"/": page("home", 1, 2), "*": Reply(status=503, headers={"Retry-After": "86400"})}
    )
    assert project.crawl(site.url, fetch={"per_host": 1}).causes == {"host_paused": 2}
    assert project.cli("retry", "job.yaml").returncode == 3
    assert len(site.log) == 3


def test_a_host_in_trouble_is_slowed(serve, crawl):
    site = serve({"/": page("home", *range(4)), "/0": in_turn(503, page("0")), "*": page("leaf")})
    assert crawl(site.url, fetch={"per_host": 1}).report.done == 5
    assert span(site.requests[1:3]) >= 0.2


def test_the_pace_slows_once_a_round_and_recovers():
    throttle = Throttle(delay=0.1)
    for _ in range(4):
        throttle.slow_down(now=10, started=9, ceiling=2)
    assert throttle.penalty == 0.2
    for now in range(11, 20):
        throttle.slow_down(now, started=now, ceiling=2)
    assert throttle.penalty == 2
    for _ in range(10):
        throttle.recover()
    throttle.start(100)
    assert throttle.not_before == 100.1


def test_backoff_doubles_up_to_a_minute():
    assert [backoff(attempts, 0) for attempts in (1, 2, 3, 5000)] == [0.5, 1, 2, 60]


def test_retries_back_off_and_run_out(serve, crawl):
    site = serve({"/": page("home", "/500", "/403", "/404"), "/500": 500, "/403": 403})
    result = crawl(site.url, fetch={"retries": 2})
    assert (result.causes, result.report.exit_status) == ({"http_error": 2, "dead": 1}, 3)
    assert [site.paths.count(path) for path in ("/500", "/403", "/404")] == [3, 1, 1]
    times = [request.time for request in site.log if request.path == "/500"]
    first, second = (later - earlier for earlier, later in pairwise(times))
    assert first >= 0.5
    assert second >= 1


def test_robots_txt_is_obeyed_on_path_and_query(serve, crawl):
    robots = "\ufeffUser-agent: rule\nDisallow: /\nUser-agent: *\nDisallow: /*sort=\nDisallow: /私"
    site = serve({"/robots.txt": robots, "/": page("home", "/a?sort=1", "/a?x=1", "/私人")})
    assert crawl(site.url).causes == {"robots": 2, "dead": 1}
    assert site.paths == ["/", "/a?x=1"]


def test_robots_txt_may_be_turned_off(serve, crawl):
    site = serve({"/robots.txt": "User-agent: *\nDisallow: /", "/": page("home")})
    assert crawl(site.url, fetch={"robots": False}).titles == ["home"]
    assert len(site.log) == 1


@pytest.mark.usefixtures("quick_retries")
@pytest.mark.parametrize(
    ("robots", "titles", "causes"),
    [
        (lambda: in_turn(503, 500, 429, "User-agent: *\nDisallow: /a"), ["home"], {"robots": 1}),
        (lambda: redirect("/moved.txt"), ["home"], {"robots": 1}),
        (lambda: redirect("/robots.txt"), ["a", "home"], {}),
        (lambda: 404, ["a", "home"], {}),
        (lambda: 403, ["a", "home"], {}),
        (lambda: 503, [], {"robots_unavailable": 1}),
    ],
)
def test_what_robots_txt_answers(serve, crawl, robots, titles, causes):
    pages = {"/": page("home", "/a"), "/a": page("a"), "/moved.txt": "User-agent: *\nDisallow: /a"}
    result = crawl(serve({"/robots.txt": robots(), **pages}).url)
    assert (result.titles, result.causes) == (titles, causes)


def test_google_robots_suite(suites):
    cases = json.loads((suites / "robots-google/cases.json").read_text("utf-8"))
    standard = [case for case in cases if case["type"] == "STANDARD"]
    wrong = []
    for case in standard:
        robots = Robots(robots_text(case["robots_latin1"].encode("latin-1")), [case["agent"]], 0)
        url = urls.resolve(case["url"], "http://example.com/")
        if robots.allows(url) != case["allowed"]:
            wrong.append((case["file"], case["agent"], case["url"], case["allowed"]))
    assert len(standard) == 124
    # These compare escapes as they are spelled. RFC 9309, section 2.2.2, compares what they mean.
    assert [url for _, _, url, _ in wrong] == [
        *["http://foo.bar/foo/bar/ツ"] * 2,
        "http://foo.bar/foo/bar/baz",
    ]
