"""The life of one page, from a lease to an outcome."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from rulecrawl.document.document import needs_media
from rulecrawl.document.registry import FORMATS
from rulecrawl.fetch import archive, masking, response_policy
from rulecrawl.fetch.fetcher import MAX_ROBOTS_SIZE
from rulecrawl.job import placeholders
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import (
    AnyOutcome,
    Downloaded,
    Expired,
    Lease,
    Rerouted,
    RobotsRead,
)
from rulecrawl.model.reasons import Reason, Retry, Skip
from rulecrawl.model.response import Response
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.worker.crash_marker import CrashMarker
from rulecrawl.worker.handover import Fetched, hand_over, take_over
from rulecrawl.worker.hooks import Hooks
from rulecrawl.worker.responses import ResponseReader
from rulecrawl.worker.subrequests import SubRequestClient

if TYPE_CHECKING:
    from rulecrawl.fetch.downloads.downloader import Downloader
    from rulecrawl.worker.rendering import Renderer


class Visitor:
    """Turns leases into outcomes. A worker has one, and runs each visit as a task of its own.

    A visit has no effect on the crawl: all that it finds is in its outcome, which the owner may
    commit or throw away. `client` is None in a worker that only parses, and `parses` is false in
    one that only fetches. Only the owner's own worker has `files` and a `marker`.
    """

    def __init__(
        self,
        job: Job,
        hooks: Hooks,
        responses: ResponseReader,
        client: SubRequestClient | None,
        *,
        parses: bool = True,
        files: Path | None = None,
        marker: CrashMarker | None = None,
    ) -> None:
        self._job = job
        self._hooks = hooks
        self._responses = responses
        self._optional_client = client
        self._parses = parses
        self._files = files
        self._marker = marker or CrashMarker()
        self._renderer: Renderer | None = None

    async def visit(self, work: Lease | Fetched) -> AnyOutcome | Fetched:
        """Fetch a mission, and read what comes.

        If fetching and parsing are split, a `Fetched` goes out of one worker and into another.
        """
        lease = work if isinstance(work, Lease) else work.lease
        responses = self._responses
        answer: Response | None = None  # What the server said, which after a 304 is not the page.
        page: ParseContext | None = None
        outcome: AnyOutcome | None = None
        try:
            if isinstance(work, Fetched):
                answer, page = await take_over(work, self._job, responses)
            else:
                mission = self._client.fetcher.reveal(lease.mission)
                if self._hooks.before_fetch and not (lease.for_robots or lease.from_archive):
                    mission = await self._hooks.prepared(mission)
                    if elsewhere := self._rerouted(mission, lease):
                        return elsewhere
                self._client.starting(lease)
                if lease.for_robots:
                    answer = await self._client.fetcher.fetch(mission, lease)
                    outcome = responses.redirect(lease, answer) or _robots(answer)
                elif lease.mission.kind == "file":
                    answer = await self._fetch_file(mission, lease)
                    outcome = await self._keep_file(lease, answer)
                else:
                    answer, content = await self._fetch_page(mission, lease)
                    page = responses.open(lease, content)
                    if self._is_for_browser(page):
                        outcome = await self._render(page, answer)

            if outcome is None:
                assert page is not None
                if not self._parses:
                    self._client.answered(lease, answer)
                    return hand_over(lease, page, answer, self._job, responses)
                self._marker.begin(lease)
                try:
                    outcome = await responses.read(page)
                finally:
                    self._marker.end(lease)
        except Exception as error:
            outcome = responses.outcome_of(error, lease)
        return responses.complete(outcome, lease, answer, page)

    async def close(self) -> None:
        if self._optional_client:
            self._optional_client.fetcher.close()
        if self._renderer:
            await self._renderer.close()

    def _rerouted(self, mission: Mission, lease: Lease) -> Rerouted | None:
        """Politeness was checked for one host and path. A hook may have chosen another."""
        path = mission.url.partition("?")[0]
        secrets, queued = self._job.secrets, lease.route.partition("?")[0]
        masked = secrets.with_placeholders(path.encode()).decode()
        route = secrets.conceal(Mission(masked)).url
        if queued in (path, route) or secrets.reveal(queued, urls.escape) == path:
            return None
        return Rerouted(route, token=lease.token)

    async def _fetch_page(self, mission: Mission, lease: Lease) -> tuple[Response, Response]:
        """What the server answered, and what is to be read, masked: after a 304, the copy."""
        job, fetcher = self._job, self._client.fetcher
        if lease.from_archive:
            copy = await fetcher.fetch(mission, lease)
            return copy, copy
        earlier = self._earlier_copy(lease.archived, mission.url) if lease.archived else None
        extra, wants_media = None, True
        if lease.mission.kind == "page":
            page_type = self._responses.page_type(lease.mission)
            form = FORMATS[page_type.format]
            extra = {"Accept": form.accept} if form.accept else None
            wants_media = not page_type.has_rules and page_type.name in self._responses.handled
            wants_media = wants_media or needs_media(form)
            # Scripts may load new data into a page that has not changed.
            earlier = None if page_type.spec.render else earlier
        if earlier and earlier.status == 200 and mission.method == "GET":
            conditions = archive.conditions(earlier).items()
            extra = {**(extra or {}), **{name: job.secrets.unmask(v) for name, v in conditions}}
        answer = content = await fetcher.fetch(mission, lease, extra, wants_media=wants_media)
        if earlier and answer.status == 304:
            content = replace(earlier, url=answer.url, fetched_at=answer.fetched_at)
        return answer, masking.masked(content, lease.mission, job)

    def _earlier_copy(self, archived: bytes, url: str) -> Response | None:
        """The archived response, if a 304 may stand for it."""
        copy, is_masked = archive.unpack(archived, url)
        if not is_masked:
            return copy
        self._job.secrets.expect_placeholders()
        # A site that once repeated a secret must not get its successor by answering 304.
        is_named = self._job.access.is_named(urls.origin(copy.url))
        return copy if is_named or placeholders.MARK.encode() not in copy.body else None

    def _is_for_browser(self, page: ParseContext) -> bool:
        mission = page.lease.mission
        if mission.kind != "page" or not self._responses.page_type(mission).spec.render:
            return False
        return 200 <= page.response.status < 300 and not (page.lease.from_archive or mission.form)

    async def _render(self, page: ParseContext, answer: Response) -> AnyOutcome | None:
        """None once the page holds what the browser made of it."""
        from rulecrawl.worker.rendering import Renderer

        page_type = self._responses.page_type(page.lease.mission)
        if self._responses.has_expired(page):
            return Expired()
        if redirected := self._responses.refresh(page, page_type):
            return redirected
        self._renderer = self._renderer or Renderer(self._job, self._client)
        return await self._renderer.render(page, answer, page_type.spec.render)

    async def _fetch_file(self, mission: Mission, lease: Lease) -> Response:
        if not lease.from_archive:
            answer = await self._downloader.fetch(mission, lease)
            return masking.masked(answer, lease.mission, self._job)
        if lease.known_file is None:
            raise Skip("", Reason.NOT_ARCHIVED)
        return Response(mission.url, 304)

    async def _keep_file(self, lease: Lease, answer: Response) -> AnyOutcome:
        if lease.known_file and answer.status == 304:
            return Downloaded(lease.known_file)
        if self._responses.has_expired(self._responses.open(lease, answer)):
            return Expired()
        if redirected := self._responses.redirect(lease, answer):
            return redirected
        if answer.status not in (200, 206):
            raise response_policy.exception_for(answer.status)
        return Downloaded(await self._downloader.keep(answer, lease))

    @cached_property
    def _client(self) -> SubRequestClient:
        assert self._optional_client is not None, "a worker that only parses is given no lease"
        return self._optional_client

    @cached_property
    def _downloader(self) -> "Downloader":
        from rulecrawl.fetch.downloads.downloader import Downloader

        assert self._files is not None, "only the owner downloads"
        return Downloader(self._client.fetcher, self._files, self._job.settings.max_file_size)


def _robots(answer: Response) -> RobotsRead:
    if answer.status == 429 or answer.status >= 500:
        raise Retry(f"status {answer.status}", Reason.HTTP_ERROR)
    if answer.status >= 300:
        return RobotsRead("")
    return RobotsRead(response_policy.robots_text(answer.body[:MAX_ROBOTS_SIZE]))
