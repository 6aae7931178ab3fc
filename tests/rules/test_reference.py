"""Runs the examples in docs/rules.md: a document, its rules, and what they give."""

import json
import re
from pathlib import Path

import pytest

from rulecrawl.cli import main

TEXT = (Path(__file__).parents[2] / "docs/rules.md").read_text("utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```", TEXT, re.DOTALL | re.MULTILINE)
EXAMPLES = [BLOCKS[at - 1 : at + 2] for at, (kind, _) in enumerate(BLOCKS) if kind == "yaml"]


@pytest.mark.parametrize(("document", "rules", "result"), EXAMPLES)
def test_example(document, rules, result, tmp_path, capsys):
    paths = [tmp_path / f"example.{kind}" for kind, _ in (rules, document)]
    for path, (_, text) in zip(paths, (rules, document), strict=True):
        path.write_text(text, "utf-8")
    kind, expected = result
    assert main(["extract", *map(str, paths), *["--explain"] * (kind == "explain")]) == 0
    output = capsys.readouterr()
    if kind == "explain":
        assert output.err == expected
    else:
        rows = [json.dumps(json.loads(row), ensure_ascii=False) for row in output.out.splitlines()]
        assert (rows, output.err) == (expected.splitlines(), "")


def test_python_example():
    exec(dict(BLOCKS)["python"], {})
