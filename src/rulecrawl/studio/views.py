"""This module draws what the user clicks on: a page, a tree or a sheet, with numbered targets."""

import json
from collections.abc import Iterator
from functools import cached_property
from html import escape
from itertools import islice
from typing import Any

from rulecrawl.document.html import markup
from rulecrawl.document.tabular.grids import cell_value
from rulecrawl.infer.api import Sample
from rulecrawl.rules.parse_context import ParseContext, TraceStep
from rulecrawl.rules.selectors import queries
from rulecrawl.rules.selectors.selector import FirstOf, Selector, Then, WithinPage
from rulecrawl.studio.inert import INDEX, inert_page
from rulecrawl.studio.refusals import Refused

# Trees and sheets show this much. Previews and crawls read everything.
MAX_ITEMS = 100
MAX_TARGETS = 20_000
MAX_DEPTH = 40
MAX_TEXT = 300
MAX_PLAIN_TEXT = 200_000

_HEAD = '<!doctype html><link rel="stylesheet" href="/assets/outline.css"><body>'


class View:
    """A view is one sample as HTML that is safe to show.

    It owns the numbering by which the app names a clicked element, JSON value or column.
    """

    def __init__(self, sample: Sample, url: str) -> None:
        self._sample = sample
        self._url = url
        self._targets: list[Any] = []
        # The path of each JSON object and array, by its id.
        self._paths: dict[int, tuple[Any, ...]] = {}
        self._outline = "" if sample.read_as == "html" else _HEAD + "".join(self._draw())
        if sample.read_as == "html":
            self._targets = sample.root.select("*")
        self._indexes: dict[Any, list[int]] = {}
        for index, target in enumerate(self._targets):
            self._indexes.setdefault(target, []).append(index)

    @cached_property
    def html(self) -> str:
        return self._outline or inert_page(self._sample.root, self._url)

    def target(self, index: int) -> Any:
        if not 0 <= index < len(self._targets):
            raise Refused("stale", "The page has been loaded again since. Click once more.")
        return self._targets[index]

    def is_picture(self, index: int) -> bool:
        target = self._targets[index]
        return isinstance(target, markup.Element) and target.tag == "img"

    def lit(self, step: TraceStep, page: ParseContext, *, every: bool) -> list[int]:
        """Where one rule took its values from."""
        found = self._sources(step.selector, step.nodes, page, every)
        return [index for target in found for index in self._indexes.get(target, ())]

    def _sources(
        self, rule: Selector, nodes: list[Any], page: ParseContext, every: bool
    ) -> list[Any]:
        match rule:
            case WithinPage():
                return self._sources(rule.inner, [page.root], page, every)
            case Then():
                # The innermost place that is on the page: the rest may be in a script's text.
                groups = (found if every else found[:1] for found in rule.feed(nodes, page))
                fed = [match for found in groups for match in found]
                inner = self._sources(rule.after, fed, page, every)
                shown = [target for target in inner if target in self._indexes]
                return shown or self._sources(rule.before, nodes, page, every)
            case FirstOf():
                return [t for one in rule.choices for t in self._sources(one, nodes, page, every)]
            case queries.DottedPath():
                paths = (self._paths.get(id(node)) for node in nodes[:MAX_TARGETS])
                return [self._typed(path, rule.keys) for path in paths if path is not None]
            case queries.Column() if nodes and self._sample.read_as == "sheets":
                position = rule.position(nodes[0].sheet)
                return [] if position is None else [nodes[0].sheet.columns[position]]
            case queries.Attribute():
                return [node for node in nodes if isinstance(node, markup.Element)]
        matches = rule.all(nodes, page)
        chosen = (match for found in matches for match in (found if every else found[:1]))
        return [match for match in chosen if isinstance(match, markup.Element)]

    def _typed(self, path: tuple[Any, ...], keys: list[str]) -> tuple[Any, ...]:
        for key in filter(None, keys):
            is_index = key.isdecimal() and (*path, key) not in self._indexes
            path = (*path, int(key) if is_index else key)
        return path

    def _draw(self) -> Iterator[str]:
        root = self._sample.root
        match self._sample.read_as:
            case "json":
                yield from self._json(root, ())
            case "xml":
                yield from self._xml(root.root, 0)
            case "text":
                yield f"<pre>{escape(self._sample.document.text[:MAX_PLAIN_TEXT])}</pre>"
            case _:
                yield from (part for sheet in root for part in self._sheet(sheet))

    def _mark(self, tag: str, target: Any, text: Any, kind: str = "") -> str:
        self._targets.append(target)
        index = len(self._targets) - 1
        return f'<{tag} {INDEX}="{index}" class="{kind}">{escape(str(text)[:MAX_TEXT])}</{tag}>'

    def _has_room(self, depth: int) -> bool:
        return depth < MAX_DEPTH and len(self._targets) < MAX_TARGETS

    def _json(self, value: Any, path: tuple[Any, ...]) -> Iterator[str]:
        label = f"<b>{escape(str(path[-1])[:MAX_TEXT])}</b>" if path else ""
        if not isinstance(value, (dict, list)):
            text = json.dumps(value, ensure_ascii=False)
            yield f"<p>{label}{self._mark('span', path, text, type(value).__name__)}</p>"
            return
        self._paths[id(value)] = path
        is_list = isinstance(value, list)
        size = f"[{len(value)}]" if is_list else f"{{{len(value)}}}"
        is_plain_list = is_list and not any(isinstance(item, (dict, list)) for item in value)
        size = self._mark("i", path, size) if is_plain_list else f"<i>{size}</i>"
        yield f"<details open><summary>{label}{size}</summary>"
        entries = value.items() if isinstance(value, dict) else enumerate(value)
        for position, (key, item) in enumerate(entries):
            if (is_list and position == MAX_ITEMS) or not self._has_room(len(path)):
                yield "<p><i>…</i></p>"
                break
            yield from self._json(item, (*path, key))
        yield "</details>"

    def _xml(self, element: markup.Element, depth: int) -> Iterator[str]:
        label = f"<b>{escape(element.tag)}</b>"
        attributes = " ".join(f'{name}="{element.attr(name)}"' for name in element.attrs)
        children = [child for child in element if isinstance(child, markup.Element)]
        if not children:
            text = element.text.strip() or attributes or '""'
            yield f"<p>{label}{self._mark('span', element, text, 'str')}</p>"
            return
        yield f"<details open><summary>{label}<i>{escape(attributes[:MAX_TEXT])}</i></summary>"
        for position, child in enumerate(children):
            if position == MAX_ITEMS or not self._has_room(depth):
                yield "<p><i>…</i></p>"
                break
            yield from self._xml(child, depth + 1)
        yield "</details>"

    def _sheet(self, sheet: Any) -> Iterator[str]:
        yield f"<table><caption>{escape(sheet.name or '')}</caption><tr>"
        yield from (self._mark("th", name, name) for name in sheet.columns)
        for cells in islice(sheet.rows, MAX_ITEMS):
            if not self._has_room(0):
                break
            yield "<tr>"
            for name, value in zip(sheet.columns, map(cell_value, cells), strict=False):
                yield self._mark("td", name, "" if value is None else value)
        yield "</table>"
