"""This module decides whether two elements are built alike."""

import re

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.words import children, lasting_classes

_OPENING_TAG = re.compile(r'<([a-z][\w-]*)(?:[^>]*? class="([^"]*)")?')
EMPHASIS = frozenset({"b", "i", "em", "strong", "font", "br", "u", "sup", "sub", "mark", "code"})


class Similarity:
    """This is a test of whether an element is built like a given one."""

    def __init__(self, seed: Element) -> None:
        self._seed = seed
        self._classes = lasting_classes(seed.attr("class"))
        self._outline = outline_of(seed)
        self._cells = len(children(seed))

    def __call__(self, other: Element) -> bool:
        if other == self._seed or other.tag != self._seed.tag:
            return other == self._seed
        return self._compare(other, lasting_classes(other.attr("class")))

    def _compare(self, other: Element, classes: frozenset[str]) -> bool:
        if not has_content(other) or words.is_advert(other) > words.is_advert(self._seed):
            return False
        outline = outline_of(other)
        if other.tag == "tr":
            cells = len(children(other))
            if ("td" in outline) != ("td" in self._outline) or (cells == 1) != (self._cells == 1):
                return False
            if not classes and not self._classes and cells != self._cells:
                return overlap_of(outline, self._outline) > 0.9 and abs(cells - self._cells) < 2
        overlap = overlap_of(outline, self._outline)
        if classes & self._classes:
            return overlap >= (0.25 if classes == self._classes else 0.4)
        if not classes and not self._classes:
            return overlap >= 0.55 and _is_comparable(self._seed, other)
        is_item = other.tag in ("li", "tr") or len(outline) > 2
        return is_item and overlap >= (0.75 if classes and self._classes else 0.6)


def _is_comparable(one: Element, other: Element) -> bool:
    """With no class to go by, a layout's boxes differ from records mostly in size."""
    if one.tag in ("table", "tbody", "td"):
        few, many = sorted(len(element.select("td")) for element in (one, other))
        if many > 1.5 * few and one.tag != "td":
            return False
        few, many = sorted(len(element.select("*")) for element in (one, other))
        return many <= 2 * few + 2
    return True


def overlap_of(one: set[str], other: set[str]) -> float:
    if not one or not other:
        return 1.0 if one == other else 0.3
    shared = len(one & other)
    return (shared / len(one | other) + shared / min(len(one), len(other))) / 2


def outline_of(element: Element) -> set[str]:
    """The tags and classes inside an element."""
    outline: set[str] = set()
    for tag, names in set(_OPENING_TAG.findall(element.inner_html, 0, 4000)):
        if tag not in EMPHASIS:
            outline.add(tag)
        outline |= lasting_classes(names)
    return outline


def is_twin(one: Element, other: Element) -> bool:
    """Whether two containers play the same part, as the rows of a grid do."""
    if one == other or one.tag != other.tag:
        return one == other
    if kind_of(one) != kind_of(other) or one.attr("width") != other.attr("width"):
        return False
    names = [re.sub(r"\d+", "", element.attr("id") or "") for element in (one, other)]
    if names[0] != names[1] and one.tag != "section" and not words.classes(one):
        return False
    if not words.classes(one) and one.tag in ("table", "td", "div"):
        return overlap_of(outline_of(one), outline_of(other)) > 0.75
    return words.is_surrounding(one) == words.is_surrounding(other)


def has_content(element: Element) -> bool:
    if element.tag in words.UNSEEN:
        return False
    return bool(element.text.strip()) or element.select_one("img") is not None


def kind_of(element: Element) -> tuple[str, frozenset[str]]:
    return element.tag, lasting_classes(element.attr("class"))
