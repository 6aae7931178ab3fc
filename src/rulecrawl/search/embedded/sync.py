"""This module keeps a table's index files in step with the store.

`state.json` is written last, and says what the files hold. Applying a change twice is harmless, so
a kill at any point leaves either an index that catches up or one that is seen not to match its
state, and is rebuilt. The caller holds the lock.
"""

import shutil
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import blake2b
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import msgspec
import tantivy

from rulecrawl.model.errors import StoreError
from rulecrawl.search.embedded.documents import DocumentBuilder, record_schema, value_schema
from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.values import exact_term
from rulecrawl.store.results.records import Stored
from rulecrawl.store.store import Store

# Raise it whenever a record would give other documents.
FORMAT = 3
_BATCH = 500
# Large, so that a million records need no merge. Only what is used is allocated.
_HEAP = 400_000_000


class IndexDamaged(StoreError):
    """tantivy could not use its files."""


class _File(NamedTuple):
    size: int
    modified: int
    checksum: int


class SyncState(msgspec.Struct):
    """This is `state.json`: the store's change number that the files hold, and their checksums."""

    signature: str
    change: int
    # Records have changed since the index was built, so it may hold values that none has now.
    has_leftovers: bool
    files: dict[str, _File]


class Indexes(NamedTuple):
    """These are a table's two indexes: of its records, and of the values to suggest."""

    records: tantivy.Index
    values: tantivy.Index


@contextmanager
def tantivy_errors(folder: Path) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # A panic in Rust arrives as a BaseException whose class cannot be imported.
        if isinstance(error, OSError | ValueError) or type(error).__name__ == "PanicException":
            advice = "The crawl is safe: fix the cause and run the same command again."
            raise IndexDamaged(
                f"{folder} cannot hold the search index: {error}. {advice}"
            ) from error
        raise


def name_of(table: str) -> str:
    return blake2b(table.encode(), digest_size=8).hexdigest()


def caught_up(
    folder: Path, store: Store, table: str, layout: SearchLayout, *, afresh: bool = False
) -> tuple[Indexes, SyncState]:
    facts = msgspec.json.encode(
        [FORMAT, tantivy.tantivy.__version__, store.meta.folder.crawl_id, layout]
    )
    signature = blake2b(facts, digest_size=16).hexdigest()
    state = None if afresh else _sound_state(folder, signature, store.records.last_change)
    if state:
        with suppress(IndexDamaged):
            return _update(folder, store, table, layout, state), state
    shutil.rmtree(folder, ignore_errors=True)
    state = SyncState(signature, -1, False, {})
    return _update(folder, store, table, layout, state), state


def _sound_state(folder: Path, signature: str, last_change: int) -> SyncState | None:
    try:
        state = msgspec.json.decode((folder / "state.json").read_bytes(), type=SyncState)
        if state.signature != signature or state.change > last_change:
            return None
        for name, known in state.files.items():
            if _describe(folder / name, known).checksum != known.checksum:
                return None
    except (OSError, ValueError, msgspec.DecodeError):
        return None
    return state


def _update(
    folder: Path, store: Store, table: str, layout: SearchLayout, state: SyncState
) -> Indexes:
    with tantivy_errors(folder):
        indexes = Indexes(
            _open(folder / "records", record_schema(layout)),
            _open(folder / "values", value_schema(layout)),
        )
        if state.change == store.records.last_change:
            return indexes
        since = max(state.change, 0)
        changed = store.records.stored(table, everything=since > 0, since=since)
        if first := next(changed, None):
            _write(indexes, layout, chain([first], changed), replacing=since > 0)
            state.has_leftovers = since > 0
        state.change = store.records.last_change
        _save(folder, state)
        for index in indexes:
            index.reload()
        return indexes


def _open(folder: Path, schema: tantivy.Schema) -> tantivy.Index:
    folder.mkdir(parents=True, exist_ok=True)
    index = tantivy.Index(schema, str(folder))
    index.config_reader("manual")
    return index


def _write(
    indexes: Indexes, layout: SearchLayout, changed: Iterator[Stored], *, replacing: bool
) -> None:
    documents = DocumentBuilder(layout)
    with ExitStack() as stack:
        # One thread each keeps the documents in order, so equal scores come in the store's order.
        records, values = writers = [index.writer(_HEAP, 1) for index in indexes]
        for writer in writers:
            stack.callback(writer.wait_merging_threads)
        while some := list(islice(changed, _BATCH)):
            live = [one for one in some if one.is_live]
            batch = documents.of([one.key for one in live], [one.values for one in live])
            if replacing:
                for one in some:
                    records.delete_documents_by_term("key", exact_term(one.key))
                for key in batch.value_keys:
                    values.delete_documents_by_term("key", key)
            for document in batch.records:
                records.add_json(document)
            for document in batch.values:
                values.add_json(document)
        for writer in writers:
            writer.commit()


def _save(folder: Path, state: SyncState) -> None:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.glob("*/[!.]*")}
    state.files = {name: _describe(path, state.files.get(name)) for name, path in paths.items()}
    partial = folder / "state.partial"
    partial.write_bytes(msgspec.json.encode(state))
    partial.replace(folder / "state.json")


def _describe(path: Path, known: _File | None) -> _File:
    """A file is read only if it has been touched."""
    facts = path.stat()
    if known and known[:2] == (facts.st_size, facts.st_mtime_ns) and path.name != "meta.json":
        return known
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return _File(facts.st_size, facts.st_mtime_ns, checksum)
