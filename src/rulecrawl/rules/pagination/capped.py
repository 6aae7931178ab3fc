"""This module steps through an offset listing whose server gives fewer items than asked for."""

from typing import Any, NamedTuple

from rulecrawl.job.secrets import Secrets
from rulecrawl.model.mission import Paging
from rulecrawl.rules import checksums


class OffsetStep(NamedTuple):
    """An offset step says how far on the next offset lies. Its `size` is 0 at the end.

    `after` and `is_stuck` are for the next page's `Paging`.
    """

    size: int
    after: int
    is_stuck: bool = False


def step_after(
    items: list[Any], overlap: int, limit: int, paging: Paging, secrets: Secrets
) -> OffsetStep | None:
    """Return the step to take after a short page, or None if the usual step is right.

    A short page may be the last, or capped, or thinned out after the limit was applied. Stepping by
    the items received is right for the first two. For a thinned page it brings some items again,
    which the next page leaves out: they are those up to `after`.
    """
    is_capped = paging.after or len(items) < limit
    if not is_capped or not (items or overlap):
        return None
    sums = [checksums.of_item(item, secrets) for item in items]
    if not sums or sums[-1] == paging.after:
        return OffsetStep(0 if paging.is_stuck else limit, paging.after, is_stuck=True)
    # An item that has a twin cannot show where an overlap ends.
    after = sums[-1] if sums.count(sums[-1]) == 1 else 1
    return OffsetStep(min(len(items) + overlap, limit), after)
