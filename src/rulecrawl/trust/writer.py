"""Stores a page that is believed: its rows, its links and its counts, with the record hooks."""

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Final

from rulecrawl.job.roles import NO_ROLE, PageRole
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Problem
from rulecrawl.store.results.merging import Touched
from rulecrawl.store.results.rows import NewRows, StoredRow, keys_of
from rulecrawl.store.staging import ReadPage
from rulecrawl.store.store import Store

# Told what has changed, and on which page. It gives any downloads that follow, or raises Fail.
RecordHooks = Callable[[list[Touched], str], list[Mission]]


class PageWriter:
    """Writes a page's rows, whether it commits at once or was staged first."""

    def __init__(
        self, store: Store, roles: Mapping[str, PageRole], hooks: RecordHooks | None
    ) -> None:
        self._store = store
        self._roles = roles
        self.hooks: Final = hooks
        self.rows = sum(stat.total for stat in store.stats.all() if stat.kind == "rows")
        # The turns whose rows have been stored since this list was last taken.
        self._turns: list[int] = []

    def take_turns(self) -> list[int]:
        turns, self._turns = self._turns, []
        return turns

    def rows_of(self, answer: ReadPage) -> NewRows:
        batches, store = answer.done.batches, self._store
        keys = keys_of(batches, answer.mission, answer.tag)
        if answer.fetched_at is not None:
            return NewRows(answer.mission, answer.turn, batches, keys, answer.fetched_at)
        fetched_in = store.missions.fetched_in(answer.tag)
        is_old = 0 < fetched_in < store.meta.current.last_fetching
        return NewRows(
            answer.mission, answer.turn, batches, keys, None, fetched_in * is_old or None
        )

    def write(self, new: NewRows, replaced: list[StoredRow], url: str) -> list[Mission]:
        """Gives the downloads that hooks ask for. Raises Fail, with nothing kept, if one does."""
        rows = self._store.rows
        if self.hooks is None and not replaced:
            rows.add(new)
            return []
        with self.transaction():
            rows.delete(replaced)
            return self.tell(rows.add(new), url)

    def transaction(self) -> AbstractContextManager[None]:
        """If a hook raises Fail inside, nothing that was written there is kept."""
        return self._store.all_or_nothing() if self.hooks else nullcontext()

    def tell(self, touched: list[Touched], url: str) -> list[Mission]:
        return self.hooks(touched, url) if self.hooks and touched else []

    def note_links(self, answer: ReadPage) -> None:
        """Call this once they are queued."""
        pages = None if answer.is_sitemap else self._roles.get(answer.page, NO_ROLE).lists
        if answer.done.edges and pages != ():
            self._store.provenance.add_links(answer.mission, answer.done.edges, pages)

    def finish(self, answer: ReadPage, *, is_counted: bool = True) -> None:
        """Call this once its rows are stored."""
        done, fetched = answer.done, answer.fetched_at
        # These stay due, whatever `revisit` says of their page type.
        if answer.is_sitemap or (
            not done.batches and any(note.problem is Problem.REQUIRED for note in done.notes)
        ):
            fetched = None
        turn = None if answer.is_target else answer.turn
        facts = done.status, done.notes, done.findings.links if done.findings else 0
        is_new = answer.fetched_at is not None
        self._store.missions.finish_reading(answer.mission, turn, *facts, fetched, is_new)
        if is_counted or done.batches:
            page = "(sitemap)" if answer.is_sitemap else answer.page
            self._store.stats.count(page, answer.url, done)
        if done.batches:
            self.rows += sum([len(batch.rows) for batch in done.batches])
            self._turns.append(answer.turn)
