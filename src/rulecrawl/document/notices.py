"""What a response with status 200 says about itself: a bot check, a refusal, or nothing there.

Every function is pure, takes time in proportion to the body, and raises for no body.
"""

import re
from contextlib import suppress
from copy import copy
from functools import cache
from hashlib import blake2b
from typing import Any
from urllib.parse import unquote

from rulecrawl.document import phrases
from rulecrawl.document.document import Document
from rulecrawl.document.html import markup
from rulecrawl.model.errors import DocumentError
from rulecrawl.model.findings import Notice
from rulecrawl.model.response import Response

_QUOTE = 200
# Amounts of text are in UTF-8 bytes, by which Chinese and English say about as much.
_FEW_WORDS = 400
_CHALLENGE_TEXT = 2000
_NOTICE_TEXT = 2500
_NOTICE_PROSE = 800
_LONG_LINE = 100
_LONG_TITLE = 40
_FEW_LINKS = 10
_MANY_ELEMENTS = 16

_UNSEEN = "head, script, style, template, noscript, svg, iframe"
_HIDDEN = (
    "body :is([hidden], [aria-hidden=true], [style*='display:none' i], [style*='display: none' i], "
    "[style*='visibility:hidden' i], [style*='visibility: hidden' i], .hidden, .hide, .d-none, "
    ".is-hidden, .ng-hide, .sr-only, [v-if], [v-else], [v-show], [v-cloak], [x-show], [ng-if], "
    "[ng-show], dialog:not([open]), .modal:not(.show))"
)
_CHROME = (
    "body :is(nav, header, footer, aside, select, textarea, [role=navigation], [role=banner], "
    "[role=contentinfo], [role=complementary], #header, #footer, #nav, #sidebar, .header, "
    ".footer, .nav, .navbar, .sidebar)"
)
_PASSWORD = "input[type=password i]"
_CONTAINERS = "ul, ol, tbody, table, [class*=result], [id*=result], [class*=list], [id*=list]"
_NO_CONTAINERS = "input, img, i, span, a, button, li, td, br, hr, link, meta"

_MESSAGES = (
    *("message", "msg", "errmsg", "errormessage", "errormsg", "errordescription", "detail"),
    *("retmsg", "statusmsg", "statusmessage", "resultmsg", "faultstring", "reason", "info"),
)
_CODES = (
    *("code", "errcode", "errorcode", "errno", "ret", "retcode", "status", "statuscode"),
    "resultcode",
)
_WRAPPERS = ("meta", "head", "header", "status", "baseresp", "response", "body", "envelope")
_FAILED = ("error", "fail", "failed", "failure")

_regex = cache(re.compile)


def heading(document: Document) -> str:
    """A page's title and first h1, joined by " | ", or else the start of the text."""
    tree = _tree(document)
    if tree is None:
        return _start(_text(document))
    return " | ".join(_titles(tree)) or _start(_shown(tree, _UNSEEN).text)


def is_error_title(value: object) -> bool:
    """Whether a value is, as a whole, a usual title of a refusal. This costs next to nothing."""
    if not isinstance(value, str) or len(value) > _LONG_TITLE:
        return False
    return value.strip("0123456789 .:-!！。").lower() in phrases.ERROR_TITLES


def refuses(heading: str) -> bool:
    """Whether a heading has the words of a refusal."""
    return bool(heading) and _regex(phrases.REFUSAL).search(heading[:_QUOTE].lower()) is not None


def is_challenge(document: Document, response: Response) -> bool:
    """Whether the response is a bot check or a firewall's page, beyond reasonable doubt."""
    for name, value in response.headers:
        if name in phrases.CHALLENGE_HEADERS and value.lower() in phrases.CHALLENGE_HEADERS[name]:
            return True
    tree = _tree(document)
    return tree is not None and _is_interstitial(tree, document.body)


def notice_of(document: Document) -> Notice | None:
    """What the body says in place of content, for a page on which the rules found next to none.

    A site's chrome, hidden elements and long articles say nothing.
    """
    if (tree := _tree(document)) is not None:
        return Notice.CHALLENGE if _is_interstitial(tree, document.body) else _page_notice(tree)
    kind = _format(document)
    if kind == "text":
        return _short_notice(_text(document).splitlines())
    data = _data(document, kind)
    failed, message = _envelope(data)
    if not failed and isinstance(data, dict) and any(map(_is_payload, data.items())):
        return None
    words = message[:_NOTICE_TEXT].lower().replace("_", " ")
    notice = _worded([words])
    if notice is None and _regex(phrases.API_MISSING).search(words):
        notice = Notice.NOT_FOUND
    if notice is Notice.NOT_FOUND and _regex(phrases.API_ITSELF).search(words):
        return Notice.REFUSAL
    return notice or (Notice.REFUSAL if failed else None)


def is_bare(document: Document) -> bool:
    """Whether a page stands alone as block pages do: with few links, and no empty list."""
    tree = _tree(document)
    if tree is None:
        return _format(document) == "text"
    if len(tree.select("a[href]")) >= _FEW_LINKS:
        return False
    page = _shown(tree, _UNSEEN, _CHROME)
    # A table with only its header row is empty too.
    page.remove("thead, tr:has(> th):not(:has(> td))")
    return not any(
        not markup.has_elements(box) and not box.text.strip() and not box.matches(_NO_CONTAINERS)
        for box in page.select(_CONTAINERS)
    )


