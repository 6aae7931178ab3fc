"""Finds the header in a grid of cells, and makes a `Sheet` of the rows under it.

CSV files, workbooks and HTML tables all end up here, so `column` selectors treat them alike.
"""

import math
import unicodedata
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, time, timedelta
from itertools import islice, zip_longest
from typing import Any

from rulecrawl.model.errors import DocumentError
from rulecrawl.model.invisible import INVISIBLE

MAX_CELLS = 20_000_000
# The header is looked for in this many non-empty rows.
HEADER_SEARCH = 100
MAX_HEADER_ROWS = 5

Texts = Sequence[Sequence[str]]


@dataclass(frozen=True, slots=True)
class Sheet:
    """One table of data: the names of its columns, and its rows of raw cells.

    The readers in this package make it, and `column` selectors read it. Each row is at least as
    long as `columns`. `positions` maps a `column_key` to its column's index.
    """

    name: str | None
    columns: list[str]
    rows: Sequence[Sequence[Any]]
    positions: dict[str, int]

    def position(self, key: str) -> int | None:
        """The index of the column with this `column_key`: its name, or its unique last part."""
        return self.positions.get(key)


def column_key(name: str) -> str:
    """A column's name without its case, full-width forms and spaces (姓 名 is 姓名)."""
    if not name.isascii():
        name = unicodedata.normalize("NFKC", name).translate(INVISIBLE)
    return "".join(name.casefold().split())


def cell_value(cell: object) -> str | int | float | bool | None:
    """A raw cell of a CSV file or a workbook as a JSON value."""
    if isinstance(cell, str):
        return cell.strip() or None
    if isinstance(cell, float):
        # Past 2**53 an int would show digits that the cell never held.
        if cell.is_integer() and abs(cell) <= 2**53:
            return int(cell)
        return cell if math.isfinite(cell) else None
    if cell is None or isinstance(cell, int):
        return cell
    if isinstance(cell, date | time):
        return cell.isoformat()
    if isinstance(cell, timedelta):
        return _duration(cell)
    raise TypeError(f"not a cell: {type(cell).__name__}")


def _duration(span: timedelta) -> str:
    minutes, seconds = divmod(abs(span), timedelta(minutes=1))
    amounts = (*divmod(minutes, 60), f"{seconds.total_seconds():f}".rstrip("0").rstrip("."))
    text = "".join(f"{n}{unit}" for n, unit in zip(amounts, "HMS", strict=True) if str(n) != "0")
    return f"{'-' if span.days < 0 else ''}PT{text or '0S'}"


def build_sheet(name: str | None, header: Texts, rows: Sequence[Sequence[Any]]) -> Sheet:
    """A sheet whose columns are named by one or more rows of header texts."""
    parts = _header_parts(header)
    columns = [" ".join(part) or f"column {index + 1}" for index, part in enumerate(parts)]
    keys = [column_key(column) for column in columns]
    positions: dict[str, int] = {}
    # Written names are claimed first, so that no made-up name takes one.
    for index in sorted(range(len(keys)), key=lambda index: not parts[index]):
        positions.setdefault(keys[index], index)
    numbers: dict[str, int] = {}
    for index, key in enumerate(keys):
        if positions[key] != index:
            number = numbers.get(key, 2)
            while positions.setdefault(f"{key}{number}", index) != index:
                number += 1
            numbers[key] = number + 1
            columns[index] += f" {number}"
    if len(header) > 1:
        lasts = [column_key(part[-1]) if part else "" for part in parts]
        counts = Counter(lasts)
        positions = {key: i for i, key in enumerate(lasts) if key and counts[key] == 1} | positions
    return Sheet(name, columns, rows, positions)


def _header_parts(header: Texts) -> list[list[str]]:
    """Each column's header texts from the top down, with one that spans rows given once."""
    return [
        list(dict.fromkeys(filter(None, texts))) for texts in zip_longest(*header, fillvalue="")
    ]


