"""What goes on the wire for a mission, and which credentials go with it."""

import re
from base64 import b64encode
from collections.abc import Mapping
from itertools import cycle

from msgspec.structs import replace

from rulecrawl.fetch.cookies import HTTP_ONLY
from rulecrawl.fetch.decompress import ACCEPTED
from rulecrawl.fetch.proxies import Proxy
from rulecrawl.job import placeholders
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import has_reference, map_text
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.headers import without_credentials
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Fail, Reason

_ACCEPT = b"Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8\r\n"
_ACCEPT_ENCODING = b"Accept-Encoding: %s\r\n" % ACCEPTED.encode()
# Pasted from a browser, these would describe another request than the one being sent.
_COMPUTED = ("content-length", "transfer-encoding")
_NAME = re.compile(r"[!#$%&'*+.^_`|~0-9A-Za-z-]+").fullmatch
_BREAKS_A_LINE = re.compile(r"[\r\n\0]").search

# Whole header lines, by their names in lower case.
Lines = dict[str, bytes]


class Requests:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._reveal = job.secrets.reveal
        try:
            self._agents = cycle(
                [_line("User-Agent", self._reveal(agent)) for agent in job.settings.user_agents]
            )
            self._prepare_headers()
        except Fail as error:
            raise JobError("fetch", error.detail) from None

    def _prepare_headers(self) -> None:
        """A header that needs a value from the login is left out until there is one."""
        secrets = self._job.secrets
        self._version = secrets.version
        written = {k: v for k, v in self._job.settings.headers.items() if secrets.can_reveal(v)}
        self._for_named = _lines(map_text(written, self._reveal))
        self._for_others = _lines(map_text(without_credentials(written), self._reveal))

    def revealed(self, mission: Mission) -> Mission:
        """The mission with its references resolved. The result must never be stored."""
        if not mission.references:
            return mission
        origin = urls.origin(mission.url)
        if origin not in self._job.scope.named_origins:
            if has_reference([mission.url, None if mission.form else mission.data, mission.json]):
                raise Fail(origin, Reason.CREDENTIALS)
            parts = [mission.url, mission.data, mission.json, mission.headers]
            # What a site repeated does not make the mission's other headers credentials.
            if has_reference(parts) or not has_reference(parts, echoed=True):
                mission = replace(mission, headers=without_credentials(mission.headers))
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

    def wire(
        self,
        mission: Mission,
        lease: Lease,
        origin: str,
        proxy: Proxy | None,
        extra: Mapping[str, str] | None,
    ) -> bytes:
        """The whole request for a revealed mission. Its URL goes out exactly as it is."""
        if self._version != self._job.secrets.version:
            self._prepare_headers()
        is_named = origin in self._job.scope.named_origins and not lease.anonymous
        lines = {
            "host": b"Host: %s\r\n" % origin.partition("://")[2].encode(),
            "user-agent": next(self._agents),
            "accept": _ACCEPT,
            "accept-encoding": _ACCEPT_ENCODING,
        }
        if extra:
            lines |= _lines(extra)
        if lease.referrer and (referer := _referer(lease.referrer, origin)):
            lines["referer"] = b"Referer: %s\r\n" % referer.encode()
        if is_named and self._job.logins and (login := self._job.logins.get(origin)):
            token = b64encode(self._reveal(login if ":" in login else f"{login}:").encode())
            lines["authorization"] = b"Authorization: Basic %s\r\n" % token
        lines |= self._for_named if is_named else self._for_others

        body = b""
        if mission.method != "GET" or (mission.has_body and not mission.form):
            if mission.has_body:
                body, content_type = bodies.encode_body(mission)
                if isinstance(mission.data, dict) or "content-type" not in lines:
                    lines["content-type"] = _line("Content-Type", content_type)
            lines["content-length"] = b"Content-Length: %d\r\n" % len(body)
        if mission.headers:
            # A hook runs on every hop, so what it adds must not follow a redirect elsewhere.
            is_trusted = is_named or origin == lease.home
            own = _lines(mission.headers if is_trusted else without_credentials(mission.headers))
            if "cookie" in own and "cookie" in lines:
                own["cookie"] = _with_newer(
                    lines["cookie"], own["cookie"].partition(b":")[2].strip()
                )
            lines |= own
        if isinstance(mission.data, dict) and body and content_type != bodies.FORM:
            lines["content-type"] = _line("Content-Type", content_type)
        if lease.cookies and not (lease.anonymous and origin in self._job.scope.named_origins):
            from_jar = lease.cookies.replace(HTTP_ONLY, "").encode("latin-1")
            lines["cookie"] = _with_newer(lines.get("cookie", b""), from_jar)

        target = mission.url[len(origin) :]
        if proxy and not proxy.is_socks and origin.startswith("http:"):
            target, lines["proxy-authorization"] = mission.url, proxy.authorization
        start = f"{mission.method} {target} HTTP/1.1\r\n".encode()
        request = b"".join((start, *lines.values(), b"\r\n", body))
        # A site that saw the mark could write placeholders of its own.
        if self._job.secrets.is_used and placeholders.MARK.encode() in request.lower():
            raise Fail("it repeats a secret where none can be filled in", Reason.BAD_REQUEST)
        return request


def _lines(headers: Mapping[str, str]) -> Lines:
    return {k.lower(): _line(k, v) for k, v in headers.items() if k.lower() not in _COMPUTED}


def _line(name: str, value: str) -> bytes:
    if not _NAME(name):
        raise Fail(f"{name!r} is no header name", Reason.BAD_REQUEST)
    if _BREAKS_A_LINE(value := value.strip()):
        raise Fail(f"the header {name} has a line break in it", Reason.BAD_REQUEST)
    return f"{name}: {value}\r\n".encode(errors="replace")


def _referer(referrer: str, origin: str) -> str | None:
    """As browsers send it: in full only within an origin, and never from https to http."""
    has_secret = "${" in referrer or placeholders.MARK in referrer
    if referrer.startswith(f"{origin}/") and not has_secret:
        return referrer
    is_downgrade = referrer.startswith("https:") and origin.startswith("http:")
    return None if is_downgrade else f"{urls.origin(referrer)}/"


def _with_newer(line: bytes, newer: bytes) -> bytes:
    """A cookie that the site has set since replaces the job's own of that name."""
    renewed = {pair.partition(b"=")[0] for pair in newer.split(b"; ")}
    written = (pair.strip() for pair in line.partition(b":")[2].split(b";"))
    kept = [pair for pair in written if pair and pair.partition(b"=")[0] not in renewed]
    return b"Cookie: %s\r\n" % b"; ".join([*kept, newer])
