"""Measures a workbook before calamine opens it, and refuses one that would take too much memory.

Calamine allocates each sheet as a full rectangle and copies a text into every cell that shows
it. A failed allocation aborts the process, so the size has to be known first.

A child process with a memory limit would not do instead. `RLIMIT_AS` can be relied on only on
Linux, a child costs 5 to 30 ms for each workbook, and the merged cells of an ods file would
still have to be found here.
"""

import io
import re
import struct
import zipfile
import zlib
from collections.abc import Callable
from xml.parsers import expat

from rulecrawl.document.tabular.grids import MAX_CELLS
from rulecrawl.model.errors import DocumentError, WrongFormat

MAX_UNPACKED = 1 << 30
LOCKED = "the workbook is password-protected; save a copy without the password"

Merge = tuple[tuple[int, int], tuple[int, int]]

_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, expat.ExpatError, struct.error),
    *(ValueError, LookupError, EOFError, NotImplementedError, OverflowError),
)
_REFERENCE = re.compile(r"([A-Za-z]{0,7})([0-9]{1,10})")
_SHARED = re.compile(rb"""=["']s["'][^<]{0,200}<(?:\w+:)?v>(\d{1,9})""")
# BIFF records that hold a row, a column and a value.
_XLS_CELLS = frozenset([0x06, 0xBD, 0xD6, 0xFD, 0x203, 0x204, 0x205, 0x27E])
_XLS_EOF, _XLS_PASSWORD, _XLS_SHEET, _XLS_RUN, _XLS_SIZE = 0x0A, 0x2F, 0x85, 0xBD, 0x200


class Footprint:
    """A running count of the cells and bytes that a workbook will take once it is read.

    Adding to it raises DocumentError past a limit. It also notes where merged cells are found.
    """

    def __init__(self) -> None:
        self.cells = 0
        self.size = 0
        # Asking calamine for merges costs a second pass over an xlsx sheet.
        self.load_merges = False
        # It cannot give those of an ods file. These are by sheet index.
        self.merges: dict[int, list[Merge]] = {}

    def add_bytes(self, size: int) -> None:
        self.size += size
        if self.size > MAX_UNPACKED:
            raise DocumentError(
                f"the workbook unpacks to over {MAX_UNPACKED >> 30} GiB; split it, or use CSV"
            )

    def add_cells(self, cells: int) -> None:
        self.cells += cells
        if self.cells > MAX_CELLS:
            raise DocumentError(
                f"the workbook spans over {MAX_CELLS:,} cells, counting the blanks between "
                "values; delete stray cells far from the data, or use CSV"
            )


class _Extent:
    """The rectangle round a sheet's values, charged to the footprint as it grows."""

    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint
        self.top = self.left = 1 << 62
        self.bottom = self.right = -1
        self.area = 0

    def include(self, row: int, column: int) -> None:
        if self.top <= row <= self.bottom and self.left <= column <= self.right:
            return
        self.top, self.bottom = min(self.top, row), max(self.bottom, row)
        self.left, self.right = min(self.left, column), max(self.right, column)
        area = (self.bottom - self.top + 1) * (self.right - self.left + 1)
        self.footprint.add_cells(area - self.area)
        self.area = area


def damaged(cause: object) -> DocumentError:
    return DocumentError(f"the workbook is damaged or cut short: {str(cause)[:200]}")


