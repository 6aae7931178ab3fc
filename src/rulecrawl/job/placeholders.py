"""The word that stands for a secret in a masked response.

`${NAME}` would not do: a site can write that too, and the URL parser escapes it. A placeholder
starts with a random mark that no site knows, and goes on in letters and digits, so that it is at
home in any format. It lasts only while a page is read. Missions get a reference in its place,
and all else the text `${NAME}`.
"""

import os
import re

MARK = f"secret{os.urandom(8).hex()}"
# The "!" is escaped and unescaped with the text around it, and so records what the value needs.
_PLACEHOLDER = re.compile(
    rf"{MARK}((?:[3-7][0-9a-f])+)z(\d)(?:(\\?!)|%((?:25)*)21)?z", re.IGNORECASE
)
sub = _PLACEHOLDER.sub


def placeholder(name: str, depth: int | None, codec: int) -> str:
    """`depth` is how often the value is percent-encoded here, or None if that changes nothing."""
    probe = "" if depth is None else f"%{'25' * (depth - 1)}21" if depth else "!"
    return f"{MARK}{name.encode().hex()}z{codec}{probe}z"


def parts(match: re.Match[str]) -> tuple[str, int | None, int]:
    """What `placeholder` was given, as the text around it has been escaped since."""
    depth = 0 if match[3] else None if match[4] is None else 1 + len(match[4]) // 2
    return bytes.fromhex(match[1]).decode(), depth, int(match[2])


def is_in(text: str) -> bool:
    return MARK in text.lower()
