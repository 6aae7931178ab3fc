"""This module infers the `paginate` rule of an HTML listing."""

import re
from collections.abc import Iterator
from itertools import islice
from urllib.parse import parse_qsl, urlsplit

from rulecrawl.document.html.markup import Element
from rulecrawl.infer import words
from rulecrawl.infer.html.candidates import text_of
from rulecrawl.infer.html.locators import text_is
from rulecrawl.infer.sample import Data, NothingFound, Sample
from rulecrawl.infer.value_types import shortest

_NEXT = re.compile(
    r"\W*(?:next(?: page| \d+)?|older(?: \w+)?|(?:load|show) more|more|下一?[页頁]|后一?页|加载更多"
    r"|次へ|次のページ|다음|weiter|nächste(?: seite)?|suivante?|siguiente)\W*",
    re.IGNORECASE,
).fullmatch
# Alone, the doubled ones often mean the last page.
_ARROWS = {">": 2, "›": 2, "→": 2, "❯": 2, "»": 1, ">>": 1}
_POSTBACK = re.compile(r"""__doPostBack\(\s*['"]([^'"{}]*)['"]\s*,\s*['"]([^'"{}]*)['"]""")
_NUMBER_ARGUMENT = re.compile(r"""\(\s*['"]?\d+['"]?\s*\)""")
PAGE_NAMES = re.compile(
    r"(?i)p|pn|pg|paged|(?:cur(?:r|rent)?_?)?page(?:_?(?:no|num|number|index))?|current"
).fullmatch


def find_paging(sample: Sample, rows: frozenset[Element] = frozenset()) -> Data | None:
    """`rows` are the list's own, whose links lead to details and not to the next page."""
    links = sample.root.select("a, link[rel~=next i]")
    rated = [(rating, link) for link in links if (rating := _rating(link))]
    rated.sort(key=lambda pair: -pair[0])
    for _, link in rated[:60]:
        if rows.isdisjoint(words.lineage(link)) and (paging := _paging(sample, link)):
            return paging
    for link in islice((link for link in links if link.text.strip().isdecimal()), 200):
        if rows.isdisjoint(words.lineage(link)) and _is_after_current(link):
            return _paging(sample, link)
    return None


def paging_by(sample: Sample, clicked: Element) -> Data:
    link = clicked.closest("a") or clicked.select_one("a") or clicked
    paging = _paging(sample, link)
    if paging is None:
        raise NothingFound(
            "This leads to no address: a script loads the next page. In the browser's network "
            'panel, choose "Copy as cURL" on the request that it makes, and start from that.',
            code="scripted",
        )
    return paging


def _rating(link: Element) -> int:
    if "next" in (link.attr("rel") or "").lower().split():
        return 5 if link.tag == "a" else 3
    text = link.text.strip()
    if len(text) > 24:
        return 0
    image = None if text else link.select_one("img")
    names = (text, link.attr("aria-label"), link.attr("title"), image and image.attr("alt"))
    if any(name and _NEXT(name) for name in names):
        return 4 if "more" not in text.lower() or _is_in_a_pager(link) else 0
    holders = [link, link.parent] if isinstance(link.parent, Element) else [link]
    if any("next" in (one.attr("class") or "").lower() for one in holders):
        return 3
    return _ARROWS.get(text, 0) if text in _ARROWS and _is_in_a_pager(link) else 0


def _is_in_a_pager(link: Element) -> bool:
    near = list(islice(words.lineage(link), 4))
    is_named = any(
        word.startswith(("pag", "more")) for one in near for word in words.own_words(one)
    )
    has_numbers = any(a.text.strip().isdecimal() for a in near[:3][-1].select("a")[:30])
    return is_named or has_numbers or bool(re.search(r"(?i)page|\bp=", link.attr("href") or ""))


def _paging(sample: Sample, link: Element) -> Data | None:
    address = sample.link(link.attr("href"))
    if address is None:
        return _scripted(sample, link)
    if address == sample.url:
        return None
    if link.text.strip().isdecimal() and (name := _page_parameter(sample, address, link)):
        return {"number": name}
    for selector in _selectors(link):
        found = sample.select(selector)[0]
        if found and {sample.link(one.attr("href")) for one in found} == {address}:
            return {"next": shortest(selector, "css")}
    return None


