"""This module writes a list in HTML as job data: its `each`, and the fields relative to it."""

import re
from collections.abc import Collection, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element, css_as_xpath
from rulecrawl.document.tabular.grids import Sheet
from rulecrawl.document.tabular.tables import read_table
from rulecrawl.infer import words
from rulecrawl.infer.html.anchors import selector_for
from rulecrawl.infer.html.candidates import Candidate, text_of
from rulecrawl.infer.html.columns import MAX_COLUMNS, ColumnFinder, InferredColumn
from rulecrawl.infer.html.locators import chained, text_is
from rulecrawl.infer.html.naming import name_for
from rulecrawl.infer.html.row_detection import Rows, is_header, spread, width
from rulecrawl.infer.sample import Data, Sample
from rulecrawl.model import urls

_FILE = re.compile(r"\.(?:pdf|zip|rar|7z|gz|xz|docx?|xlsx?|pptx?|jpe?g|png|mp[34])$", re.IGNORECASE)


_ELSEWHERE = re.compile("author|user|categor|tags|作者|分类")


class InferredField(NamedTuple):
    """This is an inferred column with the name that it will have in the job."""

    name: str
    rule: Data
    # Selects the elements that hold the values.
    locator: Data
    column: InferredColumn
    finder: ColumnFinder


class ElementListing:
    """This gives the `each` and the fields of a list whose rows are elements."""

    def __init__(self, sample: Sample, rows: Rows, each: Any = None) -> None:
        self.sample = sample
        self.rows = rows
        self._each = each

    @cached_property
    def each(self) -> Any:
        return self._each or selector_for(self.sample.root, self.rows.heads)

    @cached_property
    def _finder(self) -> ColumnFinder:
        return ColumnFinder(self.sample, self.rows)

    def is_label(self, text: str) -> bool:
        return self._finder.is_label(text)

    def field(
        self,
        candidate: Candidate,
        include: Sequence[Element] = (),
        exclude: Collection[Element] = (),
    ) -> InferredField | None:
        column = self._finder.column(candidate, include, exclude)
        return column and self._named(column, has_title=False)

    def fields(self) -> list[InferredField]:
        fields: list[InferredField] = []
        for column in self._finder.all():
            has_title = any(field.name in ("title", "name") for field in fields)
            field = self._named(column, has_title=has_title)
            if column.candidate.is_link:
                inside = (
                    f
                    for f in fields
                    if f.column.candidate.element.closest("a") == column.candidate.element
                )
                field = field._replace(name=next((f"{f.name}_url" for f in inside), field.name))
            fields.append(field)
        return fields

    def _named(self, column: InferredColumn, *, has_title: bool) -> InferredField:
        head = self.rows.head_of(column.candidate.element)
        if head and self.rows.header and not column.label:
            line = set(words.lineage(column.candidate.element))
            pairs = zip(words.children(self.rows.header), words.children(head), strict=False)
            column = column._replace(label=next((text_of(h) for h, c in pairs if c in line), ""))
        name = name_for(column, head, has_title=has_title)
        return InferredField(name, column.rule, column.locator, column, self._finder)


