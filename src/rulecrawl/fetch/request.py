"""What goes on the wire for a mission, and which credentials go with it."""

from base64 import b64encode
from itertools import cycle

from msgspec.structs import replace
from multidict import CIMultiDict

from rulecrawl.fetch.decompress import ACCEPTED
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import has_reference, map_text
from rulecrawl.model import bodies, urls
from rulecrawl.model.headers import without_credentials
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import Fail, Reason

_ACCEPT = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8"
_ACCEPT_JSON = "application/json, text/plain, */*"
# Pasted from a browser, these would describe another request than the one being sent.
_COMPUTED = ("content-length", "transfer-encoding")


class Requests:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._reveal = job.secrets.reveal
        self._agents = cycle([self._reveal(agent) for agent in job.user_agents])
        self._for_named = self._revealed_headers(job.headers)
        self._for_others = self._revealed_headers(without_credentials(job.headers))

    def revealed(self, mission: Mission) -> Mission:
        """The mission with its references resolved. The result must never be stored."""
        if not mission.references:
            return mission
        origin = urls.origin(mission.url)
        if origin not in self._job.scope.named_origins:
            if has_reference([mission.url, mission.data, mission.json]):
                raise Fail(origin, Reason.CREDENTIALS)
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
        self, mission: Mission, lease: Lease, origin: str, wants_json: bool
    ) -> tuple[CIMultiDict[str], bytes | None]:
        """The headers and body for a revealed mission."""
        is_named = origin in self._job.scope.named_origins
        headers = (self._for_named if is_named else self._for_others).copy()
        headers.setdefault("User-Agent", next(self._agents))
        headers.setdefault("Accept", _ACCEPT_JSON if wants_json else _ACCEPT)
        if lease.referrer and (referer := _referer(lease.referrer, origin)):
            headers.setdefault("Referer", referer)
        if self._job.logins and (login := self._job.logins.get(origin)):
            user, _, password = self._reveal(login).partition(":")
            token = b64encode(f"{user}:{password}".encode()).decode()
            headers.setdefault("Authorization", f"Basic {token}")
        body = None
        if mission.has_body:
            body, headers["Content-Type"] = bodies.encode_body(mission)
        if mission.headers:
            # A hook runs on every hop, so what it adds must not follow a redirect elsewhere.
            is_trusted = is_named or origin == lease.home
            own = mission.headers if is_trusted else without_credentials(mission.headers)
            headers.update({k: str(v) for k, v in own.items() if k.lower() not in _COMPUTED})
        if lease.cookies:
            headers["Cookie"] = _merge_cookies(headers.get("Cookie", ""), lease.cookies)
        return headers, body

    def _revealed_headers(self, written: dict[str, str]) -> CIMultiDict[str]:
        headers = CIMultiDict({"Accept-Encoding": ACCEPTED})
        headers.update(
            {k: self._reveal(v) for k, v in written.items() if k.lower() not in _COMPUTED}
        )
        return headers


def _referer(referrer: str, origin: str) -> str | None:
    """As browsers send it: in full only within an origin, and never from https to http."""
    if referrer.startswith(f"{origin}/") and "${" not in referrer:
        return referrer
    is_downgrade = referrer.startswith("https:") and origin.startswith("http:")
    return None if is_downgrade else f"{urls.origin(referrer)}/"


def _merge_cookies(written: str, from_jar: str) -> str:
    """A cookie that the site has set since replaces the job's own of that name."""
    renewed = {pair.partition("=")[0] for pair in from_jar.split("; ")}
    pairs = (pair.strip() for pair in written.split(";"))
    return "; ".join([*(p for p in pairs if p and p.partition("=")[0] not in renewed), from_jar])
