"""Finds a secret in what a site sends, however the site has escaped it.

A value that ordinary text could hold, such as "London" or "1234", counts as the secret only where
the job itself puts it: after `city=` or `/shops/`.
"""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from html.entities import html5
from urllib.parse import unquote_to_bytes

from rulecrawl.model import urls

# Masking anything shorter would garble text and protect nothing.
SHORTEST_SECRET = 4
# Archived pages name these by position, so only append, up to ten.
CODECS = ("utf-8", "gb18030", "cp950", "cp932", "cp949", "euc_jp", "cp1252", "cp1251")
_MOST_ESCAPES = 4
_LONG = 16

_CREDENTIAL = re.compile(
    r"(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|auth|cookie|session|csrf|jwt|signature"
    r"|(?<![a-z])(?:pin|pw|sid))s?(?![a-z])",
    re.IGNORECASE,
)
_NUMBER_OR_DATE = re.compile(r"[\d\s.,:/+TZ-]+|-?[\d.]+[eE][+-]?\d+")
_CHANGE_OF_KIND = re.compile(r"(?=[a-z][A-Z]|[A-Za-z]\d|\d[A-Za-z])")
# Apart, because a pattern that starts with a fixed byte is searched for far more quickly.
_ESCAPED_LETTER = (
    re.compile(rb"%(?:25)*(?:3\d|[46][1-9a-fA-F]|[57][\daA])"),
    re.compile(rb"\\(?:u00|x)(?:3\d|[4-7])"),
    re.compile(rb"&#(?:[xX]0*(?:3\d|[4-7])|0*(?:4[89]|[5-9]\d|1[0-2]\d);)"),
)
# The last letter of an escape or of a two-byte character is no part of a word.
_ENDS_IN_WORD = re.compile(rb"(?<![\x80-\xff\\])[A-Za-z0-9]\Z")
_ENDS_IN_ESCAPE = re.compile(rb"(?:%(?:25)*\w\w|\\u\w{4}|\\x\w\w)\Z")
_VALUE_GOES_ON = re.compile(rb"[\w+~\x80-\xff-]|[.,]\d|%(?!(?:25)*(?:2[236fF]|3[fF]))")
_BEFORE_A_PARAMETER = rb"(?:[?&;]|%(?:25)*(?:3[fF]|26)|\\u00(?:26|3[fF]))"
_BEFORE_A_PATH = rb"""(?:\A|["'=]|/\\?/[\w.:\[\]-]+)"""
_START_OF_HOST = re.compile(rb":\\?/\\?/[\w.-]*\Z")
_REST_OF_HOST = re.compile(rb"""[\w.-]*+(?::\d+)?(?:[/\\?"'<\s]|\Z)""")


def names_a_credential(name: str) -> bool:
    return _CREDENTIAL.search(name) is not None


def is_distinctive(name: str, value: str) -> bool:
    """Whether text that holds the value can be taken to be repeating the secret."""
    if _NUMBER_OR_DATE.fullmatch(value):
        return False
    changes = len(_CHANGE_OF_KIND.findall(value))
    if names_a_credential(name):
        is_mixed = changes >= 3 or (re.search(r"\d", value) and re.search(r"[^\W\d_]", value))
        return len(value) >= (8 if is_mixed else 20)
    return len(value) >= _LONG and changes >= 6 and " " not in value


