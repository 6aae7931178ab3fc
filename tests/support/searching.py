"""Crawls of given records, and texts to search them with."""

import json
from random import Random

from rulecrawl.job.job import Job
from rulecrawl.search.embedded.index import Index
from tests.support.site import Reply

TALKS = [
    {
        "id": 1,
        "title": "分布式爬虫框架",
        "speaker": "王小明",
        "tags": ["爬虫", "Python"],
        "text": "用Python写爬虫，两天上线。",
        "price": 10.5,
        "date": "2024-05-01",
    },
    {
        "id": 2,
        "title": "Running Crawlers at Scale",
        "speaker": "Ada Lovelace",
        "tags": ["python", "scale"],
        "text": "A <b>polite</b> crawler runs & waits.",
        "price": 20,
        "date": "2024-05-31",
    },
    {
        "id": 3,
        "title": "天气预报",
        "speaker": "李雷",
        "tags": ["分布", "式样"],
        "text": "ＰＹＴＨＯＮ 与 爬虫",
        "price": 100,
        "date": "2025-01-02",
    },
    {"id": 4, "title": "東京タワーへ行く", "speaker": "김민수", "text": "한국어 검색엔진을 만들다"},
    {"id": 5, "title": "产品和服务", "text": "化妆和服装"},
    {"id": 6, "title": "京都旅行的一些见闻", "text": "我们在京都的街上看到很多人穿着和服拍照留念"},
]
SETTINGS = {
    "fields": {"title": 5, "speaker": 2, "tags": 3, "text": 1},
    "suggest": {"tags": 10, "title": 5, "speaker": 2},
}
# Each query, with the ids of the talks that it finds on every engine.
FOUND = {
    "爬虫": {1, 3},
    "虫": {1, 3},
    '"式爬虫框"': {1},
    "分布式 天气": set(),
    "分布式": {1},
    "虫两": set(),
    '"虫两"': set(),
    "爬虫，框架？": {1},
    '"python写爬虫"': {1},
    '"python爬虫"': set(),
    "Ｐython": {1, 2, 3},
    "run crawler": {2},
    '"crawler running"': {2},
    '"scale crawlers"': set(),
    '"python scale"': set(),
    "タワー": {4},
    "ﾀﾜｰ": {4},
    "ワ": {4},
    "색엔": {4},
    "민": {4},
    "title:爬虫": {1},
    "title：爬虫": {1},
    "title:“分布式爬虫”": {1},
    "爬虫 -天气": {1},
    "爬虫 -title:爬虫": {3},
    "-python": {4, 5, 6},
    "天气 OR scale": {2, 3},
    "python 天气 OR 框架": {1, 3},
    "python AND scale": {2},
    "id:2": {2},
    "tags:=python": {1, 2},
    "title:=天气": set(),
    'speaker="ada lovelace"': {2},
    "price:10.50": {1},
    "price:20.0": {2},
    "price:>20": {3},
    "price>=20": {2, 3},
    "price:<20": {1},
    "price:10..20": {1, 2},
    "price:..15": {1},
    "price:[20 TO *]": {2, 3},
    "price:{10.5 TO 100}": {2},
    "python -price:>15": {1},
    "date:2024-05-01": {1},
    "date:2024-05..2024-05": {1, 2},
    "date:>2024": {3},
    "date:<2024-05-31": {1},
    "date:<=2024-05-31 爬虫": {1},
    'speaker:>="ada l" speaker:<b': {2},
    "ada:lovelace": {2},
    "": set(),
    "?!": set(),
}
COMPLETED = {
    "py": [("python", 10)],
    "爬": [("爬虫", 10), ("分布式爬虫框架", 5)],
    "框架": [("分布式爬虫框架", 5)],
    "SCA": [("scale", 10), ("running crawlers at scale", 5)],
    "crawlers a": [("running crawlers at scale", 5)],
    "love": [("ada lovelace", 2)],
    "ace": [],
    "": [],
}
_SYNTAX = [
    *"\"“”'\\:：-－<>=[]{}()*?^~+/.,，。 \t\n\0\x01\x02\u200d\ud800😀爬虫ßﬁİa1",
    *["title:", "price:", "date:", "id=", "tags:>", "..", " TO ", " OR ", " AND ", "1e99", "nan"],
    *["price:[", "date:<", "2024-05", "python", "9" * 400, "*]"],
]


class Shelf:
    """A job that reads its records from a JSON API."""

    def __init__(self, project, serve):
        self.project = project
        self.folder = project.folder / "job.crawl"
        self._body = b""
        self._site = serve({"/": lambda _: Reply(self._body, type="application/json")})

    def fill(self, records=TALKS, search=SETTINGS, **rules):
        """Crawl these records, in place of any earlier ones, and give an index of them."""
        self._body = json.dumps({"talks": records}).encode()
        fields = {name: name for record in records for name in record}
        if "date" in fields:
            fields["date"] = {"json": "date", "type": "date"}
        page = {"format": "json", "each": "talks", "key": "id", "fields": fields | rules}
        keys = {"search": {"talks": search}} if search else {}
        self.project.crawl(self._site.url, {"talks": page}, **keys)
        return self.index()

    def index(self):
        return Index(self.folder, Job.load(self.project.job).spec.search)


def ids(hits):
    return [hit.record["id"] for hit in hits]


def odd_queries(count):
    random = Random(5)
    return ["".join(random.choices(_SYNTAX, k=random.randint(1, 7))) for _ in range(count)]
