"""What passes between the owner and workers in other processes, besides leases and outcomes."""

from typing import Literal

import msgspec

from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import AnyOutcome, Failed, Lease, Note

Role = Literal["both", "fetch", "parse"]


class Message(msgspec.Struct, tag=True, omit_defaults=True):
    pass


class Brief(Message):
    """A job as a worker gets it: with no file to read, no code and no secret."""

    version: str
    name: str
    job: dict[str, object]
    overrides: dict[str, object]
    reads_environment: bool
    ca_certificates: str | None
    # For each hook that workers run: its kind, its page type or status, its name, and a digest.
    hooks: list[tuple[str, str, str, str]]


class Facts(Message):
    """What the owner has learnt since the last facts. They are numbered from 1."""

    number: int
    origins: list[str]
    hosts: list[str]
    logins: dict[str, str]
    login_values: dict[str, str]


class Seen(Message):
    """Tags that the owner has, with their depths. Missing some costs only time."""

    depths: dict[str, int]


class Fetched(Message):
    """A page on its way from a fetch node to a parse node."""

    lease: Lease
    # With any secret masked.
    url: str
    # As the server answered. After a 304, the copy is the archive's.
    status: int
    copy: bytes
    notes: list[Note]


class Ask(Message):
    """A worker's browser wants to make a request."""

    node: str
    number: int
    url: str


class Grant(Message):
    number: int
    permit: Lease | Failed


class Added(Message):
    """A hook has queued a start mission."""

    mission: Mission


class Halted(Message):
    """A worker cannot go on, whichever page is next."""

    why: str


class Gone(Message):
    """A worker went away with these leases. With no node named, all have, with every lease."""

    node: str | None = None
    tokens: list[int] = []
    # It died, so one of its pages may be to blame.
    died: bool = False


class Node(msgspec.Struct, frozen=True):
    name: str
    role: Role
    pages: int = 0
    rate: float = 0.0


ToWorker = Lease | Facts | Seen | Fetched | Grant
ToOwner = AnyOutcome | Ask | Added | Halted | Gone
