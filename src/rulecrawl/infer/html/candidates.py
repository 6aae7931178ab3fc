"""This module finds candidates: the places in markup that hold a value, and their labels."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import NamedTuple

from rulecrawl.document.html import markup
from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html.row_detection import width
from rulecrawl.infer.sample import Data, Part
from rulecrawl.infer.words import children, lineage

# Says whether a text is a label. In a list, labels are what the rows have in common.
IsLabel = Callable[[str], bool]

_LABEL = re.compile(
    r"(?:^[\W\s]*|(?<=[|·•;；,，])\s*)([^\W\d_][^\d\n:：|·•;；,，]{0,23}?)\s*[:：](?!//)"
    r"|(?<=\s)([\u4e00-\u9fff]{2,6}|[A-Z][a-z]+)[:：]",
    re.MULTILINE,
)
_LABEL_WORDS = frozenset({"label", "key", "term", "k", "lbl", "caption"})
_HAS_WORD = re.compile(r"\w").search
_LAZY_SOURCES = ("data-src", "data-original", "data-lazy-src", "data-lazy", "src")
_BLOCKS = "div, p, ul, ol, dl, table, h1, h2, h3, h4, h5, h6, section"


class Candidate(NamedTuple):
    """A candidate is a place that may become a field: an element, and how to read its value."""

    element: Element
    # How the value is read from the element, as the keys of a rule. Empty for its text.
    read: Data
    label: str = ""

    @property
    def identity(self) -> tuple[Element, str]:
        return self.element, self.label if "as" in self.read else str(self.read)

    @property
    def is_link(self) -> bool:
        return self.read.get("attr") == "href"

    @property
    def is_image(self) -> bool:
        return self.read.get("attr") in _LAZY_SOURCES


class Label(NamedTuple):
    """A label is the text beside a value that says what the value is."""

    text: str
    element: Element
    # The label's next sibling: the value, or what wraps it.
    holder: Element


OWN_TEXT: Data = {"then": "::text"}


def text_of(element: Element) -> str:
    return " ".join(element.text.split())


def bare(label: str) -> str:
    return label.strip(" :：\xa0\u3000")


def label_of(element: Element, is_label: IsLabel) -> Label | None:
    """The element just before this one, if that says what this one is."""
    for holder in islice(lineage(element), 3):
        before = _just_before(holder)
        if before is not None:
            text = text_of(before)
            is_marked = before.tag in ("th", "dt", "label")
            if _may_be_label(before, text) and is_label(text + ":" * is_marked):
                return Label(text, before, holder)
            return None
        if holder.tag in ("td", "dd", "li"):
            return None
    return None


def _just_before(element: Element) -> Element | None:
    for node in islice(element.previous_siblings, 4):
        if isinstance(node, Element):
            return node
        if bare(node.text.strip()):
            return None
    return None


def _may_be_label(element: Element, text: str) -> bool:
    if not 0 < width(text) <= 32 or not re.match(r"[^\W\d]", text):
        return False
    if text[-1] in ":：" or element.tag in ("th", "dt", "label"):
        return element.select_one("a[href]") is None
    if element.tag == "a" or element.tag in words.HEADINGS or re.search(r"[:：\d]", text):
        return False
    if not _LABEL_WORDS.isdisjoint(words.own_words(element)):
        return True
    siblings = children(element.parent) if element.parent else []
    is_pair = len(siblings) == 2 or (len(siblings) == 4 and element.tag == "td")
    return is_pair and siblings.index(element) % 2 == 0 and not element.select_one("a")


def labelled_parts(element: Element, is_label: IsLabel) -> list[Candidate]:
    """The values in a text such as "Author: Ann  Date: 2027-01-02"."""
    if len(element.text) > 600 or element.select_one(_BLOCKS):
        return []
    text = markup.lines(element)
    labels = labels_in(text, is_label)
    value = "(.+)"
    if any(len(labels_in(line, is_label)) > 1 for line in text.split("\n")):
        # Other rows may have labels that this one lacks.
        any_label = "|".join([r"[^\W\d]+", *(_escaped(x) for x in labels if not x.isalpha())])
        any_label = f"(?:{any_label})" if "|" in any_label else any_label
        value = rf"(?![^\W\d]+[:：])(.+?)(?:[\s|·•;；,，]+{any_label}[:：]|\n|$)"
    patterns = {label: rf"{_escaped(label)}\s*[:：] *+{value}" for label in labels}
    return [
        Candidate(element, {"as": "lines", "then": {"regex": pattern}}, label)
        for label, pattern in patterns.items()
    ]


def labels_in(text: str, is_label: IsLabel) -> list[str]:
    found = (match[1] or match[2] for match in _LABEL.finditer(text))
    return list(dict.fromkeys(filter(is_label, found)))


def _escaped(text: str) -> str:
    return re.escape(text).replace("\\ ", " ")


def text_node(element: Element, index: int) -> Candidate:
    return Candidate(element, {"then": {"xpath": f"text()[normalize-space()][{index + 1}]"}})


def text_after(element: Element) -> Candidate:
    return Candidate(element, {"then": {"xpath": "following-sibling::node()[1][self::text()]"}})


def own_pieces(element: Element) -> list[str]:
    pieces = element.xpath("text()[normalize-space()]")
    return [" ".join(str(piece).split()) for piece in pieces] if isinstance(pieces, list) else []


def link_in(element: Element) -> Candidate | None:
    link = element.closest("a[href]") or element.select_one("a[href]")
    return Candidate(link, {"attr": "href"}) if link else None


def image_in(element: Element) -> Candidate | None:
    image = element if element.tag == "img" else element.select_one("img")
    source = image and next((name for name in _LAZY_SOURCES if image.attr(name)), None)
    return Candidate(image, {"attr": source}) if image and source else None


def clicked(element: Element, part: Part, is_label: IsLabel) -> Candidate | None:
    """The value that a click on this element most likely means."""
    if part in ("link", "image"):
        return link_in(element) if part == "link" else image_in(element)
    if part == "auto" and not element.text.strip():
        return (
            image_in(element) or _described(element) or link_in(element) or Candidate(element, {})
        )
    labelled = labelled_parts(element, is_label)
    if len(labelled) == 1 and text_of(element).startswith(labelled[0].label):
        return labelled[0]
    return _whole(element)


def candidates_in(element: Element, is_label: IsLabel, depth: int = 0) -> Iterator[Candidate]:
    """Every value in an element, in reading order."""
    if element.tag in words.UNSEEN or element.tag == "button" or depth > 40:
        return
    if element.tag == "img":
        yield from filter(None, [image_in(element)])
        return
    if element.tag == "pre":
        yield Candidate(element, {})
        return
    pieces = [piece for piece in own_pieces(element) if _HAS_WORD(piece)]
    inner = children(element)
    if pieces and (labelled := labelled_parts(element, is_label)):
        yield from labelled
        text = text_of(element)
        start = text.find(labelled[0].label)
        inner = [one for one in inner if 0 <= text.find(text_of(one)) < start]
    elif pieces and _is_one_text(element, pieces, inner):
        yield _whole(element)
        inner = []
    elif 1 < len(pieces) <= 5:
        numbered = enumerate(own_pieces(element))
        yield from (text_node(element, index) for index, piece in numbered if piece in pieces)
    elif pieces:
        yield Candidate(element, OWN_TEXT)
    elif described := not element.text.strip() and _described(element):
        yield described
    for child in inner:
        if not (
            child.tag in ("dt", "th", "label") and is_label(f"{text_of(child)}:") and _leads(child)
        ):
            yield from candidates_in(child, is_label, depth + 1)
    href = element.attr("href") if element.tag == "a" else None
    if href and not href.lstrip().lower().startswith(("#", "javascript:")):
        yield Candidate(element, {"attr": "href"})


def _leads(element: Element) -> bool:
    following = next((one for one in element.next_siblings if isinstance(one, Element)), None)
    return following is not None and _may_be_label(element, text_of(element))


def _is_one_text(element: Element, pieces: list[str], inner: list[Element]) -> bool:
    """Whether the elements inside only decorate the text."""
    worded = [one for one in inner if one.text.strip()]
    own = sum(map(width, pieces))
    if any(one.tag == "br" for one in inner) and len(pieces) > 1:
        return len(pieces) > 5 or own > 200
    if element.select_one(_BLOCKS):
        return False
    is_decoration = all(
        one.tag in ("em", "b", "i", "strong", "mark", "font", "sup", "sub", "code", "abbr")
        and (one.tag == "code" or not words.classes(one))
        for one in worded
    )
    is_mostly_own = own > sum(width(one.text) for one in worded) and own > 20
    is_sentence = is_mostly_own and (len(pieces) > 1 or not element.select_one("a"))
    return is_decoration or is_sentence or not any(_HAS_WORD(one.text[1:]) for one in worded)


def _whole(element: Element) -> Candidate:
    if element.tag == "time" and element.attr("datetime"):
        return Candidate(element, {"attr": "datetime"})
    return Candidate(element, {})


def _described(element: Element) -> Candidate | None:
    """The value of an element that has no text, such as a row of stars."""
    names = ["content", "datetime"] if element.attr("itemprop") or element.tag == "time" else []
    if element.tag != "a" and not words.own_words(element).isdisjoint(("rating", "stars", "score")):
        names += ["data-rating", "data-score", "data-value", "title", "aria-label"]
    name = next((name for name in names if element.attr(name)), None)
    return Candidate(element, {"attr": name}) if name else None
