"""Runs the examples in docs/exports.md."""

import re
import shlex
from pathlib import Path

import pytest

from rulecrawl.cli import main

TEXT = (Path(__file__).parents[2] / "docs/exports.md").read_text("utf-8")
BLOCKS = dict(re.findall(r"^```(\w+)\n(.*?)^```", TEXT, re.DOTALL | re.MULTILINE))


@pytest.fixture(autouse=True)
def books(shop, monkeypatch):
    shop.crawl([{"id": 1, "title": "茶经"}], table="books")
    monkeypatch.chdir(shop.project.folder)
    shop.project.job.rename("books.yaml")
    shop.folder.rename("books.crawl")


def test_commands(capsys):
    for line in BLOCKS["sh"].splitlines():
        assert main(shlex.split(line)[1:]) == 0
        assert capsys.readouterr().err.startswith("Wrote 1 record to")


def test_python(capsys):
    names = {}
    exec(BLOCKS["python"], names)
    assert list(names["frame"]["title"]) == ["茶经"]
    assert "records=1" in capsys.readouterr().out
