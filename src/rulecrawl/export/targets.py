"""Where an export goes. A file is replaced whole or not at all."""

import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from rulecrawl.export import formats
from rulecrawl.model.errors import StoreError, UsageError, unknown
from rulecrawl.store.store import Store

WRITERS = {".jsonl": formats.write_jsonl, ".json": formats.write_json, ".csv": formats.write_csv}


def choose_tables(tables: Collection[str], wanted: str | None) -> list[str]:
    if wanted is not None and wanted not in tables:
        raise UsageError(unknown("table", wanted, tables))
    return list(tables) if wanted is None else [wanted]


class Written(NamedTuple):
    table: str
    place: str
    records: int


class Target:
    """Checked when it is made, so that a mistake shows before the crawl and not after."""

    def __init__(
        self, name: str | os.PathLike[str], table: str | None = None, *, everything: bool = False
    ) -> None:
        self.table = table
        self._everything = everything
        self._path = None if name == "-" else Path(name)
        self.written: list[Written] = []
        self.rejected: list[str] = []
        suffix = self._path.suffix.lower() if self._path else ".jsonl"
        if suffix not in WRITERS:
            raise UsageError(f"{name}: {unknown('file type', suffix, WRITERS)}")
        if self._path and self._path.is_dir():
            raise UsageError(f"{name} is a folder")
        self._write = WRITERS[suffix]

    def exists(self) -> bool:
        return self._path is not None and self._path.exists()

    def write(self, store: Store) -> None:
        tables = choose_tables(store.meta.columns, self.table)
        if self._path and not tables:
            with replacing(self._path) as file:
                self._write(file, [], ())
        for table in tables:
            columns = store.meta.columns[table]
            records = store.records.values(table, everything=self._everything)
            if self._path is None:
                if len(tables) > 1:
                    records = ({"_table": table} | record for record in records)
                self._write(sys.stdout.buffer, columns, records)
                sys.stdout.buffer.flush()
                continue
            path = self._path
            if len(tables) > 1:
                path = path.with_name(f"{path.stem}.{_file_name(table)}{path.suffix}")
            with replacing(path) as file:
                self._write(file, columns, records)
            self.written.append(Written(table, str(path), store.records.counts()[table]))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    real = path.resolve()
    partial = real.with_name(f".{real.name}.{os.getpid()}.partial")
    try:
        real.parent.mkdir(parents=True, exist_ok=True)
        try:
            with partial.open("wb") as file:
                yield file
            if real.exists():
                partial.chmod(real.stat().st_mode)
            partial.replace(real)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        advice = "The crawl is safe: fix the cause and run the same command again."
        raise StoreError(f"{path} cannot be written: {error.strerror}. {advice}") from None


def _file_name(table: str) -> str:
    return re.sub(r"[^\w -]", lambda match: f"%{ord(match[0]):02X}", table)
