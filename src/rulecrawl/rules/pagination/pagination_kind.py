"""This module says what a pagination kind is. `kind_table` lists the ones that exist."""

from typing import Any, ClassVar

from rulecrawl.job.job import Job
from rulecrawl.job.spec import PaginateSpec, Selectors
from rulecrawl.model.mission import Mission
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination import parameters
from rulecrawl.rules.pagination.capped import OffsetStep
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.compiling import compile_selector
from rulecrawl.rules.selectors.selector import Selector, plain


class PaginationKind:
    """A pagination kind is one way to make the request for a listing's next page.

    `Paginator` makes one for each page type that paginates, and itself decides when the listing
    ends. A kind keeps nothing from page to page: its position travels in the mission. Its methods
    raise ValueError if no request can be made.
    """

    # Which of `step`, `from`, `in`, `data` and `ahead` a job may give with this kind.
    options: ClassVar[frozenset[str]] = frozenset()
    needs_step: ClassVar[bool] = False
    # Whether the page itself says that there is a next one. If so, an empty page is not the end.
    page_names_next: ClassVar[bool] = False
    # Whether requests hold state that changes from pass to pass, and so cannot name their pages.
    by_position: ClassVar[bool] = False
    # Whether the same request may give a new page, as when the server keeps the position.
    repeats_requests: ClassVar[bool] = False

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job, place: str) -> None:
        self.spec = spec
        self.page_type = page_type
        self.job = job
        self.place = place

    def following(self, page: ParseContext, step: OffsetStep | None) -> list[Mission]:
        """Return the requests for the next pages, or none at the end. Every kind overrides this.

        `step` is what `capped_step` gave for this page.
        """
        return [request_to_vary(page, "")]

    def check_start(self, mission: Mission) -> None:
        """Raise ValueError, before the crawl begins, if this start mission cannot be paginated."""

    def capped_step(self, page: ParseContext, links: Links) -> OffsetStep | None:
        """Return a shorter step if the server gave fewer items than the request asked for."""
        return None

    def compiled(self, selector: Selectors, key: str) -> Selector:
        """Compile the selector that the job gives under this key of `paginate`."""
        return compile_selector(selector, self.page_type.context, f"{self.place}.{key}")


def request_to_vary(page: ParseContext, name: str) -> Mission:
    """Return the request as it was written, unless a redirect or a form has completed it."""
    mission, original = page.lease.mission, page.lease.original
    if original is None or original.form:
        return mission
    if original.paging and mission.paging and original.paging.after != mission.paging.after:
        return mission  # The original's odd offset was refused.
    return original if parameters.locate(original, name) or original.has_body else mission


def roots(page: ParseContext, page_type: PageType) -> list[Any]:
    """Return the node that `paginate` selectors read, in a list.

    A sheet's last line stands for its page, as that is where a cursor would be.
    """
    return (page.root[-1:] or [None]) if page_type.rows_are_lines else [page.root]


def first_value(selector: Selector, page: ParseContext, page_type: PageType) -> Any:
    """Return the first value that a `paginate` selector finds. False counts as none."""
    value = plain(selector.first(roots(page, page_type), page), selector.gives)[0]
    return None if value is False else value
