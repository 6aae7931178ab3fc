"""What each click does to a job's data. Keys that it does not know stay as they are."""

from collections.abc import Callable, Iterator
from itertools import count
from typing import Any, Literal

import msgspec

from rulecrawl.infer import api as infer
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.spec import SELECTOR_KINDS, PageSpec, ValueType, listed
from rulecrawl.job.validation import validate
from rulecrawl.studio.refusals import Refused
from rulecrawl.studio.samples import Specimen

Data = dict[str, Any]

_OWN_SELECTOR = {"html": "css", "xml": "xpath", "json": "json", "text": "regex"}
# What the user chose for a column, which holds when its matches are adjusted.
_CHOSEN = ("type", "pattern", "timezone", "download", "required", "default", "replace")


class Action(msgspec.Struct, tag_field="do", tag=str.lower, forbid_unknown_fields=True):
    pass


class Pick(Action):
    """A new column or, with `column`, other matches for that one."""

    include: list[int]
    exclude: list[int] = []
    column: str | None = None
    part: Literal["auto", "text", "link", "image"] = "auto"


class Rename(Action):
    column: str
    to: str


class Remove(Action):
    column: str


class Type(Action):
    column: str
    type: ValueType | None


class Mark(Action):
    column: str
    mark: Literal["key", "download"]
    on: bool


class Next(Action):
    """No target ends the pagination."""

    target: int | None


class Follow(Action):
    """No target removes the links, and the page types that only they led to."""

    target: int | None
    url: str | None = None


class Render(Action):
    on: bool


class Clear(Action):
    pass


class Propose(Action):
    pass


AnyAction = Pick | Rename | Remove | Type | Mark | Next | Follow | Render | Clear | Propose


