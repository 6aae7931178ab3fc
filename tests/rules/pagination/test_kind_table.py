import pytest

from rulecrawl import JobError
from rulecrawl.job.job import Job
from rulecrawl.job.spec import PaginateSpec
from rulecrawl.rules.pagination.kind_table import PAGINATION_KINDS
from rulecrawl.rules.pagination.pagination_kind import PaginationKind
from rulecrawl.rules.ruleset import Rules


def test_every_key_of_paginate_chooses_a_kind_or_is_an_option():
    keys = {"until", "while", "total"}
    for choosing, kind in PAGINATION_KINDS.items():
        keys |= {*choosing, *kind.options}
    assert keys == set(PaginateSpec.__struct_encode_fields__)


def test_every_kind_makes_its_own_requests():
    assert all(kind.following is not PaginationKind.following for kind in PAGINATION_KINDS.values())


@pytest.mark.parametrize("key", ["next", "form"])
def test_an_empty_selector_is_refused(key):
    job = Job({"start": [], "pages": {"list": {"fields": {"n": "b"}, "paginate": {key: ""}}}})
    with pytest.raises(JobError, match=f"paginate.{key}: .*expected a selector"):
        Rules(job)
