"""Decides whether a 206 reply continues the file that an earlier reply began. No I/O."""

import re
from collections.abc import Mapping
from hashlib import blake2b
from typing import NamedTuple

import msgspec

from rulecrawl.fetch.response_policy import http_time

_CONTENT_RANGE = re.compile(rb"bytes[ =](\d{1,19})-(\d{1,19})/(?:(\d{1,19})|\*)", re.IGNORECASE)


class ByteRange(NamedTuple):
    """The bytes that a 206 reply says it holds, and the file's length if the server knows it."""

    first: int
    last: int
    total: int | None


class FileIdentity(msgspec.Struct, frozen=True):
    """What a reply says about which file it holds. It is saved beside a partial download."""

    # A hash, since the URL may hold a secret. A validator means nothing at another URL.
    url: str
    etag: str
    modified: str
    coding: str
    length: int | None

    @property
    def validator(self) -> str:
        """The value for If-Range. It is empty if nothing vouches for the file's exact bytes."""
        return "" if self.etag.startswith("W/") else self.etag or self.modified

    def is_continued_by(self, other: "FileIdentity") -> bool:
        """Many servers ignore If-Range, so the reply itself must show that it is the same file."""
        lengths = {self.length, other.length} - {None}
        dates = {self.modified, other.modified} - {""}
        return (
            (self.url, self.validator, self.coding) == (other.url, other.validator, other.coding)
            and len(lengths) == 1
            and len(dates) <= 1
        )


def url_hash(url: str) -> str:
    return blake2b(url.encode(), digest_size=16).hexdigest()


def edition_of(url: str, fields: Mapping[bytes, bytes], length: int | None) -> FileIdentity:
    etag, modified, date, coding = (
        fields.get(name, b"").decode("latin-1")
        for name in (b"etag", b"last-modified", b"date", b"content-encoding")
    )
    # A file that changed in the very second of the reply may change again under the same date.
    if not etag and (now := http_time(date)) is not None and now == http_time(modified):
        modified = ""
    return FileIdentity(
        url_hash(url), etag, modified, coding.lower().replace("identity", ""), length
    )


def part_of(fields: Mapping[bytes, bytes]) -> ByteRange | None:
    match = _CONTENT_RANGE.fullmatch(fields.get(b"content-range", b""))
    return (
        ByteRange(int(match[1]), int(match[2]), int(match[3]) if match[3] else None)
        if match
        else None
    )
