"""The web server behind the example sites. A site is a function from a Request to a Reply."""

import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, NamedTuple
from urllib.parse import parse_qsl


class Request(NamedTuple):
    method: str
    path: str
    query: dict[str, str]
    headers: Any
    body: bytes

    @property
    def site(self) -> str:
        return f"http://{self.headers['Host']}"


class Reply(NamedTuple):
    # Pieces are sent as they come, and need a Content-Length among the headers.
    body: bytes | Iterable[bytes]
    type: str = "text/html; charset=utf-8"
    status: int = 200
    headers: Mapping[str, str] = {}


Website = Callable[[Request], Reply | None]


def as_html(title: str, content: str) -> Reply:
    return Reply(f"<!doctype html><title>{title}</title><h1>{title}</h1>{content}".encode())


def as_json(data: Any, status: int = 200) -> Reply:
    return Reply(json.dumps(data, ensure_ascii=False).encode(), "application/json", status)


class Server(ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True
    block_on_close = False
    request_queue_size = 128

    def __init__(self, website: Website, port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.website = website
        self.url = f"http://127.0.0.1:{self.server_address[1]}"

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


@contextmanager
def serving(website: Website) -> Iterator[str]:
    """Serve in the background on a free port, and give the site's URL."""
    with Server(website) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server.url
        finally:
            server.shutdown()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def respond(self) -> None:
        path, _, query = self.path.partition("?")
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, path, dict(parse_qsl(query)), self.headers, body)
        reply = self.server.website(request) or Reply(b"Not found", "text/plain", 404)
        self.send_response(reply.status)
        for name, value in {"Content-Type": reply.type, **reply.headers}.items():
            self.send_header(name, value)
        if is_whole := isinstance(reply.body, bytes):
            self.send_header("Content-Length", str(len(reply.body)))
        self.end_headers()
        self.wfile.writelines([reply.body] if is_whole else reply.body)

    do_GET = do_POST = respond

    def log_message(self, *_: Any) -> None:
        pass
