"""Runs the regular expressions that users write, under a time limit."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from math import prod
from time import process_time
from typing import TYPE_CHECKING, TypeVar

from rulecrawl.model.errors import DocumentError

if TYPE_CHECKING:
    from regex import Match

BASE_SECONDS = 1.0
SECONDS_PER_TEXT = 1e-4
SECONDS_PER_CHARACTER = 1e-6
MAX_REPEATS = 1_000_000
SHORT_TEXT = 200

T = TypeVar("T")


class Pattern:
    """A compiled regular expression from a job. A search that runs too long raises DocumentError.

    Most methods take the texts of all of a page's rows, which share one time limit.
    """

    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        import regex

        self.source = source
        try:
            _check_repeats(source)
            self._compiled = regex.compile(source)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"bad regex {source!r}: {error}") from None
        choices = sum(map(source.count, "*+?{|"))
        self._is_simple = choices <= 2 and not re.search(r"\)[*+{]|\(\?", source)

    def occurs_in(self, text: str) -> bool:
        # Reading the clock would cost more than such a search can.
        if self._is_simple and len(text) <= SHORT_TEXT:
            return self._compiled.search(text) is not None
        return self._bounded(self._compiled.search, [text])[0] is not None

    def fills(self, text: str) -> bool:
        return self._bounded(self._compiled.fullmatch, [text])[0] is not None

    def first(self, texts: Sequence[str]) -> list[str | None]:
        matches = self._bounded(self._compiled.search, texts)
        return [None if match is None else _value(match) for match in matches]

    def all(self, texts: Sequence[str]) -> list[list[str]]:
        return self._bounded(self._all, texts)

    def replace(self, texts: Sequence[str], replacement: str) -> list[str]:
        return self._bounded(partial(self._compiled.sub, replacement), texts)

    def check_replacement(self, replacement: str) -> None:
        """Raises ValueError if it has a bad escape or names a group that the pattern lacks."""
        import regex

        names = {number: f"?P<{name}>" for name, number in self._compiled.groupindex.items()}
        groups = "".join(f"({names.get(n, '')})" for n in range(1, self._compiled.groups + 1))
        try:
            regex.sub(groups, replacement, "")
        except (regex.error, IndexError) as error:
            raise ValueError(f"bad replacement {replacement!r}: {error}") from None

    def _all(self, text: str, timeout: float) -> list[str]:
        return [_value(match) for match in self._compiled.finditer(text, timeout=timeout)]

    def _bounded(self, run: Callable[..., T], texts: Sequence[str]) -> list[T]:
        """All of a page's rows share one limit, or many slow rows would add up to a hang."""
        seconds = BASE_SECONDS + SECONDS_PER_TEXT * len(texts)
        seconds += SECONDS_PER_CHARACTER * sum(map(len, texts))
        deadline = process_time() + seconds
        try:
            return [run(text, timeout=max(deadline - process_time(), 0)) for text in texts]
        except TimeoutError:
            raise DocumentError(
                f"the regex {self.source!r} ran for over {seconds:.0f} s. Simplify its repeats."
            ) from None
        except MemoryError:
            raise DocumentError(f"the regex {self.source!r} recurs without end") from None


def _check_repeats(source: str) -> None:
    """Compiling writes out each counted repeat, and no time limit covers that."""
    of_groups = map(int, re.findall(r"\)\{0*([1-9][0-9]{0,9})", source))
    others = map(int, re.findall(r"(?<!\))\{0*([1-9][0-9]{0,9})", source))
    if prod(of_groups) * max(others, default=1) > MAX_REPEATS:
        raise OverflowError(f"its counts, as in {{1000}}, multiply to over {MAX_REPEATS:,}")


def _value(match: "Match[str]") -> str:
    """The first group that took part, else the whole match."""
    for group in match.groups():
        if group is not None:
            return group
    return "" if match.re.groups else match[0]
