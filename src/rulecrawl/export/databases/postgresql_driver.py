"""This module connects to PostgreSQL through psycopg, and speaks its dialect."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar
from zlib import crc32

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict

from rulecrawl.export.column_types import ColumnType
from rulecrawl.export.databases.database import Database, ValueRefused, listed, on_conflict, quoted
from rulecrawl.export.replacing import ADVICE
from rulecrawl.export.selection import encode
from rulecrawl.model.errors import StoreError, UsageError
from rulecrawl.store.results.records import Values

_REFUSALS = (
    psycopg.DataError,
    psycopg.IntegrityError,
    errors.CardinalityViolation,
    errors.ProgramLimitExceeded,
    errors.RaiseException,
)
_LOCK = crc32(b"rulecrawl")


def check(url: str, place: str) -> None:
    """A wrong password should show now, and not after hours of crawling."""
    try:
        _connect(url).close()
    except psycopg.Error as error:
        raise StoreError(f"{place}: {_cause(error)}") from None


@contextmanager
def transaction(url: str, place: str) -> Iterator[Database]:
    try:
        with _connect(url) as connection:
            db = PostgreSQL(connection)
            # Exports take turns, since each may add columns that the next must see.
            db.run(f"SELECT pg_advisory_xact_lock({_LOCK})")
            # A constraint checked at the end could not name its record.
            db.run("SET CONSTRAINTS ALL IMMEDIATE")
            # A backslash in a quoted string must stand for itself.
            db.run("SET LOCAL standard_conforming_strings = on")
            yield db
    except psycopg.Error as error:
        raise StoreError(f"{place} cannot be written: {_cause(error)}. {ADVICE}") from None


def _connect(url: str) -> psycopg.Connection[Any]:
    try:
        given = conninfo_to_dict(url)
    except (psycopg.Error, UnicodeError):
        # The library's message quotes the URL, password and all.
        shape = "postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with % written as %25"
        raise UsageError(f"the database URL cannot be read. Its form is {shape}") from None
    timeout = given.get("connect_timeout") or os.environ.get("PGCONNECT_TIMEOUT") or 15
    # A plan prepared for one shape of a table is no good after it has gained a column.
    return psycopg.connect(
        url,
        connect_timeout=timeout,
        client_encoding="utf8",
        cursor_factory=psycopg.RawCursor,
        prepare_threshold=None,
    )


def _cause(error: psycopg.Error) -> str:
    if isinstance(error, errors.UntranslatableCharacter) and "\\u0000" in str(error):
        return "PostgreSQL cannot store the NUL character"
    return error.diag.message_primary or " ".join(str(error).split())


class PostgreSQL(Database):
    """This is a transaction in PostgreSQL's dialect."""

    types: ClassVar = {
        ColumnType.BOOL: "boolean",
        ColumnType.INT: "bigint",
        ColumnType.FLOAT: "double precision",
        ColumnType.DATE: "date",
        ColumnType.LOCAL_TIME: "timestamp without time zone",
        ColumnType.INSTANT: "timestamp with time zone",
        ColumnType.JSON: "jsonb",
        ColumnType.TEXT: "text",
    }
    longest_name = 63
    reserved_prefix = "pg_"
    reserved_columns = ("cmax", "cmin", "ctid", "tableoid", "xmax", "xmin")
    refuses_lookups = True

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection = connection

    def run(self, statement: str, *arguments: Any) -> list[tuple[Any, ...]]:
        statement = statement.replace("?", "$") if arguments else statement
        cursor = self._connection.execute(statement, arguments)
        return cursor.fetchall() if cursor.description else []

    @contextmanager
    def attempt(self) -> Iterator[None]:
        try:
            with self._connection.transaction():
                yield
        except _REFUSALS as error:
            raise ValueRefused(_cause(error)) from None

    def columns(self, table: str) -> dict[str, str]:
        query = """SELECT attname::text, format_type(atttypid, atttypmod) FROM pg_attribute
                   JOIN pg_class ON pg_class.oid = attrelid
                   WHERE relname = ?1
                   AND pg_table_is_visible(attrelid) AND attnum > 0 AND NOT attisdropped"""
        return dict(self.run(f"{query} ORDER BY attnum", table))

    def unique_keys(self, table: str) -> dict[str, set[str]]:
        query = """SELECT indexrelid::regclass::text, array_agg(attname::text) FROM pg_index
                   JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY(indkey)
                   WHERE indrelid = to_regclass(?1) AND indisunique
                   AND indpred IS NULL AND indexprs IS NULL GROUP BY indexrelid"""
        return {index: set(names) for index, names in self.run(query, quoted(table))}

    def retype(self, table: str, column: str, kind: ColumnType) -> None:
        name, new = quoted(column), self.types[kind]
        as_in_json = f"(to_jsonb({name}) #>> '{{}}')::{new}"
        self.run(f"ALTER TABLE {quoted(table)} ALTER {name} TYPE {new} USING {as_in_json}")

    def upsert(self, table: str, key: Sequence[str], rows: Sequence[Values]) -> None:
        names = listed(rows[0])
        insert = f"INSERT INTO {quoted(table)} ({names}) SELECT {names} FROM {self._given(table)}"
        self._send(f"{insert} {on_conflict(key, rows[0])}", rows)

    def delete(self, table: str, key: Sequence[str], rows: Sequence[Values]) -> None:
        delete = f"DELETE FROM {quoted(table)} old USING {self._given(table)}"
        self._send(f"{delete} WHERE {self._same(table, key)}", rows)

    def join_by_key(self, table: str, key: Sequence[str]) -> str:
        types = self.columns(table)
        columns = ", ".join(f"{quoted(name)} {types[name]}" for name in key)
        given = f"json_to_record(own.found_by::json) given({columns})"
        return f"CROSS JOIN {given} JOIN {quoted(table)} old ON {self._same(table, key)}"

    def row_identity(self, table: str) -> str:
        # Each partition numbers its own rows.
        return "old.tableoid::text || old.ctid::text"

    def _same(self, table: str, key: Sequence[str]) -> str:
        """A bare = ignores the index's collation, and citext's own = if that is off the path."""
        query = """
            SELECT indexrelid, attname::text,
                format('OPERATOR(%s.%s)', oprnamespace::regnamespace, oprname),
                'COLLATE ' || collnamespace::regnamespace || '.' || quote_ident(collname)
            FROM pg_index
            CROSS JOIN unnest(indkey::int2[], indclass::oid[], indcollation::oid[])
                AS k(num, ops, coll)
            JOIN pg_attribute ON attrelid = indrelid AND attnum = num
            JOIN pg_opclass ON pg_opclass.oid = ops
            JOIN pg_amop ON amopfamily = opcfamily AND amopstrategy = 3
                AND amoplefttype = opcintype AND amoprighttype = opcintype
            JOIN pg_operator ON pg_operator.oid = amopopr
            LEFT JOIN pg_collation ON pg_collation.oid = coll
            WHERE indrelid = to_regclass(?1) AND indisunique
            AND indpred IS NULL AND indexprs IS NULL ORDER BY collisdeterministic"""
        indexes: dict[int, dict[str, str]] = {}
        for index, name, equals, collate in self.run(query, quoted(table)):
            indexes.setdefault(index, {})[name] = f"{collate or ''} {equals}"
        # An upsert heeds every index on the key, so the most lenient one comes first.
        tests = next((each for each in indexes.values() if each.keys() == set(key)), {})
        return " AND ".join(f"old.{quoted(n)} {tests.get(n, '=')} given.{quoted(n)}" for n in key)

    def _send(self, statement: str, rows: Sequence[Values]) -> None:
        self._connection.execute(statement, [encode(rows).decode()])

    def _given(self, table: str) -> str:
        """Rows travel as one JSON value, and the server reads each field by its column's type."""
        # With its schema, or a table called "path" would be taken for the built-in type.
        query = "SELECT reltype::regtype::text FROM pg_class WHERE oid = to_regclass(?1)"
        ((row_type,),) = self.run(query, quoted(table))
        return f"json_populate_recordset(NULL::{row_type}, $1::json) given"
