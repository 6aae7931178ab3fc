"""This module infers rules from JSON: its lists, their fields, and how an API is paged."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import msgspec

from rulecrawl.infer.html.paging import PAGE_NAMES
from rulecrawl.infer.html.row_detection import spread
from rulecrawl.infer.sample import ClickTarget, Data, NothingFound, Path, Pick, Proposal, Sample
from rulecrawl.infer.value_types import is_url, shortest, typed
from rulecrawl.infer.words import field_name, unused
from rulecrawl.infer.writing import untemplated
from rulecrawl.job.templates import as_text
from rulecrawl.model import urls

MAX_FIELDS = 60
_DEEPEST = 12
# In a path, every item of a list or every value of a map.
EVERY = -1

_SIMPLE_KEY = re.compile(r"[^\W\d][\w-]*").fullmatch
_NEXT = re.compile(r"next|cursor|after|continu|scroll_?id|(?:max|last|since)_?id", re.IGNORECASE)
_BACK = re.compile("prev|before|start", re.IGNORECASE)
_CURSOR_NAMES = re.compile(r"(?i).*(?:cursor|token|after|marker|continu\w+|_id)").fullmatch
_OFFSET_NAMES = re.compile(r"(?i)offset|start(?:_?index)?|from|skip|begin").fullmatch
_SIZE_NAMES = re.compile(r"(?i)limit|(?:page_?)?size|per_?page|count|rows|take|length").fullmatch
_TOTAL = re.compile(r"(?i)total(?:_?(?:count|items|results|records|elements|rows))?").fullmatch
_MORE = re.compile(r"(?i)(?:has_?)?more|has_?next(?:_?page)?").fullmatch
_WRAPPERS = ("node", "attributes", "fields", "_source", "data", "properties")


def selector(path: Path) -> str:
    """A dotted path if one can say it, else a JSONPath."""
    if EVERY not in path and all(isinstance(key, int) or _SIMPLE_KEY(key) for key in path):
        return ".".join(map(str, path)) or "."
    steps = (
        "[*]" if key == EVERY else f".{key}" if str(key).isidentifier() else f"[{_json(key)}]"
        for key in path
    )
    return f"${''.join(steps)}"


def propose(sample: Sample) -> list[Proposal]:
    lists = ranked_lists(sample.root)[:4]
    proposals = [_list_proposal(sample, path, row_fields(sample.root, path)) for path in lists]
    proposals = [proposal for proposal in proposals if proposal.page["fields"]]
    page = propose_detail(sample)
    if page["fields"] and isinstance(sample.root, dict):
        # An order has lines and a product has reviews, but the page is about the one thing.
        holder = lists and _at(sample.root, lists[0][: lists[0].index(EVERY) - 1])
        is_one = isinstance(holder, dict) and "id" in holder and holder.keys() & {"name", "title"}
        proposals.insert(0 if is_one else len(proposals), Proposal("detail", page, 1))
    return proposals


def propose_detail(sample: Sample) -> Data:
    found = list(_leaves(sample.root)) if isinstance(sample.root, dict) else []
    inner = [path for path in found if path[0] in ("data", "result") and len(path) > 1]
    return _page(sample, None, _named(inner or found, [sample.root], skip=bool(inner)))


def ranked_lists(root: Any) -> list[Path]:
    """The paths of the lists of objects. Each ends in EVERY."""
    scores: Counter[Path] = Counter()
    pending: list[tuple[Path, Any]] = [((), root)]
    for path, value in pending:
        if len(path) > _DEEPEST or not isinstance(value, (dict, list)):
            continue
        if _is_collection(value):
            items = list(value.values()) if isinstance(value, dict) else value
            some = spread(items, 6)
            size = sum(min(len(list(islice(_leaves(item), 12))), 12) for item in some) / len(some)
            # A list within each row is seldom the point, unless the rows only group it.
            scores[*path, EVERY] += int(100 * len(items) * size / 4 ** path.count(EVERY))
            pending += [((*path, EVERY), item) for item in some]
        elif isinstance(value, dict):
            pending += [((*path, key), item) for key, item in value.items()]
    return [path for path, score in scores.most_common() if score]


def row_fields(root: Any, path: Path) -> dict[str, Data]:
    rows = [value for _, value in islice(_expand(root, path), 2000)]
    found = dict.fromkeys(leaf for row in spread(rows, 60) for leaf in _leaves(row))
    return _named([leaf for leaf in found if not any(other[:-1] == leaf for other in found)], rows)


def each_of(root: Any, path: Path) -> str:
    is_array = EVERY not in path[:-1] and isinstance(_at(root, path[:-1]), list)
    written = selector(path[:-1]) if is_array else ""
    return written if written and not written.startswith("$") else selector(path)


def pick(sample: Sample, clicked: Path, each: Any, single: bool) -> Pick:
    path = _checked(sample, clicked)
    rows = None if single else _rows_for(sample, path, each)
    if rows is None:
        rule: Data = {"json": selector(path)} | ({} if each is None else {"within": "page"})
        matches: list[ClickTarget] = [path]
        inner = path
    else:
        each = each or each_of(sample.root, rows)
        inner = path[len(rows) :]
        if inner and isinstance(_at(sample.root, path[:-1]), list) and _is_tag(sample, path, rows):
            inner = (*inner[:-1], EVERY)
        rule = {"json": selector(inner)} | ({"many": True} if EVERY in inner else {})
        matches = [found for found, _ in _expand(sample.root, rows + inner)]
    name = _name(inner or path)
    rule = typed(sample, {"each": each}, {name: rule})[name]
    return Pick(each, name, shortest(rule, "json"), rule.get("type"), matches)


def pick_follow(sample: Sample, path: Path, each: Any, url: str | None) -> Data:
    picked = pick(sample, path, each, single=False)
    value = as_text(_at(sample.root, path))
    if url is None:
        if not is_url(value):
            raise NothingFound(f"{value[:60]} is no address. Give one detail URL that contains it.")
        rule = picked.rule["json"] if isinstance(picked.rule, dict) else picked.rule
        is_relative = each is not None or picked.each is None
        return {"json": rule} if is_relative else {"json": picked.each, "then": rule}
    address = untemplated(url.strip())
    places = list(re.finditer(rf"(?<![\w%]){re.escape(urls.escape(value))}(?!\w)", address))
    if not places or places[-1].start() < address.find("/", 8):
        raise NothingFound(f"The URL does not contain {value[:60]}.", code="not_in_url")
    return {"url": f"{address[: places[-1].start()]}{{{picked.name}}}{address[places[-1].end() :]}"}


def pick_next(sample: Sample, path: Path) -> Data:
    value = _at(sample.root, _checked(sample, path))
    if is_url(value) or str(value).startswith("?"):
        return {"next": selector(path)}
    key = _last_key(path)
    parameters = _parameters(sample)
    if PAGE_NAMES(key) and type(value) is int:
        return {"number": _first(parameters, PAGE_NAMES) or key}
    if _OFFSET_NAMES(key) and (counted := _by_offset(sample, parameters)):
        return counted
    # The id of the last row is the cursor, whichever row was clicked.
    rows = [index for index, step in enumerate(path) if isinstance(step, int)]
    source = selector(path)
    if rows and not source.startswith("$"):
        source = ".".join("-1" if at == rows[0] else str(step) for at, step in enumerate(path))
    return {"cursor": _cursor_name(key, parameters), "from": source}


def from_examples(sample: Sample, examples: Mapping[str, str]) -> Proposal:
    found: dict[str, list[Path]] = {name: [] for name in examples}
    for path, value in _scalars(sample.root):
        for name, text in examples.items():
            if _is_example(value, text.strip()):
                found[name].append(path)
    for name in (name for name in examples if not found[name]):
        raise NothingFound(f'No value is "{examples[name]}", the example for {name}.')
    lead = min(found.values(), key=len)[0]
    paths: dict[str, Path] = {}
    for name in examples:
        unclaimed = [path for path in found[name] if path not in paths.values()] or found[name]
        paths[name] = max(unclaimed, key=lambda path: _in_common(path, lead))
    longest = max(paths.values(), key=lambda path: sum(_in_common(path, p) for p in paths.values()))
    rows = _rows_for(sample, longest, None)
    each = rows and each_of(sample.root, rows)
    fields = {name: pick(sample, path, each, not each).rule for name, path in paths.items()}
    if rows is None:
        return Proposal("detail", {"format": sample.format, "fields": fields}, 1)
    proposal = _list_proposal(sample, rows, row_fields(sample.root, rows))
    return proposal._replace(page={**proposal.page, "fields": fields})


def _list_proposal(sample: Sample, path: Path, fields: dict[str, Data]) -> Proposal:
    page = _page(sample, each_of(sample.root, path), fields)
    rows = sample.rows(page) if fields else []
    page |= {"paginate": paging} if (paging := _paging(sample, len(rows))) else {}
    site = urls.origin(sample.url) if sample.url else ""
    for name in ("url", "link", "href", "detail_url", "self", "links_self"):
        links = {str(row.get(name)) for row in rows}
        if len(links) == len(rows) > 0 and site and all(u.startswith(f"{site}/") for u in links):
            return Proposal("list", page, len(rows), {"json": fields[name]["json"]}, name)
    return Proposal("list", page, len(rows))


def _page(sample: Sample, each: str | None, fields: dict[str, Data]) -> Data:
    page: Data = {"format": sample.format} | ({"each": each} if each else {})
    rules = typed(sample, page, fields) if fields else {}
    return page | {"fields": {name: shortest(rule, "json") for name, rule in rules.items()}}


def _paging(sample: Sample, rows: int) -> Data | None:
    about = {path: _at(sample.root, path) for path in islice(_leaves(sample.root), 200)}
    parameters = _parameters(sample)
    onward = [
        path
        for path, value in about.items()
        if path and _NEXT.search(selector(path[-2:])) and not _BACK.search(_last_key(path))
        if type(value) in (str, int) and value != "" and not _MORE(_last_key(path))
    ]
    linked = next((p for p in onward if is_url(about[p]) or str(about[p])[0] == "?"), None)
    paging: Data | None
    if linked:
        paging = {"next": selector(linked)}
    elif re.search(r'rel="?next', sample.response.header("link") or ""):
        paging = {"next": {"header": "link"}}
    elif number := _first(parameters, PAGE_NAMES):
        paging = {"number": number}
    elif (paging := _by_offset(sample, parameters)) is None and onward:
        paging = pick_next(sample, onward[0])
    keys = {_last_key(path): path for path in reversed(about) if path}
    if paging is None and not sample.mission.keys() & {"data", "json"}:
        # The response names its page, though the request did not.
        if (number := _first(keys, PAGE_NAMES)) and about[keys[number]] == 1:
            paging = {"number": "page" if number.lower().startswith("cur") else number}
        elif (offset := _first(keys, _OFFSET_NAMES)) and about[keys[offset]] == 0 and rows:
            paging = {"offset": offset, "step": rows}
    if paging and (more := _first(keys, _MORE)) and about[keys[more]] in (True, False):
        paging["while"] = selector(keys[more])
    if paging and (total := _first(keys, _TOTAL)) and _starts_at_the_top(parameters):
        is_count = type(about[keys[total]]) is int and about[keys[total]] >= rows
        paging |= {"total": selector(keys[total])} if is_count else {}
    return paging


def _starts_at_the_top(parameters: Data) -> bool:
    counters = [name for name in parameters if _matches(name, PAGE_NAMES, _OFFSET_NAMES)]
    return all(str(parameters[name]) in ("0", "1", "") for name in counters)


def _by_offset(sample: Sample, parameters: Data) -> Data | None:
    offset = _first(parameters, _OFFSET_NAMES)
    if offset is None or not str(parameters[offset]).isdecimal():
        return None
    lists = ranked_lists(sample.root)
    rows = sum(1 for _ in _expand(sample.root, lists[0])) if lists else 0
    size = _first(parameters, _SIZE_NAMES)
    # A server may give fewer rows than were asked for, and a step of the limit would skip some.
    step = size if size and str(parameters[size]) == str(rows) else rows
    return {"offset": offset, "step": step} if step else None


def _cursor_name(key: str, parameters: Data) -> str:
    plain = re.sub(r"(?i)^(?:next|end)_?(?=.)", "", key)
    plain = plain[:1].lower() + plain[1:]
    same = [name for name in parameters if name.rpartition(".")[2].lower() == plain.lower()]
    visible = {name: value for name, value in parameters.items() if "${" not in str(value)}
    named = _first(visible, _OFFSET_NAMES if _OFFSET_NAMES(plain) else _CURSOR_NAMES)
    if named and named.endswith("_id") and not plain.endswith("id"):
        named = None
    return next(iter(same), named or ("cursor" if plain == "next" else plain))


def _parameters(sample: Sample) -> Data:
    """The request's parameters, by the names that `paginate` would use."""
    found: Data = dict(parse_qsl(urlsplit(sample.url).query, keep_blank_values=True))
    data, body = sample.mission.get("data"), sample.mission.get("json")
    found |= dict(parse_qsl(data, keep_blank_values=True)) if isinstance(data, str) else data or {}
    paths = (path for path in _leaves(body) if path and not selector(path).startswith("$"))
    return found | {selector(path): _at(body, path) for path in paths}


