"""Makes a database's table fit the records: its columns, their types, and its unique key."""

import os
from collections.abc import Iterable, Sequence

import msgspec

from rulecrawl.export.column_types import ColumnType, TypeSurvey
from rulecrawl.export.databases.database import Database, ValueRefused, listed, quoted
from rulecrawl.export.unique_names import UniqueNames
from rulecrawl.model.errors import StoreError

_INDEX = "_rulecrawl_key_"


class TableLayout(msgspec.Struct):
    """This says which SQL table and column hold each field.

    It is kept in the database, so that a field has the same column in every export.
    """

    name: str
    columns: dict[str, str] = {}
    # The columns that an export made. The types of the others are the user's to choose.
    made: set[str] = set()


def name_columns(db: Database, layout: TableLayout, fields: Iterable[str]) -> None:
    existing = db.columns(layout.name)
    layout.made &= existing.keys()
    by_folded = {column.casefold(): column for column in existing}
    names = UniqueNames([*layout.columns.values(), *db.reserved_columns], db.longest_name)
    for field in fields:
        if field not in layout.columns:
            name = names.claim(field)
            layout.columns[field] = (
                name if name in existing else by_folded.get(name.casefold(), name)
            )


def fit_columns(db: Database, layout: TableLayout, surveys: dict[str, TypeSurvey]) -> bool:
    """Says whether a column that was there has another type now."""
    table, existing = quoted(layout.name), db.columns(layout.name)
    columns = {layout.columns[field]: survey for field, survey in surveys.items()}
    new = {name: survey.kind for name, survey in columns.items() if name not in existing}
    if existing:
        for definition in db.definitions(new):
            db.run(f"ALTER TABLE {table} ADD COLUMN {definition}")
    else:
        db.run(f"CREATE TABLE {table} ({', '.join(db.definitions(new))})")
    kinds = {name: kind for kind, name in db.types.items()}
    is_retyped = False
    for name, survey in columns.items():
        old = kinds.get(existing.get(name, ""))
        if old and name in layout.made and survey.seen and survey.kind is not old:
            kind = _widened(db, table, quoted(name), old, survey)
            if kind is not old:
                db.retype(layout.name, name, kind)
                is_retyped = True
    layout.made |= new.keys()
    return is_retyped


def _widened(
    db: Database, table: str, column: str, old: ColumnType, survey: TypeSurvey
) -> ColumnType:
    """The kind that holds both the values in a column and those to come."""
    if db.run(f"SELECT 1 FROM {table} WHERE {column} IS NOT NULL LIMIT 1"):
        survey.seen.add(old)
        if old is ColumnType.INT:
            for end in db.run(f"SELECT min({column}), max({column}) FROM {table}")[0]:
                survey.note_integer(abs(end) if isinstance(end, int) else 0)
    return survey.kind


def require_unique(db: Database, table: str, key: Sequence[str]) -> None:
    if set(key) in db.unique_keys(table).values():
        return
    index = f"{_INDEX}{os.urandom(4).hex()}"
    try:
        with db.attempt():
            db.run(f"CREATE UNIQUE INDEX {index} ON {quoted(table)} ({listed(key)})")
    except ValueRefused:
        problem = f"the table {table} has rows with the same {', '.join(key)}, the records' key"
        raise StoreError(f"{problem}. Nothing was written.") from None


def drop_unique(db: Database, table: str, key: Sequence[str]) -> None:
    """Only if an export made it."""
    for index, columns in db.unique_keys(table).items():
        if index.startswith(_INDEX) and columns == set(key):
            db.run(f"DROP INDEX {quoted(index)}")
