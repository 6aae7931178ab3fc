"""A whole job's rules, compiled."""

from collections.abc import Collection

from rulecrawl.job.job import Job, mistakes_in
from rulecrawl.job.scope import url_matches
from rulecrawl.job.spec import PageSpec
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.rules.links import finished
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.rows import TableSpec


class Rules:
    """`handled` names the page types that have Python handlers."""

    def __init__(self, job: Job, handled: Collection[str] = ()) -> None:
        self._job = job
        with mistakes_in(job.path):
            specs = job.pages | {name: PageSpec() for name in handled if name not in job.pages}
            if not specs:
                raise JobError("pages", "give at least one page type, or a page handler")
            for name, place in job.page_names_used():
                if name not in specs:
                    raise JobError(place, unknown("page type", name, specs))
            self.types = {
                name: PageType(name, spec, job, self.route) for name, spec in specs.items()
            }
            self._matching = [page for page in self.types.values() if page.match]
            self.tables = _merge_tables(self.types.values())

    def route(self, url: str, default: str) -> str:
        for page in self._matching:
            if url_matches(page.match, url):
                return page.name
        return default

    def start(self, mission: Mission) -> Mission:
        """A start mission with its page type and tag. Its URL is already resolved."""
        name = mission.page or next(iter(self.types))
        if name not in self.types:
            raise JobError("", unknown("page type", name, self.types))
        return finished(mission, self._job, name)

    def key_of(self, table: str) -> list[str]:
        return self.tables[table].key if table in self.tables else []


def _merge_tables(types: Collection[PageType]) -> dict[str, TableSpec]:
    tables: dict[str, TableSpec] = {}
    for page in types:
        for table in page.tables:
            first = tables.setdefault(table.name, table)
            if first.key and table.key and first.key != table.key:
                problem = f'the table "{table.name}" has another key at {first.place}'
                raise JobError(f"{table.place}.key", problem)
            columns = list(dict.fromkeys(first.columns + table.columns))
            tables[table.name] = first._replace(columns=columns, key=first.key or table.key)
    return tables
