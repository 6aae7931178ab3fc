"""This module reads and changes the one parameter of a mission that pagination varies."""

from copy import deepcopy
from typing import Any, Literal
from urllib.parse import unquote_plus

from msgspec.structs import replace

from rulecrawl.job.request_specs import SLOT
from rulecrawl.job.secrets import literal, map_text
from rulecrawl.job.templates import as_text, escape_in_url
from rulecrawl.model import bodies, urls
from rulecrawl.model.mission import Mission, Paging
from rulecrawl.rules.selectors.queries import step

Part = Literal["query", "data", "json", "template"]


def locate(mission: Mission, name: str) -> Part | None:
    """Where the mission has the parameter, if it does."""
    if mission.paging and mission.paging.name == name:
        return "template"
    if name in _pairs(mission.url.partition("?")[2]):
        return "query"
    if name in (_pairs(mission.data) if isinstance(mission.data, str) else mission.data or ()):
        return "data"
    *path, last = name.split(".")
    holder = _follow(mission.json, path)
    is_there = last in holder if isinstance(holder, dict) else step(holder, last) is not None
    return "json" if is_there else None


def read(mission: Mission, name: str) -> Any:
    match locate(mission, name), mission.data:
        case "template", _:
            return mission.paging and mission.paging.value
        case "query", _:
            return _pairs(mission.url.partition("?")[2])[name]
        case "data", str(text):
            return _pairs(text)[name]
        case "data", dict(form):
            return form[name]
    return _follow(mission.json, name.split("."))


def has_value(mission: Mission, value: Any, besides: str) -> bool:
    """Whether a parameter at the top of the query or the body has this value."""
    parts = mission.url.partition("?")[2], mission.data, mission.json
    maps = [_pairs(part) if isinstance(part, str) else part for part in parts]
    given = (pair for one in maps if isinstance(one, dict) for pair in one.items())
    return any(name != besides and str(found) == str(value) for name, found in given)


def changed(mission: Mission, name: str, part: Part, value: Any, encoding: str) -> Mission:
    """Return a copy of the mission with the parameter set to `value`. Raises ValueError."""
    kept = map_text(value, literal) if mission.references else value
    if part == "template":
        assert mission.paging is not None
        return _filled(mission, mission.paging, value, kept, encoding)
    if part == "query":
        path, _, query = mission.url.partition("?")
        return replace(mission, url=f"{path}?{_with_pair(query, name, value, encoding)}")
    if part == "data" and isinstance(mission.data, str):
        return replace(mission, data=_with_pair(mission.data, name, value, mission.encoding))
    if part == "data":
        form = mission.data if isinstance(mission.data, dict) else {}
        return replace(mission, data={**form, name: kept})
    *keys, last = name.split(".")
    body = holder = deepcopy(mission.json) or {}
    try:
        for key in keys:
            if step(holder, key) is None:
                holder[key] = {}
            holder = step(holder, key)
        holder[int(last) if isinstance(holder, list) else last] = kept
    except (TypeError, IndexError):
        raise ValueError(f"the JSON body has no place for {name}") from None
    return replace(mission, json=body)


def _filled(mission: Mission, paging: Paging, value: Any, kept: Any, encoding: str) -> Mission:
    template = paging.template
    assert template is not None

    def fill(text: str) -> Any:
        return kept if text == SLOT else text.replace(SLOT, as_text(kept))

    url, data = template.url, template.data
    while SLOT in url:
        before, _, after = url.partition(SLOT)
        url = before + escape_in_url(as_text(value), before, encoding) + after
    if isinstance(data, str):
        escape = bodies.escape_for(bodies.raw_content_type(data, mission.headers), mission.encoding)
        text = escape(as_text(value))
        data = data.replace(SLOT, literal(text) if mission.references else text)
    else:
        data = map_text(data, fill)
    headers = {name: as_text(fill(text)) for name, text in template.headers.items()}
    json, paging = map_text(template.json, fill), replace(paging, value=value)
    return replace(mission, url=url, data=data, json=json, headers=headers, paging=paging)


def _follow(value: Any, keys: list[str]) -> Any:
    for key in keys:
        value = step(value, key)
    return value


def _pairs(query: str) -> dict[str, str]:
    pairs = (pair.partition("=") for pair in query.split("&") if pair)
    return {unquote_plus(name): unquote_plus(value) for name, _, value in pairs}


def _with_pair(query: str, name: str, value: Any, encoding: str) -> str:
    """The other pairs keep their spelling and their order."""
    pairs = [pair for pair in query.split("&") if pair]
    escaped = urls.escape(as_text(value), encoding)
    for position, pair in enumerate(pairs):
        if unquote_plus(written := pair.partition("=")[0]) == name:
            pairs[position] = f"{written}={escaped}"
            return "&".join(pairs)
    return "&".join([*pairs, f"{urls.escape(name, encoding)}={escaped}"])
