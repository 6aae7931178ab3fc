"""A validated job, with everything that can be known before a request."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from hashlib import blake2b
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.document.markup import encoding_named
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.missions import MissionTemplate
from rulecrawl.job.reading import read_data
from rulecrawl.job.scope import Scope
from rulecrawl.job.secrets import REFERENCE, Secrets
from rulecrawl.job.spec import FieldSpec, JobSpec, PageSpec, StartSpec, listed, placed
from rulecrawl.job.templates import Names, Template, as_text
from rulecrawl.job.validation import validate
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.model.version import __version__

PROXY_SCHEMES = ("http://", "https://", "socks5://", "socks5h://")

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([KMG])(i?))?B?", re.IGNORECASE)
_REFERENCE_IN_HOST = re.compile(r"(?:[a-zA-Z]+://(?:[^/?@]*@)?[^/?@]*)?\$\{\w+\}[^/?@]*(?:[/?]|$)")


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
    def __init__(
        self, data: Any, path: Path | None = None, variables: Mapping[str, Any] | None = None
    ) -> None:
        self.spec = spec = validate(data, JobSpec)
        self.path = path
        self.folder = default_folder(path, spec.name) if path else None
        self.home = path.parent if path else Path()
        self.pages = {name: page or PageSpec() for name, page in spec.pages.items()}
        if path and not self.pages and not spec.handlers:
            raise JobError("pages", "give at least one page type")

        self.secrets = Secrets()
        self.vars = _override(spec.vars, variables or {})
        # Only a job file can read the environment.
        self.names = Names(self.vars, self.secrets if path else None, verbatim=variables or ())
        self.scope = Scope(spec.scope)
        # Passwords written in URLs, by origin. They are kept out of missions.
        self.logins: dict[str, str] = {}

        self.encoding = _encoding(spec.fetch.encoding)
        self.max_size = _size(spec.fetch.max_size, "fetch.max_size")
        self.headers = self._fetch_headers()
        self.user_agents = [
            self._setting(agent, place)
            for agent, place in placed(spec.fetch.user_agent, "fetch.user_agent")
        ] or [f"rulecrawl/{__version__}"]
        self.proxies = [
            self._proxy(*proxy) for proxy in placed(spec.fetch.proxies, "fetch.proxies")
        ]
        self.ca_file = self._ca_file()
        self.starts = [
            (mission, place)
            for start, place in placed(spec.start, "start")
            for mission in self._start(start, place)
        ]

    @classmethod
    def load(cls, path: Path, variables: Mapping[str, Any] | None = None) -> "Job":
        with mistakes_in(path):
            return cls(read_data(path), path, variables)

    def fingerprint(self) -> str:
        """Changes with anything that decides which pages are read, and what they give."""
        spec = self.spec
        starts = [mission for mission, _ in self.starts]
        decisive = [starts, spec.pages, spec.scope, spec.max_depth, spec.fetch.encoding]
        return blake2b(msgspec.json.encode(decisive), digest_size=16).hexdigest()

    def name_origin(self, origin: str, login: str) -> None:
        self.scope.name(origin)
        if login:
            self.logins[origin] = login
            self.secrets.hide(REFERENCE.sub("", login.partition(":")[2]))

    def mission_template(self, spec: Any, names: Names, place: str) -> MissionTemplate:
        """Compile a mission, and take its origin as one that the job names."""
        template = MissionTemplate(spec, names, place)
        if template.url and template.url.references:
            written = template.url.text(dict.fromkeys(template.url.names, "x"))
            if _REFERENCE_IN_HOST.match(written):
                problem = "a host cannot be a secret, as every link repeats it. Use vars and --var."
                raise JobError(place, problem)
        if written_origin := template.written_origin():
            self.name_origin(*written_origin)
        return template

    def _start(self, start: str | StartSpec, place: str) -> Iterator[Mission]:
        spec = StartSpec(start) if isinstance(start, str) else start
        if spec.url is None:
            raise JobError(place, "the url is empty")
        template = self.mission_template(spec, self.names, place)
        encoding = self.encoding or "utf-8"
        try:
            url = urls.resolve(template.href({}, encoding), None, encoding)
        except ValueError:
            shown = re.sub("//[^/]*@", "//", as_text(spec.url))
            raise JobError(place, f'"{shown}" is no valid http:// or https:// URL') from None
        yield replace(template.build(url, {}, encoding), page=spec.page)

    def _fetch_headers(self) -> dict[str, str]:
        fetch = self.spec.fetch
        headers = {
            name: self._setting(value, f"fetch.headers.{name}")
            for name, value in fetch.headers.items()
        }
        cookies = fetch.cookies
        if isinstance(cookies, dict):
            cookies = "; ".join(f"{name}={as_text(value)}" for name, value in cookies.items())
        written = [headers.pop(name) for name in list(headers) if name.lower() == "cookie"]
        written += [self._setting(cookies, "fetch.cookies")] if cookies else []
        if written:
            headers["Cookie"] = "; ".join(written)
        return headers

    def _setting(self, value: Any, place: str) -> str:
        """A fetch setting, in the spelling of a mission that has references."""
        text = as_text(value)
        if re.search(r"[\r\n]", text.strip()):
            raise JobError(place, "it must be one line")
        # Pasted headers and cookies often hold JSON, so only a variable's braces are a template.
        known = "|".join(re.escape(f"{{{name}}}") for name in self.vars) or "(?!)"
        text = re.sub(
            rf"({REFERENCE.pattern}|{known})|[{{}}]",
            lambda match: match[1] or match[0] * 2,
            text.strip(),
        )
        return Template(text, self.names, place).text({}, references=True)

    def _proxy(self, value: str, place: str) -> str:
        proxy = self._setting(value, place)
        if not REFERENCE.match(proxy) and not proxy.startswith(PROXY_SCHEMES):
            raise JobError(place, f"a proxy's URL starts with {', '.join(PROXY_SCHEMES)}")
        return proxy

    def _ca_file(self) -> Path | None:
        verify = self.spec.fetch.verify
        if not isinstance(verify, str):
            return None
        if not (self.home / verify).is_file():
            problem = f'expected true, false or a CA file, and there is no file "{verify}"'
            raise JobError("fetch.verify", problem)
        return self.home / verify

    def page_names_used(self) -> Iterator[tuple[str, str]]:
        for mission, place in self.starts:
            if mission.page:
                yield mission.page, f"{place}.page"
        for name, page in self.pages.items():
            for follow, place in placed(page.follow, f"pages.{name}.follow"):
                if not isinstance(follow, str) and follow.page:
                    yield follow.page, f"{place}.page"

    def handled_elsewhere(self) -> list[str]:
        """Page types that the handlers file may define, for when that file is not run."""
        return [name for name, _ in self.page_names_used()] if self.spec.handlers else []

    def carried_into(self, page_name: str) -> list[str]:
        """The names that links may carry to pages of this type."""
        names: list[str] = []
        for source, page in self.pages.items():
            may_match = source == page_name or self.pages.get(page_name, PageSpec()).match
            for follow in listed(page.follow):
                if isinstance(follow, str):
                    continue
                if follow.page == page_name or (follow.page is None and may_match):
                    names += listed(follow.carry)
        return [name for name in dict.fromkeys(names) if name in self._field_names]

    @cached_property
    def _field_names(self) -> set[str]:
        names: set[str] = set()
        pending = [page.fields for page in self.pages.values()]
        while pending:
            fields = as_field_map(pending.pop(), "fields")
            names.update(fields)
            pending += [f.fields for f in fields.values() if isinstance(f, FieldSpec) and f.fields]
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


def _encoding(label: str | None) -> str | None:
    if label is None:
        return None
    encoding = encoding_named(label)
    if encoding is None:
        common = ["utf-8", "gbk", "gb18030", "big5", "shift_jis", "euc-kr", "windows-1252"]
        raise JobError("fetch.encoding", unknown("encoding", label, common))
    return encoding


def _size(size: int | str, place: str) -> int:
    if isinstance(size, int):
        return size
    match = _SIZE.fullmatch(size.strip())
    if match is None:
        raise JobError(place, f'"{size}" is no size. Write a number of bytes, or 64 MiB.')
    power = " KMG".index((match[2] or " ").upper())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)
