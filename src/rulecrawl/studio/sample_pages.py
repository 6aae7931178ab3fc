"""This module fetches the pages that rules are tried on, and keeps them for a while."""

import asyncio
import secrets
import threading
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.api.single import fetch_one
from rulecrawl.document.document import Document
from rulecrawl.fetch import response_policy
from rulecrawl.fetch.fetcher import Fetcher
from rulecrawl.infer.api import Sample
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import MAX_HOPS, Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Fail, Reason
from rulecrawl.model.response import Response
from rulecrawl.studio.refusals import Refused
from rulecrawl.studio.views import View

KEPT = 16


@dataclass
class SamplePage:
    """This is one fetched page, with the view of it that the user clicks on."""

    job: Job
    response: Response
    sample: Sample
    id: str = field(default_factory=lambda: secrets.token_urlsafe(18))

    @cached_property
    def view(self) -> View:
        return View(self.sample, self.response.url)

    @cached_property
    def _turns(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self.job.spec.fetch.per_host)

    async def asset(self, url: str) -> Response:
        """A picture or a stylesheet, behind the address guard and with no credentials."""
        mission = Mission(urls.resolve(url))
        async with self._turns:
            fetcher = Fetcher(self.job)
            try:
                for _ in range(MAX_HOPS):
                    lease = Lease(0, mission, referrer=self.response.url, anonymous=True)
                    response = await fetcher.fetch(mission, lease)
                    if (href := response_policy.location(response)) is None:
                        return response
                    mission = Mission(urls.resolve(href, response.url))
            finally:
                fetcher.close()
        raise Fail(url, Reason.REDIRECT_LOOP)


class SampleCache:
    """This keeps the sample pages last used, so that an edit to the rules makes no request.

    `Workbench` owns it and `Previewer` fills it, from any thread. It holds at most `KEPT` pages,
    and a change to the request or to the fetch settings gives another page.
    """

    def __init__(self) -> None:
        self._kept: dict[bytes, SamplePage] = {}
        self._lock = threading.Lock()

    def of(
        self, job: Job, page: str, mission: Mission, written: Any, *, offline: bool = False
    ) -> SamplePage:
        """`written` is the mission as job data, which pagination is inferred from."""
        request = replace(mission, page=None, tag=None, carry={}, paging=None)
        spec = job.spec
        how = [spec.fetch, spec.login, job.pages[page].render, dict(job.secrets.environment)]
        key = msgspec.json.encode([str(job.path), request, how])
        with self._lock:
            sample_page = self._kept.pop(key, None)
        if sample_page is None:
            if offline:
                raise Refused("not_loaded", "The page for these settings has not been loaded yet.")
            # Someone is waiting, and can try again.
            response = fetch_one(mission, job, page, retries=0)
            document = Document(response.body, response.content_type, job.encoding)
            sample_page = SamplePage(job, response, Sample(response, document, written))
        with self._lock:
            self._kept[key] = sample_page
            if len(self._kept) > KEPT:
                del self._kept[next(iter(self._kept))]
        return sample_page

    def forget(self, job: Job) -> None:
        with self._lock:
            self._kept = {k: kept for k, kept in self._kept.items() if kept.job.path != job.path}

    def with_id(self, wanted: str) -> SamplePage:
        with self._lock:
            for sample_page in self._kept.values():
                if secrets.compare_digest(sample_page.id.encode(), wanted.encode(errors="replace")):
                    return sample_page
        raise Refused("stale", "The page has been loaded again since. Click once more.", status=404)
