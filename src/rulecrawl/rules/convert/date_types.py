"""This module defines the field types `date` and `datetime`.

Their parser, `dates`, is imported on first use, so that a job without them starts sooner.
"""

from rulecrawl.job.spec import FieldSpec
from rulecrawl.rules.convert.field_type import Converter, FieldType, ignoring_page


def _date(spec: FieldSpec) -> Converter:
    from rulecrawl.rules.convert.dates import date_reader

    return ignoring_page(date_reader(spec.pattern, spec.timezone))


def _datetime(spec: FieldSpec) -> Converter:
    from rulecrawl.rules.convert.dates import datetime_reader

    return ignoring_page(datetime_reader(spec.pattern, spec.timezone))


DATE = FieldType(_date, takes_date_options=True)
DATETIME = FieldType(_datetime, takes_date_options=True)
