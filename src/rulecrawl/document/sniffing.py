"""Tells which text format a body is in from how it begins, since servers often mislabel one."""

import re
from collections.abc import Callable

from rulecrawl.document import registry
from rulecrawl.document.json.jsondata import looks_like_json
from rulecrawl.document.registry import FormatName

_HTML_START = re.compile(
    r"<(?:!doctype html|html|head|body|meta|script|div|table|ul|li|tr|p|a|h1|span)[\s>]",
    re.IGNORECASE,
)
_XHTML_START = re.compile(r"<(?:!doctype html|html)[\s>]", re.IGNORECASE)
# A fragment may begin with any of these, or with a custom element, which has a hyphen.
_FRAGMENT_START = re.compile(
    r"<(?:[!/]|\w+-|(?:[abipqsu]|abbr|address|article|aside|base|blockquote|br|button|center|code"
    r"|d[dlt]|details|em|fieldset|figure|font|footer|form|h[1-6r]|header|iframe|img|input|label"
    r"|link|main|nav|noscript|ol|option|picture|pre|section|select|small|strong|style|su[bp]|svg"
    r"|t[dh]|tbody|template|textarea|thead|time|title|video)[\s/>])",
    re.IGNORECASE,
)
_PROLOG = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->)*+", re.DOTALL)


def text_format(head: str, media_type: str, is_json: Callable[[], bool]) -> FormatName:
    """The format of text that begins with `head`. `is_json` tries to parse all of it."""
    if head.startswith("<"):
        prolog = _PROLOG.match(head)
        start = prolog.end() if prolog else 0
        if (_XHTML_START if head.startswith("<?xml") else _HTML_START).match(head, start):
            return "html"
        if head.startswith(("<?xml", "<rss", "<feed")) or media_type.endswith("xml"):
            return "xml"
        return "html" if media_type or _FRAGMENT_START.match(head, start) else "xml"
    if media_type == "text/html":
        return "json" if looks_like_json(head) and is_json() else "html"
    # A format with a reader, such as CSV, has no look of its own, so its label is believed.
    labelled = registry.by_media_type(media_type)
    if labelled and labelled.reader and not labelled.is_binary:
        return "json" if looks_like_json(head) and is_json() else labelled.name
    return "json" if looks_like_json(head) or media_type.endswith("json") else "text"
