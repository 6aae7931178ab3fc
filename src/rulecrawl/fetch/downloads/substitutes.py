"""Tells a file from what a site sends in its place with 200 OK: a web page, an error, nothing.

The evidence is the body's first bytes, what its names and type promise, and the earlier file.
Nothing here does I/O.
"""

import codecs
import html
import re
from enum import Enum
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

import msgspec

from rulecrawl.fetch.downloads import filenames
from rulecrawl.model.response import Response, media_type

# Enough of a body to tell what it is. A login form may follow a long inline script.
SNIFF_SIZE = 1 << 18
# Text that is longer than this is data, and no error message.
_LONGEST_ERROR = 1 << 13
_QUOTE_SIZE = 200


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BINARY_NAMES = _words(
    """7z aac apk avi avif bmp bz2 deb dmg docx eot epub exe flac gif gz heic ico iso jar jpeg jpg
    m4a mkv mov mp3 mp4 msi odp ods odt ogg otf parquet pdf png ppt pptx psd rar rpm sqlite tar tgz
    tif tiff ttf wasm wav webm webp whl woff woff2 xlsb xlsm xlsx xz zip zst"""
)
_BINARY_TYPE = re.compile(
    r"(?:image|audio|video|font)/(?!svg|.*mpegurl).+|application/(?:pdf|(?:x-)?g?zip.*|epub\+zip"
    r"|x-(?:7z|rar|tar|bzip|xz).*|vnd\.(?:openxmlformats|oasis\.opendocument).+)"
).fullmatch
# Spreadsheets and documents that old sites export really are HTML or text, but are never empty.
_OFFICE = _words("doc xls application/msword application/vnd.ms-excel")
# Pages, and the sources and templates that may begin as a page does.
_PAGE_NAMES = _words(
    "cfm ejs erb hbs hta htm html j2 jinja markdown md phtml shtml svelte tpl vue xht xhtml"
)
_MAY_BE_HTML = _PAGE_NAMES | _OFFICE | {"txt"}

_PROLOG = re.compile(r"(?:\s+|<!--.*?-->|<\?[^>]*>)*+", re.DOTALL)
_ROOT = re.compile(r"<(?:!doctype\s+)?(?:[\w.-]+:)?([^\W\d][\w.-]*)(?=[\s/>\[])", re.IGNORECASE)
_PAGE_TAGS = _words("body center h1 head html iframe meta noscript script title")
# An XML file may begin with one of these too, so they count only under the type text/html.
_FRAGMENT_TAGS = _words("a b br div font form h2 h3 link main p pre section span style table")
# Formats whose first bytes may all be printable.
_SIGNATURE = re.compile(r"%!PS|\{\\rtf|GIF8[79]a|.{0,1024}?%PDF-\d", re.DOTALL).match
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19\x1c-\x1f]").search
_JSON_START = re.compile(r'\{\s*["}]|\[\s*[\[\]{"]').match
_ERROR_KEYS = _words(
    """code detail details error error_code error_description errors message msg ok path reason
    request_id requestid retry_after status statuscode success timestamp title type"""
)
_PASSWORD = re.compile(r"""<input\b[^<>]*\stype\s*=\s*["']?password""", re.IGNORECASE).search
_UNSEEN = re.compile(
    r"<!--.*?(?:-->|\Z)|<(script|style)\b.*?(?:</\1\s*>|\Z)|<[^<>]*>", re.DOTALL | re.IGNORECASE
)


class Content(Enum):
    """What a body is, in the words of a failure's detail."""

    EMPTY = "an empty body"
    HTML = "a web page"
    SVG = "an SVG image"
    XML = "markup"
    JSON = "JSON"
    TEXT = "text"
    BINARY = "a binary file"


