"""A fetched page, as Python handlers see it."""

from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

from rulecrawl.document.document import Format
from rulecrawl.document.markup import Node, is_html, text
from rulecrawl.job.spec import SelectorSpec
from rulecrawl.job.templates import Names
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Fail, Retry, Skip
from rulecrawl.model.response import Response
from rulecrawl.rules.compiling import Context, compile_selector
from rulecrawl.rules.crossing import to_markup, unix_lines
from rulecrawl.rules.queries import Attribute, Css
from rulecrawl.rules.reading import Reading
from rulecrawl.rules.selectors import Itself, Kind, Selector, Then, plain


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


@lru_cache(maxsize=1024)
def _lookup(
    kind: str, source: str, attr: str | None, many: bool, form: Format, at_page: bool
) -> Callable[[Any, Reading], Any]:
    """Rules read a column at once, but a handler asks value by value, so each call counts."""
    selector = _compiled(kind, source, attr, form, at_page)
    gives = selector.gives

    def general(node: Any, page: Reading) -> Any:
        if many:
            return plain(selector.items([node], page)[0], gives)
        return plain(selector.first([node], page), gives)[0]

    match selector:
        case Css(adapted=css) if not many:
            return lambda node, _: (found := node.select_one(css)) and text(found)
        case Then(before=Css(adapted=css), after=Attribute(source=name)) if many:
            return lambda node, _: [
                value.strip()
                for found in node.select(css)
                if (value := found.attr(name)) is not None
            ]
        case Then(before=Css(adapted=css), after=Attribute(source=name)):

            def attribute(node: Node, page: Reading) -> Any:
                value = (found := node.select_one(css)) and found.attr(name)
                return value.strip() if value else found and general(node, page)

            return attribute
    return general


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
    """An element. A selector gives its first value, or with `many` a list."""

    __slots__ = ("_form", "_node", "_reading")
    _at_page = False

    def __init__(self, reading: Reading, node: Node | None = None, form: Format = "html") -> None:
        self._reading = reading
        self._node = node
        self._form = form

    def css(self, selector: str, *, attr: str | None = None, many: bool = False) -> Any:
        node = self._node or self._parse()
        return _lookup("css", selector, attr, many, self._form, self._at_page)(node, self._reading)

    def xpath(self, selector: str, *, attr: str | None = None, many: bool = False) -> Any:
        node = self._node or self._parse()
        lookup = _lookup("xpath", selector, attr, many, self._form, self._at_page)
        return lookup(node, self._reading)

    def regex(self, pattern: str, *, many: bool = False) -> Any:
        return _lookup("regex", pattern, None, many, self._form, False)(self._node, self._reading)

    def each(self, css: str | None = None, *, xpath: str | None = None) -> list["Part"]:
        """The matching elements, to select within."""
        node, reading = self._node or self._parse(), self._reading
        kind = "css" if css else "xpath"
        selector = _compiled(kind, css or xpath or "", None, self._form, self._at_page)
        matches = selector.all([node], reading)[0]
        if selector.gives is not Kind.ELEMENT:
            matches = [to_markup(match, reading) for match in matches]
        return [Part(reading, match, self._form) for match in matches if match is not None]

    @property
    def text(self) -> str:
        """The text that a reader sees."""
        return text(self._node or self._parse())

    def _parse(self) -> Node:
        reading, media_type = self._reading, self._reading.document.media_type
        is_xml = media_type.endswith("xml") and "xhtml" not in media_type
        if not isinstance(reading.root, Node):
            reading.root = reading.document.xml() if is_xml else reading.document.html()
        self._node, self._form = reading.root, "html" if is_html(reading.root) else "xml"
        return reading.root


class Page(Part):
    __slots__ = ()
    _at_page = True

    @property
    def text(self) -> str:
        """The whole source."""
        return self._reading.document.text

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
        lookup = _lookup("json", path, None, many, "json", True)
        return lookup(self._reading.document.json(), self._reading)

    def regex(self, pattern: str, *, many: bool = False) -> Any:
        lookup = _lookup("regex", pattern, None, many, "text", True)
        return lookup(unix_lines(self.text), self._reading)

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
