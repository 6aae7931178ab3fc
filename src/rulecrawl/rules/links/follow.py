"""This module compiles `follow` rules, which turn a page's links and rows into new missions."""

import re
from collections.abc import Callable, Iterable, Mapping
from itertools import chain, compress
from typing import Any

from msgspec.structs import replace

from rulecrawl.document.html.markup import Element
from rulecrawl.job.job import Job
from rulecrawl.job.scope import UrlFilter
from rulecrawl.job.spec import FollowSpec, listed
from rulecrawl.job.templates import as_text
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import Refusal
from rulecrawl.model.reasons import Problem, Reason
from rulecrawl.rules.links import forms
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.row_rules import Frame, as_dicts
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector, kinds_in
from rulecrawl.rules.selectors.selector import MatchKind

MAX_CACHED_LINKS = 150_000
_NEVER = 1 << 62
# Links that keep the page's own path, as the URL parser reads them.
_NEEDS_THE_PAGE = re.compile(r"[\x00-\x20]*+(?:[?#]|$|h[\t\n\r]*t[^/]*:(?!//))", re.IGNORECASE)

# Gives the page type for a URL, or else the default that it is passed.
PageTypeFor = Callable[[str, str], str]


class Links:
    """This class collects the links of one page.

    `known` maps the tags that the frontier already has to their depths. `edges` gets the tag of
    every link, `missions` the links that are new or now less deep, and `refusals` the new links
    that will not be followed.
    """

    __slots__ = ("depth", "edges", "known", "missions", "refusals")

    def __init__(self, known: Mapping[str, int], depth: int) -> None:
        self.known = known
        self.depth = depth
        self.missions: dict[str, Mission] = {}
        self.refusals: list[Refusal] = []
        self.edges: list[str] = []

    def add(self, link: Mission | Refusal) -> str:
        tag = link.tag or ""
        if isinstance(link, Refusal):
            if tag not in self.known:
                self.refusals.append(link)
        elif self.known.get(tag, _NEVER) > self.depth:
            self.missions.setdefault(tag, link)
        self.edges.append(tag)
        return tag


def refusal(href: str, cause: ValueError | Reason) -> Refusal:
    if isinstance(cause, ValueError):
        href = href.strip()[:200].encode(errors="replace").decode()
        cause = Reason.NOT_HTTP if isinstance(cause, urls.NotHttp) else Reason.BAD_URL
    return Refusal(f"- {href}", href, cause)


def with_page_and_tag(mission: Mission, job: Job, page_name: str | None) -> Mission:
    """Give a new mission, whose URL is resolved, its page type and its tag."""
    mission = job.concealed(mission)
    mission.page = page_name
    mission.tag = default_tag(mission) if mission.tag is None else str(mission.tag)
    return mission


