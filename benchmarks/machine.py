"""The hardware that the figures come from."""

import os
import platform
import re
from pathlib import Path


def two_cpus() -> tuple[int, int]:
    """One CPU for the program measured and one for the server."""
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise SystemExit("The benchmarks need two CPUs: one for the crawler and one for nginx.")
    return cpus[1], cpus[0]


def describe() -> str:
    model = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} CPUs, "
        f"{memory / 2**30:.0f} GiB, {platform.system()} {platform.release()}, "
        f"Python {platform.python_version()}"
    )
