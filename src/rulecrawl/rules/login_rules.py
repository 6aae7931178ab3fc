"""This module compiles a job's `login` section."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

from rulecrawl.document.registry import FORMATS, ReadAs
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job import Job
from rulecrawl.job.spec import LoginSpec, placed
from rulecrawl.job.templates import as_text
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, JobError
from rulecrawl.model.reasons import Fail
from rulecrawl.rules.fields import EMPTY, Field
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector

T = TypeVar("T")

_FORMATS: tuple[ReadAs, ...] = ("html", "json", "xml", "text")


class Login:
    """This class holds the login request, the fields of its reply, and the signs of expiry.

    It sends nothing itself. Its selectors may meet any format, so each is compiled for all the
    formats that it can read.
    """

    def __init__(self, spec: LoginSpec, job: Job) -> None:
        names = replace(job.names, from_login=())
        template = job.mission_template(spec, names, "login")
        try:
            self.mission = template.mission({}, None, job.encoding or "utf-8")
        except ValueError:
            raise JobError("login.url", "it is no valid http:// or https:// URL") from None
        expired = placed(spec.expired, "login.expired")
        self._statuses = {one for one, _ in expired if isinstance(one, int)}
        self._signs = [
            _for_each_format(compile_selector, one, job, place)
            for one, place in expired
            if not isinstance(one, int)
        ]
        self._fields = {
            name: _for_each_format(partial(Field, name), one, job, f"login.fields.{name}")
            for name, one in as_field_map(spec.fields, "login.fields").items()
        }

    @property
    def lasts(self) -> bool:
        """Whether a later run can use the session: it is all in cookies, and its end would show."""
        can_tell = self._statuses or self._signs or self.is_at(self.mission.url, self.mission.url)
        return bool(can_tell) and not self._fields

    def is_at(self, href: str, base: str) -> bool:
        """Whether a link leads to the login form, whatever it adds about where to return."""
        try:
            url = urls.resolve(href, base)
        except ValueError:
            return False
        path, _, query = self.mission.url.partition("?")
        # A form on the home page is no sign, as sites redirect there for many reasons.
        if not self.mission.form or (path == f"{urls.origin(path)}/" and not query):
            return False
        return url.partition("?")[0] == path and query in url

    def has_expired(self, page: ParseContext) -> bool:
        if page.response.status in self._statuses:
            return True
        if not self._signs:
            return False
        form, root = _open(page)
        return any(sign[form].holds([root], page)[0] for sign in self._signs if form in sign)

    def values(self, page: ParseContext) -> dict[str, str]:
        form, root = _open(page)
        values = {}
        for name, fields in self._fields.items():
            value = fields[form].read([root], page)[0] if form in fields else None
            if value in EMPTY:
                raise Fail(f"its reply has no {name}")
            values[name] = as_text(value)
        return values


def _open(page: ParseContext) -> tuple[ReadAs, Any]:
    document = page.document
    try:
        form = FORMATS[document.sniff()]
        if form.rows_are_lines:
            form = FORMATS["text"]
        page.root = document.read(form)
    except DocumentError:
        page.root = ""
        return "text", page.root
    return form.read_as, page.root


def _for_each_format(
    build: Callable[[Any, CompileContext, str], T], spec: Any, job: Job, place: str
) -> dict[ReadAs, T]:
    compiled: dict[ReadAs, T] = {}
    mistakes = []
    # A bare string is CSS or a JSON path. As a regex or XPath it would match by accident.
    for form in _FORMATS[:2] if isinstance(spec, str) else _FORMATS:
        try:
            compiled[form] = build(spec, CompileContext.of_page(form, job.names), place)
        except JobError as error:
            mistakes.append(error)
    if not compiled:
        raise mistakes[0]
    return compiled
