"""A worker's end of Redis: its place in one epoch of one crawl."""

import asyncio
import os
import socket
import threading
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import suppress
from typing import Any, NoReturn

import msgspec
import redis

from rulecrawl.cluster import pool
from rulecrawl.cluster.messages import Halted, Permit, PermitRequest, ToOwner
from rulecrawl.cluster.pool import MakeWorker, Speedometer
from rulecrawl.cluster.redis_server import (
    GROUP,
    RECONNECT_INTERVAL,
    REGISTRY,
    Keys,
    Server,
    Trouble,
    call,
)
from rulecrawl.cluster.tasks import until_one_ends
from rulecrawl.cluster.worker import Worker
from rulecrawl.model.errors import Halt
from rulecrawl.model.nodes import Role
from rulecrawl.worker.handover import Fetched

# Seconds. A worker that is silent for a lease's time has its missions given to others.
LEASE_TIME = 8.0
RENEW_INTERVAL = 1.0
SEARCH_INTERVAL = 0.1
# Taking all that there is room for would leave other workers idle.
LARGEST_BITE = 32


async def crawls_on(
    server: Server, say: Callable[[str], None]
) -> AsyncGenerator[dict[str, bytes], None]:
    """Again and again, the manifest of each crawl that is running, by its epoch."""
    client = server.connect()
    manifests: dict[str, bytes] = {}
    is_out = False
    try:
        await server.check(client)
        while True:
            try:
                epochs = [epoch.decode() for epoch in await client.hvals(REGISTRY)]
                found = {
                    e: manifests.get(e) or await client.get(Keys.of(e).manifest) for e in epochs
                }
            except Trouble as error:
                if not is_out:
                    say(f"Redis at {server.shown} failed: {error}. Waiting for it")
                is_out = True
                await asyncio.sleep(RECONNECT_INTERVAL)
                continue
            is_out = False
            yield (manifests := {epoch: manifest for epoch, manifest in found.items() if manifest})
            await asyncio.sleep(SEARCH_INTERVAL)
    finally:
        await client.aclose()


class RedisConsumer:
    """One worker's membership of a crawl's consumer group: it takes leases and posts results.

    After any trouble the daemon makes a new one, and what the old one held is issued again.
    """

    def __init__(self, server: Server, epoch: str, role: Role, concurrency: int) -> None:
        self._name = f"{socket.gethostname()}-{os.getpid()}-{os.urandom(2).hex()}"
        self._server = server
        self._keys = Keys.of(epoch)
        self._role = role
        self._concurrency = concurrency
        self._speedometer = Speedometer(self._name, role)
        self._pages = 0
        # The stream and the entry of each lease in hand, by its token.
        self._held: dict[int, tuple[str, str]] = {}
        # Each leaves room for a lease, as it may be waiting for one, such as for robots.txt.
        self._permits_awaited = 0
        self._unsent: list[ToOwner | Fetched] = []
        self._has_mail = asyncio.Event()
        self._has_room = asyncio.Event()
        self._trouble: asyncio.Queue[BaseException] = asyncio.Queue()

    async def work(self, make_worker: MakeWorker) -> None:
        """Until it is cancelled, or raises Trouble: the end of the crawl is one too."""
        client = self._server.connect()
        worker = make_worker(self._name, self._post)
        try:
            await self._renew(client, "join")
            await until_one_ends(
                self._take(client, worker),
                self._listen(client, worker),
                self._write(client),
                self._stay(),
            )
        finally:
            await worker.close()
            with suppress(*Trouble):
                async with asyncio.timeout(2):
                    await self._flush(client)
                    await self._renew(client, "leave")
            await client.aclose()

    def _post(self, message: ToOwner | Fetched) -> None:
        if isinstance(message, Halted):
            # What this machine lacks, another may have, so the crawl goes on without it.
            self._trouble.put_nowait(Halt(message.why))
            return
        self._permits_awaited += isinstance(message, PermitRequest)
        self._unsent.append(message)
        self._has_mail.set()

    async def _take(self, client: Any, worker: Worker) -> NoReturn:
        streams = [self._keys.missions] * (self._role != "parse")
        streams += [self._keys.pages] * (self._role != "fetch")
        wanted = dict.fromkeys(streams, ">")
        while True:
            while (room := self._concurrency + self._permits_awaited - len(self._held)) <= 0:
                self._has_room.clear()
                await self._has_room.wait()
            count = min(room, LARGEST_BITE)
            # Not for ever, or Redis would go on handing missions to a frozen worker.
            for stream, entries in await client.xreadgroup(GROUP, self._name, wanted, count, 1000):
                texts = []
                for entry_id, fields in entries:
                    ((token, text),) = fields.items()
                    self._held[int(token)] = stream.decode(), entry_id.decode()
                    texts.append(text)
                worker.receive(pool.decode_for_worker(b"[%s]" % b",".join(texts)))

    async def _listen(self, client: Any, worker: Worker) -> NoReturn:
        keys = self._keys
        read = dict.fromkeys((keys.policy, keys.seen, keys.replies_to(self._name)), "0-0")
        while True:
            for stream, entries in await client.xread(read, block=0):
                for entry_id, fields in entries:
                    read[stream.decode()] = entry_id
                    messages = pool.decode_for_worker(fields[b""])
                    self._permits_awaited -= sum(isinstance(one, Permit) for one in messages)
                    worker.receive(messages)

    async def _write(self, client: Any) -> NoReturn:
        while True:
            await self._has_mail.wait()
            self._has_mail.clear()
            await self._flush(client)

    async def _flush(self, client: Any) -> None:
        messages, self._unsent = self._unsent, []
        ended: dict[str, list[str]] = {self._keys.missions: [], self._keys.pages: []}
        outcomes: list[ToOwner] = []
        pages: list[Any] = []
        for message in messages:
            if entry := self._held.pop(pool.ended_lease(message) or 0, None):
                ended[entry[0]].append(entry[1])
                self._pages += 1
            if isinstance(message, Fetched):
                pages += message.lease.token, pool.encode(message)
            else:
                outcomes.append(message)
        self._has_room.set()
        text = pool.encode(outcomes) if outcomes else b""
        ids = map(msgspec.json.encode, ended.values())
        await call(client, "post", self._keys, self._name, text, *ids, *pages)

    async def _stay(self) -> None:
        """In a thread, so that a page that keeps the loop busy does not pass for a death."""
        loop = asyncio.get_running_loop()
        has_left = threading.Event()

        def renew() -> None:
            with self._server.connect(redis.Redis) as client:
                try:
                    while not has_left.wait(RENEW_INTERVAL):
                        self._renew(client, "stay")
                except Trouble as error:
                    with suppress(RuntimeError):
                        loop.call_soon_threadsafe(self._trouble.put_nowait, error)

        threading.Thread(target=renew, daemon=True).start()
        try:
            raise await self._trouble.get()
        finally:
            has_left.set()

    def _renew(self, client: Any, step: str) -> Any:
        report = pool.encode(self._speedometer.read(self._pages, time.monotonic()))
        return call(client, "renew", self._keys, self._name, report, int(LEASE_TIME * 1000), step)
