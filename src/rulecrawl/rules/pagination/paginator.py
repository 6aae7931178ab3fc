"""From one page of a listing to the next, or to the reason that there is none."""

import re
from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.document.html.markup import Element
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import Secrets, literal
from rulecrawl.job.spec import FieldSpec, PaginateSpec, Selectors, SelectorSpec, StartSpec, listed
from rulecrawl.job.templates import as_text
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.headers import without_credentials
from rulecrawl.model.mission import Mission, Paging, default_tag
from rulecrawl.model.outcome import Batch, PageTurn
from rulecrawl.model.reasons import End, Fail, Problem, Reason
from rulecrawl.rules import checksums
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.links import forms
from rulecrawl.rules.links.follow import Links, href_of
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination import parameters
from rulecrawl.rules.pagination.capped import OffsetStep, step_after
from rulecrawl.rules.parse_context import Columns, ParseContext
from rulecrawl.rules.selectors.compiling import compile_selector
from rulecrawl.rules.selectors.selector import Selector, plain

_FORMS = ("next", "offset", "number", "cursor", "form")
_LINK = re.compile(r"<([^>]*)>([^<]*)")
_REL_NEXT = re.compile(r"""rel\s*=\s*(?:"[^"]*\bnext\b[^"]*"|'?next\b)""", re.IGNORECASE)
_FALSE = frozenset({"", "0", "false", "no", "null", "none"})
# Two pages with this many different rows in common are one page, unless their items differ.
_DISTINCTIVE = 3


