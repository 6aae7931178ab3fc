"""Writes the formats that hold one table: to a place for each, or all to standard output."""

import re
import sys
from collections.abc import Collection, Iterator, Sequence
from importlib import import_module
from pathlib import Path

from rulecrawl.export.files.lines import write_lines
from rulecrawl.export.replacing import replacing
from rulecrawl.export.selection import Selection, encode
from rulecrawl.export.unique_names import UniqueNames

# The module and function that write each.
WRITERS = {
    ".jsonl": ("formats", "write_json_lines"),
    ".json": ("formats", "write_json"),
    ".csv": ("formats", "write_csv"),
    ".parquet": ("arrow", "write_parquet"),
}


def places(path: Path, tables: Collection[str]) -> list[Path]:
    if len(tables) == 1:
        return [path]
    names = UniqueNames(limit=120)
    safe = [names.claim(_file_name(table)) for table in tables]
    if path.suffix.lower() == ".md":
        return [path.parent / name / path.name for name in safe]
    return [path.with_name(f"{path.stem}.{name}{path.suffix}") for name in safe]


def write_table(place: Path, selection: Selection) -> int:
    module, function = WRITERS[place.suffix.lower()]
    write = getattr(import_module(f"rulecrawl.export.{module}"), function)
    with replacing(place) as file:
        return int(write(file, selection))


def print_tables(selections: Sequence[Selection]) -> None:
    for selection in selections:
        lines = _labelled(selection) if len(selections) > 1 else selection.lines()
        write_lines(sys.stdout.buffer, lines)
    sys.stdout.buffer.flush()


def _labelled(selection: Selection) -> Iterator[list[bytes]]:
    label = encode({UniqueNames(selection.columns).claim("_table"): selection.table})[:-1]
    start = label + b"," if selection.columns else label
    return ([start + line[1:] for line in lines] for lines in selection.lines())


def _file_name(table: str) -> str:
    return re.sub(r"[^\w -]", lambda match: f"%{ord(match[0]):02X}", table)
