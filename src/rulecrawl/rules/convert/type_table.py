"""This module lists the field types, and finds the converter for a field when it is compiled.

To add a type, define a `FieldType` in a file of its own and give it a line in `FIELD_TYPES`.
Job files may use it once its name is in `ValueType` in `job/spec.py`.
"""

from rulecrawl.job.spec import FieldSpec, ValueType
from rulecrawl.model.errors import JobError
from rulecrawl.rules.convert import date_types, number_types, text_type, url_type
from rulecrawl.rules.convert.field_type import Converter, FieldType

FIELD_TYPES: dict[ValueType, FieldType] = {
    "text": text_type.TEXT,
    "int": number_types.INT,
    "number": number_types.NUMBER,
    "bool": number_types.BOOL,
    "url": url_type.URL,
    "date": date_types.DATE,
    "datetime": date_types.DATETIME,
}


def type_of(spec: FieldSpec, place: str) -> FieldType | None:
    """Return the field's type, if it has one. Raises JobError if its options do not fit that."""
    declared = FIELD_TYPES[spec.type] if spec.type else None
    if (spec.pattern or spec.timezone) and not (declared and declared.takes_date_options):
        names = [f'"type: {name}"' for name, one in FIELD_TYPES.items() if one.takes_date_options]
        raise JobError(place, f'"pattern" and "timezone" need {" or ".join(names)}')
    if not spec.download:
        return declared
    if declared not in (None, url_type.URL) or spec.join is not None:
        raise JobError(place, 'a download is a path, so it takes no "type" or "join"')
    return url_type.DOWNLOAD


def converter_for(field_type: FieldType, spec: FieldSpec, place: str) -> Converter:
    """Build the function that converts each of the field's values. Raises JobError."""
    try:
        return field_type.build(spec)
    except ValueError as error:
        raise JobError(place, str(error)) from None
