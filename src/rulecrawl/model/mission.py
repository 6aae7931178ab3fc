"""A mission is one request, and its tag is its identity."""

from hashlib import blake2b
from typing import Any, Literal

import msgspec

from rulecrawl.model import urls

METHODS = ("GET", "POST", "PUT", "DELETE")
# The most redirects that one request may lead through.
MAX_HOPS = 20


class Paging(msgspec.Struct, frozen=True, omit_defaults=True):
    """A mission's place in a chain of pages."""

    # The tag of the chain's first page, which itself has index 0.
    chain: str = ""
    index: int = 0
    # If a template holds the parameter: its name, its value here, and the mission with a slot.
    name: str = ""
    value: Any = None
    template: "Mission | None" = None
    # If the server gives fewer items than asked for: a checksum of the last item so far, and
    # whether the page before this one brought nothing after it.
    after: int = 0
    is_stuck: bool = False
    # The request for a whole step on, in case the server refuses the odd offset of this one.
    instead: "Mission | None" = None


class PublicMission(msgspec.Struct, omit_defaults=True, repr_omit_defaults=True):
    """One request. `data` is a form or raw text, `json` a JSON body, `page` its page type.

    A tag is fetched once a pass. Without one, the page type, method, URL, body and carried
    values make it. Programs know this class as `rulecrawl.Mission`.
    """

    url: str
    method: str = "GET"
    data: dict[str, Any] | str | None = None
    json: Any = None
    headers: dict[str, str] = {}
    page: str | None = None
    tag: str | None = None
    carry: dict[str, Any] = {}
    # The encoding that a form is sent in.
    encoding: str = "utf-8"
    # If set, the URL is fetched and this form in it is submitted, with `data` overriding.
    form: str | None = None

    def __eq__(self, other: object) -> bool:
        """A mission that a hook is given equals one made in Python with the same values."""
        if not isinstance(other, PublicMission):
            return NotImplemented
        values = msgspec.structs.astuple
        return values(Mission.of(self)) == values(Mission.of(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    @property
    def has_body(self) -> bool:
        return self.data is not None or self.json is not None

    @property
    def is_plain(self) -> bool:
        """Whether the URL and page type say everything about this mission."""
        return self.method == "GET" and not (
            self.headers or self.carry or self.form or self.has_body
        )


class Mission(PublicMission):
    """A mission with what the crawl itself keeps about it."""

    # If set, `${NAME}` in the URL, headers and body is resolved on sending, and `$$` is a `$`.
    references: bool = False
    kind: Literal["page", "sitemap", "file"] = "page"
    paging: Paging | None = None

    @classmethod
    def of(cls, given: PublicMission) -> "Mission":
        return given if isinstance(given, cls) else cls(**msgspec.structs.asdict(given))

    @property
    def position(self) -> int:
        """How many pages come before it in its chain."""
        return self.paging.index if self.paging else 0

    @property
    def is_plain(self) -> bool:
        extras = self.headers or self.carry or self.references or self.form or self.paging
        return self.method == "GET" and self.kind == "page" and not (extras or self.has_body)


def default_tag(mission: Mission) -> str:
    verb = mission.method if mission.kind == "page" else mission.kind
    tag = f"{mission.page} {verb} {urls.identity(mission.url)}"
    if not (mission.carry or mission.form or mission.has_body):
        return tag
    rest = [mission.data, mission.json, mission.carry, mission.form]
    return f"{tag} {blake2b(msgspec.json.encode(rest, order='sorted'), digest_size=16).hexdigest()}"


def subject_of(mission: Mission) -> str:
    """The tag that a mission has whatever it carries."""
    return default_tag(msgspec.structs.replace(mission, carry={}))


def file_tag(url: str) -> str:
    return f"file {urls.identity(url)}"
