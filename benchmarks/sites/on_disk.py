"""Writes a generated site to the cache, and again when any generator changes."""

import hashlib
import shutil
from pathlib import Path
from types import ModuleType

from benchmarks.environments import ROOT


def folder_of(site: ModuleType) -> Path:
    folder = ROOT / ".cache/sites" / site.__name__.rpartition(".")[2]
    sources = sorted(Path(__file__).parent.glob("*.py"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    # Written last, so an interrupted site is never taken for a whole one.
    stamp = folder / f".{digest}"
    if not stamp.exists():
        shutil.rmtree(folder, ignore_errors=True)
        for path, html in site.pages():
            file = folder / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(html, encoding="utf-8")
        stamp.touch()
    return folder
