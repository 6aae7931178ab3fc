"""Translates the `$` spelling of fields into the usual one."""

from typing import Any

from rulecrawl.job.spec import DollarRule, EachSpec, Field, Fields, FieldSpec
from rulecrawl.model.errors import JobError

FLATTENED = "__datas__"


def as_field_map(fields: Fields, place: str) -> dict[str, Field]:
    if isinstance(fields, dict):
        return fields
    translated: dict[str, Field] = {}
    for index, rule in enumerate(fields):
        if rule.name in translated:
            twice = "two flattened siblings" if rule.name == FLATTENED else "the name appears twice"
            raise JobError(f"{place}.{index}", f'"{rule.name}": {twice}')
        translated[rule.name] = _translate(rule, f"{place}.{index}")
    return translated


def _translate(rule: DollarRule, place: str) -> Field:
    path = rule.parse_rule or "."
    selector: dict[str, Any] = {rule.parse_method: path} if rule.parse_method else {}
    if rule.value_type == "raw":
        if rule.each:
            raise JobError(place, '"$each" needs "$value_type": "recursion"')
        return FieldSpec(**selector) if selector else path
    if not rule.each:
        if not selector:
            raise JobError(place, 'the key "$parse_method" is missing')
        return FieldSpec(**selector, many=True)
    if rule.parse_method == "column":
        # A sheet is already read a line at a time.
        selector = {"column": "."}
    return FieldSpec(
        each=EachSpec(**selector) if selector else path,
        fields=as_field_map(rule.each, f"{place}.$each"),
        flatten=rule.name == FLATTENED,
    )
