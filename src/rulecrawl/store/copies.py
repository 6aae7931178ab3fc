"""What earlier requests brought: the archive of responses, and the downloaded files."""

import re
import shutil
import sqlite3
from pathlib import Path
from typing import Any

import msgspec

from rulecrawl.model.mission import file_tag
from rulecrawl.model.outcome import FILE_MARK, PARTIAL_FOLDER, File

DEFAULT_FILES = "files"
_OUR_FILE = re.compile(r"[0-9a-f]{24}\.[a-z0-9]+").fullmatch


class Archive:
    """The latest response to each request, whichever mission made it."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, request: str) -> bytes | None:
        found = self._db.execute("SELECT copy FROM archive WHERE request = ?", (request,))
        return next((copy for (copy,) in found.fetchall()), None)

    def put(self, request: str, copy: bytes) -> None:
        self._db.execute("REPLACE INTO archive VALUES (?, ?)", (request, copy))

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM archive LIMIT 1").fetchall()


class Files:
    """The downloads that are in place, by the tags of their missions."""

    def __init__(self, db: sqlite3.Connection, folder: Path) -> None:
        self._db = db
        self.folder = folder

    def get(self, tag: str) -> File | None:
        """None too if the file has been deleted since."""
        found = self._db.execute("SELECT file FROM files WHERE tag = ?", (tag,)).fetchone()
        file = msgspec.json.decode(found[0], type=File) if found else None
        return file if file and (self.folder / file.name).exists() else None

    def put(self, tag: str, file: File) -> bool:
        """Says whether the URL now has another file than before."""
        before = self.get(tag)
        self._db.execute("REPLACE INTO files VALUES (?, ?)", (tag, msgspec.json.encode(file)))
        return before is None or before.name != file.name

    def resolved(self, value: Any) -> Any:
        """A row with each reference as its file's path, or as its URL while there is no file."""
        if isinstance(value, dict):
            return {name: self.resolved(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.resolved, value))
        if not (isinstance(value, str) and value.startswith(f"{FILE_MARK}http")):
            return value
        file = self.get(file_tag(url := value[1:]))
        return str(self.folder / file.name) if file else url


def discard_files(folder: Path) -> None:
    """Remove what downloads put in the crawl folder, and nothing that the user did."""
    files = folder / DEFAULT_FILES
    shutil.rmtree(files / PARTIAL_FOLDER, ignore_errors=True)
    for path in files.iterdir() if files.is_dir() else ():
        if _OUR_FILE(path.name):
            path.unlink()
