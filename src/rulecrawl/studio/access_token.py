"""This module decides who may call the studio.

The token travels in a header, never in a cookie: cookies go to every port of a host. What a browser
loads without headers (a frame, a picture, a download) has an unguessable address instead.
"""

import hmac
import secrets
import socket
from ipaddress import ip_address

from aiohttp import web

from rulecrawl.studio.refusals import Refused

APP_POLICY = (
    "default-src 'self'; img-src 'self' data:; object-src 'none'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
# The app reads clicks in the frame, so they share an origin. Nothing in it may run.
FRAME_POLICY = (
    "sandbox allow-same-origin; default-src 'none'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; font-src 'self' data:; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'self'"
)
# For anything else that came from a site, should it be opened on its own.
FILE_POLICY = "sandbox; default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'"
HEADERS = {
    "Content-Security-Policy": APP_POLICY,
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
}


def is_loopback(host: str) -> bool:
    return host == "localhost" or (_is_address(host) and ip_address(host).is_loopback)


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


class Access:
    """This checks that a request comes from the person who started the studio.

    It owns the token, and signs the addresses that a browser loads without headers. `Studio` calls
    it before it serves a request.
    """

    def __init__(self, host: str) -> None:
        self.token = secrets.token_urlsafe(24)
        self._is_local = is_loopback(host)
        self._names = {host.lower(), socket.gethostname().lower()}

    def check(self, request: web.Request) -> None:
        host = request.headers.get("Host", "")
        if not self._is_ours(host):
            raise Refused("forbidden", "The studio does not answer to that host name.", status=403)
        if request.headers.get("Origin", f"http://{host}") != f"http://{host}":
            raise Refused("forbidden", "The studio does not answer other sites.", status=403)
        given = request.headers.get("Authorization", "")
        if request.path.startswith("/api/") and not _same(given, f"Bearer {self.token}"):
            raise Refused("token", "Open the address that rulecrawl studio printed.", status=401)

    def signature(self, subject: str) -> str:
        return hmac.digest(self.token.encode(), subject.encode(), "sha256").hex()[:32]

    def check_signature(self, subject: str, given: str) -> None:
        if not _same(given, self.signature(subject)):
            raise Refused("forbidden", "That address was not given out here.", status=403)

    def _is_ours(self, host: str) -> bool:
        """A site can point a name of its own at this machine, but not an address."""
        name = host[1:].partition("]")[0] if host[:1] == "[" else host.partition(":")[0].lower()
        if self._is_local:
            return is_loopback(name)
        return name == "localhost" or _is_address(name) or name in self._names


def _same(given: str, wanted: str) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), wanted.encode())
