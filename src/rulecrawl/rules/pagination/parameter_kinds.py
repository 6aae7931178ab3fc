"""This module holds what is shared by the kinds that change one parameter of the request."""

from typing import Any, ClassVar

from rulecrawl.job.job import Job
from rulecrawl.job.spec import PaginateSpec
from rulecrawl.model.mission import Mission
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination import parameters
from rulecrawl.rules.pagination.capped import OffsetStep
from rulecrawl.rules.pagination.pagination_kind import PaginationKind, request_to_vary
from rulecrawl.rules.parse_context import ParseContext


class ParameterKind(PaginationKind):
    """A parameter kind sends the page's own request again, with one parameter changed."""

    # The key of `paginate` that names the parameter.
    key: ClassVar[str]

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job, place: str) -> None:
        super().__init__(spec, page_type, job, place)
        self.name: str = getattr(spec, self.key)

    def check_start(self, mission: Mission) -> None:
        if not mission.form:
            self.part(mission)

    def with_values(self, request: Mission, values: list[Any], page: ParseContext) -> list[Mission]:
        """Return a copy of the request for each value of the parameter."""
        part, encoding = self.part(request), page.encoding_for_requests()
        return [parameters.changed(request, self.name, part, value, encoding) for value in values]

    def part(self, mission: Mission) -> parameters.Part:
        """Return the part of the request that the parameter goes in."""
        found = parameters.locate(mission, self.name)
        part = found if found == "template" else self.spec.in_ or found
        if part is None:
            return self.default_part(mission)
        other_body = {"json": mission.data, "data": mission.json}.get(part)
        is_bare_get = mission.method == "GET" and not mission.has_body
        if other_body is not None or (part in ("json", "data") and is_bare_get):
            raise ValueError(f'"in" is {part}, but the mission has no "{part}"')
        return part

    def default_part(self, mission: Mission) -> parameters.Part:
        """Return the part for a parameter that the request lacks, when the job has no `in`."""
        if mission.has_body:
            raise ValueError(f'the mission has no "{self.name}". Say "in": query, data or json.')
        return "query"


class CountingKind(ParameterKind):
    """A counting kind adds `step` to a parameter that holds a whole number."""

    options = frozenset({"step", "in", "ahead"})
    # The number of a request that lacks the parameter.
    first: ClassVar[int]

    def check_start(self, mission: Mission) -> None:
        super().check_start(mission)
        if not mission.form:
            self.step_size(mission)

    def following(self, page: ParseContext, step: OffsetStep | None) -> list[Mission]:
        request = request_to_vary(page, self.name)
        return self.with_values(request, self.numbers_after(request, step), page)

    def numbers_after(self, mission: Mission, step: OffsetStep | None) -> list[Any]:
        """Return the next `ahead` numbers, written as the mission writes its own."""
        current = parameters.read(mission, self.name)
        start = self.first if current in EMPTY else whole_number(current, self.name)
        size, ahead = (step.size, 1) if step else (self.step_size(mission), self.spec.ahead)
        numbers = [start + size * count for count in range(1, ahead + 1)]
        if isinstance(current, str):
            return [str(number).zfill(len(current) * current.startswith("0")) for number in numbers]
        return list(numbers)

    def step_size(self, mission: Mission) -> int:
        """Return `step`, which is a number or the name of a parameter that holds one."""
        step = self.spec.step
        if not isinstance(step, str):
            return step or 1
        if parameters.locate(mission, step) is None:
            raise ValueError(f'the mission has no parameter "{step}" to take the step from')
        size = whole_number(parameters.read(mission, step), step)
        if size < 1:
            raise ValueError(f'"{step}" is {size}, which is no step forward')
        return size


def whole_number(value: Any, name: str) -> int:
    try:
        return int(value)
    except (TypeError, ValueError):
        raise ValueError(f'"{name}" is {value!r}, which is no whole number') from None
