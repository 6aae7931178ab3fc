"""This module says which records and columns an export holds, and reads them in small chunks."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property, lru_cache
from typing import Any, TypeVar

import msgspec

from rulecrawl.export.unique_names import UniqueNames
from rulecrawl.store.results.records import Stored, Values
from rulecrawl.store.store import Store

T = TypeVar("T")

CHUNK_BYTES = 1 << 18
NO_KEY: tuple[Any, ...] = None, "", []

encode = msgspec.json.Encoder().encode
_decode_lines = msgspec.json.Decoder().decode_lines


@lru_cache(maxsize=1024)
def _time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


# The columns of --meta: each one's type, and how it is read.
_FACTS: dict[str, tuple[str, Callable[[Stored], Any]]] = {
    "_version": ("int", lambda record: record.version),
    "_changed_at": ("datetime", lambda record: _time(record.changed_at)),
    "_first_seen": ("datetime", lambda record: _time(record.first_seen)),
    "_last_seen": ("datetime", lambda record: _time(record.last_seen)),
    "_url": ("text", lambda record: record.url),
    "_gone": ("bool", lambda record: not record.is_live),
    "_stale": ("bool", lambda record: record.is_stale),
}
_FACTS_OF_HISTORY = ("_version", "_changed_at")


@dataclass(frozen=True)
class Selection:
    """A selection is the part of one table that an export writes.

    It owns the choice of records and the columns that --meta and --history add, and every exporter
    reads the store through one. It streams, so a whole table is never in memory.
    """

    store: Store
    table: str
    everything: bool = False
    history: bool = False
    meta: bool = False
    # Only the records that changed after this change number.
    since: int = 0

    @cached_property
    def facts(self) -> dict[str, str]:
        """The column of each added fact. It gives way to a field of the same name."""
        names = UniqueNames(self.store.meta.folder.columns.get(self.table, ()))
        wanted = _FACTS if self.meta else _FACTS_OF_HISTORY if self.history else ()
        return {fact: names.claim(fact) for fact in wanted}

    @property
    def columns(self) -> list[str]:
        return [*self.store.meta.folder.columns.get(self.table, ()), *self.facts.values()]

    @cached_property
    def keys(self) -> list[str]:
        return self.store.meta.job.keys.get(self.table, [])

    @property
    def declared(self) -> dict[str, str]:
        added = {column: _FACTS[fact][0] for fact, column in self.facts.items()}
        return self.store.meta.job.types.get(self.table, {}) | added

    def has_key(self, record: Stored) -> bool:
        values = map(record.values.get, self.keys)
        return bool(self.keys) and not any(value in NO_KEY for value in values)

    def stored(self) -> Iterator[Stored]:
        records = self.store.records
        read = records.history if self.history else records.stored
        facts = [(column, _FACTS[fact][1]) for fact, column in self.facts.items()]
        for record in read(self.table, everything=self.everything, since=self.since):
            for column, fact in facts:
                record.values[column] = fact(record)
            yield record

    def lines(self) -> Iterator[list[bytes]]:
        """Chunks of records as JSON."""
        if self.table not in self.store.meta.folder.columns:
            return iter(())
        if self.facts or self.since:
            return chunks((encode(record.values) for record in self.stored()), len)
        return chunks(self.store.records.encoded(self.table, everything=self.everything), len)

    def blocks(self) -> Iterator[list[tuple[Any, ...]]]:
        """Chunks of records, column by column."""
        return (by_column(_decode_lines(b"\n".join(lines))) for lines in self.lines())


def by_column(records: Iterable[Values]) -> list[tuple[Any, ...]]:
    return list(zip(*map(dict.values, records), strict=True))


def chunks(items: Iterable[T], size: Callable[[T], int]) -> Iterator[list[T]]:
    """Bounded by size and not by count, because one record may be a whole book."""
    chunk: list[T] = []
    room = CHUNK_BYTES
    for item in items:
        chunk.append(item)
        room -= size(item)
        if room <= 0:
            yield chunk
            chunk, room = [], CHUNK_BYTES
    if chunk:
        yield chunk
