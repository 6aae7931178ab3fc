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


def difference(expected: Counter[str], got: Counter[str]) -> str:
    """What is missing and what is extra, with examples. Empty if the rows are the same."""
    lines = []
    for kind, rows in [("missing", expected - got), ("extra", got - expected)]:
        if rows:
            lines += [f"{rows.total():,} {kind}, such as:", *(f"  {r}" for r in sorted(rows)[:3])]
    return "\n".join(lines)
