"""This module builds a CSS selector for some elements, from the names least likely to change."""

from collections.abc import Iterator
from itertools import islice

from rulecrawl.document.html.markup import Element, Node
from rulecrawl.infer import words
from rulecrawl.infer.html.row_detection import spread
from rulecrawl.infer.words import lineage, tag_test, tests_for

_TRIED = 60
_FILTER_COST = 2.0
_PRESENTATION = (
    "width",
    "height",
    "bgcolor",
    "align",
    "valign",
    "cellpadding",
    "border",
    "summary",
)


def selector_for(root: Node, elements: list[Element]) -> str:
    """Selects these elements, and as few others as it can."""
    wanted = set(elements)
    best, lowest = tag_test(elements[0]), float("inf")
    choices = sorted(_candidates(root, spread(elements, 30)), key=lambda pair: pair[0])
    for cost, selector in [*choices[:_TRIED], (12, _by_position(elements))]:
        if cost >= lowest:
            break
        found = root.select(selector)
        missing = len(wanted.difference(found))
        extra = [element for element in found if element not in wanted]
        if extra and not missing and cost + _FILTER_COST < lowest:
            for condition in islice(_filters(spread(elements, 30), spread(extra, 30)), 4):
                if set(root.select(selector + condition)) == wanted:
                    selector, extra, cost = selector + condition, [], cost + _FILTER_COST
                    break
        if missing or extra:
            cost += 20 + 200 * (2 * missing + len(extra)) / len(wanted)
        if cost < lowest:
            best, lowest = selector, cost
    return best


def _candidates(root: Node, elements: list[Element]) -> Iterator[tuple[float, str]]:
    tag = tag_test(elements[0])
    # With several elements, an id belongs to one of them.
    own = [(cost, tag + test) for cost, test in _shared(elements)][:4]
    own += [(cost + 2, tag + test) for cost, test in _shared_attributes(elements)]
    yield from own
    yield (2.5 if tag in ("article", "table") else 9), tag
    own = [*own[:2], (1.5, tag)]
    heading = root.select_one("h1, title")
    topic = set(words.words_in(heading.text[:200])) if heading else set()
    steps = ""
    lines = [list(islice(lineage(element), 1, 9)) for element in elements]
    for level, ancestors in enumerate(zip(*lines, strict=False)):
        above = tag_test(ancestors[0]) if len({one.tag for one in ancestors}) == 1 else "*"
        tests = [
            # An id made from the page's own title is on no other page.
            (cost + 7 * _is_about(ancestors[0], test, topic), test)
            for cost, test in _shared(ancestors)[:3]
        ]
        tests += [(cost + 3, above + test) for cost, test in _shared_attributes(ancestors)]
        tests += [(1, above)] if above in ("main", "article") else []
        tests += [(7, above)] if above == "body" or level < 2 else []
        for cost, test in tests:
            for own_cost, step in own:
                total = 0.5 + cost + own_cost + level / 4
                if level and step != tag:
                    yield total, f"{test} {step}"
                yield total + 0.1, f"{test} > {steps}{step}"
        steps = f"{above} > {steps}"


def _is_about(element: Element, test: str, topic: set[str]) -> bool:
    return test[0] == "#" and (element.tag == "section" or topic >= set(words.words_in(test)))


def _shared(elements: list[Element] | tuple[Element, ...]) -> list[tuple[float, str]]:
    distinct = list(dict.fromkeys(elements))
    common = set.intersection(*(set(tests_for(element)) for element in distinct))
    return [test for test in tests_for(distinct[0]) if test in common]


def _shared_attributes(
    elements: list[Element] | tuple[Element, ...],
) -> Iterator[tuple[float, str]]:
    for name in elements[0].attrs:
        values = {element.attr(name) for element in elements}
        if None in values or not name.replace("-", "").isalpha():
            continue
        if name.startswith("data-") or name == "itemscope":
            yield 0, f"[{name}]"
        elif name in ("role", *_PRESENTATION) and len(values) == 1:
            yield (name != "role"), f"[{name}={words.css_string(values.pop() or '')}]"


def _filters(wanted: list[Element], extra: list[Element]) -> Iterator[str]:
    """Conditions that may tell the wanted elements from the others."""
    ours = {test for element in wanted for test in tests_for(element)}
    marks = [next((t[1] for t in tests_for(one) if t not in ours), None) for one in extra]
    if None not in marks and len(set(marks)) <= 3:
        yield f":not({', '.join(map(str, dict.fromkeys(marks)))})"
    yield from (test for _, test in _shared(wanted)[:4] if not any(e.matches(test) for e in extra))
    inside = []
    for element in wanted[0].select("*")[:30]:
        path = list(islice(lineage(element), 5))
        if wanted[0] in path:
            steps = map(tag_test, reversed(path[: path.index(wanted[0])]))
            inside.append("> " + " > ".join(steps))
        inside += [test for cost, test in tests_for(element) if cost < 2]
    if wanted[0].tag == "tr":
        inside.append(f"> td:nth-child({min(len(words.children(one)) for one in wanted)})")
    for condition in (f":has({test})" for test in dict.fromkeys(inside)):
        if not any(one.matches(condition) for one in extra) and all(
            one.matches(condition) for one in wanted
        ):
            yield condition
    yield ":not(:first-child)"


def _by_position(elements: list[Element]) -> str:
    steps = []
    lines = [list(lineage(element)) for element in spread(elements, 30)]
    for level in zip(*lines, strict=False):
        step = tag_test(level[0])
        if len(set(level)) == 1 and level[0].tag not in ("html", "body"):
            named = [test for cost, test in tests_for(level[0]) if cost < 2]
            if named and named[0][0] == "#":
                steps.append(named[0])
                break
            step += position_of(level[0])
        steps.append(step)
    return " > ".join(reversed(steps))


def position_of(element: Element, *, from_end: bool = False) -> str:
    if tag_test(element) == "*":
        return f":nth-child({1 + sum(isinstance(s, Element) for s in element.previous_siblings)})"
    siblings = element.next_siblings if from_end else element.previous_siblings
    index = 1 + sum(isinstance(one, Element) and one.tag == element.tag for one in siblings)
    if index == 1:
        return ":last-of-type" if from_end else ":first-of-type"
    return f":nth-{'last-' * from_end}of-type({index})"
