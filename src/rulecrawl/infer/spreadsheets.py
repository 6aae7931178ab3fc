"""This module infers rules from CSV files and workbooks, whose headers say nearly everything."""

from collections.abc import Mapping

from rulecrawl.document.tabular.grids import Sheet, cell_value
from rulecrawl.infer.sample import Data, NothingFound, Pick, Proposal, Sample
from rulecrawl.infer.value_types import shortest, typed
from rulecrawl.infer.words import field_name, unused
from rulecrawl.job.templates import as_text
from rulecrawl.model.errors import unknown


def propose(sample: Sample) -> list[Proposal]:
    proposals: list[Proposal] = []
    headers = []
    for sheet in sorted(sample.root, key=lambda sheet: -len(sheet.rows)):
        if sheet.rows and sheet.columns not in headers:
            headers.append(sheet.columns)
            columns: dict[str, str] = {}
            for heading in sheet.columns:
                columns[unused(field_name(heading) or "column", columns)] = heading
            proposals.append(_proposal(sample, sheet, columns))
    return proposals


def pick(sample: Sample, heading: str) -> Pick:
    headings = [heading for sheet in sample.root for heading in sheet.columns]
    if heading not in headings:
        raise NothingFound(unknown("column", heading, headings))
    name = field_name(heading) or "column"
    rule = typed(sample, {}, {name: {"column": heading}})[name]
    return Pick(None, name, shortest(rule, "column"), rule.get("type"), [heading])


def from_examples(sample: Sample, examples: Mapping[str, str]) -> Proposal:
    wanted = set(examples.values())
    for sheet in sample.root:
        for cells in sheet.rows:
            texts = [as_text(cell_value(cell)) for cell in cells[: len(sheet.columns)]]
            if wanted.issubset(texts):
                columns = {name: sheet.columns[texts.index(t)] for name, t in examples.items()}
                return _proposal(sample, sheet, columns)
    raise NothingFound("No row of the sheet has all the examples.")


def _proposal(sample: Sample, sheet: Sheet, columns: Mapping[str, str]) -> Proposal:
    page: Data = {"format": sample.format}
    if any(other.columns != sheet.columns for other in sample.root):
        page["sheet"] = sheet.name
    rules = typed(sample, page, {name: {"column": heading} for name, heading in columns.items()})
    page["fields"] = {name: shortest(rule, "column") for name, rule in rules.items()}
    return Proposal("list", page, len(sample.rows(page)))
