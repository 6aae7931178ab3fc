"""Sends prepared requests over HTTP/1.1, directly or through the job's proxies."""

import time

from rulecrawl.document.document import is_media
from rulecrawl.fetch.decompress import decompress, too_large
from rulecrawl.fetch.http1.connection_pool import ConnectionPool, idle_allowance
from rulecrawl.fetch.http1.dialer import Dialer
from rulecrawl.fetch.proxies import Provider, Proxy, ProxyPool
from rulecrawl.fetch.transport import PreparedRequest, Receiver
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.reasons import Reason, Retry
from rulecrawl.model.response import Response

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


class Http1Transport:
    """The transport to the network. It owns the connections and the health of the proxies."""

    def __init__(self, job: Job, provider: Provider | None = None) -> None:
        self._job = job
        fetch = job.spec.fetch
        # A job that allows no retries may have POSTs that must never be sent twice.
        max_idle, resends_all = idle_allowance(fetch.concurrency), fetch.retries > 0
        self._pool = ConnectionPool(Dialer(job), fetch.timeout, max_idle, resends_all=resends_all)
        self._proxies = ProxyPool(job, provider)

    def close(self) -> None:
        self._pool.close()

    async def send(self, request: PreparedRequest, sink: Receiver | None = None) -> Response:
        if sink is not None:
            await self._exchange(request, sink, per_stall=True)
            return _response_of(sink, request.url, b"")
        reply = _InMemory(request.max_size, request.wants_media)
        await self._exchange(request, reply, per_stall=False)
        body = b"".join(reply.chunks)
        if b"content-encoding" in reply.fields:
            body = _decoded(body, reply, request.max_size)
        return _response_of(reply, request.url, body)

    async def _exchange(
        self, request: PreparedRequest, receiver: Receiver, *, per_stall: bool
    ) -> None:
        origin, proxies = urls.origin(request.url), self._proxies
        tried = set()
        while True:
            proxy = await proxies.choose() if proxies.is_used else None
            message = _message(request, origin, proxy)
            try:
                try:
                    await self._pool.exchange(
                        (origin, proxy), message, receiver, per_stall=per_stall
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


def _message(request: PreparedRequest, origin: str, proxy: Proxy | None) -> bytes:
    target, for_proxy, headers = request.url[len(origin) :], b"", request.headers
    if proxy and not proxy.is_socks and origin.startswith("http:"):
        target, for_proxy = request.url, proxy.authorization
        headers = {name: one for name, one in headers.items() if name != "proxy-authorization"}
    start = f"{request.method} {target} HTTP/1.1\r\n".encode()
    lines = b"\r\n".join(map(b": ".join, headers.values()))
    return b"".join((start, lines, b"\r\n", for_proxy, b"\r\n", request.body))


def _response_of(reply: Receiver, url: str, body: bytes) -> Response:
    cookies: tuple[str, ...] = ()
    if b"set-cookie" in reply.fields:
        # Latin-1 keeps every byte, so that a cookie in any encoding goes back as it came.
        cookies = tuple(v.decode("latin-1") for k, v in reply.headers if k == b"set-cookie")
    content_type = reply.fields.get(b"content-type", b"").decode("latin-1")
    return Response(url, reply.status, content_type, reply.headers, body, time.time(), cookies)


def _decoded(body: bytes, reply: Receiver, limit: int) -> bytes:
    layers = b",".join(value for name, value in reply.headers if name == b"content-encoding")
    try:
        return decompress(body, layers.decode("latin-1"), limit)
    except Retry:
        if reply.status < 300:
            raise
        return b""  # The status of a redirect or an error stands without its body.
