"""This module lists the ways to reach an element from its row.

Each way has a cost, which says how likely it is to break.
"""

import re
from collections.abc import Iterator
from itertools import takewhile

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html.alignment import leading_label, link_start
from rulecrawl.infer.html.anchors import position_of
from rulecrawl.infer.html.candidates import IsLabel, label_of, text_of
from rulecrawl.infer.sample import Data
from rulecrawl.infer.value_types import shape_of
from rulecrawl.infer.words import HEADINGS, lineage, tag_test, tests_for, xpath_string

Locators = Iterator[tuple[float, Data]]

_TELLING_TAGS = HEADINGS | {"time", "img", "address", "cite", "blockquote", "figcaption", "del"}


def chained(first: Data, rest: Data) -> Data:
    """`rest` applied to what `first` gives. It is a selector, or keys such as `attr`."""
    if "then" in first:
        then = first["then"]
        return {**first, "then": chained({"css": then} if isinstance(then, str) else then, rest)}
    if rest == {"then": "::text"} and "css" in first and first["css"][0] not in "+.":
        return {"css": f"{first['css']}::text"}
    if not rest.keys() & {"css", "xpath"}:
        return {**first, **rest}
    if rest.get("css") == ".":
        return {**first, **{key: value for key, value in rest.items() if key != "css"}}
    return {**first, "then": rest["css"] if rest.keys() == {"css"} else rest}


def in_row(element: Element, parts: list[Element], is_label: IsLabel) -> Locators:
    """`parts` is the row's head, and for a split row the siblings that belong to it."""
    line = list(lineage(element))
    part = next(one for one in line if one in parts)
    inside = list(below(element, part, is_label)) if element != part else [(0.0, {"css": "."})]
    if part == parts[0]:
        yield from inside
        return
    for cost, outer in _to_sibling(part, parts, is_label):
        for inner_cost, inner in sorted(inside, key=lambda pair: pair[0])[:10]:
            if "css" in outer and inner.get("css", ".") != ".":
                yield cost + inner_cost, {"css": f"{outer['css']} {inner['css']}"}
            else:
                yield cost + inner_cost, chained(outer, inner)


def below(element: Element, top: Element | None, is_label: IsLabel) -> Locators:
    """From an ancestor, or with None from the page."""
    path = list(takewhile(lambda one: one != top and one.tag != "html", lineage(element)))
    if not path:
        yield 0, {"css": "html"}
        return
    yield from ((cost, {"css": css}) for cost, css in _by_names(path, at_page=top is None))
    yield from ((cost, {"xpath": xpath}) for cost, xpath in _by_text(path, is_label))
    yield from ((cost, {"css": css}) for cost, css in _by_position(path, at_page=top is None))


def _by_names(path: list[Element], *, at_page: bool) -> Iterator[tuple[float, str]]:
    element = path[0]
    tag = tag_test(element)
    tests = [(cost, test) for cost, test in tests_for(element) if at_page or test[0] != "#"][:5]
    plain = 0.8 if tag in _TELLING_TAGS else 3.5
    yield from tests
    yield from ((cost + 0.3, tag + test) for cost, test in tests)
    yield (-1 if tag == "h1" else plain + 4 * at_page), tag
    if len(tests) > 1:
        yield tests[1][0] + 1, tests[0][1] + tests[1][1]
    if start := link_start(element):
        yield 3.8, f"a[href^={words.css_string(start)}]"
    near = element.parent.select(tag)[:12] if element.parent else []
    for cost, test in tests[:1] or [(3.5, tag)]:
        marks = {t for one in near if one.matches(test) for c, t in tests_for(one) if c < 2}
        others = sorted(mark for mark in marks if not element.matches(mark))
        if 0 < len(others) < 4:
            yield cost + 1.5, f"{test}:not({', '.join(others)})"
    steps = tag
    for level, ancestor in enumerate(path[1:7]):
        above = [(c, test) for c, test in tests_for(ancestor) if at_page or test[0] != "#"][:2]
        name = tag_test(ancestor)
        above += [(0 if name in (*HEADINGS, "main", "article") else 3, name)]
        for cost, test in above:
            for own_cost, own in [*tests[:1], (plain / 3, tag)]:
                yield cost + own_cost + 0.5 + level / 3, f"{test} {own}"
            yield cost + 2 + level / 3, f"{test} > {steps}"
        steps = f"{name} > {steps}"
    if not at_page:
        yield 4, f"> {' > '.join(map(tag_test, reversed(path)))}"


