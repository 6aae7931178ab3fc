"""This module says what every selector is, and defines the ways in which selectors combine."""

from collections.abc import Callable, Iterable, Iterator
from enum import Enum, auto
from itertools import chain, islice
from typing import Any

from rulecrawl.document.html.markup import Node, text
from rulecrawl.rules.parse_context import ParseContext


class MatchKind(Enum):
    """A match kind says what sort of thing a selector gives."""

    ELEMENT = auto()
    # Elements or plain values: the results of XPath, and the cells of an HTML table.
    MIXED = auto()
    JSON = auto()
    TEXT = auto()
    LINE = auto()
    TABLE_LINE = auto()


class Selector:
    """A selector finds matches in nodes: elements, JSON values, text or the lines of a sheet.

    `compile_selector` builds them, and fields, follow rules and pagination call them. A selector
    runs on many nodes at once, and each method gives one entry for each node, in order.
    """

    gives = MatchKind.TEXT
    # A lookup needs only its own node, and shares no time limit, so rows can come in blocks.
    is_lookup = False

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        raise NotImplementedError

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        return [matches[0] if matches else None for matches in self.all(nodes, page)]

    def items(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        """The matches, with an array that the path names giving its items."""
        return self.all(nodes, page)

    def holds(self, nodes: list[Any], page: ParseContext) -> list[bool]:
        return [match is not None and match is not False for match in self.first(nodes, page)]


class Single(Selector):
    """This is a selector that has one result at most for each node."""

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        raise NotImplementedError

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return [[] if value is None else [value] for value in self.first(nodes, page)]

    def items(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return [
            value if isinstance(value, list) else [] if value is None else [value]
            for value in self.first(nodes, page)
        ]


class Itself(Single):
    """This selector gives each node unchanged. A job writes it as `.`."""

    def __init__(self, gives: MatchKind) -> None:
        self.gives = gives

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        return nodes


class Mapped(Single):
    """This selector passes each node through a function, which gives another node or None."""

    def __init__(
        self, change: Callable[[Any, ParseContext], Any], gives: MatchKind, why_not: str = ""
    ) -> None:
        self._change = change
        self.why_not = why_not
        self.gives = gives

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        change = self._change
        return [None if node is None else change(node, page) for node in nodes]


class PageValue(Single):
    """This selector gives one value for the whole page, such as its URL."""

    def __init__(
        self, read: Callable[[ParseContext], Any], gives: MatchKind = MatchKind.JSON
    ) -> None:
        self._read = read
        self.gives = gives

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        return [self._read(page)] * len(nodes)


class WithinPage(Selector):
    """This selector runs another on the whole page and not on the row, for `within: page`."""

    def __init__(self, inner: Selector) -> None:
        self.inner = inner
        self.gives = inner.gives

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return self.inner.all([page.root], page) * len(nodes)

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        return self.inner.first([page.root], page) * len(nodes)

    def items(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return self.inner.items([page.root], page) * len(nodes)


class Then(Selector):
    """This selector applies `after` to each match of `before`.

    A match that is an array gives its items, unless `whole` is set.
    """

    def __init__(self, before: Selector, after: Selector, *, whole: bool = False) -> None:
        self.before = before
        self.after = after
        self.feed = before.all if whole else before.items
        self._only_match = isinstance(before, Single) and (
            whole or before.gives is not MatchKind.JSON
        )
        self.gives = after.gives
        self.is_lookup = before.is_lookup and after.is_lookup

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return _through(self.feed(nodes, page), self.after.all, page)

    def items(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return _through(self.feed(nodes, page), self.after.items, page)

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        if self._only_match or self.before.gives is not MatchKind.JSON:
            # The first match nearly always serves, and is much quicker to find than all.
            heads = self.before.first(nodes, page)
            values = on_present(heads, lambda present: self.after.first(present, page))
            if self._only_match or values.count(None) == heads.count(None):
                return values
        return super().first(nodes, page)


class FirstOf(Selector):
    """This selector is a fallback list. For each node it uses the first choice that matches."""

    def __init__(self, choices: list[Selector]) -> None:
        self.choices = choices
        kinds = {choice.gives for choice in choices}
        self.gives = kinds.pop() if len(kinds) == 1 else MatchKind.MIXED

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return _first_found(choice.all(nodes, page) for choice in self.choices)

    def items(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        return _first_found(choice.items(nodes, page) for choice in self.choices)


def plain(values: list[Any], kind: MatchKind) -> list[Any]:
    """Matches as a row holds them: an element gives its text, white space collapsed."""
    if kind is MatchKind.ELEMENT:
        return [node and text(node) for node in values]
    if kind is MatchKind.MIXED:
        return [
            " ".join(v.split()) if isinstance(v, str) else text(v) if isinstance(v, Node) else v
            for v in values
        ]
    return values


def on_present(values: list[Any], change: Callable[[list[Any]], list[Any]]) -> list[Any]:
    """Change all the values that are not null at once, and leave the nulls in their places."""
    present = [value for value in values if value is not None]
    if len(present) == len(values):
        return change(values)
    changed = iter(change(present))
    return [None if value is None else next(changed) for value in values]


def regroup(flat: Iterable[Any], groups: list[list[Any]]) -> list[list[Any]]:
    """Cut `flat` into lists as long as `groups`."""
    rest = iter(flat)
    return [list(islice(rest, len(group))) for group in groups]


def _through(
    groups: list[list[Any]],
    select: Callable[[list[Any], ParseContext], list[list[Any]]],
    page: ParseContext,
) -> list[list[Any]]:
    results = select(list(chain.from_iterable(groups)), page)
    return [list(chain.from_iterable(group)) for group in regroup(results, groups)]


def _first_found(attempts: Iterator[list[list[Any]]]) -> list[list[Any]]:
    found = next(attempts)
    # A JSONPath matches a null, which is still no value.
    while gaps := [at for at, matches in enumerate(found) if all(m is None for m in matches)]:
        attempt = next(attempts, None)
        if attempt is None:
            break
        for at in gaps:
            found[at] = attempt[at]
    return found
