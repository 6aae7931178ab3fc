import gzip
import random
import sys
import time
import zlib

import brotli
import pytest

from rulecrawl.fetch.decompress import decompress
from rulecrawl.model.reasons import Fail, Reason, Retry
from tests.support.site import Raw, Reply, in_turn, page

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

pytestmark = pytest.mark.usefixtures("quick_retries")

BODY = f"<p>{random.Random(1).randbytes(100_000).hex()}</p><h1>end</h1>".encode()
HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n"
PACKERS = {
    "gzip": ("gzip", gzip.compress),
    "members": ("gzip", lambda body: gzip.compress(body[:70_000]) + gzip.compress(body[70_000:])),
    "zlib": ("deflate", zlib.compress),
    "raw": ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    "br": ("br", lambda body: brotli.compress(body, quality=1)),
    "zstd": ("zstd", lambda body: zstd.compress(body[:70_000]) + zstd.compress(body[70_000:])),
    "layers": ("gzip, br", lambda body: brotli.compress(gzip.compress(body), quality=1)),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_every_compression_gives_the_whole_page(serve, crawl, packer):
    name, pack = PACKERS[packer]
    site = serve({"/": Reply(pack(BODY), headers={"Content-Encoding": name})})
    assert crawl(site.url).titles == ["end"]


@pytest.mark.parametrize("packer", PACKERS)
def test_a_cut_stream_is_never_a_success(packer):
    name, pack = PACKERS[packer]
    packed = pack(BODY)
    for cut in (1, len(packed) // 2, len(packed) - 1):
        with pytest.raises(Retry):
            decompress(packed[:cut], name, 1 << 30)


@pytest.mark.parametrize("packer", PACKERS)
def test_a_bomb_stops_at_the_limit(packer):
    name, pack = PACKERS[packer]
    with pytest.raises(Fail) as error:
        decompress(pack(bytes(8 << 20)), name, 1 << 20)
    assert error.value.reason is Reason.TOO_LARGE
    assert decompress(pack(bytes(1 << 20)), name, 1 << 20) == bytes(1 << 20)


@pytest.mark.parametrize(
    "broken",
    [
        Reply(gzip.compress(BODY)[:50_000], headers={"Content-Encoding": "gzip"}),
        Raw(HEAD + b"Content-Length: 999\r\n\r\n<h1>cut</h1>"),
        Raw(HEAD + b"Transfer-Encoding: chunked\r\n\r\nc\r\n<h1>cut</h1>\r\n"),
        Raw(HEAD),
        Raw(b""),
        Raw(b"SSH-2.0-OpenSSH\r\n"),
    ],
    ids=["half a gzip", "short body", "no last chunk", "cut headers", "nothing", "not http"],
)
def test_a_broken_reply_is_retried(serve, crawl, broken):
    site = serve({"/": in_turn(broken, broken, page("whole"))})
    assert crawl(site.url).titles == ["whole"]
    assert len(site.paths) == 3


@pytest.mark.parametrize(
    "odd",
    [
        Raw(HEAD + b"\r\n<h1>fine</h1>"),
        Raw(b"HTTP/1.0 200 OK\nContent-Type: text/html\n\n<h1>fine</h1>"),
        Raw(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n" + HEAD + b"\r\n<h1>fine</h1>"),
        Raw(HEAD + b"Transfer-Encoding: chunked\r\n\r\nd \r\n<h1>fine</h1>\r\n0\r\nX: y\r\n\r\n"),
        Raw(HEAD + b"Content-Length: 13\r\nContent-Length: 13\r\n\r\n<h1>fine</h1>"),
        Raw(HEAD + b"Content-Length: 13\r\n\r\n<h1>fine</h1>\r\njunk"),
        Raw(HEAD + b"X Bad: \xb1\x01\r\nX-Fold: a\r\n b\r\n\r\n<h1>fine</h1>"),
        Raw(b"HTTP/1.1 200\r\nContent-Type: text/html\r\n\r\n<h1>fine</h1>"),
        Reply(page("fine"), headers={"X-Long": "a" * 12_000}),
        Reply(page("fine"), headers={f"X-{number}": "a" for number in range(150)}),
        Reply(page("fine"), headers={"Content-Encoding": "utf-8"}),
        Reply(gzip.compress(b"<h1>fine</h1>") + b"\0\0\n", headers={"Content-Encoding": "gzip"}),
        Reply(page("fine"), type=None),
    ],
    ids=[
        *("ends by closing", "bare line feeds", "early hints", "trailer", "length twice", "junk"),
        *(
            "bad header",
            "no phrase",
            "long header",
            "many headers",
            "no coding",
            "padding",
            "no type",
        ),
    ],
)
def test_what_browsers_read_is_read(serve, crawl, odd):
    site = serve({"/": odd})
    assert crawl(site.url, fetch={"retries": 0}).titles == ["fine"]


def forever(start, piece, pause):
    yield start
    for _ in range(100_000):
        time.sleep(pause)
        yield piece


@pytest.mark.parametrize(
    ("start", "piece", "pause", "cause"),
    [
        (HEAD + b"\r\n", b"a", 0.05, "timeout"),
        (HEAD + b"\r\n", b"a" * 65536, 0, "too_large"),
        (HEAD, b"X: " + b"a" * 65536 + b"\r\n", 0, "too_large"),
    ],
)
def test_an_endless_reply_is_a_named_failure(serve, crawl, start, piece, pause, cause):
    site = serve({"/": lambda _: Raw(forever(start, piece, pause))})
    timeout = 0.5 if pause else 20
    result = crawl(site.url, fetch={"timeout": timeout, "retries": 0, "max_size": "1 MiB"})
    assert result.causes == {cause: 1}


def test_media_is_skipped_without_reading_its_body(serve, crawl):
    video = b"HTTP/1.1 200 OK\r\nContent-Type: video/mp4\r\n\r\n"
    pages = {
        "/": page("home", "/v", "/pdf", "/json"),
        "/v": lambda _: Raw(forever(video, b"a", 0.05)),
        "/pdf": b"%PDF-1.7 <h1>no</h1>",
        "/json": {"a": 1},
    }
    result = crawl(serve(pages).url)
    assert (result.titles, result.causes) == (["home"], {"wrong_format": 3})


def test_connections_are_reused(serve, crawl):
    site = serve({"/": page("home", *range(20)), "*": page("leaf")})
    crawl(site.url, fetch={"per_host": 2})
    assert site.connections <= 2


def test_a_connection_closed_while_idle_costs_no_attempt(serve, crawl):
    def closing(request):
        body = page("p", int(request.path[1:] or 0) % 30 + 1).encode()
        return Raw(HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    result = crawl(serve({"*": closing}).url, fetch={"retries": 0})
    assert (result.report.done, result.report.failed) == (31, 0)
