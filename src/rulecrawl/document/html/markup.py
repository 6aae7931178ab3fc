"""Parses HTML and XML with turbohtml, and reads text, links and Markdown from the trees."""

import re
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from html import escape, unescape
from typing import Any

import turbohtml
from turbohtml import Document as Tree
from turbohtml import Element, Node

from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError

__all__ = ["Element", "Node", "Tree"]

_XML_REPAIRS = re.compile(
    r"<!--.*?(?:-->|\Z)|<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)"
    r"|(?P<entity>&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)(?:\w{1,64};)?)",
    re.DOTALL,
)
_REFRESH_AT_ONCE = re.compile(
    r"\s*(?:0++|(?=\.))(?:\.[\d.]*+)?[\s;,]++(?:url\s*=\s*)?(.*)", re.I | re.S
)
_XML_FORBIDS = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f]")
_BLOCKS = (
    "address, article, aside, blockquote, br, caption, dd, details, div, dl, dt, fieldset, "
    "figcaption, figure, footer, form, h1, h2, h3, h4, h5, h6, header, hr, li, main, nav, ol, "
    "option, p, pre, section, summary, table, tr, ul"
)
_INVISIBLE = "head, noscript, script, style, template"
_NOT_INLINE = f"{_BLOCKS}, td, th, {_INVISIBLE}"
# No parsed text holds this character.
_LINE_END = "\0"


def parse_html(source: str | bytes) -> Tree:
    """Bytes are decoded by their mark, else their <meta>, else detection."""
    return turbohtml.parse(
        source,
        detect_encoding=True,
        positions=False,
        allow_declarative_shadow_roots=False,
    )


def parse_fragment(text: str) -> Element:
    # Only a template's content may begin with any tag, <tr> and <td> included.
    return turbohtml.parse_fragment(text, "template", positions=False)


def parse_xml(text: str) -> Tree:
    """Parse XML, forgiving what feeds commonly get wrong. No entity is ever loaded."""
    text = _XML_FORBIDS.sub("", text.lstrip())
    if "&" in text or "<![CDATA[" in text:
        text = _XML_REPAIRS.sub(_repair_xml, text)
    try:
        return turbohtml.parse_xml(text)
    except turbohtml.HTMLParseError as error:
        raise DocumentError(f"not well-formed XML: {error}") from None


def _repair_xml(match: re.Match[str]) -> str:
    if match["cdata"] is not None:
        # turbohtml leaves CDATA sections out of an element's text.
        return escape(match["cdata"], quote=False)
    entity = match["entity"]
    if entity is None:
        return match[0]
    plain = unescape(entity)
    return escape(plain if len(plain) <= 2 else entity)


def check_css(selector: str) -> None:
    """Raises ValueError."""
    Element("p").select(selector)


def css_as_xpath(selector: str, prefix: str) -> str:
    """Raises ValueError."""
    from turbohtml.convert import ExpressionError, css_to_xpath

    try:
        return css_to_xpath(selector, prefix=prefix)
    except ExpressionError as error:
        raise ValueError(str(error)) from None


def compile_xpath(expression: str) -> Callable[[Node], Any]:
    """Raises ValueError."""
    extensions: Any = (
        {(None, "xml-namespace-uri"): _namespace_uri} if "xml-" in expression else None
    )
    compiled = turbohtml.XPath(expression, extensions=extensions)
    try:
        compiled(Element("p"))
    except TypeError as error:
        raise ValueError(str(error)) from None
    return compiled


def _namespace_uri(context: Any, *arguments: Any) -> str:
    nodes = arguments[0] if arguments else [context.context_node]
    node = nodes[0] if isinstance(nodes, list) and nodes else None
    prefix = node.tag.rpartition(":")[0] if isinstance(node, Element) else ""
    while isinstance(node, Element):
        if (uri := node.attr(f"xmlns:{prefix}" if prefix else "xmlns")) is not None:
            return uri
        node = node.parent
    return ""


def own_text(element: Node) -> str:
    """The text between an element's children. A comment, as React writes them, splits no word."""
    pieces = [
        child.data if isinstance(child, turbohtml.Text) else " " * isinstance(child, Element)
        for child in element
    ]
    return " ".join("".join(pieces).split())


def neighbour(node: Node, *, following: bool) -> Element | None:
    for sibling in node.next_siblings if following else node.previous_siblings:
        if isinstance(sibling, Element):
            return sibling
    return None


def has_elements(node: Node) -> bool:
    return any(isinstance(child, Element) for child in node)


def is_html(node: Node) -> bool:
    """Whether a node is part of a web page or of a fragment, and not of an XML document."""
    element = node.root if isinstance(node, Tree) else node
    return element is not None and element.closest("html, template") is not None


def text(node: Node) -> str:
    """The text that a reader sees, on one line."""
    if node.select_one(_NOT_INLINE) is None:
        return " ".join((node.text or getattr(node, "data", "")).split())
    return lines(node).replace("\n", " ")


def lines(node: Node) -> str:
    """The text that a reader sees, with a line for each block and each <br>."""
    marked = copy(node)
    if is_html(node):
        marked.remove(_INVISIBLE)
    for selector, gap in ((_BLOCKS, _LINE_END), ("td, th", " ")):
        for element in marked.select(selector):
            element.insert_before(turbohtml.Text(gap))
            element.insert_after(turbohtml.Text(gap))
    for pre in [marked] if node.closest("pre") else marked.select("pre"):
        if isinstance(pre, Element):
            pre.text = pre.text.replace("\n", _LINE_END)
    collapsed = " ".join(marked.text.split()).split(_LINE_END)
    return "\n".join(filter(None, map(str.strip, collapsed)))


def markdown(node: Node, base: str | None, encoding: str = "utf-8") -> str:
    if base:
        # Links are made absolute on a copy, so that other rules see the page unchanged.
        node = parse_fragment(node.html)
        for name in ("href", "src"):
            for link in node.select(f"[{name}]"):
                with suppress(ValueError):  # A broken link stays as it is written.
                    link.attrs[name] = urls.absolute(link.attr(name) or "", base, encoding)
    return node.to_markdown().strip()


def base_href(tree: Node) -> str | None:
    for base in tree.select("base[href]"):
        if base.closest("template, svg, math") is None:
            return base.attr("href")
    return None


def refresh_href(tree: Tree) -> str | None:
    """Where a meta refresh leads at once, as written.

    turbohtml's own reader escapes the query as UTF-8, whatever the page's encoding.
    """
    for meta in tree.select("meta[http-equiv=refresh i][content]"):
        if meta.closest("noscript, template") is None:
            match = _REFRESH_AT_ONCE.fullmatch(meta.attr("content") or "")
            target = match[1] if match else ""
            quote = target[:1] if target[:1] in ("'", '"') else ""
            return (target[1:].partition(quote)[0] if quote else target) or None
    return None
