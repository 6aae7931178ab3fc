"""Reads a YAML or JSON file as pure data."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from rulecrawl.model.errors import JobError

MAX_BYTES = 32 << 20
MAX_DEPTH = 100
MAX_REPEATED_VALUES = 200_000

# Stricter than YAML, so that `no`, `00123`, `12:30` and dates stay as typed.
_CONSTANTS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False}
_CONSTANTS |= {"FALSE": False}
_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_INT = re.compile(r"-?(?:0|[1-9][0-9]{0,99})").fullmatch
_FLOAT = re.compile(r"-?(?:0|[1-9][0-9]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?").fullmatch
_FENCE = "Remove the ``` lines, which are Markdown."


def read_data(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            source = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise JobError("", f"cannot be read: {error.strerror}") from None
    if len(source) > MAX_BYTES:
        raise JobError("", f"larger than {MAX_BYTES >> 20} MiB")
    is_json = path.suffix.lower() == ".json" and source.strip()
    data = _read_json(source) if is_json else _read_yaml(source)
    if data is None:
        raise JobError("", "the file is empty")
    return data


def _read_json(source: bytes) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        for key, value in pairs:
            if key in mapping:
                raise JobError("", f'the key "{key}" appears twice')
            mapping[key] = value
        return mapping

    try:
        return json.loads(source, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        hint = "JSON allows no comments, and no comma before a closing bracket."
        hint = _FENCE if error.doc.startswith("```", error.pos) else hint
        place = f"line {error.lineno}, column {error.colno}"
        raise JobError(place, f"{error.msg}. {hint}") from None
    except UnicodeError:
        raise JobError("", "not UTF-8 text. Save it as UTF-8.") from None
    except ValueError:
        raise JobError("", "it has a number with thousands of digits") from None
    except RecursionError:
        raise JobError("", "nested too deeply") from None


def yaml_events(source: bytes) -> Iterator[Any]:
    """Return the YAML parser's events, each with its place in the text. No value is built."""
    import yaml

    events: Iterator[Any] = yaml.parse(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    return events


def _read_yaml(source: bytes) -> Any:
    import yaml

    try:
        return _YamlReader(yaml_events(source)).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        assert mark is not None
        # A mistake often shows only on the line after it.
        near = b"".join(source.splitlines()[max(mark.line - 1, 0) : mark.line + 1])
        line = near.decode(errors="replace")
        place = f"line {mark.line + 1}, column {mark.column + 1}"
        raise JobError(place, f"{error.problem}. {_yaml_hint(line)}") from None
    except yaml.YAMLError:
        raise JobError(
            "", "not UTF-8 text, or it has control characters. Save it as UTF-8."
        ) from None


def _yaml_hint(line: str) -> str:
    if "```" in line:
        return _FENCE
    if "\t" in line:
        return "Indent with spaces, not tabs."
    if re.search("[：，\u3000\xa0“”]", line):
        return "Use plain punctuation and spaces, not full-width or typographic ones."
    if "\\" in line and '"' in line:
        return "Put a regex in 'single quotes'."
    return "Check the indentation, and quote values that contain [ ] { } : , or *."


class _YamlReader:
    """Builds values from parser events, so that depth and aliases are bounded as they grow."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._repeated = 0

    def document(self) -> Any:
        documents: list[Any] = []
        for event in self._events:
            if _kind(event) == "DocumentStartEvent":
                value = self._value(next(self._events), 0)
                if value is not None and documents:
                    raise _at(event, 'a second document begins here. Remove the "---".')
                documents += [] if value is None else [value]
        return documents[0] if documents else None

    def _value(self, event: Any, depth: int) -> Any:
        kind = _kind(event)
        if kind == "AliasEvent":
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise _at(event, f"nested deeper than {MAX_DEPTH} levels")
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise _at(event, f"YAML tags such as {event.tag} are not allowed: a job is pure data")
        values_before = self._values
        self._values += 1
        value: Any
        if kind == "ScalarEvent":
            value = event.value if event.style or event.tag else _plain(event.value)
        elif kind == "SequenceStartEvent":
            value = [self._value(item, depth + 1) for item in self._until("SequenceEndEvent")]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - values_before
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _at(
                event, f'unknown alias "*{event.anchor}". Quote a value that starts with "*".'
            )
        value, size = self._anchors[event.anchor]
        self._values += size
        self._repeated += size
        if self._repeated > MAX_REPEATED_VALUES:
            raise _at(event, f"aliases repeat more than {MAX_REPEATED_VALUES:,} values")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        mapping: dict[str, Any] = {}
        for key in self._until("MappingEndEvent"):
            if _kind(key) != "ScalarEvent":
                raise _at(key, 'a key must be text. Quote a value that starts with "{".')
            if key.value in mapping:
                raise _at(key, f'the key "{key.value}" appears twice')
            value = self._value(next(self._events), depth)
            if key.value != "<<":
                mapping[key.value] = value
                continue
            for source in value if isinstance(value, list) else [value]:
                if not isinstance(source, dict):
                    raise _at(key, '"<<" merges only keys and values')
                merged = source | merged
        return merged | mapping

    def _until(self, end: str) -> Iterator[Any]:
        while _kind(event := next(self._events)) != end:
            yield event


def _plain(text: str) -> Any:
    if text in _NULLS:
        return None
    if _INT(text):
        return int(text)
    return float(text) if _FLOAT(text) else _CONSTANTS.get(text, text)


def _kind(event: Any) -> str:
    return type(event).__name__


def _at(event: Any, problem: str) -> JobError:
    return JobError(f"line {event.start_mark.line + 1}", problem)