class TableListing(ElementListing):
    """This gives the rules of a table that is read by its headers, so that its columns may move."""

    def __init__(self, sample: Sample, rows: Rows, sheets: list[Sheet], each: Any) -> None:
        super().__init__(sample, rows, each)
        self._sheets = sheets

    def field(
        self,
        candidate: Candidate,
        include: Sequence[Element] = (),
        exclude: Collection[Element] = (),
    ) -> InferredField | None:
        line = set(words.lineage(candidate.element))
        for sheet in self._sheets:
            for cells in sheet.rows:
                if not line.isdisjoint(cells):
                    index = next(at for at, cell in enumerate(cells) if cell in line)
                    finder = self._cells(sheet.columns[index])
                    if text_of(cells[index]) == text_of(candidate.element) and not candidate.read:
                        candidate = (
                            candidate
                            if candidate.element.attr("title")
                            else Candidate(cells[index], {})
                        )
                    include = [one for one in include if one.tag == candidate.element.tag]
                    column = finder.column(candidate, include, exclude)
                    return column and self._in_cell(sheet, index, column, finder)
        return None

    def fields(self) -> list[InferredField]:
        sheet = self._sheets[0]
        fields = []
        for index, heading in enumerate(sheet.columns[:MAX_COLUMNS]):
            finder = self._cells(heading)
            cell = next((one for one in finder.rows.heads if one.text.strip()), None)
            inner = finder.all() if finder.rows.heads else []
            texts = [one for one in inner if not (one.candidate.is_link or one.candidate.is_image)]
            is_compound = 1 < len(texts) <= 4 and cell and cell.select_one("div, br, small")
            is_special = len(texts) == 1 and texts[0].rule.keys() & {"attr", "many"}
            if cell is not None and not (is_compound or is_special):
                texts = [InferredColumn(Candidate(cell, {}), {"css": "."}, {"css": "."}, "")]
            links = [one for one in inner if one.candidate.is_link or one.candidate.is_image][:1]
            fields += [self._in_cell(sheet, index, column, finder) for column in texts + links]
        return fields

    def _cells(self, heading: str) -> ColumnFinder:
        cells = [
            row[sheet.columns.index(heading)]
            for sheet in self._sheets
            if heading in sheet.columns
            for row in sheet.rows
        ]
        return ColumnFinder(self.sample, Rows([cell for cell in dict.fromkeys(cells) if cell]))

    def _in_cell(
        self, sheet: Sheet, index: int, column: InferredColumn, finder: ColumnFinder
    ) -> InferredField:
        heading = sheet.columns[index]
        is_unnamed = heading == f"column {index + 1}"
        cell: Data = {"column": index + 1 if is_unnamed else heading}
        name = "" if is_unnamed else words.field_name(heading)
        if column.candidate.is_link:
            name = f"{name}_url" if name else "url"
        options = {key: value for key, value in column.rule.items() if key == "many"}
        selector = {key: value for key, value in column.rule.items() if key != "many"}
        if selector.keys() == {"css", "attr"} and selector["css"] != ".":
            selector = {"css": f"{selector['css']}::attr({selector['attr']})"}
        rule = chained(cell, selector) | options
        name = name or name_for(column, None)
        return InferredField(name, rule, chained(cell, column.locator), column, finder)


def listing_of(sample: Sample, rows: Rows) -> ElementListing:
    """A table with headers if the rows are one, and otherwise the rows as they are."""
    if rows.heads[0].tag != "tr" or rows.split:
        return ElementListing(sample, _unwrapped(rows))
    own = [table for table in dict.fromkeys(h.closest("table") for h in rows.heads) if table]
    headers = [_header_cells(table) for table in own]
    if not own or not all(headers):
        return ElementListing(sample, rows)
    tables = [
        table
        for table in sample.root.select("table")
        if table in own or _share_headings(headers[0], _header_cells(table))
    ]
    sheets = [read_table(table, frozenset()) for table in tables]
    if not sheets[0].rows or all(name.startswith("column ") for name in sheets[0].columns):
        return ElementListing(sample, rows)
    if any(len(row) > 1 and len(set(row) - {None}) == 1 for sheet in sheets for row in sheet.rows):
        # Read by headers, a section's name or a pager across the table would be a row.
        return ElementListing(sample, Rows(rows.heads, header=headers[0][0].closest("tr")))
    return _table(sample, sheets, {"table": _table_selector(sample, tables, headers[0])})


def _share_headings(one: list[Element], other: list[Element]) -> bool:
    ours, theirs = set(map(text_of, one)), set(map(text_of, other))
    return len(ours & theirs) >= 0.6 * max(len(ours), len(theirs))


def _table_selector(sample: Sample, tables: list[Element], header: list[Element]) -> Any:
    """A table with no name of its own is best known by one of its headings."""
    css = selector_for(sample.root, tables)
    if not re.search(r"[>:\[]|^table$", css) and sample.root.select(css) == tables:
        return css
    by_heading = (f"//table[*/tr/{cell.tag}[{text_is(cell)}]]" for cell in header if text_of(cell))
    choices = ({"xpath": xpath} for xpath in islice(by_heading, 6))
    return next((choice for choice in choices if sample.select(choice)[0] == tables), css)


