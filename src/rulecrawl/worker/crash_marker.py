"""Notes which pages are being parsed, in a way that outlives a crash and costs no system call."""

import mmap
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from zlib import crc32

from rulecrawl.model.errors import StoreError
from rulecrawl.model.outcome import Lease

SLOTS = 1024


class CrashMarker:
    """A slot in a mapped file for each page that the owner's own worker is parsing.

    If a page kills the process, the next run finds its mark and reads it in a child process.
    Without `marks`, nothing outlives the process.
    """

    def __init__(self, marks: memoryview | None = None, left_behind: Collection[int] = ()) -> None:
        self._marks = memoryview(bytearray(SLOTS * 4)).cast("I") if marks is None else marks
        self._left_behind = left_behind

    @property
    def has_suspects(self) -> bool:
        """Whether the run before ended while it parsed. It may simply have been killed."""
        return bool(self._left_behind)

    def suspects(self, lease: Lease) -> bool:
        return _mark_of(lease) in self._left_behind

    def begin(self, lease: Lease) -> None:
        self._marks[lease.token % SLOTS] = _mark_of(lease)

    def end(self, lease: Lease) -> None:
        self._marks[lease.token % SLOTS] = 0


def _mark_of(lease: Lease) -> int:
    return crc32((lease.mission.tag or "").encode()) | 1


@contextmanager
def crash_marker_in(folder: Path) -> Iterator[CrashMarker]:
    path, size = folder / "crawl.parsing", SLOTS * 4
    try:
        before = path.read_bytes()[:size] if path.exists() else b""
        path.write_bytes(bytes(size))
        with path.open("r+b") as file:
            shared = mmap.mmap(file.fileno(), size)
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror}") from None
    with shared, memoryview(shared) as raw, raw.cast("I") as marks:
        yield CrashMarker(marks, set(memoryview(before.ljust(size, b"\0")).cast("I")) - {0})
    path.unlink()
