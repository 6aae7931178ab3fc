"""Looks host names up, and remembers the answers for a while."""

import asyncio
import socket
import threading
from concurrent.futures import Future
from typing import Any

LIFETIME = 300.0
MAX_ENTRIES = 10_000


class DnsCache:
    """The addresses of recent host names. Each look-up runs in a thread."""

    def __init__(self) -> None:
        self._known: dict[tuple[str, int], tuple[float, Future[list[Any]]]] = {}

    async def addresses(self, name: str, port: int) -> list[Any]:
        """As getaddrinfo gives them. Requests that ask at the same time share one look-up."""
        now = asyncio.get_running_loop().time()
        expires, found = self._known.get((name, port), (0.0, None))
        if found is None or expires < now:
            if len(self._known) >= MAX_ENTRIES:
                self._known.clear()
            found = _look_up(name, port)
            self._known[name, port] = now + LIFETIME, found
        return found.result() if found.done() else await asyncio.wrap_future(found)

    def forget(self, name: str, port: int) -> None:
        self._known.pop((name, port), None)


def _look_up(name: str, port: int) -> Future[list[Any]]:
    """The loop has so few threads that slow names would hold up all others, and Ctrl-C too."""
    found: Future[list[Any]] = Future()
    # Now a waiter that times out cannot cancel it for the others.
    found.set_running_or_notify_cancel()

    def run() -> None:
        try:
            encoded = name.encode("ascii" if name.isascii() else "idna")
            found.set_result(socket.getaddrinfo(encoded, port, type=socket.SOCK_STREAM))
        except Exception as error:
            found.set_exception(error)

    if ":" in name or name.replace(".", "").isdigit():
        run()
    else:
        threading.Thread(target=run, daemon=True).start()
    return found
