"""The interface behind which the network lies, and what passes through it."""

from typing import Protocol

import msgspec

from rulecrawl.model.response import Response

# Each header's name and value as they are sent, by its name in lower case.
Headers = dict[str, tuple[bytes, bytes]]


class PreparedRequest(msgspec.Struct, gc=False):
    """A request with its secrets filled in and its credentials decided. It is never stored."""

    method: str
    url: str
    headers: Headers = {}
    body: bytes = b""
    # The largest body to take, once unpacked.
    max_size: int = 0
    # If not, the body of an image, a PDF or the like is left unread.
    wants_media: bool = True
    # The archive's response to the same request, packed.
    archived: bytes | None = None


class Receiver:
    """Takes one reply as it arrives. This one wants only the head."""

    __slots__ = ("fields", "headers", "status")

    def begin(self) -> bool:
        """Called once the head is here. Says whether the body is wanted."""
        return False

    def write(self, chunk: bytes) -> None:
        """Called with each piece of a wanted body."""

    status: int
    # Names are in lower case. `fields` has the last value of each.
    headers: list[tuple[bytes, bytes]]
    fields: dict[bytes, bytes]


class Transport(Protocol):
    """Answers requests. It follows no redirect, keeps no cookie and decides nothing."""

    async def send(self, request: PreparedRequest, sink: Receiver | None = None) -> Response:
        """Send one request and return its response. Raises Retry, Fail or Skip.

        With a `sink`, the body goes there as it was sent, and the timeout applies to stalls.
        """

    def close(self) -> None:
        """Let go of any connections. It may be used again afterwards."""
