"""This module defines the page that inference learns from, and what inference gives back."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from rulecrawl.document.document import Document
from rulecrawl.document.html.markup import Element
from rulecrawl.document.registry import FORMATS, FormatName, by_suffix
from rulecrawl.job.spec import EachSpec
from rulecrawl.job.templates import Names
from rulecrawl.job.validation import validate
from rulecrawl.model import urls
from rulecrawl.model.errors import RulecrawlError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.response import Response
from rulecrawl.rules.extraction import Extractor
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector
from rulecrawl.rules.selectors.selector import MatchKind

# A piece of a job, as it is written in the file.
Data = dict[str, Any]
Path = tuple[str | int, ...]
# What a click lands on: an element, a path in JSON, or a sheet's column.
ClickTarget = Element | Path | str
Part = Literal["auto", "text", "link", "image"]


class NothingFound(RulecrawlError):
    """No rule gives what was asked for. The message says why, and `code` names the cause."""

    def __init__(self, message: str, code: str = "no_rule") -> None:
        super().__init__(message)
        self.code = code


class Proposal(NamedTuple):
    """A proposal is a page type that inference suggests, with the number of rows that it reads."""

    kind: Literal["list", "detail"]
    page: Data
    rows: int
    # The rule for the rows' detail links. It names no page type yet.
    follow: Data | None = None
    # The field that holds that link, if it differs in every row.
    key: str | None = None


class Pick(NamedTuple):
    """A pick is the field that a user's clicks mean, with everything that it matches."""

    # None if the page is one row.
    each: Any
    name: str
    rule: Any
    type: str | None
    matches: list[ClickTarget]


class Sample:
    """A sample is one fetched page, parsed, on which rules can be tried.

    It owns the parsed tree. `init` and the studio make one, and all inference reads it. Rules run
    through the real `rules` package, so they give here what a crawl would give.

    `mission` is the request that gave the response, as a job writes it.
    """

    def __init__(
        self,
        response: Response,
        document: Document | None = None,
        mission: str | Data | None = None,
    ) -> None:
        self.response = response
        self.document = document or Document(response.body, response.content_type)
        self.mission: Data = mission if isinstance(mission, dict) else {"url": mission or self.url}
        self.format: FormatName = self.document.sniff()
        named = by_suffix(self.url.partition("?")[0])
        if self.format == "text" and named and named.reader and not named.is_binary:
            self.format = named.name
        self.read_as = FORMATS[self.format].read_as

    @property
    def url(self) -> str:
        return self.response.url

    @cached_property
    def root(self) -> Any:
        """A tree, parsed JSON, a list of sheets, or text. Clicks refer to this very object."""
        return self.document.read(FORMATS[self.format])

    @cached_property
    def parse_context(self) -> ParseContext:
        parse_context = ParseContext(Lease(0, Mission(self.url)), self.response, self.document)
        parse_context.root = self.root
        return parse_context

    def rows(self, page: Data) -> list[Data]:
        """What a crawl would read here with this page type."""
        rules = {key: page[key] for key in ("each", "sheet") if page.get(key) is not None}
        extractor = Extractor({"format": self.format, **rules, "fields": page.get("fields", {})})
        page_type = extractor.page_type(self.document, None, self.url)
        return extractor.rows(
            page_type, extractor.parse_context(self.response, self.document), None
        )

    def select(self, selector: Any, rows: list[Any] | None = None) -> list[list[Any]]:
        """A selector's matches in each of these elements, or else in the page."""
        context = CompileContext.of_page(self.format, Names())
        if rows is not None:
            context = replace(context, given=MatchKind.ELEMENT, at_page=False)
        spec = selector if isinstance(selector, str) else validate(selector, EachSpec)
        compiled = compile_selector(spec, context, "selector")
        return compiled.items([self.root] if rows is None else rows, self.parse_context)

    def select_rows(self, each: Any) -> list[Any]:
        choices = each if isinstance(each, list) else [each]
        return next(filter(None, (self.select(choice)[0] for choice in choices)), [])

    def link(self, href: str | None) -> str | None:
        """The page that a link leads to, if it leads to another."""
        if not href or href.lstrip().startswith("#"):
            return None
        try:
            base = self.parse_context.base or "http://page.invalid/"
            return urls.resolve(href, base, self.parse_context.link_encoding)
        except ValueError:
            return None
