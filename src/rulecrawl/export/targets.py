"""This module is the one entry point for exports: to files, databases and search servers."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from pathlib import Path

from rulecrawl.export.exporter import Exporter, ExportOptions, ExportReport, Written
from rulecrawl.job.spec import JobSpec, listed
from rulecrawl.model.errors import UsageError, unknown
from rulecrawl.search.choosing import choose_tables
from rulecrawl.store.store import Store

__all__ = ["Target", "Written"]

_URL = re.compile(r"([A-Za-z][\w+.:-]+)://?(.*)", re.DOTALL)


class Target:
    """A target is one output that the user named, such as `books.csv` or a database URL.

    It owns the exporter that the name selects, and the report of the last export. The commands,
    `Crawler` and the studio make one and call `write`. It is checked when it is made, so that a
    mistake shows before the crawl and not after.
    """

    def __init__(
        self,
        name: str | os.PathLike[str],
        table: str | None = None,
        *,
        everything: bool = False,
        changed: bool = False,
        history: bool = False,
        meta: bool = False,
        field: str | None = None,
    ) -> None:
        self.table = table
        self.place = name = os.fspath(name)
        if url := _URL.fullmatch(name):
            self.place = _without_password(url[1], url[2])
        options = ExportOptions(name, self.place, everything, changed, history, meta, field)
        self._field = field
        self._report = ExportReport()
        self._exporter = _exporter_for(options, url[1] if url else None)
        self._exporter.check()

    @property
    def written(self) -> list[Written]:
        """These are the tables that the last export wrote."""
        return self._report.written

    @property
    def rejected(self) -> list[str]:
        """Each message names a record that the output refused. The next export tries it again."""
        return self._report.rejected

    @property
    def notes(self) -> list[str]:
        """These say what else the user should know. None of it is a failure."""
        return self._report.notes

    @property
    def is_holding(self) -> bool:
        """Whether the output keeps data from before --fresh that `accept` would remove."""
        return self._report.is_holding

    @property
    def is_search_server(self) -> bool:
        return self._exporter.is_search_server

    def use_job(self, spec: JobSpec, path: Path | None) -> None:
        """Take the job's search settings, and refuse to replace a file that the job reads."""
        self._exporter.search, output = spec.search, self._exporter.path
        home = path.parent if path else Path()
        starts = listed(spec.start)
        lists = [s.for_ for s in starts if not isinstance(s, str) and isinstance(s.for_, str)]
        for source in [path, *(home / name for name in lists)]:
            with suppress(OSError):
                if source and output and output.samefile(source):
                    what = "the job file" if source is path else "a list that the job starts from"
                    raise UsageError(f"{self.place} is {what}. Choose another name for the output.")

    def check(self, columns: Mapping[str, Collection[str]]) -> list[str]:
        """Return the tables to write, of a crawl that has these columns in each."""
        tables = choose_tables(columns, self.table)
        if self._field is None or not tables:
            return tables
        if having := [table for table in tables if self._field in columns[table]]:
            return having
        fields = dict.fromkeys(field for table in tables for field in columns[table])
        raise UsageError(unknown("field", self._field, fields))

    def exists(self) -> bool:
        """Say whether writing could replace an earlier export."""
        return self._exporter.exists()

    def write(self, store: Store, then: Callable[[], None] = lambda: None) -> None:
        """Export the store's records.

        `then` runs before files are noted as written, so a kill ahead of it loses no change.
        """
        self._report = ExportReport()
        tables = self.check(store.meta.folder.columns)
        self._exporter.write(store, tables, self._report)
        then()
        self._exporter.mark_written(store, tables)


def _exporter_for(options: ExportOptions, scheme: str | None) -> Exporter:
    """Look the output up in the table of exporters, by its URL's scheme or its file's suffix."""
    from rulecrawl.export.catalog import ALIASES, EXPORTERS, SCHEMES, SUFFIXES
    from rulecrawl.export.files.file_exporters import require_plain_file

    path = Path(os.path.expanduser(options.name))
    key = scheme or ("-" if options.name == "-" else path.suffix.lower())
    kind = EXPORTERS.get(ALIASES.get(key, key))
    if (kind is not None and kind.takes_field) != (options.field is not None):
        example = "-o 'notes/*.md' --field text"
        raise UsageError(f"--field names the body of Markdown files, as in: {example}")
    if kind is not None:
        return kind(options)
    if scheme:
        raise UsageError(unknown("kind of server", key, SCHEMES))
    require_plain_file(path)
    raise UsageError(f"{path}: {unknown('file type', key, SUFFIXES)}")


def _without_password(scheme: str, rest: str) -> str:
    login, _, address = rest.rpartition("@")
    if re.search(r"[@/]|\?.*=", login):
        # Read any other way, a part of the password would be sent out as a host name.
        raise UsageError("in a URL's user name or password, write @ as %40 and / as %2F")
    user = f"{login.partition(':')[0]}@" if login else ""
    return f"{scheme}://{user}{address.partition('?')[0]}"
