"""What a crawl has got so far. All of it only reads, and so works while the crawl runs."""

import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from rulecrawl.api.keywords import ExportFlags, FrameFlags
from rulecrawl.export.targets import Target
from rulecrawl.job.job import Job
from rulecrawl.search.choosing import choose_tables
from rulecrawl.store.report import Report, report
from rulecrawl.store.store import Store

if TYPE_CHECKING:
    from rulecrawl.search.embedded.index import Hit, Index, Suggestion
    from rulecrawl.search.server.server_index import ServerIndex

PathLike = str | os.PathLike[str]


class Results:
    """The half of a Crawler that reads its folder: status, records, exports and search."""

    def __init__(self, job: Job, folder: PathLike | None) -> None:
        self.job = job
        self._folder = None if folder is None else Path(folder).expanduser()
        self._indexes: dict[str | None, Index | ServerIndex] = {}

    @property
    def dir(self) -> Path:
        if self._folder is None:
            import shutil
            import tempfile
            import weakref

            self._folder = Path(tempfile.mkdtemp(suffix=".crawl"))
            weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)
        return self._folder

    def status(self) -> Report:
        with Store.read(self.dir) as store:
            return report(store)

    def records(self, table: str | None = None) -> Iterator[dict[str, Any]]:
        """The records of one table, or of every table in turn."""
        with Store.read(self.dir) as store:
            for name in choose_tables(store.meta.folder.columns, table):
                yield from store.records.values(name)

    def export(
        self, output: PathLike, *, table: str | None = None, **flags: Unpack[ExportFlags]
    ) -> Target:
        """The result says what was `written`, and what was `rejected`."""
        target = self._target(output, table, **flags)
        with Store.read(self.dir) as store:
            target.write(store)
        return target

    def to_arrow(self, table: str | None = None, **flags: Unpack[FrameFlags]) -> Any:
        from rulecrawl.export import frames

        return self._frame(frames.to_arrow, table, flags)

    def to_pandas(self, table: str | None = None, **flags: Unpack[FrameFlags]) -> Any:
        from rulecrawl.export import frames

        return self._frame(frames.to_pandas, table, flags)

    def to_polars(self, table: str | None = None, **flags: Unpack[FrameFlags]) -> Any:
        from rulecrawl.export import frames

        return self._frame(frames.to_polars, table, flags)

    def search(
        self,
        query: str,
        *,
        table: str | None = None,
        limit: int = 10,
        offset: int = 0,
        on: str | None = None,
    ) -> list["Hit"]:
        """`on` is the URL of a search server that the crawl was exported to."""
        return self._index(on).search(query, table=table, limit=limit, offset=offset)

    def suggest(
        self, prefix: str, *, table: str | None = None, limit: int = 10, on: str | None = None
    ) -> list["Suggestion"]:
        return self._index(on).suggest(prefix, table=table, limit=limit)

    def _index(self, server: str | None) -> "Index | ServerIndex":
        if server not in self._indexes:
            from rulecrawl.search.embedded import index
            from rulecrawl.search.server import server_index

            self._indexes[server] = (
                server_index.ServerIndex(server, self.dir)
                if server
                else index.Index(self.dir, self.job.spec.search)
            )
        return self._indexes[server]

    def _frame(self, make: Callable[..., Any], table: str | None, flags: FrameFlags) -> Any:
        with Store.read(self.dir) as store:
            return make(store, table, **flags)

    def _target(
        self, output: PathLike, table: str | None = None, **flags: Unpack[ExportFlags]
    ) -> Target:
        target = Target(output, table, **flags)
        target.use_job(self.job.spec, self.job.path)
        return target
