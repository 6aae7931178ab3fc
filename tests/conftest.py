import os
from pathlib import Path

import pytest

from tests.support import nginx
from tests.support.fleet import REDIS, Fleet
from tests.support.project import Project
from tests.support.site import Site


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"No test may skip in CI: {report.longrepr}"
    return report


@pytest.fixture
def suites():
    folder = os.environ.get("RULECRAWL_SUITES")
    if not folder:
        pytest.skip("RULECRAWL_SUITES names no folder of public test suites")
    return Path(folder)


@pytest.fixture
def doc_sites():
    if not nginx.PYTHON_DOCS.exists():
        pytest.skip("the documentation sites are not unpacked: run scripts/fetch-doc-sites")


@pytest.fixture
def serve():
    sites = []

    def start(pages, address="127.0.0.1", tls=None):
        sites.append(Site(pages, address, tls))
        return sites[-1]

    yield start
    for site in sites:
        site.stop()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def crawl(project):
    return project.crawl


@pytest.fixture
def quick_retries(monkeypatch):
    """Shortens the waits between attempts, for tests of what happens and not of when."""
    for module in ("frontier.endings", "frontier.politeness", "engine.login"):
        monkeypatch.setattr(f"rulecrawl.{module}.backoff", lambda *_: 0.01)
    monkeypatch.setattr("rulecrawl.frontier.throttle.FIRST_PENALTY", 0.001)
    monkeypatch.setattr("rulecrawl.frontier.endings.DOUBT_CEILING", 0.001)


@pytest.fixture(scope="session")
def has_redis():
    if not os.path.exists(REDIS):
        pytest.skip("there is no redis-server: run scripts/fetch-redis")


@pytest.fixture
def fleet(has_redis, tmp_path_factory):
    with Fleet(tmp_path_factory.mktemp("fleet")) as started:
        yield started
