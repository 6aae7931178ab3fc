"""Holds one response body, and decodes and parses it when the rules ask for it."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

import msgspec

from rulecrawl.document import charsets, registry, sniffing
from rulecrawl.document.html import markup
from rulecrawl.document.json.jsondata import parse_json
from rulecrawl.document.registry import FORMATS, Format, FormatName
from rulecrawl.model.errors import DocumentError, WrongFormat
from rulecrawl.model.response import charset, media_type

_BOMS = {codecs.BOM_UTF8: "utf-8", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_UTF16 = ("utf-16le", "utf-16be")
_XML_ENCODING = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w-]+)""")
_BINARY_SIGNATURES = (
    *registry.SIGNATURES,
    *(b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF87a", b"GIF89a", b"\x1f\x8b"),
)
_MEDIA = ("image/", "video/", "audio/", "font/", "application/pdf")
_PIECE = 1 << 14
_UNPARSED = object()


@lru_cache(maxsize=256)
def _declared(content_type: str) -> tuple[str, str | None]:
    label = charset(content_type)
    return media_type(content_type), charsets.encoding_named(label) if label else None


def is_media(content_type: str) -> bool:
    """Whether the header alone shows that no rule can read the body."""
    kind = _declared(content_type)[0]
    return kind.startswith(_MEDIA) and not kind.endswith("+xml")


def needs_media(form: Format) -> bool:
    """Whether pages in this format come under a type that `is_media` would turn away."""
    return form.is_binary and any(map(is_media, form.media_types))


class Document:
    """A response body, which can be read as text or parsed in any format of the registry.

    One is made for each page and shared by all that read it, so its text, HTML tree and JSON
    are each made at most once, on first use. `body` never changes. A read raises WrongFormat
    if the body is in another format, and DocumentError if it is broken.

    The encoding is the first of: a byte order mark, the `encoding` argument, the charset in
    `content_type`, the document's own declaration, detection.
    """

    __slots__ = ("_converted", "_data", "_encoding", "_html", "_text", "body", "media_type")

    def __init__(self, body: bytes, content_type: str = "", encoding: str | None = None) -> None:
        self.body = body
        self.media_type, declared = _declared(content_type)
        self._encoding = _BOMS.get(body[:3]) or _BOMS.get(body[:2]) or encoding or declared
        self._text: str | None = None
        self._html: markup.Tree | None = None
        self._data: Any = _UNPARSED
        self._converted: Format | None = None

    @classmethod
    def of_data(cls, data: Any) -> "Document":
        """Wrap JSON that is already parsed."""
        document = cls(b"", "application/json", "utf-8")
        document._data = data
        return document

    @property
    def encoding(self) -> str:
        if self._encoding is None:
            declaration = _XML_ENCODING.match(self.body, 0, 200)
            label = charsets.encoding_named(declaration[1].decode()) if declaration else None
            if label and label not in _UTF16:
                self._encoding = label
            elif self.media_type == "text/html" and self.body.lstrip()[:1] == b"<":
                self.html()
            else:
                self._encoding = self._unless_ascii(charsets.detect_encoding(self.body))
        return self._encoding or "utf-8"

    @property
    def text(self) -> str:
        if self._text is None:
            if not self.body and self._data is not _UNPARSED:
                import json

                self._text = json.dumps(self._data, ensure_ascii=False)
            else:
                self._refuse_binary()
                self._text = charsets.decode(self.body, self.encoding)
        return self._text

    def bad_bytes(self) -> int:
        """How many places could not be decoded. Call it after the document has been read."""
        was_read = self._text is not None or self._html is not None
        if not was_read or self._converted or self.body.isascii():
            return 0
        if (self._text is None and self._is_valid_utf8()) or "\ufffd" not in self.text:
            return 0
        return self.text.count("\ufffd") - self.body.count("\ufffd".encode())

    def read(
        self, form: Format, wanted: frozenset[str] = frozenset(), sheet: str | int | None = None
    ) -> Any:
        """Parse the body in a format, and return a tree, JSON data, a list of sheets, or text.

        For sheets, the `wanted` column keys help to find the header, and `sheet` chooses one.
        """
        if form.read_as == "sheets":
            return form.load_reader()(self, wanted, sheet)
        if form.reader and form is not self._converted:
            self._convert(form)
        match form.read_as:
            case "html":
                return self.html()
            case "xml":
                return self.xml()
            case "json":
                return self.json()
            case "text":
                return self.text

    def html(self) -> markup.Tree:
        if self._html is None:
            self._refuse_binary()
            if self.media_type not in ("text/html", "application/xhtml+xml"):
                self._require("html")
            elif self.body[:1] in (b"{", b"[") and self._is_json():
                raise _mismatch("json", "html")
            self._html = self._parse_html()
        return self._html

    def xml(self) -> markup.Tree:
        try:
            return markup.parse_xml(self.text)
        except DocumentError:
            self._require("xml")
            raise

    def json(self) -> Any:
        if self._data is _UNPARSED:
            self._data = self._parse_json()
        return self._data

    def sniff(self) -> FormatName:
        """The format that the content is in, whatever it is labelled."""
        if known := self._converted or registry.by_signature(self.body):
            return known.name
        if self._data is not _UNPARSED:
            return "json"
        self._refuse_binary()
        codec = self._encoding if self._encoding in _UTF16 else "utf-8"
        head = self.body[:8192].decode(codec, "replace").removeprefix("\ufeff").lstrip()
        return sniffing.text_format(head, self.media_type, self._is_json)

    def _convert(self, form: Format) -> None:
        """Make the reader's output this document's text. `body` stays as it came."""
        if form.is_binary:
            self._require(form.name)
        self._text = form.load_reader()(self.body)
        self._encoding, self._converted = "utf-8", form
        self._html = markup.parse_html(self.text) if form.read_as == "html" else None

    def _parse_html(self) -> markup.Tree:
        if self._encoding is not None:
            return markup.parse_html(self.text)
        tree = markup.parse_html(self.body)
        found = (tree.encoding or "utf-8").lower()
        is_declared = tree.encoding_confidence == "certain"
        self._encoding = found if is_declared else self._unless_ascii(found)
        return tree

    def _unless_ascii(self, detected: str) -> str:
        """ASCII is read alike in either, but forms sent in windows-1252 could hold no Chinese."""
        return "utf-8" if detected == "windows-1252" and self.body.isascii() else detected

    def _parse_json(self) -> Any:
        if self._converted is None and self._encoding in (None, "utf-8"):
            # Most JSON is valid UTF-8, which needs no decoding first.
            with suppress(ValueError, RecursionError):
                return msgspec.json.decode(self.body)
        try:
            return parse_json(self.text)
        except WrongFormat:
            if self.text.lstrip().startswith("<"):
                self._require("json")
            raise

    def _is_valid_utf8(self) -> bool:
        """Checked in pieces, since a whole copy as text costs a tenth of reading a large page."""
        if self._encoding != "utf-8":
            return False
        rest = memoryview(self.body)
        try:
            while rest:
                rest = rest[codecs.utf_8_decode(rest[:_PIECE], None, len(rest) <= _PIECE)[1] :]
        except UnicodeDecodeError:
            return False
        return True

    def _is_json(self) -> bool:
        try:
            parse_json(self.body)
        except DocumentError:
            return False
        return True

    def _require(self, wanted: FormatName) -> None:
        found = self.sniff()
        if found != wanted:
            raise _mismatch(found, wanted)

    def _refuse_binary(self) -> None:
        head = self.body[:512]
        if head.startswith(_BINARY_SIGNATURES) or (
            head.count(0) > 2 and self._encoding not in _UTF16
        ):
            raise WrongFormat(f"it is a binary file ({self.media_type or 'no type given'})")


def _mismatch(found: FormatName, wanted: FormatName) -> WrongFormat:
    title = FORMATS[found].title or found.upper()
    return WrongFormat(f'it is {title}, not {wanted.upper()}. To read it, set "format: {found}".')
