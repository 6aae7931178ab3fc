"""Undoes Content-Encoding: the whole body or a named failure, and never more than the limit."""

import zlib
from collections.abc import Callable
from typing import Any

from rulecrawl.fetch import archive
from rulecrawl.model.reasons import Fail, Reason, Retry

ACCEPTED = "gzip, deflate, br, zstd"
GZIP_MAGIC = b"\x1f\x8b"
MAX_LAYERS = 3
MAX_MEMBERS = 10_000
_CHUNK = 1 << 16


def too_large(limit: int) -> Fail:
    return Fail(f"over {limit:,} bytes", Reason.TOO_LARGE)


def decompress(body: bytes, content_encoding: str, limit: int) -> bytes:
    # Servers also put things here that are no encoding, such as "utf-8" or "none".
    names = [name.strip() for name in content_encoding.lower().split(",")]
    layers = [_DECODERS[name] for name in reversed(names) if name in _DECODERS]
    if len(layers) > MAX_LAYERS:
        raise Fail(f"compressed {len(layers)} times over", Reason.BAD_BODY)
    for decoder in layers:
        body = decoder(body, limit) if body else body
    return body


def _members(body: bytes, limit: int, new: Callable[[], Any], error: type, magic: bytes) -> bytes:
    """Streams may follow one another. Padding after the last is ignored, as browsers do."""
    pieces = []
    size = position = 0
    for _ in range(MAX_MEMBERS):
        decoder = new()
        while not decoder.eof:
            chunk = body[position : position + _CHUNK]
            if not chunk:
                raise _damaged("it ends too early")
            try:
                pieces.append(decoder.decompress(chunk, limit - size + 1))
            except error as cause:  # type: ignore[misc]
                raise _damaged(str(cause)) from None
            size += len(pieces[-1])
            if size > limit:
                raise too_large(limit)
            position += len(chunk) - len(decoder.unused_data)
        rest = body[position : position + len(magic)]
        if not rest or not magic.startswith(rest):
            return b"".join(pieces)
    raise Fail(f"more than {MAX_MEMBERS:,} compressed streams", Reason.BAD_BODY)


def _gzip(body: bytes, limit: int) -> bytes:
    return _members(body, limit, lambda: zlib.decompressobj(31), zlib.error, GZIP_MAGIC)


def _deflate(body: bytes, limit: int) -> bytes:
    has_zlib_header = body[0] & 0x0F == 8 and int.from_bytes(body[:2]) % 31 == 0
    window_bits = 15 if has_zlib_header else -15
    return _members(body, limit, lambda: zlib.decompressobj(window_bits), zlib.error, b"")


def _zstd(body: bytes, limit: int) -> bytes:
    zstd = archive.zstd()
    return _members(body, limit, zstd.ZstdDecompressor, zstd.ZstdError, b"\x28\xb5\x2f\xfd")


def _brotli(body: bytes, limit: int) -> bytes:
    import brotli

    decoder = brotli.Decompressor()
    pieces: list[bytes] = []
    size = 0
    while not decoder.is_finished():
        try:
            piece = decoder.process(b"" if pieces else body, output_buffer_limit=1 << 20)
        except brotli.error as cause:
            raise _damaged(str(cause)) from None
        if not piece and not decoder.is_finished():
            raise _damaged("it ends too early")
        pieces.append(piece)
        size += len(piece)
        if size > limit:
            raise too_large(limit)
    return b"".join(pieces)


def _damaged(cause: str) -> Retry:
    return Retry(f"the compressed body is damaged: {cause}", Reason.BAD_BODY)


_DECODERS = {"gzip": _gzip, "x-gzip": _gzip, "deflate": _deflate, "br": _brotli, "zstd": _zstd}
