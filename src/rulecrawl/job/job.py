"""A validated job, with everything that can be known before a request."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any, Final

import msgspec

from rulecrawl.job.access import AccessPolicy
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job_file import read_data
from rulecrawl.job.request_specs import MissionTemplate
from rulecrawl.job.scope import Scope
from rulecrawl.job.secrets import Secrets
from rulecrawl.job.settings import Settings
from rulecrawl.job.spec import FieldSpec, FollowSpec, JobSpec, PageSpec, listed, placed
from rulecrawl.job.starts import Start
from rulecrawl.job.templates import Names, names_in
from rulecrawl.job.validation import validate
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.mission import Mission

_REFERENCE_IN_HOST = re.compile(r"(?:[a-zA-Z]+://(?:[^/?@]*@)?[^/?@]*)?\$\{\w+\}[^/?@]*(?:[/?]|$)")
_AGE = re.compile(r"(\d+(?:\.\d+)?) *([smhdw])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}


@contextmanager
def mistakes_in(path: Path | None) -> Iterator[None]:
    """Name the file in any JobError."""
    try:
        yield
    except JobError as error:
        error.file = error.file or str(path or "")
        raise


def default_folder(path: Path, name: str | None) -> Path:
    if name and re.search(r"[/\\\0]", name):
        raise JobError("name", "it names the crawl folder, so it cannot contain a slash")
    return path.parent / f"{name or path.stem}.crawl"


def folder_of(path: Path) -> Path:
    """A job's crawl folder, even if the job has mistakes or lacks a variable."""
    with mistakes_in(path):
        data = read_data(path)
        name = data.get("name") if isinstance(data, dict) else None
        return default_folder(path, name if isinstance(name, str) else None)


