"""Nothing that the app says is missing in either language."""

import json
import re
from pathlib import Path
from typing import get_args

from rulecrawl.job.spec import ValueType
from rulecrawl.model.holds import HOLD_MEANINGS
from rulecrawl.model.reasons import Problem, Reason
from rulecrawl.studio.web_app import ASSETS

ENGLISH, CHINESE = (json.loads((ASSETS / f"{name}.json").read_bytes()) for name in ("en", "zh"))


def found(pattern, folder: Path, files):
    return set(re.findall(pattern, "".join(p.read_text("utf-8") for p in folder.rglob(files))))


def test_both_languages_have_every_text_with_the_same_blanks():
    assert ENGLISH.keys() == CHINESE.keys()
    for key, english in ENGLISH.items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", CHINESE[key])), key
    untranslated = {key for key, text in CHINESE.items() if text.isascii()}
    assert untranslated == {"other_language", "tab.yaml"}


def test_every_text_that_is_asked_for_exists():
    active = ["running", "pausing", "paused", "finished", "elsewhere"]
    families = {
        "reason.": Reason,
        "problem.": Problem,
        "held.": HOLD_MEANINGS,
        "error.": found(r'Refused\(\s*"(\w+)"', ASSETS.parent, "*.py")
        | found(r'code(?:: str)? ?= ?"(\w+)"', ASSETS.parents[1] / "infer", "*.py")
        | found(r'code"?: "(\w+)"', ASSETS.parent, "**/*.[pj][ys]"),
        "type.": [*get_args(ValueType), "none"],
        "state.": [*active, "new", "broken", "offline"],
        "run.is_": active,
        "tab.": ["build", "yaml", "run", "results"],
        "part.": ["text", "link", "image"],
        "tool.": ["column", "next", "follow"],
        "hint.": ["column", "next", "follow"],
        "flow.no_": ["next", "follow"],
        "flow.remove_": ["next", "follow"],
    }
    assert found(r"\bt\(`([\w.]+)\$", ASSETS, "*.js") == families.keys()
    wanted = {prefix + name for prefix, names in families.items() for name in names}
    assert wanted | found(r'\bt\("([\w.]+)"', ASSETS, "*.js") == ENGLISH.keys()
