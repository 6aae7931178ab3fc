"""The pool whose one worker runs in the owner's own process."""

import asyncio
from typing import TYPE_CHECKING

from rulecrawl.cluster.messages import Permit, SeenDelta
from rulecrawl.cluster.worker import Worker
from rulecrawl.job.access import PolicyUpdate
from rulecrawl.model.nodes import Node
from rulecrawl.model.outcome import Lease

if TYPE_CHECKING:
    from rulecrawl.cluster.pool import Deliver

LOCAL = "local"


class LocalPool:
    """Does every page by default. Beside another pool it does the downloads and the login."""

    def __init__(self, worker: Worker) -> None:
        self._worker = worker

    async def run(self, deliver: "Deliver") -> None:
        """Its worker was made to deliver directly, as it may be sent leases before this runs."""
        await asyncio.Event().wait()

    async def close(self) -> None:
        await self._worker.close()

    def shares(self) -> int:
        return 1

    def nodes(self) -> list[Node]:
        return []

    def send(self, leases: list[Lease]) -> None:
        self._worker.receive(leases)

    def recall(self, tokens: list[int]) -> None:
        """No lease waits: each goes straight to the worker."""

    def announce(self, news: PolicyUpdate | SeenDelta) -> None:
        """The worker has the owner's own policy and seen tags."""

    def reply(self, node: str, permit: Permit) -> None:
        self._worker.receive([permit])
