"""This module turns a selector as the job writes it into a `Selector` that runs."""

import re
from collections.abc import Callable, Collection
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from rulecrawl.document.html import markup
from rulecrawl.document.html.css import alternatives
from rulecrawl.document.registry import FORMATS, Format, FormatName, ReadAs
from rulecrawl.job.spec import (
    SELECTOR_KINDS,
    EachSpec,
    Rows,
    Selectors,
    SelectorSpec,
    listed,
    placed,
)
from rulecrawl.job.templates import Names, Template, as_text, is_raw
from rulecrawl.model.errors import JobError
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors import coercion, queries
from rulecrawl.rules.selectors.selector import (
    FirstOf,
    Itself,
    Mapped,
    MatchKind,
    PageValue,
    Selector,
    Single,
    Then,
    WithinPage,
)

_ROOT_KINDS: dict[ReadAs, MatchKind] = {
    "html": MatchKind.ELEMENT,
    "xml": MatchKind.ELEMENT,
    "json": MatchKind.JSON,
    "text": MatchKind.TEXT,
    "sheets": MatchKind.LINE,
}
_PSEUDO_ELEMENT = re.compile(r"::(?:text|attr\(\s*['\"]?([^)'\"\s]+)['\"]?\s*\))\s*(?=,|$)")
_READS_AN_ARRAY = re.compile(r"\$|\[|\.$|-?\d+(?:\.|$)").match
_META: dict[str, Callable[[ParseContext], Any]] = {
    "url": lambda page: page.lease.mission.url or None,
    "referrer": lambda page: page.lease.referrer,
    "status": lambda page: page.response.status,
    "depth": lambda page: page.lease.depth,
    "sheet": lambda page: page.sheet,
    "fetched_at": lambda page: datetime.fromtimestamp(page.response.fetched_at, UTC).isoformat(
        timespec="seconds"
    ),
}
_CSS_HINTS = {
    ":contains": " To match text, write {xpath: \"//li[contains(., 'text')]\"}.",
    "/": " For XPath, write {xpath: ...}.",
}
_NO_OWN_TEXT = "Its text is all in child elements. Leave out ::text."
_AS = {
    "text": coercion.to_plain_text,
    "lines": coercion.to_lines,
    "html": coercion.to_html,
    "markdown": coercion.to_markdown,
}


@dataclass(frozen=True)
class CompileContext:
    """A compile context says what input a selector will get, and which names it may use."""

    format: Format
    names: Names
    given: MatchKind
    at_page: bool = True
    after_selector: bool = False
    # Filled while compiling: the columns asked for, and the row's names that templates use.
    columns: set[str] = field(default_factory=set)
    used_names: set[str] = field(default_factory=set)

    @classmethod
    def of_page(cls, page_format: FormatName, names: Names) -> "CompileContext":
        form = FORMATS[page_format]
        return cls(form, names, _ROOT_KINDS[form.read_as])

    def in_rows_of(self, each: Selector) -> "CompileContext":
        return replace(self, given=each.gives, at_page=False)

    def in_lines(self) -> "CompileContext":
        return replace(self, at_page=False)

    def for_sub_rows(self) -> "CompileContext":
        """One table's columns must not sway which row of another is taken for its header."""
        return (
            self
            if self.given in (MatchKind.LINE, MatchKind.TABLE_LINE)
            else replace(self, columns=set())
        )

    def with_names(self, row: Collection[str]) -> "CompileContext":
        return replace(self, names=self.names.with_row(row))

    def bare_kind(self) -> str:
        if self.given in (MatchKind.ELEMENT, MatchKind.MIXED):
            return "xpath" if self.format.read_as == "xml" else "css"
        return {MatchKind.JSON: "json", MatchKind.TEXT: "regex"}.get(self.given, "column")


def kinds_in(spec: SelectorSpec) -> list[str]:
    return [kind for kind in SELECTOR_KINDS if getattr(spec, kind) is not None]


