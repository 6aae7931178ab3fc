"""This module gives each table a file of its own, for the formats that hold only one."""

import re
from abc import abstractmethod
from collections.abc import Iterable
from typing import BinaryIO

from rulecrawl.export.exporter import ExportReport, Written
from rulecrawl.export.files.file_exporters import FileExporter
from rulecrawl.export.replacing import replacing
from rulecrawl.export.selection import Selection
from rulecrawl.export.unique_names import UniqueNames
from rulecrawl.store.store import Store


class TableFileExporter(FileExporter):
    """This writes one table to `out.csv`, and several to `out.TABLE.csv`.

    A format supplies only `write_table`. Each file is replaced whole or not at all.
    """

    @abstractmethod
    def write_table(self, file: BinaryIO, selection: Selection) -> int:
        """Stream the records into the file, and return how many there were."""

    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        # A crawl that made no table still gives a file that can be read.
        selections = self.selections(store, tables) or [Selection(store, "")]
        path, places = self.path, [self.path]
        if len(tables) > 1:
            places = [path.with_name(f"{path.stem}.{n}{path.suffix}") for n in file_names(tables)]
        for place, selection in zip(places, selections, strict=True):
            with replacing(place) as file:
                count = self.write_table(file, selection)
            report.written.append(Written(selection.table, str(place), count))


def file_names(tables: Iterable[str]) -> list[str]:
    """Return a name for each table that is safe, and distinct, on every file system."""
    names = UniqueNames(limit=120)
    escaped = (re.sub(r"[^\w -]", lambda match: f"%{ord(match[0]):02X}", t) for t in tables)
    return [names.claim(name) for name in escaped]
