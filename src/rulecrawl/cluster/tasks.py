"""Runs a transport's loops side by side."""

import asyncio
from collections.abc import Coroutine
from typing import Any


async def until_one_ends(*loops: Coroutine[Any, Any, None]) -> None:
    """Unlike a task group, this raises the first error as it is."""
    tasks = [asyncio.create_task(loop) for loop in loops]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        done.pop().result()
    finally:
        # A cancellation that lands just as a reply arrives can be swallowed.
        while pending := [task for task in tasks if task.cancel()]:
            await asyncio.wait(pending, timeout=0.1)
        for task in tasks:
            task.cancelled() or task.exception()
