"""A scrapy-redis worker at its fastest: tuned Scrapy, and about one call to Redis a page.

The queue, the seen set and the rows stay in Redis, as they must when workers share no disk.
"""

import json
from functools import cached_property

from scrapy import Request
from scrapy.http import HtmlResponse
from scrapy_redis.queue import FifoQueue

from benchmarks.crawl.contestants.assignment import Assignment
from benchmarks.crawl.contestants.collector import collect_rarely
from benchmarks.crawl.contestants.new_links import NewLinks
from benchmarks.crawl.contestants.redis_node import Node, work
from benchmarks.crawl.contestants.scrapy_tuned import SETTINGS, bare_request, frostwork_reader

# The scheduler would make a call for each link, and another for each new one.
COMMIT = """
redis.call("RPUSH", "shop:items", ARGV[1])
for index = 2, #ARGV do
    if redis.call("SADD", "shop:seen", ARGV[index]) == 1 then
        redis.call("LPUSH", "shop:requests", ARGV[index])
    end
end
"""
BATCH = 32


class UrlQueue(FifoQueue):
    """Holds URLs instead of pickled requests, and takes them in batches."""

    def __init__(self, **settings) -> None:
        super().__init__(**settings)
        self._taken: list[bytes] = []

    def __len__(self) -> int:
        return len(self._taken) or super().__len__()

    def push(self, request: Request) -> None:
        self.server.lpush(self.key, request.url)

    def pop(self, timeout: int = 0) -> Request | None:
        self._taken = self._taken or self.server.rpop(self.key, BATCH) or []
        return bare_request(self._taken.pop().decode()) if self._taken else None


class Spider(Node):
    job: Assignment
    links: NewLinks

    @cached_property
    def commit(self):
        return self.server.register_script(COMMIT)

    def make_request_from_data(self, data: bytes) -> Request:
        return bare_request(json.loads(data)["url"])

    def parse(self, response) -> None:
        if response.status == 200 and isinstance(response, HtmlResponse):
            row, hrefs = self.job.read(response.url, response.body)
            self.commit(args=[json.dumps(row), *self.links.on(response.url, hrefs)])


if __name__ == "__main__":
    collect_rarely()
    job = Assignment(frostwork_reader)
    settings = SETTINGS | {"SCHEDULER_QUEUE_CLASS": UrlQueue}
    work(Spider, settings, job.connections, job=job, links=NewLinks(job))
