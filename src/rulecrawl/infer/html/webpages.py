"""This module infers rules from HTML: from the page alone, from clicks, or from examples."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html import candidates, detail
from rulecrawl.infer.html.candidates import Candidate
from rulecrawl.infer.html.examples import Occurrence, cuts, occurrences, squeezed
from rulecrawl.infer.html.listing import (
    ElementListing,
    detail_link,
    follow_rule,
    listing_for,
    listing_of,
)
from rulecrawl.infer.html.locators import chained
from rulecrawl.infer.html.naming import name_for
from rulecrawl.infer.html.paging import find_paging
from rulecrawl.infer.html.row_detection import (
    Rows,
    find_lists,
    lists_around,
    spread,
    widened,
    width,
)
from rulecrawl.infer.sample import Data, NothingFound, Part, Pick, Proposal, Sample
from rulecrawl.infer.value_types import shape_of, shortest, typed
from rulecrawl.rules.fields import EMPTY

MAX_LISTS = 4
_INSEPARABLE = "Nothing in the page's markup tells the excluded value from the others."


def propose(sample: Sample) -> list[Proposal]:
    lists = _distinct([rows for rows in find_lists(sample.root) if not rows.are_facts])
    paging = find_paging(sample, frozenset(lists[0].heads if lists else ()))
    found = [(rows, _list_proposal(sample, rows, paging)) for rows in lists]
    proposals = [proposal for _, proposal in found if proposal]
    main = next((rows for rows, proposal in found if proposal), None)
    is_list = main is not None and _is_the_point(sample, main, has_pager=paging is not None)
    page = _page(sample, {}, detail.detail_fields(sample, main if is_list else None))
    if len(page["fields"]) > 1:
        proposals.insert(len(proposals) if is_list else 0, Proposal("detail", page, 1))
    elif main is not None and words.in_surroundings(main.heads[0]):
        return []
    return proposals


def propose_detail(sample: Sample) -> Data:
    return _page(sample, {}, detail.detail_fields(sample))


def pick(
    sample: Sample,
    include: Sequence[Element],
    exclude: Sequence[Element],
    each: Any,
    single: bool,
    part: Part,
) -> Pick:
    if each is not None:
        known = listing_for(sample, each, include[0])
        wider = widened(known.rows, include[1:]) if known.rows.heads else known.rows
        listings = iter([known if wider is known.rows else listing_of(sample, wider)])
    else:
        around = [] if single else _plausible(lists_around(include))
        listings = (listing_of(sample, rows) for rows in around[:4])
    for listing in listings:
        candidate, *others = (_clicked(one, part, listing.is_label) for one in include)
        unwanted = [candidates.clicked(one, part, listing.is_label) for one in exclude]
        wanted, refused = [s.element for s in others], [s.element for s in unwanted if s]
        field = listing.field(candidate, wanted, refused)
        if field is None and any(map(listing.rows.head_of, refused)):
            # Nothing within the rows tells these values apart, so it is their rows that go.
            listing = ElementListing(sample, listing.rows.without(refused))
            field = listing.field(candidate, wanted) if listing.rows.heads else None
        matches = field.finder.matches(field.column) if field else []
        if field and (each is not None or _is_common(len(matches), listing)):
            if refused and not isinstance(listing.each, dict):
                selected = Rows(sample.select_rows(listing.each))
                if any(
                    selected.head_of(e) != listing.rows.head_of(e)
                    for e in refused
                    if not listing.rows.split
                ):
                    raise NothingFound(_INSEPARABLE, code="alike")
            return _pick(sample, listing.each, field.name, field.rule, matches)
    if exclude and each is not None:
        raise NothingFound(_INSEPARABLE, code="alike")
    candidate = _clicked(include[0], part, detail.is_label)
    column = detail.column_at(sample, candidate, exclude)
    if column is None:
        raise NothingFound("No selector tells this from the rest.", code="no_selector")
    rule = column.rule if each is None else {**column.rule, "within": "page"}
    return _pick(sample, each, name_for(column, None), rule, [candidate.element])


def pick_follow(sample: Sample, clicked: Element, each: Any) -> Data:
    candidate = _clicked(clicked, "link", detail.is_label)
    if each is not None:
        if field := listing_for(sample, each, clicked).field(candidate):
            return follow_rule(field)
    else:
        for rows in lists_around([candidate.element])[:3]:
            listing = ElementListing(sample, rows)
            if field := listing.field(candidate):
                return chained({"css": listing.each}, follow_rule(field))
    column = detail.column_at(sample, candidate)
    if column is None:
        raise NothingFound("No selector tells this link from the rest.", code="no_selector")
    return column.locator if each is None else {**column.locator, "within": "page"}


def from_examples(sample: Sample, examples: Mapping[str, str]) -> Proposal:
    seen = {name: occurrences(sample, text) for name, text in examples.items()}
    for name in (name for name, found in seen.items() if not found):
        raise NothingFound(
            f'The text of the example {name}, "{examples[name]}", is not on the page.'
        )
    lead = min(seen, key=lambda name: (len(seen[name]), -len(examples[name])))
    choices = []
    for first in seen[lead][:6]:
        for rows in lists_around([first.candidate.element])[:6]:
            inside = _in_one_row(rows, first, seen) | {lead: first}
            doubt = sum(one.doubt for one in inside.values())
            if len(inside) * 2 > len(seen) and (len(inside) > 1 or _plausible([rows])):
                choices.append((len(inside), rows.score / (1 + doubt), rows, inside))
    for _, _, rows, inside in sorted(choices, key=lambda one: one[:2], reverse=True)[:4]:
        listing = listing_of(sample, rows)
        fields = {name: listing.field(one.candidate) for name, one in inside.items()}
        counts = [len(f.finder.matches(f.column)) if f else 0 for f in fields.values()]
        if min(counts) and _is_common(max(counts), listing) and sum(counts) >= 2 * len(counts):
            rules = {name: field.rule for name, field in fields.items() if field}
            for name in seen.keys() - rules.keys():
                rules[name] = _on_page(sample, name, seen[name][0]) | {"within": "page"}
            chosen = {name: inside.get(name, seen[name][0]) for name in examples}
            page = _example_page(sample, {"each": listing.each}, rules, chosen, examples)
            link = detail_link(sample, listing.fields())
            paging = find_paging(sample, frozenset(rows.heads))
            page |= {"paginate": paging} if paging else {}
            return Proposal("list", page, len(sample.rows(page)), link and follow_rule(link))
    chosen = {
        name: min(
            found[:20], key=lambda one: one.doubt + 2 * words.in_surroundings(one.candidate.element)
        )
        for name, found in seen.items()
    }
    rules = {name: _on_page(sample, name, one) for name, one in chosen.items()}
    return Proposal("detail", _example_page(sample, {}, rules, chosen, examples), 1)


def _in_one_row(
    rows: Rows, first: Occurrence, seen: Mapping[str, list[Occurrence]]
) -> dict[str, Occurrence]:
    head = rows.head_of(first.candidate.element)
    inside: dict[str, Occurrence] = {}
    for name, found in seen.items():
        ours = [one for one in found if rows.head_of(one.candidate.element) == head]
        if ours:
            # Two fields may have the same text in the example's row.
            inside[name] = next((one for one in ours if one not in inside.values()), ours[0])
    return inside


def _on_page(sample: Sample, name: str, occurrence: Occurrence) -> Data:
    column = detail.column_at(sample, occurrence.candidate)
    if column is None:
        raise NothingFound(f"No selector tells the example {name} from the rest of the page.")
    return column.rule


def _example_page(
    sample: Sample,
    page: Data,
    rules: dict[str, Data],
    chosen: Mapping[str, Occurrence],
    examples: Mapping[str, str],
) -> Data:
    """Rules that give the examples themselves, where those are only a part of a text."""
    fields, numbers = {}, []
    for name, example in examples.items():
        fields[name], text = rules[name], chosen[name].text
        if chosen[name].candidate.is_link or chosen[name].candidate.is_image:
            fields[name] = _as_url(sample, rules[name])
        elif squeezed(text) != squeezed(example):
            is_number = re.fullmatch(r"-?\d[\d,.]*", example) and not re.match(r"0\d", example)
            if is_number and len(re.findall(r"\d[\d,.]*", text)) == 1:
                attempt = typed(sample, page, {name: rules[name]}, numbers=[name])[name]
                if "type" in attempt:
                    fields[name] = attempt
                    continue
            fields[name] = _cut(sample, page, rules[name], text, example)
            numbers += [name] if is_number else []
    return _page(sample, page, fields, numbers)


def _cut(sample: Sample, page: Data, rule: Data, text: str, example: str) -> Data:
    selector = {key: value for key, value in rule.items() if key != "many"}
    rows = spread(sample.rows({**page, "fields": {"text": selector}}), 30)
    texts = [row["text"] for row in rows if row["text"]]

    def fit(pattern: str) -> float:
        found = [match[1] for one in texts if (match := re.search(pattern, one))]
        return len(found) + sum(shape_of(value) == shape_of(example) for value in found) / 2

    fitting = [p for p in cuts(text, example) if (m := re.search(p, text)) and m[1] == example]
    return chained(rule, {"then": {"regex": max(fitting, key=fit)}}) if fitting else rule


def _list_proposal(sample: Sample, rows: Rows, paging: Data | None) -> Proposal | None:
    listing = listing_of(sample, rows)
    found = listing.fields()
    link = detail_link(sample, found)
    fields: dict[str, Data] = {}
    for field in found:
        candidate = field.column.candidate
        name = "url" if field is link else field.name
        taken = [*fields, "url"] if link and field is not link else list(fields)
        is_address = candidate.is_link or candidate.is_image
        fields[words.unused(name, taken)] = (
            _as_url(sample, field.rule) if is_address else field.rule
        )
    if not fields:
        return None
    page = _page(sample, {"each": listing.each}, fields) | ({"paginate": paging} if paging else {})
    read = sample.rows(page)
    if not isinstance(listing.each, dict) and (each := _without_dividers(sample, page, read)):
        page["each"] = each
        read = sample.rows(page)
    links = [row.get("url") for row in read]
    present = list(filter(None, links))
    key = "url" if link and len(set(present)) == len(present) else None
    return Proposal("list", page, len(links), link and follow_rule(link), key)


def _without_dividers(sample: Sample, page: Data, read: list[Data]) -> Any:
    """Any `each` that leaves out rows with no value, such as the letters in an index."""
    heads = sample.select_rows(page["each"])
    pairs = zip(heads, read, strict=True)
    filled = [head for head, row in pairs if any(value not in EMPTY for value in row.values())]
    if not 1 < len(filled) < len(heads):
        return None
    each = ElementListing(sample, Rows(filled)).each
    return each if ":nth-" not in each and sample.select_rows(each) == filled else None


def _page(sample: Sample, page: Data, fields: dict[str, Data], numbers: Sequence[str] = ()) -> Data:
    rules = typed(sample, page, fields, numbers=numbers) if fields else {}
    return {**page, "fields": {name: shortest(rule, "css") for name, rule in rules.items()}}


def _as_url(sample: Sample, rule: Data) -> Data:
    """Without the page's own URL, a relative link can only stay as it is written."""
    return {**rule, "type": "url"} if sample.url else rule


