"""Which of a record's rows gives each of its values. No I/O."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple
from zlib import crc32

import msgspec

from rulecrawl.model.holds import Hold

Values = dict[str, Any]

_decode = msgspec.json.Decoder().decode


class RowOfRecord(NamedTuple):
    """One of a record's rows."""

    page: str
    id: int
    mission: int
    data: bytes
    pass_number: int
    fetched_in: int | None
    held: str | None

    def is_older_than(self, other: "RowOfRecord") -> bool:
        return (self.fetched_in or 1 << 62) < (other.fetched_in or 1 << 62)


class Merged(NamedTuple):
    """What the rows of one record come to."""

    values: Values
    source: RowOfRecord
    # The ids of the source, and of the rows that gave a value.
    winners: set[int]
    conflicts: set[str]
    outvoted: set[int]


def combine(
    parts: list[RowOfRecord],
    key: Collection[str],
    outvoted: Collection[int],
    defaults: Mapping[str, Values],
) -> Merged:
    """Merge rows that stand in their order of precedence. A later one wins, unless it is older.

    `outvoted` holds values that lost when both rows were new, such as a list's shortened title.
    They bring no news, so they go on losing. `defaults` are by page type and field.
    """
    values: Values = {}
    givers: dict[str, RowOfRecord] = {}
    conflicts: set[str] = set()
    still_outvoted: set[int] = set()
    for part in parts:
        for name, value in filled(_decode(part.data)).items():
            rival = givers.get(name)
            if rival and values[name] != value and name not in key:
                loser = crc32(msgspec.json.encode([name, values[name]]))
                are_peers = rival[4:6] == part[4:6]
                if loser in outvoted or (are_peers and rival.page != part.page):
                    still_outvoted.add(loser)
                elif part.is_older_than(rival):
                    continue
                if are_peers or loser in outvoted or not rival.is_older_than(part):
                    conflicts.add(name)
            elif rival and part.is_older_than(rival):
                continue
            values[name], givers[name] = value, part
    # A value that is held stands above what a missing one gives. The newest has the last word.
    held = [part for part in parts if part.held == Hold.FIELD_EMPTIED]
    for part in sorted(held, key=lambda part: part.fetched_in or 0, reverse=True):
        for name, value in _decode(part.data).items():
            if values[name] in ("", [], defaults.get(givers[name].page, {}).get(name)):
                values[name], givers[name] = value, part
    source = next((part for part in reversed(parts) if not part.held), parts[-1])
    winners = {source.id, *(part.id for part in givers.values())}
    return Merged(values, source, winners, conflicts, still_outvoted)


def filled(values: Values) -> Values:
    return {name: value for name, value in values.items() if value is not None}