def count_found(header: Texts, wanted: frozenset[str]) -> int:
    """How many of the wanted columns these header rows name."""
    if len(header) == 1:
        return len(wanted.intersection(map(column_key, header[0])))
    return len(wanted.intersection(build_sheet(None, header, ()).positions))


def find_header(
    texts: Texts, wanted: frozenset[str], spanning: Container[int] = ()
) -> tuple[int, Texts]:
    """Where the header starts among a grid's first non-empty rows, and its rows.

    The shape of the grid decides, unless another header names more of the wanted columns.
    `spanning` holds the indexes of the rows that have merged cells, which are filled in.
    """
    best = _header_by_shape(texts, spanning)
    most = count_found(best[1], wanted)
    for start in range(len(texts)):
        if most == len(wanted):
            break
        headers = [_header_at(texts, start, spanning)]
        if len(headers[0]) > 1:
            headers.append(texts[start : start + 1])
        elif start + 1 < len(texts) and (start in spanning or start == best[0]):
            headers.append([_spread(texts[start], texts[start + 1]), texts[start + 1]])
        for header in headers:
            found = count_found(header, wanted)
            # Under a title, the row that names the columns is the whole header.
            if found > most and (len(header) == 1 or found > count_found(header[1:], wanted)):
                best, most = (start, header), found
    return best


