"""A SQLite file as an export target."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, ClassVar

from rulecrawl.export.database import Database, Refused, listed, on_conflict, quoted
from rulecrawl.export.kinds import Kind, as_text
from rulecrawl.export.replacing import ADVICE, write_errors
from rulecrawl.export.selection import by_column
from rulecrawl.model.errors import StoreError
from rulecrawl.store.records import Values


@contextmanager
def transaction(path: Path) -> Iterator[Database]:
    with write_errors(path):
        path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with closing(sqlite3.connect(path, timeout=30, isolation_level=None)) as db:
            db.execute("PRAGMA cache_size = -32768")
            # Renaming a table must leave the views and references to it as they are.
            db.execute("PRAGMA legacy_alter_table = ON")
            db.execute("BEGIN IMMEDIATE")
            yield SQLite(db)
            db.execute("COMMIT")
    except sqlite3.Error as error:
        raise StoreError(f"{path} cannot be written: {error}. {ADVICE}") from None


class SQLite(Database):
    types: ClassVar = {
        Kind.BOOL: "BOOLEAN",
        Kind.INT: "INTEGER",
        Kind.FLOAT: "REAL",
        Kind.DATE: "DATE",
        Kind.LOCAL_TIME: "DATETIME",
        Kind.INSTANT: "TIMESTAMPTZ",
        Kind.JSON: "JSON",
        Kind.TEXT: "TEXT",
    }
    longest_name = 1000
    reserved_prefix = "sqlite_"
    lookup_table = "WITHOUT ROWID"

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def run(self, statement: str, *arguments: Any) -> list[tuple[Any, ...]]:
        return self._db.execute(statement, arguments).fetchall()

    @contextmanager
    def attempt(self) -> Iterator[None]:
        self.run("SAVEPOINT attempt")
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.DataError, OverflowError) as error:
            # A user's trigger can end the whole transaction.
            if not self._db.in_transaction:
                raise
            self.run("ROLLBACK TO attempt")
            self.run("RELEASE attempt")
            raise Refused(error) from None
        self.run("RELEASE attempt")

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.run("SELECT name, type FROM pragma_table_info(?1)", table))

    def unique_keys(self, table: str) -> dict[str, set[str]]:
        indexes = 'SELECT name FROM pragma_index_list(?1) WHERE "unique" AND NOT partial'
        keys = {"": self.run("SELECT name FROM pragma_table_info(?1) WHERE pk", table)}
        for (index,) in self.run(indexes, table):
            keys[index] = self.run("SELECT name FROM pragma_index_info(?1)", index)
        return {index: {name for (name,) in key} for index, key in keys.items()}

    def retype(self, table: str, column: str, kind: Kind) -> None:
        """SQLite cannot, so the table is made again, with its indexes and triggers."""
        query = """SELECT sql FROM sqlite_master WHERE tbl_name = ?1 COLLATE NOCASE
                   AND sql IS NOT NULL ORDER BY type != 'table'"""
        create, *others = (sql for (sql,) in self.run(query, table))
        columns = self.columns(table)
        old, (new,) = f"{quoted(column)} {columns[column]}", self.definitions({column: kind})
        if old not in create:
            raise sqlite3.OperationalError(f"{table}.{column} must become {self.types[kind]}")
        names = listed(columns)
        self.run(f"ALTER TABLE {quoted(table)} RENAME TO _rulecrawl_old")
        self.run(create.replace(old, new, 1))
        self.run(f"INSERT INTO {quoted(table)} ({names}) SELECT {names} FROM _rulecrawl_old")
        self.run("DROP TABLE _rulecrawl_old")
        for statement in others:
            self.run(statement)

    def upsert(self, table: str, key: Sequence[str], rows: Sequence[Values]) -> None:
        names, marks = rows[0].keys(), ", ".join("?" * len(rows[0]))
        insert = f"INSERT INTO {quoted(table)} ({listed(names)}) VALUES ({marks})"
        self._db.executemany(f"{insert} {on_conflict(key, names)}", self._bound(table, rows))

    def delete(self, table: str, key: Sequence[str], rows: Sequence[Values]) -> None:
        where = " AND ".join(f"{quoted(table)}.{quoted(name)} = ?" for name in key)
        self._db.executemany(f"DELETE FROM {quoted(table)} WHERE {where}", self._bound(table, rows))

    def _bound(self, table: str, rows: Sequence[Values]) -> Iterator[tuple[Any, ...]]:
        types = self.columns(table)
        columns = map(_storable, (types.get(name) for name in rows[0]), by_column(rows))
        return zip(*columns, strict=True)


def _storable(column_type: str | None, values: Sequence[Any]) -> Sequence[Any]:
    types = set(map(type, values))
    if column_type == "TEXT":
        return values if types == {str} else as_text(values)
    if types.isdisjoint((list, dict)):
        return values
    return [as_text([v])[0] if isinstance(v, list | dict) else v for v in values]
