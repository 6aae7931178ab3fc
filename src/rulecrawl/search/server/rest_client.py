"""This module talks to OpenSearch or Elasticsearch. The few calls used are the same on both."""

import base64
import http.client
import ipaddress
import re
import ssl
import threading
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import msgspec

from rulecrawl.model.errors import StoreError, UsageError, unknown

SCHEMES = ("opensearch", "elasticsearch")
BUSY = (429, 502, 503, 504)
WAITS = (0.5, 2.0, 8.0)
_TIMEOUT = 120
_FORM = "write it as opensearch://USER:PASSWORD@HOST:PORT/NAME, with / ? # @ in a password as %XX"
_is_name = re.compile(r"[^\W_][\w.-]{0,99}").fullmatch


class RestClient:
    """This sends JSON requests to one search server.

    It owns the connection, which it opens on first use. Publishing and `ServerIndex` call it. No
    message that it raises holds the password.
    """

    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            host, port = parts.hostname, parts.port or 9200
            is_valid = parts.scheme in SCHEMES and "@" not in url.partition(parts.netloc)[2]
            if not host or not is_valid or not re.fullmatch(rb"[\w.:-]+", host.encode("idna")):
                raise ValueError
        except ValueError:
            raise UsageError(f"That is not the URL of a search server: {_FORM}.") from None
        self.place = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
        self._name = unquote(parts.path).strip("/")
        if self._name and not (_is_name(self._name) and self._name == self._name.lower()):
            problem = "must be lower-case letters and digits, with . - or _ between"
            raise UsageError(f'{self.place}: the name "{self._name}" {problem}')
        self._headers = {"Accept": "application/json"}
        if parts.username:
            login = f"{unquote(parts.username)}:{unquote(parts.password or '')}"
            self._headers["Authorization"] = f"Basic {base64.b64encode(login.encode()).decode()}"
        self._lock = threading.Lock()
        self._http = http.client.HTTPConnection(host, port, timeout=_TIMEOUT)
        if tls := self._tls(host, dict(parse_qsl(parts.query, keep_blank_values=True))):
            self._http = http.client.HTTPSConnection(host, port, timeout=_TIMEOUT, context=tls)

    def name_for(self, folder: Path | None) -> str:
        """The alias over a crawl's indexes: the URL's path, or else the crawl's name."""
        if not self._name and folder is None:
            raise UsageError(f"{self.place}: add the name that was exported to, as in /talks")
        own = folder.resolve().name.removesuffix(".crawl") if folder else ""
        return self._name or re.sub(r"[^\w.-]+", "-", own.lower()).strip("._-")[:60] or "crawl"

    def call(self, method: str, path: str, body: Any = None, allow: Collection[int] = ()) -> Any:
        """Gives None for a status in `allow`. Bytes are sent as lines of JSON."""
        kind = "x-ndjson" if isinstance(body, bytes) else "json"
        data = body if body is None or isinstance(body, bytes) else msgspec.json.encode(body)
        headers = self._headers | {"Content-Type": f"application/{kind}"}
        for wait in (*WAITS, None):
            status, text = self._exchange(method, path, data, headers)
            if status not in BUSY or wait is None:
                break
            time.sleep(wait)
        if status in allow:
            return None
        if status in (401, 403):
            raise StoreError(
                f"{self.place} refused the user and password, or their rights ({status})."
            )
        try:
            answer = msgspec.json.decode(text, type=dict[str, Any])
        except msgspec.DecodeError:
            raise StoreError(
                f"{self.place} answered {status}, not as a search server does."
            ) from None
        if status >= 300:
            raise StoreError(f"{self.place} answered {status}: {reason_of(answer.get('error'))}")
        return answer

    def close(self) -> None:
        self._http.close()

    def _exchange(
        self, method: str, path: str, data: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        with self._lock:
            while True:
                was_open = self._http.sock is not None
                try:
                    self._http.request(method, path, data, headers)
                    response = self._http.getresponse()
                    return response.status, response.read()
                except (OSError, http.client.HTTPException) as error:
                    self._http.close()
                    # The server may have closed a connection that was kept.
                    if not was_open or isinstance(error, TimeoutError):
                        advice = "Check that it is running, and the URL's ?tls=true or false."
                        raise StoreError(
                            f"{self.place} cannot be reached: {error}. {advice}"
                        ) from None

    def _tls(self, host: str, options: dict[str, str]) -> ssl.SSLContext | None:
        for option in options.keys() - {"tls", "ca"}:
            raise UsageError(f"{self.place}: {unknown('option', option, ['tls', 'ca'])}")
        if options.get("tls", "true") not in ("true", "false"):
            raise UsageError(f"{self.place}: tls must be true or false")
        is_default = "ca" in options or not is_loopback(host)
        if options.get("tls", "true" if is_default else "false") == "false":
            return None
        try:
            return ssl.create_default_context(cafile=options.get("ca"))
        except (OSError, ValueError) as error:
            raise UsageError(f"{options['ca']} cannot be used as a CA file: {error}") from None


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def reason_of(error: Any) -> str:
    if not isinstance(error, dict):
        return str(error)
    cause = error.get("caused_by") or next(iter(error.get("root_cause", ())), None)
    reasons = [error.get("reason") or error.get("type"), cause and reason_of(cause)]
    return ": ".join(dict.fromkeys(filter(None, reasons)))[:500]
