"""This module is the field brake for outputs that outlast --fresh.

A fresh crawl has no earlier values to hold, but a database, a search server or a Markdown folder
still has them. Their exporters ask here which fields they must not blank.
"""

from collections.abc import Collection
from contextlib import suppress

from rulecrawl.export import journal
from rulecrawl.model.errors import StoreError
from rulecrawl.store.inheritance import Inheritance, comparable_fills, count_values
from rulecrawl.store.store import Store


def emptied_fields(store: Store, table: str) -> list[str]:
    """Return the fields that have gone empty since --fresh in over `max_loss` of the records.

    A crawl is believed about a field once it is accepted, or ends with the field as full as it
    was. The journal notes that, as the crawl's own brake guards the field from then on.
    """
    meta = store.meta
    earlier = comparable_fills(meta, table)
    believed: dict[str, str] = {}
    # A read-only crawl folder can still be exported.
    with suppress(StoreError):
        believed = journal.believed(store, table) if earlier else {}
    earlier = [
        f for f in earlier if believed.get(f.field) not in (meta.folder.crawl_id, f.emptied_in)
    ]
    emptied: set[str] = set()
    unproven: set[str] = set()
    if earlier and not meta.current.is_accepted:
        now = count_values(meta, store.records, store.provenance, table)
        emptied = {f.field for f in earlier if now.has_emptied(f)}
        unproven = {f.field for f in earlier if not meta.current.has_ended or now.is_short_of(f)}
    known = believed.keys() | {f.field for f in earlier}
    if settled := {
        f for f in known - emptied - unproven if believed.get(f) != meta.folder.crawl_id
    }:
        with suppress(StoreError):
            journal.believe(store, table, settled)
    return sorted(emptied)


def holding(table: str, fields: Collection[str], *, is_written: bool) -> Inheritance:
    """Say that an output keeps these fields' values, and whether it got the other changes."""
    kept = "kept the earlier values" if is_written else "wrote nothing, to keep the earlier values"
    note = (
        f"{table}: {', '.join(fields)} went empty in too many records since --fresh, so this "
        f"export {kept}. Edit the rules, or apply the change with accept -o"
    )
    return Inheritance(are_removed=False, note=note, is_held=True)
