"""A real Redis on loopback, and real worker processes on it."""

import os
import shutil
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import redis

from tests.support.project import wait_until

REDIS = shutil.which("redis-server") or Path(__file__).parents[2] / ".cache/redis/bin/redis-server"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Fleet:
    def __init__(self, folder: Path, *options, password=None):
        folder.mkdir(exist_ok=True)
        self.folder = folder
        self.port = free_port()
        self.url = f"redis://{f':{password}@' * bool(password)}127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url, retry=None)
        self.workers = []
        self._options = [*options, *(["--requirepass", password] if password else [])]
        self.start_redis()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in [*self.workers, self.server]:
            process.kill()
            process.wait()
        self.client.close()

    def start_redis(self):
        place = ["--bind", "127.0.0.1", "--port", self.port, "--dir", self.folder]
        command = [REDIS, *place, "--save", "", *self._options]
        self.server = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        wait_until(self._answers)

    def kill_redis(self):
        self.server.kill()
        self.server.wait()

    def worker(self, *options, url=None, env=None, wait=True):
        """It runs in a folder that holds none of the job's files."""
        log = self.folder / f"worker-{len(self.workers)}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [sys.executable, "-m", "rulecrawl", "worker", url or self.url, *map(str, options)],
                cwd=self.folder,
                env=os.environ | (env or {}),
                stderr=file,
            )
        process.said = log.read_text
        self.workers.append(process)
        if wait:
            wait_until(lambda: "Waiting for crawls" in process.said() or process.poll() is not None)
        return process

    def stream_lengths(self):
        with suppress(redis.ResponseError):
            keys = self.client.scan_iter(_type="stream")
            return {key.decode().split(":")[2]: self.client.xlen(key) for key in keys}
        return {}

    def _answers(self):
        with suppress(redis.ConnectionError):
            return self.client.ping()
        return False
