"""A real PostgreSQL on loopback, with a password. scripts/fetch-postgres gets the programs."""

import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psycopg

from tests.support.nginx import _free_port

PASSWORD = "open-sesame-41"

_CACHE = Path(__file__).resolve().parents[2] / ".cache"
_PLACES = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"))[::-1], _CACHE / "postgres/bin"]
INITDB = shutil.which("initdb", path=os.pathsep.join([*map(str, _PLACES), *os.get_exec_path()]))


@contextmanager
def serve(*, fsync: bool = False) -> Iterator[str]:
    """Gives the URL of the database "postgres"."""
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(prefix="postgres-") as folder:
        if user:
            shutil.chown(folder, user)
        Path(folder, "password").write_text(PASSWORD)
        Path(folder, "password").chmod(0o644)
        how = {"cwd": folder, "user": user, "stdin": subprocess.DEVNULL}
        options = "-D data -U crawler -A scram-sha-256 --pwfile password -E UTF8 --no-locale -N"
        subprocess.run([INITDB, *options.split()], check=True, stdout=subprocess.DEVNULL, **how)
        port = _free_port()
        command = [Path(INITDB).with_name("postgres"), "-D", "data", "-h", "127.0.0.1", "-k", ""]
        command += ["-p", str(port), f"--fsync={fsync}", "--log-min-messages=fatal"]
        process = subprocess.Popen(command, **how)
        try:
            url = f"postgresql://crawler:{PASSWORD}@127.0.0.1:{port}/postgres"
            _wait_until_ready(process, url)
            yield url
        finally:
            process.send_signal(signal.SIGQUIT)
            process.wait()


def _wait_until_ready(process: subprocess.Popen[bytes], url: str) -> None:
    deadline = time.monotonic() + 60
    while True:
        try:
            return psycopg.connect(url).close()
        except psycopg.OperationalError:
            if process.poll() is not None or time.monotonic() > deadline:
                raise
            time.sleep(0.05)
