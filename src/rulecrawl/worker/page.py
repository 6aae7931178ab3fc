"""A fetched page, as Python handlers see it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal, NamedTuple, NoReturn, TypedDict, Unpack, overload

from rulecrawl.document.html.markup import Node, is_html, text
from rulecrawl.document.registry import FormatName
from rulecrawl.job.spec import SelectorSpec
from rulecrawl.job.templates import Names
from rulecrawl.model.mission import Mission, PublicMission
from rulecrawl.model.reasons import Fail, Retry, Skip
from rulecrawl.model.response import Response
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.selectors.coercion import to_markup, unix_lines
from rulecrawl.rules.selectors.compiling import CompileContext, compile_selector
from rulecrawl.rules.selectors.selector import Itself, MatchKind, Selector, plain

# Few enough that a selector which only one element is asked for wastes little.
_BLOCK = 32

XPathValue = str | float | bool


class Row(NamedTuple):
    """Yield this to write to another table than the page type's own."""

    table: str
    values: Mapping[str, Any]


class MissionKeys(TypedDict, total=False):
    """What `Page.follow` takes besides the link. They mean what they do in a Mission."""

    method: str
    data: dict[str, Any] | str | None
    json: Any
    headers: dict[str, str]
    page: str | None
    tag: str | None
    carry: dict[str, Any]
    encoding: str
    form: str | None


@lru_cache(maxsize=1024)
def _compiled(
    kind: str, source: str, attr: str | None, form: FormatName, at_page: bool
) -> Selector:
    context = CompileContext.of_page(form, Names())
    if not at_page:
        context = context.in_rows_of(Itself(MatchKind.ELEMENT))
    query: dict[str, Any] = {kind: source}
    return compile_selector(SelectorSpec(**query, attr=attr), context, "")


def _values(selector: Selector, nodes: list[Any], page: ParseContext, many: bool) -> list[Any]:
    if many:
        return [plain(matches, selector.gives) for matches in selector.items(nodes, page)]
    return plain(selector.first(nodes, page), selector.gives)


class _Headers(Mapping[str, str]):
    """Finds a name in any case."""

    def __init__(self, response: Response) -> None:
        self._response = response

    def __getitem__(self, name: str) -> str:
        value = self._response.header(name)
        if value is None:
            raise KeyError(name)
        return value

    def __iter__(self) -> Iterator[str]:
        return (name.decode("latin-1") for name in dict(self._response.headers))

    def __len__(self) -> int:
        return len(dict(self._response.headers))


class _Block(dict[tuple[str, str, str | None], list[Any]]):
    """Neighbouring elements, with the column of values for each selector asked of one of them.

    A handler asks row by row, but a column at a time, as rules read, is much quicker.
    """

    __slots__ = ("nodes", "parse_context")

    def __init__(self, parse_context: ParseContext, nodes: list[Any]) -> None:
        self.parse_context = parse_context
        self.nodes = nodes

    def __missing__(self, query: tuple[str, str, str | None]) -> list[Any]:
        selector = _compiled(*query, _markup_format(self.parse_context), False)
        self[query] = column = _values(selector, self.nodes, self.parse_context, many=False)
        return column


def _markup_format(page: ParseContext) -> FormatName:
    return "html" if is_html(page.root) else "xml"


class _Selectable:
    """The selectors that a page and its parts have in common."""

    __slots__ = ("_parse_context",)
    _parse_context: ParseContext

    @overload
    def css(
        self, selector: str, *, attr: str | None = None, many: Literal[False] = False
    ) -> str | None: ...
    @overload
    def css(self, selector: str, *, attr: str | None = None, many: Literal[True]) -> list[str]: ...
    @overload
    def css(
        self, selector: str, *, attr: str | None = None, many: bool
    ) -> str | list[str] | None: ...
    def css(self, selector: str, *, attr: str | None = None, many: bool = False) -> Any:
        """The first match's text or `attr`, or with `many` a list of all."""
        return self._select("css", selector, attr, many)

    @overload
    def xpath(
        self, selector: str, *, attr: str | None = None, many: Literal[False] = False
    ) -> XPathValue | None: ...
    @overload
    def xpath(
        self, selector: str, *, attr: str | None = None, many: Literal[True]
    ) -> list[XPathValue]: ...
    @overload
    def xpath(
        self, selector: str, *, attr: str | None = None, many: bool
    ) -> XPathValue | list[XPathValue] | None: ...
    def xpath(self, selector: str, *, attr: str | None = None, many: bool = False) -> Any:
        """As `css`. An expression such as `count(//li)` gives a number or a boolean."""
        return self._select("xpath", selector, attr, many)

    @overload
    def regex(self, pattern: str, *, many: Literal[False] = False) -> str | None: ...
    @overload
    def regex(self, pattern: str, *, many: Literal[True]) -> list[str]: ...
    @overload
    def regex(self, pattern: str, *, many: bool) -> str | list[str] | None: ...
    def regex(self, pattern: str, *, many: bool = False) -> Any:
        """The first match, or with `many` a list of all."""
        return self._select("regex", pattern, None, many)

    def each(self, css: str | None = None, *, xpath: str | None = None) -> list["Part"]:
        """The matching elements, to select within."""
        page = self._parse_context
        selector, node = self._prepare("css" if css else "xpath", css or xpath or "", None)
        nodes = selector.all([node], page)[0]
        if selector.gives is not MatchKind.ELEMENT:
            nodes = [found for match in nodes if (found := to_markup(match, page))]
        blocks = [_Block(page, nodes[at : at + _BLOCK]) for at in range(0, len(nodes), _BLOCK)]
        return [Part(block, index) for block in blocks for index in range(len(block.nodes))]

    def _select(self, kind: str, source: str, attr: str | None, many: bool) -> Any:
        selector, node = self._prepare(kind, source, attr)
        return _values(selector, [node], self._parse_context, many)[0]

    def _prepare(self, kind: str, source: str, attr: str | None) -> tuple[Selector, Any]:
        raise NotImplementedError


