"""Tells from two requests whether a site must be keeping a search in the session. No I/O."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qsl, unquote_plus

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission

_SEARCH_PARAMETER = re.compile(
    r"[?&](?:q|s|kw|wd|key|word|term|query|keywords?|(?:search|query)\w*)=[^&]", re.IGNORECASE
)
# An id that the site made up for this search, or a cursor.
_TOKEN = re.compile(r"(?=[\w=+-]*\d)(?=[\w=+-]*[a-z])[\w=+-]{12,}", re.IGNORECASE)
_NO_TERM = re.compile(r"(?:[01]|index|default|list|search)?(?:\.\w+)?", re.IGNORECASE)


def is_submitted(mission: Mission) -> bool:
    return bool(mission.form) or mission.method != "GET"


def is_search(mission: Mission) -> bool:
    return is_submitted(mission) or _SEARCH_PARAMETER.search(mission.url) is not None


def leaves_out(first: Mission, later: Mission) -> bool:
    """Whether a later request lacks something that the first asked for, and names no token."""
    kept = {name for name, value in _parameters(later) if value}
    text = " ".join([_decoded(later.url), *(value for _, value in _parameters(later))]).casefold()
    asked = [value for name, value in _parameters(first) if name not in kept]
    if not is_submitted(first):
        before = set(_TOKEN.findall(first.url))
        if not before.issuperset(_TOKEN.findall(urls.identity(later.url))):
            return False
        # As in /search/tea.
        asked += _decoded(first.url.partition("?")[0]).rstrip("/").split("/")[4:][-1:]
    terms = (value.casefold() for value in asked if not _NO_TERM.fullmatch(value))
    return not all(
        re.search(rf"(?<![a-z]){re.escape(_stem(term))}(?![a-z])", text) for term in terms
    )


def _stem(term: str) -> str:
    return re.sub(r"\.(?:s?html?|php|aspx?|jsp)$", "", term)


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
