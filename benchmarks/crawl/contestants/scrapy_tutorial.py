"""Scrapy as its documentation teaches it: selectors, LinkExtractor, yielded items and a feed."""

import re

import scrapy
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.http import HtmlResponse
from scrapy.linkextractors import LinkExtractor

from benchmarks.crawl.contestants.assignment import Assignment, Reader, collapse

SETTINGS = {
    "LOG_LEVEL": "WARNING",
    # On in a new project's settings.
    "ROBOTSTXT_OBEY": True,
    # These two would listen on ports.
    "REMOTE_CONTROL_ENABLED": False,
    "TELNETCONSOLE_ENABLED": False,
}


def selector_reader(fields: dict[str, dict], links: str) -> Reader:
    """Gives no hrefs: LinkExtractor finds the links."""
    return lambda response: ({name: _value(response, field) for name, field in fields.items()}, [])


def _value(response: HtmlResponse, field: dict) -> list[str] | str | None:
    found = response.css(field["css"])
    if field.get("many"):
        return [collapse(text) for text in found.xpath("string()").getall()]
    if not found:
        return None
    if "attr" in field:
        return found.attrib.get(field["attr"])
    return collapse(found[0].xpath("string()").get())


class Spider(scrapy.Spider):
    name = "tutorial"
    job: Assignment
    links: LinkExtractor

    async def start(self):
        # A URL in `start_urls` skips the duplicate filter, and would be read twice.
        yield scrapy.Request(self.job.start)

    def parse(self, response):
        if isinstance(response, HtmlResponse):
            row, _ = self.job.read(response.url.partition("#")[0], response)
            yield row
            yield from response.follow_all(self.links.extract_links(response))


def link_extractor(job: Assignment) -> LinkExtractor:
    return LinkExtractor(allow=f"^{re.escape(job.site)}", deny=job.deny)


if __name__ == "__main__":
    job = Assignment(selector_reader)
    own = {
        "CONCURRENT_REQUESTS": job.connections,
        "CONCURRENT_REQUESTS_PER_DOMAIN": job.connections,
        "FEEDS": {job.output: {"format": "jsonlines", "encoding": "utf-8"}},
    }
    process = AsyncCrawlerProcess(SETTINGS | own)
    process.crawl(Spider, job=job, links=link_extractor(job))
    process.start()
