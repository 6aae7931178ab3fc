"""How often each field has a value."""

import msgspec

from rulecrawl.store.stats import Stat


class Fill(msgspec.Struct, frozen=True):
    """How many of a table's rows have a value in one field."""

    page: str
    table: str
    field: str
    filled: int
    rows: int
    # A page on which it was empty.
    url: str = ""


def fills(stats: list[Stat], fields: dict[str, dict[str, list[str]]]) -> list[Fill]:
    empty = {(t.page, t.table, t.rule): t for t in stats if t.kind == "empty"}
    found = []
    for rows in (stat for stat in stats if stat.kind == "rows"):
        for field in fields.get(rows.page, {}).get(rows.table, []):
            gap = empty.get((rows.page, rows.table, field))
            filled, url = (rows.total - gap.total, gap.url) if gap else (rows.total, "")
            found.append(Fill(rows.page, rows.table, field, filled, rows.total, url))
    return found
