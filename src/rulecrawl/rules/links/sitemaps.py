"""This module lists the URLs in a sitemap, a sitemap index, a feed or a robots.txt.

A feed may be RSS, Atom or JSON Feed.
"""

import re
from collections.abc import Iterator

from rulecrawl.document.document import Document
from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element
from rulecrawl.job.spec import listed
from rulecrawl.model.errors import DocumentError
from rulecrawl.rules.selectors.queries import step

_IN_ROBOTS = re.compile(r"(?im)^[ \t]*sitemap[ \t]*:[ \t]*(\S+)")
_ON_ITS_OWN_LINE = re.compile(r"(?im)^[ \t]*(https?://\S+)")


def entries(document: Document) -> Iterator[tuple[str, bool]]:
    """Each link, and whether it leads to another sitemap."""
    text = document.text
    if text.lstrip().startswith("{"):
        items = step(document.json(), "items")
        links = (step(item, "url") for item in listed(items))
        yield from ((link, False) for link in links if isinstance(link, str))
        return
    if not text.lstrip().startswith("<"):
        yield from ((match[1], True) for match in _IN_ROBOTS.finditer(text))
        yield from ((match[1], False) for match in _ON_ITS_OWN_LINE.finditer(text))
        return
    if document.sniff() == "html" and not re.search("<(?:urlset|sitemapindex)", text[:4096]):
        raise DocumentError("it is a web page, not a sitemap or a feed")
    for element in markup.parse_xml(text).iter_elements():
        kind = _name(element)
        if kind in ("url", "sitemap", "item", "entry") and (href := _href(element, kind)):
            yield href, kind == "sitemap"


def _href(entry: Element, kind: str) -> str | None:
    children = [child for child in entry if isinstance(child, Element)]
    if kind == "sitemap" and not children:
        return entry.text.strip()
    for child in children:
        name = _name(child)
        if kind == "entry" and name == "link" and child.attr("rel") in (None, "alternate"):
            return child.attr("href")
        if name == ("link" if kind == "item" else "loc") and child.text.strip():
            return child.text.strip()
    guids = (c for c in children if _name(c) == "guid" and c.attr("isPermaLink") != "false")
    return next((url for guid in guids if (url := guid.text.strip()).startswith("http")), None)


def _name(element: Element) -> str:
    return element.tag.rpartition(":")[2]
