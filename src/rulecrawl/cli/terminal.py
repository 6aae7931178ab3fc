"""Messages for people. Text from a site must never reach a terminal as an escape sequence."""

import re
import sys
from typing import TextIO

_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    inert = _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
    encoding = stream.encoding or "utf-8"
    print(inert.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
