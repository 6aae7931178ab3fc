"""This module finds a column's type: the narrowest that holds all its values exactly."""

import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from enum import Enum, auto
from itertools import chain
from typing import Any

from rulecrawl.export.selection import encode

# A float holds every whole number up to this size.
EXACT_IN_FLOAT = 2**53

_MOMENT = re.compile(
    r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(?:\.\d{1,6})?(Z|[-+](?:0\d|1[0-5]):\d\d)?)?", re.ASCII
).fullmatch


class ColumnType(Enum):
    """These are the types that a typed output, such as Parquet or SQL, can give a column."""

    BOOL = auto()
    INT = auto()
    FLOAT = auto()
    DATE = auto()
    # A date and time with no zone, and one with.
    LOCAL_TIME = auto()
    INSTANT = auto()
    JSON = auto()
    TEXT = auto()


_DECLARED = {
    "bool": ColumnType.BOOL,
    "int": ColumnType.INT,
    "number": ColumnType.FLOAT,
    "date": ColumnType.DATE,
    "datetime": ColumnType.INSTANT,
}
_OF_TYPE = {
    bool: ColumnType.BOOL,
    int: ColumnType.INT,
    float: ColumnType.FLOAT,
    list: ColumnType.JSON,
    dict: ColumnType.JSON,
}


class TypeSurvey:
    """This learns a column's type from its values, a chunk at a time."""

    def __init__(self, declared: str | None = None, *, of_items: bool = False) -> None:
        self._of_items = of_items
        self._declared = _DECLARED.get(declared or "", ColumnType.TEXT)
        self._is_dated = self._declared in (ColumnType.DATE, ColumnType.INSTANT)
        self._name = declared
        self._types: set[type] = set()
        self._largest = 0
        self._items: TypeSurvey | None = None
        self.seen: set[ColumnType] = set()

    def add(self, values: Sequence[Any]) -> None:
        types = set(map(type, values)) - {type(None)}
        self._types |= types
        self.seen.update(_OF_TYPE[found] for found in types - {str})
        if int in types:
            self.note_integer(max([abs(value) for value in values if type(value) is int]))
        if str in types and self._is_dated and ColumnType.TEXT not in self.seen:
            self.seen.update(map(kind_of_moment, {v for v in values if type(v) is str}))
        elif str in types:
            self.seen.add(ColumnType.TEXT)
        if list in types and not self._of_items:
            self._items = self._items or TypeSurvey(self._name, of_items=True)
            self._items.add(list(chain.from_iterable(v for v in values if type(v) is list)))

    def note_integer(self, size: int) -> None:
        self._largest = max(self._largest, size)

    @property
    def kind(self) -> ColumnType:
        if self.seen and self.seen <= {ColumnType.INT, ColumnType.FLOAT}:
            has_floats = ColumnType.FLOAT in self.seen
            if (
                has_floats or self._declared is ColumnType.FLOAT
            ) and self._largest <= EXACT_IN_FLOAT:
                return ColumnType.FLOAT
            return ColumnType.TEXT if has_floats or self._largest >= 2**63 else ColumnType.INT
        return ColumnType.TEXT if len(self.seen) > 1 else next(iter(self.seen), self._declared)

    @property
    def item_kind(self) -> ColumnType | None:
        """If every value is a list, and their items are plain and alike."""
        items = self._items
        if items is None or self._types != {list} or items.kind is ColumnType.JSON:
            return None
        return None if items.kind is ColumnType.TEXT and items._types - {str} else items.kind


def survey(
    columns: Sequence[str], declared: dict[str, str], blocks: Iterable[Sequence[Sequence[Any]]]
) -> dict[str, TypeSurvey]:
    surveys = {name: TypeSurvey(declared.get(name)) for name in columns}
    for block in blocks:
        for column, values in zip(surveys.values(), block, strict=True):
            column.add(values)
    return surveys


def kind_of_moment(text: str) -> ColumnType:
    """A hook may have written anything into a field that the rules declare as a date."""
    if not (match := _MOMENT(text)):
        return ColumnType.TEXT
    try:
        datetime.fromisoformat(text)
    except ValueError:
        return ColumnType.TEXT
    return (
        ColumnType.INSTANT if match[2] else ColumnType.LOCAL_TIME if match[1] else ColumnType.DATE
    )


def as_text(values: Iterable[Any]) -> list[str | None]:
    """Whatever is not text is spelled as in JSON."""
    return [v if v is None or type(v) is str else encode(v).decode() for v in values]
