"""This module keeps a database's table equal to a table of records, by sending what has changed.

The database itself holds how far each crawl folder has got, and which rows are whose. So those
commit with the rows, and a row is only ever removed by the last folder that had it.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby, islice
from typing import NamedTuple, TypeVar

import msgspec

from rulecrawl.export.column_types import TypeSurvey, survey
from rulecrawl.export.databases import table_layout
from rulecrawl.export.databases.database import (
    OWNERS,
    STATES,
    Database,
    ValueRefused,
    literal,
    quoted,
)
from rulecrawl.export.databases.shared_rows import SharedRowFinder
from rulecrawl.export.databases.table_layout import TableLayout
from rulecrawl.export.emptied import emptied_fields, holding
from rulecrawl.export.selection import NO_KEY, Selection, by_column, chunks, encode
from rulecrawl.export.unique_names import UniqueNames
from rulecrawl.store.inheritance import Inheritance, defaults_of, is_value, judge_inherited
from rulecrawl.store.results.records import Stored, Values

T = TypeVar("T")

# The field under which the layout knows the column for records with no key. No rule can name it.
_ID = "\0id"
_OWNER_KEY = "tbl", "record", "folder"
_PAGE = 900


class MirrorPosition(msgspec.Struct):
    """This says how far one crawl folder's exports to one table have got."""

    # Whatever would make every row different: the crawl, its columns and the export's flags.
    shape: str = ""
    key: list[str] = []
    change: int = 0
    # Counts exports. A row last sent before `floor` has left, and is to be removed.
    turn: int = 0
    floor: int = 1
    # Rows sent up to this turn are from before --fresh. They are judged apart.
    inherited: int = 0
    crawl: str = ""
    rejected: set[str] = set()
    # The fields whose values from before --fresh the last export kept.
    held: list[str] = []


class MirrorState(msgspec.Struct):
    """This is all that the database remembers about one exported table."""

    layout: TableLayout
    marks: dict[str, MirrorPosition] = {}


class MirrorResult(NamedTuple):
    """This says what one export did to the table that it names."""

    name: str
    sent: int
    removed: int
    rejected: list[str]
    inheritance: Inheritance


def mirror(db: Database, selection: Selection, folder: str) -> MirrorResult:
    if not db.columns(STATES):
        db.run(f"CREATE TABLE {STATES} (subject TEXT PRIMARY KEY, state TEXT NOT NULL)")
    if not db.columns(OWNERS):
        columns = (
            "tbl TEXT, record TEXT, folder TEXT, turn INTEGER NOT NULL, found_by TEXT NOT NULL"
        )
        key = f"PRIMARY KEY ({', '.join(_OWNER_KEY)})"
        db.run(f"CREATE TABLE {OWNERS} ({columns}, {key}) {db.lookup_table}")
    title = f"{selection.table}_history" if selection.history else selection.table
    saved = dict(db.run(f"SELECT subject, state FROM {STATES}"))
    states = {name: msgspec.json.decode(state, type=MirrorState) for name, state in saved.items()}
    names = UniqueNames(
        [STATES, OWNERS, *(s.layout.name for s in states.values())], db.longest_name
    )
    legal = f"_{title}" if title.lower().startswith(db.reserved_prefix) else title
    subject = encode([selection.table, "history" if selection.history else "records"]).decode()
    state = states.get(subject) or MirrorState(TableLayout(names.claim(legal)))
    outcome = _Mirror(db, selection, state, folder).update()
    db.upsert(STATES, ["subject"], [{"subject": subject, "state": encode(state).decode()}])
    return outcome


def _chunks(records: Iterable[Stored]) -> Iterator[list[Stored]]:
    return chunks(records, lambda record: len(encode(record.values)))


