"""Rewrites a CSS selector so that, inside a row, it searches only that row."""

import re
from collections.abc import Iterator

_TOKEN = re.compile(r"""\\[0-9a-fA-F]{1,6}\s?|\\.|'[^']*'|"[^"]*"|.""", re.DOTALL)


def outer_marks(source: str, marks: str) -> Iterator[int]:
    """Where any of these characters stands outside brackets, quotes and escapes."""
    depth = 0
    for token in _TOKEN.finditer(source):
        if depth == 0 and token[0] in marks:
            yield token.start()
        depth += (token[0] in "[(") - (token[0] in "])")


def alternatives(selector: str) -> list[str]:
    commas = list(outer_marks(selector, ","))
    spans = zip([-1, *commas], [*commas, len(selector)], strict=True)
    return [selector[start + 1 : end].strip() for start, end in spans]


def adapt(selector: str, *, in_row: bool) -> str:
    """Make `> a` mean a child, and `div a` need a div that is the row or is inside it."""
    return ", ".join(_anchored(part, in_row) for part in alternatives(selector))


def _anchored(part: str, in_row: bool) -> str:
    if part.startswith(">"):
        return f":scope {part}"
    combinator = next(outer_marks(part, " \n\t>+~"), None)
    if not in_row or not combinator or ":scope" in part:
        return part
    return f"{part[:combinator]}:is(:scope, :scope *){part[combinator:]}"
