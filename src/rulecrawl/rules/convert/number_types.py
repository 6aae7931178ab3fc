"""This module defines the field types `int`, `number` and `bool`.

Their parser, `numbers`, is imported on first use, so that a job without them starts sooner.
"""

from rulecrawl.job.spec import FieldSpec
from rulecrawl.rules.convert.field_type import Converter, FieldType, ignoring_page


def _int(spec: FieldSpec) -> Converter:
    from rulecrawl.rules.convert.numbers import to_int

    return ignoring_page(to_int)


def _number(spec: FieldSpec) -> Converter:
    from rulecrawl.rules.convert.numbers import to_number

    return ignoring_page(to_number)


def _bool(spec: FieldSpec) -> Converter:
    from rulecrawl.rules.convert.numbers import to_bool

    return ignoring_page(to_bool)


INT = FieldType(_int, default_types=(int,))
NUMBER = FieldType(_number, default_types=(int, float))
BOOL = FieldType(_bool, default_types=(bool,))
