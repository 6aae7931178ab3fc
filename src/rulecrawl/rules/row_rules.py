"""This module builds rows from fields, with sub-rows nested, flattened or in their own table."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any, NamedTuple

from rulecrawl.job.dollar import as_field_map
from rulecrawl.job.spec import Field as FieldSpecs
from rulecrawl.job.spec import Fields, FieldSpec, listed
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.reasons import Problem
from rulecrawl.rules.fields import EMPTY, Field
from rulecrawl.rules.parse_context import Columns, ParseContext
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector, kinds_in
from rulecrawl.rules.selectors.selector import Itself, Selector

# Rows few enough to stay in the processor's cache from one field to the next.
BLOCK = 256


class Frame(NamedTuple):
    """A frame is a set of rows held as columns, with the node that each row came from."""

    columns: Columns
    # For each row, the position of the node that it came from. It never decreases.
    sources: Sequence[int]
    # For each row, whether it only stands for an empty list. Empty if none does.
    padding: Sequence[bool] = ()


class TableSpec(NamedTuple):
    """A table spec gives an output table's columns and key, and its place in the job file."""

    name: str
    columns: list[str]
    key: list[str]
    place: str
    # The declared type of each column that holds single values of one type.
    types: Mapping[str, str] = {}


def as_dicts(columns: Columns) -> list[dict[str, Any]]:
    count = len(next(iter(columns.values()), ()))
    if count == 1:
        return [{name: value for name, (value,) in columns.items()}]
    # Filling copies of one dict, a column at a time, takes half as long as dict(zip(...)).
    rows = list(map(dict.copy, repeat(dict.fromkeys(columns), count)))
    for name, column in columns.items():
        for row, value in zip(rows, column, strict=True):
            row[name] = value
    return rows


def pick(columns: Columns, positions: Sequence[int]) -> Columns:
    return {name: [column[at] for at in positions] for name, column in columns.items()}


def without_blank_padding(frame: Frame) -> Frame:
    if not frame.padding:
        return frame
    columns = frame.columns.values()
    kept = [
        row
        for row, is_padding in enumerate(frame.padding)
        if not is_padding or any(column[row] is not None for column in columns)
    ]
    return Frame(pick(frame.columns, kept), [frame.sources[row] for row in kept])


