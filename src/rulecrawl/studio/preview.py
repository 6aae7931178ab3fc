"""This module applies one page type to its sample page, with the code that a crawl uses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from rulecrawl.infer.api import Sample, needs_rendering
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import map_text
from rulecrawl.job.spec import Fields, FieldSpec, listed
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import ControlException, Problem
from rulecrawl.rules.explain import explain
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.parse_context import Columns, ParseContext
from rulecrawl.rules.ruleset import Rules
from rulecrawl.studio.refusals import Refused
from rulecrawl.studio.sample_pages import SampleCache, SamplePage

SHOWN_ROWS = 100


@dataclass
class Preview:
    """A preview is what one page type read from its sample page: rows, links and the next page."""

    name: str
    sample_page: SamplePage
    parse_context: ParseContext
    frames: list[Columns]
    missions: list[Mission]
    next_page: Mission | None = None
    # How many links a crawl would skip as out of scope.
    outside: int = 0
    # Why the page type could not read the page at all.
    failure: str | None = None


class Previewer:
    """This finds a sample page for each page type of one job, and runs the rules on it.

    It owns the compiled rules, and `Workbench` and `Editor` call it. It writes nothing to the crawl
    folder. `links` says which link to take as the sample of a page type, by position.
    """

    def __init__(
        self, job: Job, sample_cache: SampleCache, links: dict[str, int], offline: bool
    ) -> None:
        self.job = job
        self.rules = Rules(job, job.handled_elsewhere())
        self._sample_cache = sample_cache
        self._links = links
        self._offline = offline
        # By page type: what the pages that lead to its sample put in the same record.
        self._earlier: dict[str, dict[str, Any]] = {}

    def preview(self, name: str) -> Preview:
        return self._read(name, *self._reach(name))

    def sample_page(self, name: str) -> SamplePage:
        return self._sample_cache.of(self.job, name, *self._reach(name), offline=self._offline)

    def known(self, name: str) -> dict[str, Any]:
        """The values that the sample's record has before its own page is read."""
        carry = self._reach(name)[0].carry
        return self._earlier.get(name, {}) | carry

    def next_sample(self, name: str) -> Sample | None:
        mission = self.preview(name).next_page
        if mission is None or not self._is_in_scope(mission):
            return None
        return self._sample_cache.of(self.job, name, mission, None).sample

    def _is_in_scope(self, mission: Mission) -> bool:
        return not self.job.access.scope.refusal(mission.url, urls.host(mission.url))

    def _reach(self, name: str) -> tuple[Mission, Any]:
        """Walks from the start pages, one sample of each page type, until it reaches this one."""
        job = self.job
        pending: dict[str, tuple[Mission, Any]] = {}
        for start in job.starts:
            if isinstance(start.first, Mission) and start.first.kind == "page":
                mission = self.rules.start(start.first)
                job.access.name(urls.origin(mission.url))
                pending.setdefault(mission.page or "", (mission, msgspec.to_builtins(start.spec)))
        seen: set[str] = set()
        while waiting := [page for page in pending if page in job.pages and page not in seen]:
            if name in waiting:
                return pending[name]
            seen.add(page := waiting[0])
            preview = self._read(page, *pending[page])
            for linked in {mission.page or "" for mission in preview.missions} - pending.keys():
                choices = [mission for mission in preview.missions if mission.page == linked]
                pending[linked] = choices[self._links.get(linked, 0) % len(choices)], None
                self._earlier[linked] = self._row_behind(pending[linked][0], preview)
        raise Refused("no_sample", f"No link on the sample pages leads to a {name} page.", name)

    def _row_behind(self, link: Mission, preview: Preview) -> dict[str, Any]:
        """The row that a key merges with those of the page that it links to."""
        ours, theirs = self.rules.types[preview.name], self.rules.types.get(link.page or "")
        key = listed(ours.spec.key)
        is_shared = theirs and (ours.table, key) == (theirs.table, listed(theirs.spec.key))
        values = self._values(preview) if key and is_shared else {}
        for cells in zip(*values.values(), strict=False):
            row = dict(zip(values, cells, strict=True))
            if all(row.get(name) == link.carry.get(name) for name in key):
                return row
        return {}

    def _values(self, preview: Preview) -> dict[str, list[Any]]:
        own = {
            name: [value for frame in preview.frames for value in frame.get(name, ())]
            for name in self.rules.types[preview.name].columns
        }
        earlier = self._earlier.get(preview.name, {})
        count = max([bool(earlier), *map(len, own.values())])
        filled = {name: column for name, column in own.items() if column or name not in earlier}
        return {name: [value] * count for name, value in earlier.items()} | filled

    def _read(self, name: str, mission: Mission, written: Any) -> Preview:
        job, page_type, links = self.job, self.rules.types[name], Links({}, 0)
        sample_page = self._sample_cache.of(job, name, mission, written, offline=self._offline)
        if written is not None:
            job.access.scope.widen(urls.host(sample_page.response.url))
        document, mask = sample_page.sample.document, job.secrets.mask_url
        parse_context = ParseContext(Lease(0, mission), sample_page.response, document, mask)
        parse_context.job_encoding, parse_context.steps = job.encoding, []
        try:
            page_type.open(parse_context)
            if page_type.read_as == sample_page.sample.read_as == "xml":
                # XML is parsed anew each time, and clicks refer to the sample's own tree.
                parse_context.root = sample_page.sample.root
            frames = page_type.read(parse_context, links)
            paginator = self.rules.paginators.get(name)
            following = (
                paginator.turn(parse_context, frames, links, []).following if paginator else []
            )
        except (ControlException, DocumentError) as error:
            return Preview(name, sample_page, parse_context, [], [], failure=str(error) or "expect")
        found = links.missions.values()
        missions = list(filter(self._is_in_scope, found))
        next_page, outside = next(iter(following), None), len(found) - len(missions)
        frames = map_text(frames, job.secrets.shown)
        return Preview(name, sample_page, parse_context, frames, missions, next_page, outside)

    def described(self, preview: Preview) -> dict[str, Any]:
        page_type, parse_context = self.rules.types[preview.name], preview.parse_context
        spec, sample_page = page_type.spec, preview.sample_page
        values = self._values(preview)
        own = dict(_fields(spec.fields))
        steps = {step.rule: step for step in parse_context.steps or ()}
        # A page type with no table has its keys where its columns are carried to.
        keyed = [preview.name] if page_type.table else {link.page for link in preview.missions}
        keys = [
            key
            for name, page in self.job.pages.items()
            if name in keyed
            for key in listed(page.key)
        ]
        columns = []
        for name, column in values.items():
            rule = own.get(name)
            options = rule if isinstance(rule, FieldSpec) else FieldSpec()
            step = steps.get(name) if rule is not None else None
            every = options.many or options.join is not None
            lit = sample_page.view.lit(step, parse_context, every=every) if step else []
            columns.append(
                {
                    "name": name,
                    "carried": rule is None,
                    "type": options.type,
                    "download": options.download,
                    "key": name in keys,
                    "filled": sum(value not in (None, "", []) for value in column),
                    "lit": lit,
                    "pictures": bool(lit) and sample_page.view.is_picture(lit[0]),
                }
            )
        shown = (column[:SHOWN_ROWS] for column in values.values())
        missed = [
            note for note in parse_context.notes.values() if note.problem is Problem.EMPTY_RULE
        ]
        return {
            "sample": sample_page.id,
            "url": self.job.secrets.mask(sample_page.response.url),
            "format": sample_page.sample.format,
            "render": bool(spec.render),
            "columns": columns,
            "rows": list(zip(*shown, strict=False)),
            "count": max(map(len, values.values()), default=0),
            "paginates": spec.paginate is not None,
            "next": preview.next_page and preview.next_page.url,
            "follows": bool(spec.follow),
            "links": len(preview.missions),
            "outside": preview.outside,
            "needs_rendering": not (spec.render or columns) and needs_rendering(sample_page.sample),
            "failure": preview.failure,
            "notes": [note for note in parse_context.notes.values() if note not in missed],
            "hints": _hints(parse_context) if missed else [],
        }


def _hints(parse_context: ParseContext) -> list[str]:
    parse_context.steps = [step for step in parse_context.steps or () if not any(step.values)]
    return [f"{found.rule}: {hint}" for found in explain(parse_context) for hint in found.hints]


def _fields(fields: Fields) -> Iterator[tuple[str, Any]]:
    for name, rule in as_field_map(fields, "fields").items():
        if isinstance(rule, FieldSpec) and rule.flatten and rule.fields:
            yield from _fields(rule.fields)
        else:
            yield name, rule
