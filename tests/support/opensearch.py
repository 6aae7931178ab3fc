"""A real OpenSearch on loopback. scripts/fetch-opensearch gets the programs."""

import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rulecrawl import StoreError
from rulecrawl.search.server.rest_client import RestClient
from tests.support.nginx import _free_port

PREFIX = (Path(__file__).resolve().parents[2] / ".cache/opensearch").resolve()
# Tests end before the optimising compiler would have paid for itself.
SMALL = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UseG1GC"


@contextmanager
def serve(java_options: str = SMALL) -> Iterator[str]:
    """Gives its URL."""
    with tempfile.TemporaryDirectory(prefix="opensearch-") as scratch:
        folder, port = Path(scratch), _free_port()
        # It refuses to run as root, writes in its home, and may not be able to read root's files.
        user = "nobody" if os.geteuid() == 0 else None
        home = shutil.copytree(PREFIX / "libexec/opensearch", folder / "home")
        for name in ("logs", "plugins", "extensions"):
            (home / name).mkdir(exist_ok=True)
        for path in [folder, *folder.rglob("*")] if user else ():
            shutil.chown(path, user)
        settings = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": _free_port(),
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.defpath,
            "OPENSEARCH_JAVA_HOME": _java(folder) if user else str(PREFIX / "lib/jvm"),
            "OPENSEARCH_JAVA_OPTS": java_options,
            "OPENSEARCH_TMPDIR": scratch,
        }
        command = [home / "bin/opensearch", *(f"-E{key}={v}" for key, v in settings.items())]
        with (folder / "log").open("w") as log:
            how = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = subprocess.Popen(command, cwd=home, env=environment, user=user, **how)
        try:
            url = f"opensearch://127.0.0.1:{port}"
            _wait_until_ready(process, url, folder / "log")
            yield url
        finally:
            process.kill()
            process.wait()


def _java(folder: Path) -> str:
    if all(parent.stat().st_mode & 0o001 for parent in PREFIX.parents):
        return str(PREFIX / "lib/jvm")
    return str(shutil.copytree(PREFIX / "lib", folder / "lib", symlinks=True) / "jvm")


def _wait_until_ready(process: subprocess.Popen[bytes], url: str, log: Path) -> None:
    deadline = time.monotonic() + 300
    while True:
        try:
            RestClient(url).call("GET", "/_cluster/health?wait_for_status=yellow")
            return
        except StoreError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(
                    f"OpenSearch did not start:\n{log.read_text()[-3000:]}"
                ) from None
            time.sleep(0.2)
