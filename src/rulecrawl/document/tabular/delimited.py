"""Reads CSV and other delimited text as a sheet, and works out which delimiter it uses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

from rulecrawl.document.document import Document
from rulecrawl.document.tabular.grids import HEADER_SEARCH, Sheet, count_found, read_grid
from rulecrawl.model.errors import DocumentError, WrongFormat

# Commas come last because they also occur inside values, and the first wins a tie.
_DELIMITERS = "\t;|,"
# Stands for no delimiter: text that holds it is refused as binary.
_NONE = "\0"
_SAMPLE = 1 << 18


def read_document(document: Document, wanted: frozenset[str], sheet: object) -> list[Sheet]:
    """The registry's reader for `format: csv`. There is only one sheet to choose."""
    return [read_csv(document.text, wanted)]


def read_csv(text: str, wanted: frozenset[str]) -> Sheet:
    """The sheet in delimited text. `wanted` column keys help to find its header and delimiter."""
    # Files that were joined end to end have a BOM before each header.
    text = text.replace("\ufeff", "")
    _refuse_other_formats(text)
    stated = re.match(r'(?i)"?sep=([^"\r\n])"?[,;\t]*(?=[\r\n])', text)
    if stated:
        return read_grid(None, _split(text[stated.end() :], stated[1]), wanted)
    delimiter = _find_delimiter(text[:_SAMPLE], wanted)
    sheet = read_grid(None, _split(text, delimiter), wanted)
    if len(sheet.columns) == 1 and any("".join(row[1:]).strip() for row in sheet.rows):
        # Under a single heading, "Smith, John" is one value.
        return read_grid(None, _split(text, _NONE), wanted)
    return sheet


def _refuse_other_formats(text: str) -> None:
    head = text[:1024].lstrip()
    if head.startswith(("PK\x03\x04", "ÐÏ\x11à")):
        raise WrongFormat("a workbook or another archive, not CSV; try format: excel")
    if _NONE in text or head.startswith("%PDF-"):
        raise WrongFormat("binary data, or text read in the wrong encoding, not CSV")
    if re.match(r"(?i)<(?:[!?]|(?:html|head|body|table|div|meta|script|h1|p|rss|feed)[\s>])", head):
        raise WrongFormat("HTML or XML, not CSV; it may be a login or error page")
    if re.match(r'(?:\[\s*)*\{\s*(?:"[^"]*"\s*:|\})|\[\s*(?:[\["]|\]\s*$|[-\d.]+\s*,)', head):
        raise WrongFormat("JSON, not CSV; try format: json")


def _reader(text: str, delimiter: str, strict: bool) -> Iterator[list[str]]:
    # The limit belongs to the whole process, so it is only ever raised.
    if len(text) > csv.field_size_limit():
        csv.field_size_limit(min(len(text), 2**31 - 1))
    lines = io.StringIO(text, newline="")
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != " ", strict=strict)


def _find_delimiter(sample: str, wanted: frozenset[str]) -> str:
    def evidence(delimiter: str) -> tuple[int, int, int]:
        rows = list(islice(filter(any, _reader(sample, delimiter, strict=False)), HEADER_SEARCH))
        found = max((count_found([row], wanted) for row in rows), default=0) if wanted else 0
        widths = Counter(len(row) for row in rows if len(row) > 1)
        count, width = max(((count, width) for width, count in widths.items()), default=(0, 0))
        return found, count, width

    present = [delimiter for delimiter in _DELIMITERS if delimiter in sample] or [","]
    return present[0] if len(present) == 1 else max(present, key=evidence)


def _split(text: str, delimiter: str) -> list[list[str]]:
    try:
        return list(_reader(text, delimiter, strict=True))
    except csv.Error:
        return _split_loosely(text, delimiter)


def _split_loosely(text: str, delimiter: str) -> list[list[str]]:
    """Allow spaces after a closing quote and values like `"Big" sale`, but no unclosed quote.

    The csv module's own lenient mode would drop those quotes, and swallow rows after this one.
    """
    mark = re.escape(delimiter)
    field = re.compile(rf'(?: *+"((?:[^"]++|"")*+)" *|([^{mark}\r\n]*))({mark}|\r\n?|\n|\Z)')
    rows: list[list[str]] = [[]]
    for found in field.finditer(text):
        quoted, bare, end = found.groups()
        if quoted is None and bare.lstrip(" ").startswith('"') and bare.count('"') % 2:
            line = len(re.findall(r"\r\n?|\n", text[: found.start()])) + 1
            raise DocumentError(
                f"line {line}: the quote that opens {bare.strip()[:40]!r} is not closed; "
                'close it, and write a quote inside a value as ""'
            )
        rows[-1].append(bare if quoted is None else quoted.replace('""', '"'))
        if end != delimiter:
            rows.append([])
    return rows
