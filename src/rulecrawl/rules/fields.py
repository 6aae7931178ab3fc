"""This module compiles a field: a selector, and the options that turn matches into a column."""

from copy import deepcopy
from itertools import chain
from typing import Any

from rulecrawl.document.html.markup import Element
from rulecrawl.document.patterns import Pattern
from rulecrawl.job.spec import Field as FieldSpecs
from rulecrawl.job.spec import FieldSpec, placed
from rulecrawl.job.templates import as_text
from rulecrawl.model.errors import JobError
from rulecrawl.model.reasons import Problem
from rulecrawl.rules.convert.type_table import FIELD_TYPES, converter_for, type_of
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector
from rulecrawl.rules.selectors.selector import MatchKind, WithinPage, on_present, plain, regroup

EMPTY: tuple[Any, ...] = (None, "", [])


class Field:
    """A field reads one column: a value for each row of a page. `RowRules` calls it.

    Each choice in a fallback list has options of its own. The first that gives a value wins.
    """

    def __init__(self, name: str, specs: FieldSpecs, context: CompileContext, place: str) -> None:
        self._choices = [_Choice(name, spec, context, at) for spec, at in placed(specs, place)]
        if not self._choices:
            raise JobError(place, "the list of selectors is empty")
        self._fallbacks = self._choices[1:]
        options = [choice.spec for choice in self._choices]
        self.required = any(spec.required for spec in options)
        self.is_lookup = len(options) == 1 and self._choices[0].is_lookup
        self._default = next((spec.default for spec in options if spec.default is not None), None)
        self.type = _scalar_type(options, self._default)

    def read(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        values = self._choices[0].read(nodes, page)
        for choice in self._fallbacks:
            values = _fill_gaps(values, choice, nodes, page)
        if self._default is None:
            return values
        # Compiled rules are kept, so a row must not hand out their own list or dict.
        return [deepcopy(self._default) if value in EMPTY else value for value in values]


def _scalar_type(options: list[FieldSpec], default: Any) -> str | None:
    """The type that every value in the column has, if the rules promise one."""
    if all(o.download for o in options):
        return "path"
    declared = options[0].type
    if declared is None:
        return None
    if any(o.type != declared or o.many or o.join is not None or o.download for o in options):
        return None
    # A default is written as it is, so "n/a" in a column of numbers breaks the promise.
    fits = default is None or type(default) in FIELD_TYPES[declared].default_types
    return declared if fits else None


def _fill_gaps(
    values: list[Any], choice: "_Choice", nodes: list[Any], page: ParseContext
) -> list[Any]:
    gaps = [index for index, value in enumerate(values) if value in EMPTY]
    if not gaps:
        return values
    whole_row = page.row
    page.row = {name: [column[index] for index in gaps] for name, column in whole_row.items()}
    values = list(values)
    for index, value in zip(gaps, choice.read([nodes[index] for index in gaps], page), strict=True):
        values[index] = values[index] if value is None else value
    page.row = whole_row
    return values


class _Choice:
    """A choice is one entry of a field's fallback list: it selects, replaces and converts."""

    def __init__(
        self, name: str, spec: str | FieldSpec, context: CompileContext, place: str
    ) -> None:
        self._name = name
        written = spec
        self.spec = spec = FieldSpec() if isinstance(spec, str) else spec
        if spec.fields is not None:
            raise JobError(place, 'sub-rows cannot be fallbacks. List the selectors under "each".')
        for key in ("each", "flatten", "table", "key"):
            if getattr(spec, key):
                raise JobError(place, f'"{key}" describes sub-rows, so it needs "fields"')
        self._selector = compile_selector(written, context, place)
        if self._selector.gives in (MatchKind.LINE, MatchKind.TABLE_LINE):
            raise JobError(place, "a whole line is no value. Name a column.")
        self._replacements = _replacements(spec.replace, f"{place}.replace")
        field_type = type_of(spec, place)
        self._convert = converter_for(field_type, spec, place) if field_type else None
        self.is_lookup = self._selector.is_lookup and not self._replacements
        is_url = field_type is not None and field_type.reads_links
        self._wants_links = is_url and self._selector.gives in (MatchKind.ELEMENT, MatchKind.MIXED)
        self._is_shared = isinstance(self._selector, WithinPage)
        self._many = spec.many or spec.join is not None
        # JSONPath gives exactly its matches, unless an option needs to get at an array's items.
        exact = str(spec.json).startswith("$") and not (
            spec.join is not None or spec.then or self._replacements or self._convert
        )
        self._select_many = self._selector.all if exact else self._selector.items

    def read(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        # Within the page, every row has the same value, which may be the text of the whole page.
        own = nodes[:1] if self._is_shared else nodes
        if self._many:
            values = self._lists(own, page)
        else:
            values = self._finish(self._selector.first(own, page), page)
        if self._is_shared:
            values = values * len(nodes)
        if page.steps is not None:
            page.trace(self._name, self._selector, nodes, values)
        return values

    def _lists(self, nodes: list[Any], page: ParseContext) -> list[Any]:
        groups = self._select_many(nodes, page)
        values = regroup(self._finish(list(chain.from_iterable(groups)), page), groups)
        if self.spec.join is None:
            return values
        texts = [[as_text(item) for item in items if item not in EMPTY] for items in values]
        return [self.spec.join.join(items) if items else None for items in texts]

    def _finish(self, matches: list[Any], page: ParseContext) -> list[Any]:
        kind = self._selector.gives
        if self._wants_links:
            matches, kind = list(map(_link_or_itself, matches)), MatchKind.MIXED
        values = plain(matches, kind)
        if self._replacements:
            values = on_present(values, self._replaced)
        convert = self._convert
        if convert is None:
            return values
        converted = []
        for value in values:
            try:
                converted.append(None if value in EMPTY else convert(value, page))
            except ValueError as error:
                page.note(Problem.UNCONVERTED, self._name, f"{as_text(value)[:100]!r}: {error}")
                converted.append(None)
        return converted

    def _replaced(self, values: list[Any]) -> list[str]:
        texts = list(map(as_text, values))
        for pattern, text in self._replacements:
            texts = pattern.replace(texts, text)
        return texts


def _link_or_itself(match: Any) -> Any:
    """A link's words are no URL, though nearly any text would resolve as one."""
    if not isinstance(match, Element):
        return match
    for name in ("href", "src"):
        if (link := match.attr(name)) is not None:
            return link
    inner = match.select_one("[href]") or match.select_one("[src]")
    return _link_or_itself(inner) if inner else match


def _replacements(spec: list[Any] | None, place: str) -> list[tuple[Pattern, str]]:
    if spec is None:
        return []
    replacements = []
    for pair in spec if spec and isinstance(spec[0], list) else [spec]:
        if isinstance(pair, str) or len(pair) != 2 or not isinstance(pair[1], str):
            raise JobError(place, "expected [pattern, text], or a list of such pairs")
        try:
            pattern = Pattern(pair[0])
            pattern.check_replacement(pair[1])
        except ValueError as error:
            raise JobError(place, str(error)) from None
        replacements.append((pattern, pair[1]))
    return replacements
