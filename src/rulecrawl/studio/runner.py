"""This module runs one crawl in a process of its own, which outlives the tab and the studio.

It takes the job as the studio checked it, and the secrets, on standard input. In the environment a
secret called PYTHONPATH would be code, and the file could change after the check.
"""

import asyncio
import os
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
from filelock import FileLock

from rulecrawl.api.crawler import Crawler
from rulecrawl.cluster.loops import run_to_end
from rulecrawl.export.replacing import replacing
from rulecrawl.job.job import Job
from rulecrawl.model.errors import RulecrawlError

# In the crawl folder: held while the runner lives, what it reports, and the request to stop.
LOCK = "studio.lock"
PULSE = "studio.json"
PAUSE = "studio.pause"

TICK = 0.1
TICKS_A_POINT = 5
POINTS = 240


class RunOrder(msgspec.Struct):
    """This is what the studio sends the runner on standard input: the job, and how to run it."""

    path: str
    folder: str
    data: Any
    secrets: dict[str, str]
    mode: Literal["run", "retry", "accept"]


class RunProgress(msgspec.Struct):
    """This is what the runner reports to the studio, through a file in the crawl folder."""

    # Seconds since the run began, and pages done by then.
    points: list[tuple[float, int]] = []
    error: str | None = None


async def _crawl(order: RunOrder) -> None:
    folder, began = Path(order.folder), time.monotonic()
    job = Job(order.data, Path(order.path), environment=order.secrets)
    crawler = Crawler.of_job(job, folder)
    points: deque[tuple[float, int]] = deque(maxlen=POINTS)

    def beat(done: int | None, error: str | None = None) -> None:
        if done is not None:
            points.append((round(time.monotonic() - began, 2), done))
        with replacing(folder / PULSE) as file:
            file.write(msgspec.json.encode(RunProgress(list(points), error)))

    work = crawler.aaccept() if order.mode == "accept" else crawler.arun(mode=order.mode)
    crawl = asyncio.create_task(work)
    ticks = 0
    await asyncio.sleep(0)
    while not crawl.done() and not (folder / PAUSE).exists():
        if ticks % TICKS_A_POINT == 0 and (progress := crawler.progress()):
            beat(progress.done)
        ticks += 1
        await asyncio.wait([crawl], timeout=TICK)
    crawl.cancel()
    try:
        with suppress(asyncio.CancelledError):
            report = await crawl
            beat(report.done)
    except RulecrawlError as error:
        beat(None, job.secrets.mask(str(error)))


def main() -> None:
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=RunOrder)
    folder = Path(order.folder)
    folder.mkdir(mode=0o700, exist_ok=True)
    with FileLock(folder / LOCK, timeout=5):
        for name in (PAUSE, PULSE):
            (folder / name).unlink(missing_ok=True)
        # The studio waits for this line, and may be gone soon after.
        os.write(sys.stdout.fileno(), b"started\n")
        run_to_end(_crawl(order))


if __name__ == "__main__":
    main()
