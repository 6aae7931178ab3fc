"""Streams one file to disk, and picks up where an earlier attempt stopped."""

import asyncio
import gzip
import os
import threading
import zlib
from contextlib import suppress
from hashlib import blake2b, file_digest
from pathlib import Path
from typing import BinaryIO, Literal

import msgspec

from rulecrawl.fetch import archive
from rulecrawl.fetch.decompress import too_large
from rulecrawl.fetch.downloads import filenames, resuming, substitutes
from rulecrawl.fetch.fetcher import Fetcher
from rulecrawl.fetch.transport import Receiver
from rulecrawl.model.errors import StoreError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import PARTIAL_FOLDER, File, Lease
from rulecrawl.model.reasons import Fail, Reason, Retry
from rulecrawl.model.response import Response

# Enough of an error page to tell what it is.
HEAD_SIZE = 1 << 16


class _OnDisk(Receiver):
    """Writes replies to a partial file, whose bytes are always those of one edition of one URL."""

    def __init__(self, path: Path, url: str, limit: int) -> None:
        self.path = path
        self._url = url
        self._edition = path.with_suffix(".edition")
        # Saved only once the file proves to come in several pieces, as most small ones do not.
        self._unsaved: resuming.FileIdentity | None = None
        self._resumed: resuming.FileIdentity | None = None
        self._limit = limit
        self._file: BinaryIO | None = None
        self.size = 0
        self.expected: int | None = None
        self.head = b""
        # Whether the reply was a part that does not belong after the bytes on disk.
        self.is_misfit = False

    def resumption(self) -> dict[str, str]:
        """The headers that ask for the rest, if it is known which file the first part is of."""
        with suppress(FileNotFoundError, msgspec.DecodeError):
            size = self.path.stat().st_size
            edition = msgspec.json.decode(self._edition.read_bytes(), type=resuming.FileIdentity)
            if size and edition.url == resuming.url_hash(self._url):
                self._resumed = edition
                return {"Range": f"bytes={size}-", "If-Range": edition.validator}
        return {}

    def begin(self) -> bool:
        self.close()
        self.head, self.size, self.is_misfit = b"", 0, False
        self._file = self._unsaved = None
        if self.status == 200:
            length = self.fields.get(b"content-length", b"")
            self._start(int(length) if length.isdigit() else None)
        elif self.status == 206:
            part = resuming.part_of(self.fields)
            if part and part.first == 0 and part.total is not None:
                self._start(part.total)
            elif not (part and self._go_on(part)):
                self.is_misfit = True
        return not self.is_misfit

    def _start(self, length: int | None) -> None:
        # First, so that a kill cannot leave new bytes under the old edition.
        self._edition.unlink(missing_ok=True)
        self._open("wb", length)
        edition = resuming.edition_of(self._url, self.fields, length)
        self._unsaved = edition if edition.validator else None

    def _go_on(self, part: resuming.ByteRange) -> bool:
        before, now = self._resumed, resuming.edition_of(self._url, self.fields, part.total)
        if before is None or not before.is_continued_by(now):
            return False
        length = before.length or part.total or 0
        if part.first != self.path.stat().st_size or part.last >= length:
            return False
        self._open("ab", length)
        self.size = part.first
        return True

    def _open(self, mode: Literal["ab", "wb"], length: int | None) -> None:
        if (length or 0) > self._limit:
            raise too_large(self._limit)
        self.expected = length
        self._file = self.path.open(mode, buffering=0)

    def write(self, chunk: bytes) -> None:
        if len(self.head) < HEAD_SIZE:
            self.head += chunk[:HEAD_SIZE]
        self.size += len(chunk)
        if self.size > self._limit:
            raise too_large(self._limit)
        if self._unsaved and self.size != self.expected:
            self._edition.write_bytes(msgspec.json.encode(self._unsaved))
            self._unsaved = None
        while self._file and chunk:
            chunk = chunk[self._file.write(chunk) :]

    def close(self) -> None:
        if self._file:
            self._file.close()

    def discard(self) -> None:
        self._resumed = None
        # Earlier releases kept a ".version", which says too little to resume by.
        for path in (self._edition, self.path, self.path.with_suffix(".version")):
            path.unlink(missing_ok=True)


