import shutil
import time
from contextlib import ExitStack
from pathlib import Path

import pytest

from examples.server import serving
from tests.support.project import Project

EXAMPLES = Path(__file__).parents[2] / "examples"


class Example(Project):
    """A copy of an example's folder, and its site. `log` has each request with its time."""

    def __init__(self, folder, website, run_arguments):
        super().__init__(folder)
        self.website = website
        self.run_arguments = run_arguments
        self.url = ""
        self.log = []

    def answer(self, request):
        if request.path != "/robots.txt":
            self.log.append((time.monotonic(), request))
        return self.website(request)

    @property
    def paths(self):
        return [request.path for _, request in self.log]

    def run_command(self, job, *arguments):
        return "run", job, "--var", f"site={self.url}", *arguments, *self.run_arguments

    def run(self, job, *arguments):
        result = self.cli(*self.run_command(job, *arguments))
        assert result.returncode == 0, result.stderr
        return result


@pytest.fixture
def run_arguments():
    """What every `run` of an example is also given."""
    return []


@pytest.fixture
def example(tmp_path, run_arguments):
    with ExitStack() as stack:

        def start(name, website):
            leftovers = shutil.ignore_patterns("*.crawl", "*.csv", "*.jsonl", "articles")
            folder = shutil.copytree(EXAMPLES / name, tmp_path / name, ignore=leftovers)
            started = Example(folder, website, run_arguments)
            started.url = stack.enter_context(serving(started.answer))
            return started

        yield start
