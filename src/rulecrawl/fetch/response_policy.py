"""What a response's status and headers ask for. No I/O."""

import codecs
from urllib.parse import quote

from msgspec.structs import replace

from rulecrawl.job.job import Job
from rulecrawl.job.secrets import literal
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import LeaseMessage
from rulecrawl.model.reasons import ControlException, Fail, Reason, Retry, Skip
from rulecrawl.model.response import Response

REDIRECTS = frozenset({301, 302, 303, 307, 308})
_PRINTABLE = bytes(range(0x20, 0x7F))


def http_time(text: str) -> float | None:
    from email.utils import mktime_tz, parsedate_tz

    try:
        parsed = parsedate_tz(text)
        return None if parsed is None else float(mktime_tz((*parsed[:9], parsed[9] or 0)))
    except (ValueError, OverflowError):
        return None


def retry_after(response: Response) -> float | None:
    """The seconds to wait. A date is measured against the server's own clock."""
    value = (response.header("retry-after") or "").strip()
    if value.replace(".", "", 1).isdecimal():
        return min(float(value), 1e9)
    until = http_time(value)
    if until is None:
        return None
    server_now = http_time(response.header("date") or "") or response.fetched_at
    return max(0.0, until - server_now)


def note_answer(message: LeaseMessage, response: Response) -> None:
    """Copy to an outcome or an event what the owner needs for its cookie jar and its pace."""
    message.status, message.cookies = response.status, response.cookies
    if response.status == 429 or response.status >= 500:
        message.retry_after = retry_after(response)


def exception_for(status: int) -> ControlException:
    """For a status that is neither a success nor a redirect."""
    detail = f"status {status}"
    if status in (404, 410):
        return Skip(detail, Reason.DEAD)
    is_passing = status in (408, 425, 429) or (status >= 500 and status not in (501, 505))
    return (Retry if is_passing else Fail)(detail, Reason.HTTP_ERROR)


def location(response: Response) -> str | None:
    values = response.header_values("location") if response.status in REDIRECTS else []
    # The bytes go back as they came, whatever encoding they are in.
    return quote(values[0], _PRINTABLE) if values else None


def next_hop(
    mission: Mission, href: str, base: str, status: int, job: Job, encoding: str = "utf-8"
) -> Mission:
    """The mission as a browser would go on with it."""
    try:
        url = urls.resolve(href, base, encoding)
    except urls.NotHttp:
        raise Skip(f"redirected to {href[:200]}", Reason.NOT_HTTP) from None
    except ValueError:
        raise Skip(f"redirected to {href[:200]}", Reason.BAD_URL) from None
    hop = replace(mission, url=literal(url) if mission.references else url)
    becomes_get = status not in (307, 308) and (
        mission.method == "POST" or status not in (301, 302)
    )
    if becomes_get and not mission.form:
        headers = {k: v for k, v in mission.headers.items() if k.lower() != "content-type"}
        hop = replace(hop, method="GET", data=None, json=None, headers=headers, encoding="utf-8")
    hop.headers = job.access.headers_for_hop(hop.headers, url, mission.url)
    return job.concealed(hop)


def robots_text(body: bytes) -> str:
    """Escaping bytes beyond ASCII lets a rule in any encoding match the URL that has them."""
    if body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        body = body.decode("utf-16", "replace").encode()
    return quote(body.lstrip(codecs.BOM_UTF8), bytes(range(0x80)))
