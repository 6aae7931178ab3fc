"""The commands for a crawl that is running elsewhere: worker and add."""

import asyncio
import os
import sys
from argparse import Namespace
from pathlib import Path

from rulecrawl.api.crawler import Crawler
from rulecrawl.cli.process import prepare_for_crawling
from rulecrawl.cli.terminal import counted, say
from rulecrawl.cluster.loops import run_to_end
from rulecrawl.export.exporter import require_extra
from rulecrawl.job.job import Job
from rulecrawl.model.errors import UsageError
from rulecrawl.model.mission import Mission
from rulecrawl.worker.hooks import Hooks


def worker(options: Namespace) -> int:
    require_extra("Redis", "redis", "redis")
    from rulecrawl.cluster.daemon import WorkerDaemon

    if unset := [name.partition("=")[0] for name in options.env if name not in os.environ]:
        raise UsageError(f"--env names an environment variable, and {unset[0]} is not set")

    def load_hooks(job: Job) -> Hooks:
        crawler = Crawler.of_job(job)
        if options.handlers:
            crawler.load_handlers(Path(options.handlers))
        return crawler.hooks

    if options.handlers and not Path(options.handlers).is_file():
        raise UsageError(f"--handlers: there is no file {options.handlers}")
    environment = {name: os.environ[name] for name in options.env}
    daemon = WorkerDaemon(options.redis, options.role, environment, load_hooks, say)

    async def work() -> None:
        prepare_for_crawling()
        await daemon.run()

    try:
        run_to_end(work())
    except (KeyboardInterrupt, asyncio.CancelledError):
        say("Stopped. Its missions go to the other workers.")
    return 0


def add(options: Namespace) -> int:
    given = [url for url in options.urls if url != "-"]
    if "-" in options.urls:
        given += sys.stdin.buffer.read().decode("utf-8-sig", "surrogateescape").split()
    if not given and not options.last:
        raise UsageError("give at least one URL, or --last")
    crawler = Crawler.from_file(options.job, dir=options.dir, vars=dict(options.var))
    crawler.submit(*(Mission(url, page=options.page) for url in given), last=options.last)
    say(f"Added {counted(len(given), 'mission')}, for the running crawl or else the next")
    return 0