class Paginator:
    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job) -> None:
        self._place = place = f"pages.{page_type.name}.paginate"
        _check(spec, place)
        self._spec = spec
        self._job = job
        self._type = page_type
        self._name = spec.offset or spec.number or spec.cursor

        def compiled(selector: Selectors | None, key: str) -> Selector | None:
            at = f"{place}.{key}"
            return None if selector is None else compile_selector(selector, page_type.context, at)

        self._next = compiled(spec.next, "next")
        self._from = compiled(spec.from_, "from")
        self._until = compiled(spec.until, "until")
        self._while = compiled(spec.while_, "while")
        self._total = compiled(spec.total, "total")
        self._reads_link_header = any(
            isinstance(one, SelectorSpec) and str(one.header).lower() == "link" and not one.then
            for one in listed(spec.next)
        )
        submission = StartSpec(form=spec.form, data=spec.data)
        self._overrides = job.mission_template(submission, job.names, place)
        # `data` itself says where the number goes, as in `Page$${page}`.
        self._is_in_data = self._name is not None and self._overrides.paged_name == self._name
        fields = as_field_map(page_type.spec.fields, "fields")
        # These differ between two pages that show the very same things.
        self._incidental = {
            name
            for name, field in fields.items()
            if isinstance(field, FieldSpec) and (field.meta or field.header or field.value)
        }

    def check_start(self, mission: Mission) -> None:
        if self._name and not self._spec.form and not mission.form:
            try:
                self._part(mission)
                self._step(mission)
            except ValueError as error:
                raise JobError(self._place, str(error)) from None

    def turn(
        self, page: ParseContext, frames: list[Columns], links: Links, batches: list[Batch]
    ) -> PageTurn:
        """Call this once the page's rows and links have been read."""
        spec, secrets = self._spec, self._job.secrets
        ignored = self._incidental.union(page.lease.mission.carry)
        content = [
            {name: column for name, column in columns.items() if name not in ignored}
            for columns in [*frames, *(columns for _, columns in page.tables)]
        ]
        rows = max(map(_filled_rows, content), default=0)
        found = sorted(set(links.edges))
        items = max(page.items, rows) if self._type.spec.each else max(rows, len(found))
        turn = PageTurn(items, self._read_total(page))
        turn.is_promise = bool(spec.next or spec.cursor or spec.while_)
        turn.sequence = _sequence(
            batches, links.edges, secrets, has_each=bool(self._type.spec.each)
        )
        if rows or found:
            seen = [content, found]
            turn.fingerprint = _digest(secrets.shown(as_text(seen)) if secrets.is_used else seen)
        has_names = found or (batches and batches[0].keys)
        if rows and not has_names and (turn.is_promise or self._type.spec.each):
            ends = [page.nodes[0], page.nodes[-1]] if self._type.spec.each and page.nodes else []
            sums = [checksums.of_item(node, secrets, with_markup=True) for node in ends]
            turn.source = checksums.of_item(sums, secrets)
            turn.is_plain = len(set(turn.sequence)) < _DISTINCTIVE
        try:
            stride = self._stride(page, links)
            if stride and stride.is_stuck:
                turn.items, turn.fingerprint, turn.sequence = 0, "", []
            if stride and not stride.step:
                turn.end = End.REPEATED_PAGE
            elif not (items or found or stride or spec.next or spec.cursor):
                turn.end = End.EMPTY
            elif self._until and self._is_true(self._until, page):
                turn.end = End.UNTIL
            elif self._while and not self._is_true(self._while, page):
                turn.end = End.WHILE
            elif following := self._following(page, stride):
                turn.following = self._numbered(following, page.lease.mission, stride)
                self._add_whole_step(turn, page, stride)
            else:
                turn.end = End.NO_NEXT
        except ValueError as error:
            raise Fail(f"{self._place}: {error}", Reason.BAD_REQUEST) from None
        request = page.lease.original or page.lease.mission
        # A token or a form's state changes from pass to pass, so it cannot name the page.
        turn.by_position = bool(spec.cursor or spec.form) or request.tag != default_tag(request)
        return turn

    def _stride(self, page: ParseContext, links: Links) -> OffsetStep | None:
        """None unless the request asks for a number of items, and the server gives fewer."""
        spec, request = self._spec, self._request(page)
        if not spec.offset or spec.form:
            return None
        if not (
            isinstance(spec.step, str) or parameters.has_value(request, spec.step, spec.offset)
        ):
            return None
        items = page.nodes
        if not self._type.spec.each:
            # The last link may be on every page, so all of them stand in for it.
            found = list(dict.fromkeys(links.edges))
            items = [*found[:-1], found] if found else []
        paging = page.lease.mission.paging or Paging()
        return step_after(items, page.overlap, self._step(request), paging, self._job.secrets)

    def _add_whole_step(
        self, turn: PageTurn, page: ParseContext, stride: OffsetStep | None
    ) -> None:
        """Until the server has answered an odd offset, it may be one that refuses them."""
        current = page.lease.mission
        if stride is None or (current.paging and current.paging.after):
            return
        (odd,) = turn.following
        whole = self._numbered(self._following(page, None)[:1], current, None)[0]
        odd.paging = replace(odd.paging or Paging(), instead=whole)

    def _following(self, page: ParseContext, stride: OffsetStep | None) -> list[Mission]:
        mission = page.lease.mission
        if self._next:
            url = self._next_url(page)
            if url is None:
                return []
            headers = {k: v for k, v in mission.headers.items() if k.lower() != "content-type"}
            if urls.origin(url) != urls.origin(mission.url):
                headers = without_credentials(headers)
            url = literal(url) if mission.references else url
            return [
                Mission(url, headers=headers, carry=mission.carry, references=mission.references)
            ]
        if self._is_in_data:
            number = self._first_number() + self._step(mission) * (mission.position + 1)
            return listed(self._submitted(page, {self._name or "": number}))
        request = self._submitted(page, {}) if self._spec.form else self._request(page)
        if request is None or self._name is None:
            return [request] if request else []
        values: list[Any]
        if self._from:
            values = [value] if (value := self._value(self._from, page)) not in EMPTY else []
        else:
            # A form may come back blank, so the number is the one that was last asked for.
            values = self._numbers(mission if self._spec.form else request, stride)
        part, encoding = self._part(request), page.encoding_for_requests()
        return [parameters.changed(request, self._name, part, value, encoding) for value in values]

    def _request(self, page: ParseContext) -> Mission:
        """The request to vary: as it was written, unless a redirect or a form has completed it."""
        mission, original = page.lease.mission, page.lease.original
        if original is None or original.form:
            return mission
        if original.paging and mission.paging and original.paging.after != mission.paging.after:
            return mission  # The original's odd offset was refused.
        has_it = parameters.locate(original, self._name or "")
        return original if has_it or original.has_body else mission

    def _submitted(self, page: ParseContext, values: dict[str, int]) -> Mission | None:
        form = forms.find_form(self._spec.form or "", page.root)
        if form is None:
            return None
        mission = page.lease.mission
        overrides = self._overrides.build("", values, "utf-8")
        if mission.references and not overrides.references:
            overrides = self._job.secrets.with_references(overrides)
        elif overrides.references:
            mission = self._job.secrets.with_references(mission)
        mission = replace(mission, data=overrides.data, json=None)
        return forms.submit(form, mission, page, press=False)

    def _first_number(self) -> int:
        name = self._name or ""
        return _whole(self._job.paged[name], name)

    def _numbers(self, mission: Mission, stride: OffsetStep | None) -> list[Any]:
        name = self._name or ""
        current = parameters.read(mission, name)
        start = _whole(current, name) if current not in EMPTY else 0 if self._spec.offset else 1
        step, ahead = (stride.step, 1) if stride else (self._step(mission), self._spec.ahead)
        numbers = [start + step * count for count in range(1, ahead + 1)]
        if isinstance(current, str):
            return [str(number).zfill(len(current) * current.startswith("0")) for number in numbers]
        return list(numbers)

    def _step(self, mission: Mission) -> int:
        step = self._spec.step
        if not isinstance(step, str):
            return step or 1
        if parameters.locate(mission, step) is None:
            raise ValueError(f'the mission has no parameter "{step}" to take the step from')
        size = _whole(parameters.read(mission, step), step)
        if size < 1:
            raise ValueError(f'"{step}" is {size}, which is no step forward')
        return size

    def _part(self, mission: Mission) -> parameters.Part:
        found = parameters.locate(mission, self._name or "")
        part = found if found == "template" else self._spec.in_ or found
        if part is None and self._spec.form:
            return "data" if mission.has_body else "query"
        if part is None and mission.has_body:
            raise ValueError(f'the mission has no "{self._name}". Say "in": query, data or json.')
        other_body = {"json": mission.data, "data": mission.json}.get(part or "")
        is_bare_get = mission.method == "GET" and not mission.has_body
        if other_body is not None or (part in ("json", "data") and is_bare_get):
            raise ValueError(f'"in" is {part}, but the mission has no "{part}"')
        return part or "query"

    def _next_url(self, page: ParseContext) -> str | None:
        assert self._next is not None
        for match in self._next.items(self._roots(page), page)[0]:
            href = href_of(match, xml=self._type.read_as == "xml")
            if href and self._reads_link_header and "<" in href:
                href = next((m[1] for m in _LINK.finditer(href) if _REL_NEXT.search(m[2])), None)
            if href and not href.strip().startswith("#"):
                try:
                    return urls.resolve(href, page.base, page.link_encoding)
                except ValueError as error:
                    page.note(Problem.UNCONVERTED, "paginate.next", f"{href[:100]!r}: {error}")
        return None

    def _numbered(
        self, following: list[Mission], current: Mission, stride: OffsetStep | None
    ) -> list[Mission]:
        numbered = []
        for index, mission in enumerate(following, current.position + 1):
            mission = self._job.concealed(mission)
            paging = replace(mission.paging or Paging(), index=index, instead=None)
            if stride:
                paging = replace(paging, after=stride.after, is_stuck=stride.is_stuck)
            mission = replace(mission, page=self._type.name, paging=paging)
            # The same postback may well give a new page, if the server keeps the position.
            numbered.append(replace(mission, tag=None if self._spec.form else default_tag(mission)))
        return numbered

    def _read_total(self, page: ParseContext) -> int | None:
        if self._total is None:
            return None
        from rulecrawl.rules.convert.numbers import to_int

        value = self._value(self._total, page)
        if value in EMPTY:
            page.note(Problem.EMPTY_RULE, "paginate.total")
            return None
        try:
            return min(to_int(value), 1 << 62)
        except ValueError as error:
            page.note(Problem.UNCONVERTED, "paginate.total", f"{value!r}: {error}")
            return None

    def _is_true(self, selector: Selector, page: ParseContext) -> bool:
        match = selector.first(self._roots(page), page)[0]
        if isinstance(match, Element):
            return match.text.strip().lower() != "false"
        return match.strip().lower() not in _FALSE if isinstance(match, str) else bool(match)

    def _value(self, selector: Selector, page: ParseContext) -> Any:
        value = plain(selector.first(self._roots(page), page), selector.gives)[0]
        return None if value is False else value

    def _roots(self, page: ParseContext) -> list[Any]:
        """A sheet's last line stands for its page, as that is where a cursor would be."""
        return (page.root[-1:] or [None]) if self._type.rows_are_lines else [page.root]


