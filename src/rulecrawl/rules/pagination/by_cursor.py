"""This module defines the pagination kind `cursor`."""

from rulecrawl.job.job import Job
from rulecrawl.job.spec import PaginateSpec
from rulecrawl.model.mission import Mission
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination.capped import OffsetStep
from rulecrawl.rules.pagination.pagination_kind import first_value, request_to_vary
from rulecrawl.rules.pagination.parameter_kinds import ParameterKind
from rulecrawl.rules.parse_context import ParseContext


class ByCursor(ParameterKind):
    """This kind sends back a token that the `from` selector finds on the page."""

    key = "cursor"
    options = frozenset({"from", "in"})
    page_names_next = True
    by_position = True

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job, place: str) -> None:
        super().__init__(spec, page_type, job, place)
        assert spec.from_ is not None
        self._from = self.compiled(spec.from_, "from")

    def following(self, page: ParseContext, step: OffsetStep | None) -> list[Mission]:
        cursor = first_value(self._from, page, self.page_type)
        values = [] if cursor in EMPTY else [cursor]
        return self.with_values(request_to_vary(page, self.name), values, page)
