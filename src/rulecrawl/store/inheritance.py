"""Whether an export may remove what a crawl sent before --fresh discarded it."""

from typing import NamedTuple

from rulecrawl.model.holds import is_too_much
from rulecrawl.store.meta import Meta
from rulecrawl.store.provenance import differ


class Inheritance(NamedTuple):
    """What becomes of the inherited records of one table that this crawl has not found."""

    are_removed: bool
    # Why they stay, and whether that is held data that `accept` removes.
    note: str = ""
    is_held: bool = False


def judge_inherited(meta: Meta, table: str, missing: int, now: int) -> Inheritance:
    """The evidence went with the old crawl, so only a pass without any flaw can speak for them.

    `now` is how many records of the table this crawl has.
    """
    old = meta.discarded
    if not missing or not meta.has_ended or table in meta.kept_tables:
        return Inheritance(are_removed=False)
    note = f"{table}: kept {missing:,} from before --fresh that this crawl has not found"
    if old and any(differ(meta.vars, saved) for saved in old.vars):
        return Inheritance(False, f"{note}, as they may be from other --var values")
    if meta.is_accepted:
        return Inheritance(are_removed=True)
    if old and set(old.starts) - set(meta.starts):
        return Inheritance(False, f"{note}, as they may be from other starts. accept removes them")
    before = (old and old.sizes.get(table)) or missing + now
    if meta.is_sound and not is_too_much(before - now, before, meta.max_loss):
        return Inheritance(are_removed=True)
    why = "that is over checks.max_loss" if meta.is_sound else "it may have missed them"
    return Inheritance(False, f"{note}, as {why}. accept removes them", is_held=True)