def _sequence(
    batches: list[Batch], links: list[str], secrets: Secrets, *, has_each: bool
) -> list[int]:
    """A checksum of each item of a listing: of its key, else of its row, else of its link."""
    if not batches or (links and not has_each and len(batches[0].rows) == 1):
        return checksums.of_encoded(map(str.encode, dict.fromkeys(links)), secrets)
    if keys := batches[0].keys:
        return checksums.of_encoded((str(key).encode() for key in keys), secrets)
    return checksums.of_encoded(batches[0].rows, secrets)


def _filled_rows(columns: dict[str, list[Any]]) -> int:
    if full := next(filter(all, columns.values()), None):
        return len(full)
    rows = zip(*columns.values(), strict=True)
    return sum(any(value not in EMPTY for value in row) for row in rows)


def _digest(content: Any) -> str:
    return blake2b(msgspec.json.encode(content), digest_size=16).hexdigest()


def _whole(value: Any, name: str) -> int:
    try:
        return int(value)
    except (TypeError, ValueError):
        raise ValueError(f'"{name}" is {value!r}, which is no whole number') from None


def _check(spec: PaginateSpec, place: str) -> None:
    given = [form for form in _FORMS if getattr(spec, form) is not None]
    if len(given) != 1 and given not in (["offset", "form"], ["number", "form"]):
        raise JobError(place, f"give one of: {', '.join(_FORMS)}")
    counts = bool(spec.offset or spec.number)
    for is_wrong, problem in (
        (spec.offset and not spec.step, '"offset" needs "step": a number or a parameter\'s name'),
        (spec.step is not None and not counts, '"step" needs "offset" or "number"'),
        (bool(spec.cursor) != (spec.from_ is not None), '"cursor" and "from" go together'),
        (spec.in_ and not (counts or spec.cursor), '"in" needs "offset", "number" or "cursor"'),
        (spec.data and not spec.form, '"data" needs "form"'),
        (spec.ahead > 1 and (spec.form or not counts), '"ahead" needs "offset" or "number"'),
    ):
        if is_wrong:
            raise JobError(place, problem)