def excerpt(document: Document) -> str:
    """What the server said, in up to 200 printable characters on one line."""
    tree = _tree(document)
    if tree is None:
        said = _envelope(_data(document, _format(document)))[1] or _text(document)
        said = said or document.body[:_QUOTE].decode("ascii", "ignore")
    else:
        title = _title(tree)
        page = _shown(tree, _UNSEEN, _HIDDEN, _CHROME)
        text = markup.text(page.select_one("main, [role=main]") or page) or markup.text(tree)
        said = text if text.startswith(title) else " | ".join(filter(None, (title, text)))
        said = said or _text(document)
    return _start("".join(c if c.isprintable() else " " for c in _start(said)))


def likeness(document: Document, url: str) -> str:
    """A short digest that is equal for one and the same page served at several URLs."""
    tree = _tree(document)
    text = "" if tree is None else " ".join(_shown(tree, _UNSEEN).stripped_strings)
    text = f"{_title(tree)} {text}" if tree is not None and text else _text(document)
    content = steady(text, url).encode(errors="replace") if text else document.body
    return blake2b(content, digest_size=8).hexdigest()


def steady(text: str, url: str) -> str:
    """The text without request ids, times, dates, IP addresses, long numbers or echoes of `url`."""
    address = url.partition("#")[0]
    site = address.partition("://")[2]
    target = "/" + site.partition("/")[2]
    echoes = {address, address.partition("?")[0], site, target, target.partition("?")[0]}
    echoes |= {unquote(echo) for echo in echoes}
    for echo in sorted(echoes - {"", "/"}, key=lambda echo: (-len(echo), echo)):
        first, *rest = text.split(echo)
        # The path /a is not echoed in /about.
        text = first + "".join((echo if _goes_on(part) else " ") + part for part in rest)
    return " ".join(_regex(phrases.UNSTEADY).sub(" ", text).split())


def _is_interstitial(tree: markup.Tree, body: bytes) -> bool:
    """The cheapest tests come first, since nearly every page is none."""
    for tag in ("a", "p", "tr"):
        if len(tree.find_all(tag, limit=_MANY_ELEMENTS)) == _MANY_ELEMENTS:
            return False
    title = _title(tree)
    named = _regex(phrases.CHALLENGE_TITLE).match(title.lower())
    if title and not named and tree.find("script") is None and tree.find("form") is None:
        return False
    page = _shown(tree, _UNSEEN)
    size = _size(" ".join(page.text.split()))
    if size > _CHALLENGE_TEXT:
        return False
    if (named or not title or size < _FEW_WORDS) and tree.select_one(phrases.CHALLENGE_ELEMENTS):
        return True
    if size < _FEW_WORDS and tree.find("script") is not None:
        alone = not size and (named or not title) and page.select_one("[id], img, a") is None
        markers = phrases.CHALLENGE_SOURCE + (phrases.LONE_SOURCE if alone else ())
        # A marker that the visitor can read is only being written about.
        shown = page.text.encode(errors="replace")
        if (named or not title or not size) and any(m in body and m not in shown for m in markers):
            return True
    if not named and (title or size > _FEW_WORDS or tree.find("noscript") is not None):
        return False
    if page.select_one(f"textarea, input[type=email], {_PASSWORD}") is not None:
        return False
    # A book may be called "Verify You Are Human", so a title is not also the sentence.
    lines = [line for line in markup.lines(page).lower().splitlines() if line not in title.lower()]
    return any(map(_regex(phrases.CHALLENGE_SENTENCE).search, lines))


def _page_notice(tree: markup.Tree) -> Notice | None:
    page = _shown(tree, _UNSEEN, _HIDDEN, _CHROME)
    asks_password = page.select_one(_PASSWORD) is not None
    if asks_password:
        for form in page.select("form"):
            if form.select_one(_PASSWORD) and _size(" ".join(form.text.split())) < _FEW_WORDS:
                form.clear()
    links = [" ".join(link.text.split()) for link in page.select("a, button")]
    # Splitting into lines is the slow part, and most pages are plainly too long to need it.
    if len("".join(page.text.split())) - sum(map(len, links)) > _NOTICE_TEXT:
        return None
    labels = set(links)
    lines = [line for line in markup.lines(page).splitlines() if line not in labels]
    notice = _short_notice([_title(tree), *lines])
    if notice is None and asks_password and _size(" ".join(page.text.split())) < _FEW_WORDS:
        return Notice.REFUSAL
    return notice


def _short_notice(lines: list[str]) -> Notice | None:
    """The notice in a text, unless there is so much of it that it is content."""
    sizes = [_size(line) for line in lines]
    if sum(sizes) > _NOTICE_TEXT or sum(n for n in sizes if n > _LONG_LINE) > _NOTICE_PROSE:
        return None
    lowered = (" ".join(line.lower().split()) for line in lines)
    return _worded([line for line in lowered if not _regex(phrases.ASIDE).search(line)])


