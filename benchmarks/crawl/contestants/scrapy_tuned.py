"""Scrapy at its fastest: no reactor, no middleware, and the streaming parser that it installs."""

import json
from typing import TextIO

import frostwork
import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse

from benchmarks.crawl.contestants.assignment import Assignment, Reader, collapse
from benchmarks.crawl.contestants.collector import collect_rarely
from benchmarks.crawl.contestants.new_links import NewLinks

SETTINGS = {
    # Without a reactor, Scrapy downloads with aiohttp.
    "TWISTED_REACTOR_ENABLED": False,
    "ASYNCIO_EVENT_LOOP": "uvloop.Loop",
    "DOWNLOADER_MIDDLEWARES_BASE": {},
    "SPIDER_MIDDLEWARES_BASE": {},
    "EXTENSIONS_BASE": {},
    "DOWNLOAD_HANDLERS": dict.fromkeys(["data", "file", "ftp", "ftps", "s3"]),
    "DUPEFILTER_CLASS": "scrapy.dupefilters.BaseDupeFilter",
    # The default queue balances hosts, and there is only one.
    "SCHEDULER_PRIORITY_QUEUE": "scrapy.pqueues.ScrapyPriorityQueue",
    "STATS_CLASS": "scrapy.statscollectors.DummyStatsCollector",
    "RESPONSE_MAX_ACTIVE_SIZE": 0,
    "WARN_ON_GENERATOR_RETURN_VALUE": False,
    "LOG_LEVEL": "WARNING",
}


def frostwork_reader(fields: dict[str, dict], links: str) -> Reader:
    page = frostwork.Page().field_all("hrefs", f"{links}::attr(href)")
    texts = {}
    for name, field in fields.items():
        if "attr" in field:
            page.field(name, f"{field['css']}::attr({field['attr']})")
        else:
            # A group keeps each element's text nodes apart from the next element's.
            page.many(name, field["css"], {"text": ("::text", "join", "")})
            texts[name] = field.get("many")

    def read(body: bytes) -> tuple[dict, list[str]]:
        row = page.extract(body, "utf-8").to_dict()
        for name, many in texts.items():
            found = row[name]
            if many:
                row[name] = [collapse(each["text"]) for each in found]
            else:
                row[name] = collapse(found[0]["text"]) if found else None
        return row, row.pop("hrefs")

    return read


class Spider(scrapy.Spider):
    name = "tuned"
    job: Assignment
    links: NewLinks
    output: TextIO

    async def start(self):
        yield bare_request(self.job.start)

    def parse(self, response):
        if response.status != 200 or not isinstance(response, HtmlResponse):
            return []
        row, hrefs = self.job.read(response.url, response.body)
        # A yielded item would pass through the pipeline and its signals.
        self.output.write(json.dumps(row) + "\n")
        return [bare_request(url) for url in self.links.on(response.url, hrefs)]


def bare_request(url: str) -> scrapy.Request:
    return scrapy.Request(url, dont_filter=True, meta={"verbatim_url": True})


if __name__ == "__main__":
    collect_rarely()
    job = Assignment(frostwork_reader)
    limits = ["CONCURRENT_REQUESTS", "CONCURRENT_REQUESTS_PER_DOMAIN"]
    process = AsyncCrawlerProcess(SETTINGS | dict.fromkeys(limits, job.connections))
    with open(job.output, "w", encoding="utf-8") as output:
        process.crawl(Spider, job=job, links=NewLinks(job), output=output)
        process.start()
