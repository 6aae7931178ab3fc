"""The life of one page: from a lease to an outcome. A worker keeps nothing that a crawl needs."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from rulecrawl.document.document import needs_media
from rulecrawl.document.registry import FORMATS
from rulecrawl.engine.courier import Courier
from rulecrawl.engine.hooks import Hooks
from rulecrawl.engine.parser import Parser
from rulecrawl.fetch import answers, archive, masking
from rulecrawl.fetch.client import MAX_ROBOTS_SIZE
from rulecrawl.job import placeholders
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import READS_UNMASKED
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import (
    AnyOutcome,
    Downloaded,
    Expired,
    File,
    Lease,
    Rerouted,
    RobotsRead,
)
from rulecrawl.model.reasons import Reason, Retry, Skip
from rulecrawl.model.response import Response
from rulecrawl.rules.parse_context import ParseContext

if TYPE_CHECKING:
    from rulecrawl.engine.rendering import Renderer
    from rulecrawl.fetch.download import Downloader


class Worker:
    def __init__(
        self, job: Job, hooks: Hooks, parser: Parser, courier: Courier, files: Path | None = None
    ) -> None:
        self._job = job
        self._hooks = hooks
        self._parser = parser
        self._fetcher = courier.fetcher
        self._courier = courier
        self._files = files
        self._renderer: Renderer | None = None

    async def close(self) -> None:
        self._fetcher.close()
        if self._renderer:
            await self._renderer.close()

    async def fetch(self, lease: Lease) -> AnyOutcome | tuple[ParseContext, Response]:
        """An outcome, or else a page that is ready to be parsed and what the server answered."""
        parser, response, page = self._parser, None, None
        outcome: AnyOutcome | None
        try:
            mission = self._fetcher.requests.revealed(lease.mission)
            if self._hooks.before_fetch and not (lease.for_robots or lease.offline):
                mission = await self._hooks.prepared(mission)
                if elsewhere := self._rerouted(mission, lease):
                    return elsewhere
            self._courier.starting(lease)
            if lease.for_robots:
                response = await self._fetcher.fetch(mission, lease)
                outcome = parser.redirect(lease, response) or _robots(response)
            elif lease.mission.kind == "file":
                response, known = await self._fetch_file(mission, lease)
                outcome = await self._keep_file(lease, response, known)
            else:
                response, content = await self._fetch_page(mission, lease)
                page = parser.open(lease, content)
                is_for_browser = self._is_for_browser(page)
                outcome = await self._render(page, response) if is_for_browser else None
                if outcome is None:
                    return page, response
        except Exception as error:
            outcome = parser.ending(error, lease)
        return parser.finished(outcome, lease, response, page)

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
        job, copy, is_masked = self._job, None, False
        if lease.copy is not None:
            copy, is_masked = self._parser.unpack(lease.copy, mission.url)
        if lease.offline:
            if copy is None:
                raise Skip("", Reason.NOT_ARCHIVED)
            if job.secrets.is_used and not is_masked:
                READS_UNMASKED.set(True)
            return copy, copy
        if copy and is_masked and self._would_tell_a_stranger(copy):
            copy = None
        extra, wants_media = None, True
        if lease.mission.kind == "page":
            page_type = self._parser.page_type(lease.mission)
            form = FORMATS[page_type.format]
            extra = {"Accept": form.accept} if form.accept else None
            wants_media = not page_type.has_rules and page_type.name in self._parser.handled
            wants_media = wants_media or needs_media(form)
            # Scripts may load new data into a page that has not changed.
            copy = None if page_type.spec.render else copy
        if copy and copy.status == 200 and mission.method == "GET":
            conditions = archive.conditions(copy).items()
            extra = {**(extra or {}), **{name: job.secrets.unmask(v) for name, v in conditions}}
        response = await self._fetcher.fetch(mission, lease, extra, wants_media=wants_media)
        if copy and response.status == 304:
            content = replace(copy, url=response.url, fetched_at=response.fetched_at)
            return response, masking.masked(content, lease.mission, job)
        return response, masking.masked(response, lease.mission, job)

    def _would_tell_a_stranger(self, copy: Response) -> bool:
        """A site that once repeated a secret must not get its successor by answering 304."""
        is_named = urls.origin(copy.url) in self._job.scope.named_origins
        return not is_named and placeholders.MARK.encode() in copy.body

    def _is_for_browser(self, page: ParseContext) -> bool:
        mission = page.lease.mission
        if mission.kind != "page" or not self._parser.page_type(mission).spec.render:
            return False
        return 200 <= page.response.status < 300 and not (page.lease.offline or mission.form)

    async def _render(self, page: ParseContext, answer: Response) -> AnyOutcome | None:
        from rulecrawl.engine.rendering import Renderer

        page_type = self._parser.page_type(page.lease.mission)
        if self._parser.has_expired(page):
            return Expired()
        if redirected := self._parser.refresh(page, page_type):
            return redirected
        self._renderer = self._renderer or Renderer(self._job, self._courier)
        return await self._renderer.render(page, answer, page_type.spec.render)

    async def _fetch_file(self, mission: Mission, lease: Lease) -> tuple[Response, File | None]:
        known = None if lease.copy is None else msgspec.json.decode(lease.copy, type=File)
        if not lease.offline:
            response = await self._downloader.fetch(mission, lease, known)
            return masking.masked(response, lease.mission, self._job), known
        if known is None:
            raise Skip("", Reason.NOT_ARCHIVED)
        return Response(mission.url, 304), known

    async def _keep_file(self, lease: Lease, response: Response, known: File | None) -> AnyOutcome:
        if known and response.status == 304:
            return Downloaded(known)
        if self._parser.has_expired(self._parser.open(lease, response)):
            return Expired()
        if redirected := self._parser.redirect(lease, response):
            return redirected
        if response.status not in (200, 206):
            raise answers.verdict_on(response.status)
        return Downloaded(await self._downloader.keep(response, lease))

    @cached_property
    def _downloader(self) -> "Downloader":
        from rulecrawl.fetch.download import Downloader

        assert self._files is not None, "only the owner downloads"
        return Downloader(self._fetcher, self._files, self._job.settings.max_file_size)


def _robots(response: Response) -> RobotsRead:
    if response.status == 429 or response.status >= 500:
        raise Retry(f"status {response.status}", Reason.HTTP_ERROR)
    if response.status >= 300:
        return RobotsRead("")
    return RobotsRead(answers.robots_text(response.body[:MAX_ROBOTS_SIZE]))
