"""Keeps connections open between requests."""

import asyncio
import sys
import time

from rulecrawl.fetch.http1.connection import Connection, Unanswered
from rulecrawl.fetch.http1.dialer import Dialer
from rulecrawl.fetch.proxies import Proxy
from rulecrawl.fetch.transport import Receiver

IDLE_LIFETIME = 30.0

Key = tuple[str, Proxy | None]


def idle_allowance(concurrency: int) -> int:
    """How many idle connections to keep, leaving half of the open-file limit to others."""
    if sys.platform == "win32":
        return max(concurrency, 128)
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(concurrency, min(limit // 2 - concurrency, 4096))


class ConnectionPool:
    """Owns the idle connections, by origin and proxy, and dials when it has none."""

    def __init__(self, dialer: Dialer, timeout: float, max_idle: int, *, resends_all: bool) -> None:
        self._dialer = dialer
        self._timeout = timeout
        self._max_idle = max_idle
        # The least recently used origin comes first.
        self._idle: dict[Key, list[Connection]] = {}
        self._idle_count = 0
        self._resends_all = resends_all
        self._sweeper: asyncio.TimerHandle | None = None

    async def exchange(
        self, key: Key, request: bytes, receiver: Receiver, *, per_stall: bool = False
    ) -> None:
        """Raises TimeoutError, Retry or Fail."""
        started = time.monotonic()
        connection = self._take(key, started)
        while True:
            # A server may close an idle connection just as it is reused. That is no failure.
            may_resend = connection is not None and (
                self._resends_all or request.startswith(b"GET ")
            )
            if connection is None:
                async with asyncio.timeout(started + self._timeout - time.monotonic()):
                    connection = await self._dialer.connect(*key)
            seconds = self._timeout if per_stall else started + self._timeout - time.monotonic()
            try:
                await connection.exchange(request, receiver, seconds, per_stall=per_stall)
                if not (may_resend and receiver.status == 408):
                    return
            except Unanswered:
                if not may_resend:
                    raise
            finally:
                self._give_back(key, connection)
            connection = None

    def close(self) -> None:
        if self._sweeper:
            self._sweeper.cancel()
        for connections in self._idle.values():
            for connection in connections:
                connection.close()
        self._idle.clear()
        self._idle_count, self._sweeper = 0, None

    def _take(self, key: Key, now: float) -> Connection | None:
        idle = self._idle.get(key)
        while idle:
            connection = idle.pop()
            self._idle_count -= 1
            if not idle:
                del self._idle[key]
            if connection.is_reusable and now - connection.idle_since < IDLE_LIFETIME:
                return connection
            connection.close()
        return None

    def _give_back(self, key: Key, connection: Connection) -> None:
        if not connection.is_reusable:
            connection.close()
            return
        connection.idle_since = time.monotonic()
        idle = self._idle[key] = self._idle.pop(key, [])
        idle.append(connection)
        self._idle_count += 1
        if self._idle_count > self._max_idle:
            self._drop(next(iter(self._idle)))
        if self._sweeper is None:
            self._sweeper = asyncio.get_running_loop().call_later(IDLE_LIFETIME, self._sweep)

    def _sweep(self) -> None:
        """A host that is never asked again must not be left holding a connection."""
        stale = time.monotonic() - IDLE_LIFETIME
        for key in [key for key, idle in self._idle.items() if idle[-1].idle_since < stale]:
            self._drop(key)
        loop = asyncio.get_running_loop()
        self._sweeper = loop.call_later(IDLE_LIFETIME, self._sweep) if self._idle else None

    def _drop(self, key: Key) -> None:
        for connection in self._idle.pop(key):
            self._idle_count -= 1
            connection.close()