def _worded(lines: list[str]) -> Notice | None:
    text = "\n".join(lines)
    for notice, pattern in (
        (Notice.REFUSAL, phrases.REFUSAL),
        (Notice.REFUSAL, phrases.CHALLENGE_SENTENCE),
        (Notice.NO_RESULTS, phrases.NO_RESULTS),
        (Notice.NOT_FOUND, phrases.NOT_FOUND),
    ):
        if _regex(pattern, re.MULTILINE).search(text):
            return notice
    return None


def _envelope(data: Any, depth: int = 0) -> tuple[bool, str]:
    """Whether an API's answer reports a failure, and its message."""
    if isinstance(data, list) and len(data) == 1 and not depth:
        data = data[0]
    if not isinstance(data, dict) or depth > 3:
        return False, ""
    fields = {_plain(key): value for key, value in data.items()}
    texts = (value for key in _MESSAGES if isinstance(value := fields.get(key), str))
    message = next(filter(str.strip, texts), "")
    for key in ("errors", "error", "fault"):
        error = fields.get(key)
        if key == "fault" and error is not None:
            return True, _envelope(error, depth + 1)[1]
        if isinstance(error, list) and error:
            said = (e if isinstance(e, str) else _envelope(e, depth + 1)[1] for e in error[:5])
            return True, "; ".join(filter(None, said)) or message
        if isinstance(error, dict):
            if any(value and not _is_success(value) for value in error.values()):
                return True, _envelope(error, depth + 1)[1] or message
        elif error and (not isinstance(error, str) or error in ("1", "true")):
            return True, message
        elif error and not _is_success(error):
            return True, f"{error}: {message}" if message else error
    codes = [code for key in _CODES if isinstance(code := fields.get(key), int | str)]
    if (
        any(fields.get(key) in (False, "false") for key in ("success", "ok"))
        or fields.get("status") is False
        or any(str(code).lower() in _FAILED for code in codes)
        or (not _is_success(message) and not all(map(_is_success, codes)))
    ):
        return True, message
    for key in _WRAPPERS:
        if (inner := _envelope(fields.get(key), depth + 1))[0]:
            return inner
    return False, "" if _is_success(message) else message


def _is_success(value: object) -> bool:
    if not isinstance(value, int | str):
        return False
    return value == "" or _regex(phrases.SUCCESS).match(str(value).strip().lower()) is not None


def _is_payload(field: tuple[str, Any]) -> bool:
    return isinstance(field[1], list | dict) and bool(field[1]) and field[0] not in _WRAPPERS


def _plain(key: object) -> str:
    """A key or tag without its prefix, case or separators: `err_msg` and `errMsg` are one."""
    return str(key).rpartition(":")[2].lower().replace("_", "").replace("-", "")


def _data(document: Document, kind: str | None) -> Any:
    """JSON as it is, or the top of an XML document in the same shape."""
    with suppress(DocumentError):
        if kind == "json":
            return document.json()
        if kind == "xml" and (root := document.xml().root) is not None:
            name, fields = _plain(root.tag), _fields(root, 4)
            if name in ("error", "errors", "errorresponse", "fault"):
                return {"fault": fields if isinstance(fields, dict) else {"message": fields}}
            return fields
    return None


def _fields(element: markup.Element, depth: int) -> dict[str, Any] | str:
    children = {child.tag: child for child in element if isinstance(child, markup.Element)}
    # SOAP 1.2 wraps a fault's reason in an element of its own.
    if not children or not depth or _plain(element.tag) == "reason":
        return element.text.strip()
    return {tag: _fields(child, depth - 1) for tag, child in children.items()}


def _format(document: Document) -> str | None:
    try:
        return document.sniff()
    except DocumentError:
        return None


def _tree(document: Document) -> markup.Tree | None:
    if document.body[:1] in (b"{", b"[") or document.media_type.endswith("json"):
        return document.html() if _format(document) == "html" else None
    try:
        return document.html()
    except DocumentError:
        return None


def _text(document: Document) -> str:
    try:
        return document.text
    except (DocumentError, RecursionError):
        return ""


def _title(tree: markup.Tree) -> str:
    title = tree.find("title")
    return "" if title is None or title.closest("svg") else " ".join(title.text.split())


def _titles(tree: markup.Tree) -> list[str]:
    h1 = tree.find("h1")
    return list(filter(None, (_title(tree), "" if h1 is None else " ".join(h1.text.split()))))


def _shown(tree: markup.Tree, *unwanted: str) -> markup.Tree:
    """A copy of the page without some elements. The rules still need the page itself."""
    page = copy(tree)
    page.strip_tags("pre pre")  # Reading lines takes quadratic time when these are nested.
    for selector in unwanted:
        page.remove(selector)
    return page


def _goes_on(text: str) -> bool:
    return text[:1].isascii() and text[:1].isalnum()


def _start(text: str) -> str:
    return " ".join(text.lstrip()[: _QUOTE * 20].split())[:_QUOTE].rstrip()


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))
