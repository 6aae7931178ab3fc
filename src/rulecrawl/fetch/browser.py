"""Runs a page in Chromium. The browser has no network: each request it wants is made for it."""

import asyncio
import os
import shutil
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from msgspec.structs import replace
from playwright.async_api import Browser as Chromium
from playwright.async_api import Error, Page, Playwright, Request, Route, async_playwright
from playwright.async_api import TimeoutError as BrowserTimeout

from rulecrawl.job.spec import RenderSpec
from rulecrawl.model import urls
from rulecrawl.model.errors import Halt
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Fail, Reason, Retry, Verdict
from rulecrawl.model.response import Response

TABS = 4
MAX_REQUESTS = 2000
MAX_STEPS = 500
# A page is taken as settled once it has asked for nothing for this long.
QUIET_SECONDS = 0.25
CACHE_BYTES = 32 << 20

_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_NO_NETWORK = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-quic",
]
_NOT_NEEDED = ("image", "media", "font", "ping", "eventsource", "manifest")
# Ours to set, or true only of the bytes as they crossed the network.
_OWN_HEADERS = ("accept-encoding", "host", "referer", "user-agent")
_STALE_HEADERS = (b"content-encoding", b"content-length", b"set-cookie", b"transfer-encoding")
_SIZE = "[document.documentElement.scrollHeight, document.documentElement.textContent]"

Load = Callable[[Mission], Awaitable[Response]]


class Navigated(Exception):
    """A script has sent the page elsewhere, which is a redirect like any other."""


class Browser:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._tabs = asyncio.Semaphore(TABS)
        self._launching = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._chromium: Chromium | None = None
        self.cache: dict[str, Response] = {}

    async def close(self) -> None:
        with suppress(Error):
            if self._chromium:
                await self._chromium.close()
        if self._playwright:
            await self._playwright.stop()

    async def render(
        self, response: Response, spec: RenderSpec, agent: str, cookies: str, load: Load
    ) -> tuple[Response, list[tuple[Reason, str]]]:
        """The page as its scripts leave it, and the requests that were not loaded."""
        async with self._tabs:
            chromium = await self._launched()
            tab = _Tab(self, response, load, self._timeout)
            try:
                context = await chromium.new_context(
                    user_agent=agent, service_workers="block", accept_downloads=False
                )
                try:
                    context.set_default_timeout(self._timeout * 1000)
                    await context.route("**/*", tab.serve)
                    await context.route_web_socket("**/*", lambda socket: socket.close())
                    for name, _, value in (pair.partition("=") for pair in cookies.split("; ")):
                        with suppress(Error):
                            cookie: Any = {"name": name, "value": value, "url": response.url}
                            await context.add_cookies([cookie] if name else [])
                    html = await tab.run(await context.new_page(), spec)
                finally:
                    tab.stop()
                    await context.close()
            except (Error, TimeoutError) as error:
                if tab.elsewhere:
                    raise Navigated(tab.elsewhere) from None
                is_slow = isinstance(error, (BrowserTimeout, TimeoutError))
                detail = f"{tab.doing}: {'timed out' if is_slow else str(error).splitlines()[0]}"
                raise Retry(detail, Reason.BROWSER) from None
        body = html.encode(errors="replace")
        return replace(response, content_type="text/html; charset=utf-8", body=body), tab.refused

    async def _launched(self) -> Chromium:
        async with self._launching:
            if self._chromium is None or not self._chromium.is_connected():
                self._playwright = self._playwright or await async_playwright().start()
                self._chromium = await _launch(self._playwright)
            return self._chromium


async def _launch(playwright: Playwright) -> Chromium:
    found = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    try:
        return await playwright.chromium.launch(
            executable_path=os.environ.get("RULECRAWL_BROWSER") or found,
            args=_NO_NETWORK,
            chromium_sandbox=not (is_root or os.environ.get("RULECRAWL_NO_SANDBOX")),
            handle_sigint=False,
        )
    except Error as error:
        raise Halt(
            f"Chromium would not start: {str(error).splitlines()[0]}\nInstall it, name it in "
            "RULECRAWL_BROWSER, or run: playwright install chromium. Where the system allows "
            "no sandbox, set RULECRAWL_NO_SANDBOX=1."
        ) from None


