"""Writers for the text formats. Each streams, and takes records that have every column."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, BinaryIO

import msgspec

Record = dict[str, Any]

_encoder = msgspec.json.Encoder()
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n", "＝", "＋", "－", "＠")
_NUMBER = re.compile(r"[-+]?[0-9][0-9,]*(?:\.[0-9]+)?%?|-+").fullmatch
_TERMINAL_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def write_jsonl(file: BinaryIO, columns: list[str], records: Iterable[Record]) -> None:
    for chunk in _chunks(records):
        lines = _encoder.encode_lines(chunk)
        file.write(_without_controls(lines) if file.isatty() else lines)


def write_json(file: BinaryIO, columns: list[str], records: Iterable[Record]) -> None:
    file.write(b"[")
    separator = b"\n"
    for chunk in _chunks(records):
        file.write(separator + b",\n".join(map(_encoder.encode, chunk)))
        separator = b",\n"
    file.write(b"\n]\n")


def write_csv(file: BinaryIO, columns: list[str], records: Iterable[Record]) -> None:
    # Without the mark, Excel reads the file in the system's legacy encoding.
    file.write(codecs.BOM_UTF8)
    text = io.TextIOWrapper(file, "utf-8", newline="")
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows(map(_cell, record.values()) for record in records)
    text.detach()


def _cell(value: Any) -> Any:
    if type(value) is str:
        # The apostrophe is how a spreadsheet marks text that is no formula.
        is_formula = value.lstrip(" ").startswith(_FORMULA_STARTS) and not _NUMBER(value)
        return f"'{value}" if is_formula else value
    return _encoder.encode(value).decode() if isinstance(value, (bool, list, dict)) else value


def _without_controls(lines: bytes) -> bytes:
    """JSON may leave the C1 controls unescaped, and a terminal would obey them."""
    return _TERMINAL_CONTROLS.sub(lambda match: f"\\u{ord(match[0]):04x}", lines.decode()).encode()


def _chunks(records: Iterable[Record]) -> Iterator[list[Record]]:
    rest = iter(records)
    while chunk := list(islice(rest, 256)):
        yield chunk
