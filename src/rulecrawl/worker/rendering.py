"""Puts a fetched page through the browser, whose own requests keep the crawl's promises."""

import codecs

from msgspec.structs import replace

from rulecrawl.document.document import Document
from rulecrawl.fetch import masking, response_policy
from rulecrawl.fetch.browser.chromium import Browser
from rulecrawl.fetch.browser.traffic import Navigated, Traffic
from rulecrawl.fetch.decompress import too_large
from rulecrawl.job.job import Job
from rulecrawl.job.spec import RenderSpec
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Redirected
from rulecrawl.model.reasons import Problem
from rulecrawl.model.response import Response
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.worker.subrequests import SubRequestClient

CACHE_BYTES = 32 << 20


class Renderer:
    """Owns a worker's browser, and a cache of the scripts and styles that its pages share."""

    def __init__(self, job: Job, client: SubRequestClient) -> None:
        self._job = job
        self._client = client
        agent = job.secrets.reveal(job.settings.user_agents[0])
        self._browser = Browser(job.spec.fetch.timeout, agent)
        # Scripts and style sheets, oldest first, by URL and by whether a stranger asked.
        self._cache: dict[tuple[str, bool], Response] = {}
        self._cached_bytes = 0

    async def close(self) -> None:
        await self._browser.close()

    async def render(
        self, page: ParseContext, fetched: Response, spec: RenderSpec | bool
    ) -> Redirected | None:
        """Replaces the page's response and document with what the browser made of them.

        `fetched` is the response before masking, since its scripts need the real values.
        """
        job, lease = self._job, page.lease
        page.document.html()
        encoding = page.document.encoding
        labelled = replace(fetched, content_type=f"text/html; charset={encoding}")
        self._client.answered(lease, fetched)

        async def load(mission: Mission, asker: str, *, is_static: bool) -> Response:
            # A stranger's scripts must not act on the job's own sites with its credentials.
            is_named = job.access.is_named
            is_known = asker.startswith("http") and is_named(urls.origin(asker))
            anonymous = not (is_known and is_named(urls.origin(fetched.url)))
            key = mission.url, anonymous
            if is_static and key in self._cache:
                return self._cache[key]
            _, response = await self._client.fetch(mission, lease.mission.url, anonymous=anonymous)
            if is_static:
                self._remember(key, response)
            return response

        def keep_cookies(lines: list[str]) -> None:
            self._client.answered(lease, replace(fetched, cookies=tuple(lines)))

        traffic = Traffic(labelled, lease.script_cookies, load, keep_cookies)
        try:
            html = await self._browser.render(
                traffic, spec if isinstance(spec, RenderSpec) else RenderSpec()
            )
        except Navigated as elsewhere:
            # Archived as the redirect that it was, so that a replay needs no browser.
            moved = Response(fetched.url, 303, headers=[(b"location", str(elsewhere).encode())])
            page.response = moved = masking.masked(moved, lease.mission, job)
            href = moved.header("location") or ""
            return Redirected(response_policy.next_hop(lease.mission, href, moved.url, 303, job))
        body = _encoded(html, encoding)
        if len(body) > job.settings.max_page_size:
            raise too_large(job.settings.max_page_size)
        for reason, url in traffic.refused:
            page.note(Problem.NOT_LOADED, reason.value, job.secrets.mask(url))
        page.response = masking.masked(replace(labelled, body=body), lease.mission, job)
        page.document = Document(page.response.body, labelled.content_type)
        return None

    def _remember(self, key: tuple[str, bool], response: Response) -> None:
        control = (response.header("cache-control") or "").lower()
        is_personal = response.cookies or "no-store" in control or "no-cache" in control
        if response.status != 200 or is_personal or key in self._cache:
            return
        self._cache[key] = response
        self._cached_bytes += len(response.body) + len(key[0])
        while self._cached_bytes > CACHE_BYTES:
            oldest = next(iter(self._cache))
            self._cached_bytes -= len(self._cache.pop(oldest).body) + len(oldest[0])


def _encoded(html: str, encoding: str) -> bytes:
    """In the page's own encoding, on which its links and forms depend."""
    codec = "gb18030" if encoding == "gbk" else urls.python_codec(encoding)
    mark = codecs.BOM_UTF8 if codec == "utf-8" else b""
    return mark + html.encode(codec, "xmlcharrefreplace")
