"""The sites, and the rows wanted from each, as a job that every contestant reads.

Each page gives one row with its URL, so contestants with equal rows have read the same pages.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.sites import shop, wiki
from benchmarks.sites.computed import tree
from benchmarks.sites.on_disk import folder_of
from tests.support.nginx import POSTGRESQL_DOCS, PYTHON_DOCS

CONNECTIONS = 32
# The archive is off because the peers keep no pages.
SETTINGS = {
    "archive": False,
    "fetch": {"concurrency": CONNECTIONS, "per_host": CONNECTIONS, "delay": 0},
}
EVERY_LINK = [{"css": "a[href]"}]


@dataclass(frozen=True)
class Workload:
    title: str
    folder: Callable[[], Path]
    start: str
    rules: dict
    # Known in advance only for a generated site.
    pages: int | None = None

    def job(self, site: str) -> dict:
        return {"start": site + self.start, **SETTINGS, **self.rules}


def _page_type(**fields: dict) -> dict:
    return {"fields": {"url": {"meta": "url"}, **fields}, "follow": EVERY_LINK}


_SHOP = {
    "pages": {
        "list": {"match": "/category/", **_page_type(heading={"css": "h1"})},
        "product": {
            "match": "/product/",
            **_page_type(
                name={"css": "h1"},
                sku={"css": ".sku"},
                price={"css": ".price"},
                stock={"css": ".stock"},
                summary={"css": ".summary"},
                photo={"css": "img.photo", "attr": "src"},
                tags={"css": ".tag", "many": True},
            ),
        },
    }
}
_WIKI = {
    "scope": {"deny": ["action=edit"]},
    "pages": {
        "article": _page_type(
            heading={"css": "h1"},
            author={"css": ".author"},
            edited={"css": "time", "attr": "datetime"},
            topics={"css": ".topic", "many": True},
        )
    },
}
_PYTHON = {"pages": {"page": _page_type(title={"css": "title"}, heading={"css": "h1"})}}
_POSTGRESQL = {"pages": {"page": _page_type(title={"css": "title"}, heading={"css": "h2"})}}

WORKLOADS = {
    "shop": Workload("Shop", lambda: folder_of(shop), shop.START, _SHOP, shop.PAGES),
    "wiki": Workload("Wiki", lambda: folder_of(wiki), wiki.START, _WIKI, wiki.PAGES),
    "python": Workload("Python docs", lambda: PYTHON_DOCS, "index.html", _PYTHON),
    "postgresql": Workload("PostgreSQL docs", lambda: POSTGRESQL_DOCS, "index.html", _POSTGRESQL),
}


def shop_workload(quick: bool) -> Workload:
    """A quick trial reads one product in ten."""
    if not quick:
        return WORKLOADS["shop"]
    lists = len(shop.CATEGORIES) * shop.LISTS_PER_CATEGORY
    return replace(
        WORKLOADS["shop"],
        rules={"scope": {"deny": [r"/product/.*[1-9]\.html"]}, **_SHOP},
        pages=lists + (shop.PAGES - lists) // 10,
    )


def tree_job(sites: list[str], settings: dict = SETTINGS) -> dict:
    starts = [site + tree.START for site in sites]
    page = _page_type(heading={"css": "h1"}, price={"css": ".price"})
    return {"start": starts if len(starts) > 1 else starts[0], **settings, "pages": {"page": page}}
