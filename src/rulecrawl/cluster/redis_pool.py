"""The owner's end of Redis. Whatever Redis loses, the owner issues again in a new epoch."""

import asyncio
import os
import shlex
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NoReturn

import msgspec

from rulecrawl.cluster import pool
from rulecrawl.cluster.messages import Gone, JobManifest, Permit, SeenDelta, ToOwner
from rulecrawl.cluster.pool import Deliver
from rulecrawl.cluster.redis_server import (
    RECONNECT_INTERVAL,
    REGISTRY,
    Keys,
    Server,
    Trouble,
    call,
    has_ended,
)
from rulecrawl.cluster.tasks import until_one_ends
from rulecrawl.job.access import PolicyUpdate
from rulecrawl.model.nodes import Node
from rulecrawl.model.outcome import Lease

# A killed owner's keys go by themselves after this many milliseconds.
KEY_LIFETIME = 60_000
TEND_INTERVAL = 0.25
# While no worker has joined.
EAGER_TEND_INTERVAL = 0.02
SECONDS_BEFORE_NOTICE = 1.5
SECONDS_OF_SILENCE = 5

_decode_node = msgspec.json.Decoder(Node).decode


class _Outbox:
    """What is to go to Redis in the next call."""

    def __init__(self, policy: list[PolicyUpdate]) -> None:
        self.leases: list[Lease] = []
        self.policy = policy
        self.seen: dict[str, int] = {}
        self.replies: list[tuple[str, Permit]] = []
        self.recall: list[int] = []

    def arguments(self, read: str) -> tuple[bytes, bytes, bytes]:
        header = {
            "read": read,
            "policy": [pool.encode([policy]).decode() for policy in self.policy],
            "replies": [(node, pool.encode([grant]).decode()) for node, grant in self.replies],
            "recall": dict.fromkeys(map(str, self.recall), True),
        }
        leases = b"".join([b"%d %s\n" % (one.token, pool.encode(one)) for one in self.leases])
        return (
            pool.encode(header),
            leases,
            pool.encode([SeenDelta(self.seen)]) if self.seen else b"",
        )


