"""An HTTP server that does as little as it can, in a process of its own."""

import asyncio
import multiprocessing
import os
import resource
import socket
import ssl
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

import uvloop

# A path and query to the body there, or to None for a 404.
Site = Callable[[str], bytes | None]
HTML = "Content-Type: text/html; charset=utf-8"
NOT_FOUND = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"


class _Connection(asyncio.Protocol):
    """Takes one GET at a time."""

    def __init__(self, site: Site, head: bytes, latency: float) -> None:
        self._site, self._head, self._latency = site, head, latency
        self._request = b""

    def connection_made(self, transport) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._request += data
        if not self._request.endswith(b"\r\n\r\n"):
            return
        path, self._request = self._request.split(b" ", 2)[1].decode(), b""
        if self._latency:
            asyncio.get_running_loop().call_later(self._latency, self._answer, path)
        else:
            self._answer(path)

    def _answer(self, path: str) -> None:
        if not self._transport.is_closing():
            body = self._site(path)
            parts = [NOT_FOUND] if body is None else [self._head % len(body), body]
            self._transport.writelines(parts)


@contextmanager
def serve(
    site: Site,
    *cpus: int,
    hosts: int = 1,
    latency: float = 0,
    headers: tuple[str, ...] = (HTML,),
    tls: ssl.SSLContext | None = None,
) -> Iterator[list[str]]:
    """Serves the same site on each of `hosts` loopback addresses, and gives their URLs."""
    head = "\r\n".join(["HTTP/1.1 200 OK", *headers, "Content-Length: %d", "", ""]).encode()

    async def listen() -> None:
        loop = asyncio.get_running_loop()
        servers = [
            await loop.create_server(lambda: _Connection(site, head, latency), sock=each, ssl=tls)
            for each in listeners
        ]
        await servers[0].serve_forever()

    def main() -> None:
        os.sched_setaffinity(0, cpus)
        uvloop.run(listen())

    # A thousand listeners and their connections are more than the usual soft limit.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        addresses = [f"127.0.{number // 250}.{number % 250 + 1}" for number in range(hosts)]
        listeners = [stack.enter_context(socket.create_server((each, 0))) for each in addresses]
        process = multiprocessing.get_context("fork").Process(target=main, daemon=True)
        process.start()
        stack.callback(process.join)
        stack.callback(process.kill)
        scheme = "https" if tls else "http"
        yield ["{}://{}:{}/".format(scheme, *each.getsockname()) for each in listeners]