class RowRules:
    """Row rules are the compiled fields at one level of nesting. They turn nodes into a `Frame`.

    `PageType` owns the top level, and `SubRowRules` each level below. `parent` is the nearest table
    above, with its key.
    """

    def __init__(
        self,
        fields: Fields,
        context: CompileContext,
        place: str,
        parent: TableSpec,
        label: str = "",
    ) -> None:
        specs = as_field_map(fields, place)
        self._label = label
        self._fields: dict[str, Field] = {}
        self._groups: dict[str, SubRowRules] = {}
        # Names from above that this level, or one below, needs the values of.
        self.needs: set[str] = set()

        visible = list(context.names.row)
        simple = [name for name, spec in specs.items() if not _is_group(spec)]
        for name in sorted(simple, key=lambda name: _is_template(specs[name])):
            here = replace(context.with_names(visible), used_names=set())
            self._fields[name] = Field(label + name, specs[name], here, f"{place}.{name}")
            self.needs |= here.used_names & set(context.names.row)
            visible = [*visible, name]
        below = context.with_names(visible)
        self.types = {name: field.type for name, field in self._fields.items() if field.type}
        parent = parent._replace(types={**parent.types, **self.types})
        for name, spec in specs.items():
            if isinstance(spec, FieldSpec) and _is_group(spec):
                self._groups[name] = SubRowRules(
                    name, spec, below, f"{place}.{name}", parent, label
                )
                self.needs |= self._groups[name].needs - set(simple)
                self.types |= self._groups[name].parent_types

        self._required = [name for name, field in self._fields.items() if field.required]
        self._only_lookups = all(field.is_lookup for field in self._fields.values())
        self.columns = self._column_names(specs, place)
        self.tables = [table for group in self._groups.values() for table in group.tables]

    def read(self, nodes: list[Any], page: ParseContext, above: Columns) -> Frame:
        page.row = row = dict(above)
        self._read_fields(nodes, page, row)
        sources: Sequence[int] = range(len(nodes))
        if not self._groups and not self._required:
            return Frame({name: row[name] for name in self.columns}, sources)

        matches = {name: group.match(nodes, page) for name, group in self._groups.items()}
        needed = {name: row[name] for name in self._required}
        needed |= {name: matches[name] for name, group in self._groups.items() if group.required}
        if lacking := self._lacking(needed, page):
            sources = [at for at in sources if at not in lacking]
            row, matches = pick(row, sources), pick(matches, sources)

        flat = None
        nested: Columns = {}
        for name, group in self._groups.items():
            if group.flatten:
                flat = group.flattened(matches[name], page, row)
            else:
                nested[name] = group.nested(matches[name], page, row)
        row |= nested
        if flat is None:
            return Frame({name: row[name] for name in self.columns}, sources)
        own = {name: row[name] for name in self.columns if name not in flat.columns}
        row = pick(own, flat.sources) | flat.columns
        columns = {name: row[name] for name in self.columns}
        return Frame(columns, [sources[at] for at in flat.sources], flat.padding)

    def _read_fields(self, nodes: list[Any], page: ParseContext, row: Columns) -> None:
        if len(nodes) <= BLOCK or not self._only_lookups or page.steps is not None:
            for name, field in self._fields.items():
                row[name] = field.read(nodes, page)
            return
        row |= {name: [] for name in self._fields}
        for start in range(0, len(nodes), BLOCK):
            block = nodes[start : start + BLOCK]
            for name, field in self._fields.items():
                row[name] += field.read(block, page)

    def _lacking(self, required: Columns, page: ParseContext) -> set[int]:
        lacking: set[int] = set()
        for name, column in required.items():
            if missing := [at for at, value in enumerate(column) if value in EMPTY]:
                page.note(Problem.REQUIRED, self._label + name, count=len(missing))
                lacking.update(missing)
        return lacking

    def _column_names(self, specs: dict[str, FieldSpecs], place: str) -> list[str]:
        flattened = [name for name, group in self._groups.items() if group.flatten]
        if len(flattened) > 1:
            problem = f'"{flattened[0]}" and "{flattened[1]}" are both flattened, so rows would '
            raise JobError(place, problem + 'multiply. Nest one, or give it a "table".')
        columns: list[str] = []
        for name in specs:
            for column in self._groups[name].parent_columns if name in self._groups else [name]:
                if column in columns:
                    raise JobError(
                        place, f'"{column}" is used at two flattened levels. Rename one.'
                    )
                columns.append(column)
        return columns


