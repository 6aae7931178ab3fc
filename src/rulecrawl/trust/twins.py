"""Finds the earlier row that a changed row without a key stands for."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec

from rulecrawl.job.roles import PageRole
from rulecrawl.store.results.records import has_content_key, is_keyless
from rulecrawl.store.results.rows import NewRows, StoredRow, keys_of
from rulecrawl.store.staging import ReadPage
from rulecrawl.store.store import Store
from rulecrawl.trust.evidence import Evidence
from rulecrawl.trust.losses import Key, said

# How many of a table's fields are tried as a name for its rows.
NAMING_FIELDS = 3
DISTINCT_SHARE = 0.9


class Twins:
    """The old rows of one table in one listing, each of which can be claimed once.

    A row is known by the first field in which nearly all of them differ, such as a title.
    """

    def __init__(self, rows: Iterable[StoredRow], role: PageRole, columns: Collection[str]) -> None:
        self._role = role
        # A new row had none of the fields by which these are known.
        self.is_blind = False
        self._values: dict[str, dict[str, Any]] = {}
        for row in rows:
            self._values.setdefault(row.key, {}).update(said(row.data, role, columns))
        self._indexes: dict[str, dict[bytes, str | None]] = {}
        for name in columns:
            index: dict[bytes, str | None] = {}
            for key, values in self._values.items():
                if name in values:
                    value = msgspec.json.encode(values[name])
                    index[value] = None if value in index else key
            is_distinct = len(index) >= DISTINCT_SHARE * len(self._values)
            if is_distinct and len(self._indexes) < NAMING_FIELDS:
                self._indexes[name] = index

    def unclaimed(self) -> list[str]:
        return list(self._values)

    def forget(self, key: str) -> None:
        """Its page has given the record again."""
        self._values.pop(key, None)

    def claim(self, data: bytes, *, may_differ: bool) -> tuple[str, set[str]] | None:
        """The old row's key, and the fields that the new row lacks."""
        values = said(data, self._role)
        name = next((name for name in self._indexes if name in values), None)
        self.is_blind |= name is None
        key = self._indexes[name].get(msgspec.json.encode(values[name])) if name else None
        if key is None or key not in self._values:
            return None
        old = self._values[key]
        if not may_differ and any(old.get(name, value) != value for name, value in values.items()):
            return None
        del self._values[key]
        return key, old.keys() - values.keys()


class Pairing:
    """Pairs the changed rows of staged pages with the unconfirmed ones among `records`."""

    def __init__(self, store: Store, evidence: Evidence, records: Iterable[Key]) -> None:
        self._store = store
        self._evidence = evidence
        groups: dict[Key, list[StoredRow]] = defaultdict(list)
        # A redesign can take the key's own field, and the row must still find its record.
        unkeyed = _tables_lacking_keys(store)
        for table, key in records:
            is_keyed = not is_keyless(key)
            for row in store.rows.of_record(table, key) if table in unkeyed or not is_keyed else ():
                is_one_of_many = has_content_key(key) or self._role(row.mission).is_listing
                is_ours = not evidence.is_from_other_vars(row.pass_number)
                if is_ours and (is_keyed or is_one_of_many):
                    groups[table, evidence.listing(row.mission)].append(row)
        columns = store.meta.folder.columns
        self._twins = {
            group: Twins(rows, self._role(rows[0].mission), columns.get(group[0], ()))
            for group, rows in groups.items()
        }

    def pair(
        self, answer: ReadPage, new: NewRows, held: Mapping[str, frozenset[str]] | None
    ) -> tuple[NewRows, list[Key]]:
        """The page's rows, and the records without a key of which they are new versions.

        A row that lacks a `held` field joins its earlier record instead. With None, all do.
        """
        if not self._twins:
            return new, []
        listing, role = self._evidence.listing(answer.mission), self._role(answer.mission)
        # A listing's last page has another row than before, which must not inherit its values.
        tables = [b.table for b in new.batches if held is None or held.get(b.table)]
        keys = keys_of(new.batches, answer.mission, answer.tag, tables * role.is_listing)
        keys = [list(some) for some in keys]
        own = {row[3:5] for row in self._store.rows.of_mission(answer.mission)}
        outdated = []
        for batch, batch_keys in zip(new.batches, keys, strict=True):
            table = batch.table
            may_differ = not (role.keeps or table in self._store.meta.job.kept_tables)
            twins = self._twins.get((table, listing))
            for at, key in enumerate(batch_keys) if twins else ():
                assert twins is not None
                if (table, key) in own:
                    twins.forget(key)
                elif is_keyless(key) and (
                    twin := twins.claim(batch.rows[at], may_differ=may_differ)
                ):
                    if held is None or twin[1] & held.get(table, set()):
                        batch_keys[at] = twin[0]
                    elif is_keyless(twin[0]):
                        outdated.append((table, twin[0]))
        return msgspec.structs.replace(new, keys=keys), outdated

    def unsure(self, tables: Iterable[str]) -> set[Key]:
        """The old records of these tables that may live on in a row that was not paired."""
        found: set[Key] = set()
        for table in tables:
            for mission, key, data in self._store.provenance.new_rows(table):
                twins = self._twins.get((table, self._evidence.listing(mission)))
                if twins and is_keyless(key) and (twin := twins.claim(data, may_differ=True)):
                    found.add((table, twin[0]))
        for (table, _), twins in self._twins.items():
            found.update((table, key) for key in twins.unclaimed() if twins.is_blind)
        return found

    def _role(self, mission: int) -> PageRole:
        return self._evidence.role(self._evidence.page(mission))


def _tables_lacking_keys(store: Store) -> set[str]:
    """The tables with a `key`, of which a staged row has none."""
    answers = (staged.answer for staged in store.staging.all()) if store.meta.job.keys else ()
    return {
        batch.table
        for answer in filter(None, answers)
        for batch in answer.done.batches
        if batch.table in store.meta.job.keys and None in (batch.keys or [None])
    }
