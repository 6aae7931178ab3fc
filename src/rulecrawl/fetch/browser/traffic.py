"""Answers every request of one page in the browser, by having the crawl's own client make it."""

import asyncio
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Protocol

from playwright.async_api import BrowserContext, Error, Page, Request, Route

from rulecrawl.fetch.browser.script_cookies import ScriptCookies
from rulecrawl.fetch.cookies import site_of
from rulecrawl.fetch.response_policy import exception_for
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import ControlException, Fail, Reason, Retry
from rulecrawl.model.response import Response

MAX_REQUESTS = 2000

_NOT_NEEDED = ("media", "font", "ping", "eventsource", "manifest", "texttrack", "prefetch")
# A failed image would run the page's onerror, which often replaces the address that we came for.
_BLANK_IMAGE = b64decode("R0lGODlhAQABAIAAAAAAAP///yH5BAEAAAAALAAAAAABAAEAAAIBRAA7")
# Ours to set, or true only of the bytes as they crossed the network.
_OWN_HEADERS = ("accept-encoding", "host", "referer", "user-agent")
_STALE_HEADERS = (b"content-encoding", b"content-length", b"set-cookie", b"transfer-encoding")
_ALLOW_ORIGIN = "access-control-allow-origin"


class Load(Protocol):
    """Makes one request for the browser."""

    async def __call__(self, mission: Mission, asker: str, *, is_static: bool) -> Response:
        """`asker` is the URL of the frame that wants it. Raises ControlException."""


class Navigated(Exception):
    """A script has sent the page elsewhere, which is a redirect like any other."""


