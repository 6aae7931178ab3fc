"""Missions as a job writes them: templates for the URL, headers and body."""

import re
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from typing import Any

from rulecrawl.document.html.markup import check_css
from rulecrawl.job.secrets import REFERENCE, literal, restore_references
from rulecrawl.job.spec import FollowSpec, RequestSpec
from rulecrawl.job.spellings import names_a_credential
from rulecrawl.job.templates import Names, Template, escape_in_url, is_raw
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.mission import METHODS, Mission, Paging

# Stands for a paginated value. No escaping changes it.
SLOT = "rulecrawlpageslot"
# The end of a URL's text, from the start of its last parameter or from a slash in its path.
_LEAD = re.compile(r"(?<=[?&])[^?&\0]+\Z|(?<![:/])/(?!/)[^?&\0]*\Z")

Values = Mapping[str, Any]


class MissionTemplate:
    """`paged` has the names that pagination changes, each with its first value."""

    def __init__(
        self, spec: RequestSpec | FollowSpec, names: Names, paged: Values, place: str
    ) -> None:
        self._first_values = {name: paged[name] for name in paged if name not in names.row}
        self._names = names.with_row([*names.row, *self._first_values])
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

        self._form = spec.form
        if spec.form is not None:
            _check_form(spec, place)

        has_body = (spec.data is not None or spec.json is not None) and spec.form is None
        self._method = (spec.method or ("POST" if has_body else "GET")).upper()
        if self._method not in METHODS:
            raise JobError(f"{place}.method", unknown("method", self._method, METHODS))
        used = dict.fromkeys(name for each in self._templates for name in each.names)
        self.names = [name for name in used if name not in self._first_values]
        self.paged_name = next((name for name in used if name in paged), None)
        self._references = any(template.references for template in self._templates)
        if self.url and names.secrets:
            names.secrets.in_urls.update(self.url.references)
        if self._references and names.secrets:
            for name, lead in self._leads(spec):
                names.secrets.stands_after(name, lead)

    def _leads(self, spec: RequestSpec | FollowSpec) -> Iterator[tuple[str, str]]:
        """Each secret with the text that stands before it, by which a link can be known."""
        for template in filter(None, (self.url, self._raw_body)):
            text = template.text(dict.fromkeys(template.names, "\0"), references=True)
            start = "" if template is self.url else "?"
            for match in REFERENCE.finditer(text):
                lead = _LEAD.search(start + REFERENCE.sub("\0", text[: match.start()]))
                if lead and (template is self.url or names_a_credential(match[1])):
                    yield match[1], lead[0]
        for key, value in spec.data.items() if isinstance(spec.data, dict) else ():
            whole = REFERENCE.fullmatch(value) if isinstance(value, str) else None
            if whole and names_a_credential(whole[1]):
                yield whole[1], f"{key}="

    def combinations(self, values: Values) -> Iterator[dict[str, Any]]:
        """A list value gives a mission for each item."""
        choices = [values[name] for name in self.names]
        lists = [choice if isinstance(choice, list) else [choice] for choice in choices]
        return (dict(zip(self.names, chosen, strict=True)) for chosen in product(*lists))

    def mission(self, values: Values, base: str | None, encoding: str) -> Mission:
        """The mission for the `url` template, with no page type yet. Raises ValueError."""

        def filled(values: Values) -> Mission:
            url = urls.resolve(self._href(values, encoding), base, encoding)
            return self.build(url, values, encoding)

        mission = filled(values)
        if name := self.paged_name:
            value = values.get(name, self._first_values.get(name))
            mission.paging = Paging(name=name, value=value, template=filled({**values, name: SLOT}))
        return mission

    def _href(self, values: Values, encoding: str) -> str:
        assert self.url is not None
        escape = partial(escape_in_url, encoding=encoding)
        return self.url.text({**self._first_values, **values}, escape, references=self._references)

    def build(self, url: str, values: Values, encoding: str) -> Mission:
        """The mission for a resolved URL, with no page type yet."""
        references = self._references
        if references:
            url = restore_references(url) if self.url else literal(url)
        mission = Mission(url, self._method, references=references, form=self._form)
        if not self._templates and self._data is None and self._json is None:
            return mission
        values = {**self._first_values, **values}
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
        one, other = self._origin_with("1"), self._origin_with("2")
        # In `https://host{path}` the name holds the whole path.
        return one if one and one == other else self._origin_with("/")

    def _origin_with(self, stand_in: str) -> tuple[str, str] | None:
        try:
            url, login = urls.split_login(self._href(dict.fromkeys(self.names, stand_in), "utf-8"))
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
            self._check_quoted(source, place)
            entries = {key: self._structure(item, f"{place}.{key}") for key, item in source.items()}
            return lambda values: {key: fill(values) for key, fill in entries.items()}
        if isinstance(source, list):
            items = [self._structure(item, f"{place}.{at}") for at, item in enumerate(source)]
            return lambda values: [fill(values) for fill in items]
        return lambda _: source

    def _check_quoted(self, source: dict[str, Any], place: str) -> None:
        """Without quotes, YAML reads `{id}` as a map from id to null."""
        if list(source.values()) != [None] or place.endswith((".data", ".json")):
            return
        [name] = source
        if self._names.knows(name) and name not in self._first_values:
            raise JobError(place, f'put the template in quotes: "{{{name}}}"')


def _check_form(spec: RequestSpec | FollowSpec, place: str) -> None:
    if spec.json is not None or spec.method or isinstance(spec.data, str):
        raise JobError(
            place, 'a form decides how it is sent. Give only "data", as keys and values.'
        )
    try:
        check_css("form" if spec.form == "." else spec.form or "")
    except ValueError as error:
        raise JobError(f"{place}.form", str(error)) from None
