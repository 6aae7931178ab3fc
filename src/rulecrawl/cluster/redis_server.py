"""One Redis server: how to reach it, and the keys and scripts of a crawl on it."""

import asyncio
import os
import socket
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from rulecrawl.model.errors import Halt, UsageError, needs_extra

if find_spec("redis") is None:
    raise UsageError(f"Redis: {needs_extra('redis')}")

import redis
import redis.asyncio

# From each crawl's name to its present epoch.
REGISTRY = "rulecrawl:crawls"
GROUP = "workers"
PASSWORD_VARIABLE = "RULECRAWL_REDIS_PASSWORD"
OLDEST_VERSION = 7
RECONNECT_INTERVAL = 0.5
GREETING_TIME = 10.0

Trouble = (redis.RedisError, OSError)

# A timeout would also fire when a slow page has held up this process, so TCP does the watching.
_KEEPALIVE = {
    getattr(socket, name): value
    for name, value in (
        ("TCP_KEEPIDLE", 5), ("TCP_KEEPINTVL", 2), ("TCP_KEEPCNT", 3), ("TCP_USER_TIMEOUT", 30_000),
    )
    if hasattr(socket, name)
}  # fmt: skip


class Keys(NamedTuple):
    """An epoch lasts while the owner and Redis both do. Nothing in an earlier one counts."""

    manifest: str
    missions: str
    pages: str
    outcomes: str
    policy: str
    seen: str
    nodes: str
    deadlines: str

    @classmethod
    def of(cls, epoch: str) -> "Keys":
        return cls(*(f"rulecrawl:{epoch}:{name}" for name in cls._fields))

    def replies_to(self, node: str) -> str:
        return f"{self.manifest}:replies:{node}"


class Server:
    """A Redis server, as a pool or a consumer reaches it."""

    def __init__(self, url: str) -> None:
        self._url = url
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("redis", "rediss", "unix") or "@" in parts.path + parts.query:
                raise ValueError
            self.connect(redis.Redis)
        except (ValueError, TypeError):
            form = "redis://[USER]:PASSWORD@HOST:PORT/DB, with any / # or ? in the password escaped"
            raise UsageError(f"The Redis URL is not valid. Write {form}.") from None
        hidden = f"{parts.username or ''}:***@" if parts.password else ""
        # Without the query, which may hold a password too.
        self.shown = f"{parts.scheme}://{hidden}{parts.netloc.rpartition('@')[2]}{parts.path}"

    def connect(self, kind: Any = redis.asyncio.Redis) -> Any:
        """A command is never sent twice: its first reply may have held leases."""
        tcp = {"socket_keepalive": True, "socket_keepalive_options": _KEEPALIVE}
        return kind.from_url(
            self._url,
            password=os.environ.get(PASSWORD_VARIABLE),
            protocol=2,
            retry=None,
            socket_timeout=None,
            socket_connect_timeout=10,
            **({} if self._url.startswith("unix:") else tcp),
        )

    async def check(self, client: Any) -> None:
        """Trouble at the start is a mistake to report. Later it is an outage to wait out."""
        try:
            async with asyncio.timeout(GREETING_TIME):
                version = str((await client.info("server"))["redis_version"])
                await client.eval("return redis.call('HDEL', KEYS[1], '')", 1, REGISTRY)
        except (*Trouble, TypeError) as error:
            cause = str(error) or "it does not answer"
            raise Halt(f"Redis at {self.shown} cannot be used: {cause}") from None
        if int(version.partition(".")[0]) < OLDEST_VERSION:
            raise Halt(f"Redis at {self.shown} is {version}. {OLDEST_VERSION} or later is needed.")


def call(client: Any, script: str, keys: Keys, *arguments: str | bytes | int) -> Any:
    """Redis keeps compiled scripts by their text, so a restart leaves nothing to load again."""
    return client.execute_command("EVAL", _script(script), len(keys), *keys, *arguments)


def has_ended(error: BaseException) -> bool:
    """Whether Redis is well, and only the epoch or this worker's part in it is over."""
    return isinstance(error, redis.ResponseError) and str(error).startswith(
        ("ENDED", "NOGROUP", "UNBLOCKED")
    )


@cache
def _script(name: str) -> bytes:
    folder = Path(__file__).with_name("lua")
    # What is under way is bounded. Dropped for want of room, it would be fetched again for ever.
    head = b"#!lua\n" if name == "begin" else b"#!lua flags=allow-oom\n"
    return head + (folder / "prelude.lua").read_bytes() + (folder / f"{name}.lua").read_bytes()
