"""This module serves what a crawl got, as pages of records and as files to download."""

import re
import secrets
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import quote

import msgspec
from msgspec import Meta

from rulecrawl.export.targets import Target
from rulecrawl.job.job_file import read_data
from rulecrawl.job.spec import JobSpec
from rulecrawl.job.validation import validate
from rulecrawl.search.embedded.index import Index
from rulecrawl.store.results.browsing import TableBrowser
from rulecrawl.store.store import Store
from rulecrawl.studio.jobs_folder import JobsFolder
from rulecrawl.studio.refusals import Refused

PAGE_SIZE = 50
SUGGESTIONS = 8
_DOWNLOADED = re.compile(r"[0-9a-f]{24}\.[a-z0-9]+").fullmatch


class RecordsQuery(msgspec.Struct, forbid_unknown_fields=True):
    """This is the app's request for one page of a table's records."""

    table: str | None = None
    offset: Annotated[int, Meta(ge=0, le=1 << 40)] = 0
    sort: str | None = None
    descending: bool = False
    search: str = ""


class Export(msgspec.Struct, forbid_unknown_fields=True):
    format: Literal["xlsx", "csv", "json"]
    table: str


class ResultViewer:
    """This pages through, searches and exports a crawl's records for the app.

    It owns the temporary export files and the search index last used, and `Studio` calls it. It
    opens the store only to read, so the crawl may be running.
    """

    def __init__(self, folder: JobsFolder, sign: Callable[[str], str]) -> None:
        self._folder = folder
        self._sign = sign
        self._browser = TableBrowser()
        self._scratch = tempfile.TemporaryDirectory(prefix="rulecrawl-studio-")
        self._exports: dict[str, Path] = {}
        self._latest: tuple[Path, Any, Index] | None = None

    def close(self) -> None:
        self._scratch.cleanup()

    def window(self, name: str, query: RecordsQuery) -> dict[str, Any]:
        with Store.read(self._folder.crawl_folder(name)) as store:
            tables = self._browser.counts(store)
            if not tables:
                return {"tables": {}, "table": None, "columns": [], "rows": [], "total": 0}
            table = query.table if query.table in tables else max(tables, key=tables.__getitem__)
            assert table is not None
            columns, marks = store.meta.folder.columns[table], None
            if query.search.strip():
                # One more than is shown tells whether there is a next page.
                hits = self._index(name).search(
                    query.search, table=table, limit=PAGE_SIZE + 1, offset=query.offset
                )
                records = [hit.record for hit in hits[:PAGE_SIZE]]
                marks = [[hit.highlights.get(column) for column in columns] for hit in hits]
                total = None if len(hits) > PAGE_SIZE else query.offset + len(hits)
            else:
                records, total = self._browser.window(
                    store, table, query.offset, PAGE_SIZE, query.sort, descending=query.descending
                )
            rows = [[record.get(column) for column in columns] for record in records]
            files = self._links(name, rows, store.files.folder)
        found = {"rows": rows, "total": total, "marks": marks, "files": files}
        return {"tables": tables, "table": table, "columns": columns, "size": PAGE_SIZE, **found}

    def suggest(self, name: str, query: RecordsQuery) -> list[str]:
        found = self._index(name).suggest(query.search, table=query.table, limit=SUGGESTIONS)
        return [suggestion.text for suggestion in found]

    def export(self, name: str, export: Export) -> str:
        """Writes the file, and gives a ticket that fetches it once."""
        ticket = secrets.token_urlsafe(18)
        with Store.read(self._folder.crawl_folder(name)) as store:
            path = Path(self._scratch.name, ticket, f"{Path(name).stem}.{export.format}")
            # A workbook has room for every table.
            Target(path, None if export.format == "xlsx" else export.table).write(store)
        self._exports[ticket] = path
        return ticket

    def collect(self, ticket: str) -> Path:
        if ticket not in self._exports:
            raise Refused("stale", "That download has been used. Ask for it again.", status=404)
        return self._exports.pop(ticket)

    @staticmethod
    def discard(export: Path) -> None:
        shutil.rmtree(export.parent, ignore_errors=True)

    def file(self, name: str, file: str) -> Path:
        with Store.read(self._folder.crawl_folder(name)) as store:
            return self._folder.inside(store.files.folder / file)

    def _index(self, name: str) -> Index:
        """The latest one stays open, as the next keystroke will want it."""
        folder = self._folder.crawl_folder(name)
        settings = validate(read_data(self._folder.path(name)), JobSpec).search
        latest = self._latest
        if latest is None or latest[:2] != (folder, settings):
            self._latest = latest = folder, settings, Index(folder, settings)
        return latest[2]

    def _links(self, name: str, value: Any, files: Path) -> dict[str, str]:
        """An address for each downloaded file among the values, by its path."""
        if isinstance(value, (list, dict)):
            items = value.values() if isinstance(value, dict) else value
            return {k: v for item in items for k, v in self._links(name, item, files).items()}
        if isinstance(value, str) and value.startswith(prefix := str(files)):
            file = value[len(prefix) + 1 :]
            if _DOWNLOADED(file):
                return {value: f"/file/{self._sign(f'{name}/{file}')}/{quote(name)}/{file}"}
        return {}
