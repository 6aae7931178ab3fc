"""This module reads the names in markup: which will last, and what they say about an element."""

import re
from collections.abc import Collection, Iterator
from functools import lru_cache

from rulecrawl.document.html.markup import Element, Node

HEADINGS = frozenset({"h1", "h2", "h3", "h4", "h5", "h6"})
UNSEEN = frozenset(
    {"script", "style", "template", "noscript", "svg", "head", "select", "option", "iframe"}
)
# Attributes that say what an element is.
MARKS = ("itemprop", "data-testid", "data-test", "data-qa", "data-field", "data-label", "data-th")

_PLAIN = re.compile(r"[^\W\d][\w-]*").fullmatch
_STATE = re.compile(
    r"(?:is|has|js|ng|v)-.*|.*--.*|(?:.*[-_])?(?:odd|even|first|last|active|current|selected"
    r"|alt|hover|open|visible|lazy|lazyload|loaded)|on|cur|(?:row|bg|tr|line)-?\d|.*\d{3}.*",
    re.IGNORECASE,
).fullmatch
_LAYOUT = re.compile(
    r"[mp][trblxyse]?-?(?:\d.*|auto)|(?:col|span|offset|order|[wh]|gap|space|z|f[sw]?)-?\d.*"
    r"|(?:col|text|font|d|flex|grid|justify|items|align|bg|border|rounded|shadow|float|pull|leading"
    r"|tracking|overflow|object|min|max|[wh]|gap|space|line-clamp|fw|fa|icon|glyphicon|btn)-.*"
    r"|clearfix|clear|cf|f[lr]|left|right|center|flex|grid|block|inline(?:-\w+)?|relative|absolute"
    r"|hidden|truncate|ellipsis|bold|italic|small|muted|gr[ae]y|red|blue|green|border|rounded|col"
    r"|shadow|container(?:-fluid)?|uppercase|underline|nowrap|group|transition|btn|fa|icon"
    r"|row|wrap|wrapper|inner",
    re.IGNORECASE,
).fullmatch
# CSS modules add a hash to a name that the author chose.
_MODULE = re.compile(r"_?([A-Za-z][A-Za-z_-]*?[A-Za-z]_{1,3})((?=\w*[\dA-Z])[\w-]{5,8})(?:_\d+)?")
_HASHED = re.compile(
    r"(?:css|sc|jsx|svelte|emotion|jss|astro)-[\w-]+|_\w+|.*\d[A-Za-z]+\d.*|.*[A-Za-z]\d+[A-Za-z].*"
    r"|(?=[A-Za-z]{5,7}$)(?:[a-z]*[A-Z]){2}.*|(?=.*\d)[a-f\d]{6,}"
).fullmatch
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[^\W\d_a-zA-Z]+")
_SURROUNDINGS = frozenset(
    {"nav", "navbar", "navigation", "menu", "submenu", "sidebar", "side", "aside", "footer", "foot"}
    | {"breadcrumb", "breadcrumbs", "crumb", "crumbs", "pagination", "pager", "paging", "dropdown"}
    | {"related", "recommend", "recommended", "recommendations", "similar", "hot", "popular"}
    | {"trending", "widget", "filter", "filters", "facet", "facets", "share", "social", "cookie"}
    | {"friend", "friendlink", "topbar", "masthead", "carousel", "slider", "modal", "tabs"}
    | {"sphinxsidebar", "navheader", "navfooter"}
)
_ADVERTS = frozenset({"ad", "ads", "adv", "advert", "advertisement", "sponsor", "sponsored"})
_ADVERTS |= {"promo", "banner", "gg", "guanggao"}
# As in "has-sidebar", which is the whole page.
_QUALIFIERS = frozenset({"has", "with", "no", "without", "layout"})


def classes(element: Element) -> list[str]:
    return (element.attr("class") or "").split()


def lineage(node: Node) -> Iterator[Element]:
    """An element, then its ancestors."""
    current: Node | None = node
    while isinstance(current, Element):
        yield current
        current = current.parent


def children(node: Node) -> list[Element]:
    return [child for child in node if isinstance(child, Element)]