def measure_workbook(data: bytes) -> Footprint:
    """Refuse what is no workbook, or is past a limit."""
    footprint = Footprint()
    try:
        if data.startswith(b"PK"):
            _measure_zip(data, footprint)
        elif data.startswith(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1"):
            _measure_xls(_xls_stream(data), footprint)
        elif data[:1024].lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<"):
            raise WrongFormat("HTML or XML, not a workbook; if it holds a table, try format: html")
        else:
            raise WrongFormat("not an xlsx, xls or ods workbook; if it is text, try format: csv")
    except _DAMAGE as error:
        raise damaged(error) from None
    return footprint


def _measure_zip(data: bytes, footprint: Footprint) -> None:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        names = [member.filename.lower().rpartition("/")[2] for member in members]
        if any(member.flag_bits & 1 for member in members):
            raise DocumentError(LOCKED)
        if "workbook.bin" in names:
            raise WrongFormat("an xlsb workbook; save it as xlsx")
        if "workbook.xml" not in names and "content.xml" not in names:
            raise WrongFormat("a zip archive or an office document, but not a workbook")
        footprint.add_bytes(sum(member.file_size for member in members))
        parts = [_unpack(archive, member) for member in members]
    lengths: list[int] = []
    for name, xml in zip(names, parts, strict=True):
        if name == "manifest.xml" and b"encryption-data" in xml:
            raise DocumentError(LOCKED)
        if name == "mimetype" and b"spreadsheet" not in xml:
            raise WrongFormat("an office document, but not a workbook")
        if name == "sharedstrings.xml":
            lengths = list(map(len, re.split(rb"</(?:\w+:)?si>", xml)))
            # Calamine reserves room for the stated number of strings.
            stated = re.search(rb"uniqueCount\s*=\s*.(\d{1,20})", xml)
            footprint.add_bytes(24 * int(stated[1]) if stated else 0)
    longest = max(lengths, default=0)
    for member, xml in zip(members, parts, strict=True):
        if member.filename.lower() == "content.xml":
            _OdsWalk(footprint).run(xml)
        elif re.search(rb"sheetData[\s>]", xml):
            footprint.load_merges = footprint.load_merges or b"mergeCell" in xml
            _measure_xlsx_sheet(xml, footprint)
            # A cell that shows a shared string takes at least 20 bytes.
            if longest * (len(xml) // 20) > MAX_UNPACKED - footprint.size:
                used = map(int, _SHARED.findall(xml))
                footprint.add_bytes(sum(lengths[index] for index in used if index < len(lengths)))


def _unpack(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("unknown compression")
    # One byte more shows up a part that understates its size.
    member.file_size += 1
    with archive.open(member) as part:
        xml = part.read(member.file_size)
    if len(xml) == member.file_size:
        raise ValueError("a part is larger than it says")
    return xml


def _walk(
    xml: bytes,
    start: Callable[[str, dict[str, str]], None],
    text: Callable[[str], None] | None = None,
) -> None:
    def refuse(*_: object) -> None:
        raise ValueError("it declares entities")

    parser = expat.ParserCreate()
    parser.EntityDeclHandler = refuse
    parser.StartElementHandler = start
    parser.CharacterDataHandler = text
    parser.Parse(xml, True)


def _reference(text: str) -> tuple[int, int]:
    """The row and column of a reference such as B7, both from 1."""
    found = _REFERENCE.fullmatch(text)
    if found is None:
        raise ValueError(f"bad cell reference {text[:20]!r}")
    column = 0
    for letter in found[1].upper():
        column = column * 26 + ord(letter) - 64
    return int(found[2]), column


def _likely_bound(xml: bytes) -> int | None:
    """A bound on a sheet's cells, guessed from its ends and then proved in one regex pass."""
    last = max(xml.rfind(b'<c r="'), 0)
    ends = re.findall(rb'[":]([A-Z]{1,3})([0-9]{1,7})"', xml[:2048] + xml[last : last + 20])
    if not ends:
        return None
    letters = max((found[0].decode() for found in ends), key=lambda text: (len(text), text))
    digits = str(max(int(found[1]) for found in ends))
    # Rounded up to ranges that a regex tests cheaply: AB123 to AZ199.
    columns = f"[A-{letters[0]}]" + "[A-Z]" * (len(letters) - 1)
    rows = f"[0-{digits[0]}]" + "[0-9]" * (len(digits) - 1)
    if len(letters) > 1:
        columns = f"(?:[A-Z]{{1,{len(letters) - 1}}}|{columns})"
    if len(digits) > 1:
        rows = f'(?:[0-9]{{1,{len(digits) - 1}}}+"|{rows}")'
    else:
        rows += '"'
    other_cell = rf'c(?<=[<:]c)(?! r="{columns}{rows}[^r>]*+>)[\s/>]'
    if re.search(other_cell.encode(), xml):
        return None
    height, width = _reference(
        letters[0].ljust(len(letters), "Z") + digits[0].ljust(len(digits), "9")
    )
    return height * width


def _measure_xlsx_sheet(xml: bytes, footprint: Footprint) -> None:
    bound = _likely_bound(xml)
    # Half is kept back, so that a rounded-up bound seldom costs a later sheet its room.
    if bound is not None and footprint.cells + bound <= MAX_CELLS // 2:
        footprint.add_cells(bound)
        return
    extent = _Extent(footprint)
    row = column = 0

    def start(name: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        name = name.rpartition(":")[2]
        if name == "c":
            row, column = _reference(attributes["r"]) if "r" in attributes else (row, column + 1)
        elif name in ("v", "is"):
            extent.include(row, column)
        elif name == "row":
            row, column = int(attributes.get("r", row + 1)), 0

    _walk(xml, start)


class _OdsWalk:
    """Follows the repeat counts of an ods file. Blank cells cost nothing until a value follows."""

    def __init__(self, footprint: Footprint) -> None:
        self.footprint = footprint
        self.extent = _Extent(footprint)
        self.sheet = -1
        self.row = self.column = self.height = self.copies = 0

    def run(self, xml: bytes) -> None:
        _walk(xml, self.start, text=self.text)

    def start(self, name: str, attributes: dict[str, str]) -> None:
        def count(attribute: str) -> int:
            return max(int(attributes.get(attribute, 1)), 1)

        if name in ("table:table-cell", "table:covered-table-cell"):
            row, column, width = self.row, self.column, count("table:number-columns-repeated")
            self.column += width
            self.copies = self.height * width
            if any(key.startswith("office:") or key == "table:formula" for key in attributes):
                # Calamine stores the blanks to the left of a value too.
                self.extent.include(row, 0)
                self.extent.include(row + self.height - 1, self.column - 1)
                if self.copies > 1:
                    self.text("".join(attributes.values()))
            if (
                "table:number-columns-spanned" in attributes
                or "table:number-rows-spanned" in attributes
            ):
                bottom = row + count("table:number-rows-spanned") - 1
                right = column + count("table:number-columns-spanned") - 1
                self.footprint.merges.setdefault(self.sheet, []).append(
                    ((row, column), (bottom, right))
                )
        elif name == "table:table-row":
            self.row += self.height
            self.column, self.height, self.copies = 0, count("table:number-rows-repeated"), 0
        elif name == "text:s":
            self.footprint.add_bytes(count("text:c") * max(self.copies, 1))
        elif name == "table:table":
            self.extent = _Extent(self.footprint)
            self.sheet += 1
            self.row = self.height = self.copies = 0

    def text(self, text: str) -> None:
        if self.copies > 1 and not text.isspace():
            self.footprint.add_bytes(len(text) * self.copies)


def _xls_stream(data: bytes) -> bytes:
    """The workbook stream of a compound file."""
    shift, directory, small_table, more = struct.unpack_from("<30xH16xI8xI4xI", data)
    if shift not in (9, 12):
        raise ValueError("bad sector size")
    size = 1 << shift
    sectors = data[size:]

    def numbers(block: bytes) -> list[int]:
        return list(struct.unpack_from(f"<{len(block) // 4}I", block))

    def chain(source: bytes, table: list[int], at: int, step: int = size) -> bytes:
        blocks: list[bytes] = []
        while at < len(table):
            if len(blocks) * step > len(source):
                raise ValueError("its sectors form a loop")
            blocks.append(source[at * step : (at + 1) * step])
            at = table[at]
        return b"".join(blocks)

    listed = numbers(data[76:512])
    while more * size < len(sectors):
        if len(listed) > len(data):
            raise ValueError("its sectors form a loop")
        *further, more = numbers(sectors[more * size : (more + 1) * size])
        listed += further
    needed = listed[: len(sectors) // size // (size // 4) + 1]
    table = numbers(b"".join(sectors[at * size : (at + 1) * size] for at in needed))
    entries = list(struct.iter_unpack("<64s52xII4x", chain(sectors, table, directory)))
    streams = {
        name.decode("utf-16-le", "replace").partition("\0")[0].lower(): (start, length)
        for name, start, length in reversed(entries)
    }
    if "encryptedpackage" in streams:
        raise DocumentError(LOCKED)
    if not streams:
        raise ValueError("it has no directory")
    if "workbook" not in streams and "book" not in streams:
        raise WrongFormat("an office document, but not a workbook")
    start, length = streams.get("workbook") or streams["book"]
    if length >= 4096:
        return chain(sectors, table, start)
    small = chain(sectors, table, entries[0][1])
    return chain(small, numbers(chain(sectors, table, small_table)), start, 64)


def _measure_xls(stream: bytes, footprint: Footprint) -> None:
    footprint.load_merges = True
    read = struct.Struct("<4H").unpack_from
    stream += bytes(4)
    starts, walked = [0], 0
    # The first part lists where the sheets start, which extends this loop.
    for start in starts:
        extent, at = _Extent(footprint), start
        while at + 8 <= len(stream):
            kind, length, row, column = read(stream, at)
            if kind in _XLS_CELLS:
                extent.include(row, column)
                if kind == _XLS_RUN:
                    extent.include(row, column + max(length - 12, 0) // 6)
            elif kind == _XLS_SHEET and not start:
                starts.append(column << 16 | row or len(stream))
            elif kind == _XLS_SIZE and length == 14:
                # Calamine reserves room for the stated size.
                top, bottom, left, right = struct.unpack_from("<IIHH", stream, at + 4)
                if (
                    bottom > 65536
                    or right > 257
                    or (bottom and right and (top > bottom or left > right))
                ):
                    raise ValueError("a sheet states an impossible size")
            elif kind == _XLS_PASSWORD:
                raise DocumentError(LOCKED)
            elif kind == _XLS_EOF:
                break
            at += 4 + length
        walked += at - start
        if walked > len(stream):
            raise ValueError("its sheets overlap")
