"""This module sums up what the rules found on a page, to tell real pages from block pages.

The process that owns the crawl folder uses the summary to decide whether to believe the page.
"""

import re
from collections.abc import Iterable
from typing import Any

from rulecrawl.document import notices
from rulecrawl.job.roles import PageRole
from rulecrawl.model.findings import FEW_LINKS, MANY_LINKS, Findings, Notice, is_heading
from rulecrawl.model.outcome import Done
from rulecrawl.model.reasons import Reason, Retry
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.parse_context import Columns, ParseContext

_TOTAL = re.compile(r"(?i)count|total(?:_?(?:count|results|items|hits|records|elements))?")


def findings_on(
    page: ParseContext,
    page_type: PageType | None,
    role: PageRole,
    tables: Iterable[Columns],
    links: int,
    done: Done,
) -> Findings:
    """Count a page's values and links, and describe it if it looks suspect.

    A page with plenty on it costs next to nothing here. Raises Retry for a challenge page.
    """
    values = _first_values(page, role, tables)
    found = Findings(len(values), links)
    had_links, document = page.lease.had_links, page.document
    if links < MANY_LINKS and notices.is_challenge(document, page.response):
        raise refusal(page, "a bot check")
    if had_links is not None:
        found.heading = notices.heading(document)
    spec = page_type.spec if page_type else None
    found.is_expected = spec is not None and spec.expect is not None
    is_asked = spec is None or role.has_fields or bool(spec.follow or spec.each or spec.paginate)
    is_asked = is_asked or bool(spec and done.batches and not spec.fields)
    if found.is_expected or not (is_asked or had_links is not None):
        return found

    has_lost_links = (had_links or 0) >= FEW_LINKS and (had_links or 0) > 2 * links
    if not values:
        is_suspect = not links or has_lost_links or (role.has_fields and not role.roams)
        is_suspect = is_suspect or (
            had_links is not None and role.has_fields and links < MANY_LINKS
        )
    elif len(values) == 1 and _has_gaps(done) and links < MANY_LINKS:
        is_suspect = is_heading(values[0], found.heading or notices.heading(document))
    else:
        is_suspect = has_lost_links and bool(role.lists)
    if values and not is_suspect and links < MANY_LINKS and not role.is_listing:
        # Rules such as `h1` and `title` find values on a block page too.
        is_titled = any(map(notices.is_error_title, values)) and notices.is_bare(document)
        is_suspect = is_titled or notices.refuses(found.heading)
    if is_suspect:
        _describe(page, page_type, found)
        found.is_asked = is_asked
    return found


def refusal(page: ParseContext, what: str) -> Retry:
    return Retry(f'{what}. The server said: "{notices.excerpt(page.document)}"', Reason.UNEXPECTED)


def refusal_in_another_format(page: ParseContext, role: PageRole) -> Retry | None:
    """For a page that the rules cannot read at all, as when a firewall answers for an API."""
    if notices.is_challenge(page.document, page.response):
        return refusal(page, "a bot check")
    if not role.roams and notices.notice_of(page.document) is Notice.REFUSAL:
        return refusal(page, "a refusal")
    return None


def _first_values(page: ParseContext, role: PageRole, tables: Iterable[Columns]) -> list[Any]:
    """A value from each of the first two fields that the page itself has filled."""
    found = []
    mission = page.lease.mission
    for columns in tables:
        for name, column in columns.items():
            for value in column:
                if role.says(name, value) and value not in (mission.url, mission.carry.get(name)):
                    found.append(value)
                    break
            if len(found) == 2:
                return found
    return found


def _has_gaps(done: Done) -> bool:
    return any(batch.empty for batch in done.batches) or bool(done.notes)


def _describe(page: ParseContext, page_type: PageType | None, found: Findings) -> None:
    document = page.document
    found.notice, found.excerpt = notices.notice_of(document), notices.excerpt(document)
    found.likeness = notices.likeness(document, page.response.url)
    found.is_bare = notices.is_bare(document)
    if found.values and not found.heading:
        found.heading = notices.heading(document)
    if page_type and page_type.format == "json" and document.body.strip() == b"null":
        found.notice = Notice.NOT_FOUND
    if page_type is None or page.root is None:
        return
    if page_type.read_as == "json":
        names = set(re.findall(r"\w+", repr([page_type.spec.each, page_type.spec.follow])))
        is_empty = _has_empty_list(page.root, names) or _counts_none(page.root)
        if found.notice is not Notice.REFUSAL and is_empty:
            found.notice = Notice.NO_RESULTS
        found.is_bare = _is_only_a_message(page.root, names)
    elif page_type.rows_are_lines and not page.root and document.body.strip():
        found.notice = found.notice or Notice.NO_RESULTS


def _has_empty_list(data: Any, names: set[str], depth: int = 0) -> bool:
    """Whether the list that the rules ask for by one of `names` is there, and empty."""
    if not isinstance(data, dict) or depth > 8:
        return data == [] and not depth
    return any(
        (value == [] and name in names) or _has_empty_list(value, names, depth + 1)
        for name, value in data.items()
    )


def _counts_none(data: Any, depth: int = 0) -> bool:
    """Whether an API that leaves an empty list out gives its total as 0."""
    if not isinstance(data, dict) or depth > 2:
        return False
    return any(
        (value in (0, "0") and _TOTAL.fullmatch(name)) or _counts_none(value, depth + 1)
        for name, value in data.items()
    )


def _is_only_a_message(data: Any, names: set[str]) -> bool:
    """Many APIs leave an empty list out, so only a sentence in its place is a bad sign."""
    if not isinstance(data, dict):
        return isinstance(data, str)
    texts = (value for value in data.values() if isinstance(value, str))
    return names.isdisjoint(data) and any(" " in text or not text.isascii() for text in texts)
