"""This module defines the field type `url`, and its variant for `download: true`."""

from functools import partial
from typing import Any

from rulecrawl.model import urls
from rulecrawl.rules.convert.field_type import FieldType
from rulecrawl.rules.parse_context import ParseContext


def _to_url(value: Any, page: ParseContext, *, download: bool = False) -> str:
    if not isinstance(value, str):
        raise ValueError("not text")
    try:
        if download:
            return page.download(value)
        return page.mask(urls.absolute(value, page.base, page.link_encoding))
    except urls.NotHttp:
        raise
    except ValueError:
        relative = "the document has no URL to resolve it against"
        raise ValueError("not a valid URL" if page.base else relative) from None


URL = FieldType(lambda _: _to_url, default_types=(str,), reads_links=True)
DOWNLOAD = FieldType(lambda _: partial(_to_url, download=True), reads_links=True)
