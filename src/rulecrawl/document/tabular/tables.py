"""Reads an HTML table as a sheet whose cells are elements, with its spans filled in."""

from __future__ import annotations

import re
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from rulecrawl.document.html import markup
from rulecrawl.document.tabular.grids import (
    HEADER_SEARCH,
    MAX_HEADER_ROWS,
    Sheet,
    Texts,
    build_sheet,
    count_found,
    find_header,
)
from rulecrawl.model.errors import DocumentError, WrongFormat

if TYPE_CHECKING:
    from turbohtml import Element

    Row = list[Element | None]

MAX_COLSPAN = 1000
# Cells that spans and short rows add to those in the page.
MAX_FILLED = 5_000_000


def read_table(table: Element, wanted: frozenset[str]) -> Sheet:
    """A table by its headers. A cell is its element, or None where the row has no such cell."""
    if table.tag != "table":
        raise WrongFormat(f"the selector found a <{table.tag}>; select the <table> itself")
    captions = _children(table, "caption")
    name = (_text(captions[0]) or None) if captions else None
    head, body = _sections(table)
    rows = head + body
    if not rows:
        return Sheet(name, [], [], {})

    start, header = _marked_header(rows, len(head))
    found = count_found(header, wanted)
    if not header or found < len(wanted):
        sample = rows[:HEADER_SEARCH]
        texts = [_texts(row) for row in sample]
        if not header and _is_sideways(rows, texts[0], wanted):
            labels, *records = zip(*rows, strict=True)
            return build_sheet(name, [_texts(list(labels))], records)
        if (guess := _guess_header(sample, texts, wanted)) and (
            not header or count_found(guess[1], wanted) > found
        ):
            start, header = guess
    header = header or [[""] * len(rows[0])]
    stop = max(start + len(header), len(head)) if any(map(any, header)) else 0
    return build_sheet(name, header, _records(rows[stop:], rows[start:stop]))


def _children(element: Element, path: str) -> list[Element]:
    return element.xpath(path)  # type: ignore[return-value]


def _text(cell: Element | None) -> str:
    return "" if cell is None else markup.text(cell)


def _texts(row: Row) -> list[str]:
    # Once for each cell, however far it spans.
    texts = {cell: _text(cell) for cell in set(row)}
    return [texts[cell] for cell in row]


def _sections(table: Element) -> tuple[list[Row], list[Row]]:
    """The non-empty rows of the head and of the body, all of one length."""
    has_spans = table.select_one("[colspan], [rowspan]") is not None
    layout = _Layout()
    sections: dict[str, list[Row]] = {"thead": [], "tbody": [], "tfoot": []}
    for group in [table, *_children(table, "thead|tbody|tfoot")]:
        cells = [_children(row, "td|th") for row in _children(group, "tr")]
        # A later thead repeats the first, or heads a section.
        tag = group.tag if group.tag in sections else "tbody"
        if tag == "thead" and sections["thead"] and sections["tbody"]:
            tag = "tbody"
        sections[tag] += filter(_has_content, layout.place(cells, has_spans))
    # A footer holds totals or the header again, unless it is all there is.
    head, body = sections["thead"], sections["tbody"] or sections["tfoot"]
    for row in head + body:
        if len(row) != layout.width:
            layout.charge(max(layout.width - len(row), 0))
            row[layout.width :] = [None] * (layout.width - len(row))
    return head, body


class _Layout:
    """Puts cells in their columns, as a browser does."""

    def __init__(self) -> None:
        # Up to the last column in which a cell starts: colspan=99 on a title adds no columns.
        self.width = 0
        self.filled = 0

    def charge(self, cells: int) -> None:
        self.filled += cells
        if self.filled > MAX_FILLED:
            raise DocumentError(
                f"the table's spans and short rows add over {MAX_FILLED:,} cells; "
                "read its rows with a css selector instead"
            )

    def place(self, group: list[list[Element]], has_spans: bool) -> list[Row]:
        if not has_spans:
            self.width = max(self.width, max(map(len, group), default=0))
            return [list(cells) for cells in group]
        rows: list[Row] = [[] for _ in group]
        for index, cells in enumerate(group):
            row, column = rows[index], 0
            for cell in cells:
                while column < len(row) and row[column] is not None:
                    column += 1
                self.width = max(self.width, column + 1)
                across = min(_span(cell.attr("colspan")), MAX_COLSPAN) or 1
                # A rowspan ends with its row group, and 0 means all of it.
                down = _span(cell.attr("rowspan")) or len(rows)
                if across == down == 1 and column == len(row):
                    row.append(cell)
                else:
                    self._fill(rows[index : index + down], column, across, cell)
                column += across
        return rows

    def _fill(self, rows: list[Row], column: int, across: int, cell: Element) -> None:
        self.charge(sum(max(column - len(row), 0) + across for row in rows) - 1)
        for row in rows:
            row += [None] * (column + across - len(row))
            row[column : column + across] = [old or cell for old in row[column : column + across]]


