"""The two Python environments: the project's, and the peers', which is kept apart from it."""

import subprocess
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PROJECT = ROOT / ".venv"
PEERS = ROOT / ".cache/peers"


def install_peers() -> None:
    uv, python = PROJECT / "bin/uv", PEERS / "bin/python"
    if not python.exists():
        # The same interpreter as the project's, so that neither has a faster Python.
        subprocess.run(
            [uv, "venv", "-q", "--clear", "-p", PROJECT / "bin/python", PEERS], check=True
        )
    subprocess.run(
        [uv, "pip", "sync", "-q", "-p", python, ROOT / "benchmarks/peers.txt"], check=True
    )


def compile_bytecode(environment: Path) -> None:
    """Otherwise a first run pays for it, and every run does where bytecode is not written."""
    folders = [environment / "lib", ROOT / "src", ROOT / "benchmarks"]
    # Some packages ship templates that are not valid Python, so a failure means nothing.
    command = [environment / "bin/python", "-W", "ignore", "-m", "compileall", "-qq", *folders]
    subprocess.run(command, check=False)


def versions(environment: Path, packages: Iterable[str]) -> list[str]:
    path = [str(folder) for folder in environment.glob("lib/python*/site-packages")]
    return [
        f"{package} {found.version}"
        for package in packages
        for found in metadata.distributions(name=package, path=path)
    ]
