"""Shows a crawl's progress: live on a terminal, as plain lines elsewhere."""

import asyncio
import sys
import time
from collections import deque
from collections.abc import Callable

from rulecrawl.cli.summary import nodes
from rulecrawl.cli.terminal import counted, say
from rulecrawl.engine.owner import Progress

PLAIN_INTERVAL = 5.0
LIVE_INTERVAL = 0.2
RATE_WINDOW = 5.0


class Meter:
    """Turns a running crawl's counts into one line, with its recent rate."""

    def __init__(self) -> None:
        self._samples: deque[tuple[float, int]] = deque()

    def line(self, progress: Progress, now: float) -> str:
        samples = self._samples
        samples.append((now, progress.done))
        while len(samples) > 2 and now - samples[1][0] >= RATE_WINDOW:
            samples.popleft()
        then, done_then = samples[0]
        rate = (progress.done - done_then) / (now - then) if now > then else 0.0
        slowed = f" ({progress.paused_hosts} slowed)" if progress.paused_hosts else ""
        return (
            f"{counted(progress.done, 'page')}, {rate:,.1f}/s, {progress.queued:,} queued, "
            f"{counted(progress.hosts, 'host')}{slowed}, {counted(progress.rows, 'row')}, "
            f"{progress.failed:,} failed"
        ) + "".join(f"\n{line}" for line in nodes(progress.nodes))


async def show_progress(current: Callable[[], Progress | None]) -> None:
    """Runs until it is cancelled."""
    meter = Meter()
    if first := current():
        meter.line(first, time.monotonic())
    if not sys.stderr.isatty():
        while True:
            await asyncio.sleep(PLAIN_INTERVAL)
            if progress := current():
                say(meter.line(progress, time.monotonic()))

    await asyncio.sleep(LIVE_INTERVAL)
    from rich.console import Console, Group
    from rich.live import Live
    from rich.progress_bar import ProgressBar
    from rich.text import Text

    console = Console(stderr=True)
    with Live(console=console, auto_refresh=False, transient=True, redirect_stdout=False) as live:
        while True:
            if progress := current():
                bar = ProgressBar(progress.done + progress.queued, progress.done, width=60)
                line = Text(meter.line(progress, time.monotonic()))
                live.update(Group(line, bar), refresh=True)
            await asyncio.sleep(LIVE_INTERVAL)