def compile_selector(spec: Selectors | Rows, context: CompileContext, place: str) -> Selector:
    """Compile a selector or a fallback list. Raises JobError, which names `place`."""
    if isinstance(spec, list):
        return _first_of([compile_selector(s, context, at) for s, at in placed(spec, place)], place)
    if isinstance(spec, str):
        return _query(context.bare_kind(), spec, context, place)
    if spec.within == "page" and not context.at_page and spec.value is None:
        if context.format.rows_are_lines:
            raise JobError(place, 'a sheet has only lines, so "within: page" has nothing to read')
        page_context = replace(context, given=_ROOT_KINDS[context.format.read_as], at_page=True)
        return WithinPage(
            compile_selector(spec, replace(page_context, after_selector=False), place)
        )
    if isinstance(spec, EachSpec) and spec.table is not None:
        if kinds_in(spec) or spec.then:
            raise JobError(place, '"table" takes the selector itself, as in {table: "#prices"}')
        tables = compile_selector(spec.table, context, f"{place}.table")
        tables = Then(tables, Mapped(coercion.to_markup, MatchKind.ELEMENT))
        return Then(tables, queries.Table(context.columns))

    selector = _own_selector(spec, context, place)
    if spec.attr:
        selector = Then(selector, queries.Attribute(spec.attr))
    if spec.as_ and spec.article is None:
        selector = Then(selector, Mapped(_AS[spec.as_], MatchKind.TEXT))
    if spec.then is None:
        return selector
    after_context = replace(context.in_rows_of(selector), after_selector=True)
    after = compile_selector(spec.then, after_context, f"{place}.then")
    return Then(selector, after, whole=_takes_an_array(spec.then, after_context))


def _own_selector(spec: SelectorSpec, context: CompileContext, place: str) -> Selector:
    kinds = kinds_in(spec)
    if len(kinds) > 1:
        hint = 'Chain them with "then", or list them as fallbacks.'
        raise JobError(place, f'"{kinds[0]}" and "{kinds[1]}" are two selectors. {hint}')
    if not kinds:
        if spec.attr or spec.as_ or spec.then:
            return Itself(context.given)
        raise JobError(place, f"no selector. Give one of: {', '.join(SELECTOR_KINDS)}.")
    kind, source = kinds[0], getattr(spec, kinds[0])
    place = f"{place}.{kind}"
    if kind == "value":
        return _value(source, context, place)
    if kind == "article" and source is True:
        source = spec.as_ or "text"
    return _first_of([_query(kind, one, context, at) for one, at in placed(source, place)], place)


def _first_of(choices: list[Selector], place: str) -> Selector:
    if not choices:
        raise JobError(place, "the list of selectors is empty")
    return choices[0] if len(choices) == 1 else FirstOf(choices)


def _takes_an_array(spec: Selectors, context: CompileContext) -> bool:
    """A JSONPath or a position reads an array whole. Anything else reads each of its items."""
    one = listed(spec)[0]
    path = one.json if isinstance(one, SelectorSpec) else context.bare_kind() == "json" and one
    return any(_READS_AN_ARRAY(str(choice)) for choice in listed(path))


def _query(kind: str, source: Any, context: CompileContext, place: str) -> Selector:
    if type(source) not in (str, int) or source == "":
        raise JobError(place, f"expected a selector, not {as_text(source) or 'empty text'}")
    if kind == "json":
        source = str(source)
    _check_format(kind, context, place)
    if source == "." and kind != "jsonld":
        return Itself(context.given)
    try:
        return _build(kind, source, context)
    except ValueError as error:
        hint = next((h for mark, h in _CSS_HINTS.items() if kind == "css" and mark in source), "")
        problem = str(error) if str(source) in str(error) else f'bad {kind} "{source}": {error}'
        raise JobError(place, f"{problem.removesuffix('.')}.{hint}") from None


def _check_format(kind: str, context: CompileContext, place: str) -> None:
    if kind == "column" and context.given not in (MatchKind.LINE, MatchKind.TABLE_LINE):
        hint = 'Set "format: csv" or "format: excel", or use "each: {table: SELECTOR}".'
        raise JobError(place, f"there are no columns here. {hint}")
    if kind == "json" and context.given in (MatchKind.LINE, MatchKind.TABLE_LINE):
        hint = "For JSON in a cell, write {column: NAME, then: {json: ...}}."
        raise JobError(place, f"json cannot read a whole line. {hint}")
    formats = {
        "css": ("html", "xml"),
        "xpath": ("html", "xml"),
        "json": ("json",),
        "jsonld": ("html",),
        "article": ("html",),
    }.get(kind)
    reads_the_page = context.at_page or kind in ("jsonld", "article")
    if formats and reads_the_page and context.format.read_as not in formats:
        hint = f'Set "format: {formats[0]}", or reach the embedded part with "then".'
        raise JobError(place, f"{kind} cannot read a page in {context.format.name} format. {hint}")


