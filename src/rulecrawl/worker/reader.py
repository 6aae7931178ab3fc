"""Applies the rules and the handlers to a response."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

from rulecrawl.document.document import Document
from rulecrawl.fetch.decompress import GZIP_MAGIC, decompress
from rulecrawl.job.job import Job
from rulecrawl.job.roles import NO_ROLE
from rulecrawl.job.spec import FollowSpec
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, UsageError, unknown
from rulecrawl.model.findings import Findings
from rulecrawl.model.mission import Mission, PublicMission, file_tag
from rulecrawl.model.outcome import Done, Lease
from rulecrawl.model.reasons import Problem, Retry
from rulecrawl.model.response import Response
from rulecrawl.rules import page_checks
from rulecrawl.rules.batches import batch
from rulecrawl.rules.links import sitemaps
from rulecrawl.rules.links.follow import FollowRule, Links, refusal, with_page_and_tag
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.ruleset import Rules
from rulecrawl.worker.hooks import Handler, checked, results
from rulecrawl.worker.page import Page, Row


class RuleReader:
    """Runs a page type's rules and handlers on a page, and gathers what they give as a Done.

    `known` holds tags that the owner already has, so that their links need not be sent.
    """

    def __init__(self, job: Job, rules: Rules, known: Mapping[str, int]) -> None:
        self._job = job
        self._rules = rules
        self._known = known
        self._link_rules: dict[tuple[str, str | None], FollowRule] = {}

    def open(self, lease: Lease, response: Response) -> ParseContext:
        job = self._job
        document = Document(response.body, response.content_type, job.encoding)
        page = ParseContext(lease, response, document, job.secrets.mask_url)
        page.job_encoding, page.downloads = job.encoding, []
        return page

    async def read(
        self, page: ParseContext, page_type: PageType, handlers: list[Handler], *, with_rules: bool
    ) -> Done:
        links = Links(self._known, page.lease.depth + 1)
        paginator = self._rules.paginators.get(page_type.name) if with_rules else None
        role = self._rules.roles[page_type.name]
        frames = []
        try:
            if with_rules and (page_type.has_rules or paginator):
                page_type.open(page)
                frames = page_type.read(page, links)
        except Retry as unexpected:
            raise page_checks.refusal(page, unexpected.detail or "expect did not match") from None
        except DocumentError as error:
            raise page_checks.refusal_in_another_format(page, role) or error from None
        for handler in handlers:
            self._take(await results(handler, Page(page)), page_type, page, links)
        done = self._done(page, links, is_listing=bool(role.lists))
        others = page.tables
        own = [(page_type.table, columns) for columns in frames] if page_type.table else []
        key_of = self._rules.key_of
        batches = [batch(table, columns, key_of(table), page) for table, columns in own + others]
        done.batches = [filled for filled in batches if filled.rows]
        if paginator:
            done.page_turn = paginator.turn(page, frames, links, done.batches)
        if bad_bytes := page.document.bad_bytes():
            page.note(Problem.BAD_BYTES, page.document.encoding, count=bad_bytes)
        done.notes = list(page.notes.values())
        if not with_rules:
            done.findings = Findings(links=len(links.edges), is_expected=True)
            return done
        # Rows that lack a required field are in no table, and still show what the page had.
        tables = [*(frames or [page.row]), *(columns for _, columns in others)]
        done.findings = page_checks.findings_on(
            page, page_type, role, tables, len(links.edges), done
        )
        return done

    def read_sitemap(self, page: ParseContext) -> Done:
        mission, document = page.lease.mission, page.document
        if document.body.startswith(GZIP_MAGIC):
            document = Document(decompress(document.body, "gzip", self._job.settings.max_page_size))
        links = Links(self._known, page.lease.depth)
        try:
            entries = list(sitemaps.entries(document))
        except DocumentError as error:
            raise page_checks.refusal_in_another_format(page, NO_ROLE) or error from None
        for href, is_sitemap in entries:
            try:
                link = Mission(urls.resolve(href, page.response.url), carry=mission.carry)
            except ValueError as error:
                links.add(refusal(href, error))
                continue
            link.kind = "sitemap" if is_sitemap else "page"
            name = mission.page or self._rules.route(link.url, self._rules.first)
            links.add(with_page_and_tag(link, self._job, mission.page if is_sitemap else name))
        if not links.edges:
            page.note(Problem.EMPTY_RULE, "sitemap", "it lists no URL")
        done = self._done(page, links, is_listing=True)
        done.notes = list(page.notes.values())
        done.findings = page_checks.findings_on(page, None, NO_ROLE, [], len(links.edges), done)
        return done

    def _done(self, page: ParseContext, links: Links, *, is_listing: bool) -> Done:
        edges = links.edges if is_listing or self._job.spec.max_depth is not None else []
        done = Done([], list(links.missions.values()), links.refusals, edges)
        for url in dict.fromkeys(page.downloads) if page.downloads else ():
            if (tag := file_tag(page.mask(url))) not in self._known:
                done.downloads.append(
                    with_page_and_tag(Mission(url, tag=tag, kind="file"), self._job, None)
                )
        return done

    def _take(
        self, items: list[Any], page_type: PageType, page: ParseContext, links: Links
    ) -> None:
        """Record what a handler yielded."""
        tables: dict[str, list[Mapping[str, Any]]] = {}
        # Plain links in a row to one page type, which take the cached path of a follow rule.
        hrefs: list[str] = []
        target: str | None = None
        for item in items:
            if isinstance(item, PublicMission):
                is_link = item.tag is None and item.is_plain
                if item.page != target or not is_link:
                    self._follow_links(hrefs, target, page_type, page, links)
                    hrefs, target = [], item.page
                if is_link:
                    hrefs.append(item.url)
                else:
                    self._follow(item, page_type, page, links)
            elif isinstance(item, Row):
                tables.setdefault(item.table, []).append(item.values)
            elif isinstance(item, Mapping):
                row = page.lease.mission.carry | dict(item)
                tables.setdefault(page_type.table or page_type.name, []).append(row)
            elif item is not None:
                raise UsageError(f"a handler yields dicts, Rows and Missions, not {item!r:.80}")
        self._follow_links(hrefs, target, page_type, page, links)
        for table, rows in tables.items():
            names = dict.fromkeys(chain.from_iterable(rows))
            page.tables.append((table, {str(n): [row.get(n) for row in rows] for n in names}))

    def _follow_links(
        self,
        hrefs: list[str],
        target: str | None,
        source: PageType,
        page: ParseContext,
        links: Links,
    ) -> None:
        if not hrefs:
            return
        rule = self._link_rules.get((source.name, target))
        if rule is None:
            if target and target not in self._rules.types:
                raise UsageError(unknown("page type", target, self._rules.types))
            spec = FollowSpec(meta="url", page=target)
            rule = FollowRule(spec, self._job, source.context, "", source.name, self._rules.route)
            self._link_rules[source.name, target] = rule
        rule.collect_links(hrefs, page, links)

    def _follow(
        self, given: PublicMission, page_type: PageType, page: ParseContext, links: Links
    ) -> None:
        try:
            url = urls.resolve(given.url, page.base, page.link_encoding)
        except ValueError as error:
            links.add(refusal(given.url, error))
            return
        mission = checked(given, url)
        if mission.data is not None and mission.encoding == "utf-8":
            mission.encoding = page.encoding_for_requests()
        name = mission.page or self._rules.route(url, page_type.name)
        if name not in self._rules.types:
            raise UsageError(unknown("page type", name, self._rules.types))
        links.add(with_page_and_tag(mission, self._job, name))
