import os

import pytest

from tests.support.fleet import REDIS, Fleet


@pytest.fixture(scope="session")
def has_redis():
    if not os.path.exists(REDIS):
        pytest.skip("there is no redis-server: run scripts/fetch-redis")


@pytest.fixture
def fleet(has_redis, tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as started:
        yield started
