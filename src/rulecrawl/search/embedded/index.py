"""This module searches a crawl folder, with an index that looks after itself."""

import heapq
import os
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from rulecrawl.job.spec import SearchSpec
from rulecrawl.search.choosing import check_page, choose_tables
from rulecrawl.search.embedded import sync
from rulecrawl.search.embedded.table_index import TableIndex
from rulecrawl.search.hits import Hit, needed, ranked
from rulecrawl.search.layout import layout_of
from rulecrawl.search.query import parse
from rulecrawl.search.suggestions import Prefix, Suggestion
from rulecrawl.store import folder as folders
from rulecrawl.store.store import Store

__all__ = ["Hit", "Index", "Suggestion"]

Answer = TypeVar("Answer")


class Index:
    """This searches one crawl folder, and builds or updates the index as it goes.

    It owns the open index of each table. `Crawler`, the `search` command and the studio call it.
    Every hit is read from the store, so the index can be deleted at any time and is then rebuilt.

    Keep one for as long as you search: it holds its files open. Threads may share it.
    """

    def __init__(
        self, folder: str | os.PathLike[str], settings: Mapping[str, SearchSpec] | None = None
    ) -> None:
        self._folder = Path(folder)
        self._files = self._folder / folders.SEARCH_INDEX
        self._settings = settings or {}
        self._open: dict[tuple[str, str], TableIndex] = {}
        self._local = threading.local()

    def search(
        self,
        query: str,
        *,
        table: str | None = None,
        limit: int = 10,
        offset: int = 0,
        catch_up: bool = True,
    ) -> list[Hit]:
        def answer(store: Store, tables: list[TableIndex]) -> list[Hit]:
            parsed = parse(query, [name for one in tables for name in one.layout.columns])
            count = needed(parsed, offset + limit)
            found = [one.matches(parsed, count, store.records) for one in tables]
            return ranked(heapq.merge(*found, key=lambda m: -m.score), parsed, offset, limit)

        check_page(limit, offset)
        return self._ask(answer, table, catch_up)

    def suggest(
        self, prefix: str, *, table: str | None = None, limit: int = 10, catch_up: bool = True
    ) -> list[Suggestion]:
        def answer(_: Store, tables: list[TableIndex]) -> list[Suggestion]:
            typed = Prefix(prefix)
            fields = [(w, one, name) for one in tables for name, w in one.layout.suggest.items()]
            best: list[Suggestion] = []
            for weight, one, name in sorted(fields, key=lambda field: -field[0]):
                if typed.units and (len(best) < limit or weight == best[-1].weight):
                    best = typed.best([*best, *one.completions(name, typed, limit)], limit)
            return best

        check_page(limit, 0)
        return self._ask(answer, table, catch_up)

    def catch_up(self) -> None:
        """Index whatever the store has committed since the last time."""
        self._ask(lambda *_: None, None, True)

    def _ask(
        self, answer: Callable[[Store, list[TableIndex]], Answer], table: str | None, catch_up: bool
    ) -> Answer:
        with self._snapshot() as store:
            names = choose_tables(store.meta.folder.columns, table)
            tables = [self._table(store, name, catch_up) for name in names]
            try:
                with sync.tantivy_errors(self._files):
                    return answer(store, tables)
            except sync.IndexDamaged:
                tables = [self._reopen(name, afresh=True) for name in names]
            with sync.tantivy_errors(self._files):
                return answer(store, tables)

    def _table(self, store: Store, name: str, catch_up: bool) -> TableIndex:
        table = self._open.get((store.meta.folder.crawl_id, name))
        if table and not catch_up:
            return table
        is_current = table and table.change >= store.meta.folder.last_change
        if table and is_current and table.layout.columns == store.meta.folder.columns[name]:
            return table
        return self._reopen(name)

    def _reopen(self, name: str, *, afresh: bool = False) -> TableIndex:
        from filelock import FileLock

        folder = self._files / sync.name_of(name)
        with sync.tantivy_errors(self._files):
            self._files.mkdir(mode=0o700, exist_ok=True)
            # The store is read under the lock, so it is never older than another process's index.
            with FileLock(f"{folder}.lock"), Store.read(self._folder) as store:
                crawl = store.meta.folder.crawl_id
                choose_tables(store.meta.folder.columns, name)
                layout = layout_of(store.meta, name, self._settings)
                opened = sync.caught_up(folder, store, name, layout, afresh=afresh)
                table = TableIndex(name, layout, *opened)
        kept = {key: one for key, one in self._open.items() if key[0] == crawl}
        self._open = kept | {(crawl, name): table}
        return table

    @contextmanager
    def _snapshot(self) -> Iterator[Store]:
        """Opening the store costs more than a search, so each thread keeps a connection."""
        local = self._local
        try:
            inode = os.stat(os.path.join(self._folder, folders.DATABASE)).st_ino
        except OSError:
            inode = None
        with folders.store_errors(self._folder):
            # --fresh makes another file.
            if inode is None or getattr(local, "inode", None) != inode:
                local.db = folders.open_for_reading(self._folder)
                local.inode, local.version = inode, None
            version = local.db.execute("PRAGMA data_version").fetchone()
            try:
                if version == local.version:
                    local.db.execute("BEGIN")
                else:
                    local.store, local.version = Store(self._folder, local.db), version
                yield local.store
            finally:
                local.db.rollback()
