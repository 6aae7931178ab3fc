"""Notes which pages are being parsed, in a way that outlives a crash and costs no system call."""

import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from rulecrawl.model.errors import StoreError
from rulecrawl.model.outcome import Lease

SLOTS = 1024


class Witness(NamedTuple):
    marks: memoryview
    # The marks that the run before left behind. It may simply have been killed.
    suspects: set[int]


def mark_of(lease: Lease) -> int:
    return crc32((lease.mission.tag or "").encode()) | 1


@contextmanager
def witness_in(folder: Path) -> Iterator[Witness]:
    path, size = folder / "crawl.parsing", SLOTS * 4
    try:
        before = path.read_bytes()[:size] if path.exists() else b""
        path.write_bytes(bytes(size))
        with path.open("r+b") as file:
            shared = mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}") from None
    with shared, memoryview(shared) as raw, raw.cast("I") as marks:
        yield Witness(marks, set(memoryview(before.ljust(size, b"\0")).cast("I")) - {0})
    path.unlink()
