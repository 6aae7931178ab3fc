"""What the owner needs of a pool of workers, and what the pools share."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import msgspec

from rulecrawl.cluster.messages import Permit, SeenDelta, ToOwner, ToWorker
from rulecrawl.cluster.worker import Post, Worker
from rulecrawl.job.access import PolicyUpdate
from rulecrawl.model.nodes import Node, Role
from rulecrawl.model.outcome import Lease, Outcome
from rulecrawl.worker.handover import Fetched

RATE_WINDOW = 5.0

# JSON, because MessagePack has no room for an id of twenty digits.
encode = msgspec.json.Encoder().encode
decode_for_owner = msgspec.json.Decoder(list[ToOwner]).decode
decode_for_worker = msgspec.json.Decoder(list[ToWorker]).decode

Deliver = Callable[[list[ToOwner]], None]
# Given a worker's name, and how it is to post its messages.
MakeWorker = Callable[[str, Post], Worker]


class WorkerPool(Protocol):
    """Carries leases to workers and their messages back. The dispatcher calls it.

    Every lease that is sent comes back as an outcome or in a Gone. Sending never waits.
    """

    async def run(self, deliver: Deliver) -> None:
        """Until it is cancelled. An empty delivery says that the nodes have changed."""

    def shares(self) -> int:
        """How many times the job's concurrency it can take now."""

    def nodes(self) -> list[Node]: ...

    def send(self, leases: list[Lease]) -> None: ...

    def recall(self, tokens: list[int]) -> None:
        """Take back those that are still waiting for a worker."""

    def announce(self, news: PolicyUpdate | SeenDelta) -> None:
        """A policy update reaches later workers too."""

    def reply(self, node: str, grant: Permit) -> None: ...


def ended_lease(message: ToOwner | Fetched) -> int | None:
    """The token of the lease that a worker is done with, if this message says so."""
    if isinstance(message, Fetched):
        return message.lease.token
    return message.token if isinstance(message, Outcome) else None


class Speedometer:
    """Works out a worker's rate over the last few seconds."""

    def __init__(self, name: str, role: Role) -> None:
        self._name = name
        self._role = role
        self._samples: deque[tuple[float, int]] = deque()

    def read(self, pages: int, now: float) -> Node:
        samples = self._samples
        samples.append((now, pages))
        while len(samples) > 2 and now - samples[1][0] >= RATE_WINDOW:
            samples.popleft()
        then, pages_then = samples[0]
        rate = (pages - pages_then) / (now - then) if now > then else 0.0
        return Node(self._name, self._role, pages, round(rate, 1))
