"""The part that each page type plays in a job: what its pages give, and where they lead."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from rulecrawl.document.registry import rows_are_lines
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.spec import Fields, FieldSpec, FollowSpec, PageSpec, listed


@dataclass(frozen=True)
class PageRole:
    """What can be expected of a page of one type, and what its loss would mean."""

    # Fields that have a value whatever the page says, such as its URL.
    incidental: frozenset[str] = frozenset()
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # It has a field that is not incidental.
    has_fields: bool = False
    # It gives many rows or links, which may move between its pages.
    is_listing: bool = False
    # The page types that it leads to, and that cannot lead back to it.
    lists: tuple[str, ...] = ()
    # It follows links to its own kind, so it may well meet a login form or an empty page.
    roams: bool = False
    keeps: bool = False

    def says(self, name: str, value: Any) -> bool:
        """Whether a value came from the page, and is more than what a missing one gives."""
        if name in self.incidental or value is None or value == self.defaults.get(name):
            return False
        if isinstance(value, str):
            return bool(value)
        if isinstance(value, dict):
            return any(self.says(*item) for item in value.items())
        return not isinstance(value, list) or any(self.says("", item) for item in value)


NO_ROLE = PageRole()


def roles_of(pages: Mapping[str, PageSpec], handled: Collection[str]) -> dict[str, PageRole]:
    """`handled` names the types with Python handlers, which are taken to lead to later types."""
    pages = {**pages, **{name: PageSpec() for name in handled if name not in pages}}
    names = list(pages)
    leads = {name: set(_targets(name, pages)) for name in names}
    for name in handled:
        leads[name].update(names[names.index(name) + 1 :])
    reach = {name: _reach(name, leads) for name in names}
    roles = {}
    for name, page in pages.items():
        specs = list(_field_specs(page.fields))
        lists = tuple(other for other in names if other in leads[name] and name not in reach[other])
        has_fields = not all(map(_is_incidental, _choices(page.fields)))
        is_listing = bool(page.each or page.paginate or (lists and not has_fields))
        is_listing = is_listing or rows_are_lines(page.format)
        roles[name] = PageRole(
            incidental=frozenset(n for n, one in specs if _is_incidental(one)),
            defaults={n: one.default for n, one in specs if one.default is not None},
            has_fields=has_fields,
            is_listing=is_listing,
            lists=lists,
            roams=name in reach[name] and not is_listing,
            keeps=page.keep,
        )
    return roles


def _is_incidental(spec: str | FieldSpec) -> bool:
    if isinstance(spec, str):
        return False
    return bool(spec.meta or spec.header or spec.value is not None) and not spec.fields


def _targets(name: str, pages: Mapping[str, PageSpec]) -> Iterator[str]:
    for follow in listed(pages[name].follow):
        if isinstance(follow, FollowSpec) and follow.page:
            yield follow.page
        else:
            yield from (other for other, page in pages.items() if page.match or other == name)


def _reach(name: str, leads: Mapping[str, Iterable[str]]) -> set[str]:
    found: set[str] = set()
    pending = list(leads[name])
    while pending:
        if (other := pending.pop()) not in found:
            found.add(other)
            pending += leads[other]
    return found


def _choices(fields: Fields) -> list[str | FieldSpec]:
    return [one for field in as_field_map(fields, "fields").values() for one in listed(field)]


def _field_specs(fields: Fields) -> Iterator[tuple[str, FieldSpec]]:
    for name, choices in as_field_map(fields, "fields").items():
        for spec in listed(choices):
            if isinstance(spec, FieldSpec):
                yield name, spec
                yield from _field_specs(spec.fields or {})
