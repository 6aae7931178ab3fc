"""This module guards the jobs folder. Every path that the API touches is made or checked here."""

import json
import re
from collections.abc import Mapping
from hashlib import blake2b
from itertools import count
from pathlib import Path
from typing import Any

from rulecrawl.export.replacing import replacing
from rulecrawl.job.job import Job, folder_of
from rulecrawl.job.job_file import MAX_BYTES, read_data
from rulecrawl.job.spec import JobSpec, StartSpec, placed
from rulecrawl.job.validation import validate
from rulecrawl.model.errors import JobError, UsageError
from rulecrawl.studio.refusals import Refused

_FILE_NAME = re.compile(r"[^./\\:\0][^/\\:\0]{0,200}\.(?:ya?ml|json)", re.IGNORECASE).fullmatch
_LISTINGS = (".csv", ".tsv", ".txt", ".xls", ".xlsx", ".xlsm", ".xlsb", ".ods")
_JOB_KEY = re.compile(rb"""(?:^|[{,])[ \t]*+["']?pages["']?\s*:""", re.MULTILINE)
_START_KEY = re.compile(rb"""(?:^|[{,])[ \t]*+["']?start["']?\s*:""", re.MULTILINE)
_DOLLAR_KEY = re.compile(rb"""\$name["']?\s*:""")


def revision_of(text: str) -> str:
    return blake2b(text.encode(), digest_size=12).hexdigest()


def kind_of(source: bytes) -> str | None:
    """Goes by its look, so that a job with a mistake in it can still be opened."""
    source = source.lstrip(b"\xef\xbb\xbf\xfe\xff").replace(b"\0", b"")
    if _JOB_KEY.search(source) and _START_KEY.search(source):
        return "job"
    return "rules" if _DOLLAR_KEY.search(source) else None


class JobsFolder:
    """This is the folder of job files that the studio serves.

    It owns the reading and saving of those files, for all the rest of the studio. It refuses a path
    that leads outside the folder.
    """

    def __init__(self, root: Path) -> None:
        try:
            root.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise UsageError(f"{root} cannot be the jobs folder: {error.strerror}") from None
        self.root = root.resolve()

    def listing(self) -> list[tuple[Path, str]]:
        """Jobs and `$` rule files, the latest first."""
        found = [(path, kind) for path in self.root.iterdir() if (kind := self._kind(path.name))]
        return sorted(found, key=lambda entry: -entry[0].stat().st_mtime)

    def path(self, name: str, kind: str = "job") -> Path:
        if self._kind(name) != kind:
            raise Refused("no_job", f"The jobs folder has no job called {name}.", name, 404)
        return self.root / name

    def text(self, name: str) -> str:
        source = self.path(name).read_bytes()
        try:
            return source.decode(json.detect_encoding(source)).replace("\r\n", "\n")
        except UnicodeError:
            raise JobError(name, "not UTF-8 text. Save it as UTF-8.") from None

    def save(self, path: Path, text: str) -> None:
        with replacing(self.inside(path)) as file:
            file.write(text.encode())

    def free_path(self, stem: str) -> Path:
        stem = re.sub(r"[^\w]+", "-", stem).strip("-")[:60] or "job"
        stems = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        taken = {path.stem.casefold() for path in self.root.iterdir()}
        return self.root / f"{next(s for s in stems if s.casefold() not in taken)}.yaml"

    def crawl_folder(self, name: str) -> Path:
        folder = self.inside(folder_of(self.path(name)))
        for entry in folder.iterdir() if folder.is_dir() else ():
            self.inside(entry)
        return folder

    def inside(self, path: Path) -> Path:
        """The real path, links followed."""
        if not self._holds(path):
            raise Refused("outside", f"{path.name} is outside the jobs folder.", path.name, 403)
        return path.resolve()

    def rules(self, name: str) -> Any:
        return read_data(self.path(name, "rules"))

    def job(self, data: Any, path: Path, secrets: Mapping[str, str]) -> Job:
        """A job that names no file outside this folder, and sees no environment but `secrets`."""
        spec = validate(data, JobSpec)
        named = {"files": spec.files, "fetch.verify": spec.fetch.verify}
        for start, place in placed(spec.start, "start"):
            if isinstance(start, StartSpec) and isinstance(start.for_, str):
                if not start.for_.lower().endswith(_LISTINGS):
                    raise JobError(f"{place}.for", "in the studio, it is a CSV file or a workbook")
                named[f"{place}.for"] = start.for_
        for place, written in named.items():
            if isinstance(written, str) and not self._holds(self.root / written):
                problem = "the studio uses only files in the jobs folder, and no hidden ones"
                raise JobError(place, problem)
        return Job(data, path, environment=secrets)

    def _holds(self, path: Path) -> bool:
        try:
            parts = path.resolve().relative_to(self.root).parts
        except (ValueError, OSError, RuntimeError):
            return False
        return not any(part.startswith(".") for part in parts[:1])

    def _kind(self, name: str) -> str | None:
        path = self.root / name
        try:
            if not (_FILE_NAME(name) and self._holds(path) and path.is_file()):
                return None
            return kind_of(path.read_bytes()) if path.stat().st_size <= MAX_BYTES else None
        except (OSError, UnicodeError):
            return None
