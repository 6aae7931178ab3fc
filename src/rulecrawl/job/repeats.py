"""The values that `for` repeats a start mission over. They are read as needed, never all held."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from hashlib import file_digest
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from rulecrawl.document.document import Document
from rulecrawl.model.errors import DocumentError, JobError, unknown
from rulecrawl.model.urls import python_codec

if TYPE_CHECKING:
    from rulecrawl.document.tabular.grids import Sheet

_RANGE = re.compile(r"\s*(-?\d+)\s*\.\.\s*(-?\d+)\s*")
_SAMPLE_BYTES = 1 << 20
_FIRST_LINES = 200
_BLOCK_LINES = 10_000

Values = dict[str, Any]


class Ranges:
    """Every combination of the names' values. The last name changes fastest."""

    digest = ""

    def __init__(self, spec: dict[str, Any], place: str) -> None:
        self.names = list(spec)
        self._sources = [_source(values, f"{place}.{name}") for name, values in spec.items()]

    def __iter__(self) -> Iterator[Values]:
        return self._extend({}, 0)

    def _extend(self, chosen: Values, position: int) -> Iterator[Values]:
        if position == len(self.names):
            yield chosen
            return
        for value in self._sources[position]():
            yield from self._extend({**chosen, self.names[position]: value}, position + 1)


def _source(values: Any, place: str) -> Callable[[], Iterable[Any]]:
    if isinstance(values, list) and values:
        return lambda: chain.from_iterable(map(_expanded, values))
    if not (isinstance(values, str) and _RANGE.fullmatch(values)):
        advice = 'For a file\'s column, write "for: ids.csv".'
        raise JobError(place, f"expected a range such as 1..500, or a list of values. {advice}")
    return lambda: _expanded(values)


def _expanded(value: Any) -> Iterable[Any]:
    """The numbers of a range, or else the value itself."""
    match = _RANGE.fullmatch(value) if isinstance(value, str) else None
    if match is None:
        return [value]
    first, last = int(match[1]), int(match[2])
    numbers = range(first, last + 1) if first <= last else range(first, last - 1, -1)
    if padded := [end for end in match.groups() if len(end) > 1 and end[0] == "0"]:
        return (f"{number:0{len(padded[0])}}" for number in numbers)
    return numbers


class Listing:
    """The lines of a CSV file or a workbook. Of the `wanted` names, it gives those it has."""

    def __init__(
        self, path: Path, wanted: Collection[str], needed: Collection[str], place: str
    ) -> None:
        from rulecrawl.document.tabular.grids import column_key

        if _RANGE.fullmatch(path.name):
            raise JobError(place, f'name the values, as in "for: {{id: {path.name}}}"')
        self._path = path
        self._place = place
        self._keys = {name: column_key(name) for name in wanted}
        self.names = self._names_in(self._first_table(needed))
        with path.open("rb") as file:
            self.digest = file_digest(file, "sha256").hexdigest()

    def _names_in(self, sheet: "Sheet") -> list[str]:
        return [name for name, key in self._keys.items() if sheet.position(key) is not None]

    def _first_table(self, needed: Collection[str]) -> "Sheet":
        """A cover sheet or a blank one may come before it."""
        problem, most = " is empty", -1
        for sheet in self._sheets():
            names = self._names_in(sheet)
            lacking = [name for name in needed if name not in names]
            if not lacking and sheet.rows and (names or not self._keys):
                return sheet
            if len(names) <= most:
                continue
            most = len(names)
            if lacking or not names:
                name = (lacking or list(self._keys) or ["name"])[0]
                advice = "Its first line must name the columns."
                problem = f": {unknown('column', name, sheet.columns)} {advice}"
            else:
                problem = " has no lines below its header"
        raise JobError(self._place, f"{self._path}{problem}")

    def __iter__(self) -> Iterator[Values]:
        from rulecrawl.document.tabular.grids import cell_value

        for sheet in self._sheets():
            found = {name: sheet.position(self._keys[name]) for name in self.names}
            positions = {name: at for name, at in found.items() if at is not None}
            for cells in sheet.rows if positions else ():
                yield dict.fromkeys(found) | {
                    n: cell_value(cells[at]) for n, at in positions.items()
                }

    def _sheets(self) -> Iterator["Sheet"]:
        from rulecrawl.document.tabular.workbooks import read_workbook

        wanted = frozenset(self._keys.values())
        try:
            with self._path.open("rb") as file:
                # To the end of a line, as half a character would make UTF-8 look like another.
                sample = Document(file.read(_SAMPLE_BYTES) + file.readline())
            if sample.sniff() == "excel":
                yield from read_workbook(self._path.read_bytes(), wanted, None)
                return
            name = sample.encoding
            codec = "gb18030" if name == "gbk" else name if "utf" in name else python_codec(name)
            with self._path.open(encoding=codec, newline="") as text:
                yield from _csv_blocks(text, wanted)
        except OSError as error:
            raise JobError(self._place, f"{self._path} cannot be read: {error.strerror}") from None
        except UnicodeError:
            raise JobError(
                self._place, f"{self._path} mixes encodings. Save it as UTF-8."
            ) from None
        except DocumentError as error:
            raise JobError(self._place, f"{self._path}: {error}") from None


def _csv_blocks(file: TextIO, wanted: frozenset[str]) -> Iterator["Sheet"]:
    """Each block is read behind the file's first lines, so that it gets the same header."""
    from dataclasses import replace

    from rulecrawl.document.tabular.delimited import read_csv

    opening = _whole_records(file, _FIRST_LINES)
    if not opening.strip("\ufeff \r\n"):
        return
    first = read_csv(opening, wanted)
    yield first
    while block := _whole_records(file, _BLOCK_LINES):
        sheet = read_csv(opening + block, wanted)
        yield replace(sheet, rows=sheet.rows[len(first.rows) :])


def _whole_records(file: TextIO, count: int) -> str:
    """At least `count` lines, and not ending inside a quoted value."""
    lines = list(islice(file, count))
    quotes = "".join(lines).count('"')
    for line in islice(file, _BLOCK_LINES) if quotes % 2 else ():
        lines.append(line)
        if (quotes := quotes + line.count('"')) % 2 == 0:
            break
    return "".join(lines)
