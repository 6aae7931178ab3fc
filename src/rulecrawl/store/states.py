"""The states of a mission, and the one table of the ways between them."""

from enum import IntEnum, auto
from typing import Literal, NamedTuple

# later: for a later phase. queued: may be leased, or is. waiting: for a retry or its search's turn.
# done: read. kept: not due, so its rows stay. redirected: another mission has its rows.
State = Literal["later", "queued", "waiting", "done", "kept", "redirected", "skipped", "failed"]

PENDING: tuple[State, ...] = ("queued", "waiting", "later")
ENDED: tuple[State, ...] = ("done", "kept", "redirected", "skipped", "failed")


class Move(IntEnum):
    """A reason for a mission to change its state."""

    OPEN_PHASE = auto()
    WAIT = auto()
    WAKE = auto()
    FINISH = auto()
    REDIRECT = auto()
    FAIL = auto()
    SKIP = auto()
    CUT_OFF = auto()
    ADMIT = auto()
    REOPEN = auto()
    RETRY = auto()
    KEEP = auto()


class Transition(NamedTuple):
    """Where a move may begin and where it ends."""

    sources: tuple[State, ...]
    target: State
    # If set, a mission whose phase is to come ends as "later".
    heeds_phase: bool = False


# A mission enters a pass as queued, later or skipped. A lease is no state: it lives in memory
# only, so after a kill the mission is still queued.
TRANSITIONS = {
    Move.OPEN_PHASE: Transition(("later",), "queued"),
    Move.WAIT: Transition(("queued",), "waiting"),
    Move.WAKE: Transition(("waiting",), "queued"),
    # In any state, a page may turn out to be a redirect's target, or have its staged rows judged.
    Move.FINISH: Transition((*PENDING, *ENDED), "done"),
    Move.FAIL: Transition((*PENDING, *ENDED), "failed"),
    Move.REDIRECT: Transition(("queued",), "redirected"),
    # It is refused, dead or a duplicate, or its chain has ended before it.
    Move.SKIP: Transition((*PENDING, *ENDED), "skipped"),
    # The budget is spent, or the pass is abandoned.
    Move.CUT_OFF: Transition(PENDING, "skipped"),
    # The scope has grown, a shorter way has turned up, or the budget has been raised.
    Move.ADMIT: Transition(("skipped",), "queued", heeds_phase=True),
    # Its answer is no longer believed.
    Move.REOPEN: Transition((*ENDED, *PENDING), "queued"),
    # By `retry`, or to be read from the archive in a new pass.
    Move.RETRY: Transition(ENDED, "queued", heeds_phase=True),
    Move.KEEP: Transition(("done", "kept"), "kept"),
}
