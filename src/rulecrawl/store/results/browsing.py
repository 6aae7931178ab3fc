"""A screenful of one table's records, in export order or sorted by a column."""

import threading
from array import array
from typing import Any, NamedTuple

import msgspec

from rulecrawl.model.errors import UsageError, unknown
from rulecrawl.store.results.records import Values
from rulecrawl.store.store import Store

KEPT_ORDERS = 8

_LIVE = "FROM records WHERE tbl = ? AND live = 1"


class Window(NamedTuple):
    """One screenful of a table's records."""

    records: list[Values]
    total: int


class _Order(NamedTuple):
    """Record ids. Those with no value come last in either direction."""

    ascending: "array[int]"
    empty: "array[int]"

    def ids(self, offset: int, limit: int, descending: bool) -> list[int]:
        filled = len(self.ascending)
        places = range(offset, min(offset + limit, filled))
        found = [self.ascending[filled - 1 - at if descending else at] for at in places]
        first = max(offset - filled, 0)
        return [*found, *self.empty[first : first + limit - len(found)]]


class TableBrowser:
    """A column is sorted once, and its order is kept until a record changes."""

    def __init__(self) -> None:
        self._orders: dict[tuple[Any, ...], _Order] = {}
        self._lock = threading.Lock()
        self._counted: tuple[Any, dict[str, int]] = None, {}

    def counts(self, store: Store) -> dict[str, int]:
        edition, counts = self._counted
        if edition != _edition(store):
            self._counted = _edition(store), (counts := store.records.counts())
        return counts

    def window(
        self,
        store: Store,
        table: str,
        offset: int,
        limit: int,
        sort: str | None = None,
        *,
        descending: bool = False,
    ) -> Window:
        db = store.db
        if sort is None:
            query = f"SELECT id {_LIVE} ORDER BY id LIMIT ? OFFSET ?"
            ids = [found for (found,) in db.execute(query, (table, limit, offset))]
            total = self.counts(store)[table]
        else:
            order = self._order(store, table, sort)
            ids = order.ids(offset, limit, descending)
            total = len(order.ascending) + len(order.empty)
        read, query = store.records.reader(table), "SELECT data, shape FROM records WHERE id = ?"
        return Window([read(*db.execute(query, (one,)).fetchone()) for one in ids], total)

    def _order(self, store: Store, table: str, column: str) -> _Order:
        if column not in store.meta.folder.columns[table]:
            raise UsageError(unknown("column", column, store.meta.folder.columns[table]))
        key = _edition(store), table, column
        with self._lock:
            order = self._orders.pop(key, None) or _sorted(store, table, column)
            self._orders[key] = order
            if len(self._orders) > KEPT_ORDERS:
                del self._orders[next(iter(self._orders))]
        return order


def _edition(store: Store) -> tuple[Any, ...]:
    return (
        store.folder,
        store.meta.folder.crawl_id,
        store.records.last_change,
        tuple(store.meta.folder.columns),
    )


def _sorted(store: Store, table: str, column: str) -> _Order:
    """Numbers come before text, and case does not count."""
    if column.isprintable() and not {'"', "\\"} & set(column):
        # Decoding one field skips the rest of each record.
        one_field = msgspec.defstruct("One", [("value", Any, None)], rename={"value": column})
        decode: Any = msgspec.json.Decoder(one_field).decode
        values = ((at, decode(data).value) for at, data in _scan(store, table))
    else:
        values = ((at, msgspec.json.decode(data).get(column)) for at, data in _scan(store, table))
    numbers: dict[int, Any] = {}
    texts: dict[int, str] = {}
    empty = array("q")
    for at, value in values:
        if value is None:
            empty.append(at)
        elif isinstance(value, (int, float)):
            numbers[at] = value
        else:
            texts[at] = str(value).casefold()
    ascending = array("q", sorted(numbers, key=numbers.__getitem__))
    ascending.extend(sorted(texts, key=texts.__getitem__))
    return _Order(ascending, empty)


def _scan(store: Store, table: str) -> Any:
    return store.db.execute(f"SELECT id, data {_LIVE} ORDER BY id", (table,))