def _pick(sample: Sample, each: Any, name: str, rule: Data, matches: list[Element]) -> Pick:
    if name == "image" or name == "url" or name.endswith("_url"):
        rule = _as_url(sample, rule) if re.search("href|src|data-", str(rule)) else rule
    rule = typed(sample, {"each": each}, {name: rule})[name]
    return Pick(each, name, shortest(rule, "css"), rule.get("type"), list(matches))


def _clicked(element: Element, part: Part, is_label: candidates.IsLabel) -> Candidate:
    candidate = candidates.clicked(element, part, is_label)
    if candidate is None:
        raise NothingFound(f"There is no {part} here.", code="no_part")
    return candidate


def _plausible(lists: list[Rows]) -> list[Rows]:
    """A click on one of a thing's labelled values means that value, and no list."""
    return [] if any(rows.are_facts for rows in lists[:1]) else [r for r in lists if r.score]


def _is_common(matches: int, listing: ElementListing) -> bool:
    return matches > 1 or len(listing.rows.heads) > 4


def _distinct(lists: list[Rows]) -> list[Rows]:
    """The best lists that are not parts of one another."""
    kept: list[Rows] = []
    for rows in lists:
        is_part = any(k.head_of(rows.heads[-1]) or rows.head_of(k.heads[-1]) for k in kept)
        if not is_part and len(kept) < MAX_LISTS and rows.score > lists[0].score / 25:
            kept.append(rows)
    return kept


def _is_the_point(sample: Sample, rows: Rows, *, has_pager: bool) -> bool:
    """Whether the page is there for this list, and not for one thing that it describes."""
    if words.in_surroundings(rows.heads[0]):
        return False
    if len(detail.subjects(sample)) == 1 and not has_pager:
        return False
    if rows.are_prose:
        return False
    some = spread(rows.heads, 30)
    size = sum(width(squeezed(part.text)) for head in some for part in rows.parts(head))
    share = size * len(rows.heads) / len(some) / max(_content_size(sample), 1)
    return share > (0.1 if has_pager or len(rows.heads) >= 8 else 0.4)


def _content_size(sample: Sample) -> int:
    size, pending = 0, sample.root.select("body")
    for _ in range(5):
        kept = [one for one in pending if one.tag not in words.UNSEEN]
        kept = [one for one in kept if not words.is_surrounding(one)]
        size += sum(width(squeezed("".join(candidates.own_pieces(one)))) for one in kept[:200])
        size += sum(width(squeezed(one.text)) for one in kept[200:])
        pending = [child for one in kept[:200] for child in words.children(one)]
    return size + sum(width(squeezed(one.text)) for one in pending if one.tag not in words.UNSEEN)
