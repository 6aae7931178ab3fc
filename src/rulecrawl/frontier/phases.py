"""What happens when the queue runs dry: second looks, the judgement, and the next phase."""

import time
from collections.abc import Collection, Mapping

from rulecrawl.frontier.intake import Intake
from rulecrawl.frontier.ledger import Ledger
from rulecrawl.job.job import Job
from rulecrawl.job.roles import PageRole
from rulecrawl.model.holds import Hold
from rulecrawl.store.store import Store
from rulecrawl.trust.settlement import Settlement


class Phases:
    """No phase begins, and no pass ends, before the losses of the one before are judged."""

    def __init__(
        self, job: Job, roles: Mapping[str, PageRole], store: Store, intake: Intake, ledger: Ledger
    ) -> None:
        self._job = job
        self._roles = roles
        self._store = store
        self._intake = intake
        self._ledger = ledger
        # The reasons for holding data that `accept` overrules.
        self.waived: Collection[Hold] = ()

    def end_phase(self, *, is_open: bool) -> bool:
        """Call this when nothing is queued or in flight. Says whether more has been queued.

        A crawl that `is_open` may still be given the pages that it has not reached.
        """
        store, ledger, meta = self._store, self._ledger, self._store.meta
        kept = {name for name, role in self._roles.items() if role.keeps}
        if ledger.searches.release_all() or ledger.walks.look_again(kept):
            return True
        following = store.missions.next_phase()
        is_last = following is None and not is_open
        if is_last or following is not None or not store.staging.is_empty():
            tables = set(meta.columns) if is_last else self._finished_tables(is_open)
            if self._settle(tables, is_last=is_last):
                return True
        if is_last:
            meta.ended_at, meta.last_ended = time.time(), meta.pass_number
        if following is None:
            return False
        meta.phase = max(following, meta.phase)
        store.missions.release_phase()
        return True

    def _settle(self, tables: set[str], *, is_last: bool) -> bool:
        """Says whether record hooks have asked for more files."""
        readings, queued = self._ledger.readings, self._intake.queued
        settlement = Settlement(self._store, self._roles, readings.writer, tables, self.waived)
        settlement.run(self._job.spec.checks.min_rows, is_last=is_last)
        self._ledger.endings.failed += settlement.hook_failures
        for files, referrer in settlement.requests:
            readings.ask_for(files, 0, referrer, self._store.meta.phase)
        return self._intake.queued > queued

    def _finished_tables(self, is_open: bool) -> set[str]:
        """Those that no later phase gives rows to, or gave any last time."""
        meta = self._store.meta
        if is_open or self._job.spec.checks.min_rows or meta.pass_number == 1:
            return set()
        later = [name for name, page in self._job.pages.items() if page.phase > meta.phase]
        tables = set(meta.columns).difference(self._store.provenance.tables_of_later_phases())
        return tables.difference(*(meta.fields.get(name, ()) for name in later))
