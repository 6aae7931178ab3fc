"""Lists the formats that a page can be in. Other packages look up here what they need of one.

To add a format, write a module with its reader and add a line to `_TABLE`. The job's `format`
key, the schema, recognition, fetching, the selectors, `init` and the studio then know it.
"""

from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

# What rules see once a document is parsed: a tree of either kind, data, lines, or one string.
ReadAs = Literal["html", "xml", "json", "sheets", "text"]

ZIP = b"PK\x03\x04"
OLE = b"\xd0\xcf\x11\xe0"

_BARE_SELECTORS = {
    "html": "css",
    "xml": "xpath",
    "json": "json",
    "sheets": "column",
    "text": "regex",
}


class Format(NamedTuple):
    """Describes one format: how to recognise it, ask a server for it, and parse it.

    It holds only data, so that looking a format up imports none of its code.
    """

    # As a job writes it after `format:`.
    name: str
    read_as: ReadAs
    # "module:function" in this package, imported on first use. For sheets it is called as
    # `reader(document, wanted_columns, sheet)` and returns a list of `Sheet`. For any other format
    # it is called as `reader(body)` and returns text in the `read_as` language, such as HTML for
    # a PDF. It raises DocumentError. None means that the body is in that language already.
    reader: str | None = None
    # What a message calls it, if not its name in capitals.
    title: str | None = None
    # The first is what a local file with one of the `suffixes` is taken to be.
    media_types: tuple[str, ...] = ()
    suffixes: tuple[str, ...] = ()
    # A binary format begins with one of its `signatures`. Where formats share one, as zip files
    # do, `marker` is something that only this format holds.
    signatures: tuple[bytes, ...] = ()
    marker: bytes = b""
    # The Accept header for its pages, if not the usual one.
    accept: str | None = None

    @property
    def is_binary(self) -> bool:
        return bool(self.signatures)

    @property
    def rows_are_lines(self) -> bool:
        """Whether each line is a row, with no need for `each`."""
        return self.read_as == "sheets"

    @property
    def bare_selector(self) -> str:
        """The kind of selector that a plain string is on such a page."""
        return _BARE_SELECTORS[self.read_as]

    def load_reader(self) -> Callable[..., Any]:
        assert self.reader is not None
        module, _, function = self.reader.partition(":")
        reader: Callable[..., Any] = getattr(import_module(f".{module}", __package__), function)
        return reader


_TABLE = (
    Format("html", "html", media_types=("text/html",), suffixes=(".html", ".htm")),
    Format(
        "json",
        "json",
        media_types=("application/json",),
        suffixes=(".json",),
        accept="application/json, text/plain, */*",
    ),
    Format("xml", "xml", media_types=("application/xml",), suffixes=(".xml",)),
    Format(
        "csv",
        "sheets",
        "tabular.delimited:read_document",
        media_types=("text/csv", "text/tab-separated-values"),
        suffixes=(".csv", ".tsv"),
    ),
    Format(
        "excel",
        "sheets",
        "tabular.workbooks:read_document",
        title="a workbook or an archive",
        signatures=(ZIP, OLE),
    ),
    Format(
        "text", "text", title="plain text", media_types=("text/plain",), suffixes=(".txt", ".log")
    ),
)
FORMATS = {one.name: one for one in _TABLE}
SIGNATURES = tuple(signature for one in _TABLE for signature in one.signatures)

if TYPE_CHECKING:
    FormatName = str
else:
    # Job validation and the JSON schema list the choices from this.
    FormatName = Literal[tuple(FORMATS)]


def by_signature(body: bytes) -> Format | None:
    """The binary format that a body is in. One with a `marker` beats one without."""
    if not body.startswith(SIGNATURES):
        return None
    found = (one for one in _TABLE if body.startswith(one.signatures) and one.marker in body)
    return max(found, key=lambda one: len(one.marker), default=None)


def by_media_type(media_type: str) -> Format | None:
    return next((one for one in _TABLE if media_type in one.media_types), None)


def by_suffix(path: str) -> Format | None:
    """The format that the name of a file suggests."""
    return next((one for one in _TABLE if path.lower().endswith(one.suffixes)), None)


def rows_are_lines(name: object) -> bool:
    """Whether a page type's `format`, which may be missing or invalid, has lines for rows."""
    return any(one.name == name and one.rows_are_lines for one in _TABLE)
