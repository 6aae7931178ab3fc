"""A scrapy-redis worker as its documentation sets one up: scheduler, filter and item pipeline."""

import json

import scrapy

from benchmarks.crawl.contestants import scrapy_tutorial as tutorial
from benchmarks.crawl.contestants.assignment import Assignment
from benchmarks.crawl.contestants.redis_node import Node, work


class Spider(Node):
    parse = tutorial.Spider.parse

    def make_request_from_data(self, data: bytes) -> scrapy.Request:
        # The usual request skips the duplicate filter, and its page would be read twice.
        return scrapy.Request(json.loads(data)["url"])


if __name__ == "__main__":
    job = Assignment(tutorial.selector_reader)
    settings = tutorial.SETTINGS | {"ITEM_PIPELINES": {"scrapy_redis.pipelines.RedisPipeline": 300}}
    work(Spider, settings, job.connections, job=job, links=tutorial.link_extractor(job))
