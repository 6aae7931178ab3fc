"""This module finds the elements that repeat as a page's records."""

import math
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cached_property, partial
from itertools import islice, pairwise
from statistics import fmean
from typing import TypeVar

from rulecrawl.document.html.markup import Element, Node
from rulecrawl.infer import words
from rulecrawl.infer.html.similarity import (
    EMPHASIS,
    Similarity,
    has_content,
    is_twin,
    kind_of,
    outline_of,
    overlap_of,
)
from rulecrawl.infer.value_types import shape_of
from rulecrawl.infer.words import HEADINGS, children, lasting_classes, lineage

T = TypeVar("T")

# How many siblings after its first element a row may take in.
MAX_TAIL = 8
_SEEDS = 60
_COMPARED = 60
# In elements. Anything larger is a part of the page.
_LARGEST_ROW = 400
_DIGIT = re.compile(r"\d").search
_NEVER_ROWS = words.UNSEEN | EMPHASIS | {"html", "body", "br", "hr", "th", "col", "input", "meta"}


def spread(items: Sequence[T], count: int) -> list[T]:
    """At most `count` items, in runs from all over, so that no period is missed."""
    if len(items) <= count:
        return list(items)
    run = count // 3
    middle = (len(items) - run) // 2
    return [*items[:run], *items[middle : middle + run], *items[-run:]]