class SubRowRules:
    """Sub-row rules are the compiled form of a field that has `fields` of its own."""

    def __init__(
        self,
        name: str,
        spec: FieldSpec,
        context: CompileContext,
        place: str,
        parent: TableSpec,
        label: str,
    ) -> None:
        _check_group(spec, place)
        self._name = label + name
        self.flatten = spec.flatten
        self.required = spec.required
        self._is_list = spec.each is not None or spec.many
        self._selector: Selector = Itself(context.given)
        inner = context = context.for_sub_rows()
        if spec.each is not None or _selects(spec):
            rows, at = (spec, place) if spec.each is None else (spec.each, f"{place}.each")
            self._selector = compile_selector(rows, context, at)
            inner = context.in_rows_of(self._selector)

        self._table = spec.table
        self._key: list[str] = listed(spec.key)
        own = TableSpec(spec.table, [], self._key, place) if spec.table else parent
        inner_label = label if spec.flatten else f"{self._name}."
        self._rows = RowRules(spec.fields or {}, inner, f"{place}.fields", own, inner_label)
        self.needs = set(self._rows.needs)
        self.tables: list[TableSpec] = list(self._rows.tables)
        self.parent_columns = self._rows.columns if spec.flatten else [name]
        self.parent_types: dict[str, str] = self._rows.types if spec.flatten else {}
        # For keyless sub-rows in their own table: each new column, and the parent's field for it.
        self._parent_key: dict[str, str] = {}
        if spec.table:
            check_key(self._key, self._rows.columns, f"{place}.key")
            if not self._key:
                self.parent_columns = []
                self._inherit_key(parent, context, place)
            inherited = self._parent_key.items()
            types = {new: parent.types[old] for new, old in inherited if old in parent.types}
            columns = [*self._parent_key, *self._rows.columns]
            self.tables.insert(0, own._replace(columns=columns, types=types | self._rows.types))

    def match(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        matches = self._selector.items(nodes, page)
        if not self._is_list:
            matches = [found[:1] for found in matches]
        page.trace(self._name, self._selector, nodes, matches)
        return matches

    def nested(self, matches: list[list[Any]], page: ParseContext, row: Columns) -> list[Any]:
        frame = without_blank_padding(self._read(matches, page, row))
        values: list[Any] = []
        if self._table is None:
            values = as_dicts(frame.columns)
        else:
            inherited = {column: row[name] for column, name in self._parent_key.items()}
            page.tables.append((self._table, pick(inherited, frame.sources) | frame.columns))
            if len(self._key) == 1:
                values = frame.columns[self._key[0]]
            elif self._key:
                values = as_dicts({name: frame.columns[name] for name in self._key})
        lists = _by_parent(values, frame.sources, len(matches))
        return lists if self._is_list else [found[0] if found else None for found in lists]

    def flattened(self, matches: list[list[Any]], page: ParseContext, row: Columns) -> Frame:
        frame = self._read(matches, page, row)
        childless = set(range(len(matches))).difference(frame.sources)
        if not childless:
            return frame
        # A childless parent takes the blank row that is added at the end of each column.
        blank = len(frame.sources)
        parents = [*frame.sources, *childless]
        order = sorted(range(len(parents)), key=parents.__getitem__)
        positions = [min(at, blank) for at in order]
        padding = [*(frame.padding or [False] * blank), True]
        return Frame(
            pick({name: [*column, None] for name, column in frame.columns.items()}, positions),
            [parents[at] for at in order],
            [padding[at] for at in positions],
        )

    def _read(self, matches: list[list[Any]], page: ParseContext, row: Columns) -> Frame:
        """The sub-rows of all parents at once, each with its parent as its source."""
        parents = list(chain.from_iterable(map(repeat, range(len(matches)), map(len, matches))))
        above = pick({name: row[name] for name in self._rows.needs}, parents)
        frame = self._rows.read(list(chain.from_iterable(matches)), page, above)
        if isinstance(frame.sources, range):
            return frame._replace(sources=parents)
        return frame._replace(sources=[parents[at] for at in frame.sources])

    def _inherit_key(self, parent: TableSpec, context: CompileContext, place: str) -> None:
        for name in parent.key:
            if name not in context.names.row:
                problem = f'these rows gain the key "{name}", so it must be a field above them'
                raise JobError(place, problem)
            column = f"{parent.name}_{name}" if name in self._rows.columns else name
            self._parent_key[column] = name
            self.needs.add(name)


def check_key(key: Iterable[str], columns: list[str], place: str) -> None:
    for name in key:
        if name not in columns:
            raise JobError(place, unknown("field", name, columns))


def _by_parent(values: list[Any], parents: Sequence[int], count: int) -> list[list[Any]]:
    ends = [bisect_left(parents, parent) for parent in range(1, count + 1)]
    return [values[start:end] for start, end in zip([0, *ends], ends, strict=False)]


def _check_group(spec: FieldSpec, place: str) -> None:
    if not spec.fields:
        raise JobError(f"{place}.fields", "give at least one field")
    for key in ("join", "default", "replace", "type", "pattern", "timezone", "download"):
        if getattr(spec, key) != getattr(FieldSpec(), key):
            raise JobError(place, f'"{key}" applies to a value. Move it to one of the "fields".')
    if spec.each is not None and _selects(spec):
        raise JobError(place, 'put the selector, and "within", inside "each"')
    if spec.flatten and spec.table:
        raise JobError(place, 'sub-rows are flattened or go to a "table", not both')
    if spec.key and not spec.table:
        raise JobError(place, '"key" needs "table"')


def _selects(spec: FieldSpec) -> bool:
    return bool(kinds_in(spec) or spec.attr or spec.as_ or spec.then or spec.within == "page")


def _is_group(spec: FieldSpecs) -> bool:
    return isinstance(spec, FieldSpec) and spec.fields is not None


def _is_template(spec: FieldSpecs) -> bool:
    return any(isinstance(one, FieldSpec) and isinstance(one.value, str) for one in listed(spec))
