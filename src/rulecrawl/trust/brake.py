"""Judges a pass's losses together: which are applied, and which are held. No I/O."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from rulecrawl.model.holds import Hold, is_too_much


@dataclass
class Losses:
    """What one table would lose if everything were applied."""

    # Its records as the pass began, and as they would be.
    before: int = 0
    after: int = 0
    leaving: int = 0
    # By field: the records in which it would go empty, and those read again that still have it.
    emptied: Counter[str] = field(default_factory=Counter)
    still_filled: Counter[str] = field(default_factory=Counter)
    # Fields that nearly every earlier row had, and that no row of this pass has.
    missing: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class Ruling:
    """What is held of one table."""

    removals: Hold | None = None
    fields: frozenset[str] = frozenset()


APPLY_ALL = Ruling()


def judge(losses: Mapping[str, Losses], max_loss: float, *, saw_enough: bool) -> dict[str, Ruling]:
    rulings = {}
    for table, loss in losses.items():
        # New records make up for those that leave, so turnover is no loss.
        shrinks = loss.leaving and is_too_much(loss.before - loss.after, loss.before, max_loss)
        removals = Hold.SHRINK if shrinks else None
        fields = {
            name
            for name, lost in loss.emptied.items()
            if is_too_much(lost, lost + loss.still_filled[name], max_loss)
        }
        held = frozenset(fields | loss.missing)
        rulings[table] = Ruling(removals if saw_enough else Hold.TOO_FEW, held)
    return rulings
