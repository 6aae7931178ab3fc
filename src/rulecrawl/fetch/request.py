"""Makes the request for a mission: its secrets, headers, cookies and body."""

import re
from base64 import b64encode
from collections.abc import Mapping
from itertools import chain, cycle

from msgspec.structs import replace

from rulecrawl.fetch.decompress import ACCEPTED
from rulecrawl.fetch.transport import Headers, PreparedRequest
from rulecrawl.job import placeholders
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import map_text
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Fail, Reason

_ACCEPT = b"Accept", b"text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ACCEPT_ENCODING = b"Accept-Encoding", ACCEPTED.encode()
# Pasted from a browser, these would describe another request than the one being sent.
_COMPUTED = ("content-length", "transfer-encoding")
_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_BREAKS_A_LINE = re.compile(r"[\r\n\0]").search


class RequestBuilder:
    """Prepares a worker's requests. The access policy says which credentials each may carry."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._reveal = job.secrets.reveal
        try:
            self._agents = cycle(
                [_header("User-Agent", self._reveal(agent)) for agent in job.settings.user_agents]
            )
            self._prepare_headers()
        except Fail as error:
            raise JobError("fetch", error.detail) from None

    def _prepare_headers(self) -> None:
        """A header that needs a value from the login is left out until there is one."""
        secrets = self._job.secrets
        self._version = secrets.version
        written = {k: v for k, v in self._job.settings.headers.items() if secrets.can_reveal(v)}
        self._for_named = _headers(map_text(written, self._reveal))
        harmless = self._job.access.headers_for_strangers(written)
        self._for_others = _headers(map_text(harmless, self._reveal))

    def reveal(self, mission: Mission) -> Mission:
        """The mission with its references resolved. The result must never be stored."""
        if not mission.references:
            return mission
        mission = replace(mission, headers=self._job.access.headers_to_reveal(mission))
        data = mission.data
        if isinstance(data, str):
            content_type = bodies.raw_content_type(data, mission.headers)
            data = self._reveal(data, bodies.escape_for(content_type, mission.encoding))
        else:
            data = map_text(data, self._reveal)
        return replace(
            mission,
            url=self._reveal(mission.url, urls.escape),
            data=data,
            json=map_text(mission.json, self._reveal),
            headers=map_text(mission.headers, self._reveal),
            references=False,
        )

    def prepare(
        self, mission: Mission, lease: Lease, extra: Mapping[str, str] | None
    ) -> PreparedRequest:
        """The request for a mission whose secrets are filled in. Its URL goes out as it is."""
        job, origin = self._job, urls.origin(mission.url)
        if self._version != job.secrets.version:
            self._prepare_headers()
        clearance = job.access.clearance(origin, lease.home, is_anonymous=lease.anonymous)
        headers = {
            "host": (b"Host", origin.partition("://")[2].encode()),
            "user-agent": next(self._agents),
            "accept": _ACCEPT,
            "accept-encoding": _ACCEPT_ENCODING,
        }
        if extra:
            headers |= _headers(extra)
        if lease.referrer and (referer := _referer(lease.referrer, origin)):
            headers["referer"] = b"Referer", referer.encode()
        if login := clearance.password:
            token = b64encode(self._reveal(login if ":" in login else f"{login}:").encode())
            headers["authorization"] = b"Authorization", b"Basic " + token
        headers |= self._for_named if clearance.job_headers else self._for_others

        body = b""
        if mission.method != "GET" or (mission.has_body and not mission.form):
            if mission.has_body:
                body, content_type = bodies.encode_body(mission)
                if isinstance(mission.data, dict) or "content-type" not in headers:
                    headers["content-type"] = _header("Content-Type", content_type)
            headers["content-length"] = b"Content-Length", b"%d" % len(body)
        if given := mission.headers:
            own = _headers(
                given if clearance.own_headers else job.access.headers_for_strangers(given)
            )
            if "cookie" in own and "cookie" in headers:
                own["cookie"] = _with_newer(headers["cookie"][1], own["cookie"][1])
            headers |= own
        if isinstance(mission.data, dict) and body and content_type != bodies.FORM:
            headers["content-type"] = _header("Content-Type", content_type)
        if lease.cookies and clearance.cookies:
            written = headers["cookie"][1] if "cookie" in headers else b""
            headers["cookie"] = _with_newer(written, lease.cookies.encode("latin-1"))

        request = PreparedRequest(mission.method, mission.url, headers, body)
        if job.secrets.is_used and _has_placeholder(request):
            raise Fail("it repeats a secret where none can be filled in", Reason.BAD_REQUEST)
        return request


def _has_placeholder(request: PreparedRequest) -> bool:
    """A site that saw the mark could write placeholders of its own."""
    parts = request.url.encode(), request.body, *chain.from_iterable(request.headers.values())
    return any(placeholders.MARK.encode() in part.lower() for part in parts)


def _headers(headers: Mapping[str, str]) -> Headers:
    return {k.lower(): _header(k, v) for k, v in headers.items() if k.lower() not in _COMPUTED}


def _header(name: str, value: str) -> tuple[bytes, bytes]:
    if not _NAME(name):
        raise Fail(f"{name!r} is no header name", Reason.BAD_REQUEST)
    if _BREAKS_A_LINE(value := value.strip()):
        raise Fail(f"the header {name} has a line break in it", Reason.BAD_REQUEST)
    return name.encode(), value.encode(errors="replace")


def _referer(referrer: str, origin: str) -> str | None:
    """As browsers send it: in full only within an origin, and never from https to http."""
    has_secret = "${" in referrer or placeholders.MARK in referrer
    if referrer.startswith(f"{origin}/") and not has_secret:
        return referrer
    is_downgrade = referrer.startswith("https:") and origin.startswith("http:")
    return None if is_downgrade else f"{urls.origin(referrer)}/"


def _with_newer(older: bytes, newer: bytes) -> tuple[bytes, bytes]:
    """A cookie that the site has set since replaces the job's own of that name."""
    renewed = {pair.partition(b"=")[0] for pair in newer.split(b"; ")}
    written = (pair.strip() for pair in older.split(b";"))
    kept = [pair for pair in written if pair and pair.partition(b"=")[0] not in renewed]
    return b"Cookie", b"; ".join([*kept, newer])
