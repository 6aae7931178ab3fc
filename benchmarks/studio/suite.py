"""The studio through its real API: previews of a 1 MB page, and a million rows of results."""

import argparse
import re
import shutil
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks import machine, records
from benchmarks.table import print_table
from rulecrawl.store.folder import DATABASE
from tests.studio.client import Studio
from tests.support.site import Site

REPEATS = 7


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--page-bytes", type=int, default=1_000_000)
    parser.add_argument("--records", type=int, default=1_000_000)


def run(options: argparse.Namespace) -> None:
    header = ["", "First in ms", f"Median of the next {REPEATS} in ms"]
    with tempfile.TemporaryDirectory() as folder:
        studio = Studio(Path(folder))
        try:
            title = f"Editing the rules of a page of {options.page_bytes:,} bytes"
            print_table(title, header, _previews(studio, options.page_bytes))
            title = f"Results of {options.records:,} records"
            print_table(title, header, _results(studio, options.records))
        finally:
            studio.stop()
    print(f"Hardware: {machine.describe()}.\n")


def _timed(name: str, work: Callable[[], object], reset: Callable[[], object] = int) -> list[str]:
    times = []
    for _ in range(REPEATS + 1):
        began = time.perf_counter()
        work()
        times.append((time.perf_counter() - began) * 1000)
        reset()
    return [name, f"{times[0]:.0f}", f"{statistics.median(times[1:]):.0f}"]


def _card(number: int) -> str:
    return f"""<article class="product"><img src="/pictures/{number}.jpg" alt="">
<h3><a href="/products/{number}">Product number {number}</a></h3>
<p class="summary">What buyers should know about product {number}, in a sentence or so.</p>
<div class="facts"><span class="price">${number % 97}.50</span>
<span class="stock">{number % 13} in stock</span><time>2024-05-{number % 28 + 1:02}</time></div>
</article>"""


def _previews(studio: Studio, size: int) -> list[list[str]]:
    count = size // len(_card(1000)) + 1
    site = Site({"/": f"<main>{''.join(map(_card, range(count)))}</main>"})
    opened = _timed("Fetch, propose and preview", lambda: studio.create(site.url))
    job = studio.create(site.url)
    site.stop()
    shown = _timed("The inert page", job.view)
    price = int(re.search(r'class="price" data-rc="(\d+)"', job.view())[1])
    job.act("remove", column="price")
    text = job.text
    previewed = _timed("Preview of edited YAML", lambda: job.edit(text=text))
    clicked = _timed(
        "Click a value: infer, save, preview",
        lambda: job.act("pick", include=[price]),
        lambda: job.edit(text=text),
    )
    preview = job.act("pick", include=[price])["preview"]
    if (preview["count"], job.columns["price"][:2]) != (count, [0.5, 1.5]):
        raise SystemExit("The preview does not show the page's products.")
    return [previewed, clicked, shown, opened]


def _results(studio: Studio, count: int) -> list[list[str]]:
    job = records.build(records.folder_for(count), count)
    # The studio opens nothing outside its folder.
    (crawl := studio.folder / f"{job.stem}.crawl").mkdir()
    shutil.copy(job, studio.folder)
    shutil.copy(job.parent / DATABASE, crawl)

    def window(**query: object) -> dict:
        return studio.call(f"jobs/{job.name}/records", query)

    deep = count - 50
    rows = [
        _timed("First page", window),
        _timed("Last page", lambda: window(offset=deep)),
        _timed("Sorted by a number", lambda: window(sort="views")),
        _timed("Its last page", lambda: window(sort="views", offset=deep)),
        _timed("Sorted by text", lambda: window(sort="title")),
    ]
    lowest, highest = window(sort="views"), window(sort="views", offset=deep)
    views = [row[lowest["columns"].index("views")] for row in lowest["rows"] + highest["rows"]]
    if lowest["total"] != count or views != sorted(views):
        raise SystemExit("The results view is not in order, or lacks records.")
    return rows
