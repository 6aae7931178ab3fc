"""What both scrapy-redis workers share. They find their Redis in REDIS_URL."""

import os
import warnings

from scrapy.core.engine import ExecutionEngine
from scrapy.crawler import AsyncCrawlerProcess
from scrapy.exceptions import ScrapyDeprecationWarning
from scrapy_redis.spiders import RedisSpider


class Node(RedisSpider):
    name = "shop"

    def spider_idle(self):
        # The clock starts once every worker has said this.
        self.server.sadd("ready", os.getpid())
        super().spider_idle()


def work(spider: type[Node], settings: dict, connections: int, **attributes: object) -> None:
    # An idle worker would look at Redis only every 5 seconds, and that wait is not crawling.
    ExecutionEngine._SLOT_HEARTBEAT_INTERVAL = 0.02
    # scrapy-redis makes calls that Scrapy has deprecated, and logging them takes time.
    warnings.simplefilter("ignore", ScrapyDeprecationWarning)
    shared = {
        "LOG_LEVEL": "ERROR",
        "REDIS_URL": os.environ["REDIS_URL"],
        "SCHEDULER": "scrapy_redis.scheduler.Scheduler",
        "DUPEFILTER_CLASS": "scrapy_redis.dupefilter.RFPDupeFilter",
        "CONCURRENT_REQUESTS": connections,
        "CONCURRENT_REQUESTS_PER_DOMAIN": connections,
    }
    process = AsyncCrawlerProcess(settings | shared)
    process.crawl(spider, **attributes)
    process.start()
