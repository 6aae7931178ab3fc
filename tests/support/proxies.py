"""Small real HTTP and SOCKS5 proxies on loopback, which log where they were asked to go."""

import base64
import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Proxy(socketserver.ThreadingTCPServer):
    daemon_threads = True
    block_on_close = False

    def __init__(self, scheme, login=None):
        super().__init__(("127.0.0.1", 0), _Socks if scheme == "socks5" else _Http)
        self.login = login
        self.targets = []
        self.address = f"127.0.0.1:{self.server_address[1]}"
        self.url = f"{scheme}://{f'{login}@' if login else ''}{self.address}"
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()

    def dial(self, host, port):
        assert host == "localhost" or host.startswith("127.")
        self.targets.append((host, port))
        return socket.create_connection((host, port))


def _relay(one, other):
    with other, contextlib.suppress(OSError):
        while ready := select.select([one, other], [], [], 30)[0]:
            if not (data := ready[0].recv(65536)):
                return
            (other if ready[0] is one else one).sendall(data)


class _Http(socketserver.BaseRequestHandler):
    def handle(self):
        head = b""
        while b"\r\n\r\n" not in head:
            if not (data := self.request.recv(65536)):
                return
            head += data
        method, target, rest = head.decode("latin-1").split(" ", 2)
        token = base64.b64encode((self.server.login or "").encode()).decode()
        authorization = f"Proxy-Authorization: Basic {token}\r\n"
        if self.server.login and authorization not in rest:
            self.request.sendall(b"HTTP/1.1 407 No\r\nContent-Length: 0\r\n\r\n")
            return
        parts = urlsplit(f"//{target}" if method == "CONNECT" else target)
        server = self.server.dial(parts.hostname, parts.port)
        if method == "CONNECT":
            self.request.sendall(b"HTTP/1.1 200 Connection established\r\n\r\n")
        else:
            path = target[len(f"http://{parts.netloc}") :]
            rest = rest.replace(authorization, "").replace("\r\n", "\r\nConnection: close\r\n", 1)
            server.sendall(f"{method} {path} {rest}".encode("latin-1"))
        _relay(self.request, server)


class _Socks(socketserver.StreamRequestHandler):
    rbufsize = 0

    def counted(self):
        return self.rfile.read(self.rfile.read(1)[0])

    def handle(self):
        self.rfile.read(1)
        self.counted()
        self.wfile.write(b"\x05\x02" if self.server.login else b"\x05\x00")
        if self.server.login:
            self.rfile.read(1)
            is_right = b":".join([self.counted(), self.counted()]).decode() == self.server.login
            self.wfile.write(b"\x01\x00" if is_right else b"\x01\x01")
            if not is_right:
                return
        is_address = self.rfile.read(4)[3] == 1
        host = socket.inet_ntoa(self.rfile.read(4)) if is_address else self.counted().decode()
        server = self.server.dial(host, int.from_bytes(self.rfile.read(2)))
        self.wfile.write(b"\x05\x00\x00\x01" + bytes(6))
        _relay(self.request, server)
