"""Parses JSON as sites really send it, including JSON Lines, JSONP and `var x = {...}`.

Nothing is ever evaluated.
"""

import json
import math
import re
from typing import Any

import msgspec

from rulecrawl.model.errors import DocumentError, WrongFormat

_GUARD = re.compile(r"\s*(?:\)\]\}',?|while ?\(1\);|for ?\(;;\);|/\*\*/)?\s*")
# A callback or an assignment, as in JSONP and in script tags.
_WRAPPER = re.compile(
    r"(?:(?:var|let|const)\s+|try\s*\{\s*|[\w$. =']{1,200}&&\s*)?"
    r"""[\w$.]{1,200}(?:\[["'][\w$-]{1,200}["']\])?\s*[(=]\s*(?=[\[{])"""
)
_SPACE = re.compile(r"\s*")


def _finite(text: str) -> float | None:
    number = float(text)
    return number if math.isfinite(number) else None


_LENIENT = json.JSONDecoder(parse_float=_finite, parse_constant=lambda _: None, strict=False)


def parse_json(source: str | bytes) -> Any:
    """Bytes must be UTF-8. Several values in a row, as in JSON Lines, give a list."""
    try:
        try:
            return msgspec.json.decode(source)
        except (msgspec.DecodeError, UnicodeError):
            text = source if isinstance(source, str) else source.decode(errors="replace")
            return _parse_leniently(text.removeprefix("\ufeff"))
    except RecursionError:
        raise DocumentError("the JSON is nested too deeply") from None


def looks_like_json(text: str) -> bool:
    start = _end(_GUARD, text, 0)
    return text.startswith(("{", "["), start) or _WRAPPER.match(text, start) is not None


def _parse_leniently(text: str) -> Any:
    if not looks_like_json(text):
        raise WrongFormat(f"not JSON: it begins with {text.lstrip()[:40]!r}")
    position = _end(_GUARD, text, 0)
    wrapper = _WRAPPER.match(text, position)
    values = []
    try:
        if wrapper:
            values.append(_LENIENT.raw_decode(text, wrapper.end())[0])
        while not wrapper and position < len(text):
            value, position = _LENIENT.raw_decode(text, position)
            values.append(value)
            position = _end(_SPACE, text, position)
    except json.JSONDecodeError as error:
        raise DocumentError(f"broken JSON: {error}") from None
    except ValueError:
        raise DocumentError("the JSON has a number with thousands of digits") from None
    # Half a surrogate pair, from an emoji that the site cut short, cannot be stored.
    clean = json.dumps(values[0] if len(values) == 1 else values, ensure_ascii=False)
    return json.loads(clean.encode("utf-16", "surrogatepass").decode("utf-16", "replace"))


def _end(pattern: re.Pattern[str], text: str, position: int) -> int:
    match = pattern.match(text, position)
    return match.end() if match else position
