"""This module defines the pagination kind `next`."""

import re

from rulecrawl.job.access import AccessPolicy
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import literal
from rulecrawl.job.spec import PaginateSpec, SelectorSpec, listed
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Problem
from rulecrawl.rules.links.follow import href_of
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.pagination.capped import OffsetStep
from rulecrawl.rules.pagination.pagination_kind import PaginationKind, roots
from rulecrawl.rules.parse_context import ParseContext

_LINK = re.compile(r"<([^>]*)>([^<]*)")
_REL_NEXT = re.compile(r"""rel\s*=\s*(?:"[^"]*\bnext\b[^"]*"|'?next\b)""", re.IGNORECASE)


class ByNext(PaginationKind):
    """This kind follows a URL that the page gives in a link, a JSON value or a Link header."""

    page_names_next = True

    def __init__(self, spec: PaginateSpec, page_type: PageType, job: Job, place: str) -> None:
        super().__init__(spec, page_type, job, place)
        assert spec.next is not None
        self._next = self.compiled(spec.next, "next")
        self._reads_link_header = any(
            isinstance(one, SelectorSpec) and str(one.header).lower() == "link" and not one.then
            for one in listed(spec.next)
        )

    def following(self, page: ParseContext, step: OffsetStep | None) -> list[Mission]:
        mission, url = page.lease.mission, self._next_url(page)
        if url is None:
            return []
        headers = {k: v for k, v in mission.headers.items() if k.lower() != "content-type"}
        headers = AccessPolicy.headers_for_hop(headers, url, mission.url)
        url = literal(url) if mission.references else url
        return [Mission(url, headers=headers, carry=mission.carry, references=mission.references)]

    def _next_url(self, page: ParseContext) -> str | None:
        for match in self._next.items(roots(page, self.page_type), page)[0]:
            href = href_of(match, xml=self.page_type.read_as == "xml")
            if href and self._reads_link_header and "<" in href:
                href = next((m[1] for m in _LINK.finditer(href) if _REL_NEXT.search(m[2])), None)
            if href and not href.strip().startswith("#"):
                try:
                    return urls.resolve(href, page.base, page.link_encoding)
                except ValueError as error:
                    page.note(Problem.UNCONVERTED, "paginate.next", f"{href[:100]!r}: {error}")
        return None
