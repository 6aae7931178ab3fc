"""This module checks rules from one page against a second, and mends what does not hold."""

from collections.abc import Mapping, Sequence
from typing import Any

from rulecrawl.infer.api import propose_detail
from rulecrawl.infer.sample import Data, Sample
from rulecrawl.infer.value_types import shortest
from rulecrawl.infer.words import unused
from rulecrawl.model.errors import DocumentError
from rulecrawl.rules.fields import EMPTY


def confirm_list(page: Data, first: Sample, second: Sample) -> tuple[Data, list[str]]:
    """The page type as it holds on the next page too, and what to tell the user."""
    before, after = first.rows(page), _rows(second, page) if second.format == first.format else []
    single = {key: value for key, value in page.items() if key != "paginate"}
    if after == before:
        return single, ["The next page had the same rows, so the job does not paginate."]
    if not after and first.format == "html" and "next" in page["paginate"]:
        return single, ["The next page had no such rows, so the job does not paginate."]
    notes = [f"The next page gave {len(after):,} more."]
    for name in page["fields"] if after else ():
        if _filled(before, name) * 2 > len(before) and not _filled(after, name):
            notes.append(f"{name} is empty there. Check its rule.")
    return _with_safe_types(page, second), notes


def detail_for(samples: Sequence[Sample], rows: Sequence[Mapping[str, Any]]) -> Data | None:
    """A page type for what the detail pages add to their list's `rows`, if they add anything."""
    page = propose_detail(samples[0])
    if not page["fields"]:
        return None
    others = [sample for sample in samples[1:] if sample.format == samples[0].format]
    for sample in others:
        page = _with_safe_types(page, sample)
    first, *rest = (row for sample in [samples[0], *others] for row in _rows(sample, page))
    known = max(rows, key=lambda row: sum(value in row.values() for value in first.values()))
    fields: Data = {}
    for name, rule in page["fields"].items():
        is_labelled = isinstance(rule, dict) and bool(rule.keys() & {"xpath", "jsonld", "then"})
        is_named = is_labelled or "format" in page
        # What two pages share, under no label, belongs to the site.
        is_furniture = not is_named and any(other[name] == first[name] for other in rest)
        is_accidental = ":nth-" in str(rule) and any(other[name] in EMPTY for other in rest)
        is_known = first[name] == known.get(name) or (
            first[name] in known.values() and len(str(first[name])) > 3
        )
        if not (is_furniture or is_accidental or is_known):
            fields[unused(name, [*known, *fields])] = rule
    return {**page, "fields": fields} if fields else None


def _with_safe_types(page: Data, sample: Sample) -> Data:
    """Loosens each type that would lose a value of this page."""
    fields = dict(page["fields"])
    for name, rule in page["fields"].items():
        if not isinstance(rule, dict) or rule.get("type") in (None, "url"):
            continue
        plain = {key: value for key, value in rule.items() if key != "type"}
        looser = {"int": "number", "datetime": "date"}.get(rule["type"], rule["type"])
        choices = [rule, {**rule, "type": looser}, plain]
        rows = _rows(sample, {**page, "fields": {str(at): c for at, c in enumerate(choices)}})
        fitting = next(at for at in range(3) if _filled(rows, str(at)) == _filled(rows, "2"))
        fields[name] = shortest(choices[fitting], "json" if sample.read_as == "json" else "css")
    return {**page, "fields": fields}


def _rows(sample: Sample, page: Data) -> list[Data]:
    try:
        return sample.rows(page)
    except DocumentError:
        return []


def _filled(rows: list[Data], name: str) -> int:
    return sum(row[name] not in EMPTY for row in rows)
