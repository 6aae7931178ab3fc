"""A big crawl folder for the export and search benchmarks: one table of talks, in Chinese.

The words, and how often each is used, are those of the Chinese Debian Reference that
scripts/fetch-doc-sites unpacks. The folder is filled by a real crawl of a generated JSON API.
"""

import hashlib
import re
import threading
from array import array
from collections import Counter
from datetime import date, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

import msgspec
import rjieba

from benchmarks.environments import ROOT
from rulecrawl import Crawler
from tests.support.nginx import DEBIAN_REFERENCE

TABLE = "talks"
PAGE_SIZE = 1000
JOB = """\
start: {url: "SITE/{page}", for: {page: 0..LAST}}
archive: false
fetch: {delay: 0, robots: false, per_host: 1}
pages:
  talks:
    format: json
    each: talks
    key: id
    fields:
      id: id
      title: title
      speaker: speaker
      tags: {json: "$.tags[*]", many: true}
      text: text
      views: views
      rating: rating
      date: {json: date, type: date}
search:
  talks:
    fields: {title: 5, speaker: 2, tags: 3, text: 1}
    suggest: {title: 5, tags: 3, speaker: 2}
"""
_SURNAMES = "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡"
_GIVEN = "伟芳娜敏静丽强磊军洋勇艳杰娟涛明超秀霞平刚桂英华玉萍红玲辉鹏飞宇浩凯晨欣怡婷雪梅"


def folder_for(count: int) -> Path:
    """Where the benchmarks keep the crawl of that size."""
    return ROOT / f".cache/records/{count}"


def build(folder: Path, count: int) -> Path:
    """Make `folder` a crawl folder of `count` talks, unless it is one. Gives its job file."""
    job = folder / f"{TABLE}.yaml"
    sources = [Path(__file__), *sorted(ROOT.glob("src/rulecrawl/store/sql/*.sql"))]
    digest = hashlib.sha256(b"".join(map(Path.read_bytes, sources))).hexdigest()
    # Written last, so an interrupted crawl is never taken for a whole one.
    stamp, wanted = folder / "built", f"{count} {digest}"
    if stamp.exists() and stamp.read_text() == wanted:
        return job
    stamp.unlink(missing_ok=True)
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary()

    class Api(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = msgspec.json.encode({TABLE: talks(int(self.path[1:]), count)})
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Api) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        text = JOB.replace("SITE", f"http://127.0.0.1:{server.server_port}")
        job.write_text(text.replace("LAST", str((count - 1) // PAGE_SIZE)), "utf-8")
        try:
            report = Crawler.from_file(job, dir=folder).run(fresh=True)
        finally:
            server.shutdown()
    if report.tables != {TABLE: count}:
        raise SystemExit(f"The crawl should have given {count:,} talks, and gave {report.tables}.")
    stamp.write_text(wanted)
    return job


def talks(page: int, count: int) -> list[dict]:
    """One page of the API. It is the same every time."""
    random, slots = Random(page), _slots()
    topics = [word for word in vocabulary() if len(word) > 1][:2000]

    def words(length: int) -> str:
        return "".join([slots[slot] for slot in array("H", random.randbytes(2 * length))])

    return [
        {
            "id": number + 1,
            "title": words(random.randint(4, 8)),
            "speaker": random.choice(_SURNAMES) + "".join(random.choices(_GIVEN, k=2)),
            "tags": random.sample(topics, random.randint(1, 3)),
            "text": "".join(f"{words(9)}，{words(11)}。" for _ in range(random.randint(1, 4))),
            "views": int(random.paretovariate(1.2) * 100),
            "rating": random.randint(10, 50) / 10 if random.random() < 0.9 else None,
            "date": str(date(2015, 1, 1) + timedelta(random.randrange(4000))),
        }
        for number in range(page * PAGE_SIZE, min(count, (page + 1) * PAGE_SIZE))
    ]


@cache
def vocabulary() -> dict[str, int]:
    """Each word with its number of uses, the commonest first."""
    pages = sorted(DEBIAN_REFERENCE.glob("*.zh-cn.html"))
    if not pages:
        raise SystemExit("The words come from a site that is not here: run scripts/fetch-doc-sites")
    runs = (run for page in pages for run in re.findall("[一-鿿]+", page.read_text("utf-8")))
    return dict(Counter(word for run in runs for word in rjieba.cut(run)).most_common())


@cache
def _slots() -> list[str]:
    """Two random bytes pick a word, as often as real text uses it."""
    words = vocabulary()
    return [*words, *Random(0).choices(list(words), list(words.values()), k=2**16 - len(words))]
