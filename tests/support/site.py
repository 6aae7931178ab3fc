"""A real HTTP server on loopback whose pages a test writes, and which logs what it is asked."""

import contextlib
import json
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl


@dataclass
class Request:
    method: str
    path: str
    headers: Message
    body: bytes
    time: float

    @property
    def query(self):
        return dict(parse_qsl(self.path.partition("?")[2]))

    @property
    def form(self):
        return dict(parse_qsl(self.body.decode("latin-1"), keep_blank_values=True))

    @property
    def json(self):
        return json.loads(self.body)


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict | list = field(default_factory=dict)
    type: str | None = "text/html; charset=utf-8"
    delay: float = 0


@dataclass
class Raw:
    """Bytes, or an iterable of them, written as they are. The connection then closes."""

    pieces: object


def redirect(location, status=302, **headers):
    extra = {name.replace("_", "-"): value for name, value in headers.items()}
    return Reply(status=status, headers={"Location": location, **extra})


def in_turn(*replies):
    """Each reply once, and the last one from then on."""
    rest = list(replies)
    return lambda request: rest.pop(0) if len(rest) > 1 else rest[0]


def page(title, *links):
    return f"<h1>{title}</h1>" + "".join(f'<a href="{link}">link</a>' for link in links)


class Site(ThreadingHTTPServer):
    """`pages` maps a path, with or without its query, or "*" to a reply or a function."""

    daemon_threads = True
    block_on_close = False
    request_queue_size = 256

    def __init__(self, pages, address="127.0.0.1", tls=None):
        super().__init__((address, 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages = pages
        self.log = []
        self.connections = self.in_flight = self.most_in_flight = 0
        self.lock = threading.Lock()
        self.port = self.server_address[1]
        self.url = f"{'https' if tls else 'http'}://{address}:{self.port}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def server_bind(self):
        # HTTPServer's own would look the address up in DNS.
        self.socket.bind(self.server_address)
        self.server_address = self.socket.getsockname()

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def stop(self):
        self.shutdown()
        self.server_close()

    @property
    def requests(self):
        return [request for request in self.log if request.path != "/robots.txt"]

    @property
    def paths(self):
        return [request.path for request in self.requests]

    def last(self, path):
        return [request for request in self.log if request.path == path][-1]

    def answer(self, request):
        keys = [request.path, request.path.partition("?")[0]]
        keys += ["*"] if request.path != "/robots.txt" else []
        reply = next((self.pages[key] for key in keys if key in self.pages), None)
        if callable(reply):
            reply = reply(request)
        if isinstance(reply, (dict, list)):
            return Reply(json.dumps(reply, ensure_ascii=False), type="application/json")
        if reply is None or isinstance(reply, int):
            return Reply(status=reply or 404)
        return Reply(reply) if isinstance(reply, (str, bytes)) else reply


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def setup(self):
        super().setup()
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server.connections += 1

    def respond(self):
        site = self.server
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(
            self.command, self.requestline.split()[1], self.headers, body, time.time()
        )
        with site.lock:
            site.log.append(request)
            site.in_flight += 1
            site.most_in_flight = max(site.most_in_flight, site.in_flight)
        try:
            reply = site.answer(request)
            time.sleep(getattr(reply, "delay", 0))
        finally:
            with site.lock:
                site.in_flight -= 1
        if isinstance(reply, Raw):
            self.close_connection = True
            with contextlib.suppress(OSError):
                for piece in [reply.pieces] if isinstance(reply.pieces, bytes) else reply.pieces:
                    self.wfile.write(piece)
            return
        content = reply.body.encode() if isinstance(reply.body, str) else reply.body
        headers = list(reply.headers.items() if isinstance(reply.headers, dict) else reply.headers)
        headers += [("Content-Type", reply.type)] if reply.type else []
        lines = [f"HTTP/1.1 {reply.status} X", *(f"{name}: {value}" for name, value in headers)]
        head = "\r\n".join([*lines, f"Content-Length: {len(content)}", "", ""])
        self.wfile.write(head.encode("latin-1") + content)

    do_GET = do_POST = do_PUT = do_DELETE = respond

    def log_message(self, *_):
        pass
