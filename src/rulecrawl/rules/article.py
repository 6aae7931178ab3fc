"""The `article` selector: a page's main content, found by trafilatura."""

from importlib.util import find_spec
from typing import Any

from rulecrawl.rules.reading import Reading
from rulecrawl.rules.selectors import Kind, OfPage, Selector

_OUTPUTS = {"text": "txt", "lines": "txt", "markdown": "markdown", "html": "html"}


def article(part: str) -> Selector:
    if find_spec("trafilatura") is None:
        raise ValueError("it needs an extra. In rulecrawl's folder, run: pip install '.[article]'")
    return OfPage(lambda page: _read(page, part), Kind.TEXT)


def _read(page: Reading, part: str) -> Any:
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
