"""This module defines the pagination kind `number`."""

from rulecrawl.rules.pagination.parameter_kinds import CountingKind


class ByNumber(CountingKind):
    """This kind counts pages, as in `?page=2`."""

    key = "number"
    first = 1
