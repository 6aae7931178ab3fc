"""Turns bytes into text. turbohtml does the work, by the WHATWG Encoding Standard.

Encodings go by their WHATWG names in lower case, which are not always Python's.
"""

from functools import lru_cache

import turbohtml


@lru_cache(maxsize=256)
def encoding_named(label: str) -> str | None:
    """The encoding that a label stands for, as `gb2312` stands for GBK."""
    try:
        return (turbohtml.parse(b"", encoding=label).encoding or "").lower()
    except (LookupError, ValueError):
        return None


def detect_encoding(body: bytes) -> str:
    """The encoding of text that is not HTML. The HTML parser runs the same detector itself."""
    from turbohtml.detect import detect

    return (detect(body).encoding or "utf-8").lower()


def decode(body: bytes, encoding: str) -> str:
    """The text, without a byte order mark. A byte that will not decode becomes U+FFFD."""
    if encoding == "utf-8":
        return body.decode(errors="replace").removeprefix("\ufeff")
    import turbohtml.detect  # noqa: F401 (registers the whatwg codecs)

    return body.decode(f"whatwg-{encoding}").removeprefix("\ufeff")
