"""This module writes JSON Lines, for `.jsonl` files and for the commands that print records."""

import re
from collections.abc import Iterable
from typing import BinaryIO

from rulecrawl.export.files.table_files import TableFileExporter
from rulecrawl.export.selection import Selection

_TERMINAL_CONTROLS = re.compile("[\x7f-\x9f]")


class JsonLinesExporter(TableFileExporter):
    """This writes a table as one JSON object on each line."""

    def write_table(self, file: BinaryIO, selection: Selection) -> int:
        return write_lines(file, selection.lines())


def write_lines(file: BinaryIO, all_lines: Iterable[list[bytes]]) -> int:
    count, is_terminal = 0, file.isatty()
    for lines in all_lines:
        text = b"\n".join([*lines, b""])
        file.write(_without_controls(text) if is_terminal else text)
        count += len(lines)
    return count


def _without_controls(lines: bytes) -> bytes:
    """JSON may leave the C1 controls unescaped, and a terminal would obey them."""
    return _TERMINAL_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", lines.decode()).encode()
