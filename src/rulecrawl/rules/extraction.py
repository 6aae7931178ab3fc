"""This module applies rules to one document outside a crawl, with the code that a crawl uses."""

import logging
import os
import time
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.document.document import Document
from rulecrawl.document.registry import FORMATS, FormatName
from rulecrawl.job.job import Job, mistakes_in
from rulecrawl.job.job_file import read_data
from rulecrawl.job.secrets import map_text
from rulecrawl.job.spec import PageSpec
from rulecrawl.job.validation import validate
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, JobError, UsageError, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import MEANINGS, Problem, Retry, describe_problem
from rulecrawl.model.response import Response
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.pages import PageType, implied_format, page_level_kinds
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.row_rules import as_dicts
from rulecrawl.rules.ruleset import Rules


class Extractor:
    """An extractor holds compiled rules for `extract()`, the CLI, inference and the studio.

    It takes a job, one page type, a map of fields, or a list of `$` rules.
    """

    def __init__(
        self, data: Any, path: Path | None = None, variables: Mapping[str, Any] | None = None
    ) -> None:
        self._path = path
        self._by_format: dict[FormatName, PageType] = {}
        self._rules = None
        with mistakes_in(path):
            if isinstance(data, dict) and isinstance(data.get("pages"), dict) and _is_job(data):
                self.job = Job({"start": [], **data}, path, variables)
                self._rules = Rules(self.job, self.job.handled_elsewhere())
            else:
                self.job = Job({"start": [], "pages": {}})
                self._spec = validate(data if _is_page_type(data) else {"fields": data}, PageSpec)

    def page_type(self, document: Document, name: str | None, url: str) -> PageType:
        if self._rules is not None:
            name = name or self._rules.route(url, next(iter(self._rules.types)))
            if name not in self._rules.types:
                raise UsageError(unknown("page type", name, self._rules.types))
            return self._rules.types[name]
        if name is not None:
            raise UsageError("these rules are not a whole job, so they have no page types")
        form = self._format_for(document)
        if form not in self._by_format:
            spec = replace(self._spec, format=form, follow=[])
            with mistakes_in(self._path):
                self._by_format[form] = PageType("", spec, self.job, lambda _, default: default)
        return self._by_format[form]

    def parse_context(self, response: Response, document: Document) -> ParseContext:
        lease = Lease(0, Mission(response.url))
        page = ParseContext(lease, response, document, self.job.secrets.mask_url)
        page.job_encoding = self.job.encoding
        return page

    def rows(
        self, page_type: PageType, page: ParseContext, table: str | None
    ) -> list[dict[str, Any]]:
        try:
            page_type.open(page)
        except Retry as miss:
            raise DocumentError(f"{MEANINGS[miss.reason]} {miss.detail}".strip()) from None
        frames = page_type.read(page, None if page.steps is None else Links({}, 0))
        if bad_bytes := page.document.bad_bytes():
            page.note(Problem.BAD_BYTES, page.document.encoding, count=bad_bytes)
        if table is not None and table != page_type.table:
            tables = [spec.name for spec in page_type.tables]
            if table not in tables:
                raise UsageError(unknown("table", table, tables))
            frames = [columns for name, columns in page.tables if name == table]
        if self.job.secrets.is_used:
            frames = map_text(frames, self.job.secrets.shown)
        if len(frames) == 1:
            return as_dicts(frames[0])
        return [row for columns in frames for row in as_dicts(columns)]

    def _format_for(self, document: Document) -> FormatName:
        """Without a `format`, the selectors and then the document itself decide."""
        spec = self._spec
        wanted = spec.format or implied_format(spec)
        if wanted and wanted != "html" and (spec.format or wanted != "csv"):
            return wanted
        found = document.sniff()
        kinds = set(page_level_kinds(spec))
        if wanted == "csv":
            return found if FORMATS[found].rows_are_lines else "csv"
        if found == "xml" and spec.format is None and kinds.isdisjoint(("jsonld", "article")):
            return "xml"
        if FORMATS[found].read_as == "html" and spec.format is None:
            return found
        if wanted == "html" or "xpath" in kinds:
            if found == "text":
                document.media_type = "text/html"  # A fragment may begin with text.
            return "html"
        is_prose = spec.each or "regex" in kinds or document.media_type == "text/plain"
        return "csv" if found == "text" and not is_prose else found


def extract(
    document: Any,
    rules: Any,
    *,
    page: str | None = None,
    table: str | None = None,
    url: str | None = None,
) -> list[dict[str, Any]]:
    """The rows of one document: bytes, text or parsed JSON.

    `rules` is data or a file's path. `url` is what relative links start from. Values that will
    not convert, bytes that will not decode and rows that lack a required field are logged as
    warnings.
    """
    if isinstance(rules, (str, os.PathLike)):
        with mistakes_in(Path(rules)):
            extractor = Extractor(read_data(Path(rules)), Path(rules))
    else:
        try:
            extractor = _cached(msgspec.json.encode(rules))
        except (TypeError, RecursionError) as error:
            raise JobError("", f"rules are plain data: {error}") from None
    if isinstance(document, str):
        parsed = Document(document.encode(errors="replace"), encoding="utf-8")
    elif isinstance(document, (bytes, bytearray, memoryview)):
        parsed = Document(bytes(document), encoding=extractor.job.encoding)
    elif isinstance(document, (dict, list)):
        parsed = Document.of_data(document)
    else:
        raise UsageError(f"a document is bytes, text or parsed JSON, not {type(document).__name__}")
    try:
        response = Response(urls.resolve(url) if url else "", fetched_at=time.time())
    except ValueError:
        raise UsageError(f"{url!r} is no valid http:// or https:// URL") from None
    parse_context = extractor.parse_context(response, parsed)
    rows = extractor.rows(extractor.page_type(parsed, page, response.url), parse_context, table)
    for message in problems(parse_context):
        logging.getLogger("rulecrawl").warning("%s", message)
    return rows


def problems(page: ParseContext) -> list[str]:
    """What went wrong in reading a page, beyond rules that matched nothing."""
    return [
        describe_problem(note.problem, note.rule, note.count, note.sample)
        for note in page.notes.values()
        if note.problem is not Problem.EMPTY_RULE or note.sample
    ]


@lru_cache(maxsize=64)
def _cached(encoded_rules: bytes) -> Extractor:
    return Extractor(msgspec.json.decode(encoded_rules))


def _is_job(data: dict[str, Any]) -> bool:
    """A map of fields may well have one called "pages"."""
    return "start" in data or all(isinstance(page, dict) for page in data["pages"].values())


def _is_page_type(data: Any) -> bool:
    return isinstance(data, dict) and (
        "each" in data or isinstance(data.get("fields"), (dict, list))
    )