class Rows:
    """This is one list that a page may have: its repeating elements, and a score for them.

    `heads` are what `each` selects. A split row also owns the siblings after its head.
    """

    def __init__(
        self, heads: list[Element], *, split: bool = False, header: Element | None = None
    ) -> None:
        self.header = header
        self.heads = heads
        self.split = split
        self.members = set(heads)

    def parts(self, head: Element) -> list[Element]:
        parts = [head]
        for sibling in islice(_siblings_after(head), MAX_TAIL) if self.split else ():
            if sibling in self.members:
                return parts
            parts.append(sibling)
        # What follows the last row is its own only as far as other rows have the like.
        return [
            head,
            *(part for part in parts[1 : self._reach + 1] if kind_of(part) in self._kinds),
        ]

    def without(self, elements: Collection[Element]) -> "Rows":
        dropped = set(map(self.head_of, elements))
        kept = [head for head in self.heads if head not in dropped]
        return Rows(kept, split=self.split, header=self.header)

    def head_of(self, element: Element) -> Element | None:
        line = list(lineage(element))
        if head := next((one for one in line if one in self.members), None):
            return head
        for one in line if self.split else ():
            before = (node for node in one.previous_siblings if isinstance(node, Element))
            if head := next((s for s in islice(before, MAX_TAIL) if s in self.members), None):
                return head
        return None

    @cached_property
    def gaps(self) -> list[list[Element]]:
        """What stands between neighbouring heads, for some of them."""
        gaps = []
        for head, following in pairwise(self.heads[:_COMPARED]):
            after = list(islice(_siblings_after(head), MAX_TAIL + 1))
            if following in after:
                gaps.append(after[: after.index(following)])
        return gaps

    @cached_property
    def _reach(self) -> int:
        return max(map(len, self.gaps), default=1)

    @cached_property
    def _kinds(self) -> set[tuple[str, frozenset[str]]]:
        return {kind_of(part) for gap in self.gaps for part in gap}

    @cached_property
    def score(self) -> float:
        """How much these look like what the page is there to show."""
        rows = [self.parts(head) for head in spread(self.heads, 9)]
        texts = [[text for part in parts for text in _texts(part)] for parts in rows]
        counts = Counter(text for row in texts for text in set(row))
        own = [[text for text in row if counts[text] < len(rows)] for row in texts]
        length = fmean(min(sum(map(width, row)), 240) for row in own)
        pieces = fmean(min(len(row), 5) for row in own)
        head = self.heads[0]
        score: float = len(self.heads) ** 0.8 * length**0.6 * pieces**0.7
        score *= 0.35 if len(self.heads) == 2 else 1
        score *= 1 - 0.9 * math.pow(fmean(map(_share_in_a_list, rows)), 1.5)
        score *= 0.2 if self.are_prose or self._are_actions else 1
        if head.tag == "dd" and fmean(len(children(parts[0])) for parts in rows) < 2:
            score *= 0.1
        if words.in_surroundings(head):
            score *= 0.08
        return score * (1.3 if head.closest("main, [role=main]") else 1)

    @property
    def _are_actions(self) -> bool:
        """Whether these are the links within rows, where each row has one such as "edit"."""
        links = self.heads[:_COMPARED] if self.heads[0].tag == "a" else []
        holders = len({link.parent for link in links})
        texts = Counter(link.text.strip() for link in links)
        return 1 < holders < len(links) and max(texts.values()) >= max(holders - 1, 2)

    @cached_property
    def are_prose(self) -> bool:
        """Whether these are the paragraphs or sections of one text."""
        head, some = self.heads[0], spread(self.heads, 9)
        if head.tag == "pre":
            return True
        if head.tag == "p" and not words.classes(head):
            return not all(one.select_one("br, :scope > :is(a, b, strong)") for one in some)
        has_no_link = not any(one.select_one(":is(h2, h3) a:not([href^='#'])") for one in some)
        is_long = fmean(width(one.text) for one in some) > 600
        return is_long and has_no_link and all(one.select_one("h2, h3") for one in some)

    @cached_property
    def are_facts(self) -> bool:
        """Whether these are the labelled values of one thing, and not a list of things."""
        if len(self.heads) > 30 or self.heads[0].select_one("h2, h3, h4"):
            return False
        labels, values, colons = set(), [], 0
        for head in self.heads:
            label, *rest = [text for part in self.parts(head) for text in _texts(part)] or [""]
            link = head.select_one("a[href]")
            if link is not None and link.text.strip() == label:
                return False
            name, *value = re.split("[:：]", label, maxsplit=1)
            if width(name) > 28 or len(rest) > 5:
                return False
            colons += bool(value)
            labels.add(name)
            values.append(" ".join(value + rest).strip())
        if len(labels) < len(self.heads) or len({shape_of(label) for label in labels}) > 2:
            return False
        if colons * 2 > len(values):
            return True
        is_paired = all(len(self._cells(head)) in (2, 4) for head in self.heads)
        shapes = Counter(map(shape_of, values))
        is_brief = fmean(map(width, values)) < 28
        is_a_column = len(shapes) == 1 and "text" not in shapes
        is_marked = self.heads[0].tag == "dt" or self.heads[0].select_one("th, dt") is not None
        is_mixed = len(shapes) > 2 or ((len(values) < 5 or is_marked) and not is_a_column)
        return is_paired and is_brief and is_mixed

    def _cells(self, head: Element) -> list[Element]:
        return self.parts(head) if self.split else children(head)


def width(text: str) -> int:
    """A Chinese character says about as much as two letters."""
    return (len(text) + len(text.encode(errors="replace"))) // 2


def find_lists(root: Node) -> list[Rows]:
    """The page's lists, likeliest first."""
    families: dict[tuple[Node | None, str], list[Element]] = {}
    for element in root.select("body *"):
        families.setdefault((element.parent, element.tag), []).append(element)
    repeated = [f for (_, tag), f in families.items() if len(f) > 1 and tag not in _NEVER_ROWS]
    repeated.sort(key=lambda family: -len(_parent(family[0]).text) * min(len(family), 6))
    found: list[Rows] = []
    seen: set[Element] = set()
    tried: Counter[object] = Counter()
    for family in repeated:
        place = tuple(kind_of(one) for one in islice(lineage(family[0]), 3))
        if tried[place] > 3 or len(found) > _SEEDS or tried.total() > 4 * _SEEDS:
            continue
        tried[place] += 1
        if family[0].closest("svg, select, template, noscript, pre code"):
            continue
        middle = len(family) // 2
        for seed in [*family[middle : middle + 3], *family[:4]]:
            if seed not in seen and _may_be_a_row(seed) and not words.is_advert(seed):
                rows = fellows(seed)
                seen |= rows.members
                found += [rows] if len(rows.heads) > 1 else []
    return sorted((rows for rows in found if rows.score), key=lambda rows: -rows.score)