class _Tab:
    def __init__(self, browser: Browser, response: Response, load: Load, timeout: float) -> None:
        self._cache = browser.cache
        self._document: Response | None = response
        self._url = response.url
        self._load = load
        self._timeout = timeout
        self._loading: set[asyncio.Task[Any]] = set()
        self._requests = 0
        self._failure: Verdict | None = None
        self.doing = "loading"
        self.elsewhere: str | None = None
        self.refused: list[tuple[Reason, str]] = []

    async def run(self, page: Page, spec: RenderSpec) -> str:
        self._page = page
        await page.goto(self._url, wait_until="commit")
        await self._settle()
        if spec.wait_for:
            self.doing = f"waiting for {spec.wait_for}"
            await page.wait_for_selector(f"css={spec.wait_for}", state="attached")
            await self._settle()
        limit = MAX_STEPS if isinstance(spec.scroll, bool) else spec.scroll
        for _ in range(limit if spec.scroll or spec.click else 0):
            if not await self._load_more(page, spec):
                break
        else:
            if limit == MAX_STEPS and (spec.scroll or spec.click):
                raise Fail(f"it still grew after {MAX_STEPS} steps. Set scroll: N.", Reason.BROWSER)
        async with asyncio.timeout(self._timeout):
            return await page.content()

    def stop(self) -> None:
        for task in self._loading:
            task.cancel()

    async def _load_more(self, page: Page, spec: RenderSpec) -> bool:
        """Says whether the page changed."""
        self.doing = f"clicking {spec.click}" if spec.click else "scrolling"
        async with asyncio.timeout(self._timeout):
            before = await page.evaluate(_SIZE)
            if spec.scroll:
                await page.evaluate("scrollTo(0, document.documentElement.scrollHeight)")
            if spec.click:
                button = page.locator(f"css={spec.click}").locator("visible=true").first
                if await button.count() and await button.is_enabled():
                    await button.evaluate("element => element.click()")
        await self._settle()
        async with asyncio.timeout(self._timeout):
            return bool(await page.evaluate(_SIZE) != before)

    async def _settle(self) -> None:
        """Time spent waiting for a host's turn is politeness, so only the quiet is timed."""
        deadline = asyncio.get_running_loop().time() + self._timeout
        while True:
            seen = self._requests
            if self._loading:
                await asyncio.wait(self._loading)
            await asyncio.sleep(QUIET_SECONDS)
            if self._failure:
                raise self._failure
            if self.elsewhere:
                raise Navigated(self.elsewhere)
            async with asyncio.timeout(self._timeout):
                is_parsed = await self._page.evaluate("document.readyState") != "loading"
            # A page that polls never goes quiet.
            is_late = asyncio.get_running_loop().time() > deadline
            if (is_parsed and (is_late or seen == self._requests)) or (
                is_late and not self._loading
            ):
                return

    async def serve(self, route: Route) -> None:
        request = route.request
        with suppress(Error):
            if request.is_navigation_request() and request.frame == self._page.main_frame:
                document, self._document = self._document, None
                if document is None:
                    self.elsewhere = request.url
                await (_fulfil(route, document) if document else route.abort("aborted"))
            elif request.resource_type in _NOT_NEEDED:
                await route.abort()
            else:
                self._requests += 1
                self._loading.add(task := asyncio.create_task(self._fetch(request)))
                task.add_done_callback(self._loading.discard)
                await asyncio.wait([task])
                response = None if task.cancelled() else task.result()
                await (_fulfil(route, response) if response else route.abort())

    async def _fetch(self, request: Request) -> Response | None:
        is_static = request.resource_type in ("script", "stylesheet")
        if is_static and request.url in self._cache:
            return self._cache[request.url]
        try:
            if self._requests > MAX_REQUESTS:
                self._failure = Fail(f"it made over {MAX_REQUESTS} requests", Reason.BROWSER)
                return None
            response = await self._load(await _mission(request))
        except (ValueError, Error):
            return None
        except Verdict as verdict:
            self._not_loaded(request, verdict)
            return None
        if response.status == 429 or response.status >= 500:
            self._not_loaded(request, Retry(f"status {response.status}", Reason.HTTP_ERROR))
        cached = sum(len(kept.body) for kept in self._cache.values())
        if is_static and response.status == 200 and cached + len(response.body) < CACHE_BYTES:
            self._cache[request.url] = response
        return response

    def _not_loaded(self, request: Request, verdict: Verdict) -> None:
        self.refused.append((verdict.reason, request.url))
        # Without its own site's data the page would give too few rows. A tracker may well fail.
        if isinstance(verdict, Retry) and urls.host(request.url) == urls.host(self._url):
            self._failure = Retry(f"{request.url}: {verdict.detail}", verdict.reason)


async def _mission(request: Request) -> Mission:
    """Raises ValueError."""
    sent = await request.all_headers()
    headers = {k: v for k, v in sent.items() if k not in _OWN_HEADERS and not k.startswith(":")}
    body = request.post_data_buffer
    data = None if body is None else body.decode(errors="replace")
    return Mission(urls.resolve(request.url), request.method, data, headers=headers)


async def _fulfil(route: Route, response: Response) -> None:
    # Playwright would allow any origin to read a reply that says nothing about that.
    headers = {"access-control-allow-origin": "about:none"}
    for name, value in response.headers:
        if name not in _STALE_HEADERS:
            headers[name.decode("latin-1")] = value.decode("latin-1")
    headers["content-type"] = response.content_type
    await route.fulfill(status=response.status, headers=headers, body=response.body)
