"""Holds docs/fetching.md to the code."""

import re
from pathlib import Path

import msgspec
import yaml

from rulecrawl import Crawler
from rulecrawl.job.spec import FetchSpec

TEXT = (Path(__file__).parents[2] / "docs/fetching.md").read_text("utf-8")


def blocks(kind):
    return re.findall(rf"^```{kind}\n(.*?)^```", TEXT, re.DOTALL | re.MULTILINE)


def test_every_key_is_listed_with_its_default():
    listed = dict(re.findall(r"^\| `(\w+)` \|.*\| (.*) \|$", TEXT, re.MULTILINE))
    defaults = msgspec.structs.asdict(FetchSpec())
    assert listed.keys() == defaults.keys()
    for key, default in defaults.items():
        assert not default or yaml.safe_load(listed[key].strip("`")) == default


def test_the_jobs_are_valid(project):
    for job in blocks("yaml"):
        project.job.write_text(job)
        assert list(Crawler.from_file(project.job).check().tables) == ["page"]


def test_the_provider_gives_the_proxies_in_its_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "proxies.txt").write_text("http://127.0.0.1:1\n")
    exec(blocks("python")[0], names := {})
    assert names["fresh_proxies"]() == ["http://127.0.0.1:1"]