def _by_text(path: list[Element], is_label: IsLabel) -> Iterator[tuple[float, str]]:
    element = path[0]
    label = label_of(element, is_label)
    if label and label.holder in path:
        down = "".join(f"/{tag_test(one)}" for one in reversed(path[: path.index(label.holder)]))
        start = f"//{tag_test(label.element)}[{text_is(label.element)}]"
        # A label outranks a class, which is often the same on every value of a table.
        yield 0.4, f"{start}/following-sibling::*[1]{down}"
    down = ""
    for holder in path[:2]:
        if len(holder.text) < 600 and (name := leading_label(text_of(holder), is_label)):
            test = f"starts-with(normalize-space(), {xpath_string(name)})"
            yield 1.2, f"//{tag_test(holder)}[{test}][not({tag_test(holder)}[{test}])]{down}"
            yield 1.1, f"//{tag_test(holder)}[{test}]{down}"
        down = f"/{tag_test(holder)}"
    text = text_of(element)
    if shape_of(text) not in ("text", "date"):
        unit = max(re.split(r"[\d\s.,]+", text), key=len).removesuffix("s")
        if unit:
            yield 4.5, f"//{tag_test(element)}[not(*)][contains(., {xpath_string(unit)})]"


def text_is(element: Element) -> str:
    # XPath does not take a no-break or full-width space for white space.
    text = re.sub(r"[ \t\r\n]+", " ", element.text).strip(" ")
    return f"normalize-space()={xpath_string(text)}"


def _by_position(path: list[Element], *, at_page: bool) -> Iterator[tuple[float, str]]:
    for extra, from_end in ((0, False), (0.6, True)):
        steps = ""
        for level, one in enumerate(path[:14]):
            named = [test for cost, test in tests_for(one) if cost < 2 and test[0] != "#"]
            if named and level:
                yield 5 + extra + level / 3, f"{named[0]} > {steps}"
            twins = one.parent is not None and len(one.parent.select(f":scope > {tag_test(one)}"))
            place = position_of(one, from_end=from_end and not level) * (twins > 1 or not level)
            steps = tag_test(one) + place + (f" > {steps}" if steps else "")
            if not at_page and level == 0:
                yield 5.2 + extra, steps
        yield 7 + extra, steps if at_page or len(path) > 14 else f"> {steps}"


def _to_sibling(part: Element, parts: list[Element], is_label: IsLabel) -> Locators:
    index = parts.index(part)
    tag = tag_test(part)
    named = [name for name in words.classes(part) if words.class_test(name) == (0, f".{name}")]
    between = "".join(f"+ {tag_test(one)} " for one in parts[1:index])
    if named:
        yield 2 * (index - 1), {"css": f"{between}+ {tag}.{named[-1]}"}
    yield 0.3 + 2.7 * (index - 1), {"css": f"{between}+ {tag}"}
    # The first sibling that is either the wanted one or the next row's head.
    head = _self_test(parts[0], words.classes(parts[0]))
    wanted = [(0.5, _self_test(part, [name])) for name in named[:2]] + [(2.5, f"self::{tag}")]
    if name := leading_label(text_of(part), is_label):
        test = f"starts-with(normalize-space(), {xpath_string(name)})"
        wanted.append((0.8, f"self::{tag}[{test}]"))
    for cost, test in wanted:
        if test != head:
            yield cost, {"xpath": f"following-sibling::*[{head} or {test}][1][{test}]"}


def _self_test(element: Element, names: list[str]) -> str:
    name = next((name for name in names if words.class_test(name) == (0, f".{name}")), None)
    test = f"self::{tag_test(element)}"
    return f"{test}[contains(@class, {xpath_string(name)})]" if name else test