class RedisPool:
    """The workers that have joined a crawl on Redis, as the owner sees them.

    `needs` holds the options without which a worker takes none of this crawl's work.
    """

    def __init__(
        self,
        url: str,
        crawl: str,
        manifest: JobManifest,
        needs: list[str],
        say: Callable[[str], None],
    ) -> None:
        self._needs = needs
        self._server = Server(url)
        self._crawl = crawl
        self._manifest = pool.encode(manifest)
        self._say = say
        self._policy: list[PolicyUpdate] = []
        self._nodes: list[Node] = []
        self._size = 0
        self._outbox = _Outbox([])
        self._has_mail = asyncio.Event()
        self._read = "0-0"
        self._epoch = ""
        self._is_out = False
        self._silence = 0
        self._has_had_workers = False

    async def run(self, deliver: Deliver) -> None:
        client = self._server.connect()
        try:
            await self._server.check(client)
            await until_one_ends(self._run_epochs(client, deliver), self._mind_silence())
        finally:
            self._forget_epoch()
            with suppress(*Trouble):
                async with asyncio.timeout(2):
                    await self._finish(client, self._epoch)
            await client.aclose()

    def shares(self) -> int:
        return self._size

    def nodes(self) -> list[Node]:
        return self._nodes

    def send(self, leases: list[Lease]) -> None:
        self._outbox.leases += leases
        self._has_mail.set()

    def recall(self, tokens: list[int]) -> None:
        self._outbox.recall += tokens
        self._has_mail.set()

    def announce(self, news: PolicyUpdate | SeenDelta) -> None:
        if isinstance(news, SeenDelta):
            self._outbox.seen |= news.depths
        else:
            self._policy.append(news)
            self._outbox.policy.append(news)
        self._has_mail.set()

    def reply(self, node: str, grant: Permit) -> None:
        self._outbox.replies.append((node, grant))
        self._has_mail.set()

    async def _run_epochs(self, client: Any, deliver: Deliver) -> NoReturn:
        while True:
            try:
                await self._run_epoch(client, deliver)
            except Trouble as error:
                cause = "has lost this crawl's keys" if has_ended(error) else f"failed: {error}"
                self._note_outage(cause.rstrip("."))
            self._forget_epoch()
            deliver([Gone()])
            await client.connection_pool.disconnect()
            await asyncio.sleep(RECONNECT_INTERVAL)

    def _forget_epoch(self) -> None:
        self._nodes, self._size = [], 0
        self._outbox = _Outbox(list(self._policy))

    async def _mind_silence(self) -> NoReturn:
        """It counts its own turns, so that a hook that holds up this process is no silence."""
        while True:
            await asyncio.sleep(1)
            self._silence += 1
            if self._silence == SECONDS_OF_SILENCE:
                self._note_outage("does not answer")

    async def _run_epoch(self, client: Any, deliver: Deliver) -> None:
        # First, because a Redis that is out of memory has no room for the next.
        await self._finish(client, self._epoch)
        self._epoch, self._read = os.urandom(8).hex(), "0-0"
        keys = Keys.of(self._epoch)
        name = REGISTRY, self._crawl, self._epoch
        before = await call(client, "begin", keys, *name, self._manifest, KEY_LIFETIME)
        await self._finish(client, (before or b"").decode())
        self._note_answer()
        self._has_mail.set()
        await until_one_ends(
            self._write(client, keys, deliver),
            self._listen(client, keys, deliver),
            self._tend(client, keys, deliver),
        )

    async def _finish(self, client: Any, epoch: str) -> None:
        if epoch:
            await call(client, "finish", Keys.of(epoch), REGISTRY, self._crawl, epoch)

    async def _write(self, client: Any, keys: Keys, deliver: Deliver) -> NoReturn:
        while True:
            await self._has_mail.wait()
            self._has_mail.clear()
            outbox, self._outbox = self._outbox, _Outbox([])
            if recalled := await call(client, "send", keys, *outbox.arguments(self._read)):
                deliver([Gone("", list(map(int, recalled)))])

    async def _listen(self, client: Any, keys: Keys, deliver: Deliver) -> NoReturn:
        while True:
            for _, entries in await client.xread({keys.outcomes: self._read}, block=0):
                for entry_id, fields in entries:
                    self._read = entry_id.decode()
                    deliver(pool.decode_for_owner(fields[b""]))

    async def _tend(self, client: Any, keys: Keys, deliver: Deliver) -> NoReturn:
        name = REGISTRY, self._crawl, self._epoch
        lacking_for, said = 0.0, ""
        while True:
            reports, gone = await call(client, "tend", keys, *name, KEY_LIFETIME)
            self._note_answer()
            self._nodes = sorted(map(_decode_node, reports), key=lambda node: node.name)
            self._size = sum(node.role != "parse" for node in self._nodes)
            self._has_had_workers |= bool(reports or gone)
            messages: list[ToOwner] = [
                Gone(node.decode(), list(map(int, tokens)), bool(died))
                for node, died, tokens in gone
            ]
            deliver(messages)
            pause = TEND_INTERVAL if self._size or said else EAGER_TEND_INTERVAL
            lack = self._lack()
            lacking_for = lacking_for + pause if lack else 0.0
            if lack != said and (not lack or lacking_for > SECONDS_BEFORE_NOTICE):
                said = lack
                self._say(lack or "A worker has joined, and the crawl goes on")
            await asyncio.sleep(pause)

    def _lack(self) -> str:
        roles = {node.role for node in self._nodes}
        if "both" in roles or len(roles) == 2:
            return ""
        role = "".join({"fetch", "parse"} - roles) if roles else ""
        command = shlex.join(["rulecrawl", "worker", self._server.shown, *self._needs])
        if role:
            return f"No worker is there to {role}. Start one with: {command} --role {role}"
        if self._has_had_workers:
            advice = "If one is still running, its output says why it left"
            return f"No worker is left, so the crawl waits. {advice}. Start one with: {command}"
        return f"No worker is present, so the crawl waits. Start one with: {command}"

    def _note_answer(self) -> None:
        self._silence = 0
        if self._is_out:
            self._is_out = False
            self._say("Redis is back, and the crawl goes on")

    def _note_outage(self, cause: str) -> None:
        if not self._is_out:
            self._is_out = True
            self._say(f"Redis at {self._server.shown} {cause}. The crawl waits, with nothing lost")
