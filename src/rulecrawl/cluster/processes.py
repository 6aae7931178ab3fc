"""Workers that are forks of the owner, so that they have its job and hooks already."""

import asyncio
import gc
import os
import signal
import socket
import sys
import time
import traceback
import warnings
from collections.abc import Callable, Coroutine
from typing import Any, NoReturn

from rulecrawl.cluster import pool
from rulecrawl.cluster.messages import Gone, Permit, SeenDelta, ToOwner, ToWorker
from rulecrawl.cluster.pool import Deliver, MakeWorker, Speedometer
from rulecrawl.job.access import PolicyUpdate
from rulecrawl.model.nodes import Node
from rulecrawl.model.outcome import Lease

# For a worker to close its browser.
PATIENCE = 5.0

RunLoop = Callable[[Coroutine[Any, Any, None]], None]


class _Pipe(asyncio.Protocol):
    """Carries lists of messages, a line each. What is sent in one turn of the loop goes as one."""

    def __init__(self, decode: Callable[[bytes], Any], receive: Callable[[Any], None]) -> None:
        self._decode = decode
        self._receive = receive
        self._unsent: list[Any] = []
        self._unread: list[bytes] = []
        self._transport: Any = None
        self._loop = asyncio.get_running_loop()
        self.closed = asyncio.Event()

    async def serve(self, connection: socket.socket) -> None:
        """Until the other end goes."""
        try:
            await self._loop.create_unix_connection(lambda: self, sock=connection)
            await self.closed.wait()
        finally:
            if self._transport:
                self._transport.abort()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self.flush()

    def connection_lost(self, error: Exception | None) -> None:
        self._transport = None
        self.closed.set()

    def data_received(self, data: bytes) -> None:
        *ends, rest = data.split(b"\n")
        for end in ends:
            line, self._unread = b"".join([*self._unread, end]), []
            self._receive(self._decode(line))
        self._unread.append(rest)

    def send(self, message: Any) -> None:
        if not self._unsent:
            self._loop.call_soon(self.flush)
        self._unsent.append(message)

    def flush(self) -> None:
        if self._transport and self._unsent and not self._transport.is_closing():
            self._transport.write(pool.encode(self._unsent) + b"\n")
            self._unsent = []


class _Child:
    """The owner's end of one fork, with the leases that it holds."""

    def __init__(self, name: str, pid: int, connection: socket.socket, deliver: Deliver) -> None:
        self.name = name
        self.pid = pid
        self.connection = connection
        self.pipe = _Pipe(pool.decode_for_owner, self._receive)
        self.tokens: set[int] = set()
        self.pages = 0
        self.speedometer = Speedometer(name, "both")
        self._deliver = deliver

    def _receive(self, messages: list[ToOwner]) -> None:
        for token in map(pool.ended_lease, messages):
            if token in self.tokens:
                self.tokens.remove(token)
                self.pages += 1
        self._deliver(messages)


class ProcessPool:
    """Keeps `count` forks at work, and replaces any that dies."""

    def __init__(self, count: int, make_worker: MakeWorker, run_loop: RunLoop) -> None:
        self._count = count
        self._make_worker = make_worker
        self._run_loop = run_loop
        self._children: dict[str, _Child] = {}
        self._started = 0
        self._policy: list[PolicyUpdate] = []
        self._unsent: list[Lease] = []

    async def run(self, deliver: Deliver) -> None:
        async with asyncio.TaskGroup() as group:
            for _ in range(self._count):
                group.create_task(self._keep_one(deliver))

    def shares(self) -> int:
        """Forks add cores, and no more requests."""
        return 1

    def nodes(self) -> list[Node]:
        now = time.monotonic()
        return [child.speedometer.read(child.pages, now) for child in self._children.values()]

    def send(self, leases: list[Lease]) -> None:
        if not self._children:
            self._unsent += leases
            return
        for lease in leases:
            child = min(self._children.values(), key=lambda child: len(child.tokens))
            child.tokens.add(lease.token)
            child.pipe.send(lease)

    def recall(self, tokens: list[int]) -> None:
        """No lease waits: each goes straight to a worker."""

    def announce(self, news: PolicyUpdate | SeenDelta) -> None:
        if isinstance(news, PolicyUpdate):
            self._policy.append(news)
        for child in self._children.values():
            child.pipe.send(news)

    def reply(self, node: str, grant: Permit) -> None:
        self._children[node].pipe.send(grant)

    async def _keep_one(self, deliver: Deliver) -> NoReturn:
        while True:
            child = self._fork(deliver)
            for policy in self._policy:
                child.pipe.send(policy)
            unsent, self._unsent = self._unsent, []
            self.send(unsent)
            try:
                await child.pipe.serve(child.connection)
            finally:
                del self._children[child.name]
                deliver([Gone(child.name, list(child.tokens), died=True)])
                await _reap(child.pid)

    def _fork(self, deliver: Deliver) -> _Child:
        ours, theirs = socket.socketpair()
        self._started += 1
        name = f"worker-{self._started}"
        sys.stdout.flush()
        sys.stderr.flush()
        # Our only other threads look up host names, and a child shares no lock with them.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pid = os.fork()
        if not pid:
            others = [child.connection for child in self._children.values()]
            self._be_child(name, theirs, [ours, *others])
        theirs.close()
        child = self._children[name] = _Child(name, pid, ours, deliver)
        return child

    def _be_child(self, name: str, own: socket.socket, others: list[socket.socket]) -> NoReturn:
        try:
            # Collecting what it inherited would close the owner's database and connections.
            gc.freeze()
            signal.set_wakeup_fd(-1)
            signal.signal(signal.SIGINT, signal.SIG_IGN)
            signal.signal(signal.SIGTERM, signal.SIG_DFL)
            # A live progress display has put its own streams in their place.
            sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__
            for other in others:
                if other.fileno() >= 0:
                    os.close(other.fileno())
            self._run_loop(self._work(name, own))
        except BaseException:
            traceback.print_exc()
        finally:
            sys.stdout.flush()
            os._exit(0)

    async def _work(self, name: str, connection: socket.socket) -> None:
        def receive(messages: list[ToWorker]) -> None:
            worker.receive(messages)

        def post(message: Any) -> None:
            # At once, so that the owner has more on the way before this worker runs dry.
            pipe.send(message)
            pipe.flush()

        pipe = _Pipe(pool.decode_for_worker, receive)
        worker = self._make_worker(name, post)
        await pipe.serve(connection)
        await worker.close()


async def _reap(pid: int) -> None:
    deadline = time.monotonic() + PATIENCE
    while not os.waitpid(pid, os.WNOHANG)[0]:  # noqa: ASYNC222 (it does not wait)
        if time.monotonic() > deadline:
            os.kill(pid, signal.SIGKILL)
        await asyncio.sleep(0.002)
