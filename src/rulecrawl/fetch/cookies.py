"""The cookie jar, after RFC 6265. Values go back exactly as they came."""

from functools import cache
from typing import Any

import msgspec

from rulecrawl.fetch.response_policy import http_time
from rulecrawl.model import urls

MAX_COOKIE_LENGTH = 16_384
MAX_PER_DOMAIN = 180


class Cookie(msgspec.Struct, frozen=True):
    """One cookie in the jar."""

    name: str
    value: str
    path: str
    host_only: bool
    secure: bool
    expires: float | None
    http_only: bool = False

    def __str__(self) -> str:
        return f"{self.name}={self.value}" if self.name else self.value


class CookieJar:
    """A crawl's cookies. The owner has the only jar, and saves its changes with each commit."""

    def __init__(self, saved: dict[str, bytes]) -> None:
        self._by_domain = {
            domain: msgspec.json.decode(cookies, type=list[Cookie])
            for domain, cookies in saved.items()
        }
        self._changed: set[str] = set()

    def header(self, url: str, now: float, *, for_scripts: bool = False) -> str:
        """The Cookie header for a URL or, `for_scripts`, what `document.cookie` holds there."""
        if not self._by_domain:
            return ""
        hostname, path = _place(url)
        is_secure = url.startswith("https:")
        fitting = [
            cookie
            for domain in _domains(hostname)
            for cookie in self._by_domain.get(domain, ())
            if (domain == hostname or not cookie.host_only)
            and (is_secure or not cookie.secure)
            and (cookie.expires is None or cookie.expires > now)
            and _is_within(path, cookie.path)
            and not (for_scripts and cookie.http_only)
        ]
        fitting.sort(key=lambda cookie: -len(cookie.path))
        return "; ".join(map(str, fitting))

    def receive(self, url: str, lines: tuple[str, ...], now: float) -> None:
        for line in lines:
            if parsed := _parse(line, url, now):
                self._keep(*parsed, now)

    def forget(self, url: str) -> None:
        for domain in self._by_domain.keys() & _domains(_place(url)[0]):
            self._by_domain[domain] = []
            self._changed.add(domain)

    def end_session(self) -> None:
        for domain, cookies in self._by_domain.items():
            cookies[:] = [cookie for cookie in cookies if cookie.expires is not None]
            self._changed.add(domain)

    def take_changes(self) -> dict[str, bytes]:
        changed, self._changed = self._changed, set()
        return {domain: msgspec.json.encode(self._by_domain[domain]) for domain in changed}

    def _keep(self, domain: str, cookie: Cookie, now: float) -> None:
        cookies = {(old.name, old.path): old for old in self._by_domain.get(domain, ())}
        cookies[cookie.name, cookie.path] = cookie
        alive = [c for c in cookies.values() if c.expires is None or c.expires > now]
        self._by_domain[domain] = alive[-MAX_PER_DOMAIN:]
        self._changed.add(domain)


def _parse(line: str, url: str, now: float) -> tuple[str, Cookie] | None:
    pair, *rest = line.split(";")
    name, equals, value = pair.partition("=")
    if not equals:
        name, value = "", name
    has_controls = any(char < " " and char != "\t" for char in pair) or "\x7f" in pair
    if not pair.strip(" \t=") or len(pair) > MAX_COOKIE_LENGTH or has_controls:
        return None
    parts = (attribute.partition("=") for attribute in rest)
    attributes = {key.strip().lower(): text.strip() for key, _, text in parts}

    hostname, page_path = _place(url)
    domain = attributes.get("domain", "").lower().removeprefix(".")
    if domain and domain != hostname and (domain not in _domains(hostname) or _is_suffix(domain)):
        return None
    path = attributes.get("path", "")
    if not path.startswith("/"):
        path = page_path.rpartition("/")[0] or "/"
    max_age = attributes.get("max-age", "")[:18]
    if max_age.removeprefix("-").isdecimal():
        expires: float | None = now + int(max_age)
    else:
        expires = http_time(attributes["expires"]) if "expires" in attributes else None
    secure, http_only = "secure" in attributes, "httponly" in attributes
    name, value = name.strip(" \t"), value.strip(" \t")
    cookie = Cookie(name, value, path, not domain, secure, expires, http_only)
    return domain or hostname, cookie


def _place(url: str) -> tuple[str, str]:
    return urls.hostname(urls.host(url)), url[len(urls.origin(url)) :].partition("?")[0]


def _domains(hostname: str) -> list[str]:
    labels = hostname.split(".")
    if hostname[0] == "[" or labels[-1].isdigit():
        return [hostname]
    return [".".join(labels[start:]) for start in range(len(labels))]


def _is_within(path: str, prefix: str) -> bool:
    return path == prefix or path.startswith(prefix if prefix.endswith("/") else f"{prefix}/")


def site_of(url: str) -> str:
    """The domain that its owner registered, or the address."""
    hostname = _place(url)[0]
    return next((name for name in reversed(_domains(hostname)) if not _is_suffix(name)), hostname)


def _is_suffix(domain: str) -> bool:
    """Whether anyone can register names under it, as under com.cn."""
    return bool(_public_suffixes().is_public(domain))


@cache
def _public_suffixes() -> Any:
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList()
