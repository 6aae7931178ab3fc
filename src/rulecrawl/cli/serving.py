"""The command that serves the studio."""

import asyncio
import threading
import webbrowser
from argparse import Namespace
from pathlib import Path

from rulecrawl.cli.terminal import say
from rulecrawl.studio.access_token import is_loopback
from rulecrawl.studio.web_app import serving


def studio(options: Namespace) -> int:
    asyncio.run(_serve(Path(options.folder).resolve(), options))
    return 0


async def _serve(folder: Path, options: Namespace) -> None:
    async with serving(folder, options.host, options.port) as address:
        say(f"The studio for the jobs in {folder} is at the address below.")
        say("Ctrl-C closes it. Crawls that are running go on.")
        if not is_loopback(options.host):
            say("Other machines can reach it, unencrypted. An SSH tunnel is safer.")
        print(address, flush=True)
        if not options.no_browser:
            # A text browser would hold the call until it is closed.
            threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
        await asyncio.Event().wait()
