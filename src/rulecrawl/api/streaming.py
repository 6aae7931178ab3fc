"""Gives a crawl's records while it runs. They wait in the store, so a slow reader costs nothing."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Any

from rulecrawl.engine import passes
from rulecrawl.engine.owner import Owner
from rulecrawl.model.mission import Mission
from rulecrawl.store.store import Store


async def streamed(
    owner: Owner, store: Store, inbox: deque[Mission]
) -> AsyncGenerator[dict[str, Any], None]:
    turns = deque(store.rows.turns_of_pass())
    with_files: list[int] = []
    news = asyncio.Event()

    def committed(new_turns: list[int]) -> None:
        turns.extend(new_turns)
        news.set()

    def start() -> asyncio.Task[None]:
        task = asyncio.create_task(owner.run())
        task.add_done_callback(lambda _: news.set())
        return task

    def unkeyed(rows: list[tuple[str, dict[str, Any]]]) -> list[dict[str, Any]]:
        return [row for table, row in rows if table not in store.meta.job.keys]

    owner.watch(committed)
    crawl = start()
    try:
        while turns or inbox or not crawl.done():
            if crawl.done() and inbox:
                # The reader added missions after the queue had run dry.
                crawl.result()
                crawl = start()
            if not turns:
                await news.wait()
                news.clear()
                continue
            rows, has_files = store.rows.of_turn(turn := turns.popleft())
            with_files += [turn] if has_files else []
            for row in [] if has_files else unkeyed(rows):
                yield row
    finally:
        if crawl.cancel():
            with suppress(asyncio.CancelledError):
                await crawl
    crawl.result()
    for turn in with_files:
        for row in unkeyed(store.rows.of_turn(turn)[0]):
            yield row
    for table in store.meta.job.keys:
        for record in store.records.values(table) if table in store.meta.folder.columns else ():
            yield record
    passes.close_pass(store)