def _first(names: Mapping[str, Any], test: Any) -> str | None:
    return next((name for name in names if _matches(name, test)), None)


def _matches(name: str, *tests: Any) -> bool:
    return any(test(name.rpartition(".")[2]) for test in tests)


def _rows_for(sample: Sample, path: Path, each: Any) -> Path | None:
    """The list that has the path in a row: the one that `each` selects, or else the likeliest."""
    around = []
    general: Path = ()
    for depth in range(len(path)):
        holder = _at(sample.root, path[:depth])
        is_list = isinstance(holder, list) or _is_collection(holder)
        general += (EVERY if is_list else path[depth],)
        around += [general] if is_list else []
    if each is not None:
        rows = {id(row) for row in sample.select_rows(each)}
        return next((p for p in around if id(_at(sample.root, path[: len(p)])) in rows), None)
    ranked = [one for one in ranked_lists(sample.root) if one in around]
    return next(iter(ranked + around), None)


def _is_tag(sample: Sample, path: Path, rows: Path) -> bool:
    """One of several texts, as against a place in a pair of coordinates."""
    lists = (value for _, value in islice(_expand(sample.root, rows + path[len(rows) : -1]), 30))
    sizes = {len(value) for value in lists if isinstance(value, list)}
    is_in_row = len(path) > len(rows) + 1
    return is_in_row and (len(sizes) > 1 or isinstance(_at(sample.root, path), str))


