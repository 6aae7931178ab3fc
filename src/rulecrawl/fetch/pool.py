"""Keeps connections open between requests."""

import asyncio
import sys
import time

from rulecrawl.fetch.connection import Connection, Receiver, Unanswered
from rulecrawl.fetch.dialer import Dialer
from rulecrawl.fetch.proxies import Proxy

IDLE_LIFETIME = 30.0

Key = tuple[str, Proxy | None]


def idle_allowance(concurrency: int) -> int:
    """How many idle connections to keep, leaving half of the open-file limit to others."""
    if sys.platform == "win32":
        return max(concurrency, 128)
    import resource

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    return max(concurrency, min(limit // 2 - concurrency, 4096))


class Pool:
    def __init__(self, dialer: Dialer, timeout: float, max_idle: int) -> None:
        self._dialer = dialer
        self._timeout = timeout
        self._max_idle = max_idle
        # The least recently used origin comes first.
        self._idle: dict[Key, list[Connection]] = {}
        self._idle_count = 0

    async def exchange(
        self, key: Key, request: bytes, receiver: Receiver, *, per_stall: bool = False
    ) -> None:
        """Raises TimeoutError, Retry or Fail."""
        started = time.monotonic()
        connection = self._take(key, started)
        while True:
            is_reused = connection is not None
            if connection is None:
                async with asyncio.timeout(started + self._timeout - time.monotonic()):
                    connection = await self._dialer.connect(*key)
            seconds = self._timeout if per_stall else started + self._timeout - time.monotonic()
            try:
                return await connection.exchange(request, receiver, seconds, per_stall=per_stall)
            except Unanswered:
                # A server may close an idle connection just as it is reused. That is no failure.
                if not is_reused or not request.startswith(b"GET "):
                    raise
            finally:
                self._give_back(key, connection)
            connection = None

    def close(self) -> None:
        for connections in self._idle.values():
            for connection in connections:
                connection.close()
        self._idle.clear()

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
            for oldest in self._idle.pop(next(iter(self._idle))):
                self._idle_count -= 1
                oldest.close()
