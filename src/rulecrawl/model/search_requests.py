"""Tells from two requests whether a site must be keeping a search in the session. No I/O."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission

_SEARCH = re.compile(
    r"[?&](?:q|s|kw|wd|key|word|term|query|keywords?|(?:search|query)\w*)=[^&]|/search/[^?]",
    re.IGNORECASE,
)
_RESULTS = re.compile(r"results?(?:\.\w+|/)?$", re.IGNORECASE)
# An id that the site made up for this search, or a cursor.
_TOKEN = re.compile(r"(?=[\w=+-]*\d)(?=[\w=+-]*[a-z])[\w=+-]{12,}", re.IGNORECASE)
# Parameters that say where in a listing one is, or guard a form, and not what is listed.
_PLACE = re.compile(r"p|pn|pg|offset|start|skip|.*page.*", re.IGNORECASE)
_GUARD = re.compile(
    r".*(?:[cx]srf|authenticity|verification|nonce|viewstate|validation).*|_?token", re.IGNORECASE
)
_FILE_TYPE = re.compile(r"\.(?:s?html?|php|aspx?|jsp|do|action)$")
# A long run of letters and digits is an id, whose pieces mean nothing.
_WORD = re.compile(r"[0-9a-z]{16,}|\d+|[^\W\d_]+")
_NUMBER = re.compile(r"\d+")


def is_submitted(mission: Mission) -> bool:
    return bool(mission.form) or mission.method != "GET"


def is_search(mission: Mission) -> bool:
    return is_submitted(mission) or _SEARCH.search(mission.url) is not None


def is_results(mission: Mission) -> bool:
    """Whether its path is one that sites redirect searches to."""
    return _RESULTS.search(_path(mission)) is not None


def needs_session(first: Mission, second: Mission, has_cookies: bool) -> bool:
    """Whether a chain's second page means something only after its first."""
    # Without cookies, a site can still know its visitor by a header or an address.
    may_have_one = has_cookies or (is_submitted(first) and not _has_new_token(first, second))
    return may_have_one and leaves_out(first, second)


def leaves_out(first: Mission, later: Mission) -> bool:
    """Whether a later request lacks something that the first asked for."""
    if not is_submitted(first) and _has_new_token(first, later):
        return False
    kept = {name for name, value in _parameters(later) if value}
    given = [
        (name, value)
        for name, value in _parameters(first)
        if not (_GUARD.fullmatch(name) or (_PLACE.fullmatch(name) and value.isdecimal()))
    ]
    # Beside other parameters, a 0 is a filter that is off, which links often drop.
    asked = [v for name, v in given if name not in kept and (v != "0" or len(given) == 1)]
    if not is_submitted(first):
        asked += _term_in_path(first, later)
    return not _words_of(later, given).issuperset(_words(" ".join(asked)))


def _has_new_token(first: Mission, later: Mission) -> bool:
    return not set(_TOKEN.findall(first.url)).issuperset(_TOKEN.findall(urls.identity(later.url)))


def _term_in_path(first: Mission, later: Mission) -> list[str]:
    """As in /search/tea, or /search/tea/page/1."""
    path = _FILE_TYPE.sub("", _path(first)).rstrip("/")
    if _NUMBER.sub("", path) == _NUMBER.sub("", _FILE_TYPE.sub("", _path(later)).rstrip("/")):
        return []
    segments = path.split("/")[2:]
    if segments[-1:] in (["index"], ["default"]) or (len(segments) > 1 and segments[-1] == "list"):
        segments.pop()
    if len(segments) > 1 and segments[-1] in ("0", "1"):
        del segments[-2 if segments[-2] in ("page", "p") else -1 :]
    return segments[-1:]


def _words_of(mission: Mission, known: list[tuple[str, str]]) -> set[str]:
    """Those that could stand for a dropped parameter: not the page's number, nor `known` ones."""
    parameters = [
        pair for pair in _parameters(mission) if not (pair in known or _GUARD.fullmatch(pair[0]))
    ]
    values = [v for name, v in parameters if not (_PLACE.fullmatch(name) and v.isdecimal())]
    words = _words(" ".join([_path(mission), *values]))
    number = str(mission.position + 1)
    if mission.position and len(values) == len(parameters) and number in words:
        words.remove(number)
    return set(words)


def _words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())


def _path(mission: Mission) -> str:
    return "/" + _decoded("".join(mission.url.partition("?")[0].split("/", 3)[3:]))


def _decoded(text: str) -> str:
    return unquote_plus(text, errors="surrogateescape")


def _parameters(mission: Mission) -> Iterator[tuple[str, str]]:
    for part in (mission.url.partition("?")[2], mission.data):
        if isinstance(part, str):
            yield from parse_qsl(part, errors="surrogateescape")
        else:
            yield from _leaves("", part)
    yield from _leaves("", mission.json)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(key, item)
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(name, item)
    elif value is not None:
        yield name, str(value)
