"""This module defines the selectors that search: CSS, XPath, regex, JSON paths and columns.

A constructor raises ValueError for an expression that is not valid.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from rulecrawl.document.html import css, markup, xpath
from rulecrawl.document.patterns import Pattern
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.selector import MatchKind, Selector, Single

if TYPE_CHECKING:
    from rulecrawl.document.tabular.grids import Sheet

_ENDS_IN_A_NAME = re.compile(r"""(?:\.[^\W\d][\w-]*|\[\s*(?:'[^']*'|"[^"]*")\s*\]|^\$)$""")


class Css(Selector):
    """This selector finds the elements that match a CSS selector."""

    gives = MatchKind.ELEMENT
    is_lookup = True

    def __init__(self, source: str, *, in_row: bool = False) -> None:
        self.source = source
        self.in_row = in_row
        # Without the row's anchor, which a message would otherwise quote.
        markup.check_css(css.adapt(source, in_row=False))
        self._css = css.adapt(source, in_row=in_row)

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        selector = self._css
        return [node.select(selector) for node in nodes]

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        selector = self._css
        return [node.select_one(selector) for node in nodes]


class XPath(Selector):
    """This selector evaluates an XPath expression, which gives elements or plain values."""

    gives = MatchKind.MIXED
    is_lookup = True

    def __init__(self, source: str, *, in_row: bool, xml: bool) -> None:
        self.source = source
        self.in_row = in_row
        self.xml = xml
        self._evaluate = markup.compile_xpath(xpath.adapt(source, in_row=in_row, xml=xml))
        if step := xpath.NEAREST_SIBLING.fullmatch(source):
            self._evaluate = _neighbour_first(step, self._evaluate, xml)

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        results = map(self._evaluate, nodes)
        return [result if isinstance(result, list) else _scalar(result) for result in results]


def _neighbour_first(
    step: re.Match[str], evaluate: Callable[[Any], Any], xml: bool
) -> Callable[[Any], Any]:
    """turbohtml lists all siblings to take the first, which over a long list is quadratic."""
    tag, following = step["tag"], step["side"] == "following"
    onward = markup.compile_xpath(xpath.adapt(f".{step['rest']}", in_row=True, xml=xml))

    def shortcut(node: Any) -> Any:
        near = markup.neighbour(node, following=following)
        return onward(near) if near and tag in (near.tag, "*") else evaluate(node)

    return shortcut


def _scalar(result: str | float | bool) -> list[Any]:
    if isinstance(result, float):
        return [int(result) if result.is_integer() else result] if math.isfinite(result) else []
    return [] if result == "" else [result]


class Attribute(Single):
    """This selector reads one attribute of each element."""

    is_lookup = True

    def __init__(self, name: str) -> None:
        self.source = name

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        name, element = self.source, markup.Element
        nodes = [node.element if type(node) is Line else node for node in nodes]
        values = [node.attr(name) if type(node) is element else None for node in nodes]
        return [value and value.strip() for value in values]


class Regex(Selector):
    """This selector searches text with a regular expression."""

    def __init__(self, source: str) -> None:
        self.source = source
        self._pattern = Pattern(source)

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return self._pattern.all(nodes)

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        return self._pattern.first(nodes)


class DottedPath(Single):
    """This selector follows a path such as `offers.0.price` into JSON."""

    gives = MatchKind.JSON
    is_lookup = True

    def __init__(self, source: str) -> None:
        self.source = source
        self.keys = re.sub(r"\[(-?\d+)\]", r".\1", source).removeprefix(".").split(".")
        if "" in self.keys or "*" in self.keys or "[*]" in source:
            raise ValueError('a dotted path is names and numbers. JSONPath starts with "$".')

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        values = nodes
        for key in self.keys:
            try:
                values = [value.get(key) for value in values]
            except AttributeError:
                values = [step(value, key) for value in values]
        return values


def step(value: Any, key: str) -> Any:
    if isinstance(value, dict):
        return value.get(key)
    if isinstance(value, list) and key.removeprefix("-").isdecimal() and len(key) < 20:
        return value[int(key)] if -len(value) <= int(key) < len(value) else None
    return None


class JsonPath(Selector):
    """This selector runs a JSONPath query, which starts with `$`."""

    gives = MatchKind.JSON

    def __init__(self, source: str) -> None:
        from rulecrawl.document.json.jsonpaths import JsonPathQuery

        self.source = source
        self._query = JsonPathQuery(source)
        self._names_an_array = self._query.is_singular or bool(_ENDS_IN_A_NAME.search(source))

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return list(map(self._query.matches, nodes))

    def items(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        groups = self.all(nodes, page)
        if not self._names_an_array:
            return groups
        return [
            [
                item
                for match in matches
                if match is not None
                for item in (match if isinstance(match, list) else [match])
            ]
            for matches in groups
        ]


class Line(NamedTuple):
    """A line is one row of a sheet or of an HTML table."""

    sheet: "Sheet"
    cells: Sequence[Any]
    element: markup.Element | None = None


class Column(Single):
    """This selector reads one cell of each line, by its header or its position."""

    is_lookup = True

    def __init__(self, source: str | int, *, of_elements: bool) -> None:
        from rulecrawl.document.tabular import grids

        self.source = source
        self.key = grids.column_key(str(source))
        self.gives = MatchKind.MIXED if of_elements else MatchKind.JSON
        self._value = None if of_elements else grids.cell_value

    def position(self, sheet: "Sheet") -> int | None:
        found = sheet.position(self.key)
        if found is None and isinstance(self.source, int) and 0 < self.source <= len(sheet.columns):
            return self.source - 1
        return found

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        if not nodes:
            return []
        if nodes[0].sheet is not nodes[-1].sheet:
            return [self.first([line], page)[0] for line in nodes]
        position = self.position(nodes[0].sheet)
        if position is None:
            return [None] * len(nodes)
        cells = [line[1][position] for line in nodes]
        return list(map(self._value, cells)) if self._value else cells


class Table(Selector):
    """This selector gives the lines of each HTML table that it is given."""

    gives = MatchKind.TABLE_LINE

    def __init__(self, wanted: set[str]) -> None:
        # The row's `column` selectors fill this set as they compile.
        self._wanted = wanted

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return [self._lines(node) for node in nodes]

    def _lines(self, node: markup.Node) -> list[Line]:
        from rulecrawl.document.tabular.tables import read_table

        is_table = isinstance(node, markup.Element) and node.tag == "table"
        table = node if is_table else node.select_one("table")
        if not isinstance(table, markup.Element):
            return []
        sheet = read_table(table, frozenset(self._wanted))
        lines = []
        above: set[Any] = {None}
        for cells in sheet.rows:
            # A cell that spans down from above belongs to another <tr>.
            own = next((cell for cell in cells if cell not in above), None)
            lines.append(Line(sheet, cells, own and own.parent))
            above = {None, *cells}
        return lines
