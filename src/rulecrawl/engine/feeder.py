"""Hands the job's start missions to the frontier a batch at a time, however many there are."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.job.starts import Start
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Refusal
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.meta import Meta

BATCH = 1000
# While some hosts keep their missions waiting, others' may lie this far on in the list.
LONGEST_BACKLOG = 50_000


class Feeder:
    """Feeds start missions to the frontier in batches, so that a million-line CSV is never in
    memory. Its position is saved in the same transaction, so a resumed run goes on from there.
    """

    def __init__(self, job: Job, rules: Rules, frontier: Frontier, meta: Meta) -> None:
        self._rules = rules
        self._frontier = frontier
        self._meta = meta
        everything = ((start, values) for start in job.starts for values in start.values())
        self._rest: Iterator[tuple[Start, Any]] = islice(everything, meta.current.starts_fed, None)
        self._low_water = 0
        self._is_closed = False

    def close(self) -> None:
        self._is_closed = True

    def feed(self, *, is_idle: bool = False, has_room: bool = False) -> bool:
        """Says whether it fed any."""
        frontier, meta = self._frontier, self._meta
        is_spent = frontier.intake.is_over_budget and meta.current.starts_fed
        if self._is_closed or not meta.current.starts_left or is_spent:
            return False
        is_hungry = has_room and frontier.queued < LONGEST_BACKLOG
        if not (is_idle or is_hungry or frontier.started >= self._low_water):
            return False
        batch = [start.mission(values) for start, values in islice(self._rest, BATCH)]
        meta.current.starts_fed += len(batch)
        meta.current.starts_left = len(batch) == BATCH
        self._low_water = max(self._low_water + len(batch), frontier.started + len(batch) // 2)
        frontier.intake.start([self._rules.start(m) for m in batch if isinstance(m, Mission)])
        frontier.intake.refuse([m for m in batch if isinstance(m, Refusal)], 0, None)
        return True