class _Mirror:
    """This brings one SQL table up to date with one crawl folder.

    It owns that folder's position while `mirror` runs, and removes only the rows that no other
    record or folder stands for.
    """

    def __init__(self, db: Database, selection: Selection, state: MirrorState, folder: str) -> None:
        self._db = db
        self._selection = selection
        self._state = state
        self._layout = state.layout
        self._table = state.layout.name
        self._folder = folder
        self._mark = state.marks.setdefault(folder, MirrorPosition())
        self._version = [selection.facts["_version"]] if selection.history else []
        self._sent = self._removed = 0
        self._messages: list[str] = []
        self._rejected: set[str] = set()
        self._rejected_keys: dict[str, Values] = {}
        self._held: list[str] = []
        self._defaults = defaults_of(selection.store.meta, selection.table)

    def update(self) -> MirrorResult:
        db, selection, mark, layout = self._db, self._selection, self._mark, self._layout
        store = selection.store
        self._notice_lost_rows()
        table_layout.name_columns(db, layout, selection.columns)
        if mark.crawl != store.meta.folder.crawl_id:
            mark.crawl, mark.inherited = store.meta.folder.crawl_id, mark.turn
        mark.turn += 1
        if mark.key != selection.keys and mark.turn > 1:
            self._change_key()
        shape = encode(
            [store.meta.folder.crawl_id, selection.everything, selection.columns]
        ).decode()
        has_columns = {layout.columns[f] for f in selection.columns} <= db.columns(
            self._table
        ).keys()
        is_current = (
            has_columns and shape == mark.shape and mark.change <= store.records.last_change
        )
        # Being seen again is no change, but it shows in the added columns.
        since = mark.change if is_current and not selection.facts else 0
        self._held = self._fields_to_hold()
        if self._held != mark.held:
            since = 0
        if self._fit(since) and since:
            # The rows that are there were spelled for the old type.
            since = 0
            self._fit(since)

        self._send_all(self._records(since))
        if not since:
            mark.floor = mark.turn
        elif not selection.everything:
            self._note_gone(since)
        # Midway, a record that is missing may be still to come.
        inheritance, meta = Inheritance(are_removed=False), store.meta
        if not selection.everything and meta.current.has_ended and self._has_gone():
            missing, now = self._count_inherited(), store.records.counts().get(selection.table, 0)
            inheritance = judge_inherited(meta, selection.table, missing, now)
            # A record without a key, or without its key's value, is not known as the row it was.
            are_removed = inheritance.are_removed and not self._held
            self._remove_gone(spared=0 if are_removed else mark.inherited)
        if self._held:
            inheritance = holding(selection.table, self._held, is_written=True)
        mark.shape, mark.key, mark.change = shape, selection.keys, store.records.last_change
        mark.rejected, mark.held = self._rejected, self._held
        return MirrorResult(self._table, self._sent, self._removed, self._messages, inheritance)

    def _fields_to_hold(self) -> list[str]:
        """Return the fields that have gone empty since --fresh, and still have values here."""
        db, table, columns = self._db, self._table, self._layout.columns
        emptied = emptied_fields(self._selection.store, self._selection.table)
        existing = db.columns(table) if emptied and self._mark.inherited else {}

        def has_values(column: str) -> bool:
            query = f"SELECT 1 FROM {quoted(table)} WHERE {quoted(column)} IS NOT NULL LIMIT 1"
            return column in existing and bool(db.run(query))

        return [field for field in emptied if has_values(columns[field])]

    def _notice_lost_rows(self) -> None:
        """If the table has been dropped or emptied, every folder sends everything again."""
        db, table = self._db, self._table
        if db.columns(table):
            ((present,),) = db.run(f"SELECT count(*) FROM {quoted(table)}")
            query = f"SELECT count(DISTINCT record) FROM {OWNERS} WHERE tbl = ?1"
            if present >= db.run(query, table)[0][0]:
                return
        else:
            db.run(f"DELETE FROM {OWNERS} WHERE tbl = ?1", table)
        for mark in self._state.marks.values():
            mark.change = 0

    def _change_key(self) -> None:
        mark = self._mark
        mark.floor, mark.change = mark.turn, 0
        self._remove_gone(spared=0)
        old = [self._layout.columns.get(field, field) for field in [*mark.key, *self._version]]
        table_layout.drop_unique(self._db, self._table, old)

    def _fit(self, since: int) -> bool:
        db, selection, layout = self._db, self._selection, self._layout
        keys = {(*selection.keys, *self._version) if selection.keys else (_ID, *self._version)}

        def blocks() -> Iterator[Sequence[Sequence[object]]]:
            for records in _chunks(self._records(since)):
                keys.update(map(self._key_of, records))
                yield by_column(record.values for record in records)

        surveys = survey(selection.columns, selection.declared, blocks())
        if any(_ID in key for key in keys):
            table_layout.name_columns(db, layout, [_ID])
            surveys[_ID] = TypeSurvey()
        is_retyped = table_layout.fit_columns(db, layout, surveys)
        for key in keys:
            table_layout.require_unique(db, self._table, [layout.columns[field] for field in key])
        return is_retyped

    def _send_all(self, records: Iterable[Stored]) -> None:
        for chunk in _chunks(records):
            for key, alike in groupby(chunk, self._key_of):
                self._try(self._send, [(key, record) for record in alike], self._reject)

    def _records(self, since: int) -> Iterator[Stored]:
        again = self._mark.rejected if since else set()
        if again:
            yield from (record for record in self._selection.stored() if record.id in again)
        changed = replace(self._selection, since=since).stored()
        yield from (record for record in changed if record.id not in again)

    def _key_of(self, record: Stored) -> tuple[str, ...]:
        fields = self._selection.keys if self._selection.has_key(record) else [_ID]
        return *fields, *self._version

    def _name_of(self, record: Stored) -> str:
        return f"{record.id} v{record.version}" if self._version else record.id

    def _send(self, records: Sequence[tuple[tuple[str, ...], Stored]]) -> None:
        fields, columns = records[0][0], self._layout.columns
        names = [columns[field] for field in self._selection.columns]
        rows = [dict(zip(names, record.values.values(), strict=True)) for _, record in records]
        key, owners = [columns[field] for field in fields], []
        for row, (_, record) in zip(rows, records, strict=True):
            if fields[0] == _ID:
                row[key[0]] = record.id
                # Empty keys identify nothing, and only nulls may repeat in a unique index.
                parts = map(columns.__getitem__, self._selection.keys)
                row.update({name: None for name in parts if row[name] in NO_KEY})
            owner = self._owner(self._name_of(record))
            owner["turn"] = self._mark.turn
            owner["found_by"] = encode({name: row[name] for name in key}).decode()
            owners.append(owner)
            if self._held:
                self._leave_out_held(row, record)
        # Held columns are missing from some rows, and one statement takes rows that are alike.
        for _, alike in groupby(rows, tuple) if self._held else [((), iter(rows))]:
            self._db.upsert(self._table, key, list(alike))
        self._db.upsert(OWNERS, _OWNER_KEY, owners)
        self._sent += len(rows)

    def _leave_out_held(self, row: Values, record: Stored) -> None:
        """Take the held fields that a record lacks out of its row, so that the old values stay."""
        selection, columns = self._selection, self._layout.columns
        for field in self._held:
            is_empty = not is_value(record.values[field], self._defaults.get(field))
            if is_empty and field not in selection.keys:
                del row[columns[field]]
                if stale := selection.facts.get("_stale"):
                    row[columns[stale]] = True

    def _owner(self, record: str) -> Values:
        return {"tbl": self._table, "record": record, "folder": self._folder}

    def _reject(self, item: tuple[tuple[str, ...], Stored], cause: ValueRefused) -> None:
        fields, record = item
        self._rejected.add(record.id)
        if fields[0] != _ID:
            key = {self._layout.columns[field]: record.values[field] for field in fields}
            self._rejected_keys[self._name_of(record)] = key
        source = f" from {record.url}" if record.url else ""
        self._messages.append(f"{self._table}: record {record.id[:200]}{source} rejected: {cause}")
        # Its earlier row, if it has one, stays.
        self._set_turn([self._name_of(record)], self._mark.turn)

    def _note_gone(self, since: int) -> None:
        changed = replace(self._selection, everything=True, since=since).stored()
        gone = (record.id for record in changed if not record.is_live)
        while records := list(islice(gone, _PAGE)):
            self._set_turn(records, 0)

    def _set_turn(self, records: Sequence[str], turn: int) -> None:
        def update(some: Sequence[str]) -> None:
            marks = ", ".join(f"?{number}" for number in range(4, 4 + len(some)))
            query = f"UPDATE {OWNERS} SET turn = ?1 WHERE tbl = ?2 AND folder = ?3 AND record IN"
            self._db.run(f"{query} ({marks})", turn, self._table, self._folder, *some)

        # A name with a NUL in it was never sent to PostgreSQL, and cannot be asked for.
        self._try(update, records, lambda *_: None)

    def _count_inherited(self) -> int:
        query = f"""SELECT count(*) FROM {OWNERS}
                    WHERE tbl = ?1 AND folder = ?2 AND turn BETWEEN 1 AND ?3"""
        return int(self._db.run(query, self._table, self._folder, self._mark.inherited)[0][0])

    def _has_gone(self) -> bool:
        query = f"SELECT 1 FROM {OWNERS} WHERE tbl = ?1 AND folder = ?2 AND turn < ?3 LIMIT 1"
        return bool(self._db.run(query, self._table, self._folder, self._mark.floor))

    def _remove_gone(self, spared: int) -> None:
        waiting = self._release_shared(spared)
        query = f"""
            SELECT record, found_by, EXISTS (SELECT 1 FROM {OWNERS} other
                WHERE other.tbl = ?1 AND other.record = own.record AND other.folder != ?2)
            FROM {OWNERS} own WHERE tbl = ?1 AND folder = ?2 AND turn < ?3 AND record >= ?4
            AND turn NOT BETWEEN 1 AND ?5 ORDER BY record LIMIT {_PAGE + 1}"""
        start: str | None = ""
        while start is not None:
            gone = self._db.run(query, self._table, self._folder, self._mark.floor, start, spared)
            start = gone.pop()[0] if len(gone) > _PAGE else None
            self._try(self._remove, [row for row in gone if row[0] not in waiting], self._keep)

    def _release_shared(self, spared: int) -> set[str]:
        """Spare the rows that other records stand for. Gives the records that must wait to go."""
        mark, columns = self._mark, self._layout.columns
        others = (other.key for other in self._state.marks.values() if other is not mark)
        keys = {
            tuple(columns.get(field, field) for field in [*key, *self._version])
            for key in (self._selection.keys, [_ID], *others)
            if key
        }
        own = f"own.folder = {literal(self._folder)}"
        gone = f"{own} AND own.turn < {mark.floor} AND own.turn NOT BETWEEN 1 AND {spared}"
        unsent = f"{own} AND own.turn >= {mark.floor} AND own.turn < {mark.turn}"
        sharing = SharedRowFinder(self._db, self._table, keys, gone)
        waiting, outdated = sharing.release(self._rejected_keys, unsent)
        if outdated:
            self._send_all(r for r in self._selection.stored() if self._name_of(r) in outdated)
        return waiting

    def _remove(self, gone: Sequence[tuple[str, ...]]) -> None:
        rows = [msgspec.json.decode(found_by) for _, found_by, is_shared in gone if not is_shared]
        for key, alike in groupby(rows, tuple):
            self._db.delete(self._table, key, list(alike))
        self._db.delete(OWNERS, _OWNER_KEY, [self._owner(record) for record, *_ in gone])
        self._removed += len(rows)

    def _keep(self, gone: tuple[str, ...], cause: ValueRefused) -> None:
        self._messages.append(f"{self._table}: record {gone[0][:200]} cannot be removed: {cause}")

    def _try(
        self,
        act: Callable[[Sequence[T]], None],
        items: Sequence[T],
        refused: Callable[[T, ValueRefused], None],
    ) -> None:
        """A batch that is refused is halved, until the records at fault stand alone."""
        if not items:
            return
        try:
            with self._db.attempt():
                act(items)
        except ValueRefused as cause:
            if len(items) == 1:
                refused(items[0], cause)
                return
            for half in (items[: len(items) // 2], items[len(items) // 2 :]):
                self._try(act, half, refused)
