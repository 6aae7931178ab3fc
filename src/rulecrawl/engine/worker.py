"""The life of one page: from a lease to an outcome. A worker keeps nothing that a crawl needs."""

import traceback
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from rulecrawl.document import markup
from rulecrawl.document.document import is_media
from rulecrawl.engine.courier import Courier
from rulecrawl.engine.hooks import Hooks
from rulecrawl.engine.reader import Reader
from rulecrawl.fetch import answers, archive
from rulecrawl.fetch.client import MAX_ROBOTS_SIZE, Fetcher
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, Halt, WrongFormat, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import (
    AnyOutcome,
    Downloaded,
    Expired,
    Failed,
    File,
    Lease,
    Redirected,
    Rerouted,
    RobotsRead,
    Skipped,
)
from rulecrawl.model.reasons import Fail, Reason, Retry, Skip, Verdict
from rulecrawl.model.response import Response
from rulecrawl.rules import forms
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.reading import Reading
from rulecrawl.rules.ruleset import Rules

if TYPE_CHECKING:
    from rulecrawl.engine.rendering import Renderer
    from rulecrawl.fetch.download import Downloader

_WANTS_JSON = {"Accept": "application/json, text/plain, */*"}


class Worker:
    def __init__(
        self,
        job: Job,
        rules: Rules,
        hooks: Hooks,
        reader: Reader,
        fetcher: Fetcher,
        courier: Courier,
        files: Path,
    ) -> None:
        self._job = job
        self._rules = rules
        self._hooks = hooks
        self._reader = reader
        self._fetcher = fetcher
        self._courier = courier
        self._files = files
        self._packer = archive.Packer()
        self._renderer: Renderer | None = None

    async def close(self) -> None:
        self._fetcher.close()
        if self._renderer:
            await self._renderer.close()

    async def visit(self, lease: Lease) -> AnyOutcome:
        response = page = None
        outcome: AnyOutcome
        try:
            mission = self._fetcher.requests.revealed(lease.mission)
            if self._hooks.before_fetch and not (lease.for_robots or lease.offline):
                mission = await self._hooks.prepared(mission)
                if elsewhere := self._rerouted(mission, lease):
                    return elsewhere
            if lease.for_robots:
                response = await self._fetcher.fetch(mission, lease)
                outcome = self._redirect(lease, response) or _robots(response)
            elif lease.mission.kind == "file":
                response, known = await self._fetch_file(mission, lease)
                outcome = await self._keep_file(lease, response, known)
            else:
                response, content = await self._fetch_page(mission, lease)
                page = self._reader.open(lease, content)
                outcome = await self._read(page)
        except Halt:
            raise
        except Exception as error:
            outcome = self._ending(error, lease)
        outcome.token = lease.token
        if response is not None:
            answers.note_answer(outcome, response)
        if page and response and self._is_worth_keeping(lease, response, outcome):
            outcome.copy = self._packer.pack(page.response)
        return outcome

    def _rerouted(self, mission: Mission, lease: Lease) -> Rerouted | None:
        """Politeness was checked for one host and path. A hook may have chosen another."""
        path = mission.url.partition("?")[0]
        route = self._job.secrets.conceal(Mission(path)).url
        if lease.route.partition("?")[0] in (path, route):
            return None
        if urls.host(path) != urls.host(lease.mission.url):
            self._job.scope.named_hosts.add(urls.hostname(urls.host(path)))
        return Rerouted(route, token=lease.token)

    async def _fetch_page(self, mission: Mission, lease: Lease) -> tuple[Response, Response]:
        """What the server answered, and what is to be read: after a 304, the archived copy."""
        copy = None if lease.copy is None else archive.unpack(lease.copy, mission.url)
        if lease.offline:
            if copy is None:
                raise Skip("", Reason.NOT_ARCHIVED)
            return copy, copy
        extra, wants_media = None, True
        if lease.mission.kind == "page":
            page_type = self._page_type(lease.mission)
            extra = _WANTS_JSON if page_type.format == "json" else None
            wants_media = not page_type.has_rules and page_type.name in self._hooks.pages
            # Scripts may load new data into a page that has not changed.
            copy = None if page_type.spec.render else copy
        if copy and copy.status == 200 and mission.method == "GET":
            extra = {**(extra or {}), **archive.conditions(copy)}
        response = await self._fetcher.fetch(mission, lease, extra, wants_media=wants_media)
        if copy and response.status == 304:
            return response, replace(copy, fetched_at=response.fetched_at)
        return response, response

    async def _read(self, page: Reading) -> AnyOutcome:
        lease, response = page.lease, page.response
        mission, status = lease.mission, response.status
        if self._has_expired(page):
            return Expired()
        if mission.kind == "page" and (handlers := self._hooks.on_status.get(status)):
            done = await self._reader.read(
                page, self._page_type(mission), handlers, with_rules=False
            )
            if not done.batches and not done.missions:
                raise Skip(f"status {status}")
            return done
        if redirected := self._redirect(lease, response):
            return redirected
        if not 200 <= status < 300:
            raise answers.verdict_on(status)
        if mission.kind == "sitemap":
            return self._reader.read_sitemap(page)
        if not response.body and is_media(response.content_type):
            raise WrongFormat(f"it is {page.document.media_type}")

        page_type = self._page_type(mission)
        if redirected := self._refresh(page, page_type):
            return redirected
        if mission.form:
            return Redirected(self._job.concealed(forms.submit_own(page)))
        if page_type.spec.render and not lease.offline:
            if redirected := await self._rendering().render(page, page_type.spec.render):
                return redirected
            if self._has_expired(page):
                return Expired()
        handlers = self._hooks.pages.get(page_type.name, [])
        return await self._reader.read(page, page_type, handlers, with_rules=True)

    async def _fetch_file(self, mission: Mission, lease: Lease) -> tuple[Response, File | None]:
        known = None if lease.copy is None else msgspec.json.decode(lease.copy, type=File)
        if not lease.offline:
            return await self._downloader.fetch(mission, lease, known), known
        if known is None:
            raise Skip("", Reason.NOT_ARCHIVED)
        return Response(mission.url, 304), known

    async def _keep_file(self, lease: Lease, response: Response, known: File | None) -> AnyOutcome:
        if known and response.status == 304:
            return Downloaded(known)
        if self._has_expired(self._reader.open(lease, response)):
            return Expired()
        if redirected := self._redirect(lease, response):
            return redirected
        if response.status not in (200, 206):
            raise answers.verdict_on(response.status)
        return Downloaded(await self._downloader.keep(response, lease))

    def _has_expired(self, page: Reading) -> bool:
        login = self._rules.login
        if login is None or page.lease.offline:
            return False
        href = answers.location(page.response)
        # Opening the login page could replace the cookies of a session that has just begun.
        return bool(href and login.is_at(href, page.response.url)) or login.has_expired(page)

    def _redirect(self, lease: Lease, response: Response) -> Redirected | None:
        if (href := answers.location(response)) is None:
            return None
        return Redirected(
            answers.next_hop(lease.mission, href, response.url, response.status, self._job)
        )

    def _refresh(self, page: Reading, page_type: PageType) -> Redirected | None:
        if page_type.format != "html" or page.document.media_type != "text/html":
            return None
        try:
            page.root = page.document.html()
        except WrongFormat:
            return None
        if (href := markup.refresh_href(page.root)) is None:
            return None
        mission = page.lease.mission
        hop = answers.next_hop(mission, href, page.base, 303, self._job, page.link_encoding)
        return None if hop.url == mission.url else Redirected(hop)

    def _page_type(self, mission: Mission) -> PageType:
        page_type = self._rules.types.get(mission.page or "")
        if page_type is None:
            raise Fail(unknown("page type", mission.page or "", self._rules.types))
        return page_type

    def _is_worth_keeping(self, lease: Lease, response: Response, outcome: AnyOutcome) -> bool:
        """A passing error or a block page must not replace a good copy."""
        if lease.offline or response.status == 304 or not self._job.archives(lease.mission.page):
            return False
        if isinstance(outcome, Failed):
            return not outcome.retry and response.status < 300
        return not isinstance(outcome, Expired)

    @cached_property
    def _downloader(self) -> "Downloader":
        from rulecrawl.fetch.download import Downloader

        return Downloader(self._fetcher, self._files, self._job.settings.max_file_size)

    def _rendering(self) -> "Renderer":
        from rulecrawl.engine.rendering import Renderer

        self._renderer = self._renderer or Renderer(self._job, self._courier)
        return self._renderer

    def _ending(self, error: Exception, lease: Lease) -> Skipped | Failed:
        if isinstance(error, Verdict):
            reason, detail = error.reason, str(error.detail)
        elif isinstance(error, DocumentError):
            is_other = isinstance(error, WrongFormat)
            reason, detail = Reason.WRONG_FORMAT if is_other else Reason.BAD_DOCUMENT, str(error)
        else:
            reason, detail = Reason.HANDLER, "".join(traceback.format_exception(error)).strip()
        detail = self._job.secrets.mask(detail).encode(errors="replace").decode()
        # In mid-chain, another format is a block page far more often than it is the end.
        if isinstance(error, WrongFormat) and lease.mission.position:
            return Failed(Reason.UNEXPECTED, detail, retry=not lease.offline)
        if isinstance(error, (Skip, WrongFormat)):
            return Skipped(reason, detail)
        return Failed(reason, detail, retry=isinstance(error, Retry) and not lease.offline)


def _robots(response: Response) -> RobotsRead:
    if response.status == 429 or response.status >= 500:
        raise Retry(f"status {response.status}", Reason.HTTP_ERROR)
    if response.status >= 300:
        return RobotsRead("")
    return RobotsRead(answers.robots_text(response.body[:MAX_ROBOTS_SIZE]))
