"""What the owner hands a worker (a lease) and what it gets back (an outcome)."""

import msgspec

from rulecrawl.model.findings import Findings
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import End, Problem, Reason

# In a row, this noncharacter before a URL refers to the file downloaded from there.
FILE_MARK = "\ufdd0"
# Inside the folder for downloads.
PARTIAL_FOLDER = ".partial"
# How many tags a process remembers, so as not to offer them again. The store has them all.
MAX_SEEN = 250_000


class File(msgspec.Struct, frozen=True, gc=False):
    """A download that is in place, under the name of its content."""

    name: str
    # The header lines that ask whether it has changed.
    conditions: dict[str, str] = {}


class Lease(msgspec.Struct, tag=True, omit_defaults=True, gc=False):
    """The right to make one request. Its outcome commits only under `token`."""

    token: int
    mission: Mission
    depth: int = 0
    referrer: str | None = None
    # Where the request is known to go once the hooks have run: what politeness was checked for.
    route: str = ""
    # The origin before any redirect.
    home: str = ""
    # The Cookie header from the jar and, if the job renders, the part that scripts may see.
    cookies: str = ""
    script_cookies: str = ""
    for_robots: bool = False
    # The mission as it was queued, if redirects have changed it.
    original: Mission | None = None
    # What an earlier pass kept: a page's response, packed, or a download's file.
    archived: bytes | None = None
    known_file: File | None = None
    # That is to be taken as it is, with no request.
    from_archive: bool = False
    # How many logins came before it.
    session: int = 0
    # None of the job's credentials may go with it.
    anonymous: bool = False
    # Its host's next request waits to hear that this one has started.
    is_paced: bool = False
    # The version of the access policy that a worker must have before it begins.
    policy_version: int = 0
    # After the first pass: how many links the page had when it was last read.
    had_links: int | None = None


class Batch(msgspec.Struct, array_like=True, gc=False):
    """One page's rows for one table, each encoded as JSON."""

    table: str
    columns: tuple[str, ...]
    rows: list[bytes]
    keys: list[str | None] | None = None
    # How many rows have no value, for each column where some have none.
    empty: dict[str, int] = {}


class Note(msgspec.Struct, array_like=True, gc=False):
    """A problem that one rule had on a page, with how often and an example."""

    problem: Problem
    rule: str
    count: int = 1
    sample: str = ""


class Refusal(msgspec.Struct, gc=False):
    """A link that the page's own rules will not follow."""

    tag: str
    url: str
    reason: Reason


class PageTurn(msgspec.Struct, gc=False):
    """What a page says about its chain."""

    items: int
    total: int | None = None
    # Of its rows and links. Empty if it has none.
    fingerprint: str = ""
    following: list[Mission] = []
    end: End | None = None
    # Whether the following pages are named by their place in the chain, not by their requests.
    by_position: bool = False
    # Whether the page itself says that there is a next one.
    is_promise: bool = False
    # If rows are all that tells it from other pages: a checksum of its items as they were sent,
    # and whether the rows are so few or so alike that another page could well have the same.
    source: int = 0
    is_plain: bool = False
    # A checksum of each item, in order.
    sequence: list[int] = []


class LeaseMessage(msgspec.Struct, tag=True, kw_only=True, omit_defaults=True, gc=False):
    """News of one lease, with what the server said that bears on politeness and cookies."""

    token: int = 0
    status: int = 0
    cookies: tuple[str, ...] = ()
    retry_after: float | None = None


class Outcome(LeaseMessage, kw_only=True):
    """How a lease ended. It is only data, and has no effect until the owner commits it."""

    # The response, packed for the archive.
    copy: bytes | None = None


class Done(Outcome):
    """A page has been read: these are its rows, its links and its place in a chain."""

    batches: list[Batch] = []
    missions: list[Mission] = []
    refusals: list[Refusal] = []
    # For a listing, or with max_depth: the tags of all the page's links, known ones included.
    edges: list[str] = []
    notes: list[Note] = []
    downloads: list[Mission] = []
    page_turn: PageTurn | None = None
    findings: Findings | None = None


class Downloaded(Outcome):
    """A file is in place."""

    file: File


class Expired(Outcome):
    """The site no longer accepts the login."""


class Completed(Outcome):
    """A sub-request is over. Its response stays with the worker."""


class Redirected(Outcome):
    """The mission goes on as this request, once that has had its turn on its own host."""

    mission: Mission


class Rerouted(Outcome):
    """A hook sent the request elsewhere, so it must wait for its turn there."""

    url: str


class Skipped(Outcome):
    """The mission gives no rows, and that is no failure."""

    reason: Reason
    detail: str = ""


class Failed(Outcome):
    """The attempt failed. With `retry`, another may do better."""

    reason: Reason
    detail: str = ""
    retry: bool = False


class RobotsRead(Outcome):
    """An origin's robots.txt, which is empty if it has none."""

    text: str


AnyOutcome = (
    Done | Downloaded | Expired | Completed | Redirected | Rerouted | Skipped | Failed | RobotsRead
)
