"""Proposals as a job, and a job as short YAML."""

import json
import re
from collections.abc import Iterator
from typing import Any

from rulecrawl.infer.sample import Data, Proposal
from rulecrawl.infer.value_types import shortest

_WIDTH = 100
_PLAIN = re.compile(
    r"(?:[^\W\d]|[./$+])[^\0-\x1f\x7f-\xa0\u2028\u2029\ufeff\ud800-\udfff]*"
).fullmatch
_NEEDS_QUOTES = re.compile(
    r"(?i): |:$| #| $|^(?:true|false|null|yes|no|on|off|[-+]?\.\d.*|\+\d.*)$"
)


def untemplated(text: str) -> str:
    """Text as it must stand in a template to stay as it is."""
    return text.replace("{", "{{").replace("}", "}}")


def build_job(
    start: str | Data, proposal: Proposal, detail: Data | None = None, fetch: Data | None = None
) -> Data:
    """`detail` is the page type for the proposal's detail links. Both then fill one table."""
    first = dict(proposal.page)
    job: Data = {"start": shortest(start, "url")} | ({"fetch": fetch} if fetch else {})
    if not (detail and proposal.follow):
        return job | {"pages": {"items" if proposal.kind == "list" else "item": first}}
    # With a key, a row stays even if its link is dead or missing.
    table: Data = {"table": "items"} | ({"key": proposal.key} if proposal.key else {})
    carry = [proposal.key] if proposal.key else list(first["fields"])
    paging = {"paginate": first.pop("paginate")} if "paginate" in first else {}
    first = (table if proposal.key else {"table": False}) | first
    first["follow"] = [{**proposal.follow, "page": "item", "carry": carry}]
    return job | {"pages": {"list": first | paging, "item": table | detail}}


def to_yaml(job: Data) -> str:
    return "".join(f"{line}\n" for line in _block(job, ""))


def _block(mapping: Data, indent: str, *, are_fields: bool = False) -> Iterator[str]:
    for key, value in mapping.items():
        lead = f"{indent}{_scalar(key)}:"
        line = f"{lead} {_flow(value) if isinstance(value, (dict, list)) else _scalar(value)}"
        is_section = not are_fields and (len(indent) < 4 or key in ("fields", "follow"))
        if not (isinstance(value, (dict, list)) and value) or (
            not is_section and len(line) <= _WIDTH
        ):
            yield line
        elif isinstance(value, dict):
            yield lead
            yield from _block(value, f"{indent}  ", are_fields=key == "fields")
        else:
            yield lead
            for item in value:
                line = f"{indent}  - {_flow(item)}"
                if len(line) > _WIDTH and isinstance(item, dict):
                    first, *rest = _block(item, f"{indent}    ")
                    yield from (f"{indent}  - {first.lstrip()}", *rest)
                else:
                    yield line


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    return _scalar(value, in_flow=True)


def _scalar(value: Any, *, in_flow: bool = False) -> str:
    if isinstance(value, float) and "." not in repr(value):
        return repr(value).replace("e", ".0e")
    if not isinstance(value, str):
        return json.dumps(value)
    is_special = _NEEDS_QUOTES.search(value) or (in_flow and re.search(r"[\[\]{},:?]", value))
    if _PLAIN(value) and value.isprintable() and not is_special:
        return value
    if value.isprintable() and re.search(r'["\\]', value):
        return "'" + value.replace("'", "''") + "'"
    escaped = (
        c if c.isprintable() else f"\\U{ord(c):08x}" for c in json.dumps(value, ensure_ascii=False)
    )
    return "".join(escaped)