class Downloader:
    """Owns the folder of downloads. A file appears there whole, under its content's hash."""

    def __init__(self, fetcher: Fetcher, folder: Path, limit: int) -> None:
        self._fetcher = fetcher
        self._folder = folder
        self._limit = limit
        self._naming = threading.Lock()
        self._names: dict[str, str] | None = None

    async def fetch(self, mission: Mission, lease: Lease) -> Response:
        """The response has only the body's first bytes. Call `keep` if it is a success."""
        sink = self._sink(lease, mission.url)
        plain = {"Accept": "*/*", "Accept-Encoding": "identity"}
        whole = plain | (lease.known_file.conditions if lease.known_file else {})
        try:
            sink.path.parent.mkdir(parents=True, exist_ok=True)
            rest = sink.resumption()
            extra = plain | rest if rest else whole
            response = await self._fetcher.fetch(mission, lease, extra, sink=sink)
            if rest and (sink.is_misfit or sink.status in (412, 416)):
                # The site did nothing wrong, so starting over is part of the same attempt.
                sink.discard()
                response = await self._fetcher.fetch(mission, lease, whole, sink=sink)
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
        if sink.is_misfit or (sink.status == 206 and sink.size > (sink.expected or 0)):
            sink.discard()
            raise Retry("it sent another part than the one asked for", Reason.BAD_BODY)
        if sink.status == 206 and sink.size != sink.expected:
            raise Retry(f"{sink.size:,} of {sink.expected:,} bytes so far", Reason.BAD_BODY)
        return msgspec.structs.replace(response, body=sink.head)

    async def keep(self, response: Response, lease: Lease) -> File:
        """Move a whole download into place. Raises Retry if something else came in its stead."""
        sink = self._sink(lease, response.url)
        try:
            name = await asyncio.to_thread(self._move_into_place, sink.path, response, lease)
        except OSError as error:
            raise _unwritable(self._folder, error) from None
        except (Retry, Fail):
            sink.discard()
            raise
        sink.discard()
        return File(name, archive.conditions(response))

    def _sink(self, lease: Lease, url: str) -> _OnDisk:
        name = blake2b((lease.mission.tag or "").encode(), digest_size=16).hexdigest()
        return _OnDisk(self._folder / PARTIAL_FOLDER / name, url, self._limit)

    def _move_into_place(self, path: Path, response: Response, lease: Lease) -> str:
        first_url = (lease.original or lease.mission).url
        named = filenames.named_extension(response, first_url)
        # It was asked for as it is, but some servers compress all the same.
        coding = (response.header("content-encoding") or "").lower()
        if "gzip" in coding and named not in ("gz", "tgz", "svgz"):
            self._gunzip(path)
        elif coding in ("br", "deflate", "zstd"):
            raise Fail(f"it was sent compressed with {coding}, unasked", Reason.BAD_BODY)
        with path.open("r+b") as file:
            head = file.read(substitutes.SNIFF_SIZE)
            # As the job spells it, like the first URL: a secret in it is no sign of a redirect.
            answer = msgspec.structs.replace(response, url=lease.mission.url)
            if doubt := substitutes.doubt(answer, first_url, head, self._earlier_head(lease)):
                raise Retry(doubt, Reason.UNEXPECTED)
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

    def _earlier_head(self, lease: Lease) -> bytes | None:
        if lease.known_file is not None:
            name = lease.known_file.name
            with suppress(FileNotFoundError), (self._folder / name).open("rb") as file:
                return file.read(substitutes.SNIFF_SIZE)
        return None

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
