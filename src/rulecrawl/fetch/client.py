"""Sends one request, and reads its response within the job's limits."""

import time
from itertools import cycle

from rulecrawl.document.document import is_media
from rulecrawl.fetch.connection import Receiver
from rulecrawl.fetch.decompress import decompress, too_large
from rulecrawl.fetch.dialer import Dialer, Proxy, read_proxy
from rulecrawl.fetch.pool import Pool, idle_allowance
from rulecrawl.fetch.request import Requests
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Reason, Retry
from rulecrawl.model.response import Response

# RFC 9309 asks for at least 500 KiB.
MAX_ROBOTS_SIZE = 1 << 20


class _InMemory(Receiver):
    __slots__ = ("_limit", "_room", "_wants_media", "chunks", "content_type")

    def __init__(self, limit: int, wants_media: bool) -> None:
        self._limit = self._room = limit
        self._wants_media = wants_media
        self.chunks: list[bytes] = []

    def begin(self) -> bool:
        self.content_type = self.fields.get(b"content-type", b"").decode("latin-1")
        return self._wants_media or not is_media(self.content_type)

    def write(self, chunk: bytes) -> None:
        self._room -= len(chunk)
        if self._room < 0:
            raise too_large(self._limit)
        self.chunks.append(chunk)


class Fetcher:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.requests = Requests(job)
        fetch = job.spec.fetch
        self._pool = Pool(Dialer(job), fetch.timeout, idle_allowance(fetch.concurrency))
        proxies: list[Proxy | None] = [read_proxy(job, proxy) for proxy in job.proxies]
        self._proxies = cycle(proxies or [None])

    def close(self) -> None:
        self._pool.close()

    async def fetch(
        self, mission: Mission, lease: Lease, *, wants_json: bool = False, wants_media: bool = True
    ) -> Response:
        """`mission` is revealed. Raises Retry or Fail."""
        origin, proxy = urls.origin(mission.url), next(self._proxies)
        limit = 16 * MAX_ROBOTS_SIZE if lease.for_robots else self._job.max_size
        request = self.requests.wire(mission, lease, origin, proxy, wants_json)
        reply = _InMemory(limit, wants_media)
        try:
            await self._pool.exchange((origin, proxy), request, reply)
        except TimeoutError:
            raise Retry(f"{self._job.spec.fetch.timeout:g} s", Reason.TIMEOUT) from None
        if reply.status == 407 and proxy:
            raise Retry(f"{proxy!r} refused the user name or password", Reason.PROXY)

        body = b"".join(reply.chunks)
        if b"content-encoding" in reply.fields:
            body = _decoded(body, reply, limit)
        cookies: tuple[str, ...] = ()
        if b"set-cookie" in reply.fields:
            # Latin-1 keeps every byte, so that a cookie in any encoding goes back as it came.
            cookies = tuple(v.decode("latin-1") for k, v in reply.headers if k == b"set-cookie")
        return Response(
            mission.url, reply.status, reply.content_type, reply.headers, body, time.time(), cookies
        )


def _decoded(body: bytes, reply: Receiver, limit: int) -> bytes:
    layers = b",".join(value for name, value in reply.headers if name == b"content-encoding")
    try:
        return decompress(body, layers.decode("latin-1"), limit)
    except Retry:
        if reply.status < 300:
            raise
        return b""  # The status of a redirect or an error stands without its body.
