"""Missions that other processes leave in the crawl folder, for its owner to queue."""

import os
import time
from pathlib import Path

import msgspec

from rulecrawl.model.errors import StoreError
from rulecrawl.model.mission import Mission

FOLDER = "crawl.added"
# Stands for a committed `is_last` until the pass closes.
_LAST = "last"
_TAKEN = "taken"


class Addition(msgspec.Struct):
    """Start missions that another process has handed to the crawl."""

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


def forget_last(crawl_folder: Path) -> None:
    (crawl_folder / FOLDER / _LAST).unlink(missing_ok=True)


def forget_taken(crawl_folder: Path) -> None:
    forget_last(crawl_folder)
    for path in list((crawl_folder / FOLDER / _TAKEN).glob("*.json")):
        path.unlink()


class Additions:
    """A committed file is set aside for a replay. Tags make a second reading harmless."""

    def __init__(self, crawl_folder: Path) -> None:
        self._folder = crawl_folder / FOLDER
        self._is_first = True
        # Whether each file that is taken, and not yet committed, is the last.
        self._taken: dict[Path, bool] = {}

    def take(self) -> list[Addition]:
        additions = []
        if self._is_first:
            self._is_first = False
            earlier = sorted((self._folder / _TAKEN).glob("*.json"))
            missions = [mission for path in earlier for mission in _read(path).missions]
            additions.append(Addition(missions, (self._folder / _LAST).exists()))
        for path in sorted(set(self._folder.glob("*.json")) - self._taken.keys()):
            additions.append(addition := _read(path))
            self._taken[path] = addition.is_last
        return [one for one in additions if one.missions or one.is_last]

    def committed(self) -> None:
        while self._taken:
            path, is_last = self._taken.popitem()
            if is_last:
                (self._folder / _LAST).touch()
            (self._folder / _TAKEN).mkdir(exist_ok=True)
            path.rename(self._folder / _TAKEN / path.name)


def _read(path: Path) -> Addition:
    return msgspec.json.decode(path.read_bytes(), type=Addition)
