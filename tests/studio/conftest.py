import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.studio.client import CHROMIUM_FLAGS, Studio


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    studio = Studio(tmp_path_factory.mktemp("home") / "jobs", {"SERVER_SECRET": "of-the-server"})
    yield studio
    studio.stop()


@pytest.fixture
def studio(running):
    """An empty studio."""
    for path in running.folder.iterdir():
        shutil.rmtree(path) if path.is_dir() and not path.is_symlink() else path.unlink()
    return running


@pytest.fixture(scope="module")
def chromium():
    program = os.environ.get("RULECRAWL_BROWSER") or shutil.which("chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def tab(chromium, studio):
    context = chromium.new_context(viewport={"width": 1360, "height": 800}, locale="en-US")
    context.set_default_timeout(60_000)
    strays = studio.admit(context)
    page, errors = context.new_page(), []
    page.on("pageerror", lambda error: errors.append(error.message))
    page.goto(studio.address)
    yield page
    context.unroute_all(behavior="ignoreErrors")
    context.close()
    assert (errors, strays) == ([], [])