class Part(_Selectable):
    """One element of a page, as `each` gives it, to select within."""

    __slots__ = ("_block", "_index")

    def __init__(self, block: _Block, index: int) -> None:
        self._parse_context = block.parse_context
        self._block = block
        self._index = index

    def _select(self, kind: str, source: str, attr: str | None, many: bool) -> Any:
        if many or kind == "regex":
            return super()._select(kind, source, attr, many)
        return self._block[kind, source, attr][self._index]

    @property
    def text(self) -> str:
        """The text that a reader sees."""
        return text(self._block.nodes[self._index])

    def _prepare(self, kind: str, source: str, attr: str | None) -> tuple[Selector, Node]:
        form = _markup_format(self._parse_context)
        return _compiled(kind, source, attr, form, False), self._block.nodes[self._index]


class Page(_Selectable):
    """A response, as a handler is given it: selectors on its body, and ways to go on from it."""

    __slots__ = ()

    def __init__(self, parse_context: ParseContext) -> None:
        self._parse_context = parse_context

    @property
    def text(self) -> str:
        """The whole source."""
        return self._parse_context.document.text

    @property
    def mission(self) -> PublicMission:
        return self._parse_context.lease.mission

    @property
    def url(self) -> str:
        """The URL after any redirects."""
        return self.mission.url

    @property
    def tag(self) -> str | None:
        return self.mission.tag

    @property
    def carry(self) -> dict[str, Any]:
        return self.mission.carry

    @property
    def depth(self) -> int:
        return self._parse_context.lease.depth

    @property
    def referrer(self) -> str | None:
        return self._parse_context.lease.referrer

    @property
    def response(self) -> Response:
        return self._parse_context.response

    @property
    def status(self) -> int:
        return self._parse_context.response.status

    @property
    def headers(self) -> Mapping[str, str]:
        return _Headers(self._parse_context.response)

    @property
    def body(self) -> bytes:
        return self._parse_context.response.body

    def json(self, path: str = ".", *, many: bool = False) -> Any:
        """The parsed body, or what a dotted path or JSONPath finds in it."""
        selector = _compiled("json", path, None, "json", True)
        return _values(selector, [self._parse_context.document.json()], self._parse_context, many)[
            0
        ]

    def follow(self, href: str | None, **options: Unpack[MissionKeys]) -> PublicMission | None:
        """A mission for a link on this page. `options` are those of Mission."""
        if href is None:
            return None
        return Mission(href, **options) if options else Mission(href)

    def download(self, href: str | None) -> str | None:
        """Ask for a file. Put the result in a row, where it will read as the file's path."""
        return None if href is None else self._parse_context.download(href)

    def retry(self, why: str = "") -> NoReturn:
        raise Retry(why or f"status {self.status}")

    def skip(self, why: str = "") -> NoReturn:
        raise Skip(why or f"status {self.status}")

    def fail(self, why: str = "") -> NoReturn:
        raise Fail(why or f"status {self.status}")

    def _prepare(self, kind: str, source: str, attr: str | None) -> tuple[Selector, Any]:
        if kind == "regex":
            return _compiled(kind, source, None, "text", True), unix_lines(self.text)
        page, document = self._parse_context, self._parse_context.document
        if not isinstance(page.root, Node):
            is_xml = document.media_type.endswith("xml") and "xhtml" not in document.media_type
            page.root = document.xml() if is_xml else document.html()
        return _compiled(kind, source, attr, _markup_format(page), True), page.root
