"""Sends one request with aiohttp. Redirects, cookies and decompression stay in our hands."""

import math
import ssl
import time
from itertools import cycle
from typing import Any
from urllib.parse import unquote

import aiohttp
from aiohttp import hdrs
from yarl import URL

from rulecrawl.document.document import is_media
from rulecrawl.fetch.decompress import decompress, too_large
from rulecrawl.fetch.guard import GuardedResolver, check_name
from rulecrawl.fetch.request import Requests
from rulecrawl.job.job import PROXY_SCHEMES, Job
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Fail, Reason, Retry, Verdict
from rulecrawl.model.response import Response

MAX_HEADER_LINE = 1 << 17
MAX_HEADERS = 1000
# RFC 9309 asks for at least 500 KiB.
MAX_ROBOTS_SIZE = 1 << 20

_FAILURES: tuple[type[Exception], ...] = (aiohttp.ClientError, OSError, ValueError, TypeError)


class Fetcher:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.requests = Requests(job)
        self._tls = _tls(job)
        self._checked_hosts: set[str] = set()
        self._proxy_errors: tuple[type[Exception], ...] = (
            aiohttp.ClientProxyConnectionError,
            aiohttp.ClientHttpProxyError,
        )
        proxies = [_proxy_url(job, proxy) for proxy in job.proxies]
        self._sessions = [self._session(proxy) for proxy in proxies] or [self._session(None)]
        self._next_session = cycle(self._sessions).__next__

    async def close(self) -> None:
        for session in self._sessions:
            await session.close()

    async def fetch(
        self, mission: Mission, lease: Lease, *, wants_json: bool = False, wants_media: bool = True
    ) -> Response:
        """`mission` is revealed. Raises Retry or Fail."""
        url = mission.url
        origin = urls.origin(url)
        scheme, _, host = origin.partition("://")
        if host not in self._checked_hosts:
            check_name(urls.hostname(host), self._job.scope.named_hosts)
            self._checked_hosts.add(host)
        try:
            headers, body = self.requests.wire(mission, lease, origin, wants_json)
            # As the path, the query too is sent untouched, down to a "?" with nothing after it.
            target = URL.build(scheme=scheme, authority=host, path=url[len(origin) :], encoded=True)
            reply = await self._next_session().request(
                mission.method, target, headers=headers, data=body, allow_redirects=False
            )
            try:
                content_type = reply.headers.get(hdrs.CONTENT_TYPE, "")
                skips_body = not wants_media and is_media(content_type)
                content = b"" if skips_body else await self._body(reply, lease.for_robots)
            finally:
                reply.release()
        except _FAILURES + self._proxy_errors as error:
            raise self._verdict(error) from None
        if reply.status == 407 and self._job.proxies:
            raise Retry("status 407: it refused the user name or password", Reason.PROXY)
        cookies = tuple(map(_clean, reply.headers.getall(hdrs.SET_COOKIE, ())))
        if not content_type.isascii():
            content_type = _clean(content_type)
        return Response(
            url, reply.status, content_type, reply.raw_headers, content, time.time(), cookies
        )

    async def _body(self, reply: aiohttp.ClientResponse, is_robots: bool) -> bytes:
        limit = max(self._job.max_size, 16 * MAX_ROBOTS_SIZE) if is_robots else self._job.max_size
        stream = reply.content
        chunks = []
        size = 0
        while not stream.at_eof():
            chunks.append(await stream.readany())
            size += len(chunks[-1])
            if size > limit:
                raise too_large(limit)
        if (error := stream.exception()) is not None:
            raise error
        body = b"".join(chunks)
        if hdrs.CONTENT_ENCODING not in reply.headers:
            return body
        try:
            return decompress(body, ",".join(reply.headers.getall(hdrs.CONTENT_ENCODING)), limit)
        except Retry:
            if reply.status < 300:
                raise
            return b""  # The status of a redirect or an error stands without its body.

    def _session(self, proxy: URL | None) -> aiohttp.ClientSession:
        options: dict[str, Any] = {"limit": 0, "ssl": self._tls, "ttl_dns_cache": 300}
        connector: aiohttp.TCPConnector
        if proxy is None:
            resolver = GuardedResolver(self._job.scope.named_hosts)
            connector = aiohttp.TCPConnector(resolver=resolver, **options)
        elif proxy.scheme.startswith("socks"):
            import aiohttp_socks as socks

            self._proxy_errors += (socks.ProxyError, socks.ProxyConnectionError)
            connector = socks.ProxyConnector(
                proxy.raw_host or "",
                proxy.port or 1080,
                username=proxy.user,
                password=proxy.password,
                rdns=True,
                **options,
            )
            proxy = None
        else:
            connector = aiohttp.TCPConnector(**options)
        return aiohttp.ClientSession(
            connector=connector,
            proxy=proxy,
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(self._job.spec.fetch.timeout, ceil_threshold=math.inf),
            auto_decompress=False,
            read_bufsize=1 << 20,
            max_line_size=MAX_HEADER_LINE,
            max_field_size=MAX_HEADER_LINE,
            max_headers=MAX_HEADERS,
        )

    def _verdict(self, error: Exception) -> Verdict:
        # A response error's own text repeats the URL, or the proxy's, with any secret in it.
        text = error.message if isinstance(error, aiohttp.ClientResponseError) else str(error)
        if isinstance(error, aiohttp.ClientConnectorCertificateError):
            advice = "If you trust its issuer, set fetch.verify to that CA's file."
            return Fail(f"{error.certificate_error}. {advice}", Reason.TLS)
        if isinstance(error, aiohttp.ClientConnectorError):
            text = f"{error.host}:{error.port}: {error.os_error.strerror or error.os_error}"
        text = " ".join(_clean(text).split())[:300] or type(error).__name__
        if isinstance(error, self._proxy_errors):
            return Retry(text, Reason.PROXY)
        if isinstance(error, TimeoutError):
            return Retry(f"{self._job.spec.fetch.timeout:g} s", Reason.TIMEOUT)
        for kind, reason in _PASSING_FAILURES:
            if isinstance(error, kind):
                return Retry(text, reason)
        return Fail(text, Reason.BAD_REQUEST)


