"""The table that most parts of the wide suite print."""

from benchmarks.measure import Measurement
from benchmarks.table import print_table


def print_against_first(title: str, runs: dict[str, Measurement]) -> None:
    first = next(iter(runs.values()))
    rows = [
        [
            who,
            f"{run.seconds:.3f}",
            f"{run.cpu_seconds:.3f}",
            f"{run.megabytes:.0f}",
            f"{run.seconds / first.seconds:.2f}x",
        ]
        for who, run in runs.items()
    ]
    print_table(title, ["", "Seconds", "CPU seconds", "Peak RSS in MB", "Time / first row's"], rows)
