"""What real servers do to HTTP/1.1 and TLS, and browsers put up with."""

import asyncio
import random
import socket
import ssl
import threading
import time

import pytest
import trustme

from rulecrawl.fetch.fetcher import Fetcher
from rulecrawl.fetch.http1.client import _InMemory
from rulecrawl.fetch.http1.connection import Connection
from rulecrawl.job.job import Job
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import ControlException, Retry
from tests.support.project import wait_until
from tests.support.site import Raw, Site, in_turn, page

pytestmark = pytest.mark.usefixtures("quick_retries")

OK = b"HTTP/1.1 200 OK\r\n"
SIZED = b"Content-Length: 4\r\n\r\nbody"
CHUNKS = b"\r\n2\r\nbo\r\n2\r\ndy\r\n0\r\n\r\n"
CHUNKED = b"Transfer-Encoding: chunked\r\n"
# These must end without the connection closing.
FRAMED = [
    b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Wait\r\n\r\n" + OK + SIZED,
    b"HTTP/1.1 100 Continue\r\n\r\n" + OK + b"no colon\r\n" + SIZED,
    *(start + OK + SIZED for start in (b"\r\n", b"\r\n\r\n", b" ", b"\xef\xbb\xbf", b"\0")),
    *(line + b"\r\n" + SIZED for line in (b"HTTP/1.1  200  OK", b"http/1.1 200 ok", b"HTTP/2 200")),
    *(line + b"\r\n" + SIZED for line in (b"HTTP/1.1 200OK", b"HTTP/1.1 200 \xb3\xc9\xb9\xa6")),
    *(OK + line + b"\r\n" + SIZED for line in (b": x", b"X : y", b"\xb1\xb1: x", b"X: a\0b")),
    *(OK + line + b"\r\n" + SIZED for line in (b"X: a\rb", b" folded", b"Status 200", b"X:")),
    OK + b"Upgrade: h2,h2c\r\nConnection: Upgrade, Keep-Alive\r\n" + SIZED,
    OK + b"Transfer-Encoding: identity\r\n" + SIZED,
    *(OK + b"Content-Length:%s\r\n\r\nbody" % size for size in (b"4, 4", b"\t004 ", b"+4")),
    OK + b"Content-Length : 4\r\n\r\nbody",
    b"HTTP/1.1 200 OK\nContent-Length: 4\n\nbody",
    OK + CHUNKED + CHUNKED + CHUNKS,
    OK + b"Transfer-Encoding: Chunked \r\n" + CHUNKS,
    OK + b"Transfer-Encoding: chunked, identity\r\n" + CHUNKS,
    OK + b"Content-Length: 99\r\n" + CHUNKED + CHUNKS,
    OK + CHUNKED + b"Content-Length: x\r\n" + CHUNKS,
    OK + CHUNKED + b"\r\n0004;a=b;c\r\nbody\r\n0\r\n\r\n",
]
UNFRAMED = [OK + b"Content-Length:%s\r\n\r\nbody" % size for size in (b"", b" -1", b" null")]
BROKEN = [
    OK + b"Content-Length: 2\r\n" + SIZED,
    OK + CHUNKED + b"\r\nzz\r\nbody\r\n0\r\n\r\n",
    OK + CHUNKED + b"\r\n2\r\nbody\r\n0\r\n\r\n",
    OK + CHUNKED + b"\r\n4\r\nbody\r\n",
    b"HTTP/1.1 101 Switching\r\nUpgrade: x\r\nConnection: upgrade\r\n\r\n",
    b"<html>no status line</html>",
    # Browsers read these two. llhttp has no safe way to.
    OK + CHUNKED + b"\r\n4\nbody\n0\n\n",
    OK + CHUNKED + b"\r\n4\r\nbody\r\n0\r\nbad trailer\r\n\r\n",
]


class Silent(asyncio.Transport):
    def write(self, data):
        pass

    def abort(self):
        pass


def read(reply, size, *, closes=False, request=b"GET "):
    """The status, the body and whether the connection may be used again."""

    async def exchange():
        connection, receiver = Connection(), _InMemory(1000, True)
        connection.connection_made(Silent())
        task = asyncio.create_task(connection.exchange(request, receiver, 0.05))
        await asyncio.sleep(0)
        for start in range(0, len(reply), size):
            connection.data_received(reply[start : start + size])
        if closes:
            connection.connection_lost(None)
        await task
        return receiver.status, b"".join(receiver.chunks), connection.is_reusable

    return asyncio.run(exchange())


