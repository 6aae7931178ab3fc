"""Whether a listing was read to a clean end, and whether an item could have slipped by. No I/O."""

import re
from collections.abc import Sequence

from rulecrawl.model.holds import FEWEST_RECORDS, Hold
from rulecrawl.model.reasons import End, Reason
from rulecrawl.store.chain_table import Baseline, Chain

_PAGE_WORD = r"(?:page(?:_?(?:no|num|number|index))?|paged|pn|pg|offset|start|skip)"
_PAGE_PART = re.compile(
    rf"""[?&/_,-]?(?<![a-z])"?(?:{_PAGE_WORD}"?[=/:_-]?"?\d+"?|(?:cursor|after)"?[=:][^&,}}]*)
       | (?:(?<=index)|(?<=list))[_-]\d+ | [?&]p=\d+""",
    re.IGNORECASE | re.VERBOSE,
)
_DECORATION = re.compile(r"index|\.s?html?|\W|_")
_NUMBERS = re.compile(r"(?:[?&/_-]p[=/]?)?\d+")
_ENDS_THAT_MAY_BE_USUAL = (
    *(Reason.DEAD, Reason.ROBOTS, Reason.OUT_OF_SCOPE),
    *(Reason.DENIED, Reason.DROPPED, Reason.NOT_HTTP),
)


def listing_name(request: str) -> str:
    """A request without its page number, which the pages of one listing have in common."""
    return _DECORATION.sub("", _PAGE_PART.sub("", request))


def has_page_number(url: str) -> bool:
    return _PAGE_PART.search(url) is not None


def is_page_word(name: str) -> bool:
    return re.fullmatch(f"p|{_PAGE_WORD}", name, re.IGNORECASE) is not None


def without_numbers(request: str) -> str:
    return listing_name(_NUMBERS.sub("", _PAGE_PART.sub("", request)))


def differ_in_numbers(*urls: str) -> bool:
    return len(set(map(without_numbers, urls))) == 1


def flaw_of(
    chain: Chain, sizes: list[int], before: Baseline | None, max_loss: float, *, has_last: bool
) -> Hold | None:
    """Why a chain's end is not clean. `sizes` has the number of items on each of its pages.

    `has_last` says that it has reached the item that was its last before.
    """
    ending = chain.ending
    if ending in (None, Reason.OVER_BUDGET, Reason.NOT_ARCHIVED):
        return Hold.BUDGET
    if ending == End.JOINED:
        return None
    is_shorter = before is not None and len(sizes) < before.pages and chain.items < before.items
    if ending in _ENDS_THAT_MAY_BE_USUAL:
        # Many sites answer 404 past the last page. That is the end if nothing is cut off.
        is_usual = before.ending == ending if before else not chain.is_promised
        has_end = has_last or (before and sizes and sizes[-1] < before.page_size)
        is_grown = has_end and not is_shorter and not chain.is_promised
        if not (is_usual or is_grown) or (is_shorter and not has_end):
            return Hold.CUT_SHORT
    elif ending not in list(End):
        return Hold.FAILED
    if before and is_shorter:
        if not has_last and _breaks_promise(chain, sizes, before):
            return Hold.CUT_SHORT
        lost = before.items - chain.items
        if lost >= FEWEST_RECORDS and lost > max_loss * before.items:
            return Hold.CUT_SHORT
    return None


def _breaks_promise(chain: Chain, sizes: list[int], before: Baseline) -> bool:
    """Whether a full page led to an empty or repeated one, on a site that used to mark its end."""
    if before.ending != End.NO_NEXT or before.end_page is not None:
        return False
    is_repeat = chain.ending in (End.REPEATED_PAGE, End.REPEATED_TOKEN)
    is_full = bool(sizes) and sizes[-1] >= before.page_size
    return is_full and (is_repeat or chain.pages > len(sizes))


def may_have_slipped(before: Sequence[int], pages: Sequence[Sequence[int]]) -> bool:
    """Whether an item that is missing could have crossed a page's edge between two requests.

    That is so unless its old neighbours now stand on one page, and no item was met twice.
    """
    page_of = {item: number for number, items in enumerate(pages) for item in items}
    if len(pages) < 2 or all(item in page_of for item in before):
        return False
    if len(page_of) < sum(len(set(items)) for items in pages):
        return True
    last_page, has_gap = 0, False
    for item in before:
        if item not in page_of:
            has_gap = True
        elif has_gap and page_of[item] != last_page:
            return True
        else:
            last_page, has_gap = page_of[item], False
    # After a last page that is not full, there is no edge.
    sizes = [len(items) for items in pages if items]
    is_at_end = last_page >= len(sizes) - 1 and bool(pages[-1] or sizes[-1:] < sizes[:1])
    return has_gap and not is_at_end