def _header_by_shape(texts: Texts, spanning: Container[int]) -> tuple[int, Texts]:
    left = min(next(i for i, text in enumerate(row) if text) for row in texts)
    rows = {index: row[left:] for index, row in enumerate(texts) if not _is_comment(row)}
    reaches = sorted(map(_reach, rows.values())) or [0]
    # The upper quartile, since neither titles nor a few overlong rows tell the width.
    width = reaches[len(reaches) * 3 // 4]
    for index, row in rows.items():
        header = _header_at(texts, index, spanning)
        if len(header) > 1 or not _is_title(row, width, index in spanning):
            return index, header
    return 0, texts[:1]


def _is_comment(row: Sequence[str]) -> bool:
    first = next(filter(None, row))
    is_numbering = first.startswith("# of ") or (first == "#" and _reach(row) > 1)
    return not is_numbering and (first == "#" or first.startswith(("# ", "##", "//")))


def _reach(row: Sequence[str]) -> int:
    reach = len(row)
    while reach and not row[reach - 1]:
        reach -= 1
    return reach


def _is_title(row: Sequence[str], width: int, spans: bool) -> bool:
    """Whether a row is a title or a note such as "Exported:, 2027-01-02"."""
    filled = [text for text in row if text]
    if spans:
        filled = list(dict.fromkeys(filled))
    if len(filled) >= width:
        return False
    if len(filled) == 1:
        # A blank first heading over a column of row names.
        return width > 2 or bool(row[0])
    if any(":" in text or "：" in text for text in filled):
        return True
    return _reach(row) < width and (len(filled) * 2 <= width or any(map(_is_figure, filled)))


def _is_figure(text: str) -> bool:
    return text.strip("$¥£€%+-").translate({44: None, 45: None, 46: None, 47: None}).isdigit()


def _header_at(texts: Texts, start: int, spanning: Container[int]) -> Texts:
    header = [texts[start]]
    for index in range(start + 1, min(start + MAX_HEADER_ROWS, len(texts))):
        upper, lower = header[-1], texts[index]
        spans = index - 1 in spanning
        if not spans:
            upper = _spread(upper, lower)
        if (not spans and upper == header[-1]) or not _subdivides(upper, lower, spans):
            break
        header[-1:] = upper, lower
    return header


def _spread(upper: Sequence[str], lower: Sequence[str]) -> list[str]:
    """A row of headings, each repeated over the blanks that a lost merge left to its right."""
    spread = [*upper, *[""] * (_reach(lower) - len(upper))]
    for index in range(1, _reach(lower)):
        if not spread[index] and lower[index] and lower[index - 1]:
            spread[index] = spread[index - 1]
    return spread


def _subdivides(upper: Sequence[str], lower: Sequence[str], spans: bool) -> bool:
    """Whether `lower` holds subheadings of `upper`, and so is no data."""
    groups: dict[str, set[str]] = {}
    for heading, text in zip_longest(upper, lower, fillvalue=""):
        if heading:
            groups.setdefault(heading, set()).add("" if text == heading else text)
    if len(groups) < 2 or any(":" in heading or "：" in heading for heading in groups):
        return False
    if any(len(group) == 1 and group != {""} for group in groups.values()):
        return False
    if spans and any(a and a == b for a, b in zip(upper, lower, strict=False)):
        return True
    divided = [len(group) > 1 for group in groups.values()]
    return any(divided) and (spans or not all(divided)) and not any(map(_is_figure, lower))


def row_texts(row: Iterable[object]) -> list[str]:
    """Raw cells as text, with white space collapsed."""
    return [
        " ".join(cell.split()) if isinstance(cell, str) else str(cell_value(cell)) for cell in row
    ]


def read_grid(
    name: str | None, grid: list[list[Any]], wanted: frozenset[str], spanning: Container[int] = ()
) -> Sheet:
    """The sheet in a grid of raw cells, where an empty cell is "". The grid is consumed."""
    filled = ((index, row) for index, row in enumerate(grid) if not _is_blank(row))
    sample = dict(islice(filled, HEADER_SEARCH))
    if not sample:
        return Sheet(name, [], [], {})
    indexes, texts = list(sample), [row_texts(row) for row in sample.values()]
    merged = {place for place, index in enumerate(indexes) if index in spanning}
    start, header = find_header(texts, wanted, merged)
    stop = start + len(header)
    # In a single column, a value may well equal its heading.
    repeats = texts[:stop] if max(map(_reach, header)) > 1 else []
    last_heading = indexes[stop - 1]
    rows = _body(grid[last_heading + 1 :], repeats)

    named = [index for index, part in enumerate(_header_parts(header)) if part]
    left, right = named[0], named[-1] + 1
    if right > 1:
        _refuse_shifted(grid, last_heading, right)
    if left:
        left = min(left, min((_indent(row, left) for row in rows), default=left))
    _pad(rows, right)
    if left:
        rows = [row[left:] for row in rows]
    return build_sheet(name, [row[left:right] for row in header], rows)


def _refuse_shifted(grid: list[list[Any]], header: int, width: int) -> None:
    """Only in delimited text can a row be longer than its header."""
    length = max(len(grid[header]), width)
    for number, row in enumerate(islice(grid, header + 1, None), header + 2):
        if len(row) > length and _reach(texts := row_texts(row)) > width and not _is_comment(texts):
            raise DocumentError(
                f"row {number} has {_reach(texts)} values under {width} headings: "
                f"{str(texts[: _reach(texts)])[:200]}; quote a value that holds the delimiter"
            )


def _is_blank(row: list[Any]) -> bool:
    if row.count("") == len(row):
        return True
    return all(isinstance(cell, str) and not cell.strip() for cell in row)


def _indent(row: list[Any], limit: int) -> int:
    return next((index for index, text in enumerate(row_texts(row[:limit])) if text), limit)


def _body(rows: list[list[Any]], repeats: Texts) -> list[list[Any]]:
    """The rows that are neither blank nor a repeat of the header or of a title."""
    skipped = {tuple(row[: _reach(row)]) for row in repeats}
    starts = {next(filter(None, row)).partition(" ")[0] for row in repeats}
    body = []
    for row in rows:
        for cell in row:
            if not isinstance(cell, str):
                body.append(row)
                break
            if cell and (words := cell.split(None, 1)):
                # The first word tells nearly every row from a repeat.
                texts = row_texts(row) if words[0] in starts else None
                if texts is None or tuple(texts[: _reach(texts)]) not in skipped:
                    body.append(row)
                break
    return body


def _pad(rows: list[list[Any]], width: int) -> None:
    short = [row for row in rows if len(row) < width]
    if len(short) * width - sum(map(len, short)) > MAX_CELLS:
        raise DocumentError(
            f"the rows lack over {MAX_CELLS:,} cells that the header names; check the header row"
        )
    for row in short:
        row.extend([""] * (width - len(row)))
