"""Sets up a process that is about to crawl."""

import asyncio
import signal
import sys
from contextlib import suppress


def prepare_for_crawling() -> None:
    """Call this from the main task, which SIGTERM then cancels as Ctrl-C does."""
    if sys.platform == "win32":
        return
    import resource

    if main := asyncio.current_task():
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, main.cancel)
    # A wide crawl keeps connections to many hosts open, and the usual limit is 256 or 1024.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = 65_536 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
