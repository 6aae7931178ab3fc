"""The pool of proxies. They take turns, and one that fails is rested."""

import asyncio
import time
from base64 import b64encode
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from rulecrawl.job.job import Job
from rulecrawl.job.settings import PROXY_SCHEMES
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.reasons import Reason, Retry

FIRST_REST = 30.0
LONGEST_REST = 600.0
# A timeout or a refusal may be the site's doing, so it takes several in a row.
STRIKES = 3
PROVIDER_INTERVAL = 1.0
DEFAULT_PORTS = {"http": 80, "https": 443, "socks5": 1080, "socks5h": 1080}

Provider = Callable[[], Awaitable[list[str]]]


class Proxy(NamedTuple):
    """One proxy's address and credentials."""

    scheme: str
    hostname: str
    port: int
    user: str
    password: str

    def __repr__(self) -> str:
        return f"{self.scheme}://{self.hostname}:{self.port}"

    @property
    def is_socks(self) -> bool:
        return self.scheme.startswith("socks")

    @property
    def authorization(self) -> bytes:
        """A whole header line, or nothing."""
        token = b64encode(f"{self.user}:{self.password}".encode())
        return b"Proxy-Authorization: Basic %s\r\n" % token if self.user else b""


@dataclass
class _Health:
    strikes: int = 0
    rest: float = 0.0
    until: float = 0.0


class ProxyPool:
    """Chooses a proxy for each request, and rests those that fail."""

    def __init__(self, job: Job, provider: Provider | None) -> None:
        self._job = job
        self._provider = provider
        self._asking = asyncio.Lock()
        self._asked_at = -PROVIDER_INTERVAL
        # The least recently used comes first.
        self._health: dict[Proxy, _Health] = {}
        for written in job.settings.proxies:
            self._add(job.secrets.reveal(written, str if written.startswith("${") else urls.escape))
        self.is_used = bool(self._health or provider)

    async def choose(self) -> Proxy:
        """If all are resting, the one whose rest ends first. Never none: that would expose us."""
        if self._provider and not self.has_healthy():
            async with self._asking:
                if not self.has_healthy() and time.monotonic() > self._asked_at + PROVIDER_INTERVAL:
                    self._asked_at = time.monotonic()
                    for text in await self._provider():
                        self._add(text)
        if not self._health:
            raise Retry("the provider gave no proxy", Reason.PROXY)
        now = time.monotonic()
        healthy = (proxy for proxy, health in self._health.items() if health.until <= now)
        proxy = next(healthy, None) or min(self._health, key=lambda p: self._health[p].until)
        self._health[proxy] = self._health.pop(proxy)
        return proxy

    def has_healthy(self) -> bool:
        now = time.monotonic()
        return any(health.until <= now for health in self._health.values())

    def worked(self, proxy: Proxy) -> None:
        self._health[proxy] = _Health()

    def failed(self, proxy: Proxy, *, for_certain: bool) -> None:
        health, now = self._health[proxy], time.monotonic()
        health.strikes += STRIKES if for_certain else 1
        if health.strikes >= STRIKES and health.until <= now:
            health.rest = min(max(FIRST_REST, 2 * health.rest), LONGEST_REST)
            health.until = now + health.rest

    def _add(self, text: str) -> None:
        try:
            parts = urlsplit(text)
            if not (text.startswith(PROXY_SCHEMES) and parts.hostname and parts.path in ("", "/")):
                raise ValueError
            port = parts.port or DEFAULT_PORTS[parts.scheme]
        except ValueError:
            form = "http://USER:PASSWORD@HOST:PORT, with any / # or ? in the password escaped"
            raise JobError("fetch.proxies", f"a proxy's URL is not valid. Write {form}.") from None
        user, password = unquote(parts.username or ""), unquote(parts.password or "")
        self._job.secrets.hide(password)
        self._health.setdefault(
            Proxy(parts.scheme, parts.hostname, port, user, password), _Health()
        )
