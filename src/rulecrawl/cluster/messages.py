"""What passes between the owner and its workers, besides leases, events and outcomes."""

import msgspec

from rulecrawl.job.access import PolicyUpdate
from rulecrawl.model.events import Event
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import AnyOutcome, Failed, Lease
from rulecrawl.worker.handover import Fetched


class Message(msgspec.Struct, tag=True, omit_defaults=True):
    """A message is known on the wire by the name of its class."""


class JobManifest(Message):
    """A job as a worker gets it: with no file to read, no code and no secret."""

    version: str
    name: str
    job: dict[str, object]
    overrides: dict[str, object]
    reads_environment: bool
    ca_certificates: str | None
    # For each hook that workers run: its kind, its page type or status, its name, and a digest.
    hooks: list[tuple[str, str, str, str]]


class SeenDelta(Message):
    """Tags that the owner has, with their depths. Missing some costs only time."""

    depths: dict[str, int]


class PermitRequest(Message):
    """A worker wants to make a sub-request, for a login or for its browser."""

    node: str
    number: int
    url: str


class Permit(Message):
    """The owner's answer to a PermitRequest: a lease on the host, or why there is none."""

    number: int
    lease: Lease | Failed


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


ToWorker = Lease | PolicyUpdate | SeenDelta | Fetched | Permit
ToOwner = AnyOutcome | Event | PermitRequest | Added | Halted | Gone
