"""`{name}` templates, filled so that a value stays a value wherever it stands."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import msgspec

from rulecrawl.job.secrets import LOGIN_PREFIX, REFERENCE, Secrets, literal, map_text
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError, unknown

# `$${page}` is a dollar sign and then a name, as in ASP.NET's `Page$2`.
_SYNTAX = re.compile(
    rf"{REFERENCE.pattern}|\$\$(?=\{{\w+\}})|\{{\{{|\}}\}}|\{{([^{{}}\"':,]+)\}}|[{{}}]"
)
_HOST_PART = re.compile(r"[\w.:\[\]-]+").fullmatch

# Called with a value's text and all that stands before it.
Escape = Callable[[str, str], str]


class Name(NamedTuple):
    """A part of a template that a value fills."""

    name: str


class Reference(NamedTuple):
    """A part of a template that names a secret."""

    name: str


class Constant(NamedTuple):
    """A value with nothing to fill in."""

    value: Any


@dataclass(frozen=True)
class Names:
    """What a template may mention."""

    vars: Mapping[str, Any] = field(default_factory=dict)
    secrets: Secrets | None = None
    row: Collection[str] = ()
    # Variables from the command line, whose values are never searched for references.
    verbatim: Collection[str] = ()
    from_login: Collection[str] = ()

    def knows(self, name: str) -> bool:
        return name in self.row or name in self.from_login or name in self.vars

    def with_row(self, row: Collection[str]) -> "Names":
        return replace(self, row=row)


class Template:
    """Text with slots, which is parsed once and filled many times."""

    def __init__(self, source: Any, names: Names, place: str) -> None:
        self.parts: list[str | Name | Reference | Constant] = []
        if is_raw(source):
            self.parts.append(str(source["raw"]))
        elif isinstance(source, (dict, list)) or source is None:
            raise JobError(place, 'expected text. Quote a template that starts with "{".')
        else:
            self.parts += _parse(as_text(source), names, place)
        self.names = [part.name for part in self.parts if isinstance(part, Name)]
        self.references = [part.name for part in self.parts if isinstance(part, Reference)]

    def value(self, values: Mapping[str, Any], *, references: bool = False) -> Any:
        """A template that is nothing but one name keeps that value's type."""
        match self.parts:
            case [Name(name)]:
                whole = values[name]
            case [Constant(value)]:
                whole = value
            case _:
                return self.text(values, references=references)
        return map_text(whole, literal) if references else whole

    def text(
        self, values: Mapping[str, Any], escape: Escape | None = None, *, references: bool = False
    ) -> str:
        """With `references`, the result is fit for a mission that has them."""
        text = ""
        for part in self.parts:
            if isinstance(part, Reference):
                text += f"${{{part.name}}}"
                continue
            if not isinstance(part, str):
                value = as_text(values[part.name] if isinstance(part, Name) else part.value)
                part = escape(value, text) if escape else value
            text += literal(part) if references else part
        return text


def is_raw(source: Any) -> bool:
    return isinstance(source, dict) and source.keys() == {"raw"}


def names_in(spec: Any) -> set[str]:
    """Every name that any text in a part of the job mentions as a template would."""
    names: set[str] = set()
    pending = [msgspec.to_builtins(spec)]
    while pending:
        value = pending.pop()
        if isinstance(value, str):
            names.update(match[2] for match in _SYNTAX.finditer(value) if match[2])
        elif isinstance(value, (list, dict)) and not is_raw(value):
            pending += value.values() if isinstance(value, dict) else value
    return names


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()


def escape_in_url(value: str, before: str, encoding: str) -> str:
    """Raises ValueError where a value would change which page the URL names."""
    if not before:
        return value
    if "?" in before:
        return urls.escape(value, encoding)
    if "//" in before and "/" not in before.partition("//")[2]:
        begins_path = value.startswith("/") and not before.endswith("//")
        if not (begins_path or _HOST_PART(value)):
            raise ValueError(f"{value!r} cannot be part of a host name")
        return value
    if value in (".", ".."):
        raise ValueError(f"{value!r} cannot be a path segment")
    return urls.escape(value)


def _parse(source: str, names: Names, place: str) -> Iterator[str | Name | Reference | Constant]:
    position = 0
    for match in _SYNTAX.finditer(source):
        if match.start() > position:
            yield source[position : match.start()]
        position = match.end()
        if match[1]:
            yield _reference(match, names, place)
        elif match[2]:
            yield from _lookup(match[2], names, place)
        elif len(match[0]) == 2:
            yield match[0][0]
        else:
            hint = "Double it, or write {raw: TEXT} for text that is never expanded."
            raise JobError(place, f'a single "{match[0]}" in a template. {hint}')
    if position < len(source):
        yield source[position:]


def _reference(match: re.Match[str], names: Names, place: str) -> str | Reference:
    if names.secrets is None or not names.secrets.reads_environment:
        return match[0]
    if match[1] in names.row and match[1] not in names.secrets.environment:
        advice = f"For the value write {match[0][1:]}, or ${match[0]} to put a $ before it."
        raise JobError(place, f"{match[0]} reads the environment, which lacks it. {advice}")
    names.secrets.declare(match[1], place)
    return Reference(match[1])


def _lookup(name: str, names: Names, place: str) -> Iterator[str | Name | Reference | Constant]:
    if name in names.row:
        yield Name(name)
    elif name in names.from_login:
        if not (name.isascii() and name.isidentifier()):
            raise JobError(f"login.fields.{name}", "name it with letters, digits and _ only")
        yield Reference(LOGIN_PREFIX + name)
    elif name not in names.vars:
        raise JobError(place, unknown("name", name, [*names.row, *names.from_login, *names.vars]))
    elif (value := names.vars[name]) is None:
        raise JobError(f"vars.{name}", f"it has no value. Give one with --var {name}=VALUE.")
    elif isinstance(value, str) and name not in names.verbatim and REFERENCE.search(value):
        position = 0
        for match in REFERENCE.finditer(value):
            yield Constant(value[position : match.start()])
            yield _reference(match, names, place)
            position = match.end()
        yield Constant(value[position:])
    else:
        yield Constant(value)