class Job:
    """A job file or a Crawler's keys, checked and ready to run. Nearly everything reads it.

    It is frozen once made. All that a run learns about hosts, credentials and secrets is in
    `access`. Giving `secrets` shares another job's.
    """

    def __init__(
        self,
        data: Any,
        path: Path | None = None,
        variables: Mapping[str, Any] | None = None,
        environment: Mapping[str, str] = os.environ,
        secrets: Secrets | None = None,
    ) -> None:
        spec = validate(data, JobSpec)
        self.spec: Final = spec
        self.path: Final = path
        self.folder: Final = default_folder(path, spec.name) if path else None
        self.home: Final = path.parent if path else Path()
        self.pages: Final = {name: page or PageSpec() for name, page in spec.pages.items()}
        if path and not self.pages and not spec.handlers:
            raise JobError("pages", "give at least one page type")
        if spec.files and spec.files.startswith("~"):
            raise JobError("files", 'this would make a folder named "~". Write the full path.')

        # Only a job file can read the environment.
        secrets = secrets or Secrets(reads_environment=path is not None, environment=environment)
        self.secrets: Final = secrets
        self.overrides: Final = dict(variables or {})
        self.vars: Final = _override(spec.vars, variables or {})
        from_login = as_field_map(spec.login.fields, "login.fields") if spec.login else {}
        if from_login:
            secrets.expect_placeholders()
        self.names: Final = Names(self.vars, secrets, (), variables or (), list(from_login))
        self.settings: Final = Settings(spec.fetch, self.names, self.home)
        self.encoding: Final = self.settings.encoding
        self.access: Final = AccessPolicy(Scope(spec.scope), secrets)

        # For page types that are not always fetched again: how old a page may be, in seconds.
        self.max_ages: Final = {
            name: _age(page.revisit, f"pages.{name}.revisit")
            for name, page in self.pages.items()
            if page.revisit != "always"
        }
        self.paged: Final = self._paged_names()
        starts = placed(spec.start, "start")
        self.starts: Final = [Start(start, self, place) for start, place in starts]

    def __setattr__(self, name: str, value: object) -> None:
        if hasattr(self, name):
            raise AttributeError(f"a job is frozen, so its {name} cannot be changed")
        super().__setattr__(name, value)

    @classmethod
    def load(cls, path: Path, variables: Mapping[str, Any] | None = None) -> "Job":
        with mistakes_in(path):
            return cls(read_data(path), path, variables)

    def mission_template(self, spec: Any, names: Names, place: str) -> MissionTemplate:
        """Compile a mission, and take its origin as one that the job names."""
        template = MissionTemplate(spec, names, self.paged, place)
        if template.url and template.url.references:
            written = template.url.text(dict.fromkeys(template.url.names, "x"))
            if _REFERENCE_IN_HOST.match(written):
                problem = "a host cannot be a secret, as every link repeats it. Use vars and --var."
                raise JobError(place, problem)
        if written_origin := template.written_origin():
            self.access.name(*written_origin)
        return template

    def concealed(self, mission: Mission) -> Mission:
        """The mission as it may be stored, with a reference wherever it repeats a secret."""
        if not self.secrets.is_used:
            return mission
        is_named = self.access.is_named(urls.origin(mission.url))
        return self.secrets.conceal(mission, is_named=is_named)

    def archives(self, page_name: str | None) -> bool:
        """A page that is not due is read from the archive, so such types always keep one."""
        return self.spec.archive or page_name in self.max_ages

    def page_names_used(self) -> Iterator[tuple[str, str]]:
        for start in self.starts:
            if start.spec.page:
                yield start.spec.page, f"{start.place}.page"
        for _, follow, place in self._follows():
            if follow.page:
                yield follow.page, f"{place}.page"

    def handled_elsewhere(self) -> list[str]:
        """Page types that the handlers file may define, for when that file is not run."""
        return [name for name, _ in self.page_names_used()] if self.spec.handlers else []

    def names_used_by(self, page_name: str | None) -> set[str]:
        """The names that a page type's templates mention, or that it carries on."""
        page = self.pages.get(page_name or "", PageSpec())
        carried = (listed(f.carry) for source, f, _ in self._follows() if source == page_name)
        return names_in([page.fields, page.follow]).union(*carried)

    def carried_into(self, page_name: str) -> list[str]:
        """The names that links may carry to pages of this type, which become columns there."""
        has_match = bool(self.pages.get(page_name, PageSpec()).match)
        names = [
            name
            for source, follow, _ in self._follows()
            if follow.page == page_name or (not follow.page and (has_match or source == page_name))
            for name in listed(follow.carry)
        ]
        return [name for name in dict.fromkeys(names) if name in self._carriable]

    def started_with(self, page_name: str) -> list[str]:
        """The `for` values that this type's templates may use. They are no columns."""
        return [
            name for start in self.starts if start.page == page_name for name in start.passed_on
        ]

    @cached_property
    def _carriable(self) -> set[str]:
        names = {name for start in self.starts for name in start.passed_on}
        pending = [page.fields for page in self.pages.values()]
        while pending:
            fields = as_field_map(pending.pop(), "fields")
            names.update(fields)
            pending += [f.fields for f in fields.values() if isinstance(f, FieldSpec) and f.fields]
        return names

    def _follows(self) -> Iterator[tuple[str, FollowSpec, str]]:
        for name, page in self.pages.items():
            for follow, place in placed(page.follow, f"pages.{name}.follow"):
                if isinstance(follow, FollowSpec):
                    yield name, follow, place

    def _paged_names(self) -> dict[str, Any]:
        """What pagination changes, with its first value for a template that mentions it."""
        names: dict[str, Any] = {}
        for paginate in filter(None, (page.paginate for page in self.pages.values())):
            for name, first in ((paginate.offset, 0), (paginate.number, 1), (paginate.cursor, "")):
                if name:
                    names[name] = self.vars.get(name, first)
        return names


def _override(defaults: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    values = dict(defaults)
    for name, value in given.items():
        if name not in defaults:
            raise JobError("vars", unknown("variable", name, defaults))
        if isinstance(value, str) and isinstance(defaults[name], (int, float)):
            # A number in a JSON body must stay one when the command line overrides it.
            try:
                value = msgspec.json.decode(value, type=int | float | bool)
            except msgspec.DecodeError:
                value = str(value)
        values[name] = value
    return values


def _age(revisit: str, place: str) -> float:
    if revisit == "never":
        return float("inf")
    match = _AGE.fullmatch(revisit)
    if match is None:
        raise JobError(place, "expected always, never, or an age such as 30m, 12h, 7d or 2w")
    return float(match[1]) * _SECONDS[match[2]]
