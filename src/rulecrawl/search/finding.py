"""Finds a query's phrases in one folded text, and tells whole words from parts of words."""

import re
from functools import lru_cache

from rulecrawl.search.query import Phrase
from rulecrawl.search.text import (
    HAN,
    HANGUL,
    HIRAGANA,
    INDIC,
    KATAKANA,
    UNSPACED,
    has_unspaced,
    stem,
)

_LETTER = rf"(?:[^\W{UNSPACED}{INDIC}]|[{INDIC}])"
WORD = re.compile(rf"(?<!{_LETTER}){_LETTER}+")
_BETWEEN = re.compile(rf"[^\w{INDIC}]*")
_TWO_HAN = re.compile(f"[{HAN}]{{2}}").match
_ONE_SCRIPT = re.compile(f"[{HANGUL}]{{2}}|[{HIRAGANA}]{{2}}|[{KATAKANA}]{{2}}").match
# Characters on each side that are enough to settle where a word ends.
_CONTEXT = 5


def spans(folded: str, phrase: Phrase, most: int) -> list[tuple[int, int]]:
    anchor = _anchor(phrase[0])
    found: list[tuple[int, int]] = []
    start = folded.find(anchor)
    while start >= 0 and len(found) < most:
        end = _end_of(folded, phrase, start)
        if end:
            found.append((start, end))
        start = folded.find(anchor, end or start + 1)
    return found


@lru_cache(maxsize=256)
def _anchor(unit: str) -> str:
    """Stemming rewrites no more than the last two letters that it keeps."""
    return unit if has_unspaced(unit) else stem(unit)[:-2] or unit[0]


def _end_of(folded: str, phrase: Phrase, at: int) -> int | None:
    for place, unit in enumerate(phrase):
        between = _BETWEEN.match(folded, at) if place else None
        latest = between.end() if between else at
        if has_unspaced(unit):
            start = folded.find(unit, at, latest + len(unit))
            if start < 0:
                return None
            at = start + len(unit)
        elif (word := WORD.match(folded, latest)) and stem(word[0]) == stem(unit):
            at = word.end()
        else:
            return None
    return at


def is_whole(text: str, start: int, end: int) -> bool:
    """Whether no word runs across either end."""
    if (start and _ONE_SCRIPT(text, start - 1)) or _ONE_SCRIPT(text, end - 1):
        return False
    first = max(start - _CONTEXT, 0)
    doubtful = [at - first for at in (start, end) if at and _TWO_HAN(text, at - 1)]
    return not doubtful or _edges(text[first : end + _CONTEXT]).issuperset(doubtful)


def word_starts(folded: str) -> list[int]:
    edges = _edges(folded) if has_unspaced(folded) else ()
    runs = (at for at in edges if has_unspaced(folded, at, at + 1))
    inner = (at for at in runs if not (at and _ONE_SCRIPT(folded, at - 1)))
    return sorted({0, *inner, *(word.start() for word in WORD.finditer(folded))})


def _edges(text: str) -> set[int]:
    # Loading the dictionary takes longer than most searches.
    import rjieba

    return {start for _, start, _ in rjieba.tokenize(text, hmm=False)}
