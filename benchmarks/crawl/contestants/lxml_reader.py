"""Reads an lxml tree with XPath compiled once, which skips the peers' slower selector objects."""

from cssselect import HTMLTranslator
from lxml.etree import XPath

from benchmarks.crawl.contestants.assignment import Reader, collapse

_text = XPath("string()", smart_strings=False)


def lxml_reader(fields: dict[str, dict], links: str) -> Reader:
    columns = [(name, _column(field)) for name, field in fields.items()]
    hrefs = XPath(f"{_xpath(links)}/@href", smart_strings=False)
    return lambda root: ({name: column(root) for name, column in columns}, hrefs(root))


def _column(field: dict):
    attr = field.get("attr")
    value = (lambda found: found.get(attr)) if attr else (lambda found: collapse(_text(found)))
    if field.get("many"):
        every = XPath(_xpath(field["css"]))
        return lambda root: [value(found) for found in every(root)]
    # In this form libxml2 stops at the first match.
    first = XPath(f"{_xpath(field['css'])}[1]")
    return lambda root: value(found[0]) if (found := first(root)) else None


def _xpath(css: str) -> str:
    return HTMLTranslator().css_to_xpath(css, prefix="descendant::")
