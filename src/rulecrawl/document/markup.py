"""HTML and XML trees. The only module that calls into turbohtml's parsers."""

import re
from collections.abc import Callable
from functools import lru_cache
from html import escape, unescape
from typing import Any

import turbohtml
from turbohtml import Document as Tree
from turbohtml import Element, Node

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
_BLOCKS = frozenset(
    {"address", "article", "aside", "blockquote", "br", "caption", "dd", "details", "div", "dl"}
    | {"dt", "fieldset", "figcaption", "figure", "footer", "form", "header", "hr", "li", "main"}
    | {"h1", "h2", "h3", "h4", "h5", "h6", "nav", "ol", "option", "p", "pre", "section"}
    | {"summary", "table", "tr", "ul"}
)
_INVISIBLE = frozenset({"head", "noscript", "script", "style", "template"})


def parse_html(source: str | bytes, encoding: str | None = None, *, detect: bool = True) -> Tree:
    return turbohtml.parse(
        source,
        encoding=encoding,
        detect_encoding=detect,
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


@lru_cache(maxsize=256)
def encoding_named(label: str) -> str | None:
    """The WHATWG encoding that a label stands for, in lower case."""
    try:
        return (turbohtml.parse(b"", encoding=label).encoding or "").lower()
    except (LookupError, ValueError):
        return None


def decode(body: bytes, encoding: str) -> str:
    if encoding == "utf-8":
        return body.decode(errors="replace").removeprefix("\ufeff")
    import turbohtml.detect  # noqa: F401 (registers the whatwg codecs)

    return body.decode(f"whatwg-{encoding}").removeprefix("\ufeff")


def detect_encoding(body: bytes) -> str:
    from turbohtml.detect import detect

    return (detect(body).encoding or "utf-8").lower()


def check_css(selector: str) -> None:
    """Raises ValueError."""
    Element("p").select(selector)


def css_as_xpath(selector: str, prefix: str) -> str:
    from turbohtml.convert import css_to_xpath

    return css_to_xpath(selector, prefix=prefix)


def compile_xpath(expression: str) -> Callable[[Node], Any]:
    """Raises ValueError."""
    compiled = turbohtml.XPath(expression)
    try:
        compiled(Element("p"))
    except TypeError as error:
        raise ValueError(str(error)) from None
    return compiled


def own_text(element: Node) -> str:
    return "".join([child.data for child in element if isinstance(child, turbohtml.Text)])


def has_elements(node: Node) -> bool:
    return any(isinstance(child, Element) for child in node)


def lines(root: Node) -> str:
    """The text that a reader sees, with a line for each block and each <br>."""
    pieces: list[str] = []
    pending: list[tuple[Node | str, bool]] = [(root, False)]
    while pending:
        node, preformatted = pending.pop()
        if isinstance(node, str):
            pieces.append(node)
        elif isinstance(node, turbohtml.Text):
            pieces.append(node.data if preformatted else node.data.replace("\n", " "))
        else:
            tag = node.tag if isinstance(node, Element) else ""
            if tag in _INVISIBLE and node is not root:
                continue
            gap = "\n" if tag in _BLOCKS else " " if tag in ("td", "th") else ""
            pieces.append(gap)
            pending.append((gap, False))
            inside_pre = preformatted or tag == "pre"
            pending.extend((child, inside_pre) for child in reversed(node.children))
    collapsed = (" ".join(line.split()) for line in "".join(pieces).split("\n"))
    return "\n".join(filter(None, collapsed))


def markdown(node: Node, base: str | None) -> str:
    if base:
        # Links are made absolute on a copy, so that other rules see the page unchanged.
        node = parse_fragment(node.html)
        node.resolve_links(base)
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
