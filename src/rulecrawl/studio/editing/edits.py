"""This module applies each click to a job's data. Keys that it does not know stay as they are."""

from contextlib import suppress
from itertools import count
from typing import Any, Literal

import msgspec

from rulecrawl.document.html.markup import Element
from rulecrawl.document.registry import FORMATS
from rulecrawl.infer import api as infer
from rulecrawl.infer.confirming import detail_for
from rulecrawl.infer.words import unused
from rulecrawl.job.spec import SELECTOR_KINDS, ValueType, listed
from rulecrawl.studio.editing.draft import (
    Data,
    carried_into,
    columns_in,
    fields_of,
    follows_of,
    names_of,
    put,
    put_names,
)
from rulecrawl.studio.editing.trail import Trail
from rulecrawl.studio.preview import Previewer
from rulecrawl.studio.refusals import Refused

# What the user chose for a column, which holds when its matches are adjusted.
_CHOSEN = ("type", "pattern", "timezone", "download", "required", "default", "replace")


class Action(msgspec.Struct, tag_field="do", tag=str.lower, forbid_unknown_fields=True):
    """An action is one thing that the user did in the app. Its `do` key says which."""


class PickColumn(Action, tag="pick"):
    """This adds a column or, with `column`, changes what that one matches."""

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


class MarkColumn(Action, tag="mark"):
    """This makes a column a key or a download, or undoes that."""

    column: str
    mark: Literal["key", "download"]
    on: bool


class Next(Action):
    """This sets the link to the next page.

    No target ends the pagination.
    """

    target: int | None


class Follow(Action):
    """This sets the links to detail pages.

    No target removes the links, and the page types that only they led to.
    """

    target: int | None
    url: str | None = None


class Render(Action):
    on: bool


class Clear(Action):
    pass


class Propose(Action):
    """This replaces the page type with an inferred one.

    With `onward`, a proposal that stands unchanged gives way to the next best.
    """

    onward: bool = True


AnyAction = (
    PickColumn | Rename | Remove | Type | MarkColumn | Next | Follow | Render | Clear | Propose
)


