"""What happens when the queue runs dry: second looks, the judgement, and the next phase."""

import time
from collections.abc import Collection, Mapping

from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.job.roles import PageRole
from rulecrawl.model.holds import Hold
from rulecrawl.store.store import Store
from rulecrawl.trust.settlement import Settlement
from rulecrawl.trust.writer import PageWriter


class Phases:
    """Ends phases and the pass. None ends before the losses that it has brought are judged."""

    def __init__(
        self,
        job: Job,
        roles: Mapping[str, PageRole],
        store: Store,
        frontier: Frontier,
        writer: PageWriter,
    ) -> None:
        self._job = job
        self._roles = roles
        self._store = store
        self._frontier = frontier
        self._writer = writer

    def end_phase(self, accepted: Collection[Hold], *, is_open: bool) -> bool:
        """Call this when nothing is queued or in flight. Says whether more has been queued.

        A crawl that `is_open` may still be given the pages that it has not reached. `accepted` are
        the reasons for holding data that the user has overruled.
        """
        store, meta = self._store, self._store.meta
        kept = {name for name, role in self._roles.items() if role.keeps}
        if self._frontier.look_again(kept):
            return True
        following = store.missions.next_phase()
        is_last = following is None and not is_open
        if is_last or following is not None or not store.staging.is_empty():
            tables = set(meta.folder.columns) if is_last else self._finished_tables(is_open)
            if self._settle(tables, accepted, is_last=is_last):
                return True
        if is_last:
            meta.current.ended_at, meta.current.last_ended = time.time(), meta.current.pass_number
        if following is None:
            return False
        meta.current.phase = max(following, meta.current.phase)
        self._frontier.open_phase()
        return True

    def _settle(self, tables: set[str], accepted: Collection[Hold], *, is_last: bool) -> bool:
        """Says whether record hooks have asked for more files."""
        frontier, queued = self._frontier, self._frontier.queued
        settlement = Settlement(self._store, self._roles, self._writer, tables, accepted)
        settlement.run(self._job.spec.checks.min_rows, is_last=is_last)
        for files, referrer in settlement.requests:
            frontier.intake.offer_files(files, 0, referrer, self._store.meta.current.phase)
        return frontier.queued > queued

    def _finished_tables(self, is_open: bool) -> set[str]:
        """Those that no later phase gives rows to, or gave any last time."""
        meta = self._store.meta
        if is_open or self._job.spec.checks.min_rows or meta.current.pass_number == 1:
            return set()
        later = [name for name, page in self._job.pages.items() if page.phase > meta.current.phase]
        tables = set(meta.folder.columns).difference(
            self._store.provenance.tables_of_later_phases()
        )
        return tables.difference(*(meta.job.fields.get(name, ()) for name in later))
