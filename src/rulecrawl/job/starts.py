"""One entry of `start`, and the missions that it stands for."""

import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any, Protocol

import msgspec
from msgspec.structs import replace

from rulecrawl.job.repeats import Listing, Ranges
from rulecrawl.job.request_specs import MissionTemplate
from rulecrawl.job.spec import PageSpec, StartSpec
from rulecrawl.job.templates import Names, names_in
from rulecrawl.model.errors import JobError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Refusal
from rulecrawl.model.reasons import Reason

# A bad line in a list is skipped and counted. If this many are all bad, it is the job that is.
_TRIED = 100


class StartContext(Protocol):
    """What a start needs of the job that it is a part of."""

    @property
    def pages(self) -> dict[str, PageSpec]: ...
    @property
    def names(self) -> Names: ...
    @property
    def paged(self) -> dict[str, Any]: ...
    @property
    def encoding(self) -> str | None: ...
    @property
    def home(self) -> Path: ...
    def names_used_by(self, page_name: str | None) -> set[str]: ...
    def mission_template(self, spec: Any, names: Names, place: str) -> MissionTemplate: ...


class Start:
    """A start mission, repeated for each of its `for` values. They are read as they are needed."""

    def __init__(self, written: str | StartSpec, job: StartContext, place: str) -> None:
        self.spec = spec = StartSpec(written) if isinstance(written, str) else written
        self.place = place
        self._job = job
        if (spec.url is None) == (spec.sitemap is None):
            raise JobError(place, 'give one of "url" and "sitemap"')
        if spec.sitemap is not None and spec.form is not None:
            raise JobError(place, 'a sitemap has no "form"')
        self.page = spec.page or next(iter(job.pages), None)
        of_mission = names_in(replace(spec, for_=None))
        of_page = job.names_used_by(self.page)
        self._repeats = self._read_repeats(of_mission, of_page)
        names = self._repeats.names if self._repeats else []
        # These travel with the mission, for its page type's own templates.
        self.passed_on = [name for name in names if name in of_page]
        request = replace(spec, url=spec.sitemap) if spec.url is None else spec
        self._template = job.mission_template(request, job.names.with_row(names), place)
        self.first = self._first_mission()

    def fingerprint(self) -> Any:
        return self.spec, self._repeats and self._repeats.digest

    def values(self) -> Iterator[dict[str, Any]]:
        return iter(self._repeats or [{}])

    def missions(self) -> Iterator[Mission | Refusal]:
        return map(self.mission, self.values())

    def mission(self, values: dict[str, Any]) -> Mission | Refusal:
        """With no tag yet, and with a page type only if the job gives one."""
        if any(values[name] in (None, "") for name in self._template.names):
            line = f"{self.place}: {msgspec.json.encode(values).decode()}"
            return Refusal(f"- {line}", line, Reason.NO_VALUE)
        encoding = self._job.encoding or "utf-8"
        try:
            mission = self._template.mission(values, None, encoding)
        except ValueError:
            url = self._template.url.text(self._job.paged | values) if self._template.url else ""
            return Refusal(f"- {url}", url, Reason.BAD_URL)
        mission.page = self.spec.page
        if self.spec.sitemap is not None:
            mission.kind = "sitemap"
        if self.passed_on:
            mission.carry = {name: values[name] for name in self.passed_on}
        return mission

    def _first_mission(self) -> Mission | None:
        bad_url = None
        for mission in islice(self.missions(), _TRIED):
            if isinstance(mission, Mission):
                return mission
            if mission.reason is not Reason.NO_VALUE:
                bad_url = bad_url or mission.url
        if bad_url:
            shown = re.sub("//[^/]*@", "//", bad_url)
            raise JobError(self.place, f'"{shown}" is no valid http:// or https:// URL')
        return None

    def _read_repeats(self, of_mission: set[str], of_page: set[str]) -> Ranges | Listing | None:
        spec, place = self.spec.for_, f"{self.place}.for"
        if spec is None:
            return None
        repeats: Ranges | Listing
        if isinstance(spec, dict):
            repeats = Ranges(spec, place)
        else:
            job = self._job
            needed = [n for n in sorted(of_mission) if not (job.names.knows(n) or n in job.paged)]
            repeats = Listing(job.home / spec, sorted(of_mission | of_page), needed, place)
        if of_mission.isdisjoint(repeats.names):
            name = next(iter(repeats.names), "name")
            advice = f'Write "{{{name}}}" in it, just so and inside quotes.'
            raise JobError(place, f"the mission uses none of these values. {advice}")
        return repeats
