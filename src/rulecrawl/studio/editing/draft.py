"""This module reads and sets the parts of a job's data, as the file spells them."""

from collections.abc import Iterator
from typing import Any

import msgspec

from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.spec import PageSpec, listed
from rulecrawl.job.validation import validate

Data = dict[str, Any]


def follows_of(page: Data) -> list[Data]:
    return [rule for rule in listed(page.get("follow")) if isinstance(rule, dict)]


def fields_of(page: Data) -> Data:
    """In the usual spelling, also where the page has the `$` one."""
    fields: Any = page.get("fields", {})
    if isinstance(fields, list):
        rules = validate({"fields": fields}, PageSpec).fields
        fields = msgspec.to_builtins(as_field_map(rules, "fields"))
    return fields  # type: ignore[no-any-return]


def columns_in(fields: Data) -> Iterator[tuple[str, Data]]:
    """Each column with the map that has it. Flattened sub-rows give columns too."""
    for name, rule in fields.items():
        if isinstance(rule, dict) and rule.get("flatten") and isinstance(rule.get("fields"), dict):
            yield from columns_in(rule["fields"])
        else:
            yield name, fields


def names_of(page: Data) -> list[str]:
    return [name for name, _ in columns_in(fields_of(page))]


def carried_into(pages: Data, name: str) -> list[str]:
    rules = (rule for page in pages.values() for rule in follows_of(page))
    return [one for rule in rules if rule.get("page") == name for one in listed(rule.get("carry"))]


def columns_of(pages: Data, name: str) -> list[str]:
    """Those that links carry to the page type, then its own."""
    return list(dict.fromkeys([*carried_into(pages, name), *names_of(pages[name])]))


def table_of(pages: Data, name: str) -> Any:
    table = pages[name].get("table", True)
    return name if table is True else table


def put(owner: Data, key: str, value: Any) -> None:
    if value:
        owner[key] = value
    else:
        owner.pop(key, None)


def put_names(owner: Data, key: str, names: list[str]) -> None:
    """One name is written bare, unless the file has a list there."""
    is_bare = len(names) == 1 and not isinstance(owner.get(key), list)
    put(owner, key, names[0] if is_bare else list(names))
