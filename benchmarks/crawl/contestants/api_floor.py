"""The least that a reader of a paged API can do: commit each page's rows, then export them."""

import sqlite3
import sys
from pathlib import Path

import aiohttp
import msgspec
import uvloop
from ada_url import join_url

from benchmarks.crawl.contestants.collector import collect_rarely

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS rows (key TEXT {unique}, row BLOB);
"""
INSERT = "INSERT INTO rows VALUES (?, ?)"
UPSERT = f"{INSERT} ON CONFLICT (key) DO UPDATE SET row = excluded.row WHERE row != excluded.row"


async def crawl(url: str | None, rules: dict, database: sqlite3.Connection) -> None:
    key, fields, encode = rules.get("key"), list(rules["fields"]), msgspec.json.encode
    database.executescript(SCHEMA.format(unique="UNIQUE" if key else ""))
    async with aiohttp.ClientSession() as session:
        while url:
            async with session.get(url) as response:
                page = msgspec.json.decode(await response.read())
            rows = [
                (item.get(key), encode({field: item[field] for field in fields}))
                for item in page[rules["each"]]
            ]
            with database:
                database.executemany(UPSERT if key else INSERT, rows)
            following = page[rules["paginate"]["next"]]
            url = following and join_url(url, following)


if __name__ == "__main__":
    collect_rarely()
    job_path, output_path = map(Path, sys.argv[1:])
    job = msgspec.json.decode(job_path.read_bytes())
    [rules] = job["pages"].values()
    database = sqlite3.connect(output_path.with_name("floor.sqlite"))
    uvloop.run(crawl(job["start"], rules, database))
    with output_path.open("wb") as output:
        output.writelines(row + b"\n" for (row,) in database.execute("SELECT row FROM rows"))
