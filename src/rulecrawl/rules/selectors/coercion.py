"""This module coerces a match to the format that the next selector reads.

It parses JSON in a script tag or HTML in a JSON string, and renders markup for `as`.
"""

import re
from collections.abc import Callable
from typing import Any

from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element, Node
from rulecrawl.document.json.jsondata import parse_json
from rulecrawl.job.templates import as_text
from rulecrawl.model.errors import DocumentError, WrongFormat
from rulecrawl.model.reasons import Problem
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.queries import Line

_VERBATIM = frozenset({"pre", "script", "style", "textarea"})
_COMMENT_MARKS = re.compile(r"^\s*(?://\s*)?(?:<!--|<!\[CDATA\[)|(?://\s*)?(?:-->|\]\]>)\s*$")


def to_markup(value: Any, page: ParseContext) -> Node | None:
    if isinstance(value, Line):
        return value.element
    if not isinstance(value, str):
        return value if isinstance(value, Node) else None
    if ("html", value) not in page.parsed:
        page.parsed["html", value] = markup.parse_fragment(value)
    parsed: Node = page.parsed["html", value]
    return parsed


def to_inner_markup(value: Any, page: ParseContext) -> Node | None:
    """As `to_markup`, but HTML that an element holds as text is parsed, as in an RSS item."""
    if isinstance(value, Node) and not markup.has_elements(value):
        text = value.text if isinstance(value, Element) else getattr(value, "data", "")
        if "<" in text:
            return to_markup(text, page)
    return to_markup(value, page)


def to_json(value: Any, page: ParseContext) -> Any:
    if isinstance(value, Node):
        value = value.text
    if not isinstance(value, str):
        return value
    if ("json", value) not in page.parsed:
        data = None
        try:
            data = parse_json(
                _COMMENT_MARKS.sub("", value) if value.rstrip()[-1:] == ">" else value
            )
        except WrongFormat:
            pass  # Most scripts on a page hold no JSON, and simply do not match.
        except DocumentError as error:
            page.note(Problem.UNCONVERTED, "embedded JSON", f"{value.strip()[:60]!r}: {error}")
        page.parsed["json", value] = data
    return page.parsed["json", value]


def unix_lines(text: str) -> str:
    """So that a regex's `.` and `$` treat every file's line ends alike."""
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def to_source(value: Any, page: ParseContext) -> str:
    """What a regex searches in a row: the row as the document writes it."""
    if value is page.root:
        return unix_lines(page.document.text)
    if isinstance(value, Line):
        from rulecrawl.document.tabular.grids import cell_value

        if value.element is not None:
            return value.element.html
        cells = map(cell_value, value.cells)
        return "\t".join("" if cell is None else as_text(cell) for cell in cells)
    return value.html if isinstance(value, Node) else as_text(value)


def to_text(value: Any, page: ParseContext) -> str:
    """What a regex searches in another selector's result."""
    if isinstance(value, Element) and value.tag not in _VERBATIM:
        return markup.text(value)
    if isinstance(value, Node):
        return value.text or getattr(value, "data", "")
    return to_source(value, page)


def to_plain_text(value: Any, page: ParseContext) -> Any:
    return _rendered(value, page, markup.text)


def to_lines(value: Any, page: ParseContext) -> Any:
    return _rendered(value, page, markup.lines)


def to_markdown(value: Any, page: ParseContext) -> Any:
    def render(node: Node) -> str:
        return page.mask(markup.markdown(node, page.base, page.link_encoding))

    return _rendered(value, page, render)


def to_html(value: Any, page: ParseContext) -> Any:
    if _is_feed_text(value):
        return value.text.strip()
    return value if isinstance(value, str) else _rendered(value, page, lambda node: node.html)


def _rendered(value: Any, page: ParseContext, render: Callable[[Node], str]) -> Any:
    """What is no markup, such as a number in JSON, stays as it is."""
    node = to_markup(value.text if _is_feed_text(value) else value, page)
    return render(node) if node else None if isinstance(value, Line) else value


def _is_feed_text(value: Any) -> bool:
    """Escaped tags are markup in a feed, but on a web page they are text about markup."""
    return isinstance(value, Element) and not (markup.is_html(value) or markup.has_elements(value))
