import sqlite3
from contextlib import closing
from itertools import count

import psycopg
import pytest

from rulecrawl.export.targets import Target
from rulecrawl.store.store import Store
from tests.support import postgres
from tests.support.project import Project

_numbers = count()


class Shop:
    """A crawl folder whose table `items` holds whatever its API gave in the last pass."""

    def __init__(self, folder, serve):
        folder.mkdir()
        self.project = Project(folder)
        self.folder = folder / "job.crawl"
        self.items = []
        self.site = serve({"/": lambda request: {"items": self.items}})

    def crawl(self, items, key="id", types=None, table="items"):
        self.items = items
        names = dict.fromkeys(name for item in items for name in item)
        fields = {name: {"json": f"$['{name}']"} for name in names}
        for name, declared in (types or {}).items():
            fields[name]["type"] = declared
        page = {"format": "json", "each": "items", "table": table, "fields": fields}
        pages = {"api": page | ({"key": key} if key else {})}
        self.project.crawl(self.site.url, pages, checks={"max_loss": 1})
        return self

    def export(self, name, **options):
        target = Target(name, **options)
        with Store.read(self.folder) as store:
            target.write(store)
        return target

    def sent(self, name, **options):
        target = self.export(name, **options)
        assert target.rejected == []
        return sum(written.records for written in target.written)


@pytest.fixture
def new_shop(tmp_path, serve):
    return lambda: Shop(tmp_path / f"shop-{next(_numbers)}", serve)


@pytest.fixture
def shop(new_shop):
    return new_shop()


class Reader:
    """A database as its user sees it."""

    def __init__(self, target, connection):
        self.target = target
        self._connection = connection

    def __call__(self, statement):
        cursor = self._connection.execute(statement)
        return cursor.fetchall() if cursor.description else None

    def columns(self, table):
        cursor = self._connection.execute(f"SELECT * FROM {table} LIMIT 0")
        return [column[0] for column in cursor.description]


@pytest.fixture(scope="session")
def postgres_server():
    if not postgres.INITDB:
        pytest.skip("there is no PostgreSQL: run scripts/fetch-postgres")
    with postgres.serve() as url:
        yield url


@pytest.fixture
def postgresql(postgres_server):
    schema = f"test_{next(_numbers)}"
    url = f"{postgres_server}?options=-csearch_path%3D{schema}"
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute(f"CREATE SCHEMA {schema}")
        yield Reader(url, connection)


@pytest.fixture
def sqlite(tmp_path):
    with closing(sqlite3.connect(tmp_path / "out.sqlite", isolation_level=None)) as connection:
        yield Reader(tmp_path / "out.sqlite", connection)


@pytest.fixture(params=["sqlite", "postgresql"])
def db(request):
    return request.getfixturevalue(request.param)