def _selectors(link: Element) -> Iterator[Data]:
    """None relies on position: on page 2 the first link is "previous"."""
    text = text_of(link)
    if "next" in (link.attr("rel") or "").lower().split():
        yield {"css": f"{link.tag}[rel~=next i]" if link.attr("rel") != "next" else "[rel=next]"}
    scopes = [
        test
        for one in islice(words.lineage(link), 1, 5)
        for cost, test in words.tests_for(one)
        if cost < 2
    ]
    for cost, test in words.tests_for(link):
        if cost < 2 and "next" in test.lower():
            yield {"css": f"a{test}"}
            yield from ({"css": f"{scope} a{test}"} for scope in scopes)
    yield from ({"css": f"{scope} a"} for scope in scopes if "next" in scope.lower())
    if text.isdecimal():
        yield from _after_current(link)
        return
    if text:
        yield {"xpath": f"//a[{text_is(link)}]"}
        for scope in (scope for scope in scopes if scope[0] in ".#"):
            yield {"css": scope, "then": {"xpath": f".//a[{text_is(link)}]"}}
    for name in ("aria-label", "title"):
        if (value := link.attr(name)) and not re.search(r"\d", value):
            yield {"css": f"a[{name}={words.css_string(value)}]"}
    for image in link.select("img[src]")[:1]:
        yield {"css": f"a:has(img[src={words.css_string(image.attr('src') or '')}])"}
    yield from ({"css": f"a{test}"} for cost, test in words.tests_for(link) if cost < 2)
    yield from (
        {"css": f"a:has({test})"} for one in link.select("*") for _, test in words.tests_for(one)
    )


def _current(link: Element) -> tuple[Element, Element] | None:
    """The pager's mark for this page, if it is just before the link, and the link's own item."""
    for item in islice(words.lineage(link), 2):
        before = next((one for one in item.previous_siblings if isinstance(one, Element)), None)
        if before is not None:
            number = before.text.strip("[] \n\t\xa0")
            follows = (
                number.isdecimal() and len(number) < 9 and str(int(number) + 1) == text_of(link)
            )
            return (before, item) if follows else None
    return None


def _marks(current: Element) -> Iterator[str]:
    for name in words.classes(current):
        if re.fullmatch(r"(?i)[a-z_-]*(?:active|current|selected|this)[a-z_-]*|on|cur|now", name):
            yield f".{name}"
    if current.attr("aria-current"):
        yield "[aria-current]"
    if current.tag != "a" and current.select_one("a[href]") is None:
        yield "li:not(:has(a))" if current.tag == "li" else words.tag_test(current)


def _is_after_current(link: Element) -> bool:
    found = _current(link)
    return found is not None and any(_marks(found[0]))


def _after_current(link: Element) -> Iterator[Data]:
    if found := _current(link):
        current, item = found
        step = "a" if item == link else f"{words.tag_test(item)} a"
        above = [t for one in islice(words.lineage(item), 1, 4) for c, t in words.tests_for(one)]
        for scope in [*above, ""]:
            yield from ({"css": f"{scope} {mark} + {step}".strip()} for mark in _marks(current))


def _page_parameter(sample: Sample, address: str, link: Element) -> str | None:
    here, there = urlsplit(sample.url), urlsplit(address)
    before = dict(parse_qsl(here.query))
    changed = [(name, value) for name, value in parse_qsl(there.query) if before.get(name) != value]
    is_counted = here.path == there.path and len(changed) == 1 and changed[0][1] == text_of(link)
    return changed[0][0] if is_counted and not _is_after_current(link) else None


def _scripted(sample: Sample, link: Element) -> Data | None:
    """A link that submits a form: an ASP.NET postback, or a function given the page's number."""
    script = f"{link.attr('href')} {link.attr('onclick')}"
    if postback := _POSTBACK.search(script):
        target, argument = postback[1], re.sub(r"^Page\$\d+$", "Page$Next", postback[2])
        form = "form:has([name=__VIEWSTATE])"
        if sample.root.select_one(form):
            return {"form": form, "data": {"__EVENTTARGET": target, "__EVENTARGUMENT": argument}}
    elif _NUMBER_ARGUMENT.search(script):
        for box in sample.root.select("form input[name]"):
            if PAGE_NAMES(name := box.attr("name") or ""):
                return {"form": f"form:has([name={name}])", "number": name}
    return None
