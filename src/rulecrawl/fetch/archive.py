"""A response as the archive keeps it, and the headers that ask whether it has changed."""

import sys
from functools import cache
from typing import Any, NamedTuple

import msgspec

from rulecrawl.job.placeholders import MARK
from rulecrawl.model.response import Response


class _Packed(msgspec.Struct, array_like=True, gc=False):
    status: int
    content_type: str
    headers: list[tuple[bytes, bytes]]
    body: bytes
    fetched_at: float
    # Only in a masked copy: what its placeholders start with, and its masked URL or "".
    mark: str = ""
    url: str = ""


class Copy(NamedTuple):
    """An archived response, and whether secrets were masked in it."""

    response: Response
    is_masked: bool


_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(_Packed).decode


@cache
def zstd() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    return zstd


class Packer:
    """Not for use by two threads."""

    def __init__(self) -> None:
        self._compressor: Any = None

    def pack(self, response: Response, masked_url: str | None = None) -> bytes:
        """Give `masked_url` for a masked response, if only "". Its own URL is never kept."""
        self._compressor = compressor = self._compressor or zstd().ZstdCompressor(1)
        parts = response.status, response.content_type, response.headers, response.body
        masking = () if masked_url is None else (MARK, masked_url)
        packed: bytes = compressor.compress(
            _encode((*parts, response.fetched_at, *masking)), compressor.FLUSH_FRAME
        )
        return packed


def unpack(copy: bytes, url: str) -> Copy:
    """`url` serves if the copy has none. Placeholders become those of this process."""
    packed = _decode(zstd().decompress(copy))
    headers, body, url = packed.headers, packed.body, packed.url or url
    if packed.mark and packed.mark != MARK:
        old, new = packed.mark.encode(), MARK.encode()
        url = url.replace(packed.mark, MARK)
        headers = [(name, value.replace(old, new)) for name, value in headers]
        # Without its last zero, this is the mark in UTF-16 of either byte order.
        wide_old, wide_new = (mark.encode("utf-16le")[:-1] for mark in (packed.mark, MARK))
        body = body.replace(old, new).replace(wide_old, wide_new)
    response = Response(url, packed.status, packed.content_type, headers, body, packed.fetched_at)
    return Copy(response, bool(packed.mark))


def conditions(response: Response) -> dict[str, str]:
    pairs = ("If-None-Match", "etag"), ("If-Modified-Since", "last-modified")
    return {asked: value for asked, given in pairs if (value := response.header(given))}