def _build(kind: str, source: Any, context: CompileContext) -> Selector:
    match kind:
        case "css":
            return _css(source.strip(), context)
        case "xpath":
            query = queries.XPath(
                source, in_row=not context.at_page, xml=context.format.read_as == "xml"
            )
            return _on_markup(query, context)
        case "regex":
            to_text = coercion.to_text if context.after_selector else coercion.to_source
            return Then(Mapped(to_text, MatchKind.TEXT), queries.Regex(source))
        case "json":
            is_query = source.lstrip().startswith("$")
            path = queries.JsonPath(source) if is_query else queries.DottedPath(source)
            if context.given is MatchKind.JSON and not context.after_selector:
                return path
            return Then(
                Mapped(coercion.to_json, MatchKind.JSON, "It holds no JSON."), path, whole=True
            )
        case "column":
            column = queries.Column(source, of_elements=context.given is MatchKind.TABLE_LINE)
            context.columns.update([column.key] if isinstance(source, str) else [])
            return column
        case "meta":
            return PageValue(_META[source])
        case "header":
            return PageValue(lambda page: page.response.header(source), MatchKind.TEXT)
        case "jsonld":
            from rulecrawl.rules.selectors.structured import Structured

            return Structured(source)
        case _:
            from rulecrawl.rules.selectors.article import article

            return article(source)


def _css(source: str, context: CompileContext) -> Selector:
    pseudo = list(_PSEUDO_ELEMENT.finditer(source))
    if not pseudo:
        parts = alternatives(source)
        if any(part.startswith(("+", "~")) for part in parts):
            siblings = markup.css_as_xpath(", ".join(f"* {part}" for part in parts), "self::")
            query = queries.XPath(siblings, in_row=True, xml=False)
            return Then(Mapped(coercion.to_markup, MatchKind.ELEMENT), query)
        return _on_markup(queries.Css(source, in_row=not context.at_page), context)
    if len({match[1] for match in pseudo}) > 1:
        raise ValueError("its parts end differently. List them as fallbacks")
    rest = _PSEUDO_ELEMENT.sub("", source)
    elements = _css(rest.strip(), context) if rest.strip(" .") else Itself(context.given)
    if attribute := pseudo[0][1]:
        return Then(elements, queries.Attribute(attribute))
    return (
        elements
        if rest.endswith(" ")
        else Then(elements, Mapped(_own_text, MatchKind.TEXT, _NO_OWN_TEXT))
    )


def _on_markup(query: queries.Css | queries.XPath, context: CompileContext) -> Selector:
    # An XPath that leaves its element, as `../b` does, must start from the element itself.
    looks_inside = isinstance(query, queries.Css) or query.source.startswith(("//", ".//"))
    if context.after_selector and looks_inside:
        return Then(Mapped(coercion.to_inner_markup, MatchKind.ELEMENT), query)
    if context.given is MatchKind.ELEMENT:
        return query
    return Then(Mapped(coercion.to_markup, MatchKind.ELEMENT), query)


def _own_text(node: Any, page: ParseContext) -> str | None:
    return (markup.own_text(node) if isinstance(node, markup.Node) else as_text(node)) or None


class _TemplateValue(Single):
    """A `value` template. It is null in a row where one of its names is."""

    gives = MatchKind.JSON

    def __init__(self, template: Template) -> None:
        self._template = template

    def first(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        names = self._template.names
        return [
            None if None in values else self._template.value(dict(zip(names, values, strict=True)))
            for values in zip(*[page.row[name] for name in names], strict=True)
        ]


def _value(source: Any, context: CompileContext, place: str) -> Selector:
    if not (isinstance(source, str) or is_raw(source)):
        return PageValue(lambda _: deepcopy(source))
    names = context.names.with_row(()) if context.after_selector else context.names
    template = Template(source, names, place)
    if template.references:
        raise JobError(place, "a secret is never written, so it cannot be a field's value")
    if not template.names:
        constant = template.value({})
        return PageValue(lambda _: deepcopy(constant))
    context.used_names.update(template.names)
    return _TemplateValue(template)
