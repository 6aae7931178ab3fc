"""A mission is one request, and its tag is its identity."""

from hashlib import blake2b
from typing import Any

import msgspec

from rulecrawl.model import urls

METHODS = ("GET", "POST", "PUT", "DELETE")


class Mission(msgspec.Struct, omit_defaults=True, repr_omit_defaults=True):
    """One request. `data` is a form or raw text, `json` a JSON body, `page` its page type.

    A tag is fetched once a pass. Without one, the page type, method, URL, body and carried
    values make it.
    """

    url: str
    method: str = "GET"
    data: dict[str, Any] | str | None = None
    json: Any = None
    headers: dict[str, str] = {}
    page: str | None = None
    tag: str | None = None
    carry: dict[str, Any] = {}
    encoding: str = "utf-8"
    # If set, `${NAME}` in the URL, headers and body is resolved on sending, and `$$` is a `$`.
    references: bool = False

    @property
    def has_body(self) -> bool:
        return self.data is not None or self.json is not None

    @property
    def is_plain(self) -> bool:
        """Whether the URL and page type say everything about this mission."""
        return self.method == "GET" and not (
            self.headers or self.carry or self.references or self.has_body
        )


def default_tag(mission: Mission) -> str:
    tag = f"{mission.page} {mission.method} {urls.identity(mission.url)}"
    if not mission.carry and not mission.has_body:
        return tag
    rest = msgspec.json.encode([mission.data, mission.json, mission.carry], order="sorted")
    return f"{tag} {blake2b(rest, digest_size=16).hexdigest()}"
