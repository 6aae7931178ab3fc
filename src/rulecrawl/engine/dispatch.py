"""The owner's dealings with workers in other processes."""

from collections.abc import Callable
from typing import Protocol

from rulecrawl.engine.witness import mark_of
from rulecrawl.fleet.crew import Crew
from rulecrawl.frontier.frontier import Claim, Frontier
from rulecrawl.job.job import Job
from rulecrawl.model.errors import Halt
from rulecrawl.model.messages import Added, Ask, Facts, Gone, Grant, Halted, Node, Seen, ToOwner
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import AnyOutcome, Failed, Lease, Lost, Outcome

ANY_NODE = ""


class Desk(Protocol):
    """Where messages from workers are dealt with."""

    def report(self, outcome: AnyOutcome) -> None: ...

    def ask_permit(self, url: str, grant: Callable[[Lease | Failed], None]) -> None: ...

    def add(self, mission: Mission) -> None: ...

    def stop_for(self, error: BaseException) -> None: ...

    def wake(self) -> None: ...


class Dispatcher:
    """With `suspects`, the crew gets only the pages with those marks, until one kills a worker."""

    def __init__(
        self, job: Job, crew: Crew, frontier: Frontier, desk: Desk, suspects: set[int] | None = None
    ) -> None:
        self._job = job
        self._crew = crew
        self._frontier = frontier
        self._desk = desk
        self._suspects = suspects
        self._gone: set[str] = set()
        self._epoch = 0
        self._facts = 0
        self._told_origins: set[str] = set()
        self._told_hosts: set[str] = set()
        self._told: tuple[int, ...] = ()
        if suspects is None:
            frontier.intake.news = {}

    async def run(self) -> None:
        await self._crew.run(self._deliver)

    def capacity(self) -> int:
        """A concurrency of 1 asks for an exact order, so it stays 1 however many workers join."""
        each, shares = self._job.spec.fetch.concurrency, self._crew.shares()
        return min(shares, 1) if each == 1 else each * shares

    def nodes(self) -> list[Node]:
        return self._crew.nodes() if self._suspects is None else []

    def send(self, leases: list[Lease]) -> list[Lease]:
        """Gives back those that are the owner's own to do."""
        self._tell_news()
        own, sent = [], []
        claims, suspects = self._frontier.claims, self._suspects
        for lease in leases:
            if lease.mission.kind == "file" or (suspects and mark_of(lease) not in suspects):
                own.append(lease)
            else:
                lease.facts, claims[lease.token].node = self._facts, ANY_NODE
                sent.append(lease)
        if sent:
            self._crew.send(sent)
        return own

    def _tell_news(self) -> None:
        job, frontier = self._job, self._frontier
        origins, hosts = job.scope.named_origins, job.scope.named_hosts
        state = len(origins), len(hosts), len(job.logins), job.secrets.version
        if state != self._told:
            self._told, self._facts = state, self._facts + 1
            new = list(origins - self._told_origins), list(hosts - self._told_hosts)
            self._told_origins.update(new[0])
            self._told_hosts.update(new[1])
            logins = dict(job.logins), job.secrets.login_values()
            self._crew.announce(Facts(self._facts, *new, *logins))
        if frontier.intake.news:
            self._crew.announce(Seen(frontier.intake.news))
            frontier.intake.news = {}
        if frontier.paused:
            paused, frontier.paused = set(frontier.paused), []
            self._crew.recall([t for t, claim in frontier.claims.items() if claim.host in paused])

    def _deliver(self, messages: list[ToOwner]) -> None:
        desk = self._desk
        for message in messages:
            if isinstance(message, Outcome):
                desk.report(message)
            elif isinstance(message, Gone):
                self._take_back(message)
            elif isinstance(message, Ask):
                self._ask(message)
            elif isinstance(message, Added):
                desk.add(message.mission)
            elif isinstance(message, Halted):
                desk.stop_for(Halt(message.why))
        if not messages:
            desk.wake()

    def _ask(self, ask: Ask) -> None:
        epoch = self._epoch

        def grant(permit: Lease | Failed) -> None:
            if epoch != self._epoch or ask.node in self._gone:
                self._desk.report(Lost(token=permit.token))
                return
            if isinstance(permit, Lease):
                self._frontier.claims[permit.token].node = ask.node
            self._crew.reply(ask.node, Grant(ask.number, permit))

        self._desk.ask_permit(ask.url, grant)

    def _take_back(self, gone: Gone) -> None:
        def is_lost(claim: Claim) -> bool:
            if gone.node is None:
                return claim.node is not None
            return gone.node != ANY_NODE and claim.node == gone.node

        if gone.node is None:
            self._epoch += 1
        else:
            self._gone.add(gone.node)
        if gone.died and self._suspects is not None:
            self._suspects, self._frontier.intake.news = None, {}
        others = [token for token, claim in self._frontier.claims.items() if is_lost(claim)]
        for token in [*gone.tokens, *others]:
            self._desk.report(Lost(gone.died, token=token))
        self._desk.wake()
