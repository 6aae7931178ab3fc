"""This module goes from one page of a listing to the next, or says why there is none."""

from hashlib import blake2b
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.document.html.markup import Element
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import Secrets
from rulecrawl.job.spec import FieldSpec, PaginateSpec
from rulecrawl.job.templates import as_text
from rulecrawl.model.errors import JobError
from rulecrawl.model.mission import Mission, Paging, default_tag
from rulecrawl.model.outcome import Batch, PageTurn
from rulecrawl.model.reasons import End, Fail, Problem, Reason
from rulecrawl.rules import checksums
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination.capped import OffsetStep
from rulecrawl.rules.pagination.kind_table import kind_of
from rulecrawl.rules.pagination.pagination_kind import first_value, roots
from rulecrawl.rules.parse_context import Columns, ParseContext
from rulecrawl.rules.selectors.selector import Selector

_FALSE = frozenset({"", "0", "false", "no", "null", "none"})
# Two pages with this many different rows in common are one page, unless their items differ.
_DISTINCTIVE = 3


class Paginator:
    """A paginator is the compiled `paginate` section of one page type. `Rules` owns it.

    It does what all kinds share: it counts and fingerprints a page's items, tests `until` and
    `while`, and numbers the requests that its `PaginationKind` makes. It keeps nothing from page to
    page. The frontier compares the pages of a chain.
    """

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job) -> None:
        self._place = place = f"pages.{page_type.name}.paginate"
        self._kind = kind = kind_of(spec, place)(spec, page_type, job, place)
        self._spec = spec
        self._job = job
        self._type = page_type
        self._until = None if spec.until is None else kind.compiled(spec.until, "until")
        self._while = None if spec.while_ is None else kind.compiled(spec.while_, "while")
        self._total = None if spec.total is None else kind.compiled(spec.total, "total")
        fields = as_field_map(page_type.spec.fields, "fields")
        # These differ between two pages that show the very same things.
        self._incidental = {
            name
            for name, field in fields.items()
            if isinstance(field, FieldSpec) and (field.meta or field.header or field.value)
        }

    def check_start(self, mission: Mission) -> None:
        """Raise JobError if a start mission cannot be paginated in the way that the job says."""
        try:
            self._kind.check_start(mission)
        except ValueError as error:
            raise JobError(self._place, str(error)) from None

    def turn(
        self, page: ParseContext, frames: list[Columns], links: Links, batches: list[Batch]
    ) -> PageTurn:
        """Return the next requests, or why there are none. Read the rows and links first."""
        spec, kind, secrets = self._spec, self._kind, self._job.secrets
        ignored = self._incidental.union(page.lease.mission.carry)
        content = [
            {name: column for name, column in columns.items() if name not in ignored}
            for columns in [*frames, *(columns for _, columns in page.tables)]
        ]
        rows = max(map(_filled_rows, content), default=0)
        found = sorted(set(links.edges))
        items = max(page.items, rows) if self._type.spec.each else max(rows, len(found))
        turn = PageTurn(items, self._read_total(page))
        turn.is_promise = kind.page_names_next or bool(spec.while_)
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
            step = kind.capped_step(page, links)
            if step and step.is_stuck:
                turn.items, turn.fingerprint, turn.sequence = 0, "", []
            if step and not step.size:
                turn.end = End.REPEATED_PAGE
            elif not (items or found or step or kind.page_names_next):
                turn.end = End.EMPTY
            elif self._until and self._is_true(self._until, page):
                turn.end = End.UNTIL
            elif self._while and not self._is_true(self._while, page):
                turn.end = End.WHILE
            elif following := kind.following(page, step):
                turn.following = self._numbered(following, page.lease.mission, step)
                self._add_whole_step(turn, page, step)
            else:
                turn.end = End.NO_NEXT
        except ValueError as error:
            raise Fail(f"{self._place}: {error}", Reason.BAD_REQUEST) from None
        request = page.lease.original or page.lease.mission
        turn.by_position = kind.by_position or request.tag != default_tag(request)
        return turn

    def _add_whole_step(self, turn: PageTurn, page: ParseContext, step: OffsetStep | None) -> None:
        """Until the server has answered an odd offset, it may be one that refuses them."""
        current = page.lease.mission
        if step is None or (current.paging and current.paging.after):
            return
        (odd,) = turn.following
        whole = self._numbered(self._kind.following(page, None)[:1], current, None)[0]
        odd.paging = replace(odd.paging or Paging(), instead=whole)

    def _numbered(
        self, following: list[Mission], current: Mission, step: OffsetStep | None
    ) -> list[Mission]:
        numbered = []
        for index, mission in enumerate(following, current.position + 1):
            mission = self._job.concealed(mission)
            paging = replace(mission.paging or Paging(), index=index, instead=None)
            if step:
                paging = replace(paging, after=step.after, is_stuck=step.is_stuck)
            mission = replace(mission, page=self._type.name, paging=paging)
            tag = None if self._kind.repeats_requests else default_tag(mission)
            numbered.append(replace(mission, tag=tag))
        return numbered

    def _read_total(self, page: ParseContext) -> int | None:
        if self._total is None:
            return None
        from rulecrawl.rules.convert.numbers import to_int

        value = first_value(self._total, page, self._type)
        if value in EMPTY:
            page.note(Problem.EMPTY_RULE, "paginate.total")
            return None
        try:
            return min(to_int(value), 1 << 62)
        except ValueError as error:
            page.note(Problem.UNCONVERTED, "paginate.total", f"{value!r}: {error}")
            return None

    def _is_true(self, selector: Selector, page: ParseContext) -> bool:
        match = selector.first(roots(page, self._type), page)[0]
        if isinstance(match, Element):
            return match.text.strip().lower() != "false"
        return match.strip().lower() not in _FALSE if isinstance(match, str) else bool(match)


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
