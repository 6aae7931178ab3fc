"""Finds the rows that a departed record shares with another, whose key is spelled differently.

To a database, 1 and 1.0, one instant in two zones, or "a" and "A" may be one key. Only it can
tell, so each record's saved key is looked up in the table, and the rows found are compared.
"""

from collections.abc import Collection, Iterator, Sequence
from enum import IntEnum
from typing import NamedTuple

import msgspec

from rulecrawl.export.databases.database import OWNERS, Database, ValueRefused, literal
from rulecrawl.export.selection import encode
from rulecrawl.store.results.records import Values

# Rejected records own no row. While they are looked up, they are listed under this folder.
_REJECTED = "rejected"
_PAGE = 900


class _Role(IntEnum):
    GONE = 0
    REJECTED = 1
    STAYING = 2


class SharedRows(NamedTuple):
    """These are the records that share a row with another, and need more work."""

    # Departed records whose row must wait, because a rejected record stands for it.
    waiting: set[str]
    # Live records whose row may have been written last by a record that has left.
    outdated: set[str]


class SharedRowFinder:
    """This finds the rows that more than one record stands for. The mirror calls it.

    Run before rows are removed, so that none goes which another record still stands for.

    `keys` are the key columns of the folders that feed the table. `gone` is a SQL condition on the
    owners table, called `own`, which holds for the records that are to be removed.
    """

    def __init__(
        self, db: Database, table: str, keys: Collection[tuple[str, ...]], gone: str
    ) -> None:
        self._db = db
        self._table = table
        self._gone = gone
        self._of_table = f"own.tbl = {literal(table)}"
        # A record that could not be removed may be from before a change of key.
        old = {tuple(msgspec.json.decode(key)) for page in self._pages(gone) for *_, key in page}
        columns = db.columns(table).keys()
        self._keys = [key for key in {*keys, *old} if key and set(key) <= columns]

    def release(self, rejected: dict[str, Values], unsent: str) -> SharedRows:
        """Make departed records give up the rows that they share, and say what else is to do.

        `rejected` has the key of each rejected record. `unsent` is a condition like `gone`, for
        this folder's live records that this export has not sent.
        """
        db, shared = self._db, SharedRows(set(), set())
        if not self._keys:
            return shared
        for record, key in rejected.items():
            self._list_rejected(record, key)
        query = self._shared(unsent)
        if self._finds_any(query):
            waiting = f"role = {_Role.GONE} AND most = {_Role.REJECTED}"
            for record, role in db.run(f"SELECT record, role {query} AND (unsent OR {waiting})"):
                (shared.waiting if role == _Role.GONE else shared.outdated).add(record)
            freed = f"SELECT record {query} AND role = {_Role.GONE} AND most = {_Role.STAYING}"
            db.run(f"""DELETE FROM {OWNERS} AS own
                WHERE {self._of_table} AND {self._gone} AND record IN ({freed})""")
        if rejected:
            db.run(f"DELETE FROM {OWNERS} WHERE tbl = ?1 AND folder = ?2", self._table, _REJECTED)
        return shared

    def _list_rejected(self, record: str, key: Values) -> None:
        try:
            with self._db.attempt():
                insert = f"INSERT INTO {OWNERS} VALUES (?1, ?2, ?3, 0, ?4)"
                self._db.run(insert, self._table, record, _REJECTED, encode(key).decode())
                self._look_up([(record, _REJECTED)])
        except ValueRefused:
            # The key itself is what the database refuses, so no row has it.
            return

    def _shared(self, unsent: str) -> str:
        """The end of a query for all the owners of rows that have a departed owner and another."""
        role = f"""CASE WHEN {self._gone} THEN {_Role.GONE}
            WHEN own.folder = '{_REJECTED}' THEN {_Role.REJECTED} ELSE {_Role.STAYING} END"""
        row = self._db.row_identity(self._table)
        select = f"SELECT own.record, {role} AS role, ({unsent}) AS unsent, {row} AS place"
        found = " UNION ALL ".join(f"{select} {self._rows(key)}" for key in self._keys)
        # A window only sorts. A join of owners to owners could be planned as a nested loop.
        return f"""FROM (
            SELECT record, role, unsent, min(role) OVER same AS fewest, max(role) OVER same AS most
            FROM ({found}) found WINDOW same AS (PARTITION BY place)
        ) owners WHERE fewest = {_Role.GONE} AND most > {_Role.GONE}"""

    def _rows(self, key: Sequence[str], condition: str = "TRUE") -> str:
        start = literal("{" + encode(key[0]).decode() + ":")
        return f"""FROM {OWNERS} own {self._db.join_by_key(self._table, key)} WHERE {condition}
            AND {self._of_table} AND substr(own.found_by, 1, length({start})) = {start}"""

    def _finds_any(self, query: str) -> bool:
        try:
            with self._db.attempt():
                return bool(self._db.run(f"SELECT 1 {query} LIMIT 1"))
        except ValueRefused:
            for page in self._pages("TRUE"):
                self._forget_unreadable([(record, folder) for record, folder, _ in page])
            return bool(self._db.run(f"SELECT 1 {query} LIMIT 1"))

    def _forget_unreadable(self, owners: Sequence[tuple[str, str]]) -> None:
        """A key that its column can no longer hold, after a change of type, stands for no row."""
        try:
            with self._db.attempt():
                self._look_up(owners)
        except ValueRefused:
            if len(owners) == 1:
                delete = f"DELETE FROM {OWNERS} WHERE tbl = ?1 AND record = ?2 AND folder = ?3"
                self._db.run(delete, self._table, *owners[0])
                return
            self._forget_unreadable(owners[: len(owners) // 2])
            self._forget_unreadable(owners[len(owners) // 2 :])

    def _look_up(self, owners: Sequence[tuple[str, str]]) -> None:
        """Raises ValueRefused if the table's columns cannot hold the key of one of these."""
        records = ", ".join(literal(record) for record, _ in owners)
        pairs = ", ".join(f"({literal(record)}, {literal(folder)})" for record, folder in owners)
        condition = f"own.record IN ({records}) AND (own.record, own.folder) IN (VALUES {pairs})"
        # SQLite takes any value in a comparison.
        for key in self._keys if self._db.refuses_lookups else ():
            self._db.run(f"SELECT count(*) {self._rows(key, condition)}")

    def _pages(self, condition: str) -> Iterator[list[tuple[str, str, str]]]:
        query = f"""SELECT record, folder, found_by FROM {OWNERS} own
            WHERE tbl = ?1 AND (record, folder) > (?2, ?3) AND {condition}
            ORDER BY record, folder LIMIT {_PAGE}"""
        last = "", ""
        while page := self._db.run(query, self._table, *last):
            yield page
            last = page[-1][:2]
