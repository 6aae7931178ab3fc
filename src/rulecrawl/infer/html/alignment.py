"""This module finds the element of one row that plays the part of a given element in another."""

import re
from itertools import islice, takewhile
from typing import NamedTuple

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html.candidates import IsLabel, label_of, labels_in, text_of
from rulecrawl.infer.html.row_detection import Rows
from rulecrawl.infer.value_types import shape_of
from rulecrawl.infer.words import lasting_classes, lineage

_PER_ROW = 60
_LINK_START = re.compile(r"(?:https?://[^/]*)?/?[A-Za-z_-]+[/?:]")
_LEADING_LABEL = re.compile(r"([^\W\d][^\d:：]{0,23}?)\s*[:：]")


class _Traits(NamedTuple):
    tags: tuple[str, ...]
    places: tuple[int, ...]
    # How many cells its table row has.
    cells: int
    names: frozenset[str]
    names_above: frozenset[str]
    label: str
    shape: str
    link: str


def link_start(element: Element) -> str:
    found = _LINK_START.match(element.attr("href") or "")
    return found[0] if found else ""


def leading_label(text: str, is_label: IsLabel) -> str:
    """The label that a text starts with, if it has no other: the first may be missing elsewhere."""
    found = _LEADING_LABEL.match(text)
    is_alone = found and is_label(found[1]) and len(labels_in(text[:600], is_label)) < 2
    return found[1] if found and is_alone else ""


class Aligner:
    """This matches elements across the rows of one list, by tag, place, name and label."""

    def __init__(self, rows: Rows, is_label: IsLabel) -> None:
        self._rows = rows
        self._is_label = is_label
        self._known: dict[tuple[Element, str], dict[Element, _Traits]] = {}

    def counterpart(self, element: Element, home: Element, head: Element) -> Element | None:
        """In the row `head`, what `element` is in the row `home`. Each must be the other's best."""
        if element == home:
            return head
        ours, theirs = self._of_tag(home, element.tag), self._of_tag(head, element.tag)
        if element not in ours:
            ours[element] = self._traits(element, self._rows.parts(home))
        traits = ours[element]
        for other in sorted(theirs, key=lambda one: -_similarity(traits, theirs[one]))[:2]:
            similarity = _similarity(traits, theirs[other])
            if similarity > 0 and all(
                _similarity(t, theirs[other]) <= similarity for t in ours.values()
            ):
                return other
        return None

    def _of_tag(self, head: Element, tag: str) -> dict[Element, _Traits]:
        if (head, tag) not in self._known:
            parts = self._rows.parts(head)
            found = [part for part in parts[1:] if part.tag == tag]
            found += [one for part in parts for one in islice(part.iter_elements(tag), _PER_ROW)]
            self._known[head, tag] = {one: self._traits(one, parts) for one in found if one != head}
        return self._known[head, tag]

    def _traits(self, element: Element, parts: list[Element]) -> _Traits:
        head = parts[0]
        path = list(takewhile(lambda one: one not in (head, head.parent), lineage(element)))
        text = text_of(element)
        label = label_of(element, self._is_label)
        cell = next((one for one in path if one.tag == "td"), None)
        marks = {f"{mark}={value}" for mark in words.MARKS if (value := element.attr(mark))}
        return _Traits(
            tags=(*(one.tag for one in path), *"+" * (path[-1] in parts)),
            places=tuple(parts.index(one) if one in parts else _index(one) for one in path),
            cells=len(words.children(cell.parent)) if cell and cell.parent else 0,
            names=lasting_classes(element.attr("class")) | marks,
            names_above=frozenset().union(*(lasting_classes(a.attr("class")) for a in path[1:])),
            label=label.text if label else self._label_within(path, text),
            shape=shape_of(text) if text else "",
            link=link_start(element),
        )

    def _label_within(self, path: list[Element], text: str) -> str:
        if label := leading_label(text, self._is_label):
            return label
        if len(path) > 1 and len(path[1].text) < len(text) + 30:
            return leading_label(text_of(path[1]), self._is_label)
        return ""


def _index(element: Element) -> int:
    before = islice(element.previous_siblings, 200)
    return sum(isinstance(one, Element) and one.tag == element.tag for one in before)


def _similarity(one: _Traits, other: _Traits) -> float:
    if one.label and other.label and one.label != other.label:
        return 0
    same_label = bool(one.label) and one.label == other.label
    same_path = one.tags == other.tags
    names = _jaccard(one.names, other.names)
    above = _jaccard(one.names_above, other.names_above)
    same_shape = one.shape == other.shape
    is_telling = same_shape and one.shape not in ("text", "")
    if not (same_path or same_label or names or (above and len(one.tags) == len(other.tags))):
        return 0
    # Cells keep their column even when they are empty.
    same_cell = same_path and one.cells and (one.cells, one.places) == (other.cells, other.places)
    if not (same_cell or same_label or names or is_telling):
        renamed = one.names != other.names and not _share_a_word(one.names, other.names)
        is_elsewhere = one.names_above and other.names_above and not above
        if (renamed and (one.names or other.places != one.places)) or is_elsewhere:
            return 0
        if bool(one.label) != bool(other.label):
            return 0
    return (
        2 * same_path
        + 4 * names
        + 3 * above
        + 6 * same_label
        + 4 * bool(same_cell)
        + (2.5 if is_telling else 1.2 * same_shape)
        + 1.5 * (one.link == other.link)
        + (one.places == other.places)
        + 0.4 * (one.places[1:] == other.places[1:])
    )


def _jaccard(one: frozenset[str], other: frozenset[str]) -> float:
    return len(one & other) / len(one | other) if one and other else 0.0


def _share_a_word(one: frozenset[str], other: frozenset[str]) -> bool:
    """As status-open and status-closed do."""
    starts = {name.rpartition("-")[0] for name in one} - {""}
    return any(name.rpartition("-")[0] in starts for name in other)
