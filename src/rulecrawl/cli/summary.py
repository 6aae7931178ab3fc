"""A report in words: what happened, and what to do next."""

from collections.abc import Iterator
from itertools import groupby
from shlex import quote
from textwrap import indent

from rulecrawl.cli.terminal import counted
from rulecrawl.model.holds import HOLD_MEANINGS, Held, Hold
from rulecrawl.model.nodes import Node
from rulecrawl.model.reasons import ENDINGS, MEANINGS, Problem, Reason, describe_problem
from rulecrawl.store.report import Cause, Report, UrlStatus

MOST_SHORTFALLS = 10
MOST_NODES = 20


def counts(report: Report) -> str:
    parts = [counted(report.done, "page"), counted(report.rows, "row"), f"{report.failed:,} failed"]
    parts += [counted(report.files, "file")] if report.files else []
    parts += [f"{report.kept:,} not due"] if report.kept else []
    parts += [f"{report.skipped:,} skipped"] if report.skipped else []
    parts += [f"{report.queued:,} queued"] if report.queued else []
    return ", ".join(parts)


def details(report: Report, job: str, command_line: str) -> Iterator[str]:
    """`command_line` is the job with any options that later commands need too."""
    for (page, table), fills in groupby(report.fields, lambda fill: (fill.page, fill.table)):
        rates = ", ".join(f"{fill.field} {_percent(fill.filled, fill.rows)}" for fill in fills)
        yield f"Fields of {page}{f' (table {table})' * (table != page)}: {rates}"
    for chain in report.chains:
        how = f"ended ({chain.ending}): {ENDINGS[chain.ending]}" if chain.ending else "not ended"
        size = f"{counted(chain.count, 'chain')} of {counted(chain.pages, 'page')}"
        yield f"Pagination of {chain.page}: {size}, {how}, such as {chain.url}"
    yield from _causes("Skipped", report.skips)
    yield from _causes("Failed", report.failures)

    def try_explain(page: str, url: str) -> str:
        return f"Try: rulecrawl extract {quote(job)} {quote(url)} --page {quote(page)} --explain"

    for fill in report.fields:
        if not fill.filled:
            where = f"in {fill.rows:,} of {fill.rows:,} {fill.page} rows"
            yield f"{fill.field} matched nothing {where}. {try_explain(fill.page, fill.url)}"
    for finding in report.problems:
        pages = report.pages.get(finding.page, 0)
        words = describe_problem(finding.problem, finding.rule, finding.count, finding.sample)
        if finding.problem is not Problem.EMPTY_RULE or finding.sample:
            yield f"{finding.page}: {words}. First seen on {finding.url}"
        elif finding.count < pages:
            yield f"{finding.page}: {words} of {pages:,}, such as {finding.url}"
        else:
            yield f"{finding.page}: {words} of {pages:,}. {try_explain(finding.page, finding.url)}"
    for conflict in report.conflicts:
        where = f"{counted(conflict.records, 'record')}, such as {conflict.key}"
        yield f"{conflict.table}: rows with one key disagree about {conflict.field} in {where}"
    for short in report.shortfalls[:MOST_SHORTFALLS]:
        yield f"Short of its total: got {short.got:,} of {short.total:,} from {short.url}"
    if len(report.shortfalls) > MOST_SHORTFALLS:
        yield f"{len(report.shortfalls) - MOST_SHORTFALLS:,} more listings fell short of theirs."
    yield from held(report, command_line)
    if report.failed or any(skip.reason is Reason.NOT_ARCHIVED for skip in report.skips):
        yield f"To fetch what is missing: rulecrawl retry {command_line}"
    if report.exit_status == 1 and report.finished and not report.failed:
        yield "No rows were found." if report.done else "No page could be read."


def held(report: Report, command_line: str) -> Iterator[str]:
    """How many records keep old data, why, and what to do about it."""
    if report.held:
        yield "Held, and marked as _stale:" if any(one.records for one in report.held) else "Held:"
    for one in report.held:
        what = f"{counted(one.records, 'record')} of {one.table}" if one.records else one.table
        why = HOLD_MEANINGS[one.cause].format(field=one.field)
        yield f"  {f'{what}: ' * bool(what)}{why}{f', such as {one.url}' * bool(one.url)}"
    causes = {one.cause for one in report.held}
    if causes & {Hold.FIELD_EMPTIED, Hold.FIELD_MISSING}:
        yield f"If the site's markup has changed, edit the rules: rulecrawl replay {command_line}"
    if any(cause.is_acceptable for cause in causes):
        yield f"If the change is real, apply it: rulecrawl accept {command_line}"
    if Hold.FAILED in causes:
        accept = f"rulecrawl accept {command_line} --failed"
        yield f"A later run clears what failed pages keep. If they are gone for good: {accept}"


def applied(before: list[Held], after: list[Held]) -> Iterator[str]:
    still = {(one.cause, one.table, one.field) for one in after}
    done = [one for one in before if (one.cause, one.table, one.field) not in still]
    for one in (one for one in done if one.records):
        what = f"Emptied {one.field} in" if one.field else "Applied the removal of"
        yield f"{what} {counted(one.records, 'record')} of {one.table}"
    if not before:
        yield "The crawl folder held nothing."


def nodes(listed: list[Node]) -> Iterator[str]:
    for node in sorted(listed, key=lambda node: -node.rate)[:MOST_NODES]:
        name = node.name if node.name.isprintable() else ascii(node.name)
        yield f"  {name} ({node.role}): {counted(node.pages, 'page')}, {node.rate:,.1f}/s"
    if len(listed) > MOST_NODES:
        yield f"  and {counted(len(listed) - MOST_NODES, 'more node')}"


def story(entry: UrlStatus, current_pass: int) -> Iterator[str]:
    yield entry.url
    if entry.pass_number != current_pass:
        yield f"  not reached in this pass; what follows is from pass {entry.pass_number}"
    if entry.redirected_to:
        yield f"  redirected to {entry.redirected_to}"
    if entry.state == "done":
        yield f"  done: status {entry.status}, {counted(entry.rows, 'row')}"
    elif entry.state == "kept":
        yield f"  not due again yet, so kept with {counted(entry.rows, 'row')}"
    elif entry.reason:
        yield f"  {entry.state}: {entry.reason} ({MEANINGS[entry.reason]})"
    elif entry.state != "redirected":
        yield f"  {entry.state}"
    if entry.detail:
        yield indent(entry.detail, "    ")
    for note in entry.notes:
        yield f"  {describe_problem(note.problem, note.rule, note.count, note.sample)}"
    if entry.attempts:
        yield f"  {counted(entry.attempts, 'failed attempt')}"
    source = f"linked from {entry.referrer}" if entry.referrer else "a start URL"
    yield f"  {f'page type {entry.page}, ' * bool(entry.page)}depth {entry.depth}, {source}"


def _causes(heading: str, causes: list[Cause]) -> Iterator[str]:
    if causes:
        yield f"{heading}:"
    for cause in causes:
        yield f"  {cause.count:,} {cause.reason}: {MEANINGS[cause.reason]}, such as {cause.url}"
        if cause.detail:
            yield indent(cause.detail, "      ")


def _percent(part: int, whole: int) -> str:
    """Only all is 100%, and only none is 0%."""
    rounded = round(100 * part / whole)
    return f"{min(max(rounded, 1), 99) if 0 < part < whole else rounded}%"