def _span(attribute: str | None) -> int:
    digits = attribute and re.match(r"\s*\+?0*([0-9]{1,9})", attribute)
    return int(digits[1]) if digits else 1


def _has_content(row: Row) -> bool:
    previous = None
    for cell in row:
        if cell and cell != previous and (cell.text.strip() or cell.select_one("[href], [src]")):
            return True
        previous = cell
    return False


def _is_banner(row: Row) -> bool:
    """Whether one cell spans the row, as a title, a section heading or a pager does."""
    return len(row) > 1 and row[0] == row[1] and all(cell in (row[0], None) for cell in row)


def _is_heading(row: Row) -> bool:
    cells = [cell for cell in dict.fromkeys(row) if cell]
    labels = [cell for cell in cells if cell.tag == "th"]
    # A blank td is the corner over row labels; after a lone th it is an empty value.
    if len(labels) < len(cells) and labels in ([], cells[:1]):
        return False
    return all(cell.tag == "th" or not cell.text.strip() for cell in cells)


def _marked_header(rows: list[Row], head: int) -> tuple[int, Texts]:
    """The header that thead or th marks, after any titles. It has no rows if none is marked."""
    titles = (_is_banner(row) or (len(row) > 1 and not any(row[1:])) for row in rows)
    start = stop = sum(takewhile(bool, titles))
    for row in islice(rows, start, start + MAX_HEADER_ROWS):
        if _is_banner(row) or not (stop < head if start < head else _is_heading(row)):
            break
        stop += 1
    # Where every cell is a th, the markup tells nothing.
    if stop > start >= head and stop - start > 1 and _is_heading(rows[min(stop, len(rows) - 1)]):
        stop = start
    # A row of filter controls under the headings names nothing.
    header = [_texts(row) for row in rows[start:stop]]
    while len(header) > 1 and any(
        cell and cell.select_one("select") for cell in rows[start + len(header) - 1]
    ):
        header.pop()
    return start, header


def _guess_header(
    rows: list[Row], texts: Texts, wanted: frozenset[str]
) -> tuple[int, Texts] | None:
    """The header of a table whose markup does not tell, among the rows that have text."""
    places = [index for index, row in enumerate(texts) if any(row)]
    if not places:
        return None
    spanning = {
        place
        for place, index in enumerate(places)
        if _has_spans(rows[index], rows[index + 1] if index + 1 < len(rows) else [])
    }
    start, header = find_header([texts[index] for index in places], wanted, spanning)
    return places[start], header


def _has_spans(row: Row, below: Row) -> bool:
    cells = [cell for cell in row if cell]
    return len(set(cells)) < len(cells) or not set(cells).isdisjoint(below)


def _is_sideways(rows: list[Row], first: list[str], wanted: frozenset[str]) -> bool:
    """Whether the headings run down the first column, as in a table of specifications."""
    if len(first) < 2 or not all(
        row[0] and row[0].tag == "th" and not any(cell and cell.tag == "th" for cell in row[1:])
        for row in rows
    ):
        return False
    down = count_found([_texts([row[0] for row in rows])], wanted)
    return down >= count_found([first], wanted)


def _records(rows: list[Row], header: list[Row]) -> list[Row]:
    """The rows that are neither a section's heading nor the header again."""
    if len(rows) == 1 and _is_banner(rows[0]):
        return []  # "No results"
    repeats = [_texts(row) for row in header]
    starts = {row[0].text.strip() for row in header if row[0]}
    return [
        row
        for row in rows
        if not (_is_banner(row) and _is_heading(row))
        and not (
            row[0]
            and row[0].text.strip() in starts
            and (len(row) > 1 or row[0].tag == "th")
            and _texts(row) in repeats
        )
    ]
