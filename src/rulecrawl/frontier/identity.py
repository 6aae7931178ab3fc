"""The names under which a redirected page's rows and responses are stored."""

from msgspec.structs import replace

from rulecrawl.frontier.searches import depends_on_session
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import Lease
from rulecrawl.model.search_requests import is_submitted
from rulecrawl.store.missions import Entry


def archive_key(entry: Entry, mission: Mission) -> str:
    """The request alone, so that a copy still serves after page types or carries are edited."""
    if entry.request is None and entry.hop is None and entry.tag.endswith(f" GET {entry.url}"):
        return entry.tag[len(entry.page) + 1 :]
    key, original = _request_key(mission), entry.original()
    if entry.tag != default_tag(original):
        return f"{key} {entry.tag}"
    if entry.hop is not None and _may_set_state(original, mission):
        return f"{key} {_request_key(original)}"
    return key


def final_tag(entry: Entry, lease: Lease) -> str:
    """Only a mission that is known by its request is known by where that request ends."""
    original = lease.original
    if original is None or _may_set_state(original, lease.mission):
        return entry.tag
    return default_tag(lease.mission) if entry.tag == default_tag(original) else entry.tag


def _request_key(mission: Mission) -> str:
    return default_tag(replace(mission, page="", carry={}, kind="page", form=None))[1:]


def _may_set_state(first: Mission, hop: Mission) -> bool:
    """Sites keep a search or a page number in the session, and redirect all to one URL."""
    return bool(first.position) or is_submitted(first) or depends_on_session(first, hop)
