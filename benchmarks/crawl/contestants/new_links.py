"""The seen set that the floor and every tuned peer use instead of a framework's own.

Most links on a page are known already. Dropping them before any URL is parsed or any request is
built saves more than any setting does.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from urllib.parse import urljoin

from benchmarks.crawl.contestants.assignment import Assignment


class NewLinks:
    """Resolves each distinct href once per folder. No workload has a `<base>` element."""

    def __init__(self, job: Assignment, join: Callable[[str, str], str] = urljoin) -> None:
        self._join = join
        self._site = job.site
        self._denied = re.compile("|".join(job.deny)).search if job.deny else None
        self._urls = {job.start}
        self._hrefs: defaultdict[str, set[str]] = defaultdict(set)

    def on(self, page_url: str, hrefs: Iterable[str]) -> list[str]:
        known = self._hrefs[page_url.partition("?")[0].rpartition("/")[0]]
        new = []
        for href in hrefs:
            if href in known:
                continue
            href = href.partition("#")[0].strip()
            if not href or href in known:
                continue
            # A query alone is relative to the page, not to its folder.
            if href[0] != "?":
                known.add(href)
            if self._denied and self._denied(href):
                continue
            url = self._join(page_url, href)
            if url not in self._urls and url.startswith(self._site):
                self._urls.add(url)
                new.append(url)
        return new
