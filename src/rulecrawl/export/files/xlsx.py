"""This exporter writes Excel workbooks.

What passes Excel's limits goes on in more sheets or cells.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO
from unicodedata import east_asian_width

from rulecrawl.export.column_types import ColumnType, as_text, kind_of_moment
from rulecrawl.export.exporter import ExportReport, Written
from rulecrawl.export.files.file_exporters import FileExporter
from rulecrawl.export.replacing import replacing
from rulecrawl.export.selection import Selection
from rulecrawl.export.unique_names import UniqueNames, utf16_size
from rulecrawl.model.errors import StoreError
from rulecrawl.store.store import Store

MOST_ROWS = 1_048_576
MOST_COLUMNS = 16_384
MOST_CHARACTERS = 32_767
# Excel keeps 15 digits, and shows no more than 11 unless a cell's format says so.
_ROUNDED, _ABBREVIATED = 10**15, 10**11
_NOT_IN_SHEET_NAMES = re.compile(r"[\[\]:*?/\\'\x00-\x1f\ufffe\uffff]")


class XlsxExporter(FileExporter):
    """This writes one workbook, with a sheet for each table."""

    def write(self, store: Store, tables: list[str], report: ExportReport) -> None:
        selections = self.selections(store, tables)
        with replacing(self.path) as file:
            counts, report.notes = _write_workbook(file, selections)
        for table, count in zip(tables, counts, strict=True):
            report.written.append(Written(table, str(self.path), count))


def _write_workbook(file: BinaryIO, selections: Sequence[Selection]) -> tuple[list[int], list[str]]:
    """Gives each table's number of records, and notes on whatever had to be spread out."""
    import xlsxwriter
    from xlsxwriter.exceptions import FileCreateError

    options = {"constant_memory": True, "use_zip64": True, "tmpdir": Path(file.name).parent}
    book = _Book(xlsxwriter.Workbook(file, options))
    counts = [book.add(selection) for selection in selections]
    try:
        book.workbook.close()
    except FileCreateError as error:
        raise error.args[0] from None
    return counts, book.notes


class _Book:
    """This fills one open workbook, a table at a time."""

    def __init__(self, workbook: Any) -> None:
        self.workbook = workbook
        self.notes: list[str] = []
        # Excel keeps this name for itself.
        self._sheets = UniqueNames(["History"], 31, utf16_size)
        self._bold = workbook.add_format({"bold": True})
        self._digits = workbook.add_format({"num_format": "0"})
        self._moments = {
            ColumnType.DATE: workbook.add_format({"num_format": "yyyy-mm-dd"}),
            ColumnType.LOCAL_TIME: workbook.add_format({"num_format": "yyyy-mm-dd hh:mm:ss"}),
        }

    def add(self, selection: Selection) -> int:
        table, declared = selection.table, selection.declared
        spans, widths = _measure(selection)
        if sum(spans) > MOST_COLUMNS:
            problem = f"{table} needs {sum(spans):,} columns, and a sheet has {MOST_COLUMNS:,}"
            raise StoreError(f"{problem}. Export it to .csv or .parquet.")
        names, header, places = UniqueNames(selection.columns), list[tuple[str, int]](), []
        for name, span, width in zip(selection.columns, spans, widths, strict=True):
            places.append((len(header), declared.get(name) in ("date", "datetime")))
            more = [names.claim(name) for _ in range(1, span)]
            header += [(title, width) for title in (name, *more)]
            if more:
                note = f"{table}: {name} has text too long for a cell. It goes on in"
                self.notes.append(f"{note} the next {'column' if span == 2 else 'columns'}.")

        sheet, row, count = self._sheet(table, header), 1, 0
        for block in selection.blocks():
            for values in zip(*block, strict=True):
                if row == MOST_ROWS:
                    sheet, row = self._sheet(table, header), 1
                    self.notes.append(f"{table}: a sheet is full. It goes on in {sheet.name}.")
                for (column, is_dated), value in zip(places, values, strict=True):
                    if value is not None:
                        self._cell(sheet, row, column, value, is_dated)
                row, count = row + 1, count + 1
        return count

    def _sheet(self, table: str, header: list[tuple[str, int]]) -> Any:
        sheet = self.workbook.add_worksheet(self._sheets.claim(_NOT_IN_SHEET_NAMES.sub("_", table)))
        sheet.freeze_panes(1, 0)
        for column, (title, width) in enumerate(header):
            sheet.set_column(column, column, width)
            _write_text(sheet, 0, column, title, self._bold)
        return sheet

    def _cell(self, sheet: Any, row: int, column: int, value: Any, is_dated: bool) -> None:
        kind = type(value)
        if kind is bool:
            sheet.write_boolean(row, column, value)
        elif kind is float:
            sheet.write_number(row, column, value)
        elif kind is int and abs(value) < _ROUNDED:
            style = self._digits if abs(value) >= _ABBREVIATED else None
            sheet.write_number(row, column, value, style)
        elif is_dated and kind is str and (style := self._date_style(value)):
            sheet.write_datetime(row, column, datetime.fromisoformat(value), style)
        else:
            text = value if kind is str else as_text([value])[0]
            for at, piece in enumerate(_pieces(text or ""), column):
                _write_text(sheet, row, at, piece)

    def _date_style(self, text: str) -> Any:
        """Excel has no time zones, and no right date before March 1900. Those stay text."""
        return self._moments.get(kind_of_moment(text)) if text >= "1900-03" else None


def _write_text(sheet: Any, row: int, column: int, text: str, style: Any = None) -> None:
    if text.startswith("<r>") and text.endswith("</r>"):
        # XlsxWriter would take this for its own markup, and copy it into the file as XML.
        sheet.write_rich_string(row, column, text[0], text[1], text[2:])
    else:
        sheet.write_string(row, column, text, style)


def _pieces(text: str) -> Iterator[str]:
    while len(text) * 2 > MOST_CHARACTERS and utf16_size(text) > MOST_CHARACTERS:
        # Excel counts in UTF-16, where an emoji is two. Half of one is left for the next piece.
        piece = text[:MOST_CHARACTERS].encode("utf-16-le")[: 2 * MOST_CHARACTERS]
        yield (whole := piece.decode("utf-16-le", "ignore"))
        text = text[len(whole) :]
    yield text


def _measure(selection: Selection) -> tuple[list[int], list[int]]:
    """For each column: how many cells its longest value needs, and a width to show it at."""
    spans, widths = [1] * len(selection.columns), list(map(_width, selection.columns))
    for block in selection.blocks():
        for at, values in enumerate(block):
            texts = list(filter(None, as_text(values)))
            widths[at] = max(widths[at], _width(max(texts, key=len, default="")))
            long = (text for text in texts if len(text) * 2 > MOST_CHARACTERS)
            spans[at] = max([spans[at], *(len(list(_pieces(text))) for text in long)])
    return spans, widths


def _width(text: str) -> int:
    return min(60, 2 + sum(1 + (east_asian_width(letter) in "WF") for letter in text[:60]))