def lists_around(elements: Sequence[Element]) -> list[Rows]:
    """The lists that have the first element in a row, likeliest first."""
    found = []
    for seed in islice(_possible_heads(elements[0]), 24):
        rows = fellows(seed)
        if rows.head_of(elements[0]) != seed or len(rows.heads) < 2:
            continue
        found.append(widened(rows, elements[1:]))
    return sorted(found, key=lambda rows: -rows.score)


def widened(rows: Rows, elements: Sequence[Element]) -> Rows:
    """With the rows of these elements too, where they could be rows of the same list."""
    for element in elements:
        if rows.head_of(element) is None and (twin := _twin(rows.heads[0], element)):
            rows = _joined(rows, fellows(twin))
    return rows


def fellows(seed: Element) -> Rows:
    """The elements that are of a kind with this one: its siblings, and those of like parents."""
    is_alike = Similarity(seed)
    path = [seed]
    holders = [_parent(seed)]
    for ancestor in islice(lineage(holders[0]), 4):
        if ancestor.tag in ("body", "html", "main"):
            break
        level = _among([_parent(ancestor)], ancestor, partial(is_twin, ancestor))
        for step in reversed(path[1:]) if len(level) > 1 else ():
            level = _among(level, step, partial(is_twin, step))
        holders = level if len(level) > len(holders) else holders
        path.append(ancestor)
    heads = _among(holders, seed, is_alike)
    header = heads.pop(0) if len(heads) > 2 and is_header(heads[0], heads[1:6]) else None
    rows = Rows(heads, split=True)
    return rows if _is_split(rows) else Rows(heads, header=header)


def _among(
    parents: list[Element], model: Element, test: Callable[[Element], bool]
) -> list[Element]:
    """The children that pass. In a long list, a kind that always has is taken on trust."""
    passed = []
    runs: Counter[object] = Counter()
    for parent in parents:
        for one in parent:
            if isinstance(one, Element) and one.tag == model.tag:
                kind = lasting_classes(one.attr("class")), len(one)
                if runs[kind] > _COMPARED or test(one):
                    passed.append(one)
                    runs[kind] += 1
                else:
                    runs[kind] -= _COMPARED
    return passed


def is_header(first: Element, others: list[Element]) -> bool:
    """Whether a row only names the columns of those below it."""
    if len(children(first)) < 2 or first.select_one("a[href], img") or _DIGIT(first.text):
        return False
    own = words.own_words(first) - words.own_words(others[0])
    has_data = all(one.select_one("a[href]") or _DIGIT(one.text) for one in others)
    is_brief = all(width(cell.text.strip()) <= 20 for cell in children(first))
    return is_brief and (has_data or not own.isdisjoint(("head", "header", "heading", "thead")))


def _is_split(rows: Rows) -> bool:
    filled = [gap for gap in rows.gaps if any(map(has_content, gap))]
    if not filled or len(filled) < 0.6 * len(rows.gaps):
        return False
    if rows.heads[0].tag == "dt" or rows.heads[0].tag in HEADINGS:
        return True
    if _are_sections(filled):
        return False
    # The head is what comes first, so the last row has a tail too, and nothing like it leads.
    opening = {kind_of(gap[0]) for gap in filled}
    last = next(_siblings_after(rows.heads[-1]), None)
    before = next((s for s in rows.heads[0].previous_siblings if isinstance(s, Element)), None)
    is_led = before is not None and has_content(before) and Similarity(filled[0][-1])(before)
    return last is not None and kind_of(last) in opening and not is_led


def _are_sections(gaps: list[list[Element]]) -> bool:
    """Whether runs of like table rows, few here and many there, stand under the heads."""
    lengths = set(map(len, gaps))
    shapes = {(kind_of(part), len(children(part))) for gap in gaps for part in gap}
    if len(lengths) < 2 or max(lengths) < 3 or len(shapes) > 1:
        return False
    return gaps[0][0].tag == "tr" and len(children(gaps[0][0])) > 1