@pytest.mark.parametrize("reply", FRAMED + UNFRAMED)
def test_an_odd_reply_is_read_however_it_is_split(reply):
    for size in (1, 2, 7, 1000):
        assert read(reply, size, closes=reply in UNFRAMED)[:2] == (200, b"body")


@pytest.mark.parametrize("reply", BROKEN)
def test_an_unreadable_reply_is_never_a_success(reply):
    for size in (1, 1000):
        with pytest.raises(Retry):
            read(reply, size, closes=True)


def test_a_damaged_reply_is_read_or_has_a_named_cause():
    chance = random.Random(4)
    endings = set()
    for _ in range(1500):
        reply = bytearray(chance.choice(FRAMED))
        for _ in range(chance.randint(1, 3)):
            at = chance.randrange(len(reply))
            reply[at : at + chance.randint(0, 3)] = chance.choice([b"\n", b"\r", b" ", b"9", b"\0"])
        try:
            read(bytes(reply), chance.choice([1, 9, 1000]), closes=True)
            endings.add("read")
        except ControlException as verdict:
            endings.add(verdict.reason)
    assert endings >= {"read", "connection", "bad_body"}


@pytest.mark.parametrize(
    ("reply", "request_", "closes"),
    [
        (b"HTTP/1.1 204 X\r\nContent-Length: 9\r\n\r\n", b"GET ", False),
        (b"HTTP/1.1 304 X\r\nContent-Length: 9\r\n\r\n", b"GET ", False),
        (b"HTTP/1.1 304 X\r\n" + CHUNKED + b"\r\n", b"GET ", False),
        (b"HTTP/1.1 200 X\r\nContent-Length: 9\r\n\r\n", b"HEAD ", False),
        (b"HTTP/1.1 302 X\r\nLocation: /a\r\n\r\n", b"GET ", False),
        (b"HTTP/1.1 302 X\r\nLocation: /a\r\nContent-Length: 9\r\n\r\n", b"GET ", True),
    ],
)
def test_a_body_that_does_not_matter_is_not_waited_for(reply, request_, closes):
    assert read(reply, 1000, closes=closes, request=request_)[:2] == (int(reply[9:12]), b"")


@pytest.mark.parametrize("extra", [b"", b"junk", b"HTTP/1.1 2", OK + SIZED])
def test_a_connection_with_bytes_left_over_is_not_reused(extra):
    assert read(OK + SIZED + extra, 1000) == (200, b"body", not extra)


def test_a_folded_header_survives_a_repair(serve, crawl):
    head = OK + b"bad line\r\nContent-Type: text/html;\r\n charset=big5\r\n\r\n"
    assert crawl(serve({"/": Raw(head + "<h1>中".encode("big5"))}).url).titles == ["中"]


def test_a_page_that_declares_itself_too_large_is_not_read(serve, crawl):
    site = serve({"/": Raw(OK + b"Content-Length: 99999999999\r\n\r\n<h1>")})
    assert crawl(site.url).causes == {"too_large": 1}


def fetch_all(missions, wait=None, **fetch):
    async def run():
        fetcher = Fetcher(Job({"start": [m.url for m in missions], "pages": {}, "fetch": fetch}))
        try:
            replies = [await fetcher.fetch(m, Lease(0, m)) for m in missions]
            await asyncio.to_thread(wait or list)
            return [reply.body for reply in replies]
        finally:
            fetcher.close()

    return asyncio.run(run())


@pytest.mark.parametrize("stale", [Raw(b""), Raw(b"HTTP/1.1 408 X\r\n" + SIZED)])
@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_request_that_meets_a_closing_connection_is_sent_again(serve, stale, method):
    site = serve({"/": in_turn("a", stale, "b")})
    assert fetch_all([Mission(f"{site.url}/", method)] * 2) == [b"a", b"b"]


def test_without_retries_a_post_is_never_sent_twice(serve):
    site = serve({"/": in_turn("a", Raw(b""), "b")})
    with pytest.raises(Retry):
        fetch_all([Mission(f"{site.url}/", "POST")] * 2, retries=0)
    assert len(site.log) == 2


@pytest.mark.parametrize(("lifetime", "allowance", "left"), [(0.05, 100, 0), (99, 2, 2)])
def test_idle_connections_are_closed_by_age_and_number(
    serve, monkeypatch, lifetime, allowance, left
):
    monkeypatch.setattr("rulecrawl.fetch.http1.connection_pool.IDLE_LIFETIME", lifetime)
    monkeypatch.setattr("rulecrawl.fetch.http1.client.idle_allowance", lambda _: allowance)
    closed = []
    monkeypatch.setattr(Site, "close_request", lambda _, sock: closed.append(sock.close()))
    missions = [Mission(f"{serve({'/': 'a'}).url}/") for _ in range(6)]
    fetch_all(missions, lambda: wait_until(lambda: len(closed) == 6 - left, 10))


