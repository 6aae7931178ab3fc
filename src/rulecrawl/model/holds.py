"""Why old data is still in a table. The values are stored."""

from enum import StrEnum

import msgspec

# With fewer, a share says too little to override what the site now shows.
FEWEST_RECORDS = 5


class Hold(StrEnum):
    """Why a pass kept what it did not find again. Where several apply, the last counts."""

    # A listing led to the page under other --var values, or the page type has `keep`.
    NOT_ASKED = "not_asked"
    OTHER_START = "other_start"
    BUDGET = "budget"
    FIELD_EMPTIED = "field_emptied"
    FIELD_MISSING = "field_missing"
    SHRINK = "shrink"
    TOO_FEW = "too_few"
    START_REMOVED = "start_removed"
    CUT_SHORT = "cut_short"
    REFUSED = "refused"
    REQUIRED = "required"
    OLD_COPY = "old_copy"
    OLD_FILE = "old_file"
    FAILED = "failed"

    @property
    def is_alarm(self) -> bool:
        """Whether it makes the exit status 3. The others follow from what the user asked for."""
        return self not in (Hold.NOT_ASKED, Hold.OTHER_START, Hold.BUDGET)

    @property
    def is_acceptable(self) -> bool:
        """Whether `accept` applies it. Of the others, the site has said nothing yet."""
        return Hold.FIELD_EMPTIED.rank <= self.rank < Hold.OLD_COPY.rank or self is Hold.OTHER_START

    @property
    def rank(self) -> int:
        return _RANKS[self]


_RANKS = {hold: rank for rank, hold in enumerate(Hold)}

HOLD_MEANINGS = {
    Hold.OTHER_START: "they came from starts that this pass was not given",
    Hold.BUDGET: "the pass stopped before it reached them",
    Hold.FIELD_EMPTIED: "{field} went empty in too many rows, and keeps its earlier values",
    Hold.FIELD_MISSING: "{field} used to have a value, and no new row has one",
    Hold.SHRINK: "removing them would shrink the table by more than checks.max_loss",
    Hold.TOO_FEW: "the pass saw fewer records than checks.min_rows",
    Hold.START_REMOVED: "they came from starts that the job no longer has, and may repeat new ones",
    Hold.CUT_SHORT: "their listing was not read to a clean end",
    Hold.REFUSED: "their page is now disallowed, or redirects away",
    Hold.REQUIRED: "rows of their page lacked a required field",
    Hold.OLD_COPY: "the last crawl did not get their page, so the archive's copy is older",
    Hold.OLD_FILE: "a download failed, so they keep the earlier file",
    Hold.FAILED: "their page, or a listing that leads to it, failed",
}


class Held(msgspec.Struct, frozen=True):
    """The records of one table that keep old data for one reason, with an example."""

    cause: Hold
    table: str
    records: int
    url: str = ""
    field: str = ""


def is_too_much(lost: int, of: int, max_loss: float) -> bool:
    return of >= FEWEST_RECORDS and lost / of > max_loss


def gravest(*holds: Hold | None) -> Hold | None:
    return max(filter(None, holds), key=_RANKS.__getitem__, default=None)
