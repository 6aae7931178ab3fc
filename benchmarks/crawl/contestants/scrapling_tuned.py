"""Scrapling at its fastest: no browser disguise, no logging, and its tree read directly."""

import logging
from typing import BinaryIO

import orjson
from curl_cffi.requests import AsyncSession
from scrapling.fetchers import FetcherSession
from scrapling.spiders import Request, Spider

from benchmarks.crawl.contestants.assignment import Assignment
from benchmarks.crawl.contestants.collector import collect_rarely
from benchmarks.crawl.contestants.lxml_reader import lxml_reader
from benchmarks.crawl.contestants.new_links import NewLinks


class TunedSpider(Spider):
    name = "tuned"
    logging_level = logging.WARNING

    def __init__(self, job: Assignment, output: BinaryIO) -> None:
        self.job, self.output, self.links = job, output, NewLinks(job)
        self.start_urls = [job.start]
        self.concurrent_requests = job.connections
        self.session = FetcherSession(impersonate=None, stealthy_headers=False)
        super().__init__()

    def configure_sessions(self, manager) -> None:
        manager.add("default", self.session)

    async def on_start(self, resuming: bool = False) -> None:
        # Scrapling has no setting for curl's pool, which holds 10 connections.
        client = self.session._client
        await client._async_curl_session.close()
        client._async_curl_session = AsyncSession(
            max_clients=self.job.connections, discard_cookies=True
        )

    async def parse(self, response):
        if response.status != 200 or "html" not in response.headers["content-type"]:
            return
        row, hrefs = self.job.read(response.url, response._root)
        # A yielded item is pretty-printed for the log, whatever the log's level.
        self.output.write(orjson.dumps(row) + b"\n")
        for url in self.links.on(response.url, hrefs):
            request = Request(url, dont_filter=True)
            # The scheduler would work out a fingerprint even for a request that it cannot drop.
            request._fp = url.encode()
            yield request


if __name__ == "__main__":
    collect_rarely()
    job = Assignment(lxml_reader)
    with open(job.output, "wb") as output:
        TunedSpider(job, output).start(use_uvloop=True)
