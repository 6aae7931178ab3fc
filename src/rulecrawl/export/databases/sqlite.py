"""This exporter writes to a SQLite file."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, ClassVar

import msgspec

from rulecrawl.export.column_types import ColumnType, as_text
from rulecrawl.export.databases.database import (
    Database,
    ValueRefused,
    listed,
    literal,
    on_conflict,
    quoted,
)
from rulecrawl.export.databases.sql_exporter import SqlExporter
from rulecrawl.export.files.file_exporters import PathExporter
from rulecrawl.export.replacing import ADVICE, write_errors
from rulecrawl.export.selection import by_column
from rulecrawl.model.errors import StoreError
from rulecrawl.store.results.records import Values


class SQLiteExporter(PathExporter, SqlExporter):
    """This keeps tables of a SQLite file in step with the crawl."""

    @contextmanager
    def transaction(self) -> Iterator[Database]:
        path = self.path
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
    """This is a transaction in SQLite's dialect."""

    types: ClassVar = {
        ColumnType.BOOL: "BOOLEAN",
        ColumnType.INT: "INTEGER",
        ColumnType.FLOAT: "REAL",
        ColumnType.DATE: "DATE",
        ColumnType.LOCAL_TIME: "DATETIME",
        ColumnType.INSTANT: "TIMESTAMPTZ",
        ColumnType.JSON: "JSON",
        ColumnType.TEXT: "TEXT",
    }
    longest_name = 1000
    reserved_prefix = "sqlite_"
    lookup_table = "WITHOUT ROWID"

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        db.create_function("rulecrawl_key", 3, _key_value, deterministic=True)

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
            raise ValueRefused(error) from None
        self.run("RELEASE attempt")

    def columns(self, table: str) -> dict[str, str]:
        return dict(self.run("SELECT name, type FROM pragma_table_info(?1)", table))

    def unique_keys(self, table: str) -> dict[str, set[str]]:
        indexes = 'SELECT name FROM pragma_index_list(?1) WHERE "unique" AND NOT partial'
        keys = {"": self.run("SELECT name FROM pragma_table_info(?1) WHERE pk", table)}
        for (index,) in self.run(indexes, table):
            keys[index] = self.run("SELECT name FROM pragma_index_info(?1)", index)
        return {index: {name for (name,) in key} for index, key in keys.items()}

    def retype(self, table: str, column: str, kind: ColumnType) -> None:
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
        delete = (
            f"DELETE FROM {quoted(table)} AS old WHERE {self._same(table, key, ['?'] * len(key))}"
        )
        self._db.executemany(delete, self._bound(table, rows))

    def join_by_key(self, table: str, key: Sequence[str]) -> str:
        types = self.columns(table)
        given = [f"rulecrawl_key(own.found_by, {literal(n)}, {literal(types[n])})" for n in key]
        return f"CROSS JOIN {quoted(table)} old ON {self._same(table, key, given)}"

    def row_identity(self, table: str) -> str:
        # Only a table WITHOUT ROWID is an index itself.
        key = [name for (name,) in self.run("SELECT name FROM pragma_index_info(?1)", table)]
        columns = self.columns(table)
        aliases = {"rowid", "_rowid_", "oid"} - set(map(str.lower, columns))
        if aliases and not key:
            return f"old.{min(aliases)}"
        return " || ',' || ".join(f"quote(old.{quoted(name)})" for name in key or columns)

    def _same(self, table: str, key: Sequence[str], given: Sequence[str]) -> str:
        """An index may have another collation than its column. An upsert goes by the first."""
        indexes = 'SELECT name FROM pragma_index_list(?1) WHERE "unique" AND NOT partial'
        query = "SELECT name, coll FROM pragma_index_xinfo(?1) WHERE key"
        found = (dict(self.run(query, index)) for (index,) in self.run(indexes, table))
        collations = next((each for each in found if each.keys() == set(key)), {})
        return " AND ".join(
            f"old.{quoted(name)} = {value}"
            + (f" COLLATE {quoted(collations[name])}" if collations else "")
            for name, value in zip(key, given, strict=True)
        )

    def _bound(self, table: str, rows: Sequence[Values]) -> Iterator[tuple[Any, ...]]:
        types = self.columns(table)
        columns = map(_storable, (types.get(name) for name in rows[0]), by_column(rows))
        return zip(*columns, strict=True)


def _key_value(found_by: str, column: str, column_type: str) -> Any:
    """One part of a saved key, as it was bound when its row was written."""
    value = msgspec.json.decode(found_by).get(column)
    if type(value) is not str:
        (value,) = _storable(column_type, [value])
    return None if type(value) is int and not -(2**63) <= value < 2**63 else value


def _storable(column_type: str | None, values: Sequence[Any]) -> Sequence[Any]:
    types = set(map(type, values))
    if column_type == "TEXT":
        return values if types == {str} else as_text(values)
    if types.isdisjoint((list, dict)):
        return values
    return [as_text([v])[0] if isinstance(v, list | dict) else v for v in values]
