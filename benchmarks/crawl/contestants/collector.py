"""The garbage collector's settings for the floor and every tuned peer."""

import gc


def collect_rarely() -> None:
    """By default it keeps walking the imported modules and the queue: up to a sixth of a crawl."""
    gc.freeze()
    gc.set_threshold(50_000)
