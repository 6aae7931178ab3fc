"""This module says what search sees in a field's value: texts, and the numbers among them."""

import re
from hashlib import blake2b
from typing import Any

_LONGEST_EXACT = 40
# tantivy takes no space in the ends of a range. This sorts where a space does.
SPACE = "\x03"
# Short enough that every match is a finite float.
is_number = re.compile(r"[-+]?(?:[0-9]{1,99}(?:\.[0-9]*)?|\.[0-9]+)(?:e[-+]?[0-9]{1,2})?").fullmatch


def texts_of(value: Any) -> list[str]:
    """A list or a sub-row gives everything in it."""
    if isinstance(value, str):
        return [value]
    if isinstance(value, (list, dict)):
        texts = []
        for item in value.values() if isinstance(value, dict) else value:
            texts += [item] if isinstance(item, str) else texts_of(item)
        return texts
    if isinstance(value, bool):
        return ["true" if value else "false"]
    return [] if value is None else [repr(value).removesuffix(".0")]


def exact_term(folded: str) -> str:
    """A long value becomes a digest, after enough of its start for a date and time to sort."""
    if len(data := folded.encode()) > _LONGEST_EXACT:
        folded = data[:19].decode(errors="ignore") + blake2b(data, digest_size=8).hexdigest()
    return folded.replace(" ", SPACE)