def _share_in_a_list(parts: list[Element]) -> float:
    """How much of a row is itself a list. A row of a grid, or a section, is nearly all one."""
    total = sum(len(part.text) for part in parts)
    if any(len(part.select("*")) > _LARGEST_ROW or part.select_one("thead") for part in parts):
        return 1.0
    families: dict[object, list[Element]] = {}
    for part in parts:
        for element in [part, *part.select("*")]:
            families.setdefault((element.parent, kind_of(element)), []).append(element)
    largest = 0
    for family in families.values():
        first = family[0]
        if len(family) < 2 or first.tag in EMPHASIS:
            continue
        size = sum(len(one.text) for one in family)
        if first.tag == "dt":
            size = len(_parent(first).text) * (first.select_one("a") is not None)
        if size > largest:
            outline = outline_of(first)
            is_compound = len(outline) > 1 and overlap_of(outline, outline_of(family[-1])) > 0.6
            is_linked = first.tag in ("li", "tr", "dt") and all(
                one.select_one("a") for one in family[:2]
            )
            largest = size if is_compound or is_linked else largest
    return min(largest / (total or 1), 1.0)


def _possible_heads(element: Element) -> Iterator[Element]:
    for ancestor in lineage(element):
        if ancestor.tag in ("body", "html"):
            return
        if _may_be_a_row(ancestor):
            yield ancestor
        before = (node for node in ancestor.previous_siblings if isinstance(node, Element))
        kinds = set() if ancestor.tag == "tr" else {kind_of(ancestor)}
        for sibling in islice(before, 0 if ancestor.tag == "td" else MAX_TAIL):
            if kind_of(sibling) not in kinds and _may_be_a_row(sibling) and _recurs(sibling):
                yield sibling
            kinds.add(kind_of(sibling))


def _may_be_a_row(element: Element) -> bool:
    """A value's wrappers repeat with its row, but only the row has its like beside it."""
    if element.tag in _NEVER_ROWS or not has_content(element):
        return False
    if element.tag == "td":
        return len(element.select("*")) > 3
    parent = _parent(element)
    # The last line of a grid may hold a single card.
    near = [*islice(parent.previous_siblings, 2), *islice(parent.next_siblings, 2)]
    holders = [
        parent,
        *(n for n in near if isinstance(n, Element) and kind_of(n) == kind_of(parent)),
    ]
    return element.tag in ("li", "tr", "dt") or any(
        sum(isinstance(one, Element) and one.tag == element.tag for one in islice(holder, 2000)) > 1
        for holder in holders
    )


def _recurs(element: Element) -> bool:
    near = [*islice(element.next_siblings, 24), *islice(element.previous_siblings, 24)]
    return any(isinstance(one, Element) and kind_of(one) == kind_of(element) for one in near)


def _twin(seed: Element, element: Element) -> Element | None:
    """The ancestor of an element that could be a row beside `seed`."""
    line, depth = list(lineage(element)), sum(1 for _ in lineage(seed))
    named = (one for one in line if one.tag == seed.tag and kind_of(one)[1] & kind_of(seed)[1])
    level = line[-depth] if len(line) >= depth and line[-depth].tag == seed.tag else None
    return next(named, level)


def _joined(rows: Rows, more: Rows) -> Rows:
    members = rows.members | more.members
    *_, top = lineage(rows.heads[0])
    heads = [one for one in top.select(words.tag_test(rows.heads[0])) if one in members]
    return Rows(heads, split=rows.split)


def _texts(element: Element) -> list[str]:
    return [
        text for text in islice(element.stripped_strings, 40) if len(text) > 1 or text.isalnum()
    ]


def _parent(element: Element) -> Element:
    parent = element.parent
    return parent if isinstance(parent, Element) else element


def _siblings_after(element: Element) -> Iterator[Element]:
    return (node for node in element.next_siblings if isinstance(node, Element))
