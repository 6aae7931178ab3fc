"""Crawlee at its fastest: storage in memory, fixed concurrency, and parsing in the handler.

ParselCrawler would hand each page to a thread, which gains nothing on one CPU.
"""

import json
from typing import TextIO

import uvloop
from crawlee import ConcurrencySettings, Request
from crawlee.crawlers import HttpCrawler, HttpCrawlingContext
from crawlee.http_clients import ImpitHttpClient
from crawlee.storage_clients import MemoryStorageClient
from lxml import etree

from benchmarks.crawl.contestants.assignment import Assignment
from benchmarks.crawl.contestants.collector import collect_rarely
from benchmarks.crawl.contestants.lxml_reader import lxml_reader
from benchmarks.crawl.contestants.new_links import NewLinks


async def crawl(job: Assignment, output: TextIO) -> None:
    links = NewLinks(job)
    parser = etree.HTMLParser(encoding="utf-8", collect_ids=False)
    crawler = HttpCrawler(
        http_client=ImpitHttpClient(browser=None, persist_cookies_per_session=False),
        storage_client=MemoryStorageClient(),
        # With a lower minimum, the pool would see a busy CPU and hold back.
        concurrency_settings=ConcurrencySettings(
            min_concurrency=job.connections,
            desired_concurrency=job.connections,
            max_concurrency=job.connections,
        ),
        use_session_pool=False,
        retry_on_blocked=False,
        ignore_http_error_status_codes=[404],
        configure_logging=False,
    )
    queue = await crawler.get_request_manager()

    @crawler.router.default_handler
    async def handle(context: HttpCrawlingContext) -> None:
        url, response = context.request.url, context.http_response
        if response.status_code != 200 or "html" not in response.headers["content-type"]:
            return
        row, hrefs = job.read(url, etree.fromstring(await response.read(), parser))
        output.write(json.dumps(row) + "\n")
        # Straight to the queue, since the context would filter the links again. One batch,
        # since the queue waits a second between them.
        if found := [Request.from_url(link, unique_key=link) for link in links.on(url, hrefs)]:
            await queue.add_requests(found, batch_size=len(found))

    await crawler.run([job.start])


if __name__ == "__main__":
    collect_rarely()
    job = Assignment(lxml_reader)
    with open(job.output, "w", encoding="utf-8") as output:
        uvloop.run(crawl(job, output))
