"""Runs a coroutine to its end, from a script or from a notebook."""

import asyncio
import sys
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


def run_to_end(main: Coroutine[Any, Any, T]) -> T:
    """Ctrl-C cancels it, and raises KeyboardInterrupt once it has cleaned up."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_in_thread(main)
    with asyncio.Runner(loop_factory=_loop_factory()) as runner:
        return runner.run(main)


def _run_in_thread(main: Coroutine[Any, Any, T]) -> T:
    """A notebook's own loop is already running, and cannot be entered again."""
    from concurrent.futures import ThreadPoolExecutor

    loop = _loop_factory()()
    task = loop.create_task(main)
    try:
        with ThreadPoolExecutor(1) as pool:
            try:
                return pool.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    finally:
        loop.close()


def _loop_factory() -> Callable[[], asyncio.AbstractEventLoop]:
    if sys.platform == "win32":
        return asyncio.new_event_loop
    import uvloop

    return uvloop.new_event_loop
