"""Where an export goes: the one entry point for files, standard output, databases and servers."""

import glob
import os
import re
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractContextManager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rulecrawl.export import journal
from rulecrawl.export.files import stdout, table_files
from rulecrawl.export.replacing import is_special, replacing
from rulecrawl.export.selection import Selection
from rulecrawl.job.spec import JobSpec, SearchSpec, listed
from rulecrawl.model.errors import StoreError, UsageError, needs_extra, unknown
from rulecrawl.search.choosing import choose_tables
from rulecrawl.store.folder import DATABASE, LOCK
from rulecrawl.store.inheritance import Inheritance
from rulecrawl.store.store import Store

if TYPE_CHECKING:
    from rulecrawl.export.databases.database import Database

SQLITE = ".sqlite", ".sqlite3", ".db"
SUFFIXES = *table_files.WRITERS, ".xlsx", *SQLITE, ".md"
POSTGRESQL = "postgresql", "postgres"
SEARCH_SERVERS = "opensearch", "elasticsearch"

_URL = re.compile(r"([A-Za-z][\w+.:-]+)://?(.*)", re.DOTALL)


class Written(NamedTuple):
    table: str
    place: str
    records: int


class Target:
    """Checked when it is made, so that a mistake shows before the crawl and not after."""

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
        self._search: Mapping[str, SearchSpec] = {}
        self.written: list[Written] = []
        # Records that the target refused. The next export tries them again.
        self.rejected: list[str] = []
        # What else the user should know. None of it is a failure.
        self.notes: list[str] = []
        # It keeps records from before --fresh that `accept` would remove.
        self.is_holding = False
        self._name = self.place = os.fspath(name)
        self._everything, self._changed = everything, changed
        self._history, self._meta, self._field = history, meta, field
        self._path: Path | None = None
        if url := _URL.fullmatch(self._name):
            self._kind, self.place = url[1], _without_password(url[1], url[2])
        elif self._name == "-":
            self._kind = "-"
        else:
            self._path = Path(os.path.expanduser(name))
            self._kind = self._path.suffix.lower()
        if (self._kind == ".md") != (field is not None):
            example = "-o 'notes/*.md' --field text"
            raise UsageError(f"--field names the body of Markdown files, as in: {example}")
        if url:
            self._check_server()
        elif self._path:
            self._check_file(self._path)

    @property
    def is_search_server(self) -> bool:
        return self._kind in SEARCH_SERVERS

    def use_job(self, spec: JobSpec, path: Path | None) -> None:
        """Takes its search settings, and refuses to replace a file that it reads."""
        self._search = spec.search
        home = path.parent if path else Path()
        starts = listed(spec.start)
        lists = [s.for_ for s in starts if not isinstance(s, str) and isinstance(s.for_, str)]
        for source in [path, *(home / name for name in lists)]:
            with suppress(OSError):
                if source and self._path and self._path.samefile(source):
                    what = "the job file" if source is path else "a list that the job starts from"
                    raise UsageError(f"{self.place} is {what}. Choose another name for the output.")

    def _check_file(self, path: Path) -> None:
        if os.path.isdir(path):
            raise UsageError(f"{path} is a folder")
        if is_special(path):
            raise UsageError(f"{path} is a pipe or a device. To write to one, use: -o - > {path}")
        if self._kind not in SUFFIXES:
            raise UsageError(f"{path}: {unknown('file type', self._kind, SUFFIXES)}")
        if self._kind == ".md" and path.stem != "*":
            raise UsageError(f"{path}: Markdown is a file a record. Use 'DIR/*.md', in quotes.")
        if self._kind == ".parquet":
            require_extra(self.place, "pyarrow", "parquet")
        real = path.resolve()
        if real.name in (DATABASE, journal.JOURNAL) and (real.parent / LOCK).exists():
            raise UsageError(f"{path} belongs to a crawl folder. Choose another file.")
        nearest = next(filter(os.path.exists, path.absolute().parents))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise UsageError(f"{path}: {nearest} is not a folder that you can write in")

    def _check_server(self) -> None:
        if self._kind in POSTGRESQL:
            require_extra(self.place, "psycopg", "postgresql")
            from rulecrawl.export.databases import postgresql_driver

            postgresql_driver.check(self._name, self.place)
        elif not self.is_search_server:
            raise UsageError(
                unknown("kind of server", self._kind, (POSTGRESQL[0], *SEARCH_SERVERS))
            )
        elif self._history or self._meta:
            raise UsageError("a search server takes neither --history nor --meta")
        else:
            from rulecrawl.search.server import publishing

            publishing.check(self._name)

    def check(self, columns: Mapping[str, Collection[str]]) -> list[str]:
        """Gives the tables to write, of a crawl that has these columns in each."""
        tables = choose_tables(columns, self.table)
        if self._field is None or not tables:
            return tables
        if having := [table for table in tables if self._field in columns[table]]:
            return having
        fields = dict.fromkeys(field for table in tables for field in columns[table])
        raise UsageError(unknown("field", self._field, fields))

    def exists(self) -> bool:
        """Whether writing could replace an earlier export."""
        if self._path is None:
            return self._kind != "-"
        if self._kind == ".md":
            return self._path.parent.exists()
        of_tables = f"{glob.escape(self._path.stem)}.*{self._path.suffix}"
        return self._path.exists() or any(self._path.parent.glob(of_tables))

    def write(self, store: Store, then: Callable[[], None] = lambda: None) -> None:
        """`then` runs before files are noted as written, so a kill ahead of it loses no change."""
        self.written, self.rejected, self.notes, self.is_holding = [], [], [], False
        tables = self.check(store.meta.columns)
        is_database = self._kind in POSTGRESQL or self._kind in SQLITE
        if self.is_search_server:
            self._write_search_server(store, tables)
        elif is_database:
            self._write_database(store, tables)
        else:
            self._write_files(store, tables)
        then()
        if not (self.is_search_server or is_database):
            self._mark_written(store, tables)

    def _select(self, store: Store, table: str, since: int = 0) -> Selection:
        return Selection(store, table, self._everything, self._history, self._meta, since)

    def _write_files(self, store: Store, tables: list[str]) -> None:
        path = self._path
        marks = [journal.last_written(store, path, t) if self._changed else 0 for t in tables]
        selections = [self._select(store, *pair) for pair in zip(tables, marks, strict=True)]
        if path is None:
            table_files.print_tables(selections)
        elif self._kind == ".xlsx":
            from rulecrawl.export.files.xlsx import write_workbook

            with replacing(path) as file:
                counts, self.notes = write_workbook(file, selections)
            self.written = [Written(t, str(path), n) for t, n in zip(tables, counts, strict=True)]
        else:
            if not tables and self._field is None:
                # A crawl that made no table still gives a file that can be read.
                selections = [Selection(store, "")]
            places = table_files.places(path, [selection.table for selection in selections])
            for place, selection in zip(places, selections, strict=True):
                count = self._write_table(place, selection)
                self.written.append(Written(selection.table, str(place), count))

    def _write_table(self, place: Path, selection: Selection) -> int:
        if self._field is None:
            return table_files.write_table(place, selection)
        from rulecrawl.export.files.markdown import write_markdown

        return write_markdown(place.parent, selection, self._field, self._note_inherited)

    def _note_inherited(self, inheritance: Inheritance) -> None:
        self.is_holding |= inheritance.is_held
        if inheritance.note:
            self.notes.append(inheritance.note)

    def _mark_written(self, store: Store, tables: list[str]) -> None:
        # Standard output is no one place: a plain export to it is not the pipeline that waits.
        if self._path is None and (not self._changed or stdout.is_abandoned(sys.stdout.buffer)):
            return
        try:
            journal.mark_written(store, self._path, tables)
        except StoreError:
            # A read-only crawl folder can still be exported. An old mark loses nothing.
            if self._changed:
                raise

    def _write_database(self, store: Store, tables: list[str]) -> None:
        from rulecrawl.export.databases.mirror import mirror

        folder = journal.folder_id(store)
        with self._transaction() as db:
            outcomes = {table: mirror(db, self._select(store, table), folder) for table in tables}
        for table, (name, sent, removed, rejected, inheritance) in outcomes.items():
            self.written.append(Written(table, f"{self.place}, table {name}", sent))
            self.rejected += rejected
            self._note_inherited(inheritance)
            if removed:
                self.notes.append(f"{name}: removed {removed:,} that had left the crawl")

    def _transaction(self) -> "AbstractContextManager[Database]":
        if self._path is None:
            from rulecrawl.export.databases import postgresql_driver

            return postgresql_driver.transaction(self._name, self.place)
        from rulecrawl.export.databases import sqlite

        return sqlite.transaction(self._path)

    def _write_search_server(self, store: Store, tables: list[str]) -> None:
        from rulecrawl.search.server.publishing import export

        options = self._search, self._everything, self._note_inherited
        counts, self.rejected = export(self._name, store, tables, *options)
        self.written = [Written(table, self.place, count) for table, count in counts.items()]


def require_extra(what: str, module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise UsageError(f"{what}: {needs_extra(extra)}")


def _without_password(scheme: str, rest: str) -> str:
    login, _, address = rest.rpartition("@")
    if re.search(r"[@/]|\?.*=", login):
        # Read any other way, a part of the password would be sent out as a host name.
        raise UsageError("in a URL's user name or password, write @ as %40 and / as %2F")
    user = f"{login.partition(':')[0]}@" if login else ""
    return f"{scheme}://{user}{address.partition('?')[0]}"
