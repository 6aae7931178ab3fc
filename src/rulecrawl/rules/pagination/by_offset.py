"""This module defines the pagination kind `offset`."""

from rulecrawl.model.mission import Paging
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.pagination import parameters
from rulecrawl.rules.pagination.capped import OffsetStep, step_after
from rulecrawl.rules.pagination.pagination_kind import request_to_vary
from rulecrawl.rules.pagination.parameter_kinds import CountingKind
from rulecrawl.rules.parse_context import ParseContext


class ByOffset(CountingKind):
    """This kind counts items, as in `?offset=20&limit=10`."""

    key = "offset"
    first = 0
    needs_step = True

    def capped_step(self, page: ParseContext, links: Links) -> OffsetStep | None:
        step, request = self.spec.step, request_to_vary(page, self.name)
        if not (isinstance(step, str) or parameters.has_value(request, step, self.name)):
            return None  # The request does not ask for a number of items.
        items = page.nodes
        if not self.page_type.spec.each:
            # The last link may be on every page, so all of them stand in for it.
            found = list(dict.fromkeys(links.edges))
            items = [*found[:-1], found] if found else []
        paging = page.lease.mission.paging or Paging()
        return step_after(items, page.overlap, self.step_size(request), paging, self.job.secrets)
