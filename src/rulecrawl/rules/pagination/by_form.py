"""This module defines the pagination kind `form`, alone and with `number` or `offset`."""

from msgspec.structs import replace

from rulecrawl.job.job import Job
from rulecrawl.job.spec import PaginateSpec, StartSpec, listed
from rulecrawl.model.mission import Mission
from rulecrawl.rules.links import forms
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination import parameters
from rulecrawl.rules.pagination.capped import OffsetStep
from rulecrawl.rules.pagination.pagination_kind import PaginationKind
from rulecrawl.rules.pagination.parameter_kinds import CountingKind, whole_number
from rulecrawl.rules.parse_context import ParseContext


class ByForm(PaginationKind):
    """This kind submits a form on the page, as an ASP.NET postback does."""

    options = frozenset({"data"})
    by_position = True
    repeats_requests = True

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job, place: str) -> None:
        super().__init__(spec, page_type, job, place)
        self._form = _PagingForm(spec, job, place)

    def following(self, page: ParseContext, step: OffsetStep | None) -> list[Mission]:
        return listed(self._form.submitted(page, {}))


class _ByCountingForm(CountingKind):
    """This kind submits a form on the page, and counts in one of the form's values."""

    options = frozenset({"step", "in", "data"})
    by_position = True
    repeats_requests = True

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job, place: str) -> None:
        super().__init__(spec, page_type, job, place)
        self._form = _PagingForm(spec, job, place)
        # `data` itself says where the number goes, as in `Page$${page}`.
        self._is_in_data = self._form.overrides.paged_name == self.name

    def check_start(self, mission: Mission) -> None:
        """Accept any start, as the parameter belongs to a form that has not been seen yet."""

    def following(self, page: ParseContext, step: OffsetStep | None) -> list[Mission]:
        mission = page.lease.mission
        if self._is_in_data:
            first = whole_number(self.job.paged[self.name], self.name)
            number = first + self.step_size(mission) * (mission.position + 1)
            return listed(self._form.submitted(page, {self.name: number}))
        request = self._form.submitted(page, {})
        if request is None:
            return []
        # A form may come back blank, so the number is the one that was last asked for.
        return self.with_values(request, self.numbers_after(mission, step), page)

    def default_part(self, mission: Mission) -> parameters.Part:
        return "data" if mission.has_body else "query"


class ByNumberInForm(_ByCountingForm):
    """This kind submits a form with the number of the next page."""

    key = "number"
    first = 1


class ByOffsetInForm(_ByCountingForm):
    """This kind submits a form with the offset of the next item."""

    key = "offset"
    first = 0
    needs_step = True


class _PagingForm:
    """This is the form that `paginate` names, with the `data` that overrides its values."""

    def __init__(self, spec: PaginateSpec, job: Job, place: str) -> None:
        self._selector = spec.form or ""
        self._secrets = job.secrets
        submission = StartSpec(form=spec.form, data=spec.data)
        self.overrides = job.mission_template(submission, job.names, place)

    def submitted(self, page: ParseContext, values: dict[str, int]) -> Mission | None:
        form = forms.find_form(self._selector, page.root)
        if form is None:
            return None
        mission = page.lease.mission
        overrides = self.overrides.build("", values, "utf-8")
        if mission.references and not overrides.references:
            overrides = self._secrets.with_references(overrides)
        elif overrides.references:
            mission = self._secrets.with_references(mission)
        mission = replace(mission, data=overrides.data, json=None)
        return forms.submit(form, mission, page, press=False)
