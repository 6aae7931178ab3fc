"""This module compiles all the rules of a job."""

from collections.abc import Collection
from importlib.util import find_spec

from rulecrawl.document.html.markup import check_css
from rulecrawl.job.job import Job, mistakes_in
from rulecrawl.job.roles import roles_of
from rulecrawl.job.scope import url_matches
from rulecrawl.job.spec import PageSpec
from rulecrawl.model.errors import JobError, needs_extra, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.rules.links.follow import with_page_and_tag
from rulecrawl.rules.login_rules import Login
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination.paginator import Paginator
from rulecrawl.rules.row_rules import TableSpec


class Rules:
    """This class holds a job's compiled page types, paginators, login and output tables.

    Building it raises JobError for a mistake in the rules, before any page is fetched. `handled`
    names the page types that have Python handlers.
    """

    def __init__(self, job: Job, handled: Collection[str] = ()) -> None:
        self._job = job
        self.handled = set(handled)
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
            self.roles = roles_of(job.pages, handled)
            self.first = next(iter(self.types))
            self._matching = [page for page in self.types.values() if page.match]
            self.paginators = {
                name: Paginator(spec.paginate, self.types[name], job)
                for name, spec in specs.items()
                if spec.paginate
            }
            for start in job.starts:
                paginator = self.paginators.get(start.page or "")
                if paginator and start.first and start.first.kind == "page":
                    paginator.check_start(start.first)
            _check_rendering(self.types.values())
            self.login = Login(job.spec.login, job) if job.spec.login else None
            self.tables = _merge_tables(self.types.values())

    @property
    def columns(self) -> dict[str, list[str]]:
        return {name: table.columns for name, table in self.tables.items()}

    def route(self, url: str, default: str) -> str:
        for page in self._matching:
            if url_matches(page.match, url):
                return page.name
        return default

    def start(self, mission: Mission) -> Mission:
        """A start mission with its page type and tag. Its URL is already resolved."""
        if mission.kind == "sitemap":
            return with_page_and_tag(mission, self._job, mission.page)
        name = mission.page or self.first
        if name not in self.types:
            raise JobError("", unknown("page type", name, self.types))
        return with_page_and_tag(mission, self._job, name)

    def key_of(self, table: str) -> list[str]:
        return self.tables[table].key if table in self.tables else []


def _check_rendering(types: Collection[PageType]) -> None:
    for page in (page for page in types if page.spec.render):
        place = f"pages.{page.name}.render"
        if page.format != "html":
            raise JobError(place, "only HTML pages can be rendered")
        for key in ("wait_for", "click"):
            try:
                check_css(getattr(page.spec.render, key, None) or "html")
            except ValueError as error:
                raise JobError(f"{place}.{key}", str(error)) from None
        if find_spec("playwright") is None:
            raise JobError(place, needs_extra("render"))


def _merge_tables(types: Collection[PageType]) -> dict[str, TableSpec]:
    tables: dict[str, TableSpec] = {}
    for page in types:
        for table in page.tables:
            first = tables.setdefault(table.name, table)
            if first.key and table.key and first.key != table.key:
                problem = f'the table "{table.name}" has another key at {first.place}'
                raise JobError(f"{table.place}.key", problem)
            columns = list(dict.fromkeys(first.columns + table.columns))
            agreed = {
                name: kind
                for name, kind in {**first.types, **table.types}.items()
                if all(name not in t.columns or t.types.get(name) == kind for t in (first, table))
            }
            key = first.key or table.key
            tables[table.name] = first._replace(columns=columns, key=key, types=agreed)
    return tables
