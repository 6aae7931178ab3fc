"""Finds a query's phrases in one folded text, and tells whole words from parts of words."""

import re
from collections.abc import Iterator
from functools import lru_cache

from rulecrawl.search.query import Phrase
from rulecrawl.search.text import HAN, HANGUL, HIRAGANA, KATAKANA, UNSPACED, has_unspaced, stem

_LETTER = rf"[^\W{UNSPACED}]"
WORD = re.compile(rf"(?<!{_LETTER}){_LETTER}+")
_BETWEEN = re.compile(r"\W*")
_TWO_HAN = re.compile(f"[{HAN}]{{2}}").match
_ONE_SCRIPT = re.compile(f"[{HANGUL}]{{2}}|[{HIRAGANA}]{{2}}|[{KATAKANA}]{{2}}").match
# Characters on each side that are enough to settle where a word ends.
_CONTEXT = 5


def spans(folded: str, phrase: Phrase) -> Iterator[tuple[int, int]]:
    first = phrase[0]
    # Stemming rewrites no more than the last two letters that it keeps.
    anchor = first if has_unspaced(first) else stem(first)[:-2] or first[0]
    start = folded.find(anchor)
    while start >= 0:
        end = _end_of(folded, phrase, start)
        if end:
            yield start, end
        start = folded.find(anchor, end or start + 1)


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


def is_word_edge(text: str, at: int) -> bool:
    if at == 0:
        return True
    if not _TWO_HAN(text, at - 1):
        return not _ONE_SCRIPT(text, at - 1)
    start = max(at - _CONTEXT, 0)
    return at - start in _edges(text[start : at + _CONTEXT])


def word_starts(folded: str) -> list[int]:
    edges = _edges(folded) if has_unspaced(folded) else []
    runs = (at for at in edges if has_unspaced(folded, at, at + 1))
    inner = (at for at in runs if not (at and _ONE_SCRIPT(folded, at - 1)))
    return sorted({0, *inner, *(word.start() for word in WORD.finditer(folded))})


@lru_cache(maxsize=4096)
def _edges(text: str) -> list[int]:
    # Loading the dictionary takes longer than most searches.
    import rjieba

    return [start for _, start, _ in rjieba.tokenize(text, hmm=False)]
