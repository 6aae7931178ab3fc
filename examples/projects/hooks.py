"""Signs each request, and keeps the reason for each project that the site refuses."""

import time
from hashlib import sha256

from rulecrawl import Crawler, Row

crawler = Crawler()


@crawler.before_fetch
def add_time(mission):
    mission.data["time"] = int(time.time())


@crawler.before_fetch
def sign(mission):
    text = "&".join(f"{name}={value}" for name, value in sorted(mission.data.items()))
    mission.headers["X-Signature"] = sha256(text.encode()).hexdigest()


@crawler.on_status(400)
def withdrawn(page):
    yield Row("withdrawn", {"id": page.mission.data["id"], "reason": page.json("error")})
