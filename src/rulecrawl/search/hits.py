"""This module turns records that matched, from any engine, into ranked hits with highlights."""

import html
import sys
from collections.abc import Callable, Iterable
from functools import cache
from itertools import chain, islice
from typing import NamedTuple

from rulecrawl.search.finding import is_whole, spans
from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.query import Phrase, SearchQuery
from rulecrawl.search.text import fold, fold_all, has_unspaced
from rulecrawl.search.values import texts_of
from rulecrawl.store.results.records import Values

# Among this many of the best matches, those on whole words come first. A lone character is
# seldom a word, so that search would mostly read them all for nothing.
_WINDOW, _WINDOW_FOR_CHARACTERS = 100, 25
_EXCERPT = 160
_LEAD = 30
_MOST_MARKS = 40


class Piece(NamedTuple):
    """A piece is a part of an excerpt that matched or did not. It is plain text, never markup."""

    text: str
    is_match: bool


class Hit(NamedTuple):
    """A hit is a record that matched a query, with its score and highlighted excerpts."""

    score: float
    table: str
    id: str
    record: Values
    # By field: an excerpt, in pieces.
    highlights: dict[str, list[Piece]]

    def html(self) -> dict[str, str]:
        """The highlights as escaped HTML, with the matches in <mark>."""
        return {name: "".join(map(_as_html, pieces)) for name, pieces in self.highlights.items()}


class Match(NamedTuple):
    """A match is a record as an engine found it, before it is ranked and highlighted."""

    score: float
    table: str
    id: str
    record: Values
    layout: SearchLayout


class _Place(NamedTuple):
    """A text of a record, with where a phrase stands in its folded form."""

    field: str
    text: str
    folded: str
    phrase: Phrase
    spans: list[tuple[int, int]]


def needed(query: SearchQuery, end: int) -> int:
    """How many matches `ranked` may read to give the hits up to `end`."""
    return max(end, _window(query))


def ranked(matches: Iterable[Match], query: SearchQuery, offset: int, limit: int) -> list[Hit]:
    """`matches` come best first, and are read no further than needed."""
    matches, end = iter(matches), min(offset + limit, sys.maxsize)
    phrases = cache(query.phrases)
    whole: list[tuple[Match, list[_Place]]] = []
    parts: list[tuple[Match, list[_Place]]] = []
    first = list(islice(matches, 2))
    matches = chain(first, matches)
    # A lone match needs no dictionary.
    for match in islice(matches, _window(query) if len(first) > 1 else 0):
        places = _places(match, phrases)
        (whole if _are_whole_words(places) else parts).append((match, places))
        if len(whole) == end:
            break
    parts += ((match, []) for match in islice(matches, max(end - len(whole) - len(parts), 0)))
    # Scores must fall in the order of the hits.
    scale = 1.0
    if whole and parts and parts[0][0].score > whole[-1][0].score:
        scale = whole[-1][0].score / parts[0][0].score / 2
    hits = []
    for rank, (match, places) in enumerate([*whole, *parts][offset:end], offset):
        score = match.score if rank < len(whole) else match.score * scale
        highlights = _highlights(places or _places(match, phrases))
        hits.append(Hit(score, match.table, match.id, match.record, highlights))
    return hits


def _window(query: SearchQuery) -> int:
    lengths = [len("".join(p)) for p in query.phrases(None) if has_unspaced(p[0] + p[-1])]
    return 0 if not lengths else _WINDOW if max(lengths) > 1 else _WINDOW_FOR_CHARACTERS


def _places(match: Match, phrases: Callable[[str], list[Phrase]]) -> list[_Place]:
    record = match.record
    texts = [(n, t) for n in match.layout.fields if phrases(n) for t in texts_of(record.get(n))]
    return [
        _Place(name, text, folded, phrase, found)
        for (name, text), folded in zip(texts, fold_all([text for _, text in texts]), strict=True)
        for phrase in phrases(name)
        if (found := spans(folded, phrase, _MOST_MARKS))
    ]


def _are_whole_words(places: list[_Place]) -> bool:
    whole = set()
    for _, _, folded, phrase, found in places:
        if phrase not in whole and any(is_whole(folded, *span) for span in found):
            whole.add(phrase)
    return all(place.phrase in whole for place in places)


def _highlights(places: list[_Place]) -> dict[str, list[Piece]]:
    by_text: dict[tuple[str, str, str], list[tuple[int, int]]] = {}
    for place in places:
        by_text.setdefault(place[:3], []).extend(place.spans)
    highlights: dict[str, list[Piece]] = {}
    for (name, text, folded), found in by_text.items():
        pieces = highlights.setdefault(name, [])
        if len(pieces) < _MOST_MARKS:
            pieces += [Piece(" · ", False)] if pieces else []
            pieces += _excerpt(text, _unfolded(text, folded, sorted(found)))
    return highlights


def _unfolded(text: str, folded: str, found: list[tuple[int, int]]) -> list[tuple[int, int]]:
    marked = ((text[start:end], folded[start:end]) for start, end in found)
    if all(before == after or fold(before) == after for before, after in marked):
        return found
    origins = _origins(text, max(end for _, end in found))
    return [(origins[start], max(origins[end], origins[end - 1] + 1)) for start, end in found]


def _origins(text: str, last: int) -> list[int]:
    """Where each folded character came from: … becomes three, and ｶﾞ becomes one."""
    origins: list[int] = []
    for at in range(len(text)):
        before = text[max(at - 2, 0) : at]
        origins += [at] * (len(fold(before + text[at])) - len(fold(before)))
        if len(origins) > last:
            break
    return origins + [len(text)] * (last + 1 - len(origins))


def _excerpt(text: str, marks: list[tuple[int, int]]) -> list[Piece]:
    at = max(min(marks[0][0] - _LEAD, len(text) - _EXCERPT), 0)
    if at:
        at = text.find(" ", at, marks[0][0]) + 1 or at
    stop = at + _EXCERPT
    pieces = [Piece("…" * (at > 0), False)]
    for start, end in marks:
        if start < stop and end > at:
            pieces += [Piece(text[at:start], False), Piece(text[max(start, at) : end], True)]
            at = end
    pieces.append(Piece(text[at:stop] + "…" * (max(at, stop) < len(text)), False))
    return [piece for piece in pieces if piece.text]


def _as_html(piece: Piece) -> str:
    return f"<mark>{html.escape(piece.text)}</mark>" if piece.is_match else html.escape(piece.text)
