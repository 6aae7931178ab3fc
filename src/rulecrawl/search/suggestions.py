"""This module decides what completes a prefix, and in which order, on any engine."""

from collections.abc import Iterable
from typing import NamedTuple

from rulecrawl.search.finding import WORD
from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.text import fold, units


class Suggestion(NamedTuple):
    """A suggestion is a value that completes what was typed, with the weight of its field."""

    text: str
    weight: float


class Prefix:
    """A prefix is what has been typed. It may start at any word, or at any Chinese character."""

    def __init__(self, typed: str) -> None:
        self.folded = " ".join(fold(typed).split())
        self.units = units(self.folded)
        self._starts_with_word = bool(WORD.match(self.folded))

    def is_in(self, value: str) -> bool:
        folded = " ".join(fold(value).split())
        at = folded.find(self.folded)
        while at >= 0 and self._starts_with_word and not WORD.match(folded, at):
            at = folded.find(self.folded, at + 1)
        return at >= 0

    def best(self, found: Iterable[Suggestion], limit: int) -> list[Suggestion]:
        """The heaviest first; then those that start with the prefix; then the shortest."""
        ordered = sorted(
            (-weight, not (folded := fold(text)).startswith(self.folded), len(text), folded, text)
            for text, weight in found
        )
        distinct: dict[str, Suggestion] = {}
        for weight, _, _, folded, text in ordered:
            whole = -weight if weight % 1 else int(-weight)
            distinct.setdefault(" ".join(folded.split()), Suggestion(text, whole))
        return list(distinct.values())[:limit]


def can_be_suggested(text: str, layout: SearchLayout) -> bool:
    return 0 < len(text) <= (layout.longest_suggestion or len(text))
