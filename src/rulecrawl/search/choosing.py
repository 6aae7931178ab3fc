"""This module checks which tables, and which page of hits, a call asks for."""

from collections.abc import Collection

from rulecrawl.model.errors import UsageError, unknown


def choose_tables(tables: Collection[str], wanted: str | None) -> list[str]:
    if wanted is not None and wanted not in tables:
        raise UsageError(unknown("table", wanted, tables))
    return list(tables) if wanted is None else [wanted]


def check_page(limit: int, offset: int) -> None:
    if limit < 1 or offset < 0:
        raise UsageError(f"limit must be 1 or more and offset 0 or more, not {limit} and {offset}")