class Spellings:
    """One value of one secret. `leads` are the texts that stand before it in the job's URLs."""

    def __init__(self, name: str, value: str, leads: Iterable[str]) -> None:
        self.name = name
        self.value = value
        self.is_distinctive = is_distinctive(name, value)
        self._leads = sorted(leads)
        self._codecs = CODECS[:1] if value.isascii() else CODECS
        self._anchor = max(re.findall("[A-Za-z0-9]*", value), key=len).encode()

    def replace(self, data: bytes, by: Callable[[str, int | None, int], str]) -> bytes:
        """`by` is given the name, how often the value was percent-encoded, and in which codec.

        The count is None for a value that percent-encoding leaves as it is.
        """
        if not (self.is_distinctive or self._leads):
            return data
        if self._anchor not in data and not any(one.search(data) for one in _ESCAPED_LETTER):
            return data

        def replacement(match: re.Match[bytes]) -> bytes:
            if not self._is_the_secret(data, *match.span()):
                return match[0]
            return by(self.name, *self._escaping(match[0])).encode()

        return self._pattern.sub(replacement, data)

    def _is_the_secret(self, data: bytes, start: int, end: int) -> bool:
        before = data[max(0, start - 200) : start]
        if not self.is_distinctive:
            return not _VALUE_GOES_ON.match(data, end) and bool(self._lead.search(before))
        # Requests are queued by host, so a host name cannot be kept from the queue.
        if _START_OF_HOST.search(before) and _REST_OF_HOST.match(data, start):
            return False
        if len(self.value) >= _LONG:
            return True
        in_word = _ENDS_IN_WORD.search(before) and not _ENDS_IN_ESCAPE.search(before)
        return not (in_word or data[end : end + 1].isalnum())

    def _escaping(self, found: bytes) -> tuple[int | None, int]:
        if urls.escape(self.value) == self.value:
            return None, 0
        spaced = found
        for depth in range(_MOST_ESCAPES + 1):
            for codec, pattern in enumerate(self._unescaped):
                if pattern.fullmatch(found) or pattern.fullmatch(spaced):
                    return depth, codec
            found, spaced = unquote_to_bytes(found), unquote_to_bytes(found.replace(b"+", b" "))
        return 1, 0

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile(_spelled(self.value, self._codecs))

    @cached_property
    def _unescaped(self) -> list[re.Pattern[bytes]]:
        return [re.compile(_spelled(self.value, [one], percent=False)) for one in self._codecs]

    @cached_property
    def _lead(self) -> re.Pattern[bytes]:
        leads = (
            (_BEFORE_A_PATH if lead == "/" else b"" if lead[0] == "/" else _BEFORE_A_PARAMETER)
            + _spelled(lead, CODECS[:1])
            for lead in self._leads
        )
        return re.compile(rb"(?:%s)\Z" % b"|".join(leads))


def _spelled(text: str, codecs: Iterable[str], *, percent: bool = True) -> bytes:
    """A pattern for the text, in which each character may be escaped in its own way."""
    ways = {char: b"|".join(_ways(char, codecs, percent)) for char in set(text)}
    return b"".join(b"(?:%s)" % ways[char] for char in text)


def _ways(char: str, codecs: Iterable[str], percent: bool) -> list[bytes]:
    """Escapes come first, so that `&amp;` at the end of a value is taken whole."""
    encoded: dict[bytes, None] = {}
    for codec in codecs:
        with suppress(UnicodeEncodeError):
            encoded[char.encode(codec, "surrogateescape")] = None
    code, units = ord(char), char.encode("utf-16be", "surrogatepass").hex(" ", 2).encode().split()
    entities = [b"#0*%d;" % code, b"#[xX]0*(?i:%x);" % code]
    if not (char.isascii() and char.isalnum()):
        entities += [name.encode() for name in html5 if html5[name] == char and name[-1] == ";"]
    ways = [
        b"&(?:amp;){0,2}(?:%s)" % b"|".join(entities),
        b"".join(rb"\\\\{0,3}u(?i:%s)" % unit for unit in units),
        rb"\\x(?i:%02x)" % code,
    ]
    if percent:
        ways += [b"".join(b"%%(?:25){0,3}(?i:%02x)" % byte for byte in one) for one in encoded]
        ways += [rb"\+", b"%(?:25){0,2}2[bB]"] if char == " " else []
    if char in "/\"'\\\n\r\t":
        letter = {"\n": "n", "\r": "r", "\t": "t"}.get(char, char)
        ways.append(rb"\\\\{0,6}" + re.escape(letter.encode()))
    if char == '"':
        ways.append(b'""')
    return ways + [re.escape(one) for one in encoded]
