"""Turns a lease into an outcome. A worker keeps nothing that the crawl depends on."""

import traceback
from collections.abc import Mapping
from typing import Any

from rulecrawl.document import markup
from rulecrawl.document.document import Document, is_media
from rulecrawl.engine.hooks import Handler, Hooks, checked, results
from rulecrawl.engine.page import Page, Row
from rulecrawl.fetch import answers
from rulecrawl.fetch.client import MAX_ROBOTS_SIZE, Fetcher
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, UsageError, WrongFormat, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import (
    AnyOutcome,
    Done,
    Failed,
    Lease,
    Redirected,
    Rerouted,
    RobotsRead,
    Skipped,
)
from rulecrawl.model.reasons import Fail, Problem, Reason, Retry, Skip, Verdict
from rulecrawl.model.response import Response
from rulecrawl.rules.batches import batch
from rulecrawl.rules.links import Links, finished, refusal
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.reading import Reading
from rulecrawl.rules.ruleset import Rules


class Worker:
    """`known` holds tags that the owner already has, so that their links need not be sent."""

    def __init__(self, job: Job, rules: Rules, hooks: Hooks, known: Mapping[str, int]) -> None:
        self._job = job
        self._rules = rules
        self._hooks = hooks
        self._known = known
        self.fetcher = Fetcher(job)

    async def visit(self, lease: Lease) -> AnyOutcome:
        response = None
        outcome: AnyOutcome
        try:
            mission = self.fetcher.requests.revealed(lease.mission)
            if self._hooks.before_fetch and not lease.for_robots:
                mission = await self._hooks.prepared(mission)
                if elsewhere := self._rerouted(mission, lease):
                    return elsewhere
            response = await self._fetch(mission, lease)
            outcome = await self._read(lease, response)
        except Exception as error:
            outcome = self._ending(error)
        outcome.token = lease.token
        if response is not None:
            outcome.status, outcome.cookies = response.status, response.cookies
            if response.status == 429 or response.status >= 500:
                outcome.retry_after = answers.retry_after(response)
        return outcome

    def _rerouted(self, mission: Mission, lease: Lease) -> Rerouted | None:
        """Politeness was checked for one host and path. A hook may have chosen another."""
        path = mission.url.partition("?")[0]
        route = self._job.secrets.conceal(Mission(path)).url
        if lease.route.partition("?")[0] in (path, route):
            return None
        self._job.scope.named_hosts.add(urls.hostname(urls.host(path)))
        return Rerouted(route, token=lease.token)

    async def _fetch(self, mission: Mission, lease: Lease) -> Response:
        if lease.for_robots:
            return await self.fetcher.fetch(mission, lease)
        page_type = self._page_type(lease.mission)
        return await self.fetcher.fetch(
            mission,
            lease,
            wants_json=page_type.format == "json",
            wants_media=not page_type.has_rules and page_type.name in self._hooks.pages,
        )

    def _page_type(self, mission: Mission) -> PageType:
        page_type = self._rules.types.get(mission.page or "")
        if page_type is None:
            raise Fail(unknown("page type", mission.page or "", self._rules.types))
        return page_type

    async def _read(self, lease: Lease, response: Response) -> AnyOutcome:
        status = response.status
        handlers = None if lease.for_robots else self._hooks.on_status.get(status)
        if handlers:
            done = await self._extract(self._reading(lease, response), handlers, with_rules=False)
            if not done.batches and not done.missions:
                raise Skip(f"status {status}")
            return done
        if (href := answers.location(response)) is not None:
            hop = answers.next_hop(lease.mission, href, response.url, status, self._job, "utf-8")
            return Redirected(hop)
        if lease.for_robots:
            return _robots(response)
        if not 200 <= status < 300:
            raise answers.verdict_on(status)

        page_type = self._page_type(lease.mission)
        handlers = self._hooks.pages.get(page_type.name, [])
        page = self._reading(lease, response)
        if not response.body and is_media(response.content_type):
            raise WrongFormat(f"it is {page.document.media_type}")
        if refresh := self._refresh(page, page_type):
            return refresh
        return await self._extract(page, handlers, with_rules=page_type.has_rules)

    def _reading(self, lease: Lease, response: Response) -> Reading:
        document = Document(response.body, response.content_type, self._job.encoding)
        return Reading(lease, response, document, self._job.secrets.mask_url)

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

    async def _extract(self, page: Reading, handlers: list[Handler], *, with_rules: bool) -> Done:
        page_type = self._page_type(page.lease.mission)
        links = Links(self._known, page.lease.depth + 1)
        if with_rules:
            page_type.open(page)
            frames = page_type.read(page, links)
            if page_type.table:
                page.tables[:0] = [(page_type.table, columns) for columns in frames]
        for handler in handlers:
            self._take(await results(handler, Page(page)), page_type, page, links)
        if bad_bytes := page.document.bad_bytes():
            page.note(Problem.BAD_BYTES, page.document.encoding, count=bad_bytes)
        key_of = self._rules.key_of
        batches = [batch(table, columns, key_of(table), page) for table, columns in page.tables]
        return Done(
            [filled for filled in batches if filled.rows],
            list(links.missions.values()),
            links.refusals,
            links.edges if self._job.spec.max_depth is not None else [],
            list(page.notes.values()),
        )

    def _take(self, items: list[Any], page_type: PageType, page: Reading, links: Links) -> None:
        """Record what a handler yielded."""
        tables: dict[str, list[Mapping[str, Any]]] = {}
        for item in items:
            if isinstance(item, Mission):
                self._follow(item, page_type, page, links)
            elif isinstance(item, Row):
                tables.setdefault(item.table, []).append(item.values)
            elif isinstance(item, Mapping):
                row = page.lease.mission.carry | dict(item)
                tables.setdefault(page_type.table or page_type.name, []).append(row)
            elif item is not None:
                raise UsageError(f"a handler yields dicts, Rows and Missions, not {item!r:.80}")
        for table, rows in tables.items():
            names = dict.fromkeys(name for row in rows for name in row)
            page.tables.append((table, {str(n): [row.get(n) for row in rows] for n in names}))

    def _follow(self, mission: Mission, page_type: PageType, page: Reading, links: Links) -> None:
        try:
            url = urls.resolve(mission.url, page.base, page.link_encoding)
        except ValueError as error:
            links.add(refusal(mission.url, error))
            return
        mission = checked(mission, url)
        if mission.data is not None and mission.encoding == "utf-8":
            mission.encoding = self._job.encoding or page.link_encoding
        name = mission.page or self._rules.route(url, page_type.name)
        if name not in self._rules.types:
            raise UsageError(unknown("page type", name, self._rules.types))
        links.add(finished(mission, self._job, name))

    def _ending(self, error: Exception) -> Skipped | Failed:
        if isinstance(error, Verdict):
            reason, detail = error.reason, str(error.detail)
        elif isinstance(error, DocumentError):
            is_other = isinstance(error, WrongFormat)
            reason, detail = Reason.WRONG_FORMAT if is_other else Reason.BAD_DOCUMENT, str(error)
        else:
            reason, detail = Reason.HANDLER, "".join(traceback.format_exception(error)).strip()
        detail = self._job.secrets.mask(detail).encode(errors="replace").decode()
        if isinstance(error, (Skip, WrongFormat)):
            return Skipped(reason, detail)
        return Failed(reason, detail, retry=isinstance(error, Retry))


def _robots(response: Response) -> RobotsRead:
    if response.status == 429 or response.status >= 500:
        raise Retry(f"status {response.status}", Reason.HTTP_ERROR)
    if response.status >= 300:
        return RobotsRead("")
    return RobotsRead(answers.robots_text(response.body[:MAX_ROBOTS_SIZE]))