def listing_for(sample: Sample, each: Any, clicked: Element) -> ElementListing:
    """The rows that an `each` already selects."""
    if isinstance(each, dict) and "table" in each:
        tables = sample.select_rows(each["table"])
        return _table(sample, [read_table(table, frozenset()) for table in tables], each)
    heads = [one for one in sample.select_rows(each) if isinstance(one, Element)]
    rows = Rows(heads)
    return ElementListing(sample, rows if rows.head_of(clicked) else Rows(heads, split=True), each)


def _unwrapped(rows: Rows) -> Rows:
    """A card has a better name than the grid's cell around it."""

    def is_named(element: Element) -> bool:
        return any(cost < 2 and test[0] != "#" for cost, test in words.tests_for(element))

    first = words.children(rows.heads[0])
    if rows.split or is_named(rows.heads[0]) or len(first) != 1 or not is_named(first[0]):
        return rows
    if first[0].tag not in ("div", "article") or markup.own_text(rows.heads[0]):
        return rows
    inner = [words.children(head) for head in rows.heads]
    return Rows([one[0] for one in inner]) if all(len(one) == 1 for one in inner) else rows


def _table(sample: Sample, sheets: list[Sheet], each: Any) -> TableListing:
    lasts = (next(filter(None, reversed(row)), None) for sheet in sheets for row in sheet.rows)
    heads = [cell.parent for cell in lasts if cell]
    return TableListing(sample, Rows(list(dict.fromkeys(heads))), sheets, each)


def _header_cells(table: Element) -> list[Element]:
    """Empty if the table has no header."""
    lines = table.select(":scope > * > tr")
    for index, line in enumerate(lines[:3]):
        cells = words.children(line)
        if len(cells) < 2 or not line.text.strip():
            continue
        is_marked = all(one.tag == "th" or not one.text.strip() for one in cells)
        if is_marked or line in table.select(":scope > thead > tr"):
            return cells
        # Older sites write the header with td.
        below = lines[index + 1 : index + 6]
        return cells if below and cells[0].tag == "td" and is_header(line, below) else []
    return []


def detail_link(sample: Sample, fields: list[InferredField]) -> InferredField | None:
    """The link that leads to each row's own page on the same site."""
    best, highest = None, 0.5
    for field in (field for field in fields if field.column.candidate.is_link):
        links = [sample.link(href) for href in field.finder.values(field.column)]
        site = urls.host(sample.url or "http://page.invalid/").removeprefix("www.")
        pages = {
            link
            for link in links
            if link and link != sample.url and not _FILE.search(link.partition("?")[0])
            if urls.host(link).removeprefix("www.") == site
        }
        elements = spread(field.finder.matches(field.column), 6)
        is_title = any(one.closest("h1, h2, h3, h4, h5") for one in elements)
        length = min(sum(width(text_of(one)) for one in elements) / 1000, 0.15)
        score = len(pages) / len(links) * (1 + 0.2 * is_title + length + 0.1 * (best is None))
        score *= 0.4 if _ELSEWHERE.search(field.name) else 1
        if score > highest and "many" not in field.rule:
            best, highest = field, score
    return best


def follow_rule(field: InferredField) -> Data:
    """`follow` takes every match, so a locator that relies on the first must say so."""
    groups = field.finder.sample.select(field.column.locator, spread(field.finder.rows.heads, 60))
    is_ambiguous = any(len({one.attr("href") for one in group}) > 1 for group in groups)
    if not is_ambiguous:
        return field.locator
    first = {"xpath": f"({_as_xpath(field.column.locator)})[1]"}
    return chained({"column": field.rule["column"]}, first) if "column" in field.rule else first


def _as_xpath(locator: Data) -> str:
    if "css" not in locator:
        path: str = locator["xpath"]
    elif locator["css"][0] in "+>":
        path = css_as_xpath(f"* {locator['css']}", "self::")
    else:
        path = css_as_xpath(locator["css"], "descendant::")
    then = locator.get("then")
    if then is None:
        return path
    rest = _as_xpath({"css": then} if isinstance(then, str) else then)
    return f"({path}){'' if rest.startswith('/') else '/'}{rest}"
