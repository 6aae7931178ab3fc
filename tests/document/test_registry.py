import json
import subprocess
import sys
import tomllib
from types import ModuleType

import pytest

from rulecrawl.document import registry
from rulecrawl.document.document import Document
from rulecrawl.document.registry import FORMATS, ZIP, Format


@pytest.mark.parametrize("form", FORMATS.values(), ids=FORMATS)
def test_each_format_can_be_read(form):
    if form.reader:
        assert callable(form.load_reader())
    else:
        assert form.name == form.read_as


def test_a_marker_tells_apart_formats_with_one_signature(monkeypatch):
    word = Format("word", "html", signatures=(ZIP,), marker=b"word/document.xml")
    monkeypatch.setattr(registry, "_TABLE", (*FORMATS.values(), word))
    assert registry.by_signature(ZIP + b"..word/document.xml") is word
    assert registry.by_signature(ZIP + b"..xl/workbook.xml") is FORMATS["excel"]
    assert registry.by_signature(b"word/document.xml") is None


def test_reading_html_imports_no_other_reader():
    code = "import sys, rulecrawl; rulecrawl.extract(b'<p>a', {'a': 'p'}); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    readers = {form.reader.partition(":")[0] for form in FORMATS.values() if form.reader}
    assert "rulecrawl.document.registry" in loaded
    assert {f"rulecrawl.document.{reader}" for reader in readers}.isdisjoint(loaded)


@pytest.fixture
def toml(monkeypatch):
    """A format that is added as the architecture page says, and whose files can look like JSON."""
    module = ModuleType("toml")
    module.to_json = lambda body: json.dumps(tomllib.loads(body.decode()))
    form = Format("toml", "json", "toml:to_json", media_types=("application/toml",))
    monkeypatch.setitem(sys.modules, "rulecrawl.document.toml", module)
    monkeypatch.setattr(registry, "_TABLE", (*FORMATS.values(), form))
    monkeypatch.setitem(FORMATS, "toml", form)
    return form


def test_a_formats_label_is_believed_over_a_look_of_json(toml):
    assert Document(b"[[books]]\nid = 1", "application/toml").sniff() == "toml"


def test_rules_see_what_the_reader_gives_even_if_the_body_is_json(toml):
    assert Document(b"[1]", "application/toml").read(toml) == {"1": {}}
