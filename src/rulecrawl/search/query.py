"""This module reads the query language. Every text is a query: what is not syntax is words."""

import re
from collections.abc import Collection
from typing import NamedTuple

from rulecrawl.search.text import INDIC, fold, has_unspaced, units
from rulecrawl.search.values import is_number, texts_of

Phrase = tuple[str, ...]

_QUOTED = r'"(?P<plain>(?:[^"\\]|\\.?)*+)"?|“(?P<curly>[^”]*+)”?'
_VALUE = re.compile(rf'{_QUOTED}|(?P<bare>[^\s"“]*)', re.DOTALL)
_START = re.compile(r"\s*+(?P<minus>[-－](?=[^\s-]))?")
_FIELD = re.compile(
    r'(?:"(?P<quoted>[^"]{1,200})"|(?P<name>[^\s"“:：<>=]{1,200}))'
    r"(?:[:：]?(?P<operator>[<>]=?|=)|[:：])(?=\S)"
)
_END = r"(?:[-+.\w][-+:./\w]{0,98}|\*)"
_BRACKETS = re.compile(rf"([\[{{])\s*({_END})\s+TO\s+({_END})\s*([\]}}])", re.ASCII)
_IS_END = re.compile(r"[-+:./\w ]{0,98}\w").fullmatch
_DOTS = re.compile(r"([-+]?[0-9][-+:.0-9tz]{0,98}?)?\.\.([-+]?[0-9][-+:.0-9tz]{0,98})?").fullmatch
_ESCAPE = re.compile(r'\\(["\\])')
_MARKS = re.compile(rf"[^\w{INDIC}\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]+")
_AFTER_ALL = "\U0010ffff"


class Words(NamedTuple):
    """Phrases that must all occur. In a field that is not searched, `text` is its whole value."""

    field: str | None
    phrases: tuple[Phrase, ...]
    text: str


class Exact(NamedTuple):
    """This condition asks for a field's whole value."""

    field: str
    text: str


class Range(NamedTuple):
    """This condition asks for a field's value to lie between two bounds."""

    field: str
    low: str | None
    high: str | None
    has_low: bool = True
    has_high: bool = True

    def numbers(self, declared: str | None) -> tuple[float | None, float | None] | None:
        """None if a field of this type is compared as text."""
        ends = [end for end in (self.low, self.high) if end]
        if declared in ("date", "datetime") or not ends or not all(map(is_number, ends)):
            return None
        return (float(self.low) if self.low else None, float(self.high) if self.high else None)

    def texts(self) -> tuple[str, str]:
        """Both inclusive. An end stands for all that start with it: 2024-05 is the whole month."""
        low = (self.low or "") + ("" if self.has_low or not self.low else _AFTER_ALL)
        if self.high is None or self.has_high:
            return low, (self.high or "") + _AFTER_ALL
        return low, self.high[:-1] + chr(ord(self.high[-1]) - 1) + _AFTER_ALL


Condition = Words | Exact | Range


class SearchQuery(NamedTuple):
    """This is a parsed query, which each engine compiles to its own form."""

    # A record must meet one condition of each group.
    wanted: list[list[Condition]]
    unwanted: list[Condition]

    def phrases(self, field: str | None) -> list[Phrase]:
        """Those that a hit may show in this searched field or, with None, in any."""
        words = (one for group in self.wanted for one in group if isinstance(one, Words))
        here = (one for one in words if field is None or one.field in (None, field))
        return [phrase for one in here for phrase in one.phrases]


def parse(text: str, fields: Collection[str]) -> SearchQuery:
    query = SearchQuery([], [])
    names = {fold(name): name for name in fields} | {name: name for name in fields}
    text = text.strip()
    at, is_alternative = 0, False
    while at < len(text) and (start := _START.match(text, at)):
        condition, at = _condition(text, start.end(), names)
        if text[start.end() : at] in ("OR", "AND") and query.wanted and at < len(text):
            is_alternative = text[start.end() : at] == "OR"
        elif isinstance(condition, Words) and not (condition.phrases or condition.field):
            continue
        elif start["minus"]:
            query.unwanted.append(condition)
            is_alternative = False
        elif is_alternative:
            query.wanted[-1].append(condition)
            is_alternative = False
        else:
            query.wanted.append([condition])
    return query


def quoted(text: str) -> str:
    """Any text as one phrase."""
    return '"' + re.sub(r'["\\]', r"\\\g<0>", text) + '"'


def spellings(text: str) -> list[str]:
    """The values that an exact filter means: 10.50 is also the number 10.5."""
    is_decimal = "." in text and is_number(text)
    return list({text, *texts_of(float(text))}) if is_decimal else [text]


def _condition(text: str, at: int, names: dict[str, str]) -> tuple[Condition, int]:
    field = operator = None
    if prefix := _FIELD.match(text, at):
        name = prefix["quoted"] or prefix["name"]
        if field := names.get(name) or names.get(fold(name)):
            operator, at = prefix["operator"], prefix.end()
    if field and not operator and (span := _BRACKETS.match(text, at)):
        low, high = (None if end == "*" else fold(end) for end in (span[2], span[3]))
        return Range(field, low, high, span[1] == "[", span[4] == "]"), span.end()
    found = _VALUE.match(text, at)
    assert found, "the pattern also matches nothing"
    is_bare = found["bare"] is not None
    value = fold(found["bare"] or found["curly"] or _ESCAPE.sub(r"\1", found["plain"] or ""))
    if field and operator == "=":
        return Exact(field, value), found.end()
    if field and operator and _IS_END(value):
        low, high = (value, None) if operator[0] == ">" else (None, value)
        return Range(field, low, high, operator != ">", operator != "<"), found.end()
    if field and is_bare and value != ".." and (ends := _DOTS(value)):
        return Range(field, ends[1], ends[2]), found.end()
    # Outside quotes, Chinese punctuation parts words as a space does.
    pieces = _MARKS.split(value) if is_bare and has_unspaced(value) else [value]
    phrases = tuple(phrase for piece in pieces if (phrase := tuple(units(piece))))
    return Words(field, phrases, value), found.end()
