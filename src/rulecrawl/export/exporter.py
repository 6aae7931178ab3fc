"""This module defines what every exporter is given, what it must do, and what it reports."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import ClassVar, NamedTuple

from rulecrawl.export.selection import Selection
from rulecrawl.job.spec import SearchSpec
from rulecrawl.model.errors import UsageError, needs_extra
from rulecrawl.store.inheritance import Inheritance
from rulecrawl.store.store import Store


class Written(NamedTuple):
    """This says how many records of one table an export wrote, and where."""

    table: str
    place: str
    records: int


@dataclass(frozen=True)
class ExportOptions:
    """These are the user's choices for one output: its name and the flags of `export`."""

    # A path, a URL or "-", as it was given. A URL may hold a password.
    name: str
    # The name as messages show it, with no password.
    place: str
    everything: bool
    changed: bool
    history: bool
    meta: bool
    field: str | None


@dataclass
class ExportReport:
    """This collects what one export did. The exporter fills it in, and `Target` shows it."""

    written: list[Written] = field(default_factory=list)
    rejected: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    is_holding: bool = False

    def note_inherited(self, inheritance: Inheritance) -> None:
        """Record what became of the output's records from before --fresh."""
        self.is_holding |= inheritance.is_held
        if inheritance.note:
            self.notes.append(inheritance.note)


class Exporter(ABC):
    """An exporter writes a crawl's tables to one kind of output.

    It owns all that is particular to that kind. Only `Target` calls it: `check` once, before any
    crawl, and then `write` and `mark_written` for each export. It never changes the store.

    Every exporter's module is imported with the table in `catalog`, so it imports a slow or
    optional library inside the method that needs it.
    """

    # Whether it needs --field. No other exporter accepts that flag.
    takes_field: ClassVar[bool] = False
    is_search_server: ClassVar[bool] = False

    def __init__(self, options: ExportOptions) -> None:
        self.options = options
        # The file that the output names, if it names one.
        self.path: Path | None = None
        # The job's `search` key, by table.
        self.search: Mapping[str, SearchSpec] = {}

    def check(self) -> None:  # noqa: B027
        """Raise an error for whatever can already be seen to make `write` fail."""

    def exists(self) -> bool:
        """Say whether writing could replace an earlier export."""
        return True

    @abstractmethod
    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        """Write these tables, and add what happened to the report."""

    def mark_written(self, store: Store, tables: list[str]) -> None:  # noqa: B027
        """Save how far the export got. A database or a server keeps that itself, in `write`."""

    def select(self, store: Store, table: str, since: int = 0) -> Selection:
        """Return the records and columns of a table that the options ask for."""
        options = self.options
        return Selection(store, table, options.everything, options.history, options.meta, since)


def require_extra(what: str, module: str, extra: str) -> None:
    """Raise an error that names the extra to install, unless its module is there."""
    if find_spec(module) is None:
        raise UsageError(f"{what}: {needs_extra(extra)}")
