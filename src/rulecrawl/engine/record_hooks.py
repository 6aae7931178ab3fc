"""Runs the on_record hooks inside a page's commit, and is the store as they see it."""

from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from typing import TYPE_CHECKING, Any, Concatenate, NamedTuple, ParamSpec, TypeVar

import msgspec

from rulecrawl.job.job import Job
from rulecrawl.job.spec import listed
from rulecrawl.model import urls
from rulecrawl.model.errors import Halt, UsageError, unknown
from rulecrawl.model.mission import Mission, file_tag
from rulecrawl.model.outcome import FILE_MARK
from rulecrawl.model.reasons import Fail
from rulecrawl.rules.batches import record_key
from rulecrawl.rules.links.follow import with_page_and_tag
from rulecrawl.store.folder import store_errors
from rulecrawl.store.results.merging import Touched
from rulecrawl.store.results.records import Values
from rulecrawl.store.store import Store
from rulecrawl.worker.hooks import RecordHook

if TYPE_CHECKING:
    from rulecrawl.search.embedded.index import Index


P = ParamSpec("P")
T = TypeVar("T")


def _ends_the_run(
    method: Callable[Concatenate["RecordStore", P], T],
) -> Callable[Concatenate["RecordStore", P], T]:
    """Trouble with our database becomes a StoreError. A hook's own database fails only its page."""

    @wraps(method)
    def guarded(self: "RecordStore", /, *arguments: P.args, **keywords: P.kwargs) -> T:
        with store_errors(self._store.folder):
            return method(self, *arguments, **keywords)

    return guarded


class Change(NamedTuple):
    """A record that a page has created or changed, as an on_record hook hears of it."""

    table: str
    record: Values
    # None if no page has given this record before.
    previous: Values | None
    url: str

    @property
    def created(self) -> bool:
        return self.previous is None


class RecordStore:
    """The records as an on_record hook sees them. What it writes commits with its page.

    A key is a value or, if the table's key has several fields, a tuple of them.
    """

    def __init__(self, job: Job, store: Store, hooks: Mapping[str, list[RecordHook]]) -> None:
        self._job = job
        self._store = store
        self._hooks = hooks
        self._index: Index | None = None
        self._indexed_phase = 0
        self._url = ""
        self._downloads: list[Mission] = []
        store.merger.watch(hooks)

    @_ends_the_run
    def get(self, table: str, key: Any) -> Values | None:
        # Another page's hook may be the one to make the table, and which is first is chance.
        if table not in self._store.meta.folder.columns:
            return None
        text = record_key(self._key_values(table, key))
        return None if text is None else self._store.records.get(table, text)

    @_ends_the_run
    def search(self, table: str, query: str, *, limit: int = 10) -> list[Values]:
        """The best matches among the records of earlier phases, as they are now."""
        from rulecrawl.search.embedded.index import Index

        store = self._store
        self._index = self._index or Index(store.folder, self._job.spec.search)
        if self._indexed_phase != store.meta.current.phase:
            self._index.catch_up()
            self._indexed_phase = store.meta.current.phase
        hits = self._index.search(query, table=table, limit=limit, catch_up=False)
        return [found for hit in hits if (found := store.records.get(table, hit.id))]

    @_ends_the_run
    def upsert(
        self, table: str, values: Mapping[str, Any], *, key: str | Sequence[str] | None = None
    ) -> Values:
        """Write fields of the record that `values` has the key of. `key` defines a new table."""
        meta = self._store.meta
        if key is not None and table not in meta.folder.columns:
            meta.job.keys[table] = [key] if isinstance(key, str) else list(key)
        names = self._key_names(table)
        text = record_key(tuple(values.get(name) for name in names))
        if text is None:
            raise UsageError(f"a record of {table} needs a value for {', '.join(names)}")
        self._store.rows.declare(table, tuple(values))
        # A record handed back whole must not freeze the fields that its pages give.
        current = self._store.records.get(table, text)
        writes = msgspec.json.decode(msgspec.json.encode(dict(values)))
        if current is not None:
            writes = {n: v for n, v in writes.items() if v != current[n] and n not in names}
        self._store.merger.write(table, text, writes)
        return self._store.records.get(table, text) or dict(values)

    def increment(self, table: str, key: Any, field: str, by: float = 1) -> float:
        identity = dict(zip(self._key_names(table), self._key_values(table, key), strict=True))
        total: float = ((self.get(table, key) or {}).get(field) or 0) + by
        self.upsert(table, identity | {field: total})
        return total

    def download(self, href: str | None) -> str | None:
        """Ask for a file. Write the result to a record, where it will read as the file's path."""
        if not href:
            return None
        url = urls.resolve(href, self._url)
        masked = self._job.secrets.mask_url(url)
        mission = Mission(url, tag=file_tag(masked), kind="file")
        self._downloads.append(with_page_and_tag(mission, self._job, None))
        return FILE_MARK + masked

    def run_hooks(self, touched: list[Touched], url: str) -> list[Mission]:
        """Gives the downloads that they ask for. Raises Fail."""
        self._url, self._downloads = url, []
        records = self._store.records
        # If two of a page's batches touch one record, the first knows what it was before.
        earliest = {(one.table, one.key): one for one in reversed(touched)}
        for table, key, before in reversed(earliest.values()):
            previous = None if before is None else records.reader(table)(before, 0)
            for hook in self._hooks[table]:
                if (record := records.get(table, key)) is not None:
                    self._call(hook, Change(table, record, previous, url))
        return self._downloads

    def _call(self, hook: RecordHook, change: Change) -> None:
        try:
            hook(change, self)
        except Halt:
            raise
        except Exception as error:
            raise Fail(self._job.secrets.describe(error)) from None

    def _key_names(self, table: str) -> list[str]:
        meta = self._store.meta
        if table in meta.job.keys:
            return meta.job.keys[table]
        if table in meta.folder.columns:
            raise UsageError(f'the table {table} has no "key", so its records cannot be named')
        advice = "To make a table, give upsert a key."
        raise UsageError(f"{unknown('table', table, meta.job.keys)} {advice}")

    def _key_values(self, table: str, key: Any) -> tuple[Any, ...]:
        names = self._key_names(table)
        values = key if isinstance(key, tuple) else tuple(listed(key) or [None])
        if len(values) != len(names):
            raise UsageError(f"the key of {table} is {', '.join(names)}, and {key!r} does not fit")
        return values
