"""The manual's examples run, and it has every command and option and no dead link."""

import re
from pathlib import Path

import pytest

from rulecrawl.cli.arguments import parser
from tests.examples.test_docs import SHOP, blocks

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "examples/README.md"]
EXAMPLES = [
    pytest.param(kind, text, id=f"{name}-{number}")
    for name in (
        "python.md",
        "records.md",
        "trust.md",
        "scrapy.md",
        "../README.md",
        "../README.zh.md",
    )
    for number, (kind, text) in enumerate(blocks(name))
    if kind in ("python", "yaml")
]


@pytest.mark.parametrize(("kind", "text"), EXAMPLES)
def test_example(kind, text, serve, project, monkeypatch):
    monkeypatch.chdir(project.folder)
    text = text.replace("https://shop.example", serve(SHOP).url)
    if kind == "python":
        assert "assert " in text
        exec(text, {})
        return
    project.job.write_text(text, "utf-8")
    result = project.crawl()
    assert (result.report.exit_status, len(result.rows)) == (0, 3)
    assert all(all(row.values()) for row in result.rows)


def test_every_command_and_option_is_in_the_reference():
    text = (ROOT / "docs/commands.md").read_text("utf-8")
    for name, command in parser()._subparsers._group_actions[0].choices.items():
        assert f"`rulecrawl {name}" in text
        for option in command._option_string_actions.keys() - {"-h", "--help"}:
            assert re.search(rf"`(add )?{option}[ `]", text), option


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_architecture_page_names_files_that_exist():
    names = re.findall(r"`(\w+/[\w/]+\.py)`", (ROOT / "docs/architecture.md").read_text("utf-8"))
    assert len(names) > 10
    assert [
        name
        for name in names
        if not any((at / name).exists() for at in (ROOT, ROOT / "src/rulecrawl"))
    ] == []
