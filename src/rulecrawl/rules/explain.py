"""This module says what each rule matched and, for a miss, how far it got and likely why."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from rulecrawl.document.html import markup
from rulecrawl.document.html.css import outer_marks
from rulecrawl.job.templates import as_text
from rulecrawl.model.errors import nearest
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.parse_context import ParseContext, TraceStep
from rulecrawl.rules.selectors import queries
from rulecrawl.rules.selectors.coercion import to_text
from rulecrawl.rules.selectors.selector import FirstOf, Mapped, Selector, Then, WithinPage
from rulecrawl.rules.selectors.structured import Structured, structured_items

NODES_TRIED = 200
SAMPLE_LENGTH = 70
_TBODY = "A browser puts a table's rows inside tbody, and so does rulecrawl."
_JAVASCRIPT = (
    "JavaScript probably adds this content. Look for its data in a script tag "
    "(then: {json: ...}), or for the API that the page calls."
)


class Explanation(NamedTuple):
    """An explanation is what `--explain` shows for one rule on one page."""

    rule: str
    matches: int
    # How many of the rows that it ran on gave a value.
    filled: int
    rows: int
    sample: str
    hints: list[str]


def explain(page: ParseContext) -> list[Explanation]:
    return [_explain(step, page) for step in list(page.steps or ())]


def _explain(step: TraceStep, page: ParseContext) -> Explanation:
    values = [value for value in step.values if value not in EMPTY]
    page.row = step.row
    matches = sum(map(len, step.selector.items(step.nodes, page)))
    hints = []
    if step.nodes and not matches:
        hints = list(_diagnose(step.selector, step.nodes[:NODES_TRIED], page))
    elif step.nodes and not values:
        hints = ["It matched, but gave no value: the match is empty or would not convert."]
        hints += _javascript("", [], page)
    first = values[0][0] if values and isinstance(values[0], list) else next(iter(values), "")
    sample = " ".join(to_text(first, page).split())
    sample = sample if len(sample) <= SAMPLE_LENGTH else f"{sample[:SAMPLE_LENGTH]}…"
    return Explanation(step.rule, matches, len(values), len(step.nodes), sample, hints)


def _diagnose(selector: Selector, nodes: list[Any], page: ParseContext) -> Iterator[str]:
    match selector:
        case WithinPage():
            yield from _diagnose(selector.inner, [page.root], page)
        case FirstOf():
            for choice in selector.choices:
                yield from _diagnose(choice, nodes, page)
        case Then():
            if fed := list(chain.from_iterable(selector.feed(nodes, page))):
                yield from _diagnose(selector.after, fed[:NODES_TRIED], page)
            else:
                yield from _diagnose(selector.before, nodes, page)
        case Mapped() if selector.why_not:
            yield selector.why_not
        case queries.Css() | queries.XPath():
            yield from _markup(selector, nodes, page)
        case queries.Attribute():
            names = [name for node in nodes for name in getattr(node, "attrs", ())]
            yield f'The elements matched, but have no "{selector.source}".'
            yield _suggest(selector.source, names, "Their attributes are")
        case queries.DottedPath() | queries.JsonPath():
            yield from _json(selector, nodes, page)
        case queries.Regex():
            cuts = range(len(selector.source) - 1, 0, -1)
            yield _reach(selector.source, cuts, queries.Regex, nodes, page)[0]
        case queries.Column():
            yield _suggest(str(selector.source), nodes[0].sheet.columns, "The columns are")
        case queries.Table():
            yield "It matched, but there is no table with rows there."
        case Structured():
            names = [
                as_text(n) for item in structured_items(page) for n in (item.get("@type"), *item)
            ]
            yield _suggest(selector.source.partition(".")[0], names, "The structured data has")


def _reach(
    source: str, cuts: Any, build: Callable[[str], Selector], nodes: list[Any], page: ParseContext
) -> tuple[str, int, list[Any]]:
    """The longest beginning of a selector that matches: in words, its length, and its matches."""
    for cut in cuts:
        try:
            found = list(chain.from_iterable(build(source[:cut].strip()).all(nodes, page)))
        except ValueError:
            continue
        if found:
            reached, rest = source[:cut].strip(), source[cut:].strip()
            return f'"{reached}" matches {len(found):,}, but "{rest}" finds nothing.', cut, found
    return f'No part of "{source}" matches.', 0, nodes


def _cuts(source: str, marks: str) -> list[int]:
    """Where a selector can be cut short, longest first, outside brackets and quotes."""
    return [at for at in outer_marks(source, marks) if at][::-1]


def _markup(
    selector: queries.Css | queries.XPath, nodes: list[Any], page: ParseContext
) -> Iterator[str]:
    source = selector.source
    build: Callable[[str], Selector]
    if isinstance(selector, queries.XPath):
        build = partial(queries.XPath, in_row=selector.in_row, xml=selector.xml)
        marks, with_tbody = "/[", re.sub(r"(?<!/)/tr\b", "/tbody/tr", source)
        deeper = f"//{source}" if source[0].isalpha() and "(" not in source else source
    else:
        build = partial(queries.Css, in_row=selector.in_row)
        marks, with_tbody = " >+~.#[:", re.sub(r">\s*tr\b", "> tbody > tr", source)
        deeper = source

    words, cut, reached = _reach(source, _cuts(source, marks), build, nodes, page)
    yield words
    missing = re.search(r"([.#]?)([^\W\d][\w:-]*)", source[cut:])
    if with_tbody != source and any(build(with_tbody).all(nodes, page)):
        yield f'{_TBODY} Write "{with_tbody}".'
    elif deeper != source and any(build(deeper).all(nodes, page)):
        yield f'It is further down. Write "{deeper}".'
    elif selector.in_row and _finds_the_row_itself(selector, nodes[0], page):
        yield 'It matches the row itself. Write "." for that, or "::attr(NAME)" for an attribute.'
    elif isinstance(page.root, markup.Node) and any(selector.all([page.root], page)):
        yield 'It matches outside the row. To read it from there, add "within: page".'
    elif missing and (guess := nearest(missing[2], set(_names(nodes, missing[1])) - {missing[2]})):
        yield f'Did you mean "{missing[1]}{guess}"?'
        yield from _javascript(missing[2], [], page)
    else:
        yield from _javascript(missing[2] if missing else "", reached if cut else [], page)


def _finds_the_row_itself(selector: Selector, row: markup.Node, page: ParseContext) -> bool:
    return row.parent is not None and row in selector.all([row.parent], page)[0]


def _names(nodes: list[Any], sigil: str) -> Iterator[str]:
    for element in chain.from_iterable(node.select("*") for node in nodes):
        if sigil:
            yield from (element.attr("class" if sigil == "." else "id") or "").split()
        else:
            yield element.tag


def _javascript(name: str, reached: list[Any], page: ParseContext) -> list[str]:
    if not isinstance(page.root, markup.Tree) or not (scripts := page.root.select("script")):
        return []
    in_a_script = len(name) > 3 and any(name in script.text for script in scripts)
    left_empty = reached and all(isinstance(n, markup.Node) and not n.text.strip() for n in reached)
    is_a_shell = len(markup.lines(page.root)) < 100
    return [_JAVASCRIPT] if in_a_script or left_empty or is_a_shell else []


def _json(selector: Any, nodes: list[Any], page: ParseContext) -> Iterator[str]:
    source = selector.source
    words, cut, reached = _reach(source, _cuts(source, ".["), type(selector), nodes, page)
    yield words
    missing = re.search(r"[^\s.$\[\]'\"*]+", source[cut:])
    keys = [key for value in reached if isinstance(value, dict) for key in value]
    if keys:
        yield _suggest(missing[0] if missing else "", keys, "The keys there are")
    elif any(isinstance(value, list) for value in reached):
        yield 'That is a list: give a position such as ".0", or read its items with "each".'
    elif any(isinstance(value, str) and value.lstrip()[:1] in ("{", "[") for value in reached):
        yield 'That is JSON inside a string: reach it with "then: {json: ...}".'


def _suggest(word: str, names: list[str], lead: str) -> str:
    names = list(dict.fromkeys(names))
    if guess := nearest(word, set(names) - {word}):
        return f'Did you mean "{guess}"?'
    return f"{lead}: {', '.join(names[:20]) or 'none'}."
