"""This module defines the field type `text`, which writes any value as a string."""

from rulecrawl.job.templates import as_text
from rulecrawl.rules.convert.field_type import FieldType, ignoring_page

TEXT = FieldType(lambda _: ignoring_page(as_text), default_types=(str,))
