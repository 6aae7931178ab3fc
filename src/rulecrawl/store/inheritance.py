"""Whether an export may remove or blank what a crawl sent before --fresh discarded it."""

from collections import Counter
from typing import Any, NamedTuple

import msgspec

from rulecrawl.model.holds import is_too_much
from rulecrawl.store.meta import DiscardedFill, Meta
from rulecrawl.store.provenance import Provenance, differ
from rulecrawl.store.results.records import Records

# Fills are remembered for this many sets of --var values, as a date may give a new one each night.
_MOST_VAR_SETS = 10


class Inheritance(NamedTuple):
    """What becomes of the inherited records of one table that this crawl has not found."""

    are_removed: bool
    # Why they stay, and whether that is held data that `accept` removes.
    note: str = ""
    is_held: bool = False


def judge_inherited(meta: Meta, table: str, missing: int, now: int) -> Inheritance:
    """The evidence went with the old crawl, so only a pass without any flaw can speak for them.

    `now` is how many records of the table this crawl has.
    """
    old = meta.folder.discarded
    if not missing or not meta.current.has_ended or table in meta.job.kept_tables:
        return Inheritance(are_removed=False)
    note = f"{table}: kept {missing:,} from before --fresh that this crawl has not found"
    if old and any(differ(meta.job.vars, saved) for saved in old.vars):
        return Inheritance(False, f"{note}, as they may be from other --var values")
    if meta.current.is_accepted:
        return Inheritance(are_removed=True)
    if old and set(old.starts) - set(meta.job.starts):
        return Inheritance(False, f"{note}, as they may be from other starts. accept removes them")
    before = (old and old.sizes.get(table)) or missing + now
    if meta.judgement.is_sound and not is_too_much(before - now, before, meta.job.max_loss):
        return Inheritance(are_removed=True)
    why = "that is over checks.max_loss" if meta.judgement.is_sound else "it may have missed them"
    return Inheritance(False, f"{note}, as {why}. accept removes them", is_held=True)


class ValueCounts(NamedTuple):
    """How many records one table of this crawl has, and how many have a value in each field."""

    records: int
    filled: Counter[str]
    max_loss: float

    def has_emptied(self, old: DiscardedFill) -> bool:
        """Apply the field brake to counts, as the old records themselves are gone.

        Fewer records are expected to have fewer values, and new ones need not have any.
        """
        expected = old.filled * min(self.records, old.records) // old.records
        return is_too_much(expected - self.filled[old.field], expected, self.max_loss)

    def is_short_of(self, old: DiscardedFill) -> bool:
        """Whether the table has too few of its records to show that the field is well."""
        return is_too_much(old.records - self.records, old.records, self.max_loss)


def count_values(meta: Meta, records: Records, provenance: Provenance, table: str) -> ValueCounts:
    """Read a whole table. Records that other --var values gave are left out."""
    since = meta.current.started_at if provenance.other_passes() else 0.0
    count, filled = 0, Counter[str]()
    defaults = defaults_of(meta, table)
    for record in records.stored(table):
        if record.last_seen >= since:
            count += 1
            filled.update([n for n, v in record.values.items() if is_value(v, defaults.get(n))])
    return ValueCounts(count, filled, meta.job.max_loss)


def defaults_of(meta: Meta, table: str) -> dict[str, Any]:
    """Return the `default` of each field that has one, from the page types that give the table."""
    pages = (page for page, tables in meta.job.fields.items() if table in tables)
    return {
        name: value for page in pages for name, value in meta.job.defaults.get(page, {}).items()
    }


def is_value(value: Any, default: Any) -> bool:
    """Whether a record's value is more than what a page without it gives."""
    if value is None or value in ("", default):
        return False
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return any(is_value(item, None) for item in items)
    return True


def comparable_fills(meta: Meta, table: str) -> list[DiscardedFill]:
    """Return the fills from before --fresh that had today's rule and --var values."""
    return [
        fill
        for fill in (meta.folder.discarded.fills if meta.folder.discarded else ())
        if fill.table == table and fill.field in meta.folder.columns.get(table, ())
        if fill.rule == _rule_of(meta, table, fill.field) and not differ(meta.job.vars, fill.vars)
    ]


def fills_to_remember(meta: Meta, records: Records, provenance: Provenance) -> list[DiscardedFill]:
    """Return the fills by which the next crawl is judged, as --fresh discards this one.

    An earlier fill lasts while exports may still hold its values: if the field has gone empty
    since, or this crawl has too few records to say.
    """
    before = meta.folder.discarded.fills if meta.folder.discarded else []
    # The crawl may have been stopped before it gave a table, or even took up its rules.
    fills = [
        f for f in before if f.table not in meta.folder.columns or differ(meta.job.vars, f.vars)
    ]
    asked = msgspec.json.encode(meta.job.vars, order="sorted").decode()
    for table in meta.folder.columns:
        now = count_values(meta, records, provenance, table)
        unproven = set()
        for old in () if meta.current.is_accepted else comparable_fills(meta, table):
            if now.has_emptied(old):
                fills.append(msgspec.structs.replace(old, emptied_in=meta.folder.crawl_id))
            elif now.is_short_of(old):
                fills.append(old)
                unproven.add(old.field)
        fills += [
            DiscardedFill(table, field, filled, now.records, _rule_of(meta, table, field), asked)
            for field, filled in now.filled.items()
            if field not in unproven
        ]
    latest = list(dict.fromkeys(fill.vars for fill in reversed(fills)))[:_MOST_VAR_SETS]
    return [fill for fill in fills if fill.vars in latest]


def _rule_of(meta: Meta, table: str, field: str) -> str:
    """Return what changes when the field's rule is edited.

    A field that is carried in, or is in a table of sub-rows, has only its page type's digest.
    """
    digests = []
    for page, tables in meta.job.fields.items():
        if field in tables.get(table, ()) and (edition := meta.job.editions.get(page)):
            is_own = table == next(iter(tables)) and field in edition.fields
            digests.append(edition.fields[field] if is_own else edition.digest)
    return " ".join(sorted(digests))
