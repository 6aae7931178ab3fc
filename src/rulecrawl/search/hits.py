"""Turns records that matched, from any engine, into ranked hits with highlights."""

import html
import sys
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from rulecrawl.search.finding import is_word_edge, spans
from rulecrawl.search.query import Phrase, Query
from rulecrawl.search.settings import Layout
from rulecrawl.search.text import fold, has_unspaced
from rulecrawl.search.values import texts_of
from rulecrawl.store.records import Values

# Among this many of the best matches, those on whole words come first.
WINDOW = 100
_EXCERPT = 160
_LEAD = 30
_MOST_MARKS = 40


class Piece(NamedTuple):
    """Plain text, never markup."""

    text: str
    is_match: bool


class Hit(NamedTuple):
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
    score: float
    table: str
    id: str
    record: Values
    layout: Layout


def needed(query: Query, end: int) -> int:
    """How many matches `ranked` may read to give the hits up to `end`."""
    return max(end, WINDOW) if _partable(query, None) else end


def ranked(matches: Iterable[Match], query: Query, offset: int, limit: int) -> list[Hit]:
    """`matches` come best first, and are read no further than needed."""
    matches, end = iter(matches), min(offset + limit, sys.maxsize)
    whole: list[Match] = []
    parts: list[Match] = []
    window = list(islice(matches, 2))
    if len(window) > 1 and _partable(query, None):
        for place in range(WINDOW):
            match = window[place] if place < 2 else next(matches, None)
            if match is None:
                break
            (whole if _is_on_whole_words(match, query) else parts).append(match)
            if len(whole) == end:
                break
    else:
        whole = window
    parts += islice(matches, max(end - len(whole) - len(parts), 0))
    # Scores must fall in the order of the hits.
    if whole and parts and parts[0].score > whole[-1].score:
        scale = whole[-1].score / parts[0].score / 2
        parts = [match._replace(score=match.score * scale) for match in parts]
    chosen = [*whole, *parts][offset:end]
    return [Hit(m.score, m.table, m.id, m.record, _highlights(m, query)) for m in chosen]


def _partable(query: Query, field: str | None) -> list[Phrase]:
    """The phrases that can match a part of a word."""
    return [p for p in query.phrases(field) if has_unspaced(p[0]) or has_unspaced(p[-1])]


def _is_on_whole_words(match: Match, query: Query) -> bool:
    whole: set[Phrase] = set()
    partial: set[Phrase] = set()
    for name in match.layout.fields:
        phrases = [phrase for phrase in _partable(query, name) if phrase not in whole]
        for text in map(fold, texts_of(match.record.get(name)) if phrases else ()):
            for phrase in phrases:
                for start, end in islice(spans(text, phrase), _MOST_MARKS):
                    if is_word_edge(text, start) and is_word_edge(text, end):
                        whole.add(phrase)
                        break
                    partial.add(phrase)
    return partial <= whole


def _highlights(match: Match, query: Query) -> dict[str, list[Piece]]:
    highlights = {}
    for name in match.layout.fields:
        phrases = query.phrases(name)
        pieces: list[Piece] = []
        for text in texts_of(match.record.get(name)) if phrases else ():
            if len(pieces) < _MOST_MARKS and (marks := _marks(text, phrases)):
                pieces += [Piece(" · ", False)] * bool(pieces) + _excerpt(text, marks)
        if pieces:
            highlights[name] = pieces
    return highlights


def _marks(text: str, phrases: list[Phrase]) -> list[tuple[int, int]]:
    folded = fold(text)
    found = sorted(span for p in phrases for span in islice(spans(folded, p), _MOST_MARKS))
    if all(fold(text[start:end]) == folded[start:end] for start, end in found):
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
