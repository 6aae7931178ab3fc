"""This module makes checksums of a page's items, which are equal in every process and pass."""

from collections.abc import Iterable
from typing import Any
from zlib import crc32

import msgspec

from rulecrawl.document.html.markup import Element, Node
from rulecrawl.job.secrets import Secrets
from rulecrawl.rules.selectors.queries import Line

_encode = msgspec.json.Encoder(enc_hook=str).encode


def of_item(item: Any, secrets: Secrets, *, with_markup: bool = False) -> int:
    """Return the checksum of anything that `each` matches, or of a tag. It is never 0."""
    if isinstance(item, Node):
        item = item.html if with_markup and isinstance(item, Element) else item.text
    elif isinstance(item, Line):
        item = [cell.text if isinstance(cell, Node) else cell for cell in item.cells]
    return of_encoded([_encode(item)], secrets)[0] or 1


def of_encoded(items: Iterable[bytes], secrets: Secrets) -> list[int]:
    if secrets.is_used:
        items = (secrets.shown(item.decode()).encode() for item in items)
    return list(map(crc32, items))
