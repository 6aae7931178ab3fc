"""A mission's lease while it is out, and once its outcome has come back."""

import msgspec

from rulecrawl.frontier.hosts import Host
from rulecrawl.frontier.robots import SubRequest
from rulecrawl.model.outcome import AnyOutcome, Lease
from rulecrawl.store.missions import Entry


class Claim(msgspec.Struct, gc=False):
    """The frontier's own record of a lease that is out."""

    lease: Lease
    work: Entry | SubRequest
    host: Host
    started: float
    # Its request is over, and no longer counts against its host.
    is_answered: bool = False
    # Nothing else was in flight, so if its worker dies, the page is to blame.
    is_alone: bool = False


class ClosedLease(msgspec.Struct, frozen=True, gc=False):
    """A mission with the outcome of its lease, ready to be committed."""

    entry: Entry
    lease: Lease
    host: Host
    outcome: AnyOutcome
