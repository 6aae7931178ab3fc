"""The cases: made-up sites, JSON APIs, and real pages from Debian's documentation packages."""

import html
import json
import random
import re
import string
from collections.abc import Callable, Iterator
from typing import Any

import lxml.html

from benchmarks.environments import ROOT
from benchmarks.infer.cases import SITE, Case, Cell, Page, Row, values
from benchmarks.infer.designs import DESIGNS, Design
from benchmarks.infer.frames import framed

SHARE = ROOT / ".cache/debian/usr/share"
_POSTGRESQL, _PYTHON = "doc/postgresql-doc-15/html/", "doc/python3.11/html/"

# The fields, one item from a record, and the response from the items.
_APIS: dict[str, tuple[str, Callable[[Any], Any], Callable[[Any], Any]]] = {
    "JSON with facets": (
        "title price city?",
        lambda v: {"name": v["title"], "offer": {"amount": v["price"]}, "city": v["city"]},
        lambda items: {
            "facets": [{"key": f"f{n}", "hits": n} for n in range(25)],
            "data": {"total": 99, "list": items},
        },
    ),
    "GraphQL edges": (
        "title person? count",
        lambda v: {
            "cursor": v["code"],
            "node": {
                "title": v["title"],
                "author": v["person"] and {"login": v["person"]},
                "comments": {"totalCount": v["count"]},
            },
        },
        lambda items: {"data": {"search": {"edges": items, "pageInfo": {"hasNextPage": True}}}},
    ),
    "JSON keyed by id": (
        "title date votes",
        lambda v: {"id": v["id"], "t": v["title"], "pub.date": v["date"], "up": v["votes"]},
        lambda items: {"menu": [{"t": "Home"}], "byId": {str(one["id"]): one for one in items}},
    ),
}

# The two pages, the rows, and the fields, as XPath for another parser than the product's.
_DOCUMENTATION = {
    "PostgreSQL catalogue": (
        f"{_POSTGRESQL}catalog-pg-class.html", f"{_POSTGRESQL}catalog-pg-type.html",
        "//td[@class='catalog_table_entry']",
        {"name": "p[1]/code[1]", "type": "p[1]/code[@class='type']", "about": "p[2]"},
    ),
    "Python functions": (
        f"{_PYTHON}library/cmath.html", f"{_PYTHON}library/math.html",
        "//dl[@class='py function']",
        {"name": "dt/span[contains(@class, 'descname')]", "about": "dd/p[1]"},
    ),
    "PostgreSQL settings": (
        f"{_POSTGRESQL}runtime-config-autovacuum.html", f"{_POSTGRESQL}runtime-config-wal.html",
        "//dl[@class='variablelist']/dt",
        {"name": ".//code[@class='varname']", "type": ".//code[@class='type']",
         "about": "following-sibling::dd[1]/p[1]"},
    ),
    "PostgreSQL commands": (
        f"{_POSTGRESQL}reference-client.html", f"{_POSTGRESQL}sql-commands.html",
        "//dl[@class='toc']/dt", {"name": ".//a", "purpose": "span[@class='refpurpose']"},
    ),
    "Debian packages in Chinese": (
        "debian-reference/ch11.zh-cn.html", "debian-reference/ch10.zh-cn.html",
        "//table[normalize-space(thead/tr/th[2])='流行度']/tbody/tr",
        {"package": "td[1]", "size": "td[3]"},
    ),
    "Python guides": (
        f"{_PYTHON}howto/index.html", f"{_PYTHON}faq/index.html",
        "//li[@class='toctree-l1']", {"title": "a"},
    ),
}  # fmt: skip


def cases(*, held_out: bool) -> list[Case]:
    """Every third case is held out: inference was not tuned on it."""
    made = [Case(d.name, _site_page(d, 1), _site_page(d, 2)) for d in DESIGNS]
    made += [Case(name, _api_page(name, 1), _api_page(name, 2)) for name in _APIS]
    for name, (first, sibling, rows, fields) in _DOCUMENTATION.items():
        made.append(Case(name, _real_page(first, rows, fields), _real_page(sibling, rows, fields)))
    return [case for index, case in enumerate(made) if (index % 3 == 2) == held_out]


def _records(rng: random.Random, fields: str, *, chinese: bool) -> Iterator[tuple[Row, Row]]:
    """Each record whole, and the part of it to get."""
    for _ in range(rng.randint(10, 20)):
        record: Row = dict(values(rng, chinese=chinese))
        record |= {f[:-1]: None for f in fields.split() if f[-1] == "?" and rng.random() < 0.3}
        yield record, {name: record[name] for name in fields.replace("?", "").split()}


def _site_page(design: Design, number: int) -> Page:
    rng = random.Random(f"{design.name} {number}")
    records = list(_records(rng, design.fields, chinese=design.chinese))
    rows = [_row(design.row, record, index) for index, (record, _) in enumerate(records)]
    for _ in range(2 * bool(design.intruder)):
        rows.insert(rng.randrange(len(rows)), design.intruder)
    if design.group:
        wrapper, size = design.group
        starts = range(0, len(rows), size)
        rows = [wrapper.replace("@", "\n".join(rows[at : at + size])) for at in starts]
    # Generated names differ between the two pages, as after a new release of the site.
    alphabet = string.ascii_letters
    hashes = [f"{rng.choice(alphabet)}{n}{''.join(rng.sample(alphabet, 3))}" for n in range(10)]
    content = re.sub(
        r"~(\d)", lambda m: hashes[int(m[1])], design.outer.replace("@", "\n".join(rows))
    )
    text = framed(design.frame, content, rng, number, chinese=design.chinese)
    encoding = "gbk" if design.chinese and design.frame == "tables" else "utf-8"
    url, content_type = f"{SITE}/list?page={number}", f"text/html; charset={encoding}"
    return Page(url, content_type, text.encode(encoding), [wanted for _, wanted in records])


def _row(template: str, record: Row, index: int) -> str:
    shown = {name: html.escape(cell.shown) for name, cell in record.items() if cell}

    def optional(part: re.Match[str]) -> str:
        return part[1] if shown.keys() >= set(re.findall(r"\{(\w+)\}", part[1])) else ""

    stripe = ("odd", "even")[index % 2]
    return re.sub(r"\[\[(.*?)\]\]", optional, template).format(stripe=stripe, **shown)


def _api_page(name: str, number: int) -> Page:
    fields, item, response = _APIS[name]
    items, rows = [], []
    for record, wanted in _records(random.Random(f"{name} {number}"), fields, chinese=False):
        plain = {key: cell and (cell.exact or cell.shown) for key, cell in record.items()}
        items.append(item(plain))
        rows.append(
            {key: cell and Cell(str(plain[key]), plain[key]) for key, cell in wanted.items()}
        )
    body = json.dumps(response(items)).encode()
    return Page(f"{SITE}/api?page={number}", "application/json", body, rows)


def _real_page(path: str, rows: str, fields: dict[str, str]) -> Page:
    body = (SHARE / path).read_bytes()

    def cell(row: Any, field: str) -> Cell | None:
        text = " ".join(row.xpath(f"string({field})").split())
        return Cell(text) if text else None

    tree = lxml.html.fromstring(body, parser=lxml.html.HTMLParser(encoding="utf-8"))
    found = [{name: cell(row, field) for name, field in fields.items()} for row in tree.xpath(rows)]
    return Page(f"{SITE}/{path}", "text/html; charset=utf-8", body, found)