class Traffic:
    """Answers the requests of one page in the browser, through the crawl's own client."""

    def __init__(
        self, document: Response, cookies: str, load: Load, keep: Callable[[list[str]], None]
    ) -> None:
        """`cookies` are the jar's, and `keep` is told those that scripts set."""
        self.url = document.url
        self._load = load
        self._cookies = ScriptCookies(document.url, cookies, keep)
        # Fetched already, for a frame that is about to ask.
        self._documents = {document.url: document}
        self._loading: set[asyncio.Task[Any]] = set()
        self._ending: Exception | None = None
        self.must_stay = False
        self.requests = 0
        self.paths: set[str] = set()
        self.refused: list[tuple[Reason, str]] = []

    async def open(self, context: BrowserContext) -> Page:
        await self._cookies.attach(context)
        await context.route("**/*", self._serve)
        self._page = page = await context.new_page()
        page.on("websocket", lambda socket: self.refused.append((Reason.NOT_HTTP, socket.url)))
        return page

    @property
    def is_busy(self) -> bool:
        return bool(self._loading)

    async def drain(self) -> None:
        if self._loading:
            await asyncio.wait(self._loading)

    async def check(self) -> None:
        """Raises ControlException or Navigated if the page cannot go on."""
        await self._cookies.share()
        if self._ending:
            raise self._ending

    def stop(self) -> None:
        self._ending = self._ending or Fail()
        for task in self._loading:
            task.cancel()

    async def _serve(self, route: Route) -> None:
        request = route.request
        with suppress(Error):
            if request.resource_type == "image":
                await route.fulfill(content_type="image/gif", body=_BLANK_IMAGE)
            elif not await self._answer(route):
                await route.abort("aborted")

    async def _answer(self, route: Route) -> bool:
        request = route.request
        try:
            if self._ending or request.resource_type in _NOT_NEEDED:
                return False
            # A pop-up's first request has no frame.
            if request.frame.page != self._page:
                return False
            url = urls.resolve(request.url)
        except (Error, ValueError):
            return False
        if request.is_navigation_request():
            is_main = request.frame == self._page.main_frame
            if is_main and self._is_leaving(request, url):
                return False
            if document := self._documents.pop(url, None):
                await self._fulfil(route, document)
                return True
        self.requests += 1
        self.paths.add(url.partition("?")[0])
        if self.requests > MAX_REQUESTS:
            self._ending = Fail(f"it made over {MAX_REQUESTS:,} requests", Reason.BROWSER)
            return False
        self._loading.add(task := asyncio.create_task(self._fetch(route, url)))
        task.add_done_callback(self._loading.discard)
        await asyncio.wait([task])
        return not task.cancelled() and task.result()

    def _is_leaving(self, request: Request, url: str) -> bool:
        """A form that the page posts to its own host is part of loading it."""
        if self.must_stay:
            advice = "To go from page to page, use paginate or follow."
            self._ending = Fail(f"it left for {url}. {advice}", Reason.BROWSER)
        elif request.method != "GET":
            if urls.host(url) != urls.host(self.url):
                self._ending = Fail(f"it posted a form to {url}", Reason.BROWSER)
        elif url != self.url or url not in self._documents:
            self._ending = Navigated(url)
        return self._ending is not None

    async def _fetch(self, route: Route, url: str) -> bool:
        request = route.request
        is_static = request.resource_type in ("script", "stylesheet")
        asker = _asker(request)
        try:
            await self._cookies.share()
            response = await self._load(await _mission(request, url), asker, is_static=is_static)
            if response.status >= 400:
                self._not_loaded(url, exception_for(response.status))
            if response.url != url and request.is_navigation_request():
                # The browser would follow a real redirect by itself, to nowhere.
                self._documents[response.url] = response
                refresh = {"refresh": f"0; url={response.url}"}
                await route.fulfill(content_type="text/html", headers=refresh, body="")
            elif is_static or _may_read(asker, url, response):
                await self._fulfil(route, response)
            else:
                raise Fail(reason=Reason.OUT_OF_SCOPE)
        except ControlException as error:
            self._not_loaded(url, error)
            return False
        except Error:
            return False
        except Exception as error:
            self._ending = error
            return False
        return True

    def _not_loaded(self, url: str, error: ControlException) -> None:
        self.refused.append((error.reason, url))
        # Without its own site's data the page would give too few rows. A tracker may well fail.
        if isinstance(error, Retry) and site_of(url) == site_of(self.url):
            self._ending = self._ending or Retry(f"{url}: {error.detail}", error.reason)

    async def _fulfil(self, route: Route, response: Response) -> None:
        headers = {
            name.decode("latin-1"): value.decode("latin-1")
            for name, value in response.headers
            if name not in _STALE_HEADERS and value.isascii()
        }
        # Playwright would allow any origin to read a reply that says nothing about that.
        headers.setdefault(_ALLOW_ORIGIN, "about:none")
        if response.content_type:
            headers["content-type"] = response.content_type
        if response.cookies and urls.host(response.url) == urls.host(route.request.url):
            self._cookies.came_from_server(response.cookies)
            headers["set-cookie"] = "\n".join(response.cookies)
        await route.fulfill(status=response.status, headers=headers, body=response.body)


def _asker(request: Request) -> str:
    """Frames without a URL of their own act for their parents."""
    frame = request.frame
    while not frame.url.startswith("http") and frame.parent_frame:
        frame = frame.parent_frame
    return frame.url


def _may_read(asker: str, url: str, response: Response) -> bool:
    """The browser sees no redirects, so it cannot tell that another origin has answered."""
    if urls.origin(response.url) in (urls.origin(url), f"https://{urls.host(url)}"):
        return True
    allowed = response.header(_ALLOW_ORIGIN)
    return allowed == "*" or asker.startswith((f"{allowed}/", f"{urls.origin(response.url)}/"))


async def _mission(request: Request, url: str) -> Mission:
    sent = await request.all_headers()
    headers = {k: v for k, v in sent.items() if k not in _OWN_HEADERS and not k.startswith(":")}
    mission = Mission(url, request.method, headers=headers)
    if body := request.post_data_buffer:
        try:
            mission.data = body.decode()
        except UnicodeDecodeError:
            mission.data, mission.encoding = body.decode("latin-1"), "latin-1"
    return mission
