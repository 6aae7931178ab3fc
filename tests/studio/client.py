"""The real `rulecrawl studio` command, and its API."""

import http.client
import json
import os
import subprocess
import sys
import time
from urllib.parse import quote, urlsplit

# Resolving any host, even 127.0.0.1, makes Chromium probe its route to a public address.
CHROMIUM_FLAGS = [
    "--host-resolver-rules=MAP * ^NOTFOUND",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


class Refused(Exception):
    def __init__(self, status, error):
        super().__init__(error["message"])
        self.status, self.code = status, error.get("code")


class Studio:
    def __init__(self, folder, env=None):
        self.folder = folder
        self._process = subprocess.Popen(
            [sys.executable, "-m", "rulecrawl", "studio", folder, "--no-browser"],
            stdout=subprocess.PIPE,
            env=os.environ | (env or {}),
            text=True,
        )
        with self._process.stdout as output:
            self.address = output.readline().strip()
        self.host = urlsplit(self.address).netloc
        self.token = self.address.partition("#token=")[2]

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def admit(self, context):
        """Carry a browser's requests to the studio. Gives a list of those meant for elsewhere."""
        strays = []

        def carry(route):
            if urlsplit(route.request.url).netloc == self.host:
                route.fulfill(response=route.fetch(timeout=100_000))
            else:
                strays.append(route.request.url)
                route.abort()

        context.route("**/*", carry)
        return strays

    def send(self, path, body=None, **headers):
        connection = http.client.HTTPConnection(self.host, timeout=100)
        headers = {"Authorization": f"Bearer {self.token}", **headers}
        content = None if body is None else json.dumps(body)
        connection.request("GET" if body is None else "POST", path, content, headers)
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def call(self, path, body=None):
        response = self.send(f"/api/{path}", body)
        answer = json.loads(response.body)
        if response.status != 200:
            raise Refused(response.status, answer["error"])
        return answer

    def create(self, source, **more):
        return OpenJob(self, self.call("jobs", {"source": source, **more})["name"])

    def open(self, name, text):
        (self.folder / name).write_text(text, "utf-8")
        return OpenJob(self, name)


class OpenJob:
    def __init__(self, studio, name):
        self.studio, self.name, self.state = studio, name, {}
        self.edit()

    def call(self, action, body=None):
        return self.studio.call(f"jobs/{quote(self.name, safe='')}/{action}", body)

    def edit(self, **request):
        known = {
            key: self.state.get(key) for key in ("revision", "page", "links") if key in self.state
        }
        self.state = self.call("edit", known | request)
        return self.state

    def act(self, do, **details):
        return self.edit(action={"do": do, **details})

    @property
    def text(self):
        return (self.studio.folder / self.name).read_text("utf-8")

    @property
    def columns(self):
        preview = self.state["preview"]
        names = [column["name"] for column in preview["columns"]]
        return {name: [row[at] for row in preview["rows"]] for at, name in enumerate(names)}

    def view(self):
        return self.studio.send(f"/view/{self.state['preview']['sample']}/").body.decode()

    def wait(self, state):
        deadline = time.monotonic() + 90
        while (status := self.call("status"))["state"] != state:
            assert time.monotonic() < deadline, status
            time.sleep(0.1)
        return status

    def run(self, mode="run"):
        self.call("run", {"mode": mode})
        return self.wait("finished")