def _is_collection(value: Any) -> bool:
    if isinstance(value, list):
        return bool(value) and all(isinstance(one, (dict, list)) for one in spread(value, 6))
    if not isinstance(value, dict) or len(value) < 3:
        return False
    some = list(islice(value.values(), 6))
    if not all(isinstance(one, dict) and one for one in some):
        return False
    return all(
        len(one.keys() & some[0].keys()) * 2 > len(one.keys() | some[0].keys()) for one in some
    )


def _leaves(value: Any, path: Path = ()) -> Iterator[Path]:
    """The paths to a row's own values. A list of objects is no value; a row that is a list has."""
    if isinstance(value, dict):
        for key, item in (
            value.items() if len(path) < 4 and not (path and _is_collection(value)) else ()
        ):
            yield from _leaves(item, (*path, key))
    elif isinstance(value, list) and not path:
        yield from (
            (at,) for at, item in enumerate(value[:MAX_FIELDS]) if not isinstance(item, dict)
        )
    elif not _is_collection(value):
        yield path


def _named(paths: list[Path], rows: list[Any], *, skip: bool = False) -> dict[str, Data]:
    fields: dict[str, Data] = {}
    some = spread(rows, 60)
    for path in paths:
        if len(fields) < MAX_FIELDS and any(_at(row, path) not in (None, []) for row in some):
            is_wrapped = len(path) > 1 and (skip or path[0] in _WRAPPERS)
            name = field_name("_".join(map(str, path[is_wrapped:]))) or _name(path)
            fields[unused(name, fields)] = {"json": selector(path)}
    return fields


