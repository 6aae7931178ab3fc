"""This module names columns, sheets and tables within the limits of an output."""

from collections.abc import Callable, Iterable
from itertools import count


def utf8_size(text: str) -> int:
    return len(text.encode())


def utf16_size(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def shortened(text: str, limit: int, size: Callable[[str], int]) -> str:
    text = text[:limit]
    while size(text) > limit:
        text = text[:-1]
    return text


class UniqueNames:
    """Hands out names that fit, and that differ by more than case: price, Price_2."""

    def __init__(
        self, taken: Iterable[str] = (), limit: int = 1000, size: Callable[[str], int] = utf8_size
    ) -> None:
        self._taken = {name.casefold() for name in taken}
        self._limit = limit
        self._size = size

    def claim(self, wanted: str) -> str:
        wanted = wanted.replace("\0", "_") or "_"
        suffixes = (f"_{number}" if number > 1 else "" for number in count(1))
        names = (shortened(wanted, self._limit - len(end), self._size) + end for end in suffixes)
        name = next(name for name in names if name.casefold() not in self._taken)
        self._taken.add(name.casefold())
        return name