class Editor:
    """Changes one page type of `data` in place. `specimen` fetches its sample when needed."""

    def __init__(self, data: Data, name: str, form: str, specimen: Callable[[], Specimen]) -> None:
        self._pages: Data = data["pages"]
        self._data = data
        self._name = name
        self._format = form
        self._specimen = specimen
        self._page: Data = self._pages[name] or {}
        self._pages[name] = self._page
        # A page type that the action has added.
        self.added: str | None = None

    def apply(self, action: AnyAction) -> None:
        # Links that carry every column keep doing so.
        carrying = [
            rule
            for rule in self._follows()
            if self._page.get("table") is False
            and set(listed(rule.get("carry"))) == set(self._names())
        ]
        match action:
            case Pick():
                self._pick(action)
            case Rename():
                self._rename(action.column, action.to.strip())
            case Remove():
                del self._holder(action.column)[action.column]
                self._replace_mentions(action.column, None)
            case Type():
                self._option(action.column, "type", action.type)
                if action.type not in ("date", "datetime"):
                    self._option(action.column, "pattern", None)
                    self._option(action.column, "timezone", None)
            case Mark(mark="download"):
                self._option(action.column, "download", action.on)
            case Mark():
                owner = self._pages[rule["page"]] if (rule := self._to_detail()) else self._page
                others = [name for name in listed(owner.get("key")) if name != action.column]
                _set(owner, "key", _one_or_list(others + [action.column] * action.on))
            case Next(target=None):
                self._page.pop("paginate", None)
            case Next(target=int(index)):
                specimen = self._specimen()
                target = specimen.view.target(index)
                self._page["paginate"] = infer.pick_next(specimen.sample, target)
            case Follow(target=None):
                self._unfollow()
            case Follow(target=int(index)):
                self._follow(index, action.url)
            case Render():
                _set(self._page, "render", action.on)
            case Clear():
                self._clear()
            case Propose():
                self._propose()
        for rule in carrying:
            _set(rule, "carry", self._names())

    def _pick(self, action: Pick) -> None:
        if not action.include:
            raise Refused("last_match", "A column needs at least one match.")
        specimen = self._specimen()
        include, exclude = (
            list(map(specimen.view.target, chosen)) for chosen in (action.include, action.exclude)
        )
        others = [name for name in self._names() if name != action.column]
        is_detail = self._name != next(iter(self._pages)) and len(include) == 1
        # With no other rule relying on it, the clicks decide again what a row is.
        each = self._page.get("each") if others or self._page.get("follow") else None
        picked = infer.pick(
            specimen.sample,
            include,
            exclude,
            each=each,
            single=each is None and (is_detail or bool(others)),
            part=action.part,
            taken=[*others, *self._carried()],
        )
        _set(self._page, "each", picked.each)
        if action.column is None:
            self._fields()[picked.name] = picked.rule
            return
        holder = self._holder(action.column)
        before, holder[action.column] = holder[action.column], picked.rule
        if isinstance(before, dict) and action.part == "auto":
            for option in filter(before.__contains__, _CHOSEN):
                self._option(action.column, option, before[option])

    def _rename(self, old: str, new: str) -> None:
        holder = self._holder(old)
        if new == old:
            return
        if not new or new in self._names() or new in self._carried():
            raise Refused("name_taken", "Give the column a name that no other has.", new)
        entries = [(new if name == old else name, rule) for name, rule in holder.items()]
        holder.clear()
        holder.update(entries)
        self._replace_mentions(old, new)

    def _replace_mentions(self, old: str, new: str | None) -> None:
        def replace_in(owner: Data, key: str) -> None:
            if old in (names := listed(owner.get(key))):
                kept = [name for name in (new if n == old else n for n in names) if name]
                _set(owner, key, kept if isinstance(owner[key], list) else _one_or_list(kept))

        replace_in(self._page, "key")
        owner = (self._to_detail() or {}).get("page", self._name)
        search = self._data.get("search", {}).get(self._pages[owner].get("table", owner), {})
        for weights in search.values():
            if weights and (weight := weights.pop(old, None)) and new:
                weights[new] = weight
        for rule in self._follows():
            if old in listed(rule.get("carry")):
                linked = self._pages.get(rule.get("page", "")) or {}
                if old not in linked.get("fields", ()):
                    replace_in(linked, "key")
            replace_in(rule, "carry")
            if new and isinstance(rule.get("url"), str):
                rule["url"] = rule["url"].replace(f"{{{old}}}", f"{{{new}}}")

    def _option(self, column: str, option: str, value: Any) -> None:
        holder, own = self._holder(column), _OWN_SELECTOR.get(self._format, "column")
        rule = holder[column]
        if isinstance(rule, list) and not all(isinstance(choice, str) for choice in rule):
            for choice in rule:
                if isinstance(choice, dict):
                    _set(choice, option, value)
        elif isinstance(rule, dict):
            _set(rule, option, value)
        elif value:
            holder[column] = {own: rule, option: value}

    def _follow(self, index: int, url: str | None) -> None:
        specimen, each = self._specimen(), self._page.get("each")
        sample, target = specimen.sample, specimen.view.target(index)
        try:
            rule = infer.pick_follow(sample, target, each, url)
        except infer.NothingFound as error:
            if sample.format == "html" or url:
                raise
            raise Refused("needs_url", str(error)) from None
        if url and "url" in rule:
            value = infer.pick(sample, [target], each=each)
            self._fields().setdefault(value.name, value.rule)
        if earlier := self._to_detail():
            for key in (*SELECTOR_KINDS, "attr", "as", "within", "then", "url"):
                earlier.pop(key, None)
            earlier.update(rule)
            return
        names = ("detail" if number == 1 else f"detail{number}" for number in count(1))
        self.added = name = next(name for name in names if name not in self._pages)
        rule["page"] = name
        _set(rule, "carry", self._names())
        self._page["follow"] = [*listed(self._page.get("follow")), rule]
        # The two pages make one table: the list's columns travel to the detail page's row.
        table = self._page.get("table", True)
        self._pages[name] = {"table": table if isinstance(table, str) else self._name, "fields": {}}
        _set(self._pages[name], "key", self._page.pop("key", None))
        self._page["table"] = False

    def _unfollow(self) -> None:
        for rule in self._follows():
            name = rule.get("page")
            linked = self._pages.get(name or "")
            if linked is None or name == self._name or self._mentions(name) > 1:
                continue
            del self._pages[name or ""]
            if self._page.get("table") is False:
                table = linked.get("table", name)
                _set(self._page, "table", table not in (self._name, True) and table)
                if set(listed(linked.get("key"))) <= set(self._names()):
                    _set(self._page, "key", linked.get("key"))
        self._page.pop("follow", None)

    def _mentions(self, name: Any) -> int:
        follows = (listed((page or {}).get("follow")) for page in self._pages.values())
        rules = [*listed(self._data["start"]), *(rule for rules in follows for rule in rules)]
        return sum(isinstance(rule, dict) and rule.get("page") == name for rule in rules)

    def _clear(self) -> None:
        for name in self._names():
            self._replace_mentions(name, None)
        self._page["fields"] = {}
        if not self._page.get("follow"):
            self._page.pop("each", None)

    def _propose(self) -> None:
        sample = self._specimen().sample
        if self._name != next(iter(self._pages)):
            proposed = infer.propose_detail(sample)
        elif proposals := infer.propose(sample):
            proposed = proposals[0].page
        else:
            raise Refused("no_proposal", infer.why_nothing(sample))
        self._clear()
        self._page.pop("each", None)
        self._page.update(proposed)
        carried = self._carried()
        self._page["fields"] = {
            name: rule for name, rule in self._page.get("fields", {}).items() if name not in carried
        }

    def _follows(self) -> list[Data]:
        return [rule for rule in listed(self._page.get("follow")) if isinstance(rule, dict)]

    def _to_detail(self) -> Data | None:
        """The link whose page finishes this page's rows, if they have no table of their own."""
        if self._page.get("table") is not False:
            return None
        rules = (rule for rule in self._follows() if self._pages.get(rule.get("page", "")))
        return next((r for r in rules if r.get("carry") or not self._names()), None)

    def _carried(self) -> list[str]:
        follows = (listed((page or {}).get("follow")) for page in self._pages.values())
        rules = (rule for rules in follows for rule in rules if isinstance(rule, dict))
        return [n for r in rules if r.get("page") == self._name for n in listed(r.get("carry"))]

    def _fields(self) -> Data:
        """Rules in the `$` spelling turn into the usual one when a column is changed."""
        self._page["fields"] = fields = _spelled_out(self._page.get("fields", {}))
        return fields

    def _names(self) -> list[str]:
        return [name for name, _ in _columns(_spelled_out(self._page.get("fields", {})))]

    def _holder(self, column: str) -> Data:
        holders = dict(_columns(self._fields()))
        if column not in holders:
            raise Refused("no_column", f"This page type has no column {column}.", column)
        return holders[column]


def _spelled_out(fields: Any) -> Data:
    if isinstance(fields, list):
        rules = validate({"fields": fields}, PageSpec).fields
        fields = msgspec.to_builtins(as_field_map(rules, "fields"))
    return fields  # type: ignore[no-any-return]


def _columns(fields: Data) -> Iterator[tuple[str, Data]]:
    """Each column with the map that has it. Flattened sub-rows give columns too."""
    for name, rule in fields.items():
        if isinstance(rule, dict) and rule.get("flatten") and isinstance(rule.get("fields"), dict):
            yield from _columns(rule["fields"])
        else:
            yield name, fields


def _set(owner: Data, key: str, value: Any) -> None:
    if value:
        owner[key] = value
    else:
        owner.pop(key, None)


def _one_or_list(names: list[str]) -> str | list[str]:
    return names[0] if len(names) == 1 else names