def secure(serve, tmp_path, pages, ciphers="DEFAULT", newest="TLSv1_3"):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.maximum_version = ssl.TLSVersion[newest]
    context.set_ciphers(f"{ciphers}:@SECLEVEL=0")
    authority.issue_cert("127.0.0.1", key_type=trustme.KeyType.RSA).configure_cert(context)
    return serve(pages, tls=context)


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
@pytest.mark.parametrize(
    ("ciphers", "newest", "verify", "is_read"),
    [
        ("AES128-GCM-SHA256", "TLSv1_2", "ca.pem", True),
        ("ECDHE-RSA-AES128-SHA", "TLSv1_2", "ca.pem", True),
        ("AES128-SHA", "TLSv1", "ca.pem", False),
        ("AES128-SHA", "TLSv1", False, True),
    ],
)
def test_old_tls_servers(serve, crawl, tmp_path, ciphers, newest, verify, is_read):
    site = secure(serve, tmp_path, {"/": page("old")}, ciphers, newest)
    result = crawl(site.url, fetch={"verify": verify, "retries": 0})
    assert (result.titles, result.causes) == ((["old"], {}) if is_read else ([], {"tls": 1}))


def test_tls_that_ends_without_notice_still_ends_a_body(serve, crawl, tmp_path):
    body = b"<p>" + b"a" * 500_000 + b"<h1>end</h1>"
    site = secure(serve, tmp_path, {"/": Raw(OK + b"\r\n" + body)})
    assert crawl(site.url, fetch={"verify": "ca.pem", "retries": 0}).titles == ["end"]


def test_an_ipv6_address(serve, crawl):
    site = serve({"/": page("six")})
    assert crawl(f"http://[::ffff:127.0.0.1]:{site.port}/").titles == ["six"]
    assert site.last("/").headers["Host"] == f"[::ffff:7f00:1]:{site.port}"


@pytest.fixture
def names(monkeypatch):
    """Stands in for DNS: `names.answer` turns a name into an address of 127.0.0.0/8."""
    real = socket.getaddrinfo

    def look_up(name, *rest, **options):
        look_up.asked.append(name.decode())
        return real(look_up.answer(name), *rest, **options)

    look_up.asked, look_up.answer = [], lambda _: "127.0.0.1"
    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    return look_up


def test_an_international_name_is_looked_up_once(serve, crawl, names):
    site = serve({"/": page("home", *range(9)), "*": Raw(OK + b"\r\n<h1>leaf</h1>")})
    assert crawl(f"http://北京.test:{site.port}/").report.done == 10
    assert names.asked == ["xn--1lq90i.test"]
    assert site.last("/").headers["Host"] == f"xn--1lq90i.test:{site.port}"


def test_an_address_that_fails_is_looked_up_again(serve, crawl, names):
    site = serve({"/": page("moved")}, "127.0.0.2")
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.3", site.port))
        names.answer = in_turn("127.0.0.3", "127.0.0.2")
        assert crawl(f"http://moved.test:{site.port}/").titles == ["moved"]


def test_slow_names_do_not_wait_for_one_another(serve, crawl, names):
    site, together = serve({"/": page("p")}), threading.Barrier(40, timeout=20)
    names.answer = lambda _: (together.wait(), "127.0.0.1")[1]
    assert crawl([f"http://h{n}.test:{site.port}/" for n in range(40)]).report.done == 40


def test_a_site_that_a_proxy_cannot_reach_does_not_rest_the_proxy(serve, crawl, monkeypatch):
    proxy = serve({})
    monkeypatch.setattr(
        proxy.RequestHandlerClass, "do_CONNECT", lambda self: self.send_error(502), raising=False
    )
    result = crawl("https://127.0.0.1:1/", fetch={"proxies": proxy.url, "retries": 0})
    assert result.causes == {"connection": 1}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxy_that_hangs_up_is_a_named_failure(crawl, scheme):
    with socket.create_server(("127.0.0.1", 0)) as server:

        def hang_up():
            with server.accept()[0] as client:
                client.recv(1000)
                time.sleep(0.01)

        threading.Thread(target=hang_up, daemon=True).start()
        fetch = {"proxies": f"{scheme}://127.0.0.1:{server.getsockname()[1]}", "retries": 0}
        assert crawl("https://127.0.0.1:1/", fetch=fetch).causes == {"proxy": 1}
