"""Rewrites the head of a reply that browsers accept and llhttp refuses or misreads."""

import re

# Browsers look this far for the start of the status line.
_MOST_JUNK = 8
_STATUS = re.compile(rb"HTTP/(\S*)[ \t]+(\d{3})(?!\d)", re.IGNORECASE)
_END = re.compile(rb"\n\r?\n")
_FOLD = re.compile(rb"\r?\n[ \t]+")
_HEADER = re.compile(rb"([\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)")


def may_be_http(start: bytes) -> bool:
    window = start[: _MOST_JUNK + 5]
    return len(window) < _MOST_JUNK + 5 or b"HTTP/" in window.upper()


def repaired(reply: bytes) -> bytes | None:
    """None until the whole head is here. A reply beyond repair comes back as it is."""
    start = 0
    while end := _END.search(reply, start + _MOST_JUNK):
        head = _FOLD.sub(b" ", reply[start : end.start()]).lstrip()
        status = _STATUS.search(head.partition(b"\n")[0][:100])
        if status is None:
            return reply
        if int(status[2]) >= 200:
            version = b"1.0" if status[1] == b"1.0" else b"1.1"
            lines = [b"HTTP/%s %s " % (version, status[2]), *_headers(head.splitlines()[1:])]
            return b"\r\n".join([*lines, b"", reply[end.end() :]])
        start = end.end()
    return None


def _headers(lines: list[bytes]) -> list[bytes]:
    kept = []
    lengths: set[bytes] = set()
    is_chunked = False
    for header in filter(None, map(_HEADER.fullmatch, lines)):
        name, value = header[1].lower(), header[2].replace(b"\0", b" ")
        items = {item.strip(b" \t+") for item in value.lower().split(b",")}
        if name == b"transfer-encoding":
            is_chunked |= b"chunked" in items
        elif name == b"content-length":
            lengths |= {item.lstrip(b"0") or b"0" for item in items if item.isdigit()}
        else:
            kept.append(name + b":" + value)
    if is_chunked:
        return [*kept, b"transfer-encoding: chunked"]
    # Lengths that disagree stay, for llhttp to refuse.
    return kept + [b"content-length: " + length for length in lengths]
