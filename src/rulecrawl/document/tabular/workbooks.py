"""Reads xlsx, xls and ods workbooks as sheets with calamine, and fills in merged cells."""

import io
from typing import TYPE_CHECKING, Any

from rulecrawl.document.document import Document
from rulecrawl.document.tabular.grids import MAX_CELLS, Sheet, column_key, read_grid
from rulecrawl.model.errors import DocumentError

if TYPE_CHECKING:
    from python_calamine import CalamineWorkbook

    from rulecrawl.document.tabular.workbook_limits import Footprint, Merge


def read_document(
    document: Document, wanted: frozenset[str], sheet: str | int | None
) -> list[Sheet]:
    """The registry's reader for `format: excel`."""
    return read_workbook(document.body, wanted, sheet)


def read_workbook(data: bytes, wanted: frozenset[str], sheet: str | int | None) -> list[Sheet]:
    """Every non-empty sheet of a workbook, or the one named or numbered from 1."""
    import python_calamine as calamine

    from rulecrawl.document.tabular.workbook_limits import LOCKED, damaged, measure_workbook

    footprint = measure_workbook(data)
    try:
        with calamine.CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            if sheet is not None:
                return [_read_sheet(book, _choose(book.sheet_names, sheet), footprint, wanted)]
            sheets = [
                _read_sheet(book, index, footprint, wanted)
                for index, about in enumerate(book.sheets_metadata)
                if about.typ == calamine.SheetTypeEnum.WorkSheet
            ]
    except calamine.PasswordError:
        raise DocumentError(LOCKED) from None
    except BaseException as error:
        # A Rust panic is no Exception, and its class cannot be imported.
        panicked = type(error).__name__ == "PanicException"
        if panicked or isinstance(
            error, calamine.CalamineError | OSError | ValueError | OverflowError
        ):
            raise damaged(error) from None
        raise
    return [found for found in sheets if found.columns]


def _choose(names: list[str], sheet: str | int) -> int:
    if isinstance(sheet, int) and 1 <= sheet <= len(names):
        return sheet - 1
    if sheet in names:
        return names.index(str(sheet))
    # A number past the last sheet may be a name, such as 2027.
    alike = [i for i, name in enumerate(names) if column_key(name) == column_key(str(sheet))]
    if len(alike) == 1:
        return alike[0]
    listed = ", ".join(f"{number} {name!r}" for number, name in enumerate(names, 1))
    raise DocumentError(f"the workbook has no sheet {sheet!r}; its sheets are {listed}")


def _read_sheet(
    book: "CalamineWorkbook", index: int, footprint: "Footprint", wanted: frozenset[str]
) -> Sheet:
    source = book.get_sheet_by_index(index, load_merged_cells=footprint.load_merges)
    grid: list[list[Any]] = source.to_python()
    merges = source.merged_cell_ranges if footprint.load_merges else footprint.merges.get(index, [])
    spanning = _fill_merges(grid, source.start or (0, 0), merges)
    return read_grid(source.name, grid, wanted, spanning)


def _fill_merges(grid: list[list[Any]], origin: tuple[int, int], merges: "list[Merge]") -> set[int]:
    """Copy each merged value to all of its cells, and give the rows that this touches."""
    spanning: set[int] = set()
    filled = 0
    for (top, left), (bottom, right) in merges:
        top, left = top - origin[0], left - origin[1]
        if not (0 <= top < len(grid) and 0 <= left < len(grid[0])):
            continue
        bottom, right = min(bottom - origin[0] + 1, len(grid)), right - origin[1] + 1
        right = min(right, len(grid[0]))
        value = grid[top][left]
        if value == "" or right <= left:
            continue
        filled += max(bottom - top, 0) * (right - left)
        if filled > MAX_CELLS:
            raise DocumentError("the workbook's merged cells overlap; open it and save it again")
        if right - left == len(grid[0]) > 1:
            # A title, section heading or note across the sheet is no value of every column.
            grid[top] = [""] * (right - left)
            continue
        for row in grid[top:bottom]:
            row[left:right] = [value] * (right - left)
        spanning.update(range(top, bottom))
    return spanning
