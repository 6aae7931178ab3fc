from typing import get_args

from rulecrawl.job.spec import ValueType
from rulecrawl.rules.convert.type_table import FIELD_TYPES


def test_the_table_has_the_types_that_a_job_may_name():
    assert set(FIELD_TYPES) == set(get_args(ValueType))
