"""Sends each lease to a worker pool, and passes on to the owner what comes back."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Protocol

from rulecrawl.cluster.local import LOCAL, LocalPool
from rulecrawl.cluster.messages import (
    Added,
    Gone,
    Halted,
    Permit,
    PermitRequest,
    SeenDelta,
    ToOwner,
)
from rulecrawl.cluster.worker import Post, Worker
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.access import PolicyUpdate
from rulecrawl.job.job import Job
from rulecrawl.model.errors import Halt
from rulecrawl.model.events import Event, Lost
from rulecrawl.model.mission import Mission
from rulecrawl.model.nodes import Node
from rulecrawl.model.outcome import AnyOutcome, Failed, Lease, LeaseMessage, Outcome
from rulecrawl.worker.handover import Fetched

if TYPE_CHECKING:
    from rulecrawl.cluster.pool import WorkerPool

# Stands for whichever worker of a pool takes a lease.
ANY_NODE = ""


class EventSink(Protocol):
    """The owner, as the dispatcher sees it."""

    def report(self, message: AnyOutcome | Event) -> None: ...

    def ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None: ...

    def add(self, mission: Mission) -> None: ...

    def stop_for(self, error: BaseException) -> None: ...

    def wake(self) -> None: ...


class Dispatcher:
    """Owns a run's pools: the local one, and maybe one of forks or on Redis. The owner calls it.

    Every lease that it is given comes back to the sink once, as an outcome or as Lost. With
    `only`, the other pool gets just the leases that pass that test, until one kills a worker.
    """

    def __init__(
        self,
        job: Job,
        frontier: Frontier,
        sink: EventSink,
        make_local: Callable[[str, Post], Worker],
        remote: "WorkerPool | None" = None,
        only: Callable[[Lease], bool] | None = None,
    ) -> None:
        self._job = job
        self._frontier = frontier
        self._sink = sink
        worker = make_local(LOCAL, self._receive)
        assert worker.client is not None
        # For the owner's own sub-requests.
        self.client = worker.client
        self._local = LocalPool(worker)
        self._remote = remote
        self._only = only
        # By token: the node in another process that has the lease.
        self._holders: dict[int, str] = {}
        self._gone: set[str] = set()
        self._epoch = 0
        self._policy: PolicyUpdate | None = None
        if remote and not only:
            frontier.intake.share_seen()

    async def run(self) -> None:
        """Until it is cancelled."""
        await (self._remote or self._local).run(self._deliver)

    async def close(self) -> None:
        await self._local.close()

    def capacity(self) -> int:
        """A concurrency of 1 asks for an exact order, so it stays 1 however many workers join."""
        each, shares = self._job.spec.fetch.concurrency, (self._remote or self._local).shares()
        return min(shares, 1) if each == 1 else each * shares

    def nodes(self) -> list[Node]:
        return self._remote.nodes() if self._remote and not self._only else []

    def send(self, leases: list[Lease]) -> None:
        if remote := self._remote:
            version, only = self._announce(remote), self._only
            # Files are written to the owner's disk.
            away = [one for one in leases if one.mission.kind != "file" and (not only or only(one))]
            for lease in away:
                lease.policy_version, self._holders[lease.token] = version, ANY_NODE
            if away:
                remote.send(away)
            leases = [lease for lease in leases if lease.token not in self._holders]
        self._local.send(leases)

    def _announce(self, pool: "WorkerPool") -> int:
        """Tell the workers what has changed. Gives the policy version that they need now."""
        access = self._job.access
        if self._policy is None or self._policy.version != access.version:
            self._policy = access.update_since(self._policy)
            pool.announce(self._policy)
        if seen := self._frontier.intake.take_seen():
            pool.announce(SeenDelta(seen))
        if tokens := self._frontier.take_paused():
            pool.recall(tokens)
        return access.version

    def _deliver(self, messages: list[ToOwner]) -> None:
        for message in messages:
            if isinstance(message, Outcome):
                self._holders.pop(message.token, None)
            self._receive(message)
        if not messages:
            self._sink.wake()

    def _receive(self, message: ToOwner | Fetched) -> None:
        if isinstance(message, LeaseMessage):
            self._sink.report(message)
        elif isinstance(message, Gone):
            self._take_back(message)
        elif isinstance(message, PermitRequest):
            self._ask_permit(message)
        elif isinstance(message, Added):
            self._sink.add(message.mission)
        elif isinstance(message, Halted):
            self._sink.stop_for(Halt(message.why))

    def _ask_permit(self, request: PermitRequest) -> None:
        epoch, node = self._epoch, request.node

        def grant(lease: Lease | Failed) -> None:
            if node == LOCAL or self._remote is None:
                self._local.reply(node, Permit(request.number, lease))
            elif epoch != self._epoch or node in self._gone:
                self._sink.report(Lost(token=lease.token))
            else:
                if isinstance(lease, Lease):
                    self._holders[lease.token] = node
                self._remote.reply(node, Permit(request.number, lease))

        self._sink.ask_permit(request.url, grant)

    def _take_back(self, gone: Gone) -> None:
        if gone.node is None:
            self._epoch += 1
            others = list(self._holders)
        else:
            self._gone.add(gone.node)
            others = [t for t, node in self._holders.items() if node == gone.node != ANY_NODE]
        if gone.died and self._only:
            self._only = None
            self._frontier.intake.share_seen()
        for token in [*gone.tokens, *others]:
            self._holders.pop(token, None)
            self._sink.report(Lost(gone.died, token=token))
        self._sink.wake()
