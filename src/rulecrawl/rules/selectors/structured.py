"""This module defines the `jsonld` selector, which also reads microdata and OpenGraph."""

from collections.abc import Iterator
from typing import Any

from rulecrawl.document.html.markup import Tree
from rulecrawl.model.errors import DocumentError
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.coercion import to_json
from rulecrawl.rules.selectors.queries import DottedPath, JsonPath, step
from rulecrawl.rules.selectors.selector import MatchKind, Selector

_SOCIAL_TAGS = (
    'meta[property*=":"][content], meta[name^="og:"][content], meta[name^="twitter:"][content]'
)


class Structured(Selector):
    """This selector reads all of a page's structured data as one list of items.

    A path may begin with an item's type, as in `Product.offers.price`.
    """

    gives = MatchKind.JSON

    def __init__(self, source: str) -> None:
        self.source = source
        self._query = JsonPath(source) if source.startswith("$") else None
        self._keys = [] if self._query or source == "." else DottedPath(source).keys

    def all(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        items = structured_items(page)
        if self._query:
            in_each, in_all = self._query.all(items, page), self._query.all([items], page)[0]
            about_the_list = self.source.startswith(("$[?", "$[*", "$[0", "$.."))
            matches = in_all if about_the_list else [match for found in in_each for match in found]
        elif self._keys and (typed := [item for item in items if _is_a(item, self._keys[0])]):
            matches = _follow(typed, self._keys[1:])
        else:
            matches = _follow(items, self._keys)
        return [matches] * len(nodes)


def structured_items(page: ParseContext) -> list[Any]:
    if ("structured", "") not in page.parsed:
        tree = page.document.html()
        page.parsed["structured", ""] = [*_json_ld(tree, page), *_microdata(tree), *_social(tree)]
    items: list[Any] = page.parsed["structured", ""]
    return items


def _follow(values: list[Any], keys: list[str]) -> list[Any]:
    """Any property may hold one value or a list, so a path passes through lists."""
    for key in keys:
        if key.removeprefix("-").isdecimal():
            values = [value if isinstance(value, list) else [value] for value in values]
        else:
            values = _spread(values)
        values = [found for value in values if (found := step(value, key)) is not None]
    return _spread(values)


def _spread(values: list[Any]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _is_a(item: dict[str, Any], wanted: str) -> bool:
    return any(str(name).rpartition("/")[2] == wanted for name in _spread([item.get("@type")]))


def _json_ld(tree: Tree, page: ParseContext) -> Iterator[dict[str, Any]]:
    for script in tree.select('script[type^="application/ld+json" i]'):
        for block in _spread([to_json(script, page)]):
            if isinstance(block, dict):
                members = _spread([block.get("@graph", block)])
                yield from (member for member in members if isinstance(member, dict))


def _microdata(tree: Tree) -> list[dict[str, Any]]:
    def converted(item: Any) -> Any:
        if isinstance(item, str):
            return " ".join(item.split())
        found: dict[str, Any] = {"@type": item.type.rpartition("/")[2]} if item.type else {}
        for name, values in item.properties.items():
            found[name] = converted(values[0]) if len(values) == 1 else list(map(converted, values))
        return found

    try:
        return list(map(converted, tree.microdata()))
    except RecursionError:
        raise DocumentError("the microdata is nested too deeply") from None


def _social(tree: Tree) -> list[dict[str, Any]]:
    """Each tag is found as `og:title` and as `og.title`."""
    items: list[dict[str, Any]] = []
    for meta in tree.select(_SOCIAL_TAGS):
        name = meta.attr("property") or meta.attr("name") or ""
        prefix, _, rest = name.partition(":")
        items.append({name: meta.attr("content"), prefix: {rest: meta.attr("content")}})
    return items
