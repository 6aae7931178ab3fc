"""Carries stored rows over an edit of the rules, so that they last until their page is read."""

from hashlib import blake2b
from typing import Any

import msgspec

from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job import Job
from rulecrawl.rules.batches import record_key
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.meta import Edition
from rulecrawl.store.results.records import key_of_page
from rulecrawl.store.store import Store
from rulecrawl.trust.listings import is_page_word


def take_up_rules(job: Job, rules: Rules, store: Store) -> None:
    """Call this as a pass begins. Tables get today's columns and keys."""
    meta, old_keys = store.meta, store.meta.job.keys
    editions = {name: _edition(page, job, rules, store) for name, page in rules.types.items()}
    edited = {name for name, old in meta.job.editions.items() if name not in editions}
    edited |= {name for name, new in editions.items() if new.since == meta.current.pass_number}
    fields = {
        name: tables
        for name, page in rules.types.items()
        if (tables := {table.name: table.columns for table in page.tables if table.columns})
    }
    for name in edited & meta.job.editions.keys():
        # Rules gave these tables and no longer do. A handler's tables go with its page type.
        tables = meta.job.fields.get(name, {}) if name in editions else meta.folder.columns
        store.rows.drop_tables(name, [table for table in tables if table not in rules.tables])
    _declare_columns(rules, store, is_edited=bool(edited))

    made_by_hooks = {name: key for name, key in old_keys.items() if name in meta.folder.columns}
    keys = made_by_hooks | {name: table.key for name, table in rules.tables.items()}
    meta.job.keys = {name: key for name, key in keys.items() if key}
    for name in edited & editions.keys() & meta.job.editions.keys():
        if (table := rules.types[name].table) and (
            renamed := _renamed(meta.job.editions[name].fields, editions[name].fields)
        ):
            _rename_fields(store, name, table, renamed)
    for table in meta.folder.columns:
        if old_keys.get(table) != meta.job.keys.get(table):
            _change_key(store, table, meta.job.keys.get(table, []))

    meta.job.editions, meta.job.fields = editions, fields
    meta.job.defaults = {name: dict(role.defaults) for name, role in rules.roles.items()}
    meta.job.types = {name: dict(table.types) for name, table in rules.tables.items()}
    meta.job.page_order = {name: number for number, name in enumerate(rules.types)}
    kept = (page for name, page in rules.types.items() if rules.roles[name].keeps)
    meta.job.kept_tables = sorted({table.name for page in kept for table in page.tables})
    meta.job.numbered = [
        start.page
        for start in job.starts
        if start.page and isinstance(start.spec.for_, dict)
        if any(map(is_page_word, start.spec.for_))
    ]


def digest(value: Any) -> str:
    return blake2b(msgspec.json.encode(value), digest_size=16).hexdigest()


def _edition(page: PageType, job: Job, rules: Rules, store: Store) -> Edition:
    """Its digest changes with anything that decides the rows of one page type."""
    spec = page.spec
    own = [spec.format, spec.sheet, spec.each, spec.fields, spec.table, spec.render, job.encoding]
    keys = [rules.key_of(table.name) for table in page.tables]
    carriers = [p for p in job.pages.values() if p.follow] if job.carried_into(page.name) else []
    whole = digest([own, keys, [[p.each, p.fields, p.follow] for p in carriers]])
    old = store.meta.job.editions.get(page.name)
    since = old.since if old and old.digest == whole else store.meta.current.pass_number
    fields = as_field_map(spec.fields, "fields")
    return Edition(whole, since, {name: digest(rule)[:12] for name, rule in fields.items()})


def _declare_columns(rules: Rules, store: Store, *, is_edited: bool) -> None:
    """Columns that handlers made stay, for as long as their rows do."""
    meta = store.meta
    from_rules = {
        (table, name)
        for fields in meta.job.fields.values()
        for table in fields
        for name in fields[table]
    }
    old_columns = store.rows.take_columns()
    for table, declared in rules.tables.items():
        if declared.columns:
            store.rows.declare(table, tuple(declared.columns))
    for table, columns in old_columns.items():
        made = tuple(name for name in columns if (table, name) not in from_rules)
        if made and (not is_edited or store.records.has_any(table)):
            store.rows.declare(table, made)


def _renamed(old: dict[str, str], new: dict[str, str]) -> dict[str, str]:
    """The fields whose rule now stands under another name."""
    added = {rule: name for name, rule in new.items() if name not in old}
    return {name: added[rule] for name, rule in old.items() if name not in new and rule in added}


def _rename_fields(store: Store, page: str, table: str, renamed: dict[str, str]) -> None:
    of_type = store.missions.ids_of(page)
    for block in store.rows.of_table(table):
        rows = [row for row in block if row.mission in of_type]
        for row in rows:
            values = {renamed.get(n, n): v for n, v in msgspec.json.decode(row.data).items()}
            store.rows.update(row._replace(data=msgspec.json.encode(values)))
        store.merger.rebuild((table, row.key) for row in rows)


def _change_key(store: Store, table: str, names: list[str]) -> None:
    """A row that lacks the new key is known by its page, until that is read again."""
    for block in store.rows.of_table(table):
        for row in block:
            values = msgspec.json.decode(row.data)
            key = record_key(tuple(map(values.get, names))) if names else None
            if key is None:
                entry = store.missions.entry(row.mission)
                assert entry is not None
                key = f"{key_of_page(entry.id, entry.tag)}-{row.id:x}"
            if key != row.key:
                store.rows.update(row._replace(key=key))
                store.merger.move(table, row.key, key)
