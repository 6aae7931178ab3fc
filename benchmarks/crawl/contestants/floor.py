"""The least that a crawler which commits its work can do: no robots.txt, retries or guards."""

import asyncio
import sqlite3
import ssl
import time
from pathlib import Path

import aiohttp
import msgspec
import turbohtml
import uvloop
from ada_url import join_url
from yarl import URL

from benchmarks.crawl.contestants.assignment import Assignment, Reader, collapse
from benchmarks.crawl.contestants.collector import collect_rarely
from benchmarks.crawl.contestants.new_links import NewLinks

COMMIT_SECONDS = 0.1


def turbohtml_reader(fields: dict[str, dict], links: str) -> Reader:
    columns = [(name, _column(field)) for name, field in fields.items()]

    def read(body: bytes) -> tuple[dict, list[str]]:
        document = turbohtml.parse(body, encoding="utf-8", positions=False)
        row = {name: column(document) for name, column in columns}
        return row, [link.attr("href") for link in document.select(links)]

    return read


def _column(field: dict):
    css, attr = field["css"], field.get("attr")
    value = (lambda found: found.attr(attr)) if attr else (lambda found: collapse(found.text))
    if field.get("many"):
        return lambda document: [value(found) for found in document.select(css)]
    return lambda document: None if (found := document.select_one(css)) is None else value(found)


class Store:
    """Commits pages in batches, each with the URLs that it added to the queue."""

    def __init__(self, path: Path) -> None:
        self._database = sqlite3.connect(path)
        self._database.executescript("""
            PRAGMA journal_mode = WAL;
            PRAGMA synchronous = NORMAL;
            CREATE TABLE found (url TEXT);
            CREATE TABLE done (url TEXT, row BLOB);
        """)
        self._found: list[str] = []
        self._done: list[tuple[str, bytes | None]] = []
        self._due = time.monotonic() + COMMIT_SECONDS

    def add(self, url: str, row: bytes | None, found: list[str]) -> None:
        self._done.append((url, row))
        self._found += found
        if time.monotonic() >= self._due:
            self.commit()

    def commit(self) -> None:
        with self._database:
            self._database.executemany("INSERT INTO found VALUES (?)", zip(self._found))
            self._database.executemany("INSERT INTO done VALUES (?, ?)", self._done)
        self._found, self._done = [], []
        self._due = time.monotonic() + COMMIT_SECONDS

    def export(self, path: str) -> None:
        rows = self._database.execute("SELECT row FROM done WHERE row IS NOT NULL")
        with open(path, "wb") as output:
            output.writelines(row + b"\n" for (row,) in rows)


async def crawl(job: Assignment, store: Store) -> None:
    links = NewLinks(job, join_url)
    queue: asyncio.Queue[str] = asyncio.Queue()
    queue.put_nowait(job.start)

    async def work(session: aiohttp.ClientSession) -> None:
        while True:
            url = await queue.get()
            async with session.get(URL(url, encoded=True)) as response:
                body = await response.read()
            if response.status == 200 and "html" in response.headers["Content-Type"]:
                row, hrefs = job.read(url, body)
                found = links.on(url, hrefs)
                store.add(url, msgspec.json.encode(row), found)
                for link in found:
                    queue.put_nowait(link)
            else:
                store.add(url, None, [])
            queue.task_done()

    trusted = ssl.create_default_context(cafile=job.ca_file) if job.ca_file else True
    session = aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(ssl=trusted),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(),
    )
    async with session, asyncio.TaskGroup() as group:
        workers = [group.create_task(work(session)) for _ in range(job.connections)]
        await queue.join()
        for worker in workers:
            worker.cancel()


if __name__ == "__main__":
    collect_rarely()
    job = Assignment(turbohtml_reader)
    store = Store(Path(job.output).with_name("floor.sqlite"))
    uvloop.run(crawl(job, store))
    store.commit()
    store.export(job.output)
