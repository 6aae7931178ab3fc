import json
from importlib.resources import files

import pytest
import yaml
from jsonschema import Draft202012Validator

from rulecrawl import JobError
from rulecrawl.cli import main
from rulecrawl.job.job import Job


@pytest.fixture
def schema(capsys):
    assert main(["schema"]) == 0
    return Draft202012Validator(json.loads(capsys.readouterr().out))


def job(**page):
    return {"start": "http://shop.test/", "pages": {"page": page}}


def test_it_is_a_valid_schema_that_takes_the_demo(schema):
    schema.check_schema(schema.schema)
    schema.validate(yaml.safe_load(files("rulecrawl.cli.demo").joinpath("teas.yaml").read_bytes()))


@pytest.mark.parametrize(
    "data",
    [
        job(),
        job(each={"table": "#t"}, table=False, fields={"a": ["b", {"column": 2, "type": "int"}]}),
        job(fields={"a": {"each": "li", "fields": {"b": {"css": "b", "then": {"json": "c"}}}}}),
        job(fields=[{"$name": "a", "$parse_method": "css", "$parse_rule": "a", "$each": []}]),
    ],
)
def test_good_jobs(schema, data):
    schema.validate(data)
    Job(data)


@pytest.mark.parametrize(
    "data",
    [
        {"start": "http://shop.test/"},
        job() | {"max_depth": -1},
        job(format="yaml"),
        job(fields={"a": {"css": "a", "atr": "href"}}),
        job(fields={"a": {"fields": {"b": {"css": "b", "type": "float"}}}}),
        job(fields=[{"$parse_rule": "a"}]),
    ],
)
def test_bad_jobs(schema, data):
    assert not schema.is_valid(data)
    with pytest.raises(JobError):
        Job(data)
