"""This module names a column, from what the page calls it or else from what it holds."""

from itertools import islice

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html.candidates import text_of
from rulecrawl.infer.html.columns import InferredColumn
from rulecrawl.infer.html.row_detection import width
from rulecrawl.infer.value_types import shape_of
from rulecrawl.infer.words import field_name

_EMPTY_WORDS = frozenset(
    {"item", "card", "list", "row", "cell", "col", "box", "wrap", "wrapper", "inner", "value"}
    | {"text", "txt", "link", "info", "meta", "body", "content", "main", "color", "field", "span"}
    | {"styles", "module", "product", "post", "entry", "result", "details", "header", "footer"}
    | {"reference", "internal", "external", "pre", "td", "head", "links"}
)
_SPELLED_OUT = {"tit": "title", "desc": "description", "img": "image", "pic": "image"}
_SPELLED_OUT |= {"tag": "tags", "loc": "location", "cat": "category", "addr": "address"}


def name_for(column: InferredColumn, top: Element | None, *, has_title: bool = False) -> str:
    """`top` is the row. Its own classes describe the whole of it, and not this value."""
    candidate = column.candidate
    if candidate.is_image:
        return "image"
    given = field_name(column.label) or _from_markup(candidate.element, top)
    if candidate.is_link:
        return f"{given}_url" if given and given not in ("title", "name") else "url"
    text = text_of(candidate.element)
    kind = {"date": "date", "money": "price"}.get(shape_of(text))
    is_heading = candidate.element.closest("h1, h2, h3, h4, h5, h6, dt") is not None
    is_title = is_heading or (candidate.element.closest("a") is not None and not text[:1].isdigit())
    if given or kind or candidate.element.tag == "time":
        return given or kind or "date"
    if "many" in column.rule:
        return "tags"
    if "#" in shape_of(text) and not is_title:
        return field_name(shape_of(text).replace("#", " ")) or "number"
    if is_title and not has_title:
        return "title"
    return "description" if width(text) > 50 else "text"


def _from_markup(element: Element, top: Element | None) -> str:
    for level, one in enumerate(islice(words.lineage(element), 3)):
        if one == top or (level and len(text_of(one)) > len(text_of(element)) + 3):
            break
        for mark in words.MARKS:
            if name := _telling(one.attr(mark) or "", keep_all=mark == "itemprop"):
                return name
        # Of "price was", the class that fewer of the row's elements have says more.
        tests = words.tests_for(one)
        for cost, test in sorted(tests, key=lambda t: len(top.select(t[1]))) if top else tests:
            is_own = top is None or test[0] != "#"
            if 0 <= cost < 2 and is_own and (name := _telling(test.removeprefix("[class"))):
                return name
        if one.tag in words.HEADINGS or one.tag == "td":
            break
    return ""


def _telling(name: str, *, keep_all: bool = False) -> str:
    """The words that matter: `price` in `product-card__price` or `Card_price__`."""
    if not keep_all:
        name = name.strip('*="]_').rpartition("__")[2]
    kept = [word for word in words.words_in(name) if keep_all or word not in _EMPTY_WORDS]
    kept = [_SPELLED_OUT.get(word, word) for word in kept if len(word) > 1]
    return "_".join(kept[-2:])
