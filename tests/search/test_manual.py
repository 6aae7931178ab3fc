import re
from pathlib import Path

import yaml

from tests.support.searching import TALKS, ids

MANUAL = (Path(__file__).parents[2] / "docs/search.md").read_text("utf-8")


def block(language):
    return re.search(rf"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def test_the_examples_work(shelf, project, monkeypatch):
    index = shelf.fill(TALKS, yaml.safe_load(block("yaml"))["search"]["talks"])
    queries = re.findall(r"^\| `(.+?)` \|", MANUAL.partition("## What matches")[0], re.MULTILINE)
    expected = [[2], [2], [1], [1], [2, 3], [1, 2], [2], [2, 3], [1, 2], [2, 3], [1, 2]]
    assert [sorted(ids(index.search(query))) for query in queries] == expected
    monkeypatch.chdir(project.folder)
    exec(block("python"), {})
