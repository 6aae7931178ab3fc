"""Works one page in the browser: waits for it, scrolls and clicks."""

import asyncio
from typing import Any

from playwright.async_api import Error, Page

from rulecrawl.fetch.browser.traffic import Traffic
from rulecrawl.job.spec import RenderSpec
from rulecrawl.model.reasons import Fail, Reason

MAX_STEPS = 500
# A page is taken as settled once it has asked for nothing, and not changed, for this long.
QUIET_SECONDS = 0.25
# How many such waits show that a page only polls, or that a click or scroll had no effect.
PATIENCE = 6

_STATE = """() => {
    const root = document.documentElement;
    if (!root || document.readyState == "loading") return null;
    let hash = 0;
    const text = root.textContent;
    for (let at = 0; at < text.length; at++) hash = (hash * 31 + text.charCodeAt(at)) | 0;
    return [root.getElementsByTagName("*").length, hash];
}"""
_HAS = "selector => document.querySelector(selector) != null"
# Lists often scroll in a pane of their own. The way up first makes the way down a new event.
_SCROLL = """async () => {
    const panes = [document.scrollingElement, ...[...document.querySelectorAll("body, body *")]
        .filter(pane => pane.scrollHeight > pane.clientHeight
            && /auto|scroll/.test(getComputedStyle(pane).overflowY))];
    const scroll = to => panes.forEach(pane => pane?.scroll({top: to(pane), behavior: "instant"}));
    scroll(pane => pane.scrollHeight - 3 * pane.clientHeight);
    await new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    scroll(pane => pane.scrollHeight);
}"""
_CLICK = """selector => {
    const button = [...document.querySelectorAll(selector)]
        .find(found => found.getClientRects().length && !found.disabled);
    button?.dispatchEvent(new MouseEvent("click", {bubbles: true, cancelable: true, view: window}));
    return button != null;
}"""


class Tab:
    """Time spent waiting for a host's turn is politeness, so only the page's own is limited."""

    def __init__(self, traffic: Traffic, spec: RenderSpec, timeout: float) -> None:
        self._traffic = traffic
        self._spec = spec
        self._timeout = timeout
        self._most_waits = max(PATIENCE, int(timeout / QUIET_SECONDS))
        self.doing = "loading"

    async def run(self, page: Page) -> str:
        self._page, spec = page, self._spec
        try:
            await page.goto(self._traffic.url, wait_until="commit", timeout=self._timeout * 1000)
        except Error:
            await self._traffic.check()
            raise
        if spec.wait_for:
            self.doing = f"waiting for {spec.wait_for}"
            await self._wait_for(spec.wait_for)
        state = await self._settle()
        if spec.scroll or spec.click:
            self.doing = f"clicking {spec.click}" if spec.click else "scrolling"
            self._traffic.must_stay = True
            await self._load_all(state)
        async with asyncio.timeout(self._timeout):
            html = await page.content()
        await self._traffic.check()
        return html

    async def _wait_for(self, selector: str) -> None:
        for _ in range(self._most_waits):
            if await self._evaluate(_HAS, selector):
                return
            await self._pause()
        raise TimeoutError

    async def _load_all(self, state: Any) -> None:
        spec = self._spec
        is_counted = not isinstance(spec.scroll, bool)
        for _ in range(spec.scroll if is_counted else MAX_STEPS):
            if spec.scroll:
                await self._evaluate(_SCROLL)
            has_clicked = spec.click and await self._evaluate(_CLICK, spec.click)
            if not (has_clicked or spec.scroll):
                return
            before = state
            # Pages often wait a moment before they ask for more.
            for _ in range(PATIENCE):
                if (state := await self._settle(state)) != before:
                    break
            else:
                return
        if not is_counted:
            raise Fail(f"it still grew after {MAX_STEPS} steps. Set scroll: N.", Reason.BROWSER)

    async def _settle(self, state: Any = None) -> Any:
        """Gives something that differs whenever the page's content does."""
        traffic = self._traffic
        state = state or await self._evaluate(_STATE)
        restless = 0
        for _ in range(self._most_waits):
            before, requests, paths = state, traffic.requests, len(traffic.paths)
            await self._pause()
            state = await self._evaluate(_STATE)
            has_changed, has_asked = state != before, traffic.requests > requests
            if state is not None and not (has_changed or has_asked or traffic.is_busy):
                return state
            # Polling alone, or a clock alone, would go on for ever.
            is_working = state is None or len(traffic.paths) > paths or (has_changed and has_asked)
            restless = 0 if is_working else restless + 1
            if restless >= PATIENCE:
                return state
        if state is None:
            raise TimeoutError
        return state

    async def _pause(self) -> None:
        await self._traffic.drain()
        await asyncio.sleep(QUIET_SECONDS)
        await self._traffic.check()

    async def _evaluate(self, script: str, argument: str | None = None) -> Any:
        """None if the document was replaced meanwhile."""
        try:
            async with asyncio.timeout(self._timeout):
                return await self._page.evaluate(script, argument)
        except Error as error:
            if "context was destroyed" not in error.message:
                raise
            return None
