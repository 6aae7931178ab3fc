"""The job file's keys. Validation and the JSON Schema both come from these models."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta, field

from rulecrawl.document.registry import FormatName

Texts = str | list[str]
Count = Annotated[int, Meta(ge=0)]
Positive = Annotated[int, Meta(ge=1)]
Scalar = str | int | float | bool
MetaName = Literal["url", "referrer", "status", "depth", "sheet", "fetched_at"]
ValueType = Literal["text", "int", "number", "bool", "url", "date", "datetime"]

SELECTOR_KINDS = (
    "css", "xpath", "json", "regex", "column", "meta", "header", "value", "jsonld", "article",
)  # fmt: skip


class Spec(msgspec.Struct, forbid_unknown_fields=True, frozen=True, omit_defaults=True):
    """A part of a job file. An unknown key in it is an error."""


class SelectorSpec(Spec, frozen=True):
    """Picks values from a page or a row."""

    css: Texts | None = None
    xpath: Texts | None = None
    json: Any = None
    regex: Texts | None = None
    column: Texts | int | None = None
    meta: MetaName | None = None
    header: Texts | None = None
    value: Any = None
    jsonld: Texts | None = None
    article: bool | Literal["text", "markdown", "html", "title", "author", "date"] | None = None
    attr: str | None = None
    as_: Literal["text", "lines", "html", "markdown"] | None = field(default=None, name="as")
    within: Literal["row", "page"] = "row"
    then: "Selectors | None" = None


Selectors = str | SelectorSpec | list[str | SelectorSpec]


class EachSpec(SelectorSpec, frozen=True):
    """Picks rows. `table` reads an HTML table by its headers."""

    table: Selectors | None = None


Rows = str | EachSpec | list[str | EachSpec]


class FieldSpec(SelectorSpec, frozen=True):
    """One column or, with `fields`, sub-rows."""

    many: bool = False
    join: str | None = None
    default: Any = None
    required: bool = False
    replace: list[str | list[str]] | None = None
    type: ValueType | None = None
    pattern: str | None = None
    timezone: str | None = None
    download: bool = False
    each: Rows | None = None
    fields: "Fields | None" = None
    flatten: bool = False
    table: str | None = None
    key: Texts | None = None


class DollarRule(Spec, frozen=True, rename=lambda name: f"${name}"):
    """A field in the `$` spelling."""

    name: str
    value_type: Literal["raw", "recursion"] = "raw"
    parse_method: Literal["json", "xpath", "css", "regex", "column"] | None = None
    parse_rule: str = ""
    each: list["DollarRule"] = []


Field = str | FieldSpec | list[str | FieldSpec]
Fields = dict[str, Field] | list[DollarRule]


class RequestSpec(Spec, frozen=True):
    """The keys that describe a request, wherever a job has one."""

    url: Any = None
    method: str | None = None
    data: dict[str, Any] | str | None = None
    json: Any = None
    headers: dict[str, Any] = {}
    form: str | None = None
    tag: str | int | None = None


class StartSpec(RequestSpec, frozen=True):
    """A request that begins the crawl."""

    sitemap: Any = None
    page: str | None = None
    for_: dict[str, Any] | str | None = field(default=None, name="for")


class LoginSpec(RequestSpec, frozen=True):
    """A request that is sent first, and again when `expired` matches."""

    fields: Fields = {}
    expired: int | str | SelectorSpec | list[int | str | SelectorSpec] | None = None


class PaginateSpec(Spec, frozen=True):
    """How a listing goes on."""

    next: Selectors | None = None
    offset: str | None = None
    number: str | None = None
    step: Positive | str | None = None
    cursor: str | None = None
    from_: Selectors | None = field(default=None, name="from")
    form: str | None = None
    data: dict[str, Any] | None = None
    in_: Literal["query", "data", "json"] | None = field(default=None, name="in")
    until: Selectors | None = None
    while_: Selectors | None = field(default=None, name="while")
    total: Selectors | None = None
    ahead: Annotated[int, Meta(ge=1, le=256)] = 1


class RenderSpec(Spec, frozen=True):
    """What the browser does before the page is read."""

    wait_for: str | None = None
    scroll: bool | Positive = False
    click: str | None = None


class FollowSpec(SelectorSpec, frozen=True):
    """The requests that a page leads to: a selector's matches, or a `url` template."""

    url: Any = None
    method: str | None = None
    data: dict[str, Any] | str | None = None
    headers: dict[str, Any] = {}
    form: str | None = None
    page: str | None = None
    tag: str | int | None = None
    allow: Texts | None = None
    deny: Texts | None = None
    if_: Selectors | None = field(default=None, name="if")
    carry: Texts | None = None


class PageSpec(Spec, frozen=True):
    """How one type of page is read."""

    format: FormatName | None = None
    sheet: str | Positive | None = None
    match: Texts | None = None
    expect: Selectors | None = None
    each: Rows | None = None
    fields: Fields = {}
    table: str | bool = True
    key: Texts | None = None
    follow: str | FollowSpec | list[str | FollowSpec] = []
    paginate: PaginateSpec | None = None
    phase: Positive = 1
    revisit: str = "always"
    keep: bool = False
    render: bool | RenderSpec = False


class ScopeSpec(Spec, frozen=True):
    """Which discovered links are followed."""

    hosts: Texts | None = None
    allow: Texts | None = None
    deny: Texts | None = None


class FetchSpec(Spec, frozen=True):
    """How requests are sent."""

    concurrency: Annotated[int, Meta(ge=1, le=10_000)] = 64
    per_host: Positive = 4
    delay: Annotated[float, Meta(ge=0, le=3600)] = 0.1
    retries: Count = 3
    timeout: Annotated[float, Meta(gt=0, le=86_400)] = 30
    robots: bool = True
    user_agent: Texts | None = None
    headers: dict[str, Scalar] = {}
    cookies: dict[str, Scalar] | str = {}
    proxies: Texts | None = None
    encoding: str | None = None
    max_size: Positive | str | None = None
    verify: bool | str = True


Weights = dict[str, Annotated[float, Meta(gt=0, le=1000)]]


class SearchSpec(Spec, frozen=True):
    """The fields of one table that are searched, and those that give suggestions, by weight."""

    fields: Weights | None = None
    suggest: Weights | None = None


class ChecksSpec(Spec, frozen=True):
    """When a pass is not believed: the share that it may lose, and the records that it must see."""

    max_loss: Annotated[float, Meta(ge=0, le=1)] = 0.3
    min_rows: Count = 0


class JobSpec(Spec, frozen=True):
    """A rulecrawl job."""

    start: str | StartSpec | list[str | StartSpec]
    pages: dict[str, PageSpec | None]
    name: str | None = None
    order: Literal["bfs", "dfs"] = "bfs"
    max_depth: Count | None = None
    max_pages: Positive | None = None
    scope: ScopeSpec = ScopeSpec()
    vars: dict[str, Any] = {}
    fetch: FetchSpec = FetchSpec()
    login: LoginSpec | None = None
    files: str | None = None
    archive: bool = True
    checks: ChecksSpec = ChecksSpec()
    search: dict[str, SearchSpec] = {}
    handlers: str | None = None


def listed(value: Any) -> list[Any]:
    """Many keys take one value or a list of them."""
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def placed(value: Any, place: str) -> list[tuple[Any, str]]:
    """The same, each with its place in the job file."""
    if isinstance(value, list):
        return [(item, f"{place}.{index}") for index, item in enumerate(value)]
    return [(item, place) for item in listed(value)]
