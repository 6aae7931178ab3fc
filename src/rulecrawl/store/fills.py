"""How often each field has a value, and whether that has collapsed since an earlier pass."""

from collections.abc import Collection

import msgspec

from rulecrawl.store.tallies import Tally

# With fewer rows, a fill rate says too little to override what the site now shows.
ENOUGH_ROWS = 5
USUALLY_FILLED = 0.5
COLLAPSED_SHARE = 0.2


class Fill(msgspec.Struct, frozen=True):
    page: str
    table: str
    field: str
    filled: int
    rows: int
    # A page on which it was empty.
    url: str = ""

    @property
    def rate(self) -> float:
        return self.filled / self.rows if self.rows else 0.0


class Collapse(msgspec.Struct, frozen=True):
    before: Fill
    now: Fill


def fills(tallies: list[Tally], fields: dict[str, dict[str, list[str]]]) -> list[Fill]:
    empty = {(t.page, t.table, t.rule): t for t in tallies if t.kind == "empty"}
    found = []
    for rows in (tally for tally in tallies if tally.kind == "rows"):
        for field in fields.get(rows.page, {}).get(rows.table, []):
            gap = empty.get((rows.page, rows.table, field))
            filled, url = (rows.total - gap.total, gap.url) if gap else (rows.total, "")
            found.append(Fill(rows.page, rows.table, field, filled, rows.total, url))
    return found


def collapses(baseline: list[Fill], now: list[Fill], due: Collection[str]) -> list[Collapse]:
    """`due` names the page types that should have given rows in this pass."""
    current = {(fill.page, fill.table, fill.field): fill for fill in now}
    found: dict[tuple[str, str, str], Collapse] = {}
    for before in baseline:
        if before.rows < ENOUGH_ROWS or before.rate < USUALLY_FILLED:
            continue
        fill = current.get(key := (before.page, before.table, before.field))
        if fill is None and before.page in due:
            found.setdefault((*key[:2], ""), Collapse(before, Fill(*key, 0, 0)))
        elif fill and fill.rows >= ENOUGH_ROWS and fill.rate <= before.rate * COLLAPSED_SHARE:
            found[key] = Collapse(before, fill)
    return list(found.values())
