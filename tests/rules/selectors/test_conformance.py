"""Our selectors against the JSONPath compliance suite, and against lxml on real pages."""

import json
import random
import re

import lxml.html
import pytest

from rulecrawl import JobError, extract
from tests.support import nginx

CSS = [
    "title", "h1, h2", "a[href^='#']", "a[href$='.html']:not([class])", "div > p:first-child",
    "li:nth-child(2n+1) > a", "dt + dd code", "h2 ~ p", "td:last-child a", "pre", ".section p",
    "p:has(code)", "span[class*=e]",
]  # fmt: skip
XPATHS = [
    "//a/@href", "//p[1]", "(//p)[last()]", "//code/text()", "//*[@id]/@id", "count(//div//a)",
    "//a[contains(@href, 'html') and not(@class)]", "//dt/following-sibling::dd[1]//a",
    "//code/ancestor::p", "//h1 | //h2", "normalize-space(//title)", "//p[string-length() > 200]",
    "//li[position() mod 2 = 0]/a/@href", "//code/preceding-sibling::*[1]",
]  # fmt: skip
# Where these are inside an element, lxml glues the words on either side, or gives their code.
NOT_INLINE = [
    "br",
    "div",
    "p",
    "ul",
    "ol",
    "li",
    "dl",
    "pre",
    "table",
    "blockquote",
    "h3",
    "script",
]


def test_jsonpath_suite(suites):
    cases = json.loads((suites / "jsonpath-cts/cts.json").read_bytes())["tests"]
    wrong = []
    for case in cases:
        rules = {"format": "json", "fields": {"x": {"json": case["selector"], "many": True}}}
        try:
            found = extract(json.dumps(case.get("document")), rules)[0]["x"]
        except JobError:
            found = None
        if repr(found) not in map(repr, case.get("results", [case.get("result")])):
            wrong.append(case["name"])
    assert len(cases) > 700
    assert wrong == []


def assert_same(ours, theirs, where):
    if not isinstance(theirs, list):
        theirs = [theirs] * (theirs != "")
    assert len(ours) == len(theirs), where
    for our, their in zip(ours, theirs, strict=True):
        if isinstance(their, float):
            assert our == their, where
        elif isinstance(their, str):
            assert our == " ".join(their.split()), where
        elif list(their.iterdescendants(*NOT_INLINE)):
            assert "".join(our.split()) == "".join(their.text_content().split()), where
        else:
            assert our == " ".join(their.text_content().split()), where


@pytest.mark.parametrize(
    "site", [nginx.PYTHON_DOCS, nginx.POSTGRESQL_DOCS, nginx.DEBIAN_REFERENCE], ids=lambda p: p.name
)
def test_css_and_xpath_agree_with_lxml(doc_sites, site):
    pages = [page for page in sorted(site.rglob("*.html")) if page.stat().st_size < 200_000]
    fields = {css: {"css": css, "many": True} for css in CSS}
    fields |= {xpath: {"xpath": xpath, "many": True} for xpath in XPATHS}
    in_rows = {"each": "li, dd", "fields": {"x": {"css": "li a, p > code", "many": True}}}
    for page in random.Random(1).sample(pages, min(len(pages), 15)):
        # To a browser, and so to us, <a/> only opens a link. lxml closes it.
        body = re.sub(rb"(<a [^>]*)/>", rb"\1></a>", page.read_bytes())
        tree = lxml.html.document_fromstring(body, lxml.html.HTMLParser(encoding="utf-8"))
        (row,) = extract(body, {"format": "html", "fields": fields})
        for name, ours in row.items():
            assert_same(
                ours, tree.cssselect(name) if name in CSS else tree.xpath(name), (page, name)
            )
        for ours, node in zip(extract(body, in_rows), tree.cssselect("li, dd"), strict=True):
            assert_same(ours["x"], node.cssselect("li a, p > code"), page)
