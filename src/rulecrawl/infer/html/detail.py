"""This module reads a page about one thing as one row: structured data, heading and labels."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from typing import Any

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html import candidates, locators
from rulecrawl.infer.html.candidates import Candidate, bare, text_of
from rulecrawl.infer.html.columns import MAX_COLUMNS, InferredColumn
from rulecrawl.infer.html.naming import name_for
from rulecrawl.infer.html.row_detection import Rows, width
from rulecrawl.infer.sample import Data, Sample
from rulecrawl.rules.selectors.structured import structured_items

_ABOUT_THE_SITE = re.compile("WebSite|WebPage|Organization|.*List.*|.*Page|Site.*|ImageObject")
_KNOWN = frozenset(
    {"price", "author", "date", "time", "brand", "sku", "rating", "stock", "availability", "source"}
    | {"category", "location", "address", "company", "salary", "description", "summary"}
)
_LOOKED_AT = 600


def is_label(text: str) -> bool:
    return len(text.split()) <= 4


def column_at(
    sample: Sample, candidate: Candidate, exclude: Collection[Element] = ()
) -> InferredColumn | None:
    """The rule for one value of the page."""
    best, lowest = None, float("inf")
    choices = locators.below(candidate.element, None, is_label)
    for cost, locator in sorted(choices, key=lambda pair: pair[0]):
        if cost >= lowest:
            break
        found = sample.select(locator)[0]
        cost += 5 * (len(found) > 1)
        if found[:1] == [candidate.element] and cost < lowest and set(exclude).isdisjoint(found):
            best, lowest = locator, cost
    if best is None:
        return None
    label = candidates.label_of(candidate.element, is_label)
    name = candidate.label or (bare(label.text) if label else "")
    return InferredColumn(candidate, best, locators.chained(best, candidate.read), name)


def subjects(sample: Sample) -> list[Data]:
    """The items of structured data that describe what the page shows, and not the site."""
    items = [item for item in structured_items(sample.parse_context) if _type_of(item)]
    return [item for item in items if not _ABOUT_THE_SITE.fullmatch(_type_of(item))]


def detail_fields(sample: Sample, beside: Rows | None = None) -> dict[str, Data]:
    """`beside` is the page's main list, whose values are not the page's own."""
    fields: dict[str, Data] = {}
    seen: set[str] = set()

    def add(name: str, rule: Data, *, is_labelled: bool = False) -> None:
        selector = {key: value for key, value in rule.items() if key != "many"}
        first = next(iter(sample.select(selector)[0]), "")
        value = text_of(first) if isinstance(first, Element) else str(first).strip()
        is_new = value not in seen or (is_labelled and len(value) < 12)
        if value and is_new and name not in fields and len(fields) < MAX_COLUMNS:
            seen.add(value)
            fields[name] = rule

    for item in subjects(sample)[:1]:
        for path, value in _properties(item):
            is_vague = len(path) > 1 and path[-1] in ("name", "url")
            name = words.field_name(path[0] if is_vague else path[-1])
            many = {"many": True} if isinstance(value, list) else {}
            add(name, {"jsonld": ".".join([_type_of(item), *path]), **many})
    found = [one for one in _values(sample) if not (beside and beside.head_of(one[1].element))]
    # Each rule is tried on the whole page, so only so many are, and the main text, which is last.
    for name, candidate in found[: MAX_COLUMNS + 10] + found[MAX_COLUMNS + 10 :][-1:]:
        if column := column_at(sample, candidate):
            rule = column.rule | ({"as": "lines"} if name == "content" else {})
            add(name or name_for(column, None), rule, is_labelled=bool(column.label))
    if not fields.keys() & {"title", "name", "headline"}:
        add("title", {"jsonld": "og:title"})
        add("title", {"css": "title"})
    if "image" not in fields:
        add("image", {"jsonld": "og:image"})
    return fields


def _type_of(item: Data) -> str:
    kind = item.get("@type")
    name = str(kind[0] if isinstance(kind, list) and kind else kind or "").rpartition("/")[2]
    return name if name.isalnum() else ""


def _properties(item: Data, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in item.items():
        first = value[0] if isinstance(value, list) and value else value
        if not key.isalpha() or key in ("review", "publisher", "mainEntityOfPage"):
            continue
        if not isinstance(first, dict):
            yield (*path, key), value
        elif not path:
            yield from _properties(first, (key,))


def _values(sample: Sample) -> Iterator[tuple[str, Candidate]]:
    """Each with its name, where that does not come from the markup."""
    body = sample.root.select_one("main, [role=main]") or sample.root.select_one("body")
    if body is None:
        return
    headings = (body.select(test)[:5] for test in ("h1", "[class*=title i]", "h2"))
    titles = (one for found in headings for one in found if 3 < len(one.text.strip()) < 200)
    title = next((one for one in titles if not words.in_surroundings(one)), None)
    if title is not None:
        yield "title", Candidate(title, {})
    content = _main_text(body)
    for candidate in islice(candidates.candidates_in(body, is_label), _LOOKED_AT):
        element = candidate.element
        if candidate.is_link or words.in_surroundings(element) or element == title:
            continue
        label = candidates.label_of(element, is_label)
        is_a_fact = (
            width(element.text) < 60
            and (label or candidate.label)
            and not element.closest("dd p, pre")
        )
        is_in_prose = content in set(words.lineage(element)) and not is_a_fact
        if candidate.is_image:
            if not is_in_prose and words.own_words(element) & {"cover", "product", "photo", "main"}:
                yield "image", candidate
        elif is_in_prose:
            continue
        elif label is not None and not candidate.label and len(label.holder.text) < 500:
            yield "", candidate if "attr" in candidate.read else Candidate(label.holder, {})
        elif candidate.label or element.tag == "time" or _KNOWN & words.own_words(element):
            yield "", candidate
    if content is not None:
        yield "content", Candidate(content, {})


def _main_text(body: Element) -> Element | None:
    """The innermost element that holds most of the page's long paragraphs."""
    long = [one for one in body.select("p") if width(one.text.strip()) > 60]
    sizes: Counter[Element] = Counter()
    for paragraph in long[:_LOOKED_AT]:
        if not words.in_surroundings(paragraph):
            sizes.update(dict.fromkeys(words.lineage(paragraph), width(paragraph.text)))
    most = 0.8 * max(sizes.values(), default=0)
    holders = [one for one, size in sizes.items() if size > most]
    innermost = max(holders, key=lambda one: sum(1 for _ in words.lineage(one)), default=None)
    # A lone paragraph's wrapper has the better name, and on other pages may hold more of them.
    wrapper = innermost.parent if innermost and innermost.tag == "p" else None
    if isinstance(wrapper, Element) and all(one.tag == "p" for one in words.children(wrapper)):
        return wrapper
    return innermost
