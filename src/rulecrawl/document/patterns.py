"""Users' regular expressions, which run under a time limit."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from rulecrawl.model.errors import DocumentError

if TYPE_CHECKING:
    from regex import Match

BASE_SECONDS = 1.0
SECONDS_PER_CHARACTER = 1e-6

T = TypeVar("T")


class Pattern:
    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        import regex

        self.source = source
        try:
            self._compiled = regex.compile(source)
        except (regex.error, RecursionError, OverflowError) as error:
            raise ValueError(f"bad regex {source!r}: {error}") from None

    def occurs_in(self, text: str) -> bool:
        return self._bounded(self._compiled.search, text) is not None

    def first(self, text: str) -> str | None:
        match = self._bounded(self._compiled.search, text)
        return None if match is None else _value(match)

    def all(self, text: str) -> list[str]:
        return self._bounded(self._all, text)

    def replace(self, text: str, replacement: str) -> str:
        return self._bounded(self._compiled.sub, text, replacement)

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

    def _bounded(self, run: Callable[..., T], text: str, *before_text: Any) -> T:
        seconds = BASE_SECONDS + SECONDS_PER_CHARACTER * len(text)
        try:
            return run(*before_text, text, timeout=seconds)
        except TimeoutError:
            raise DocumentError(
                f"the regex {self.source!r} ran for over {seconds:.0f} s. Simplify its repeats."
            ) from None


def _value(match: "Match[str]") -> str:
    """The first group that took part, else the whole match."""
    groups = match.groups()
    return next((group for group in groups if group is not None), "") if groups else match[0]
