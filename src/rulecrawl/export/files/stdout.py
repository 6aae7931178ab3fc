"""This exporter prints records to standard output, and notices a reader that gave up."""

import os
import select
import stat
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from rulecrawl.export.exporter import ExportReport
from rulecrawl.export.files.file_exporters import JournaledExporter
from rulecrawl.export.files.lines import write_lines
from rulecrawl.export.selection import Selection, encode
from rulecrawl.export.unique_names import UniqueNames
from rulecrawl.store.store import Store

# A reader may wait for us to end before it reads, so we cannot wait for it without end.
_PATIENCE = 2.0


class StdoutExporter(JournaledExporter):
    """This prints JSON Lines. If there are several tables, each record says which it is from."""

    def exists(self) -> bool:
        return False

    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        for selection in self.selections(store, tables):
            lines = _labelled(selection) if len(tables) > 1 else selection.lines()
            write_lines(sys.stdout.buffer, lines)
        sys.stdout.buffer.flush()

    def mark_written(self, store: Store, tables: list[str]) -> None:
        # Standard output is no one place: a plain export to it is not the pipeline that waits.
        if self.options.changed and not is_abandoned(sys.stdout.buffer):
            super().mark_written(store, tables)


def _labelled(selection: Selection) -> Iterator[list[bytes]]:
    label = encode({UniqueNames(selection.columns).claim("_table"): selection.table})[:-1]
    start = label + b"," if selection.columns else label
    return ([start + line[1:] for line in lines] for lines in selection.lines())


def is_abandoned(file: BinaryIO) -> bool:
    """Whether the reader closed the pipe and left some of it unread.

    A short export fits in the pipe's buffer, so writing it succeeds even if the reader fails.
    Only Linux lets the writer see what is left.
    """
    if sys.platform == "linux":
        import fcntl
        import termios

        with suppress(OSError):
            if stat.S_ISFIFO(os.fstat(file.fileno()).st_mode):
                closing = select.poll()
                closing.register(file, select.POLLERR)
                deadline, is_closed = time.monotonic() + _PATIENCE, False
                while any(fcntl.ioctl(file, termios.FIONREAD, bytes(4))):
                    if is_closed or time.monotonic() > deadline:
                        return is_closed
                    is_closed = bool(closing.poll(5))
    return False
