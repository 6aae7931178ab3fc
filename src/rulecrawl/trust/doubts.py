"""Whether an answer that says 200 OK is the page that was asked for. No I/O."""

import re
from collections.abc import Collection
from hashlib import blake2b
from typing import Any, NamedTuple

import msgspec

from rulecrawl.job.roles import PageRole
from rulecrawl.model.findings import FEW_LINKS, Findings, Notice, has_words, is_heading
from rulecrawl.model.outcome import Done

# The values that a page gave, by table and field, for each of its first rows.
Said = list[dict[str, Any]]

SAME_PAGE = "several URLs give this same page, on which the rules find nothing"
SAME_VALUES = "pages that differed now give the same values"
SAME_PLACE = "pages that differed now redirect to the same place"
SAME_FILE = "files that differed are now one and the same"

_ID_OR_TIME = re.compile(r"\b(?=[a-f]*\d)[\da-f-]{8,}\b|\d+(?:[:.]\d+){2,}", re.IGNORECASE)


class Expectation(NamedTuple):
    """What a page should have on it, by what it had before and by its place in a chain."""

    values: Said
    links: int = 0
    is_promised: bool = False
    # Past a chain's first page: what its listing's empty last page is known to be like.
    end_pages: Collection[str] | None = None


class Sign(NamedTuple):
    """An answer is doubtful once `quorum` pages, each with another `was`, have its digest."""

    digest: str
    was: str
    quorum: int
    meaning: str


def doubt_about(done: Done, now: Said, expected: Expectation, role: PageRole) -> str | None:
    """Why the page cannot be believed, if that shows in the page alone."""
    found = done.findings
    if found is None or found.is_expected or found.notice is Notice.NO_RESULTS:
        return None
    had = len({name for row in expected.values for name in row})
    is_awaited = bool(had or expected.links or expected.is_promised)
    is_refusal = found.notice in (Notice.REFUSAL, Notice.CHALLENGE)
    if is_refusal and 2 * found.links >= expected.links:
        is_refusal = not _is_content(now, expected.values, found)
    if is_refusal and (is_awaited or (found.is_asked and not role.roams)):
        return "a refusal"
    goes_on = expected.is_promised and done.page_turn is not None and bool(done.page_turn.following)
    if goes_on or (not found.values and found.end_page in (expected.end_pages or ())):
        return None

    has_lost_links = not found.links and expected.links >= (FEW_LINKS if found.values else 1)
    if has_lost_links and (role.lists or not found.values):
        return "the rules find no link, and found some before"
    if found.values:
        is_other = had > 1 and _is_only_a_new_heading(now, expected.values, found)
        return "the rules find nothing but a new heading" if is_other else None
    # One field alone may simply be lacking, if the rest of the page is there.
    if had and (had > 1 or role.is_listing or not found.links):
        return "the rules find no value, and found some before"
    if expected.is_promised and found.is_bare and not found.links:
        return "the rules find nothing, though the page before led here"
    return None


def is_blank(found: Findings | None, role: PageRole) -> bool:
    """Whether the rules find nothing on it, and nothing shows why."""
    if found is None or found.values or found.links or found.notice or not found.is_asked:
        return False
    return found.is_bare if role.is_listing else role.has_fields or not role.roams


def same_page(found: Findings, mission_id: int) -> Sign:
    return Sign(f"page {found.likeness}", str(mission_id), 3, SAME_PAGE)


def same_place(tag: str, before: Said, mission_id: int) -> Sign:
    return Sign(f"place {tag}", _digest(before or mission_id), 2, SAME_PLACE)


def same_file(name: str, before: str) -> Sign:
    # Two may well become one, as when "latest.pdf" catches up with a numbered issue.
    return Sign(f"file {name}", before, 3, SAME_FILE)


def same_values(now: Said, before: Said, heading: str, url: str) -> Sign | None:
    """Pages with different headings are different pages, though their stock may be equal."""
    values = [value for row in now for value in row.values()]
    if not any(has_words(str(value)) for value in values):
        return None
    # A block page may repeat the address, and show an id of the request.
    path = url[url.find("/", len("https://")) :]
    gist = _ID_OR_TIME.sub("", heading.replace(path, "") if len(path) > 1 else heading)
    others = [value for value in values if not is_heading(value, heading)]
    return Sign(f"values {_digest([gist, others])}", _digest(before), 2, SAME_VALUES)


def quoting(doubt: str, found: Findings | None) -> str:
    said = (found.excerpt or found.heading) if found else ""
    return f'{doubt}. The server said: "{said[:200]}"' if found else doubt


def _is_content(now: Said, before: Said, found: Findings) -> bool:
    """Whether a page that sounds like a refusal is only about one, or is named like one."""
    values = [value for row in now for value in row.values()]
    if not values or now == before:
        return bool(values)
    if all(is_heading(value, found.heading) for value in values):
        return False
    return not is_rewritten(before, now)


def is_rewritten(before: Said, now: Said) -> bool:
    """Whether most of what a page said has changed, as it would if this were another page."""
    old = [item for row in before for item in row.items()]
    new = [item for row in now for item in row.items()]
    return 2 * sum(item not in new for item in old) > len(old)


def _is_only_a_new_heading(now: Said, before: Said, found: Findings) -> bool:
    values = [value for row in now for value in row.values()]
    if not values or not all(is_heading(value, found.heading) for value in values):
        return False
    from difflib import SequenceMatcher

    earlier = [str(value)[:200] for row in before for value in row.values()]
    likeness = (SequenceMatcher(None, values[0][:200], other).ratio() for other in earlier)
    return found.values == 1 and all(ratio < 0.5 for ratio in likeness)


def _digest(value: Any) -> str:
    return blake2b(msgspec.json.encode(value), digest_size=12).hexdigest()
