"""This module reads a job file's text, and changes it without losing its comments or order.

The parser says where each value stands in the text. Only the values that differ are written
again, and every other character is copied. The result is read back before it is accepted.
"""

import json
import re
import tempfile
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from rulecrawl.infer.yaml_text import KeyPath, dump, inline
from rulecrawl.job.job_file import read_data, yaml_events
from rulecrawl.model.errors import JobError
from rulecrawl.studio.refusals import Refused

# What may stand before the dash of a list's item: space, comments, and the list's anchor.
_BEFORE_DASH = re.compile(r"(?:\s|#.*|&\S+)*+-")


def meaning(text: str, suffix: str) -> Any:
    """Return the data that the text stands for, as the command line's own reader reads it."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, f"job{suffix}")
        path.write_bytes(text.encode())
        return read_data(path)


def rewritten(text: str, suffix: str, before: Any, after: Any) -> str:
    """Return `text`, which means `before`, changed as little as makes it mean `after`."""
    if suffix.lower() == ".json":
        return json.dumps(after, ensure_ascii=False, indent=2) + "\n"
    try:
        changed = _YamlEditor(text).changed(before, after)
        if meaning(changed, suffix) == after:
            return changed
    except (yaml.YAMLError, JobError):
        pass
    # As when an anchor shares the changed part with another place.
    problem = "That change would alter other parts of this file. Make it in the YAML tab."
    raise Refused("shared", problem)


@dataclass
class _Span:
    """This is where one value stands in the text, with the entries that it has."""

    event: Any
    start: int
    end: int
    entries: list["_SpanEntry"] = field(default_factory=list)

    @property
    def is_block(self) -> bool:
        return bool(self.entries) and not self.event.flow_style


@dataclass
class _SpanEntry:
    """This is a key with its value, or an item of a list, whose `name` is its position."""

    name: str | int
    # Where its key or its dash stands. An item in brackets has neither, so the two are equal.
    start: int
    lead_end: int
    value: _Span


class _YamlEditor:
    """This rewrites the parts of one YAML text that differ. It never reflows the others."""

    def __init__(self, text: str) -> None:
        text = text.removeprefix("\ufeff").replace("\r\n", "\n")
        self._text = text.removesuffix("\n") + "\n"
        # New blocks are indented as the file's own are.
        self._step = min(map(len, re.findall(r"(?m)^( +)[^\s#-]", text)), default=2)
        self._indents_lists = not re.search(r"(?m)^( *)[^\s#-].*:(?: +#.*)?\n\1- ", text)

    def changed(self, before: Any, after: Any) -> str:
        events = yaml_events(self._text.encode())
        first = next(event for event in events if isinstance(event, yaml.MappingStartEvent))
        root = self._span(first, events)
        edited = self._collection(root, before, after, ())
        return self._text[: root.start] + edited + self._text[root.end :]

    def _span(self, event: Any, events: Iterator[Any]) -> _Span:
        """Read one value's events. A block ends with its last line, and that line's comment."""
        text, start = self._text, event.start_mark.index
        span = _Span(event, start, start + len(text[start : event.end_mark.index].rstrip()))
        if not isinstance(event, yaml.CollectionStartEvent):
            return span
        position = start
        while not isinstance(event := next(events), yaml.CollectionEndEvent):
            value = self._span(event, events)
            if isinstance(span.event, yaml.MappingStartEvent):
                entry = _SpanEntry(
                    event.value, value.start, value.end, self._span(next(events), events)
                )
            elif not span.event.flow_style and (dash := _BEFORE_DASH.match(text, position)):
                entry = _SpanEntry(len(span.entries), dash.end() - 1, dash.end(), value)
            else:
                entry = _SpanEntry(len(span.entries), value.start, value.start, value)
            span.entries.append(entry)
            position = entry.value.end
        closing: Any = event.end_mark
        span.end = text.index("\n", position) if span.is_block else closing.index
        return span

    def _collection(self, span: _Span, before: Any, after: Any, path: KeyPath) -> str:
        """Return the text of a map or a list, with its entries changed, added and removed."""
        old = dict(enumerate(before)) if isinstance(before, list) else before
        new = dict(enumerate(after)) if isinstance(after, list) else after
        renamed = _renamed(old, new)
        entries, text, is_block = span.entries, self._text, span.is_block
        indent = " " * self._column(entries[0].start)
        ends = [text.index("\n", e.value.end) if is_block else e.value.end for e in entries]
        # What stands before each entry: a comma, or the comment lines that describe it.
        gaps = [text[end : e.start] for end, e in zip([span.start, *ends], entries, strict=False)]
        opening, gaps[0] = gaps[0], f"\n{indent}" if is_block else ", "

        names: list[str | int] = []
        parts: dict[str | int, str] = {}
        for entry, end in zip(entries, ends, strict=True):
            names.append(name := renamed.get(entry.name, entry.name))
            if name == "<<":
                parts[name] = text[entry.start : end]
            elif name != entry.name:
                parts[name] = inline(name) + text[entry.lead_end : end]
            elif name in new:
                parts[name] = self._entry(entry, end, old[name], new[name], path, is_block)
        gap_of = dict(zip(names, gaps, strict=True))
        position = 0
        for name, value in new.items():
            # A key that only a merge gave is written out once it differs.
            if name not in parts and not (name in old and _same(old[name], value)):
                parts[name] = self._fresh(name, value, path, indent if is_block else None)
                names.insert(names.index("<<") + 1 if name in old else position, name)
            position = names.index(name) + 1 if name in parts else position

        body, is_first = "", True
        for name in names:
            gap = gap_of.get(name, gaps[0])
            if name in parts:
                body += (gap if "#" in gap or not is_first else "") + parts[name]
                is_first = False
            elif "#" in gap:
                # The comments above a removed entry stay.
                body += gap.rstrip() if is_block else _without_comma(gap)
        if not is_block and body.lstrip().startswith(","):
            body = _without_comma(body)
        return opening + (body.lstrip() if is_block else body) + text[ends[-1] : span.end]

    def _entry(
        self, entry: _SpanEntry, end: int, before: Any, after: Any, path: KeyPath, in_block: bool
    ) -> str:
        """Return the text of an entry that stays, up to `end`."""
        text, value = self._text, entry.value
        is_alike = isinstance(after, dict | list) and type(before) is type(after)
        # An alias stays one, so the result is refused unless its anchor changes in the same way.
        if _same(before, after) or (is_alike and isinstance(value.event, yaml.AliasEvent)):
            return text[entry.start : end]
        if is_alike and after and value.entries:
            inner = self._collection(value, before, after, (*path, _key(entry.name)))
            return text[entry.start : value.start] + inner + text[value.end : end]
        indent = " " * self._column(entry.start) if in_block else None
        first, newline, rest = self._fresh(entry.name, after, path, indent).partition("\n")
        # A comment on the entry's first line stays on it.
        head = text[entry.lead_end : value.start]
        on_line = head.partition("\n")[0] if "\n" in head else text[value.end : end]
        comment = re.search(r"\s+#.*", on_line) if in_block else None
        return first + (comment[0] if comment else "") + newline + rest

    def _fresh(self, name: str | int, value: Any, path: KeyPath, indent: str | None) -> str:
        """Return a new entry: of a block at this indentation, or else to stand in brackets."""
        entry = [value] if isinstance(name, int) else {name: value}
        if indent is None:
            return inline(entry)[1:-1]

        def is_inline(below: KeyPath, part: Any) -> bool:
            return bool(below) and _is_short((*path, *below), part)

        block = dump(entry, is_inline, self._step, indents_lists=self._indents_lists)
        return textwrap.indent(block, indent).lstrip()

    def _column(self, index: int) -> int:
        return index - self._text.rfind("\n", 0, index) - 1


def _renamed(old: dict[Any, Any], new: dict[Any, Any]) -> dict[Any, Any]:
    """Return the new name of each key that gave its place and its value to another."""
    return {
        was: now
        for was, now in zip(old, new, strict=False)
        if was not in new and now not in old and _same(old[was], new[now])
    }


def _without_comma(gap: str) -> str:
    return re.sub(r"\A(\s*),", r"\1", gap)


def _key(name: str | int) -> str | None:
    return name if isinstance(name, str) else None


def _same(one: Any, other: Any) -> bool:
    """Compare two values strictly: order counts, and 1 is not true."""
    return json.dumps(one) == json.dumps(other)


def _is_short(path: KeyPath, value: Any) -> bool:
    """Say whether a value goes on one line. A rule does, as people write it."""
    if isinstance(value, list):
        return not any(isinstance(item, dict) for item in value)
    names_fields = path[-1] == "fields" and path[-2:-1] != ("fields",)
    return not names_fields and "fields" not in value
