"""A site that misbehaves in every way that a seed chooses, and knows what a crawl should find."""

import gzip
import random
import re
import socket
import struct
import threading
import time
from collections import Counter

from tests.support.site import Raw, Reply, Site, redirect

HEAD = b"HTTP/1.1 200 OK\r\nContent-Type: text/html; charset=utf-8\r\n"
TIMEOUT = 2
MAX_SIZE = 1_000_000
# Each connection has a thread of its own.
_THREAD = threading.local()
# Of all the traps, only the calendar needs a rule that stops it.
JOB = {
    "pages": {
        "page": {
            "each": "li.item",
            "fields": {"id": ".id", "name": ".name"},
            "follow": {"css": "a", "within": "page"},
        },
        "maze": {"match": "/maze/", "follow": "a"},
    },
    "scope": {"deny": "month=(20[3-9]|202[0-4])"},
    "fetch": {"per_host": 8, "timeout": TIMEOUT, "max_size": MAX_SIZE},
}


class HostileSite(Site):
    """`truth` is the rows of an exact crawl, and `lost` the pages that must fail, by cause."""

    def __init__(self, seed, size=300):
        super().__init__({"*": self._answer})
        self._chance = chance = random.Random(seed)
        self._size = size
        self._asked = Counter()
        # Each passing fault strikes a page's first request, and then clears.
        faults = [_stall, _cut_body, _cut_chunks, _cut_gzip, _garbage, _hang_up, _reset]
        numbers = chance.sample(range(1, size), 3 * len(faults))
        self._faults = dict(zip(numbers, faults * 3, strict=True))
        self._storm = range(start := chance.randrange(size // 4, size // 2), start + 12)
        self._dress = [chance.choice([_plain, _plain, _malformed, _gbk]) for _ in range(size)]
        self._dress[chance.randrange(size)] = _huge
        self._links = [
            [n for n in (3 * at + 1, 3 * at + 2, 3 * at + 3, chance.randrange(size)) if n < size]
            for at in range(size)
        ]
        traps = ["/loop/a", "/too-big", "/bomb", "/gone", "/calendar?month=2026-01", "/maze/"]
        self._traps = dict(zip(chance.sample(range(size), len(traps)), traps, strict=True))

        months = [f"{2025 + n // 12}-{n % 12 + 1:02}" for n in range(5 * 12)]
        ids = [f"{at}.{row}" for at in range(size) for row in range(2)] + months
        self.truth = sorted((name, f"茶{name}") for name in ids)
        self.lost = {"redirect_loop": 1, "too_large": 2}

    def _answer(self, request):
        path = request.path
        if match := re.match(r"/(?:(p|old)/(\d+))?(?:[;?]|$)", path):
            number = int(match[2] or 0)
            if match[1] == "old" or path == "/":
                return redirect(self._with_session(f"/p/{number}"))
            return self._page(number)
        if path.startswith("/calendar"):
            year, month = map(int, request.query["month"].split("-"))
            around = (divmod(12 * year + month - 1 + step, 12) for step in (-12, -1, 1, 12))
            links = [f"?month={y}-{m + 1:02}" for y, m in around]
            return _markup([request.query["month"]], links)
        if path.startswith("/maze/"):
            return _markup([], ["more/"])
        if path.startswith("/loop/"):
            return redirect("/loop/a" if path.endswith("b") else "/loop/b")
        if path == "/too-big":
            return Raw([HEAD + b"\r\n", *[b"<p>" * 100_000] * 10])
        if path == "/bomb":
            return Reply(gzip.compress(bytes(20 * MAX_SIZE)), headers={"Content-Encoding": "gzip"})
        return 404

    def _page(self, number):
        with self.lock:
            self._asked[number] += 1
            times = self._asked[number]
        ways = [self._chance.choice(["/p/%d"] * 5 + ["/old/%d"]) % n for n in self._links[number]]
        links = [*map(self._with_session, ways), "http://[bad", self._traps.get(number, "#top")]
        html = _markup([f"{number}.{row}" for row in range(2)], links)
        if times == 1 and number in self._storm:
            return self._chance.choice([500, 502, 503, 504])
        if times == 1 and number in self._faults:
            return Raw(self._faults[number](html.encode()))
        return self._dress[number](html)

    def _with_session(self, path):
        form = self._chance.choice(["{};jsessionid={:032X}", "{}?PHPSESSID={:032x}"])
        return form.format(path, self._chance.getrandbits(128))

    def shutdown_request(self, request):
        """Closing with no linger is a reset, where a reply has asked for one."""
        if getattr(_THREAD, "resets", False):
            request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            request.close()
        else:
            super().shutdown_request(request)


def _markup(ids, links):
    items = "".join(f"<li class=item><b class=id>{n}</b><i class=name>茶{n}</i>" for n in ids)
    return f"<ul>{items}</ul>" + "".join(f'<a href="{link}">link</a>' for link in links)


def _plain(html):
    return html


def _malformed(html):
    return f"</table></p><div <<span a='\0'>{'<div>' * 300}{html}<!-- <li class=item> <script>"


def _gbk(html):
    return Reply(f"<meta charset=gb2312>{html}".encode("gbk"), type="text/html")


def _huge(html):
    return "<p>filler</p>" * (MAX_SIZE // 14) + html


def _stall(body):
    yield HEAD + b"\r\n" + body[:60]
    time.sleep(10 * TIMEOUT)
    _THREAD.resets = True


def _cut_body(body):
    yield HEAD + b"Content-Length: %d\r\n\r\n%s" % (len(body), body[:60])


def _cut_chunks(body):
    yield HEAD + b"Transfer-Encoding: chunked\r\n\r\n3c\r\n%s\r\n" % body[:60]


def _cut_gzip(body):
    yield HEAD + b"Content-Encoding: gzip\r\n\r\n" + gzip.compress(body)[:-30]


def _garbage(body):
    yield body


def _hang_up(body):
    yield b""


def _reset(body):
    """With no length, only the reset shows that the body is not whole."""
    _THREAD.resets = True
    yield HEAD + b"\r\n" + body[:60]
    time.sleep(0.05)
