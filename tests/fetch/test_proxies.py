import socket

import pytest

from rulecrawl import Crawler
from tests.support.project import TITLES
from tests.support.proxies import Proxy
from tests.support.site import page

pytestmark = pytest.mark.usefixtures("quick_retries")


@pytest.fixture
def dead_proxy():
    """A port that is ours, and refuses connections."""
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unused.getsockname()[1]}"


def test_proxies_take_turns_and_failing_ones_cost_no_page_an_attempt(serve, crawl, dead_proxy):
    site = serve({"/": page("home", *range(20)), "*": page("leaf")})
    with Proxy("http") as http, Proxy("socks5") as socks, Proxy("socks5", "a:right") as picky:
        proxies = [dead_proxy, http.url, f"socks5://a:wrong@{picky.address}", socks.url]
        result = crawl(site.url, fetch={"proxies": proxies, "retries": 0, "concurrency": 1})
    assert (result.report.done, result.report.failed) == (21, 0)
    assert (len(http.targets), bool(socks.targets), picky.targets) == (11, True, [])


def test_a_proxy_that_keeps_dropping_requests_is_rested(serve, crawl):
    site = serve({"/": page("home", *range(30)), "*": page("leaf")})
    with Proxy("http") as good, Proxy("http") as bad:
        bad.dial = lambda *target: bad.targets.append(target) or socket.socketpair()[0]
        result = crawl(site.url, fetch={"proxies": [bad.url, good.url], "concurrency": 1})
    assert (result.report.done, len(bad.targets)) == (31, 3)


def test_with_no_working_proxy_nothing_goes_out_directly(serve, crawl, dead_proxy):
    site = serve({"/": page("home")})
    assert crawl(site.url, fetch={"proxies": dead_proxy}).causes == {"proxy": 1}
    assert site.log == []


def test_a_provider_is_asked_whenever_no_proxy_is_healthy(serve, dead_proxy, monkeypatch):
    monkeypatch.setattr("rulecrawl.fetch.proxies.PROVIDER_INTERVAL", 0)
    site = serve({"/": page("home", 1, 2), "*": page("leaf")})
    crawler = Crawler(site.url, pages=TITLES, fetch={"delay": 0})
    with Proxy("socks5") as good:
        supply = [[], [dead_proxy], [good.url], ["never asked for"]]

        @crawler.proxies
        async def provide():
            return supply.pop(0)

        assert crawler.run().done == 3
    assert len(supply) == 1