def _name(path: Path) -> str:
    last = path[-1] if path else None
    if isinstance(last, int) and last != EVERY and not _last_key(path):
        return f"column_{last + 1}"
    return field_name(_last_key(path)) or "value"


def _last_key(path: Path) -> str:
    return next((key for key in reversed(path) if isinstance(key, str)), "")


def _at(value: Any, path: Path) -> Any:
    for key in path:
        if isinstance(value, dict):
            value = value.get(key)
        else:
            is_there = isinstance(value, list) and isinstance(key, int) and 0 <= key < len(value)
            value = value[key] if is_there else None
    return value


def _checked(sample: Sample, path: Path) -> Path:
    holder = _at(sample.root, path[:-1])
    keys = range(len(holder)) if isinstance(holder, list) else holder
    if not path or not isinstance(keys, (dict, range)) or path[-1] not in keys:
        raise NothingFound("The document has no such value.")
    return path


def _members(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, (dict, list)):
        yield from value.items() if isinstance(value, dict) else enumerate(value)


def _expand(value: Any, path: Path, done: Path = ()) -> Iterator[tuple[Path, Any]]:
    if not path:
        yield done, value
    elif path[0] == EVERY:
        for key, item in _members(value):
            yield from _expand(item, path[1:], (*done, key))
    elif (item := _at(value, path[:1])) is not None:
        yield from _expand(item, path[1:], (*done, path[0]))


def _scalars(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if not isinstance(value, (dict, list)):
        yield path, value
    for key, item in _members(value) if len(path) < 2 * _DEEPEST else ():
        yield from _scalars(item, (*path, key))


def _is_example(value: Any, text: str) -> bool:
    if type(value) in (int, float):
        return re.fullmatch(r"-?\d{1,99}(?:\.\d+)?", text) is not None and float(text) == value
    return value is not None and as_text(value).strip() == text


def _in_common(one: Path, other: Path) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (a, b) in pairs if a != b), min(len(one), len(other)) - 1)


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
