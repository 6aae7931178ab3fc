"""Streams one file to disk, and picks up where an earlier attempt stopped."""

import asyncio
import gzip
import os
import re
import threading
import time
import zlib
from contextlib import suppress
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import BinaryIO

from rulecrawl.fetch import archive, filenames
from rulecrawl.fetch.client import Fetcher, response_of
from rulecrawl.fetch.connection import Receiver
from rulecrawl.fetch.decompress import too_large
from rulecrawl.model.errors import StoreError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import PARTIAL_FOLDER, File, Lease
from rulecrawl.model.reasons import Fail, Reason, Retry
from rulecrawl.model.response import Response

# Enough of an error page, or of a file, to tell what it is.
HEAD_SIZE = 1 << 16
_CONTENT_RANGE = re.compile(rb"bytes (\d+)-\d+/(\d+)")
_WEB_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*<(?:!doctype html|html|head|body|script|h1)", re.I)
# Spreadsheets and documents that old sites export really are HTML.
_MAY_BE_HTML = (None, "doc", "htm", "html", "shtml", "txt", "xhtml", "xls")


class _OnDisk(Receiver):
    def __init__(self, path: Path, limit: int) -> None:
        self.path = path
        self._version = path.with_suffix(".version")
        # Saved only once the file proves to come in several pieces, as most small ones do not.
        self._unsaved_version = b""
        self._limit = limit
        self._file: BinaryIO | None = None
        self.size = 0
        self.expected: int | None = None
        self.head = b""

    def resumption(self) -> dict[str, str]:
        """Without a version to insist on, two halves could come from different files."""
        with suppress(FileNotFoundError):
            if (size := self.path.stat().st_size) and (
                version := self._version.read_text("latin-1")
            ):
                return {"Range": f"bytes={size}-", "If-Range": version}
        return {}

    def begin(self) -> bool:
        self.head = b""
        if self.status not in (200, 206):
            return True
        length = self.fields.get(b"content-length", b"")
        self.expected = int(length) if length.isdigit() else None
        if self.status == 206:
            part = _CONTENT_RANGE.fullmatch(self.fields.get(b"content-range", b""))
            self.size = self.path.stat().st_size if self.path.exists() else 0
            if part is None or int(part[1]) != self.size:
                self.discard()
                raise Retry("it sent another part than the one asked for", Reason.BAD_BODY)
            self.expected = int(part[2])
        if (self.expected or 0) > self._limit:
            raise too_large(self._limit)
        self._file = self.path.open("ab" if self.status == 206 else "wb", buffering=0)
        if self.status == 200:
            etag = self.fields.get(b"etag", b"W/")
            is_weak = etag.startswith(b"W/")
            self._version.unlink(missing_ok=True)
            self._unsaved_version = self.fields.get(b"last-modified", b"") if is_weak else etag
        return True

    def write(self, chunk: bytes) -> None:
        if len(self.head) < HEAD_SIZE:
            self.head += chunk[:HEAD_SIZE]
        self.size += len(chunk)
        if self.size > self._limit:
            raise too_large(self._limit)
        if self._unsaved_version and self.size != self.expected:
            self._version.write_bytes(self._unsaved_version)
            self._unsaved_version = b""
        while self._file and chunk:
            chunk = chunk[self._file.write(chunk) :]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)
        self._version.unlink(missing_ok=True)


class Downloader:
    def __init__(self, fetcher: Fetcher, folder: Path, limit: int) -> None:
        self._fetcher = fetcher
        self._folder = folder
        self._limit = limit
        self._naming = threading.Lock()
        self._names: dict[str, str] | None = None

    async def fetch(self, mission: Mission, lease: Lease, known: File | None) -> Response:
        """The response has only the body's first bytes. Call `keep` if it is a success."""
        sink = self._sink(lease)
        try:
            sink.path.parent.mkdir(parents=True, exist_ok=True)
            extra = sink.resumption() or (known.conditions if known else {})
            extra = {"Accept": "*/*", "Accept-Encoding": "identity", **extra}
            await self._fetcher.send(mission, lease, sink, extra, per_stall=True)
        except OSError as error:
            raise _unwritable(self._folder, error) from None
        except Fail:
            sink.discard()
            raise
        finally:
            sink.close()
        if sink.status == 416:
            sink.discard()
            raise Retry("status 416", Reason.HTTP_ERROR)
        if sink.status == 206 and sink.size != sink.expected:
            raise Retry(f"{sink.size:,} of {sink.expected:,} bytes so far", Reason.BAD_BODY)
        return response_of(sink, mission.url, sink.head, time.time())

    async def keep(self, response: Response, lease: Lease) -> File:
        sink = self._sink(lease)
        first_url = (lease.original or lease.mission).url
        try:
            name = await asyncio.to_thread(self._move_into_place, sink.path, response, first_url)
        except OSError as error:
            raise _unwritable(self._folder, error) from None
        except (Retry, Fail):
            sink.discard()
            raise
        sink.discard()
        return File(name, archive.conditions(response))

    def _sink(self, lease: Lease) -> _OnDisk:
        name = blake2b((lease.mission.tag or "").encode(), digest_size=16).hexdigest()
        return _OnDisk(self._folder / PARTIAL_FOLDER / name, self._limit)

    def _move_into_place(self, path: Path, response: Response, first_url: str) -> str:
        named = filenames.named_extension(response, first_url)
        # It was asked for as it is, but some servers compress all the same.
        coding = (response.header("content-encoding") or "").lower()
        if "gzip" in coding and named not in ("gz", "tgz", "svgz"):
            self._gunzip(path)
        elif coding in ("br", "deflate", "zstd"):
            raise Fail(f"it was sent compressed with {coding}, unasked", Reason.BAD_BODY)
        with path.open("r+b") as file:
            head = file.read(HEAD_SIZE)
            if named not in _MAY_BE_HTML and _WEB_PAGE.match(head):
                raise Retry(f"a web page came in place of the .{named} file", Reason.UNEXPECTED)
            file.seek(0)
            digest = file_digest(file, "sha256").hexdigest()[:24]
            os.fsync(file.fileno())
        with self._naming:
            if self._names is None:
                self._names = {name[:24]: name for name in os.listdir(self._folder)}
            own_name = f"{digest}.{filenames.extension(response, first_url, head)}"
            name = self._names.setdefault(digest, own_name)
        path.replace(self._folder / name)
        return name

    def _gunzip(self, path: Path) -> None:
        plain = path.with_suffix(".plain")
        try:
            with gzip.open(path) as source, plain.open("wb") as target:
                while chunk := source.read(1 << 20):
                    if target.tell() + target.write(chunk) > self._limit:
                        raise too_large(self._limit)
            plain.replace(path)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise Retry(f"the compressed file is damaged: {error}", Reason.BAD_BODY) from None
        finally:
            plain.unlink(missing_ok=True)


def _unwritable(folder: Path, error: OSError) -> StoreError:
    advice = "Nothing is lost: fix the cause and run the same command again."
    return StoreError(f"{folder} cannot be written: {error.strerror}. {advice}")
