import sqlite3
from contextlib import closing

import pytest

from rulecrawl import Crawler
from tests.support.project import Crawl

LIST = {"follow": {"css": "li a", "page": "tea"}, "paginate": {"next": "a.next"}}
TEA = {"key": "id", "fields": {"id": {"css": "i", "type": "int"}, "name": "h1", "price": "b"}}


class Shop:
    """Teas, five to a list page. `instead` answers for a path, or for "tea" or "list", first."""

    def __init__(self, serve, project):
        self.project = project
        self.ids = list(range(20))
        self.price = "5"
        self.instead = {}
        self.site = serve({"*": self.answer, "/robots.txt": self.answer})
        self.url = self.site.url
        self.write()

    def write(self, tea=None, listing=None, start=None, fetch=None, **keys):
        pages = {"list": LIST | (listing or {}), "tea": TEA | (tea or {})}
        fetch = {"retries": 0, **(fetch or {})}
        self.project.write(start or self.url + "/list/1", pages, fetch, **keys)

    def answer(self, request):
        kind, _, number = request.path[1:].partition("?")[0].partition("/")
        reply = self.instead.get(request.path, self.instead.get(kind))
        reply = reply(request) if callable(reply) else reply
        if reply is not None or kind not in ("tea", "list"):
            return reply
        return self.tea(int(number)) if kind == "tea" else self.listing(int(number))

    def tea(self, n):
        price = f"<b>{self.price}</b>" if self.price else ""
        return f"<title>Tea {n} | Shop</title><h1>Tea {n}</h1><i>{n}</i>{price}"

    def listing(self, n):
        items = "".join(f"<li><a href=/tea/{i}>{i}</a>" for i in self.ids[n * 5 - 5 : n * 5])
        more = f"<a class=next href=/list/{n + 1}>next</a>" if n * 5 < len(self.ids) else ""
        return f"<ul>{items}</ul>{more}"

    def crawler(self, **variables):
        return Crawler.from_file(self.project.job, vars=variables)

    def run(self, crawler=None, **options):
        crawler = crawler or self.crawler()
        report = crawler.run(self.project.folder / "out.sqlite", **options)
        return Crawl(report, list(crawler.records()), crawler)

    def accept(self, crawler=None, **options):
        crawler = crawler or self.crawler()
        report = crawler.accept(self.project.folder / "out.sqlite", **options)
        return Crawl(report, list(crawler.records()), crawler)

    def stored(self, column="price", table="tea"):
        """A column of the user's database, by id."""
        with closing(sqlite3.connect(self.project.folder / "out.sqlite")) as db:
            return dict(db.execute(f"SELECT id, {column} FROM {table}"))

    def stale(self):
        self.crawler().export(self.project.folder / "out.jsonl", table="tea", meta=True)
        return sorted(row["id"] for row in self.project.lines() if row["_stale"])


@pytest.fixture(autouse=True)
def _quick(quick_retries):
    pass


@pytest.fixture
def shop(serve, project):
    return Shop(serve, project)
