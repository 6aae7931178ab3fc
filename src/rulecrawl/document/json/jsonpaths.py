"""Runs RFC 9535 JSONPath queries, with their regular expressions under our time limit."""

from collections.abc import Callable
from typing import Any

import jsonpath
from jsonpath.function_extensions import Match

from rulecrawl.document.patterns import Pattern
from rulecrawl.model.errors import DocumentError


class _Bounded(Match):
    """JSONPath's `match()` or `search()` function, run by a `Pattern` for its time limit."""

    def __init__(self, test: Callable[[Pattern, str], bool]) -> None:
        super().__init__(thread_safe=True)
        self._test = test

    def __call__(self, value: object, pattern: object) -> bool:
        if not isinstance(value, str) or not isinstance(pattern, str):
            return False
        translated = self.check_cache(pattern)
        return translated is not None and self._test(Pattern(translated.pattern), value)


_ENVIRONMENT = jsonpath.JSONPathEnvironment(strict=True)
_ENVIRONMENT.function_extensions |= {
    "match": _Bounded(Pattern.fills),
    "search": _Bounded(Pattern.occurs_in),
}


class JsonPathQuery:
    """A compiled JSONPath. The `json` selector uses one for a path that starts with `$`."""

    def __init__(self, source: str) -> None:
        """Raises ValueError."""
        self._source = source
        try:
            self._path = _ENVIRONMENT.compile(source)
        except jsonpath.JSONPathError as error:
            raise ValueError(error.message) from None
        except (OverflowError, RecursionError):
            raise ValueError("a number in it is too large, or it is nested too deeply") from None
        self.is_singular = isinstance(self._path, jsonpath.JSONPath) and self._path.singular_query()

    def matches(self, data: Any) -> list[Any]:
        # The library would parse a string as a JSON document of its own.
        if isinstance(data, str):
            return [data] if self._source == "$" else []
        try:
            return self._path.findall(data)
        except (jsonpath.JSONPathError, RecursionError) as error:
            problem = str(error).partition("\n")[0]
            raise DocumentError(f"{self._source} could not be evaluated: {problem}") from None
