"""This module replaces a file whole or not at all.

What a killed export leaves behind, the next one removes.
"""

import os
import shutil
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from rulecrawl.model.errors import StoreError

ADVICE = "The crawl is safe: fix the cause, then write the records with rulecrawl export."
_SCRATCH = ".rulecrawl-{}.partial"
_DAY = 86_400


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """The file is in a scratch folder, where its writer may keep other files too."""
    with write_errors(path):
        if is_special(path):
            raise OSError("it is a pipe or a device")
        real = path.resolve()
        with scratch(real.parent) as folder:
            partial = folder / "file"
            with partial.open("wb") as file:
                yield file
            move_in({partial: real})


def is_special(path: Path) -> bool:
    """Whether it is a pipe or a device. A rename would destroy it, and its reader get nothing."""
    return os.path.exists(path) and not (os.path.isfile(path) or os.path.isdir(path))


def move_in(places: Mapping[Path, Path]) -> None:
    """Renames finished files, so that a power cut leaves the old file or the whole new one."""
    for partial in places:
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
    for partial, place in places.items():
        with suppress(FileNotFoundError):
            partial.chmod(place.stat().st_mode)
        partial.replace(place)
    # The journal must not count as written a file whose new name could still be lost.
    for folder in {place.parent for place in places.values()}:
        # Windows and some network drives cannot do this for a folder.
        with suppress(OSError), ExitStack() as stack:
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            os.fsync(descriptor)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise StoreError(f"{path} cannot be written: {error.strerror or error}. {ADVICE}") from None


@contextmanager
def scratch(parent: Path) -> Iterator[Path]:
    """A private folder, from which a file can be renamed into `parent`."""
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(_SCRATCH.format("*")):
        with suppress(OSError):
            _remove_if_abandoned(other)
    folder = parent / _SCRATCH.format(os.urandom(6).hex())
    folder.mkdir(mode=0o700)
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        # Some network drives have no locks. There, no other export can take this one either.
        with suppress(OSError):
            stack.enter_context(_held(folder, wait=True))
        yield folder


def _remove_if_abandoned(folder: Path) -> None:
    with _held(folder, wait=False):
        # An empty one may have been made an instant ago, and not be held yet.
        is_dead = sys.platform != "win32" and any(folder.iterdir())
        if is_dead or time.time() - folder.stat().st_mtime > _DAY:
            shutil.rmtree(folder)


@contextmanager
def _held(folder: Path, *, wait: bool) -> Iterator[None]:
    """The system lets go when the process dies, however it dies."""
    with ExitStack() as stack:
        if sys.platform != "win32":
            import fcntl

            descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