_PASSING_FAILURES = (
    (aiohttp.ClientSSLError, Reason.TLS),
    (aiohttp.ClientConnectorDNSError, Reason.DNS),
    (aiohttp.ClientPayloadError, Reason.BAD_BODY),
    (aiohttp.ClientConnectionError, Reason.CONNECTION),
    (aiohttp.ClientResponseError, Reason.CONNECTION),
    (OSError, Reason.CONNECTION),
)


def _clean(text: str) -> str:
    """aiohttp keeps bytes that are not UTF-8 as lone surrogates, which cannot be stored."""
    return text if text.isascii() else text.encode(errors="replace").decode()


def _tls(job: Job) -> ssl.SSLContext | bool:
    if job.ca_file is None:
        return bool(job.spec.fetch.verify)
    try:
        return ssl.create_default_context(cafile=job.ca_file)
    except OSError as error:
        raise JobError("fetch.verify", f"{job.ca_file} is no CA file: {error}") from None


def _proxy_url(job: Job, written: str) -> URL:
    is_whole = written.startswith("${")
    text = job.secrets.reveal(written, str if is_whole else urls.escape)
    password = text.partition("://")[2].rpartition("@")[0].partition(":")[2]
    job.secrets.hide(password)
    job.secrets.hide(unquote(password))
    try:
        url = URL(text)
        if text.startswith(PROXY_SCHEMES) and url.host and url.path in ("", "/"):
            return url
    except ValueError:
        pass
    form = "http://USER:PASSWORD@HOST:PORT, with any / # or ? in the password escaped"
    raise JobError("fetch.proxies", f"a proxy's URL is not valid. Write {form}.")
