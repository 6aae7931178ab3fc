"""One HTTP/1.1 connection. llhttp, through httptools, parses what the server sends."""

import asyncio
from ssl import SSLContext
from typing import cast

import httptools

from rulecrawl.fetch.http1.repair import may_be_http, repaired
from rulecrawl.fetch.response_policy import REDIRECTS
from rulecrawl.fetch.transport import Receiver
from rulecrawl.model.reasons import Fail, Reason, Retry

MAX_HEAD_SIZE = 1 << 20


class Unanswered(Retry):
    """The connection closed before a single byte of the reply."""


class _Misread(Exception):
    """llhttp would look for the end of this body in the wrong place."""


class Connection(asyncio.Protocol):
    """One socket, which carries one exchange at a time and knows whether it can take another."""

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._parser = self._new_parser()
        self._transport: asyncio.Transport
        self._waiter: asyncio.Future[None] | None = None
        self._receiver = Receiver()
        self._headers: list[tuple[bytes, bytes]] = []
        self._head: list[bytes] = []
        self._received = 0
        self._in_body = self._needs_repair = self._is_head = self._is_redirect = False
        self._is_open = False
        self._is_clean = True
        self.idle_since = 0.0

    @property
    def is_reusable(self) -> bool:
        return self._is_open and self._is_clean

    async def exchange(
        self, request: bytes, receiver: Receiver, seconds: float, *, per_stall: bool = False
    ) -> None:
        """Raises TimeoutError after `seconds` in all or, with `per_stall`, of silence."""
        if not self._is_open:
            raise Unanswered("the server closed the connection", Reason.CONNECTION)
        self._waiter = waiter = self._loop.create_future()
        self._receiver = receiver
        self._headers, self._head = [], []
        self._received = 0
        self._in_body = self._is_clean = self._needs_repair = False
        self._is_head = request.startswith(b"HEAD ")
        self._timer = self._loop.call_later(seconds, self._expire, seconds if per_stall else 0, 0)
        try:
            self._transport.write(request)
            await waiter
        finally:
            self._timer.cancel()
            self._waiter = None
            self._receiver = _NOBODY

    async def start_tls(self, context: SSLContext, hostname: str) -> None:
        """Go on in TLS, through the tunnel that a proxy has just opened."""
        transport = await self._loop.start_tls(
            self._transport, self, context, server_hostname=hostname
        )
        self._transport = cast(asyncio.Transport, transport)
        self._parser = self._new_parser()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.Transport, transport)
        self._is_open = True

    def data_received(self, data: bytes) -> None:
        if self._waiter is None or self._waiter.done():
            self.close()  # Nothing was asked, so this must not pass for the next reply.
            return
        self._received += len(data)
        if not self._in_body:
            self._head.append(data)
        if not self._needs_repair:
            self._feed(data, may_repair=True)
        if self._needs_repair:
            self._repair()
        if not self._in_body and self._received > MAX_HEAD_SIZE:
            self._end(Fail(f"headers of over {MAX_HEAD_SIZE:,} bytes", Reason.TOO_LARGE))

    def connection_lost(self, error: Exception | None) -> None:
        self._is_open = False
        cause = f": {error}" if error else ""
        if not self._received:
            self._end(Unanswered(f"the server closed the connection{cause}", Reason.CONNECTION))
        elif not self._in_body:
            self._end(Retry(f"the connection closed within the headers{cause}", Reason.CONNECTION))
        elif not self._is_redirect and (error or _has_framing(dict(self._headers))):
            self._end(Retry(f"the connection closed within the body{cause}", Reason.BAD_BODY))
        else:
            self._end(None)

    def on_message_begin(self) -> None:
        if self._in_body:
            raise Retry("a second reply to one request", Reason.CONNECTION)

    def on_header(self, name: bytes, value: bytes) -> None:
        if not self._in_body:
            self._headers.append((name.lower(), value.rstrip()))

    def on_headers_complete(self) -> None:
        status = self._parser.get_status_code()
        if status < 200:
            self._headers = []
            return
        fields = dict(self._headers)
        if fields.get(b"transfer-encoding", b"chunked").lower() != b"chunked":
            raise _Misread
        self._in_body, self._head = True, []
        self._is_redirect = status in REDIRECTS and b"location" in fields
        receiver = self._receiver
        receiver.status, receiver.headers, receiver.fields = status, self._headers, fields
        is_wanted = receiver.begin()
        # Some servers give a redirect no length and yet keep the connection open.
        if not is_wanted or self._is_head or (self._is_redirect and not _has_framing(fields)):
            self._receiver = _NOBODY
            self._end(None)

    def on_body(self, chunk: bytes) -> None:
        self._receiver.write(chunk)

    def on_message_complete(self) -> None:
        if self._in_body:
            self._end(None)
            self._is_clean = self._parser.should_keep_alive()

    def _feed(self, data: bytes, *, may_repair: bool) -> None:
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade) as error:
            is_ours = isinstance(error, httptools.HttpParserCallbackError)
            if is_ours and not isinstance(error.__context__, _Misread):
                self._end(error.__context__ or error)
            elif may_repair and not self._in_body:
                self._needs_repair = True
            else:
                reason = Reason.BAD_BODY if self._in_body else Reason.CONNECTION
                self._end(Retry(f"the reply is not valid HTTP: {error}", reason))

    def _repair(self) -> None:
        self._head = [reply := b"".join(self._head)]
        if not may_be_http(reply):
            self._end(Retry(f"the reply is not HTTP: {reply[:20]!r}", Reason.CONNECTION))
        elif whole := repaired(reply):
            self._parser, self._headers, self._needs_repair = self._new_parser(), [], False
            self._feed(whole, may_repair=False)

    def _expire(self, extension: float, received_before: int) -> None:
        if extension and self._received > received_before:
            self._timer = self._loop.call_later(extension, self._expire, extension, self._received)
        else:
            self._end(TimeoutError())

    def _end(self, error: BaseException | None) -> None:
        self._is_clean = False
        if self._waiter is None or self._waiter.done():
            return
        if error is None:
            self._waiter.set_result(None)
        else:
            self._waiter.set_exception(error)

    def _new_parser(self) -> httptools.HttpResponseParser:
        parser = httptools.HttpResponseParser(self)
        # What browsers put up with. The danger in the name is to servers, from smuggled requests.
        parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_spaces_after_chunk_size=True,
        )
        return parser


def _has_framing(fields: dict[bytes, bytes]) -> bool:
    """Without a length or chunks, the end of the connection is the end of the body."""
    return b"content-length" in fields or b"transfer-encoding" in fields


_NOBODY = Receiver()
