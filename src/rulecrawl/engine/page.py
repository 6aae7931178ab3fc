"""A fetched page, as Python handlers see it."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from rulecrawl.document.document import Format
from rulecrawl.document.markup import Node
from rulecrawl.job.spec import SelectorSpec
from rulecrawl.job.templates import Names
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Fail, Retry, Skip
from rulecrawl.model.response import Response
from rulecrawl.rules.compiling import Context, compile_selector
from rulecrawl.rules.crossing import to_markup
from rulecrawl.rules.reading import Reading
from rulecrawl.rules.selectors import Itself, Kind, Selector, plain


class Row(NamedTuple):
    """Yield this to write to another table than the page type's own."""

    table: str
    values: Mapping[str, Any]


@lru_cache(maxsize=1024)
def _compiled(kind: str, source: str, attr: str | None, form: Format, at_page: bool) -> Selector:
    context = Context.of_page(form, Names())
    if not at_page:
        context = context.in_rows_of(Itself(Kind.ELEMENT))
    query: dict[str, Any] = {kind: source}
    return compile_selector(SelectorSpec(**query, attr=attr), context, "")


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


class Part:
    """A page or one element of it. A selector gives its first value, or with `many` a list."""

    __slots__ = ("_node", "_reading")

    def __init__(self, reading: Reading, node: Node | None = None) -> None:
        self._reading = reading
        self._node = node

    def css(self, selector: str, *, attr: str | None = None, many: bool = False) -> Any:
        return self._select("css", selector, attr, many)

    def xpath(self, selector: str, *, attr: str | None = None, many: bool = False) -> Any:
        return self._select("xpath", selector, attr, many)

    def regex(self, pattern: str, *, many: bool = False) -> Any:
        if self._node is not None:
            return self._select("regex", pattern, None, many)
        return self._values(_compiled("regex", pattern, None, "text", True), self.text, many)

    def each(self, css: str | None = None, *, xpath: str | None = None) -> list["Part"]:
        """The matching elements, to select within."""
        selector, node = self._prepare("css" if css else "xpath", css or xpath or "", None)
        matches = selector.all([node], self._reading)[0]
        nodes = (to_markup(match, self._reading) for match in matches)
        return [Part(self._reading, found) for found in nodes if found is not None]

    @property
    def text(self) -> str:
        """An element's text, or a page's whole source."""
        if self._node is None:
            return self._reading.document.text
        return " ".join(self._node.text.split())

    def _select(self, kind: str, source: str, attr: str | None, many: bool) -> Any:
        return self._values(*self._prepare(kind, source, attr), many)

    def _prepare(self, kind: str, source: str, attr: str | None) -> tuple[Selector, Node]:
        reading = self._reading
        document = reading.document
        is_xml = document.media_type.endswith("xml") and "xhtml" not in document.media_type
        if not isinstance(reading.root, Node):
            reading.root = document.xml() if is_xml else document.html()
        selector = _compiled(kind, source, attr, "xml" if is_xml else "html", self._node is None)
        return selector, reading.root if self._node is None else self._node

    def _values(self, selector: Selector, node: Any, many: bool) -> Any:
        if many:
            return plain(selector.items([node], self._reading)[0], selector.gives)
        return plain(selector.first([node], self._reading), selector.gives)[0]


class Page(Part):
    __slots__ = ()

    @property
    def mission(self) -> Mission:
        return self._reading.lease.mission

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
        return self._reading.lease.depth

    @property
    def referrer(self) -> str | None:
        return self._reading.lease.referrer

    @property
    def response(self) -> Response:
        return self._reading.response

    @property
    def status(self) -> int:
        return self._reading.response.status

    @property
    def headers(self) -> Mapping[str, str]:
        return _Headers(self._reading.response)

    @property
    def body(self) -> bytes:
        return self._reading.response.body

    def json(self, path: str = ".", *, many: bool = False) -> Any:
        """The parsed body, or what a dotted path or JSONPath finds in it."""
        selector = _compiled("json", path, None, "json", True)
        return self._values(selector, self._reading.document.json(), many)

    def follow(self, href: str | None, **options: Any) -> Mission | None:
        """A mission for a link on this page. `options` are those of Mission."""
        return None if href is None else Mission(href, **options)

    def download(self, href: str | None) -> str | None:
        """Ask for a file. Put the result in a row, where it will read as the file's path."""
        return None if href is None else self._reading.download(href)

    def retry(self, why: str = "") -> NoReturn:
        raise Retry(why or f"status {self.status}")

    def skip(self, why: str = "") -> NoReturn:
        raise Skip(why or f"status {self.status}")

    def fail(self, why: str = "") -> NoReturn:
        raise Fail(why or f"status {self.status}")
