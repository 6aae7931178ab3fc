"""Lets one search at a time use a site that keeps the search in the session."""

from collections import deque
from dataclasses import dataclass, field
from enum import Enum, auto

from rulecrawl.frontier.hosts import Hosts
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.search_requests import is_results, is_search, is_submitted, leaves_out
from rulecrawl.store.chain_table import Chain
from rulecrawl.store.missions import Entry
from rulecrawl.store.store import Store


class Admission(Enum):
    """What is to become of a request that may depend on the site's session."""

    SEND = auto()
    WAIT = auto()
    # The session may hold another search by now, so this one must begin again.
    RESTART = auto()


@dataclass
class _Session:
    """What one host's session holds. A search is named by the tag of its first request."""

    active: set[str] = field(default_factory=set)
    # The search that the site has for certain, because no other has overlapped or followed it.
    holds: str | None = None
    is_exclusive: bool = False
    parked: deque[int] = field(default_factory=deque)


class Searches:
    """A request that leaves out what was searched for goes out only while its search is held.

    Whether a page type's searches work so is learned from the first answer. Until then, forms and
    POSTs go one at a time, as it would do harm to send them twice.
    """

    def __init__(self, store: Store, hosts: Hosts, paginated: set[str]) -> None:
        self._store = store
        self._hosts = hosts
        self._paginated = paginated
        self._sessions: dict[str, _Session] = {}
        # By host and page type: whether its searches are kept in the session.
        self._are_kept: dict[tuple[str, str], bool] = {}
        # A resumed run relies on the stored holder, so it must be on disk before a request is sent.
        self._needs_saving = False
        store.missions.release_parked()
        for host, search in list(store.meta.frontier.searches.items()):
            chain = store.chains.get(search)
            if chain and chain.needs_session and chain.ending is None:
                self._sessions[host] = _Session({search}, search, is_exclusive=True)
                self._are_kept[host, chain.page] = True
            else:
                del store.meta.frontier.searches[host]

    def concerns(self, entry: Entry) -> bool:
        """A quick test that rules out nearly every plain link."""
        is_query = "?" in entry.url or "/search/" in entry.url
        return is_query or entry.request is not None or entry.page in self._paginated

    def admit(self, entry: Entry, mission: Mission, chain: Chain | None) -> Admission:
        host, search = _place(entry, chain)
        if mission.position and chain and not (chain.needs_session or entry.hop):
            is_bound = self._are_kept.get((host, entry.page)) and is_submitted(mission)
            return self._begin(entry, mission, host, search) if is_bound else Admission.SEND
        if mission.position and chain and chain.needs_session:
            return self._go_on(host, entry.page, search)
        if entry.hop is None:
            is_one = mission.kind == "page" and (
                is_search(mission)
                or entry.page in self._paginated
                or self._are_kept.get((host, entry.page))
            )
            return self._begin(entry, mission, host, search) if is_one else Admission.SEND
        if depends_on_session(entry.original(), mission):
            return self._go_on(host, entry.page, search)
        return Admission.SEND

    def settled(self, entry: Entry, chain: Chain | None, hop: Mission | None) -> None:
        """A mission has had an outcome. `hop` is where it has been redirected to, if so."""
        host, search = _place(entry, chain)
        session = self._sessions.get(host)
        if session is None or search not in session.active:
            return
        kind, walked = (host, entry.page), chain and chain.walks
        base = self._store.chains.get(walked) if walked else None
        is_open = any(one and one.needs_session and one.ending is None for one in (chain, base))
        if is_open or (hop and depends_on_session(entry.original(), hop)):
            self._are_kept[kind] = True
            if session.holds == search:
                session.is_exclusive = True
                self._store.meta.frontier.searches[host] = search
            return
        # One that waits to be tried again begins anew, unless it is part-way through redirects.
        if hop is None:
            self._are_kept.setdefault(kind, False)
            self.leave(entry, chain)

    def leave(self, entry: Entry, chain: Chain | None) -> None:
        host, search = _place(entry, chain)
        session = self._sessions.get(host)
        if session is None or search not in session.active:
            return
        session.active.remove(search)
        if not session.active:
            session.is_exclusive = False
            self._release(host, session, everyone=not self._are_kept.get((host, entry.page)))

    def take_need_to_save(self) -> bool:
        needs_saving, self._needs_saving = self._needs_saving, False
        return needs_saving

    def lose_sessions(self) -> None:
        """A new login has replaced them."""
        self._store.meta.frontier.searches.clear()
        for session in self._sessions.values():
            session.holds = None

    def release_all(self) -> bool:
        """Call this when nothing is queued or in flight. Says whether any search was waiting."""
        waiting = [(host, one) for host, one in self._sessions.items() if one.parked]
        for host, session in waiting:
            session.active.clear()
            session.is_exclusive = False
            self._release(host, session, everyone=True)
        return bool(waiting)

    def _begin(self, entry: Entry, mission: Mission, host: str, search: str) -> Admission:
        session = self._sessions.setdefault(host, _Session())
        is_kept = self._are_kept.get((host, entry.page))
        has_others = len(session.active) > (search in session.active)
        if is_kept is False and session.is_exclusive:
            return Admission.SEND
        goes_alone = is_kept or (is_kept is None and is_submitted(mission))
        if has_others and (goes_alone or session.is_exclusive):
            self._store.missions.park(entry.id)
            session.parked.append(entry.id)
            return Admission.WAIT
        session.active.add(search)
        session.holds, session.is_exclusive = None if has_others else search, goes_alone
        self._needs_saving |= self._store.meta.frontier.searches.pop(host, None) is not None
        return Admission.SEND

    def _go_on(self, host: str, page: str, search: str) -> Admission:
        self._are_kept[host, page] = True
        session = self._sessions.setdefault(host, _Session())
        if session.holds != search or session.active - {search}:
            return Admission.RESTART
        session.active.add(search)
        session.is_exclusive = True
        return Admission.SEND

    def _release(self, host: str, session: _Session, *, everyone: bool) -> None:
        count = len(session.parked) if everyone else min(len(session.parked), 1)
        if count:
            self._store.missions.release_parked([session.parked.popleft() for _ in range(count)])
            self._hosts.reordered(host)


def depends_on_session(first: Mission, hop: Mission) -> bool:
    """Whether a search was redirected to a page that does not say what was searched for."""
    if hop.form or first.kind != "page":
        return False
    return (is_search(first) or ("?" in first.url and is_results(hop))) and leaves_out(first, hop)


def _place(entry: Entry, chain: Chain | None) -> tuple[str, str]:
    return (urls.host(chain.url), chain.first) if chain else (urls.host(entry.url), entry.tag)
