"""This exporter writes CSV that a spreadsheet opens safely: no cell becomes a formula."""

import codecs
import re
from collections.abc import Sequence
from typing import Any, BinaryIO

from rulecrawl.export.column_types import as_text
from rulecrawl.export.files.table_files import TableFileExporter
from rulecrawl.export.selection import Selection, encode

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
_SUSPECT_STARTS = frozenset((*_FORMULA_STARTS, " "))
_NUMBER = re.compile(r"[-+]?[0-9][0-9,]*(?:\.[0-9]+)?%?|-+").fullmatch


class CsvExporter(TableFileExporter):
    """This writes a table as UTF-8 CSV with a header line."""

    def write_table(self, file: BinaryIO, selection: Selection) -> int:
        """Work column by column, which is several times faster than the csv module."""
        count = 0
        # Without the mark, Excel reads the file in the system's legacy encoding.
        file.write(codecs.BOM_UTF8 + _csv_lines([[name] for name in selection.columns]))
        for block in selection.blocks():
            file.write(_csv_lines(block))
            count += len(block[0]) if block else 0
        return count


def _csv_lines(block: Sequence[Sequence[Any]]) -> bytes:
    lines = map(",".join, zip(*map(_cells, block), strict=True))
    # Readers skip an empty line, which is what one empty cell would be.
    return b"".join([(line or '""').encode() + b"\r\n" for line in lines])


def _cells(values: Sequence[Any]) -> Sequence[str]:
    types = set(map(type, values))
    if types <= {int, float, type(None)}:
        return encode(values).decode()[1:-1].replace("null", "").split(",")
    texts = values
    if str in types:
        texts = [_inert(v) if type(v) is str and v[:1] in _SUSPECT_STARTS else v for v in values]
    if types != {str}:
        texts = [text or "" for text in as_text(texts)]
    if not _needs_quotes("".join(texts)):
        return texts
    return ['"' + text.replace('"', '""') + '"' if _needs_quotes(text) else text for text in texts]


def _needs_quotes(text: str) -> bool:
    return '"' in text or "," in text or "\n" in text or "\r" in text


def _inert(text: str) -> str:
    """The apostrophe is how a spreadsheet marks text that is no formula."""
    is_formula = text.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER(text)
    return f"'{text}" if is_formula else text
