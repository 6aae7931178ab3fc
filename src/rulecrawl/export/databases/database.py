"""This module defines what an export needs of a SQL database, and the SQL that all share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from typing import Any, ClassVar

from rulecrawl.export.column_types import ColumnType
from rulecrawl.store.results.records import Values

# The export's own tables: how far each crawl folder has got, and which rows are whose.
STATES, OWNERS = "_rulecrawl_tables", "_rulecrawl_rows"


class ValueRefused(Exception):
    """The database will not take some value. Nothing of the statement has been kept."""


class Database(ABC):
    """This is one open transaction, behind which the SQL dialects differ.

    A `SqlExporter` opens it and the mirror calls it. A refused value undoes only the `attempt` that
    it was in, so the other records still commit.
    """

    types: ClassVar[dict[ColumnType, str]]
    longest_name: ClassVar[int]
    # Of the database's own tables.
    reserved_prefix: ClassVar[str]
    reserved_columns: ClassVar[tuple[str, ...]] = ()
    # Follows the definition of a table that is only read by its primary key.
    lookup_table: ClassVar[str] = ""
    # Whether it is an error to look for a value that the column could not hold.
    refuses_lookups: ClassVar[bool] = False

    @abstractmethod
    def run(self, statement: str, *arguments: Any) -> list[tuple[Any, ...]]:
        """Arguments are numbered: ?1, ?2. A statement that has any quotes no names."""

    @abstractmethod
    def attempt(self) -> AbstractContextManager[None]:
        """Undoes what was done inside, and raises ValueRefused, if a value is refused."""

    @abstractmethod
    def columns(self, table: str) -> dict[str, str]:
        """Each column's type. Empty if there is no such table."""

    @abstractmethod
    def unique_keys(self, table: str) -> dict[str, set[str]]:
        """The columns of each unique index."""

    @abstractmethod
    def retype(self, table: str, column: str, kind: ColumnType) -> None: ...

    @abstractmethod
    def upsert(self, table: str, key: Sequence[str], rows: Sequence[Values]) -> None:
        """The rows all have the same columns."""

    @abstractmethod
    def delete(self, table: str, key: Sequence[str], rows: Sequence[Values]) -> None:
        """Keys are compared as an upsert compares them: by the rules of their unique index."""

    @abstractmethod
    def join_by_key(self, table: str, key: Sequence[str]) -> str:
        """SQL that joins the table, as `old`, to the JSON keys in `own.found_by`.

        It finds the rows that `delete` would.
        """

    @abstractmethod
    def row_identity(self, table: str) -> str:
        """A SQL expression that tells the row `old` from all others, within one statement."""

    def definitions(self, kinds: Mapping[str, ColumnType]) -> list[str]:
        return [f"{quoted(column)} {self.types[kind]}" for column, kind in kinds.items()]


def quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def listed(names: Iterable[str]) -> str:
    return ", ".join(map(quoted, names))


def on_conflict(key: Sequence[str], columns: Iterable[str]) -> str:
    """Updating in place keeps the columns that the user has added, and the rows that refer here."""
    changes = [f"{quoted(name)} = excluded.{quoted(name)}" for name in columns if name not in key]
    action = f"UPDATE SET {', '.join(changes)}" if changes else "NOTHING"
    return f"ON CONFLICT ({listed(key)}) DO {action}"
