"""This module holds the state of one page while the rules run on it."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulecrawl.document.document import Document
from rulecrawl.document.html import markup
from rulecrawl.model import urls
from rulecrawl.model.outcome import FILE_MARK, Lease, Note
from rulecrawl.model.reasons import Problem
from rulecrawl.model.response import Response

SAMPLE_LENGTH = 200

# Rows are held a column at a time, so that a rule runs once for all the rows of a page.
Columns = dict[str, list[Any]]


class TraceStep(NamedTuple):
    """A trace step records one rule's run on a page, for `--explain` and the studio."""

    rule: str
    # A `Selector`. Selectors import this module, so it cannot import their type.
    selector: Any
    nodes: list[Any]
    values: list[Any]
    row: Columns


class ParseContext:
    """A parse context holds one response, its parsed document, and what the rules find in it.

    Whoever applies the rules makes one for each page, and passes it as `page` to every selector,
    field and follow rule. Compiled rules are shared by all pages, so whatever belongs to a single
    page is kept here.
    """

    __slots__ = (
        "_base", "document", "downloads", "items", "job_encoding", "lease", "mask", "nodes",
        "notes", "overlap", "parsed", "response", "root", "row", "sheet", "steps", "tables",
    )  # fmt: skip

    def __init__(
        self, lease: Lease, response: Response, document: Document, mask: Callable[[str], str] = str
    ) -> None:
        self.lease = lease
        self.response = response
        self.document = document
        self.mask = mask
        self.job_encoding: str | None = None
        self.root: Any = None
        self.sheet: str | None = None
        # The values that templates can see, in step with the nodes being read.
        self.row: Columns = {}
        # Text that has been parsed again, such as JSON in a script tag.
        self.parsed: dict[tuple[str, str], Any] = {}
        self.tables: list[tuple[str, Columns]] = []
        self.notes: dict[tuple[Problem, str], Note] = {}
        # How many nodes `each` has matched.
        self.items = 0
        # The last of those, and how many before them the previous page had given already.
        self.nodes: list[Any] = []
        self.overlap = 0
        # The URLs that fields ask to download. None outside a crawl, where they stay URLs.
        self.downloads: list[str] | None = None
        self.steps: list[TraceStep] | None = None
        self._base: str | None = None

    @property
    def base(self) -> str:
        """What relative links start from. Empty for a file that has no URL."""
        if self._base is None:
            self._base = self.response.url
            href = markup.base_href(self.root) if isinstance(self.root, markup.Tree) else None
            if href is not None:
                try:
                    self._base = urls.resolve(href, self._base, self.link_encoding)
                except ValueError:
                    self._base = self.response.url
        return self._base

    @property
    def link_encoding(self) -> str:
        return self.document.encoding if self.document.body and self.sheet is None else "utf-8"

    def encoding_for_requests(self, preferred: str | None = None) -> str:
        """For forms and query values: `fetch.encoding`, else the form's own, else the page's."""
        return self.job_encoding or preferred or self.link_encoding

    def download(self, href: str) -> str:
        """Ask for a file, and give what stands for it in a row. Raises ValueError."""
        url = urls.resolve(href, self.base, self.link_encoding)
        if self.downloads is None:
            return self.mask(url)
        self.downloads.append(url)
        return FILE_MARK + self.mask(url)

    def trace(self, rule: str, selector: Any, nodes: list[Any], values: list[Any]) -> None:
        if self.steps is not None:
            self.steps.append(TraceStep(rule, selector, nodes, values, self.row))

    def note(self, problem: Problem, rule: str, sample: str = "", count: int = 1) -> None:
        if note := self.notes.get((problem, rule)):
            note.count += count
        else:
            self.notes[problem, rule] = Note(
                problem, rule, count, self.mask(sample)[:SAMPLE_LENGTH]
            )