class Sniffed:
    """A body as its first `SNIFF_SIZE` bytes show it."""

    def __init__(self, head: bytes, content_type: str = "") -> None:
        is_wide = head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        self.text = head.decode("utf-16" if is_wide else "utf-8-sig", "replace").lstrip()
        self.is_short = len(head) <= _LONGEST_ERROR
        self._is_typed_html = media_type(content_type) == "text/html"
        prolog = _PROLOG.match(self.text)
        root = _ROOT.match(self.text, prolog.end() if prolog else 0)
        self._root = root[1].lower() if root else ""

    @cached_property
    def content(self) -> Content:
        text, root = self.text, self._root
        is_xml = text.startswith("<?xml")
        if not text:
            return Content.EMPTY
        if root == "html" or (root in _PAGE_TAGS and not is_xml):
            return Content.HTML
        if _SIGNATURE(text) or _CONTROL(text):
            return Content.BINARY
        if root in _FRAGMENT_TAGS and self._is_typed_html and not is_xml:
            return Content.HTML
        if root or text.startswith("<!--"):
            return Content.SVG if root == "svg" else Content.XML
        is_json = _JSON_START(text) or isinstance(self._json, list)
        return Content.JSON if is_json else Content.TEXT

    @property
    def is_error(self) -> bool:
        """Whether it is an API's report of an error, with no data beside it."""
        if self.content is Content.XML:
            return self.is_short and self._root in ("error", "errorresponse")
        if not isinstance(self._json, dict):
            return False
        said = {key.lower(): value for key, value in self._json.items()}
        if any(value and key not in _ERROR_KEYS for key, value in said.items()):
            return False
        codes = (str(said.get(key)) for key in ("code", "status", "statuscode"))
        return (
            bool(said.get("error") or said.get("errors"))
            or said.get("success", said.get("ok")) is False
            or any(re.fullmatch(r"[45]\d\d|error", code) for code in codes)
        )

    @property
    def asks_for_password(self) -> bool:
        return self.content in (Content.HTML, Content.XML) and bool(_PASSWORD(self.text))

    @property
    def quote(self) -> str:
        """The first words that a reader would see."""
        text = self.text
        if self.content in (Content.HTML, Content.XML):
            text = html.unescape(_UNSEEN.sub(" ", text)).strip() or text
        text = " ".join(text.split())
        if len(text) > _QUOTE_SIZE:
            # Half of a secret would escape masking, so an ASCII word is not cut.
            text = re.sub(r"[!#-~]*\Z", "", text[:_QUOTE_SIZE]).rstrip() + "…"
        return "".join(char if char.isprintable() else "\ufffd" for char in text)

    @cached_property
    def _json(self) -> Any:
        try:
            return msgspec.json.decode(self.text) if self.text.startswith(("{", "[")) else None
        except (msgspec.DecodeError, RecursionError):
            return None


def doubt(response: Response, first_url: str, head: bytes, earlier: bytes | None) -> str | None:
    """Say why a body cannot be the file that was asked for, or None if it may be.

    `head` is the start of the body, and `earlier` that of the file an earlier pass got.
    """
    now = Sniffed(head, response.content_type)
    if now.content in (Content.BINARY, Content.SVG):
        return None
    before = None if earlier is None else Sniffed(earlier, response.content_type)
    names = filenames.named_extensions(response, first_url)
    what = now.content.value
    if promised := _broken_promise(now, names, media_type(response.content_type)):
        wanted = f"the {promised} file"
    elif before and _is_loss(now, before, names):
        wanted = "the earlier file"
    elif (
        now.asks_for_password
        and not (before and before.asks_for_password)
        and (_is_elsewhere(response.url, first_url) or not _OFFICE.isdisjoint(names))
    ):
        what, wanted = "a login page", "the file"
    else:
        return None
    return f"{what} came in place of {wanted}" + (f': "{now.quote}"' if now.text else "")


def _broken_promise(now: Sniffed, names: list[str], kind: str) -> str | None:
    """The extension or media type that the body does not fit."""
    for name in names:
        if now.content is Content.HTML and name not in _MAY_BE_HTML:
            return f".{name}"
        if name in _BINARY_NAMES and now.content is not Content.TEXT:
            return f".{name}"
        if (name in _OFFICE or name == "svg") and (now.content is Content.EMPTY or now.is_error):
            return f".{name}"
    # Servers get the types of text files wrong, so a name that fits the body outweighs the type.
    if names or now.content is Content.TEXT:
        return None
    if _BINARY_TYPE(kind) or (kind in _OFFICE and (now.content is Content.EMPTY or now.is_error)):
        return kind
    return None


def _is_loss(now: Sniffed, before: Sniffed, names: list[str]) -> bool:
    if before.content is Content.EMPTY:
        return False
    if now.content is Content.EMPTY or (now.is_error and not before.is_error):
        return True
    if now.content is before.content:
        return False
    if before.content is Content.BINARY:
        is_promised = not _BINARY_NAMES.isdisjoint(names)
        return now.content is Content.HTML or now.is_short or is_promised
    if now.content is Content.HTML:
        # The name that was asked for comes last. A block page may have a name of its own.
        return not names or names[-1] not in _PAGE_NAMES
    is_free_text = not (_PAGE_NAMES | {"txt", "log"}).isdisjoint(names)
    return now.content is Content.TEXT and now.is_short and not is_free_text


def _is_elsewhere(url: str, first_url: str) -> bool:
    """Whether a redirect led to another page, not just to another host, folder or extension."""

    def page(address: str) -> tuple[str, str]:
        parts = urlsplit(address)
        return parts.path.rstrip("/").rpartition("/")[2].partition(".")[0].lower(), parts.query

    return page(url) != page(first_url)
