"""Every example gives the same rows with forked workers and on Redis."""

from pathlib import Path

import pytest

from tests.examples import test_examples, test_talks

test_countries = test_examples.test_countries_as_a_job
test_encyclopedia = test_examples.test_encyclopedia
test_projects = test_examples.test_projects
test_notices = test_examples.test_notices
test_news = test_examples.test_news
test_talks_and_its_search = test_talks.test_the_whole_site_and_its_search

HOOKS = Path(__file__).parents[2] / "examples/projects/hooks.py"


@pytest.fixture(params=["forks", "redis"])
def run_arguments(request):
    if request.param == "forks":
        return ["--workers", "2"]
    fleet = request.getfixturevalue("fleet")
    for role in ("fetch", "both"):
        fleet.worker("--role", role, "--handlers", HOOKS, wait=False)
    return ["--redis", fleet.url]