def module_stem(name: str) -> str | None:
    found = _MODULE.fullmatch(name)
    is_hash = found and (_HASHED(found[2]) or re.search(r"\d.*[A-Za-z]|[A-Z].*[A-Z\d]", found[2]))
    return found[1] if found and is_hash else None


@lru_cache(maxsize=8192)
def class_test(name: str) -> tuple[float, str] | None:
    """A class as CSS, with its cost: how likely it is to differ on another page or day."""
    if not _PLAIN(name):
        return None
    if stem := module_stem(name):
        return 1, f'[class*="{stem}"]'
    if _HASHED(name):
        return 6, f".{name}"
    if _STATE(name):
        return None
    return (3.4 if _LAYOUT(name) else 0), f".{name}"


@lru_cache(maxsize=8192)
def lasting_classes(attribute: str | None) -> frozenset[str]:
    """The classes that tell one kind of element from another."""
    return frozenset(test[1] for test in map(class_test, (attribute or "").split()) if test)


def tests_for(element: Element) -> list[tuple[float, str]]:
    """The CSS conditions that an element meets, cheapest first."""
    tests: list[tuple[float, str]] = [
        (-0.5, f"[{mark}={css_string(value)}]")
        for mark in MARKS
        if (value := element.attr(mark)) and not re.search(r"\d", value)
    ]
    tests += filter(None, map(class_test, classes(element)[:12]))
    name = element.attr("id") or ""
    if _PLAIN(name) and not re.search(r"\d\d|[-_]\d$", name) and not _HASHED(name):
        tests.append((0.5, f"#{name}"))
    return sorted(tests, key=lambda test: test[0])


def tag_test(element: Element) -> str:
    return element.tag if _PLAIN(element.tag) else "*"


def css_string(text: str) -> str:
    escaped = re.sub(r'["\\]|[\0-\x1f]|(?<=:):', lambda match: f"\\{ord(match[0]):x} ", text)
    return f'"{escaped}"'


def xpath_string(text: str) -> str:
    if "'" not in text:
        return f"'{text}'"
    if '"' not in text:
        return f'"{text}"'
    return "concat('" + text.replace("'", "', \"'\", '") + "')"


@lru_cache(maxsize=8192)
def words_in(name: str) -> tuple[str, ...]:
    return tuple(word.lower() for word in _WORD.findall(name))


def own_words(element: Element) -> frozenset[str]:
    return _words_of(element.attr("class"), element.attr("id"))


@lru_cache(maxsize=8192)
def _words_of(names: str | None, identifier: str | None) -> frozenset[str]:
    found = map(words_in, [*(names or "").split(), identifier or ""])
    return frozenset(word for words in found if _QUALIFIERS.isdisjoint(words) for word in words)


def is_advert(element: Element) -> bool:
    return not _ADVERTS.isdisjoint(own_words(element))


def is_surrounding(element: Element) -> bool:
    """Whether this is a menu, a sidebar or the like, and not the page's content."""
    if element.tag in ("body", "html", "main"):
        return False
    if element.tag in ("header", "footer") or element.attr("id") in ("header", "top"):
        return element.closest("main, article, li") is None
    if element.tag in ("nav", "aside") or element.attr("role") in ("navigation", "menu"):
        return True
    # A section's id is its title, whatever words are in it.
    words = frozenset() if element.tag == "section" and not classes(element) else own_words(element)
    is_named = not _SURROUNDINGS.isdisjoint(words) or not _ADVERTS.isdisjoint(words)
    return is_named and element.select_one("main, h1") is None


def in_surroundings(element: Element) -> bool:
    return any(map(is_surrounding, lineage(element)))


def field_name(text: str) -> str:
    """A label, key or class as a field's name. Empty if it has no letters."""
    text = re.sub(r"(?<=[a-z\d])(?=[A-Z][a-z])", "_", text)
    text = re.sub(r"(?<=[^\0-\u2e7f])\s+(?=[^\0-\u2e7f])", "", text)
    name = "_".join(re.findall(r"[^\W_]+", text.lower()))[:40].strip("_")
    return name if re.search(r"[^\W\d_]", name) else ""


def unused(name: str, taken: Collection[str]) -> str:
    numbered = (f"{name}_{number}" for number in range(2, len(taken) + 3))
    return name if name not in taken else next(one for one in numbered if one not in taken)
