"""What a crawl folder knows besides its tables. It is saved whole with every commit.

It comes in sections, and each has one package that writes it. Any package may read them.
"""

from typing import Any, NamedTuple

import msgspec

from rulecrawl.model.holds import Held
from rulecrawl.model.nodes import Node


class Edition(msgspec.Struct):
    """The rules of one page type, and the pass since which they have been in use."""

    digest: str
    since: int
    # A digest of each field's rule, by which a renamed field is known.
    fields: dict[str, str] = {}


class DiscardedFill(msgspec.Struct, frozen=True):
    """How many records had a value in one field, in a crawl that --fresh discarded."""

    table: str
    field: str
    filled: int
    records: int
    # The digests of the field's rules, and the --var values as JSON.
    rule: str
    vars: str
    # The latest discarded crawl in which the field had gone empty by this measure.
    emptied_in: str = ""


class Discarded(msgspec.Struct):
    """What the crawls that --fresh discarded had been asked for, and how large they were."""

    vars: list[str] = []
    starts: list[str] = []
    sizes: dict[str, int] = {}
    fills: list[DiscardedFill] = []


class PassState(msgspec.Struct):
    """How far the latest pass has got. The engine writes it."""

    pass_number: int = 0
    started_at: float = 0.0
    # When its losses were judged. None until then.
    ended_at: float | None = None
    # The pass has ended, and its output has been written.
    closed: bool = True
    # The pass reads the archive, and makes no request.
    replaying: bool = False
    phase: int = 1
    starts_fed: int = 0
    starts_left: bool = True
    # Some of the last pass's starts were taken away for this one.
    has_other_starts: bool = False
    nodes: list[Node] = []
    # By page type: pages fetched since then are not due in this pass.
    fresh_since: dict[str, float] = {}
    # By table: the records that the pass answers for, as it began.
    sizes: dict[str, int] = {}
    is_accepted: bool = False
    # It kept a page on which the rules found nothing.
    has_blanks: bool = False
    # The latest pass that came to its end, and the latest that was no replay.
    last_ended: int = 0
    last_fetching: int = 0

    @property
    def has_ended(self) -> bool:
        return self.closed or self.ended_at is not None


class JobSummary(msgspec.Struct):
    """What the folder remembers of its job, so as to be read without it. The engine writes it."""

    fingerprint: str = ""
    # A digest of each of the job's starts, and one of all those given to a Crawler.
    starts: list[str] = []
    given_starts: str = ""
    # A digest of the job's `login`.
    login: str = ""
    vars: dict[str, Any] = {}
    max_loss: float = 0.3
    # The tables whose records never leave.
    kept_tables: list[str] = []
    # The page types whose starts are the pages of a listing, as with `for: {page: 1..9}`.
    numbered: list[str] = []
    editions: dict[str, Edition] = {}
    # The fields that the rules give, by page type and table.
    fields: dict[str, dict[str, list[str]]] = {}
    # By page type and field.
    defaults: dict[str, dict[str, Any]] = {}
    # By table: the fields that identify a record, and the types that the rules declare.
    keys: dict[str, list[str]] = {}
    types: dict[str, dict[str, str]] = {}
    # Where rows of one record disagree, the page type with the higher number wins.
    page_order: dict[str, int] = {}


class FrontierState(msgspec.Struct):
    """What the frontier needs to resume, besides the missions. The frontier writes it."""

    start_rank: int = 0
    # Hosts that start URLs redirected to.
    widened: list[str] = []
    # Hosts that hooks sent requests to.
    trusted: list[str] = []
    # Rises with each run and each login, after which a site may have forgotten us.
    session: int = 0
    is_logged_in: bool = False
    # By host: the search that the site's session is known to hold.
    searches: dict[str, str] = {}

    def begin_run(self, *, keeps_login: bool, keeps_searches: bool) -> None:
        self.session += 1
        self.is_logged_in &= keeps_login
        if not keeps_searches:
            # A session that has forgotten its search may well answer with other rows.
            self.searches.clear()

    def begin_pass(self) -> None:
        self.start_rank, self.widened, self.is_logged_in, self.searches = 0, [], False, {}


class Judgement(msgspec.Struct):
    """What was concluded about the latest pass. The trust package writes it."""

    held: list[Held] = []
    # It met nothing that could have hidden a record.
    is_sound: bool = False

    def begin_pass(self) -> None:
        self.held, self.is_sound = [], False


class FolderState(msgspec.Struct):
    """What is true of the folder in every pass. The store writes it."""

    # Tells this crawl from another in the same folder, after --fresh.
    crawl_id: str = ""
    discarded: Discarded | None = None
    # The clock at the last commit.
    saved_at: float = 0.0
    last_change: int = 0
    columns: dict[str, list[str]] = {}
    # The folder for downloads, if it is not the one in the crawl folder.
    files: str | None = None


class Meta(NamedTuple):
    """The sections together. They are saved as one flat JSON object, so no two share a key."""

    current: PassState
    job: JobSummary
    frontier: FrontierState
    judgement: Judgement
    folder: FolderState

    @classmethod
    def decode(cls, text: str) -> "Meta":
        sections = cls.__annotations__.values()
        return cls(*(msgspec.json.decode(text, type=section) for section in sections))

    def encode(self) -> str:
        values = {k: v for section in self for k, v in msgspec.structs.asdict(section).items()}
        return msgspec.json.encode(values).decode()
