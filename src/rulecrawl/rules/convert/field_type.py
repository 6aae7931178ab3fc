"""This module says what a field type is. `type_table` lists the ones that exist."""

from collections.abc import Callable
from typing import Any, NamedTuple

from rulecrawl.job.spec import FieldSpec
from rulecrawl.rules.parse_context import ParseContext

# Converts one value that is not empty. It raises ValueError, with the reason, if it cannot.
Converter = Callable[[Any, ParseContext], Any]


class FieldType(NamedTuple):
    """A field type is one value of a field's `type` key, such as `int` or `date`."""

    # Runs once, when the field is compiled. It raises ValueError if an option is wrong.
    build: Callable[[FieldSpec], Converter]
    # The Python types that a `default` may have while the column still counts as of this type.
    default_types: tuple[type, ...] = ()
    # Whether the field may have `pattern` and `timezone`.
    takes_date_options: bool = False
    # Whether a matched element gives its `href` or `src`, and not its text.
    reads_links: bool = False


def ignoring_page(convert: Callable[[Any], Any]) -> Converter:
    """Make a converter from a function that needs only the value."""
    return lambda value, _: convert(value)
