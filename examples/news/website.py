"""A feed of the five latest articles. A day here lasts a minute, and brings two more."""

import time

from examples.server import Reply, Request, as_html

OPENED = time.monotonic()


def today() -> int:
    return int(time.monotonic() - OPENED) // 60


def answer(request: Request) -> Reply | None:
    latest = 5 + 2 * today()
    if request.path == "/feed.xml":
        links = (f"{request.site}/news/{number}" for number in range(latest, latest - 5, -1))
        items = "".join(f"<item><link>{link}</link></item>" for link in links)
        return Reply(f"<rss><channel>{items}</channel></rss>".encode(), "application/rss+xml")
    number = request.path.removeprefix("/news/")
    if not number.isdecimal() or int(number) > latest:
        return None
    text = f"<h2>Harvest</h2><p>Garden {number} picked its <b>first</b> leaves.</p>"
    return as_html(f"Report {number}", f"<nav>Home</nav><article>{text}</article>")
