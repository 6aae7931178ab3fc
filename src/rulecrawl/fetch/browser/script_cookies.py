"""Keeps the crawl's jar and one page's `document.cookie` in step."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, Error

from rulecrawl.model import urls


class ScriptCookies:
    """Keeps what a page's scripts see of cookies in step with the crawl's jar."""

    def __init__(self, url: str, from_jar: str, keep: Callable[[list[str]], None]) -> None:
        """`from_jar` has no HttpOnly cookie. `keep` gets Set-Cookie lines for the page's URL."""
        self._url = url
        self._from_jar = from_jar
        self._keep = keep
        self._sharing = asyncio.Lock()
        self._from_server: set[str] = set()
        # The last values seen, by name, domain and path.
        self._seen: dict[tuple[str, str, str], str] = {}

    async def attach(self, context: BrowserContext) -> None:
        self._context = context
        root = f"{urls.origin(self._url)}/"
        for pair in self._from_jar.split("; "):
            name, _, value = pair.partition("=")
            if name:
                self._from_server.add(pair)
                with suppress(Error):
                    await context.add_cookies([{"name": name, "value": value, "url": root}])

    def came_from_server(self, lines: tuple[str, ...]) -> None:
        self._from_server.update(line.partition(";")[0].strip() for line in lines)

    async def share(self) -> None:
        """Tell the jar what scripts have set since the last time. It refuses other domains'."""
        hostname = urls.hostname(urls.host(self._url))
        lines = []
        async with self._sharing:
            for cookie in await self._context.cookies():
                name, domain, path = key = cookie["name"], cookie["domain"], cookie["path"]
                pair = f"{name}={cookie['value']}"
                is_new = self._seen.get(key) != pair and pair not in self._from_server
                self._seen[key] = pair
                if is_new and not cookie["httpOnly"] and (domain == hostname or domain[0] == "."):
                    line = f"{pair.encode(errors='replace').decode('latin-1')}; Path={path}"
                    line += f"; Domain={domain}" * (domain != hostname)
                    lines.append(line + "; Secure" * cookie["secure"])
            if lines:
                self._keep(lines)
