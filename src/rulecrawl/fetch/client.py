"""Sends one request, and reads its response within the job's limits."""

import time
from collections.abc import Mapping

from rulecrawl.document.document import is_media
from rulecrawl.fetch.connection import Receiver
from rulecrawl.fetch.decompress import decompress, too_large
from rulecrawl.fetch.dialer import Dialer
from rulecrawl.fetch.pool import Pool, idle_allowance
from rulecrawl.fetch.proxies import Provider, Proxy, ProxyPool
from rulecrawl.fetch.request import Requests
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Reason, Retry
from rulecrawl.model.response import Response

# RFC 9309 asks for at least 500 KiB.
MAX_ROBOTS_SIZE = 1 << 20
# What a site answers to a proxy that it has banned, or a proxy when it cannot get through.
_BLAME_THE_PROXY = frozenset({403, 429, 502, 504})


class _InMemory(Receiver):
    __slots__ = ("_limit", "_room", "_wants_media", "chunks")

    def __init__(self, limit: int, wants_media: bool) -> None:
        self._limit = limit
        self._wants_media = wants_media

    def begin(self) -> bool:
        self._room = self._limit
        self.chunks: list[bytes] = []
        content_type = self.fields.get(b"content-type", b"")
        if not self._wants_media and is_media(content_type.decode("latin-1")):
            return False
        length = self.fields.get(b"content-length", b"")
        if self.status == 200 and length.isdigit() and float(length) > self._limit:
            raise too_large(self._limit)
        return True

    def write(self, chunk: bytes) -> None:
        self._room -= len(chunk)
        if self._room < 0:
            raise too_large(self._limit)
        self.chunks.append(chunk)


class Fetcher:
    def __init__(self, job: Job, provider: Provider | None = None) -> None:
        self._job = job
        self.requests = Requests(job)
        fetch = job.spec.fetch
        # A job that allows no retries may have POSTs that must never be sent twice.
        max_idle, resends_all = idle_allowance(fetch.concurrency), fetch.retries > 0
        self._pool = Pool(Dialer(job), fetch.timeout, max_idle, resends_all=resends_all)
        self._proxies = ProxyPool(job, provider)

    def close(self) -> None:
        self._pool.close()

    async def fetch(
        self,
        mission: Mission,
        lease: Lease,
        extra: Mapping[str, str] | None = None,
        *,
        wants_media: bool = True,
    ) -> Response:
        """`mission` is revealed. `extra` headers yield to the job's. Raises Retry or Fail."""
        limit = 16 * MAX_ROBOTS_SIZE if lease.for_robots else self._job.settings.max_page_size
        await self.send(mission, lease, reply := _InMemory(limit, wants_media), extra)
        body = b"".join(reply.chunks)
        if b"content-encoding" in reply.fields:
            body = _decoded(body, reply, limit)
        return response_of(reply, mission.url, body, time.time())

    async def send(
        self,
        mission: Mission,
        lease: Lease,
        receiver: Receiver,
        extra: Mapping[str, str] | None,
        *,
        per_stall: bool = False,
    ) -> None:
        origin, proxies = urls.origin(mission.url), self._proxies
        tried = set()
        while True:
            proxy = await proxies.choose() if proxies.is_used else None
            request = self.requests.wire(mission, lease, origin, proxy, extra)
            try:
                try:
                    await self._pool.exchange(
                        (origin, proxy), request, receiver, per_stall=per_stall
                    )
                except TimeoutError:
                    raise Retry(f"{self._job.spec.fetch.timeout:g} s", Reason.TIMEOUT) from None
                if proxy:
                    self._judge(proxy, receiver.status)
                return
            except Retry as failure:
                if proxy:
                    proxies.failed(proxy, for_certain=failure.reason is Reason.PROXY)
                # The site has not been asked yet, so another proxy may be tried at once.
                if (
                    failure.reason is not Reason.PROXY
                    or proxy in tried
                    or not proxies.has_healthy()
                ):
                    raise
                tried.add(proxy)

    def _judge(self, proxy: Proxy, status: int) -> None:
        if status == 407:
            raise Retry(f"{proxy!r} refused the user name or password", Reason.PROXY)
        if status in _BLAME_THE_PROXY:
            self._proxies.failed(proxy, for_certain=False)
        else:
            self._proxies.worked(proxy)


def response_of(reply: Receiver, url: str, body: bytes, now: float) -> Response:
    cookies: tuple[str, ...] = ()
    if b"set-cookie" in reply.fields:
        # Latin-1 keeps every byte, so that a cookie in any encoding goes back as it came.
        cookies = tuple(v.decode("latin-1") for k, v in reply.headers if k == b"set-cookie")
    content_type = reply.fields.get(b"content-type", b"").decode("latin-1")
    return Response(url, reply.status, content_type, reply.headers, body, now, cookies)


def _decoded(body: bytes, reply: Receiver, limit: int) -> bytes:
    layers = b",".join(value for name, value in reply.headers if name == b"content-encoding")
    try:
        return decompress(body, layers.decode("latin-1"), limit)
    except Retry:
        if reply.status < 300:
            raise
        return b""  # The status of a redirect or an error stands without its body.
