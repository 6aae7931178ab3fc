"""Serves a folder with the nginx that scripts/fetch-doc-sites unpacks, beside three real sites."""

import os
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

DEBIAN = Path(__file__).resolve().parents[2] / ".cache" / "debian"
NGINX = DEBIAN / "usr/sbin/nginx"

PYTHON_DOCS = DEBIAN / "usr/share/doc/python3.11/html"
POSTGRESQL_DOCS = DEBIAN / "usr/share/doc/postgresql-doc-15/html"
# This one has no index.html: it starts at index.zh-cn.html.
DEBIAN_REFERENCE = DEBIAN / "usr/share/debian-reference"

# Without a master, nginx is one process that keeps the caller's user. Started by root, a worker
# would become "nobody" and could not read a private folder.
CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
error_log error.log crit;
events {{ worker_connections 1024; }}
http {{
    include "{mime_types}";
    default_type application/octet-stream;
    access_log off;
    sendfile on;
    tcp_nopush on;
    keepalive_requests 10000000;
    client_body_temp_path temp;
    fastcgi_temp_path temp;
    proxy_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    server {{
        listen 127.0.0.1:{port};
        root "{folder}";
    }}
}}
"""


@contextmanager
def serve(folder: Path, cpu: int | None = None) -> Iterator[str]:
    """Serve `folder` on a free loopback port, and give the site's URL with a final slash."""
    port = _free_port()
    with tempfile.TemporaryDirectory(prefix="nginx-") as prefix:
        config = Path(prefix, "nginx.conf")
        mime_types = DEBIAN / "etc/nginx/mime.types"
        config.write_text(CONFIG.format(mime_types=mime_types, port=port, folder=folder.resolve()))
        process = subprocess.Popen([NGINX, "-p", prefix, "-c", config], stdin=subprocess.DEVNULL)
        try:
            if cpu is not None:
                os.sched_setaffinity(process.pid, {cpu})
            _wait_until_listening(process, Path(prefix, "nginx.pid"))
            yield f"http://127.0.0.1:{port}/"
        finally:
            process.kill()
            process.wait()


def _free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _wait_until_listening(process: subprocess.Popen[bytes], pid_file: Path) -> None:
    # nginx writes this file once it has the port. A trial connection could reach another
    # process that took the port first.
    deadline = time.monotonic() + 10
    while not pid_file.exists():
        if process.poll() is not None or time.monotonic() > deadline:
            raise RuntimeError("nginx did not start. Its reason is on standard error.")
        time.sleep(0.005)
