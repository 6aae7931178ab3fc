"""Timed crawls, each in a folder of its own."""

import json
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

import yaml

from benchmarks.crawl.rows import SameRows, read_rows
from benchmarks.measure import Measurement, measure

# Crawls the job in a folder, and leaves the rows there.
Command = Callable[[Path], Sequence[str | Path]]
# A named tuple that starts with `seconds`.
Timed = TypeVar("Timed")


@contextmanager
def job_folder(job: dict) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        text = json.dumps(job)
        (folder / "job.json").write_text(text)
        # By way of JSON, so that a list used twice does not become a YAML alias.
        (folder / "job.yaml").write_text(yaml.safe_dump(json.loads(text), sort_keys=False))
        yield folder


def crawl(command: Command, job: dict, *cpus: int) -> tuple[Measurement, Counter[str]]:
    with job_folder(job) as folder:
        return measure(command(folder), *cpus), read_rows(folder)


def race(
    trials: Mapping[str, Callable[[], tuple[Timed, Counter[str]]]], repeat: int, same: SameRows
) -> dict[str, Timed]:
    """Each one's median run. Taking turns spreads any drift in the machine's speed over all."""
    runs: dict[str, list[Timed]] = {title: [] for title in trials}
    for title in [*trials] * repeat:
        measurement, rows = trials[title]()
        print(f"{title}: {measurement.seconds:.2f} s, {rows.total():,} rows", file=sys.stderr)
        same.check(title, rows)
        runs[title].append(measurement)
    return {title: sorted(each)[repeat // 2] for title, each in runs.items()}
