"""This module says what values look like, and which type may be given to them."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rulecrawl.document.document import Document
from rulecrawl.infer.sample import Data, Sample
from rulecrawl.infer.words import words_in
from rulecrawl.rules.fields import EMPTY

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"\d{{4}}\s?[-/.年]\s?\d\d?\s?[-/.月]\s?\d|\d\d?[/.]\d\d?[/.]\d{{4}}"
    rf"|\b{_MONTH} \d\d?\w*,? \d{{4}}|\d\w*[ -]{_MONTH},?[ -]\d{{4}}",
    re.IGNORECASE,
)
_CLOCK = re.compile(r"\d:\d\d")
_CURRENCY = re.compile(r"[$£€¥￥₹₩]|\d\s*(?:[万亿]?元|USD|EUR|GBP|RMB)|(?:USD|EUR|GBP|RMB)\s*\d")
_AMOUNT = re.compile(
    r"[(（]?(?:[A-Z]{0,2}[$£€¥￥₹₩]|USD|EUR|GBP|RMB)?\s*[-+−]?"
    r"(?P<digits>\d[\d,. ]*)(?P<unit>\D{0,14})"
).fullmatch
_DIGITS = re.compile(r"\d(?:[\d,.]*\d)?")
_URL = re.compile(r"(?:https?:)?//\S+|/[^\s/]\S*").fullmatch
# These look like numbers, but 3.10 is not 3.1 and nobody adds them up.
_CODES = re.compile(
    r"(?:^|_)(?:id|isbn|sku|upc|ean|code|zip|phone|tel|version|no)(?:_|$)|[号码]|电话|版本"
)
_FRACTIONAL = re.compile("price|cost|amount|rat[ei]|score|weight|size|area|[价分额率]")
_TIME_WORDS = frozenset({"time", "timestamp", "date", "at", "created", "updated", "published"})


def shape_of(text: str) -> str:
    """`date`, `money`, `text`, or a short text with # for its numbers, as in `# review`."""
    if len(text) > 48 or not _DIGITS.search(text):
        return "text"
    if _DATE.search(text):
        return "date"
    if _CURRENCY.search(text):
        return "money"
    outline = _DIGITS.sub("#", text).removesuffix("s")
    return outline if len(outline) <= 16 else "text"


def is_url(value: Any) -> bool:
    return isinstance(value, str) and _URL(value) is not None


def typed(
    sample: Sample, page: Data, fields: dict[str, Data], *, numbers: Sequence[str] = ()
) -> dict[str, Any]:
    """The fields, each with the first likely type that all its values convert to.

    The fields named in `numbers` are known to be numbers, whatever words are around them.
    """
    untyped = {name: rule for name, rule in fields.items() if not rule.keys() & {"type", "many"}}
    plain = sample.rows({**page, "fields": untyped}) if untyped else []
    result = dict(fields)
    for name, rule in untyped.items():
        values = [row[name] for row in plain if row[name] not in EMPTY]
        if not values:
            continue
        alone = Sample(sample.response, Document.of_data(values))
        for kind in ["number"] if name in numbers else _likely_types(name, values, sample):
            rows = alone.rows({"each": ".", "fields": {name: {"json": ".", "type": kind}}})
            if sum(row[name] is not None for row in rows) == len(values):
                result[name] = {**rule, "type": kind}
                break
    return result


def shortest(rule: Any, bare: str) -> Any:
    """A rule that is only a selector of the format's own kind, as a bare string."""
    return rule[bare] if isinstance(rule, dict) and rule.keys() == {bare} else rule


def _likely_types(name: str, values: list[Any], sample: Sample) -> Iterator[str]:
    if all(type(value) is int for value in values):
        is_time = not _TIME_WORDS.isdisjoint(words_in(name))
        if is_time and all(1e9 < value < 4e9 or 1e12 < value < 4e12 for value in values):
            yield "datetime"
        return
    if not all(isinstance(value, str) for value in values):
        return
    if all(map(is_url, values)):
        if sample.url and not all(value.startswith("http") for value in values):
            yield "url"
    elif all(map(_is_mostly_date, values)):
        yield "datetime" if any(map(_CLOCK.search, values)) else "date"
    elif not _CODES.search(name) and _are_amounts(values):
        is_whole = not any("." in value or _CURRENCY.search(value) for value in values)
        if is_whole and len(values) > 4 and not _FRACTIONAL.search(name):
            yield "int"
        yield "number"


def _is_mostly_date(text: str) -> bool:
    if len(text) > 48 or not _DATE.search(text):
        return False
    rest = re.sub(r"[\W\d]|上午|下午", "", _DATE.sub("", text))
    return len(rest) + 2 * sum(char > "\u2e7f" for char in rest) <= 14


def _are_amounts(values: list[str]) -> bool:
    """Numbers in one unit. Dropping "kg" from one and "g" from the next would mislead."""
    units = set()
    for value in set(values):
        found = _AMOUNT(value)
        if found is None or re.match(r"0\d|\d{11}", found["digits"]):
            return False
        unit = re.sub(r"^(?:[万亿]|[kK]\b)|s$", "", found["unit"]).strip()
        units.add((unit, *re.findall("[$£€¥￥₹₩]", value)))
    is_measure = len(values) > 2 or not unit or _CURRENCY.search(values[0]) is not None
    return len(units) == 1 and is_measure and not re.search(r"\bago\b|前$", unit)
