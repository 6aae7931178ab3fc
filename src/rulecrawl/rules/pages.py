"""This module compiles a page type, which turns a page into its rows and links."""

from collections.abc import Iterator
from typing import Any

from rulecrawl.document.registry import FORMATS, FormatName
from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.job import Job
from rulecrawl.job.scope import compile_patterns
from rulecrawl.job.spec import EachSpec, FieldSpec, FollowSpec, PageSpec, listed, placed
from rulecrawl.model.errors import DocumentError, JobError, WrongFormat
from rulecrawl.model.reasons import Problem, Reason, Retry
from rulecrawl.rules import checksums
from rulecrawl.rules.links.follow import FollowRule, Links, PageTypeFor
from rulecrawl.rules.parse_context import Columns, ParseContext
from rulecrawl.rules.row_rules import Frame, RowRules, TableSpec, check_key, without_blank_padding
from rulecrawl.rules.selectors.coercion import unix_lines
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector, kinds_in
from rulecrawl.rules.selectors.queries import Line


class PageType:
    """A page type is the compiled form of one entry under `pages`, like a Scrapy callback.

    It owns the entry's `expect`, `each`, field and follow rules. Call `open` and then `read` for
    each page. All that they find goes to the result, the `ParseContext` or the `Links`, so one page
    type serves every page.
    """

    def __init__(self, name: str, spec: PageSpec, job: Job, route: PageTypeFor) -> None:
        place = f"pages.{name}" if name else ""
        at = f"{place}." if place else ""
        self.name = name
        self.spec = spec
        self.format: FormatName = spec.format or implied_format(spec) or "html"
        self.read_as = FORMATS[self.format].read_as
        self.rows_are_lines = FORMATS[self.format].rows_are_lines
        if spec.sheet is not None and self.format != "excel":
            raise JobError(f"{at}sheet", 'it needs "format: excel"')
        self.match = compile_patterns(spec.match, f"{at}match")
        self.table = name if spec.table is True else spec.table or None
        self.has_rules = bool(spec.format or spec.fields or spec.follow or spec.expect)
        self._secrets = job.secrets
        self._carried = job.carried_into(name)
        # Values that travel with a mission. Those of `for` are for templates, and are no columns.
        self._given = list(dict.fromkeys([*self._carried, *job.started_with(name)]))

        context = CompileContext.of_page(self.format, job.names)
        self.context = context
        self._wanted_columns = context.columns
        self._expect = self._each = None
        if spec.expect is not None:
            self._expect = compile_selector(spec.expect, context, f"{at}expect")
        if spec.each is not None:
            self._each = compile_selector(spec.each, context, f"{at}each")
            context = context.in_rows_of(self._each)
        elif self.rows_are_lines:
            context = context.in_lines()

        own = TableSpec(self.table or name, [], listed(spec.key), place)
        self._rows = RowRules(spec.fields, context.with_names(self._given), f"{at}fields", own)
        self.columns = list(dict.fromkeys([*self._carried, *self._rows.columns]))
        self.gives_rows = bool(self._rows.columns)
        if spec.fields:
            check_key(own.key, self.columns, f"{at}key")
        self.tables = list(self._rows.tables)
        if self.table and (self.gives_rows or own.key):
            columns = self.columns if self.gives_rows else []
            self.tables.insert(0, own._replace(columns=columns, types=self._rows.types))
        in_rows = context.with_names(list(dict.fromkeys([*self._given, *self.columns])))
        self._follow = [
            FollowRule(rule, job, in_rows, rule_place, name, route)
            for rule, rule_place in placed(spec.follow, f"{at}follow")
        ]

    def open(self, page: ParseContext) -> None:
        """Parse the page, and check that it is the one expected."""
        try:
            page.root = self._root(page)
        except DocumentError as error:
            if self._expect is None:
                raise
            raise Retry(str(error), Reason.UNEXPECTED) from None
        if self._expect is not None:
            nodes = page.root if self.rows_are_lines else [page.root]
            holds = self._expect.holds(nodes, page)
            page.trace("expect", self._expect, nodes, [h or None for h in holds])
            if not any(holds):
                raise Retry("", Reason.UNEXPECTED)

    def read(self, page: ParseContext, links: Links | None = None) -> list[Columns]:
        """The page's own rows. Those of sub-tables go to `page.tables`."""
        frames = []
        paging = page.lease.mission.paging
        for nodes in self._row_nodes(page):
            if paging and paging.after and self._each:
                seen = [checksums.of_item(node, self._secrets) for node in nodes]
                page.overlap = seen.index(paging.after) + 1 if paging.after in seen else 0
                nodes = nodes[page.overlap :]
            page.nodes = nodes
            page.items += len(nodes)
            frame = self._frame(nodes, page)
            frames += [frame.columns] if self.gives_rows and frame.sources else []
            for rule in self._follow:
                if links is not None and (nodes or rule.is_page_wide):
                    rule.collect(nodes or [page.root], frame, page, links)
        if not (page.items or page.overlap):
            page.note(Problem.EMPTY_RULE, "each")
        return frames

    def _frame(self, nodes: list[Any], page: ParseContext) -> Frame:
        if not self._given:
            return without_blank_padding(self._rows.read(nodes, page, {}))
        carry = page.lease.mission.carry
        above = {name: [carry.get(name)] * len(nodes) for name in self._given}
        frame = without_blank_padding(self._rows.read(nodes, page, above))
        columns = {name: [carry.get(name)] * len(frame.sources) for name in self._carried}
        for name, column in frame.columns.items():
            carried = carry.get(name)
            columns[name] = [carried if value is None else value for value in column]
        return Frame(columns, frame.sources)

    def _root(self, page: ParseContext) -> Any:
        if self.rows_are_lines:
            return self._lines(page)
        root = page.document.read(FORMATS[self.format])
        return unix_lines(root) if self.read_as == "text" else root

    def _lines(self, page: ParseContext) -> list[Line]:
        document, wanted = page.document, frozenset(self._wanted_columns)
        # Columns alone do not say which kind of sheet it is, so the document does.
        form = FORMATS[self.spec.format or document.sniff()]
        sheets = document.read(
            form if form.rows_are_lines else FORMATS["csv"], wanted, self.spec.sheet
        )
        found = [sheet for sheet in sheets if sheet.columns]
        fitting = [
            sheet
            for sheet in found
            if not wanted or any(sheet.position(key) is not None for key in wanted)
        ]
        if found and not fitting:
            present = ", ".join(found[0].columns[:20])
            hint = '. If it is no table, set "format".' * (len(found[0].columns) < 2)
            raise WrongFormat(f"it has none of the rules' columns. It has: {present}{hint}")
        for sheet in found:
            if not any(sheet is other for other in fitting):
                page.note(Problem.EMPTY_RULE, "sheet", f"{sheet.name} has none of the columns")
        return [Line(sheet, cells) for sheet in fitting for cells in sheet.rows]

    def _row_nodes(self, page: ParseContext) -> Iterator[list[Any]]:
        for nodes in self._roots(page):
            if self._each is None:
                yield nodes
                continue
            matches = self._each.items(nodes, page)
            page.trace("each", self._each, nodes, matches)
            yield matches[0] if len(matches) == 1 else [row for rows in matches for row in rows]

    def _roots(self, page: ParseContext) -> Iterator[list[Any]]:
        if not self.rows_are_lines:
            yield [page.root]
            return
        from itertools import groupby

        for name, lines in groupby(page.root, lambda line: line.sheet.name):
            page.sheet = name
            yield list(lines)


def implied_format(spec: PageSpec) -> FormatName | None:
    """The format that the selectors which read the page itself call for, if they say."""
    if spec.sheet is not None:
        return "excel"
    kinds = set(page_level_kinds(spec))
    if kinds & {"css", "jsonld", "article", "table"}:
        return "html"
    return "json" if "json" in kinds else "csv" if "column" in kinds else None


def page_level_kinds(spec: PageSpec) -> Iterator[str]:
    pending = listed(spec.expect) + listed(spec.each)
    if spec.each is None:
        pending += [*as_field_map(spec.fields, "fields").values(), *listed(spec.follow)]
    while pending:
        one = pending.pop()
        if isinstance(one, list):
            pending += one
        elif isinstance(one, EachSpec) and one.table is not None:
            yield "table"
        elif isinstance(one, FieldSpec) and one.fields and not kinds_in(one):
            pending += listed(one.each) or as_field_map(one.fields, "fields").values()
        elif not isinstance(one, str) and not (isinstance(one, FollowSpec) and one.url):
            yield from kinds_in(one)[:1]
