"""The package as a new user gets it, outside the checkout."""

import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_demo_runs_from_an_installed_copy(tmp_path, source):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(*UV, "build", "--wheel", "--out-dir", tmp_path, ROOT)
        (package,) = tmp_path.glob("*.whl")
    run(*UV, "venv", "--python", sys.executable, "env")
    run(*UV, "pip", "install", "--python", "env", "-c", ROOT / "constraints.txt", package)
    run(tmp_path / "env/bin/rulecrawl", "demo")
    assert len((tmp_path / "rulecrawl-demo.csv").read_text("utf-8").splitlines()) == 97
    assert list(tmp_path.glob("env/lib/*/site-packages/rulecrawl/py.typed"))
