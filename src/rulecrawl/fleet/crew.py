"""What the engine needs of a transport, at the owner's end and at a worker's."""

from collections import deque
from collections.abc import Callable
from typing import Protocol

import msgspec

from rulecrawl.model.messages import Facts, Fetched, Grant, Node, Role, Seen, ToOwner, ToWorker
from rulecrawl.model.outcome import Answered, Lease, Outcome, Started

RATE_WINDOW = 5.0

# JSON, because MessagePack has no room for an id of twenty digits.
encode = msgspec.json.Encoder().encode
decode_for_owner = msgspec.json.Decoder(list[ToOwner]).decode
decode_for_worker = msgspec.json.Decoder(list[ToWorker]).decode

Deliver = Callable[[list[ToOwner]], None]
Post = Callable[[ToOwner | Fetched], None]


class Crew(Protocol):
    """Every lease sent comes back as an outcome or in a Gone. Sending never waits."""

    async def run(self, deliver: Deliver) -> None:
        """Until it is cancelled. An empty delivery says that the nodes have changed."""

    def shares(self) -> int:
        """How many times the job's concurrency it can take now."""

    def nodes(self) -> list[Node]: ...

    def send(self, leases: list[Lease]) -> None: ...

    def recall(self, tokens: list[int]) -> None:
        """Take back those that are still waiting for a worker."""

    def announce(self, news: Facts | Seen) -> None:
        """Facts reach later workers too."""

    def reply(self, node: str, grant: Grant) -> None: ...


class Hand(Protocol):
    """A worker, as its transport sees it."""

    def receive(self, messages: list[ToWorker]) -> None: ...

    async def close(self) -> None: ...


def ended_lease(message: ToOwner | Fetched) -> int | None:
    """The token of the lease that a worker is done with, if this message says so."""
    if isinstance(message, Fetched):
        return message.lease.token
    is_final = isinstance(message, Outcome) and not isinstance(message, (Started, Answered))
    return message.token if is_final and isinstance(message, Outcome) else None


class Speedometer:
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