class Editor:
    """This applies an action to one page type of `data`, in place.

    `Workbench` makes one for each action, and does the saving: the editor touches no file.
    `previewer` has the job as it was.
    """

    def __init__(self, data: Data, name: str, previewer: Previewer) -> None:
        self._pages: Data = {one: page or {} for one, page in data["pages"].items()}
        data["pages"] = self._pages
        self._data = data
        self._name = name
        self._format = previewer.rules.types[name].format
        self._previewer = previewer
        self._page: Data = self._pages[name]
        self._trail = Trail(self._pages, name)
        # A page type that the action has added.
        self.added: str | None = None
        # The address of the link that was clicked for it.
        self.opened: str | None = None

    def apply(self, action: AnyAction) -> None:
        match action:
            case PickColumn():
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
            case MarkColumn(mark="download"):
                self._option(action.column, "download", action.on)
            case MarkColumn():
                self._holder(action.column)
                others = [name for name in self._trail.key if name != action.column]
                self._trail.rekey(others + [action.column] * action.on)
            case Next(target=None):
                self._page.pop("paginate", None)
            case Next(target=int(index)):
                sample_page = self._previewer.sample_page(self._name)
                target = sample_page.view.target(index)
                self._page["paginate"] = infer.pick_next(sample_page.sample, target)
            case Follow(target=None):
                self._unfollow()
            case Follow(target=int(index)):
                self._follow(index, action.url)
            case Render():
                put(self._page, "render", action.on)
            case Clear():
                self._clear()
            case Propose():
                self._propose(onward=action.onward)
        self._trail.mend()

    def _pick(self, action: PickColumn) -> None:
        if not action.include:
            raise Refused("last_match", "A column needs at least one match.")
        sample_page = self._previewer.sample_page(self._name)
        include, exclude = (
            list(map(sample_page.view.target, chosen))
            for chosen in (action.include, action.exclude)
        )
        others = [name for name in self._names() if name != action.column]
        is_detail = self._name != next(iter(self._pages)) and len(include) == 1
        # With no other rule relying on it, the clicks decide again what a row is.
        each = self._page.get("each") if others or self._page.get("follow") else None
        picked = infer.pick(
            sample_page.sample,
            include,
            exclude,
            each=each,
            single=each is None and (is_detail or bool(others)),
            part=action.part,
            taken=self._taken() - {action.column or ""},
        )
        put(self._page, "each", picked.each)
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
        if not new or new in self._taken():
            raise Refused("name_taken", "Give the column a name that no other has.", new)
        entries = [(new if name == old else name, rule) for name, rule in holder.items()]
        holder.clear()
        holder.update(entries)
        self._replace_mentions(old, new)

    def _replace_mentions(self, old: str, new: str | None) -> None:
        def replaced(names: list[str]) -> list[str]:
            return [name for name in (new if n == old else n for n in names) if name]

        def replace_in(owner: Data, key: str) -> None:
            if old in (names := listed(owner.get(key))):
                put_names(owner, key, replaced(names))

        self._trail.rekey(replaced(self._trail.key))
        for weights in self._data.get("search", {}).get(self._trail.table, {}).values():
            if weights and (weight := weights.pop(old, None)) and new:
                weights[new] = weight
        reached = [self._page]
        for page in reached:
            replace_in(page, "key")
            for rule in follows_of(page):
                linked = self._pages.get(rule.get("page", ""))
                if linked and old in listed(rule.get("carry")) and old not in names_of(linked):
                    reached.append(linked)
                replace_in(rule, "carry")
                if new and isinstance(rule.get("url"), str):
                    rule["url"] = rule["url"].replace(f"{{{old}}}", f"{{{new}}}")

    def _option(self, column: str, option: str, value: Any) -> None:
        holder, own = self._holder(column), FORMATS[self._format].bare_selector
        rule = holder[column]
        if isinstance(rule, list) and not all(isinstance(choice, str) for choice in rule):
            for choice in rule:
                if isinstance(choice, dict):
                    put(choice, option, value)
        elif isinstance(rule, dict):
            put(rule, option, value)
        elif value:
            holder[column] = {own: rule, option: value}

    def _follow(self, index: int, url: str | None) -> None:
        sample_page, each = self._previewer.sample_page(self._name), self._page.get("each")
        sample, target = sample_page.sample, sample_page.view.target(index)
        try:
            rule = infer.pick_follow(sample, target, each, url)
        except infer.NothingFound as error:
            if sample.read_as == "html" or url:
                raise
            raise Refused("needs_url", str(error)) from None
        if url and "url" in rule:
            value = infer.pick(sample, [target], each=each)
            self._fields().setdefault(value.name, value.rule)
        if self._name != self._trail.names[-1]:
            earlier = self._trail.links[self._name]
            for key in (*SELECTOR_KINDS, "attr", "as", "within", "then", "url"):
                earlier.pop(key, None)
            earlier.update(rule)
            return
        if not self._trail.key and len(self._trail.names) == 1:
            with suppress(infer.NothingFound):
                self._key_by_link(sample, target)
        names = ("detail" if number == 1 else f"detail{number}" for number in count(1))
        self.added = rule["page"] = next(name for name in names if name not in self._pages)
        self._page["follow"] = [*listed(self._page.get("follow")), rule]
        self._trail.extend(rule, self.added)
        if isinstance(target, Element) and (link := target.closest("a") or target.select_one("a")):
            url = sample.link(link.attr("href"))
        self.opened = url

    def _key_by_link(self, sample: infer.Sample, target: infer.ClickTarget) -> None:
        """If each row has a link of its own, its column is the key. It is added if need be."""
        if not self._names():
            return
        each = self._page.get("each")
        link = infer.pick(sample, [target], each=each, part="link", taken=self._taken())
        fields = {**fields_of(self._page), link.name: link.rule}
        rows = sample.rows({**self._page, "fields": fields})
        links = [str(row[link.name]) for row in rows if row[link.name] is not None]
        if len(links) < 2 or len(set(links)) < len(links):
            return
        name = next(one for one in rows[0] if all(row[one] == row[link.name] for row in rows))
        if name == link.name:
            self._fields()[name] = link.rule
        self._trail.rekey([name])

    def _unfollow(self) -> None:
        self._trail.end_at(self._name)
        dropped = follows_of(self._page)
        self._page.pop("follow", None)
        for rule in dropped:
            name = rule.get("page", self._name)
            if name in self._pages and name not in self._trail.names and not self._is_used(name):
                dropped += follows_of(self._pages.pop(name))

    def _is_used(self, name: str) -> bool:
        links = (r for one, page in self._pages.items() if one != name for r in follows_of(page))
        rules = [*listed(self._data["start"]), *links]
        is_named = any(isinstance(rule, dict) and rule.get("page") == name for rule in rules)
        return is_named or name == next(iter(self._pages))

    def _clear(self) -> None:
        for name in self._names():
            self._replace_mentions(name, None)
        self._page["fields"] = {}
        if not self._page.get("follow"):
            self._page.pop("each", None)

    def _propose(self, *, onward: bool) -> None:
        choices, key = self._proposals(), self._trail.key
        now, *shapes = (
            (page.get("each"), page.get("sheet"), names_of(page)) for page in [self._page, *choices]
        )
        proposed = choices[0]
        if onward and now in shapes:
            at = shapes.index(now)
            proposed = choices[(at + 1) % len(choices)]
            if self._page.get("paginate") == choices[at].get("paginate"):
                self._page.pop("paginate", None)
        self._clear()
        self._page.pop("each", None)
        self._page.pop("sheet", None)
        self._page.update(proposed)
        if set(key) <= self._taken():
            self._trail.rekey(key)

    def _proposals(self) -> list[Data]:
        sample = self._previewer.sample_page(self._name).sample
        found = infer.propose(sample)
        pages = [one.page for one in found]
        if self._name != next(iter(self._pages)):
            pages = [one.page for one in found if one.kind == "list"]
            if sample.read_as != "sheets":
                detail = detail_for([sample], [self._previewer.known(self._name)])
                pages.insert(0, detail or infer.propose_detail(sample) | {"fields": {}})
        if not pages:
            raise Refused("no_proposal", infer.why_nothing(sample))
        for page in pages:
            taken, fields = self._taken() - set(self._names()), dict[str, Any]()
            for name, rule in page["fields"].items():
                fields[unused(name, {*taken, *fields})] = rule
            page["fields"] = fields
        return pages

    def _taken(self) -> set[str]:
        """A name that another page of the same table has would hide one of the two values."""
        shared = (name for one in self._trail.names for name in names_of(self._pages[one]))
        return {*shared, *carried_into(self._pages, self._name)}

    def _fields(self) -> Data:
        """Rules in the `$` spelling turn into the usual one when a column is changed."""
        self._page["fields"] = fields = fields_of(self._page)
        return fields

    def _names(self) -> list[str]:
        return names_of(self._page)

    def _holder(self, column: str) -> Data:
        holders = dict(columns_in(self._fields()))
        if column not in holders:
            raise Refused("no_column", f"This page type has no column {column}.", column)
        return holders[column]
