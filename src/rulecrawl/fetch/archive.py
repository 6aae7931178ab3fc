"""A response as the archive keeps it, and the headers that ask whether it has changed."""

import sys
from functools import cache
from typing import Any

import msgspec

from rulecrawl.model.response import Response

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(tuple[int, str, list[tuple[bytes, bytes]], bytes, float]).decode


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

    def pack(self, response: Response) -> bytes:
        """Without the URL, which may hold a secret."""
        self._compressor = compressor = self._compressor or zstd().ZstdCompressor(1)
        parts = response.status, response.content_type, response.headers, response.body
        packed: bytes = compressor.compress(
            _encode((*parts, response.fetched_at)), compressor.FLUSH_FRAME
        )
        return packed


def unpack(copy: bytes, url: str) -> Response:
    return Response(url, *_decode(zstd().decompress(copy)))


def conditions(response: Response) -> dict[str, str]:
    pairs = ("If-None-Match", "etag"), ("If-Modified-Since", "last-modified")
    return {asked: value for asked, given in pairs if (value := response.header(given))}
