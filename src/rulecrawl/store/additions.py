"""Missions that other processes leave in the crawl folder, for its owner to queue."""

import os
import time
from pathlib import Path

import msgspec

from rulecrawl.model.errors import StoreError
from rulecrawl.model.mission import Mission

FOLDER = "crawl.added"


class Addition(msgspec.Struct):
    missions: list[Mission]
    # No more will come, so a crawl that is kept open may finish.
    is_last: bool = False


def leave(crawl_folder: Path, addition: Addition) -> None:
    path = crawl_folder / FOLDER / f"{time.time_ns()}-{os.urandom(4).hex()}.partial"
    try:
        crawl_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.parent.mkdir(exist_ok=True)
        with path.open("wb") as file:
            file.write(msgspec.json.encode(addition))
            file.flush()
            os.fsync(file.fileno())
        path.rename(path.with_suffix(".json"))
    except OSError as error:
        raise StoreError(f"{path.parent} cannot be written: {error.strerror}") from None


class Additions:
    """A file goes once its missions are committed. Their tags make a second reading harmless."""

    def __init__(self, crawl_folder: Path) -> None:
        self._folder = crawl_folder / FOLDER
        self._taken: set[Path] = set()

    def take(self) -> list[Addition]:
        new = sorted(set(self._folder.glob("*.json")) - self._taken)
        self._taken.update(new)
        return [msgspec.json.decode(path.read_bytes(), type=Addition) for path in new]

    def committed(self) -> None:
        while self._taken:
            self._taken.pop().unlink()
