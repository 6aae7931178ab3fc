"""This module infers rules from XML, where the elements' names are the structure."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import islice, takewhile
from typing import Any

from rulecrawl.document.html.markup import Element
from rulecrawl.infer.html.candidates import text_of
from rulecrawl.infer.html.columns import MAX_COLUMNS
from rulecrawl.infer.html.row_detection import spread
from rulecrawl.infer.sample import Data, NothingFound, Pick, Proposal, Sample
from rulecrawl.infer.value_types import shortest, typed
from rulecrawl.infer.words import children, field_name, lineage, unused, xpath_string


def propose(sample: Sample) -> list[Proposal]:
    proposals = [_list_proposal(sample, each) for each in _lists(sample)[:3]]
    page = propose_detail(sample)
    return proposals or ([Proposal("detail", page, 1)] if page["fields"] else [])


def propose_detail(sample: Sample) -> Data:
    top = sample.root.root
    fields = {name: {"xpath": f"/{top.tag}/{r['xpath']}"} for name, r in _fields([top]).items()}
    return _page(sample, {}, fields)


def pick(sample: Sample, element: Element, each: Any, single: bool, attribute: str = "") -> Pick:
    line = set(lineage(element))
    for choice in [each] if each else [] if single else _lists(sample):
        rows = sample.select_rows(choice)
        if row := next((row for row in rows if row in line), None):
            path = _path(element, row)
            groups = sample.select(path, rows)
            matches = [one for group in groups for one in group]
            rule: Data = {"many": True} if any(len(group) > 1 for group in groups) else {}
            each = choice
            break
    else:
        path, matches = f"/{_path(element, None)}", [element]
        rule = {} if each is None else {"within": "page"}
    attribute = attribute or ("" if element.text.strip() else _main_attribute(element))
    name = field_name(element.tag.rpartition(":")[2]) or "value"
    rule = {"xpath": f"{path}/@{attribute}" if attribute else path, **rule}
    rule = typed(sample, {"each": each}, {name: rule})[name]
    return Pick(each, name, shortest(rule, "xpath"), rule.get("type"), matches)


def pick_next(element: Element) -> Data:
    return {"next": f"/{_path(element, None)}"}


def pick_follow(sample: Sample, element: Element, each: Any) -> Data:
    rule = pick(sample, element, each, single=each is None).rule
    return {"xpath": rule if isinstance(rule, str) else rule["xpath"]}


def from_examples(sample: Sample, examples: Mapping[str, str]) -> Proposal:
    each, fields = None, {}
    elements = sample.root.select("*")
    for name, text in examples.items():
        found = [(one, key) for one in elements for key, value in _values(one) if value == text]
        if not found:
            raise NothingFound(f'No value is "{text}", the example for {name}.')
        picks = [pick(sample, one, each, False, key) for one, key in found[:5]]
        picked = max(picks, key=lambda one: len(one.matches))
        each, fields[name] = picked.each, picked.rule
    if each is None:
        return Proposal("detail", {"format": sample.format, "fields": fields}, 1)
    proposal = _list_proposal(sample, each)
    for name, rule in fields.items():
        if isinstance(rule, str) and rule.startswith("/"):
            fields[name] = {"xpath": rule, "within": "page"}
    return proposal._replace(page={**proposal.page, "fields": fields})


def _lists(sample: Sample) -> list[str]:
    counts: Counter[tuple[str, str]] = Counter()
    sizes: Counter[tuple[str, str]] = Counter()
    for element in sample.root.select("* > *"):
        kind = element.parent.tag, element.tag
        counts[kind] += 1
        sizes[kind] += len({one.tag for one in children(element)}) + len(element.attrs)
    kinds = [k for k, size in sizes.most_common() if size and (counts[k] > 1 or k[1] == "item")]
    kinds.sort(key=lambda kind: kind[1] not in ("item", "entry"))
    tags = Counter(tag for _, tag in counts)
    return [f"//{tag}" if tags[tag] == 1 else f"//{parent}/{tag}" for parent, tag in kinds]


def _list_proposal(sample: Sample, each: str) -> Proposal:
    rows = sample.select_rows(each)
    fields = _fields(spread(rows, 30))
    page = _page(sample, {"each": each}, fields)
    for link in sample.root.select("[rel=next][href]")[:1]:
        page["paginate"] = pick_next(link)
    return Proposal("list", page, len(rows))


def _page(sample: Sample, page: Data, fields: dict[str, Data]) -> Data:
    rules = typed(sample, page, fields) if fields else {}
    return {
        "format": sample.format,
        **page,
        "fields": {n: shortest(r, "xpath") for n, r in rules.items()},
    }


def _fields(rows: list[Element]) -> dict[str, Data]:
    rules: dict[str, Data] = {}
    names: dict[str, str] = {}
    for row in rows:
        seen = set()
        for element in [row, *row.select("*")[:200]]:
            for attribute, value in _values(element):
                if attribute and element != row and attribute != _main_attribute(element):
                    continue
                steps = [_path(element, row), f"@{attribute}" if attribute else "."]
                path = "/".join(step for step in steps if step != ".") or "."
                rule = rules.setdefault(path, {"xpath": path})
                rule |= {"many": True} if path in seen else {}
                rule |= {"as": "text"} if "</" in value else {}
                seen.add(path)
                name = attribute if element == row and attribute else element.tag
                names[path] = field_name(name.rpartition(":")[2]) or "value"
    fields: dict[str, Data] = {}
    for path, rule in islice(rules.items(), MAX_COLUMNS):
        fields[unused(names[path], fields)] = rule
    return fields


def _values(element: Element) -> Iterator[tuple[str, str]]:
    """Its text, under no name, and its attributes."""
    if not children(element) and (text := text_of(element)):
        yield "", text
    names = (name for name in element.attrs if not name.startswith("xml"))
    yield from ((name, element.attr(name) or "") for name in names)


def _main_attribute(element: Element) -> str:
    names = [] if element.text.strip() else [name for name, _ in _values(element)]
    return next((name for name in ("href", "url", "term", "value", *names) if name in names), "")


def _path(element: Element, row: Element | None) -> str:
    steps = []
    for one in takewhile(lambda one: one != row, lineage(element)):
        mark = next((name for name in ("rel", "name") if one.attr(name)), None)
        is_told_apart = mark and not children(one)
        test = f"[@{mark}={xpath_string(one.attr(mark or '') or '')}]" if is_told_apart else ""
        steps.append(one.tag + test)
    return "/".join(reversed(steps)) or "."
