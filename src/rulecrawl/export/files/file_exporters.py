"""These are the parts that exporters to files share: path checks, and the marks of --changed."""

import glob
import os
from pathlib import Path

from rulecrawl.export import journal
from rulecrawl.export.exporter import Exporter, ExportOptions
from rulecrawl.export.replacing import is_special
from rulecrawl.export.selection import Selection
from rulecrawl.model.errors import StoreError, UsageError
from rulecrawl.store.folder import DATABASE, LOCK
from rulecrawl.store.store import Store


class PathExporter(Exporter):
    """This is an exporter whose output is named by a path."""

    path: Path

    def __init__(self, options: ExportOptions) -> None:
        super().__init__(options)
        self.path = Path(os.path.expanduser(options.name))

    def check(self) -> None:
        path = self.path
        require_plain_file(path)
        self.check_format()
        real = path.resolve()
        if real.name in (DATABASE, journal.JOURNAL) and (real.parent / LOCK).exists():
            raise UsageError(f"{path} belongs to a crawl folder. Choose another file.")
        nearest = next(filter(os.path.exists, path.absolute().parents))
        if not nearest.is_dir() or not os.access(nearest, os.W_OK):
            raise UsageError(f"{path}: {nearest} is not a folder that you can write in")

    def check_format(self) -> None:
        """Raise an error if this format lacks something, such as its library."""

    def exists(self) -> bool:
        of_tables = f"{glob.escape(self.path.stem)}.*{self.path.suffix}"
        return self.path.exists() or any(self.path.parent.glob(of_tables))


class JournaledExporter(Exporter):
    """This is an exporter whose output cannot say what it has had, so the journal does."""

    def selections(self, store: Store, tables: list[str]) -> list[Selection]:
        """Return what to write of each table. With --changed, that is what is new since."""
        changed = self.options.changed
        marks = [journal.last_written(store, self.path, t) if changed else 0 for t in tables]
        return [self.select(store, *pair) for pair in zip(tables, marks, strict=True)]

    def mark_written(self, store: Store, tables: list[str]) -> None:
        try:
            journal.mark_written(store, self.path, tables)
        except StoreError:
            # A read-only crawl folder can still be exported. An old mark loses nothing.
            if self.options.changed:
                raise


class FileExporter(PathExporter, JournaledExporter):
    """This is an exporter that replaces whole files."""


def require_plain_file(path: Path) -> None:
    """Refuse a folder, a pipe or a device."""
    if os.path.isdir(path):
        raise UsageError(f"{path} is a folder")
    if is_special(path):
        raise UsageError(f"{path} is a pipe or a device. To write to one, use: -o - > {path}")
