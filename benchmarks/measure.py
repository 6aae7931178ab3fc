"""The wall time, CPU time and peak memory of a whole process."""

import shlex
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.environments import ROOT

STOPWATCH = [sys.executable, "-I", "-S", Path(__file__).with_name("stopwatch.py")]


class Measurement(NamedTuple):
    seconds: float
    megabytes: float
    cpu_seconds: float


def measure(command: Sequence[str | Path], *cpus: int) -> Measurement:
    # A file, because reading a pipe would wake this process for every line logged.
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        result = subprocess.run(
            [*STOPWATCH, ",".join(map(str, cpus)), *command],
            cwd=ROOT,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            check=False,
        )
        if result.returncode:
            log.seek(0)
            raise SystemExit(
                f"{shlex.join(map(str, command))} ended with status {result.returncode}:\n"
                + "".join(log.readlines()[-30:])
            )
    seconds, cpu_seconds, kibibytes = result.stdout.split()
    return Measurement(float(seconds), int(kibibytes) * 1024 / 1e6, float(cpu_seconds))
