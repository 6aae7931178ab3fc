"""Checks that contestants did the same work."""

import json
from collections import Counter
from pathlib import Path


def read_rows(folder: Path) -> Counter[str]:
    """A crawl's rows in a form that ignores order, but not repeats."""
    rows: Counter[str] = Counter()
    # rulecrawl writes a file for each table.
    for file in folder.glob("out*.jsonl"):
        with file.open(encoding="utf-8") as lines:
            rows.update(json.dumps(json.loads(line), sort_keys=True) for line in lines)
    return rows


class SameRows:
    """Stops the suite unless every run gives the first run's rows, `count` of them if known."""

    def __init__(self, count: int | None) -> None:
        self._count = count
        self.rows: Counter[str] = Counter()

    def check(self, who: str, rows: Counter[str]) -> None:
        self.rows = self.rows or rows
        if different := difference(self.rows, rows):
            raise SystemExit(f"{who}: the rows differ from the first run's.\n{different}")
        if not rows or self._count not in (None, rows.total()):
            raise SystemExit(f"{who}: {rows.total():,} rows are not what the site holds.")


def difference(expected: Counter[str], got: Counter[str]) -> str:
    """What is missing and what is extra, with examples. Empty if the rows are the same."""
    lines = []
    for kind, rows in [("missing", expected - got), ("extra", got - expected)]:
        if rows:
            lines += [f"{rows.total():,} {kind}, such as:", *(f"  {r}" for r in sorted(rows)[:3])]
    return "\n".join(lines)
