"""This module defines the `article` selector, a page's main content as trafilatura finds it."""

import warnings
from importlib.util import find_spec
from typing import Any

from rulecrawl.model.errors import needs_extra
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.selector import MatchKind, PageValue, Selector

_OUTPUTS = {"text": "txt", "lines": "txt", "markdown": "markdown", "html": "html"}


def article(part: str) -> Selector:
    if find_spec("trafilatura") is None:
        raise ValueError(needs_extra("article"))
    return PageValue(lambda page: _read(page, part), MatchKind.TEXT)


def _read(page: ParseContext, part: str) -> Any:
    with warnings.catch_warnings():
        # Its downloader, which is never used, complains that a SOCKS library is missing.
        warnings.filterwarnings("ignore", "SOCKS support")
        import trafilatura

    # The browser's tree, written out again, spares trafilatura's parser the broken markup.
    html = page.document.html().html
    url = page.base or None
    if part not in _OUTPUTS:
        if ("article", "") not in page.parsed:
            page.parsed["article", ""] = trafilatura.extract_metadata(html, url, extensive=False)
        return getattr(page.parsed["article", ""], part)
    rich = _OUTPUTS[part] != "txt"
    content = trafilatura.extract(
        html,
        url,
        output_format=_OUTPUTS[part],
        include_comments=False,
        include_links=rich,
        include_images=rich,
    )
    return content and page.mask(content)
