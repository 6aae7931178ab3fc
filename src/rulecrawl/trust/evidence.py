"""Whether a pass has shown that a page, or a row of it, is gone."""

from collections.abc import Mapping
from functools import cached_property

import msgspec

from rulecrawl.job.roles import NO_ROLE, PageRole
from rulecrawl.model.findings import FEW_LINKS
from rulecrawl.model.holds import Hold, gravest
from rulecrawl.model.reasons import End, Reason
from rulecrawl.store.chain_table import Chain, shortfalls
from rulecrawl.store.provenance import PageHistory
from rulecrawl.store.store import Store
from rulecrawl.trust.listings import (
    differ_in_numbers,
    flaw_of,
    has_page_number,
    listing_name,
    without_numbers,
)

_OURS = Reason.OUT_OF_SCOPE, Reason.DENIED, Reason.ENDLESS_PATH, Reason.FOLLOW_RULE
_MOST_CACHED = 100_000


class Evidence:
    """Reads the store as it is when a phase ends. Make a new one after any page has changed.

    Each answer is None if the site has shown what is no longer there, and otherwise the reason
    that it has not.
    """

    def __init__(self, store: Store, roles: Mapping[str, PageRole]) -> None:
        self._store = store
        self._meta = store.meta
        self._roles = roles
        self._others = store.provenance.other_passes()
        self._pages: dict[int, PageHistory] = {}
        self._listings: dict[int, str] = {}
        self._unreached: dict[int, Hold | None] = {}

    def page(self, mission_id: int) -> PageHistory:
        if (page := self._pages.get(mission_id)) is None:
            if len(self._pages) > _MOST_CACHED:
                self._pages.clear()
            page = self._store.provenance.page(mission_id)
            assert page is not None
            self._pages[mission_id] = page
        return page

    def role(self, page: PageHistory) -> PageRole:
        return self._roles.get(page.page or "", NO_ROLE)

    def is_reached(self, page: PageHistory) -> bool:
        return page.pass_number == self._meta.current.pass_number

    def is_from_other_vars(self, pass_number: int) -> bool:
        return pass_number in self._others

    def on_rows(self, mission_id: int) -> Hold | None:
        """For the rows that a page gave before, and has not given in this pass."""
        page = self.page(mission_id)
        if not self.is_reached(page):
            return self._on_unreached(mission_id)
        if page.moved_to is not None:
            return self._on_redirected(page)
        flaw = self.flaws.get(self.listing(mission_id)) if self._lists_things(page) else None
        return gravest(self._trouble(page), flaw)

    def on_links(self, mission_id: int) -> Hold | None:
        """For the pages that it led to before. A dead listing was not read to a clean end."""
        page = self.page(mission_id)
        is_dead = self.is_reached(page) and page.reason == Reason.DEAD and self._lists_things(page)
        is_first = is_dead and not page.mission().position
        return gravest(self.on_rows(mission_id), Hold.CUT_SHORT if is_first else None)

    def listing(self, mission_id: int) -> str:
        """A name that the pages of one listing share, as its items may move between them."""
        path: dict[int, None] = {}
        at: int | None = mission_id
        while at is not None and at not in self._listings and at not in path:
            path[last := at] = None
            at = self._page_before(self.page(at))
        if at is not None and at in self._listings:
            name = self._listings[at]
        else:
            name = self._name(self.page(last))
        self._listings.update(dict.fromkeys(path, name))
        return name

    @cached_property
    def chain_flaws(self) -> list[tuple[Chain, Hold | None]]:
        """Each of this pass's chains, with the reason that its end is not clean."""
        table, max_loss = self._store.chains, self._meta.job.max_loss
        chains = {chain.id: chain for chain in table.all()}
        flaws: dict[str, Hold | None] = {}
        for chain in chains.values():
            if chain.walks is None:
                before = table.baseline(chain.first)
                sizes, has_last = table.page_sizes(chain), table.has_last_item(chain)
                flaws[chain.id] = flaw_of(chain, sizes, before, max_loss, has_last=has_last)
        for chain_id in shortfalls({name: chains[name] for name in flaws}):
            flaws[chain_id] = gravest(flaws[chain_id], Hold.CUT_SHORT)
        for walk in chains.values():
            if walk.walks in flaws and walk.until is None and walk.ending != End.JOINED:
                # The second look must get as far as the first, less what has left in between.
                base = chains[walk.walks]
                is_short = walk.pages < len(table.page_sizes(base)) - 1
                is_broken = walk.ending != base.ending and walk.ending not in list(End)
                flaw = Hold.CUT_SHORT if is_short or is_broken else None
                flaw = Hold.BUDGET if walk.ending in (None, Reason.OVER_BUDGET) else flaw
                flaws[base.id] = gravest(flaws[base.id], flaw)
        for chain_id in flaws:
            seen, at = {chain_id}, chains[chain_id].joined
            while at in flaws and at not in seen and not flaws[chain_id]:
                seen.add(at)
                flaws[chain_id], at = flaws[at], chains[at].joined
        return [(chains[chain_id], flaw) for chain_id, flaw in flaws.items()]

    @cached_property
    def flaws(self) -> dict[str, Hold]:
        """The listings that were not read to a clean end, with the reason."""
        found: list[tuple[int, Hold | None]] = []
        for chain, flaw in self.chain_flaws:
            if flaw and (first := self._store.provenance.page(chain.id)):
                found.append((first.id, flaw))
        for page in self._store.provenance.troubled():
            if self._lists_things(page):
                found.append((page.id, self._flaw_by(page)))
        flaws: dict[str, Hold] = {}
        for mission_id, flaw in found:
            if flaw:
                name = self.listing(mission_id)
                flaws[name] = gravest(flaws.get(name), flaw) or flaw
        return flaws

    def hides_pages(self) -> bool:
        """Whether this pass could have missed a record, for all that it knows of none."""
        holds = (self.on_links(page.id) for page in self._store.provenance.troubled())
        return self._meta.current.starts_left or bool(self.flaws) or any(holds)

    def has_heir(self, mission_id: int) -> bool:
        """Whether this pass has read the page under another name."""
        page = self.page(mission_id)
        if self.is_reached(page):
            return page.moved_to is not None
        return any(heir.state == "done" for heir in self._heirs(page))

    def _flaw_by(self, page: PageHistory) -> Hold | None:
        """What one page's fate says of the rest of its listing."""
        is_in_chain = page.mission().position > 0
        if page.state == "skipped" and is_in_chain:
            return None  # Its chain's ending has the say.
        if page.reason != Reason.DEAD:
            return self._trouble(page)
        before = self._store.chains.baseline(page.tag)
        is_paged = (before and before.pages > 1) or self._page_before(page) is not None
        is_paged = is_paged or has_page_number(page.url) or page.page in self._meta.job.numbered
        return Hold.CUT_SHORT if is_paged and (page.had_links or page.rows) else None

    def _trouble(self, page: PageHistory) -> Hold | None:
        """Why a page that this pass has reached says nothing, if so."""
        if page.state == "failed":
            return Hold.FAILED
        if page.state == "done":
            is_old = (
                self._meta.current.replaying
                and 0 < page.fetched_in < self._meta.current.last_fetching
            )
            if is_old and page.page not in self._meta.current.fresh_since:
                return Hold.OLD_COPY
            return Hold.REQUIRED if page.lacks_required else None
        if page.state in ("kept", "redirected") or page.reason in (Reason.DEAD, Reason.DUPLICATE):
            return None
        if page.state != "skipped" or page.reason in (Reason.OVER_BUDGET, Reason.NOT_ARCHIVED):
            return Hold.BUDGET
        if page.reason == Reason.TOO_DEEP:
            # The shorter way to it may be among the failures.
            return Hold.FAILED if self._has_failures else None
        if page.reason == Reason.DROPPED:
            is_error = (page.status or 0) >= 400 and page.status not in (404, 410)
            return Hold.REFUSED if is_error else None
        return None if page.reason in _OURS and not page.hops else Hold.REFUSED

    def _on_redirected(self, page: PageHistory) -> Hold | None:
        assert page.moved_to is not None
        target = self.page(page.moved_to)
        if not self.is_reached(target):
            return Hold.FAILED
        flaw = self.flaws.get(self.listing(target.id)) if self._lists_things(page) else None
        return gravest(self._trouble(target), flaw)

    def _on_unreached(self, mission_id: int) -> Hold | None:
        """A page is gone if all that led to it has spoken, or is gone itself."""
        known = self._unreached
        if mission_id in known:
            return known[mission_id]
        # Collect the unreached pages above it, and pass each one's reason down to those below.
        below: dict[int, list[int]] = {}
        holds: dict[int, Hold | None] = {}
        pending = [mission_id]
        while pending:
            if (at := pending.pop()) in holds:
                continue
            holds[at], sources = self._own_case(self.page(at))
            for source in sources:
                if source in known or self.is_reached(self.page(source)):
                    holds[at] = gravest(holds[at], self.on_links(source))
                else:
                    below.setdefault(source, []).append(at)
                    pending.append(source)
        pending = [at for at, hold in holds.items() if hold]
        while pending:
            for child in below.get(at := pending.pop(), ()):
                if (hold := gravest(holds[child], holds[at])) != holds[child]:
                    holds[child] = hold
                    pending.append(child)
        known.update(holds)
        return holds[mission_id]

    def _own_case(self, page: PageHistory) -> tuple[Hold | None, list[int]]:
        """What is known of an unreached page itself, and the pages that led to it."""
        if page.fetched_in in self._others:
            return Hold.NOT_ASKED, []
        sources = self._store.provenance.sources(page.id)
        if not sources and page.source is not None:
            sources = [page.source]
        hold = None
        for heir in self._heirs(page):
            if trouble := self._trouble(heir):
                # One with rows of its own stood beside this page, and has not taken its place.
                hold = hold if heir.rows else gravest(hold, trouble)
            elif heir.reason == Reason.DEAD or self._has_same_origin(heir, page):
                return None, []
        if page.referrer is None and page.source is None:
            return gravest(hold, self._on_missing_start()), sources
        if not sources and self._has_failures:
            return Hold.FAILED, []
        return hold, sources

    def _heirs(self, page: PageHistory) -> list[PageHistory]:
        """This pass's missions for the same request, with other carried values or a new type."""
        provenance = self._store.provenance
        subjects = [page.subject or page.tag]
        if page.page is not None and page.page not in self._roles:
            subjects = [name + subjects[0].removeprefix(page.page) for name in self._roles]
        found = (other for subject in subjects for other in provenance.about(subject))
        return [other for other in found if self.is_reached(other)]

    def _has_same_origin(self, heir: PageHistory, page: PageHistory) -> bool:
        if heir.source is None or page.source is None:
            return heir.source == page.source
        return self.listing(heir.source) == self.listing(page.source)

    def _on_missing_start(self) -> Hold | None:
        meta = self._meta
        if meta.current.starts_left:
            return Hold.BUDGET
        if not meta.current.has_other_starts:
            return Hold.OTHER_START
        # What only an abandoned first pass found has never been a result.
        return Hold.START_REMOVED if meta.current.last_ended else None

    def _lists_things(self, page: PageHistory) -> bool:
        role = self.role(page)
        if role.is_listing or (role.lists and page.had_links >= FEW_LINKS):
            return True
        if page.rows > 1 and not role.has_fields:
            return True
        return page.request is not None and page.mission().kind == "sitemap"

    def _page_before(self, page: PageHistory) -> int | None:
        """The page of its own listing that led to it."""
        if page.source is None:
            return None
        source = self.page(page.source)
        paging = page.mission().paging
        if source.moved_to == page.id or (paging and paging.chain):
            return source.id
        is_alike = source.page == page.page and differ_in_numbers(source.url, page.url)
        return source.id if is_alike and self._lists_things(source) else None

    def _name(self, page: PageHistory) -> str:
        mission = page.mission()
        body = [mission.data, mission.json, mission.carry] if page.request else []
        text = msgspec.json.encode(body, order="sorted").decode() if any(body) else ""
        is_numbered = page.source is None and page.page in self._meta.job.numbered
        name = without_numbers if is_numbered and self._lists_things(page) else listing_name
        return f"{page.page} {name(page.url)} {name(text)}"

    @cached_property
    def _has_failures(self) -> bool:
        return self._store.provenance.has_failures()
