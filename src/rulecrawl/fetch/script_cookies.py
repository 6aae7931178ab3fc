"""Keeps the crawl's jar and one page's `document.cookie` in step."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from playwright.async_api import BrowserContext, Error

from rulecrawl.fetch.cookies import HTTP_ONLY
from rulecrawl.model import urls


class ScriptCookies:
    def __init__(self, url: str, from_jar: str, keep: Callable[[list[str]], None]) -> None:
        """`keep` is given Set-Cookie lines, as if from the page's own URL."""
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
            # The jar itself adds the others to each request, so the browser need never see them.
            if name and not name.startswith(HTTP_ONLY):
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
