"""Runs a page in Chromium. The browser has no network: each request it wants is made for it."""

import asyncio
import os
import shutil
from contextlib import suppress

from playwright.async_api import Browser as Chromium
from playwright.async_api import Error, Playwright, async_playwright

from rulecrawl.fetch.browser.tab import Tab
from rulecrawl.fetch.browser.traffic import Traffic
from rulecrawl.job.spec import RenderSpec
from rulecrawl.model.errors import Halt
from rulecrawl.model.reasons import Reason, Retry

TABS = 4
SCRIPT_MEGABYTES = 1024
PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
# Whatever is not intercepted ends here. Addresses go through the resolver too, but UDP does not.
NO_NETWORK = [
    "--host-resolver-rules=MAP * ^NOTFOUND",
    "--no-proxy-server",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
# Even under those flags, WebRTC would ask the system for its route to a public address.
_NO_WEBRTC = "delete globalThis.RTCPeerConnection; delete globalThis.webkitRTCPeerConnection"


class Browser:
    """A worker's Chromium, which is started on first use and lends out tabs."""

    def __init__(self, timeout: float, agent: str) -> None:
        self._timeout = timeout
        self._agent = agent
        self._tabs = asyncio.Semaphore(TABS)
        self._playwright: Playwright | None = None
        self._launch: asyncio.Task[Chromium] | None = None

    async def close(self) -> None:
        if self._launch:
            with suppress(Error, Halt):
                await (await self._launch).close()
        if self._playwright:
            await self._playwright.stop()

    async def render(self, traffic: Traffic, spec: RenderSpec) -> str:
        """The page's markup as its scripts leave it. Raises ControlException or Navigated."""
        async with self._tabs:
            chromium = await self._launched()
            tab = Tab(traffic, spec, self._timeout)
            try:
                context = await chromium.new_context(
                    user_agent=self._agent, service_workers="block", accept_downloads=False
                )
                try:
                    await context.add_init_script(_NO_WEBRTC)
                    return await tab.run(await traffic.open(context))
                finally:
                    traffic.stop()
                    with suppress(Error):
                        await context.close()
            except TimeoutError:
                raise Retry(f"{tab.doing}: timed out", Reason.BROWSER) from None
            except Error as error:
                raise Retry(f"{tab.doing}: {_first_line(error)}", Reason.BROWSER) from None

    async def _launched(self) -> Chromium:
        launch = self._launch
        if launch is None or (launch.done() and not launch.result().is_connected()):
            launch = self._launch = asyncio.create_task(self._start())
        # A launch that was cut short would leave a browser that nobody can close.
        return await asyncio.shield(launch)

    async def _start(self) -> Chromium:
        self._playwright = self._playwright or await async_playwright().start()
        found = next(filter(None, map(shutil.which, PROGRAMS)), None)
        named = os.environ.get("RULECRAWL_BROWSER")
        is_root = hasattr(os, "geteuid") and os.geteuid() == 0
        try:
            return await self._playwright.chromium.launch(
                executable_path=(shutil.which(named) or named) if named else found,
                args=[*NO_NETWORK, f"--js-flags=--max-old-space-size={SCRIPT_MEGABYTES}"],
                chromium_sandbox=not (is_root or os.environ.get("RULECRAWL_NO_SANDBOX")),
                handle_sigint=False,
            )
        except Error as error:
            raise Halt(
                f"Chromium would not start: {_first_line(error)}\nInstall it, name it in "
                "RULECRAWL_BROWSER, or run: playwright install chromium. Where the system allows "
                "no sandbox, set RULECRAWL_NO_SANDBOX=1."
            ) from None


def _first_line(error: Error) -> str:
    """Without the name of Playwright's method, and without its log."""
    return error.message.partition("\n")[0].split(": ", 1)[-1]
