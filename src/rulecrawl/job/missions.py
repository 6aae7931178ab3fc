"""Missions as a job writes them: templates for the URL, headers and body."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

from rulecrawl.job.secrets import literal, restore_references
from rulecrawl.job.spec import FollowSpec, StartSpec
from rulecrawl.job.templates import Names, Template, escape_in_url, is_raw
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.mission import METHODS, Mission

Values = Mapping[str, Any]


class MissionTemplate:
    def __init__(self, spec: StartSpec | FollowSpec, names: Names, place: str) -> None:
        self._names = names
        self._templates: list[Template] = []
        self.url = None if spec.url is None else self._template(spec.url, f"{place}.url")
        self._tag = None if spec.tag is None else self._template(spec.tag, f"{place}.tag")
        self._headers = {
            name: self._template(value, f"{place}.headers.{name}")
            for name, value in spec.headers.items()
        }
        self._raw_body = None
        self._data = None
        if isinstance(spec.data, str) or is_raw(spec.data):
            self._raw_body = self._template(spec.data, f"{place}.data")
        elif spec.data is not None:
            self._data = self._structure(spec.data, f"{place}.data")
        self._json = None if spec.json is None else self._structure(spec.json, f"{place}.json")
        if spec.data is not None and spec.json is not None:
            raise JobError(place, 'a mission has one body: give "data" or "json", not both')

        has_body = spec.data is not None or spec.json is not None
        self._method = (spec.method or ("POST" if has_body else "GET")).upper()
        if self._method not in METHODS:
            raise JobError(f"{place}.method", unknown("method", self._method, METHODS))
        self.names = list(dict.fromkeys(name for each in self._templates for name in each.names))
        self._references = any(template.references for template in self._templates)
        if self.url and names.secrets:
            names.secrets.in_urls.update(self.url.references)

    def combinations(self, values: Values) -> Iterator[dict[str, Any]]:
        """A list value gives a mission for each item."""
        choices = [values[name] for name in self.names]
        lists = [choice if isinstance(choice, list) else [choice] for choice in choices]
        return (dict(zip(self.names, chosen, strict=True)) for chosen in product(*lists))

    def href(self, values: Values, encoding: str) -> str:
        """The `url` template, filled. Raises ValueError."""
        assert self.url is not None
        escape = partial(escape_in_url, encoding=encoding)
        return self.url.text(values, escape, references=self._references)

    def build(self, url: str, values: Values, encoding: str) -> Mission:
        """The mission for a resolved URL, with no page type yet."""
        references = self._references
        if references:
            url = restore_references(url) if self.url else literal(url)
        mission = Mission(url, self._method, references=references)
        if not self._templates and self._data is None and self._json is None:
            return mission
        for name, template in self._headers.items():
            mission.headers[name] = template.text(values, references=references)
        if self._tag:
            mission.tag = self._tag.text(values)
        if self._json:
            mission.json = self._json(values)
        elif self._data:
            mission.data, mission.encoding = self._data(values), encoding
        elif self._raw_body:
            content_type = bodies.raw_content_type(self._raw_body.text(values), mission.headers)
            escape = bodies.escape_for(content_type, encoding)
            mission.encoding = encoding
            mission.data = self._raw_body.text(
                values, lambda value, _: escape(value), references=references
            )
        return mission

    def written_origin(self) -> tuple[str, str] | None:
        """The origin and login, if the job itself spells them out."""
        if self.url is None:
            return None
        spellings = set()
        for stand_in in ("1", "2"):
            try:
                url, login = urls.split_login(
                    self.href(dict.fromkeys(self.names, stand_in), "utf-8")
                )
            except ValueError:
                return self._origin_before_names()
            spellings.add((urls.origin(url), login if self._references else literal(login)))
        return spellings.pop() if len(spellings) == 1 else self._origin_before_names()

    def _origin_before_names(self) -> tuple[str, str] | None:
        """For `https://host{path}`, where the name holds the whole path."""
        try:
            url, login = urls.split_login(self.href(dict.fromkeys(self.names, "/"), "utf-8"))
        except ValueError:
            return None
        return urls.origin(url), login if self._references else literal(login)

    def _template(self, source: Any, place: str) -> Template:
        self._templates.append(Template(source, self._names, place))
        return self._templates[-1]

    def _structure(self, source: Any, place: str) -> Callable[[Values], Any]:
        if isinstance(source, str) or is_raw(source):
            template = self._template(source, place)
            return lambda values: template.value(values, references=self._references)
        if isinstance(source, dict):
            entries = {key: self._structure(item, f"{place}.{key}") for key, item in source.items()}
            return lambda values: {key: fill(values) for key, fill in entries.items()}
        if isinstance(source, list):
            items = [self._structure(item, f"{place}.{at}") for at, item in enumerate(source)]
            return lambda values: [fill(values) for fill in items]
        return lambda _: source
