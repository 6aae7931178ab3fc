"""This module makes a crawled page safe to show.

The frame's sandbox and policy already stop scripts and outside requests. This removes them too,
with what no policy governs, such as a preconnect hint.
"""

import re
from contextlib import suppress
from copy import copy
from urllib.parse import quote

from rulecrawl.document.html.markup import Element, Tree, base_href
from rulecrawl.model import urls

INDEX = "data-rc"

_REMOVED = (
    "script, noscript, noembed, noframes, template, meta, base, iframe, frame, object, embed, "
    "applet, portal, fencedframe, source, track, animate, set"
)
_DROPPED = frozenset(
    "action autofocus autoplay background contenteditable download for form formaction href "  # noqa: SIM905
    "imagesrcset manifest ping poster src srcdoc srcset target xlink:href".split()
)
_LAZY_SOURCES = ("data-src", "data-original", "data-lazy-src", "src")
_CSS_URL = re.compile(
    r"""(@import\s*)(?:"([^"\n]*)"|'([^'\n]*)')"""
    r"""|url\(\s*+(?:"([^"\n]*)"|'([^'\n]*)'|([^()"'\s]*+))\s*\)""",
    re.IGNORECASE,
)
# Markup can parse differently the second time. By here, no such tag is wanted anywhere.
_STRAY_TAG = re.compile(r"<(?=link|meta|base|i?frame|script)", re.IGNORECASE)


def inert_page(tree: Tree, url: str) -> str:
    """Each element carries its position among those of `tree`."""
    page = copy(tree)
    with suppress(ValueError):
        url = urls.resolve(base_href(tree) or url, url)
    for index, element in enumerate(page.select("*")):
        _disarm(element, url)
        element.attrs[INDEX] = str(index)
    page.remove(_REMOVED)
    for style in page.select("style"):
        style.text = local_css(style.text, url).replace("<", r"\3c ")
    for link in page.select("link"):
        sheet, relation = link.attr("data-sheet"), (link.attr("rel") or "").lower().split()
        if sheet and "stylesheet" in relation and "alternate" not in relation:
            style = Element("style", {"media": link.attr("media") or "all"})
            style.text = f'@import "{_local(sheet, url)}";'
            link.insert_before(style)
        link.extract()
    return _STRAY_TAG.sub("&lt;", page.html)


def local_css(css: str, base: str) -> str:
    def local(match: re.Match[str]) -> str:
        href = next(group for group in match.groups()[1:] if group is not None)
        if href.startswith(("data:", "#")):
            return match[0]
        return f'{match[1] or ""} url("{_local(href, base)}")'

    return _CSS_URL.sub(local, css)


def _disarm(element: Element, base: str) -> None:
    attrs, tag, kept = element.attrs, element.tag, {}
    href = element.attr("href")
    if tag == "img":
        if source := next(filter(None, map(element.attr, _LAZY_SOURCES)), None):
            is_inline = source.startswith("data:image/")
            kept = {"src": source if is_inline else _local(source, base), "loading": "lazy"}
    elif tag == "link":
        kept = {"data-sheet": href or ""}
    elif tag == "use":
        shape = href or element.attr("xlink:href") or ""
        kept = {"href": shape} if shape.startswith("#") else {}
    elif href is not None:
        # It still looks like a link, and leads nowhere.
        kept = {"href": "#", "tabindex": "-1"}
    for name in list(attrs):
        if name in _DROPPED or name.startswith(("on", INDEX)):
            del attrs[name]
        elif name == "style":
            kept[name] = local_css(element.attr(name) or "", base)
    for name, value in kept.items():
        attrs[name] = value


def _local(href: str, base: str) -> str:
    """Relative to the page's own address in the studio, which its stylesheets share."""
    try:
        return f"asset?url={quote(urls.resolve(href.strip(), base), safe='')}"
    except ValueError:
        return "data:,"