class FollowRule:
    """A follow rule is one compiled entry under `follow`, like a Scrapy link extractor and rule.

    `PageType.read` calls `collect` for each page. The rule caches the tag of each href that it has
    resolved, so a link that the frontier already has is not built again.
    """

    def __init__(
        self,
        spec: str | FollowSpec,
        job: Job,
        context: CompileContext,
        place: str,
        page_name: str,
        route: PageTypeFor,
    ) -> None:
        self._job = job
        self._page_name = page_name
        self._route = route
        self._label = place.removeprefix(f"pages.{page_name}.")
        selector, self._spec = _split(spec, place)
        no_row = context.with_names(())
        self._selector = None if selector is None else compile_selector(selector, no_row, place)
        condition = self._spec.if_
        self._if = None if condition is None else compile_selector(condition, no_row, f"{place}.if")
        self._filter = UrlFilter(self._spec.allow, self._spec.deny, place)
        self._template = job.mission_template(self._spec, context.names, place)
        self._carry: list[str] = listed(self._spec.carry)
        for name in self._carry:
            if name not in context.names.row:
                raise JobError(f"{place}.carry", unknown("field", name, context.names.row))
        self._row_names = [*self._carry, *self._template.names]
        # It holds even on a page with no rows.
        self.is_page_wide = self._spec.within == "page" and not self._row_names
        self._xml = context.format.read_as == "xml"
        self._caches: dict[tuple[str, str], dict[str, str]] = {}
        self._cached = 0

    def collect(self, nodes: list[Any], frame: Frame, page: ParseContext, links: Links) -> None:
        wanted = self._if.holds(nodes, page) if self._if else [True] * len(nodes)
        hrefs = self._hrefs(nodes, page)
        if self._selector and not self._row_names and page.base:
            self.collect_links(chain.from_iterable(compress(hrefs, wanted)), page, links)
            return
        rows = as_dicts({name: frame.columns[name] for name in self._row_names})
        sources = frame.sources if self._row_names else range(len(nodes))
        has_links = any(hrefs)
        for row, source in zip(rows or [{}] * len(sources), sources, strict=True):
            if wanted[source] and hrefs[source]:
                self._collect_row(hrefs[source], row, page, links)
            elif wanted[source] and self._carry and has_links:
                page.note(Problem.NULL_VALUE, self._label, "a row with values to carry has no link")

    def _hrefs(self, nodes: list[Any], page: ParseContext) -> list[list[Any]]:
        """For each node: its links, or its form, or None for the rule's `url` template."""
        if self._selector is None and self._spec.url is None:
            found = [forms.find_form(self._spec.form or "", node) for node in nodes]
            if not any(found):
                page.note(Problem.EMPTY_RULE, self._label)
            return [[] if form is None else [form] for form in found]
        if self._selector is None:
            return [[None]] * len(nodes)
        groups = self._selector.items(nodes, page)
        if self._selector.gives is MatchKind.ELEMENT and not self._xml:
            hrefs = [[element.attr("href") for element in group] for group in groups]
            if any(None in found for found in hrefs):
                hrefs = self._hrefs_of(groups)
        else:
            hrefs = self._hrefs_of(groups)
        page.trace(self._label, self._selector, nodes, hrefs)
        if not any(hrefs):
            page.note(Problem.EMPTY_RULE, self._label)
        return hrefs

    def _hrefs_of(self, groups: list[list[Any]]) -> list[list[str]]:
        return [
            [href for match in group if (href := href_of(match, xml=self._xml)) is not None]
            for group in groups
        ]

    def _collect_row(
        self, hrefs: list[Any], row: dict[str, Any], page: ParseContext, links: Links
    ) -> None:
        carry = {name: row[name] for name in self._carry}
        for values in self._template.combinations(row):
            if lacking := [name for name, value in values.items() if value in (None, "")]:
                page.note(Problem.NULL_VALUE, self._label, f"{{{lacking[0]}}} has no value")
                continue
            for href in hrefs:
                try:
                    mission = self._mission(href, values, page)
                except ValueError as error:
                    shown = href if isinstance(href, str) else f"{self._label}: {error}"
                    links.add(refusal(page.mask(shown), error))
                else:
                    links.add(self._link(mission, carry, page))

    def _mission(self, href: Any, values: dict[str, Any], page: ParseContext) -> Mission:
        encoding = page.encoding_for_requests()
        if href is None:
            return self._template.mission(values, page.base, encoding)
        if isinstance(href, Element):
            return forms.submit(href, self._template.build("", values, encoding), page)
        url = urls.resolve(href, page.base, page.link_encoding)
        return self._template.build(url, values, encoding)

    def collect_links(self, hrefs: Iterable[str], page: ParseContext, links: Links) -> None:
        """Resolve each distinct href once per folder, or per origin if that is all it needs."""
        if self._cached > MAX_CACHED_LINKS:
            self._caches.clear()
            self._cached = 0
        base, encoding = page.base, page.link_encoding
        folder = urls.folder_of(base)
        of_folder = self._caches.get((folder, encoding))
        if of_folder is None:
            of_folder = self._caches[folder, encoding] = {}
            self._cached += 3
        of_origin = self._caches.setdefault((urls.origin(base), encoding), {})

        known_depth, depth, keep_edge = links.known.get, links.depth, links.edges.append
        # The "#" stays, because a space before it is part of the URL, unlike one at the end.
        for href in dict.fromkeys([h[: h.find("#") + 1] if "#" in h else h for h in hrefs]):
            tag = of_origin.get(href) or of_folder.get(href)
            if tag is not None and known_depth(tag, _NEVER) <= depth:
                keep_edge(tag)
                continue
            try:
                url = urls.resolve_link(href, base, folder, encoding)
            except ValueError as error:
                tag = links.add(refusal(page.mask(href), error))
            else:
                tag = of_origin.get(url)
                if tag is not None and known_depth(tag, _NEVER) <= depth:
                    keep_edge(tag)
                else:
                    mission = self._template.build(url, {}, page.encoding_for_requests())
                    tag = of_origin[url] = links.add(self._link(mission, {}, page))
            if href.startswith(("/", "http://", "https://")):
                of_origin[href] = tag
            elif not _NEEDS_THE_PAGE.match(href):
                of_folder[href] = tag
            self._cached += 1

    def _link(
        self, mission: Mission, carry: dict[str, Any], page: ParseContext
    ) -> Mission | Refusal:
        # Patterns are written for the URL as the site has it.
        job, url = self._job, self._job.secrets.unmask(mission.url)
        if not self._filter.is_empty and not self._filter.passes(url):
            return refusal(page.mask(mission.url), Reason.FOLLOW_RULE)
        if mission.headers:
            mission.headers = job.access.headers_for_link(mission.headers, url)
        if carry:
            mission.carry = carry
        return with_page_and_tag(mission, job, self._spec.page or self._route(url, self._page_name))


def href_of(match: Any, *, xml: bool) -> str | None:
    if isinstance(match, Element):
        href = match.attr("href")
        if href is None:
            href = match.attr("src") or (match.text.strip() if xml else None) or None
        if href is None and (inner := match.select_one("a[href]")) is not None:
            return inner.attr("href")
        return href
    return None if match in (None, "", False) or isinstance(match, dict) else as_text(match)


def _split(spec: str | FollowSpec, place: str) -> tuple[str | FollowSpec | None, FollowSpec]:
    """The selector, and the mission. `json` is the selector only when nothing else gives a URL."""
    if isinstance(spec, str):
        return spec, FollowSpec()
    kinds = [kind for kind in kinds_in(spec) if kind != "json"]
    if spec.url is not None:
        if kinds:
            raise JobError(place, f'give "url" or "{kinds[0]}", not both')
        return None, spec
    if spec.form is not None and not kinds_in(spec):
        return None, spec
    return (replace(spec, json=None), spec) if kinds else (spec, replace(spec, json=None))
