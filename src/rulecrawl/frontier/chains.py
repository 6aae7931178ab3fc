"""Keeps each chain of pages in order, and ends it for a named reason."""

from enum import Enum, auto
from typing import Any

from msgspec.structs import replace

from rulecrawl.frontier.claims import ClosedLease
from rulecrawl.frontier.intake import Intake
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import Done, Lease, PageTurn
from rulecrawl.model.reasons import End
from rulecrawl.model.search_requests import needs_session
from rulecrawl.store.chain_table import Chain
from rulecrawl.store.missions import Entry
from rulecrawl.store.store import Store
from rulecrawl.trust.doubts import Expectation

# A cursor may lead through empty pages, but not for ever.
MAX_EMPTY_RUN = 1000
# How many pages in a row may have the rows of an earlier one: if their items differ and the site
# promises more, if only one of those holds, if the rows say little, and if they are the same page.
MAX_LOOKALIKES, MAX_UNPROMISED_LOOKALIKES, MAX_PLAIN_REPEATS, MAX_REPEATS = 1000, 50, 10, 2


class Novelty(Enum):
    """What a page's rows and links are to its chain."""

    NEW = auto()
    # They equal an earlier page's, and count unless the chain proves to be going round.
    UNSURE = auto()
    NONE = auto()


class Chains:
    """Pages fetched ahead wait here for the ones before them, so timing decides nothing."""

    def __init__(self, store: Store, intake: Intake) -> None:
        self._store = store
        self._table = store.chains
        self._missions = store.missions
        self._intake = intake
        self._held: dict[str, dict[int, ClosedLease]] = {}
        # Held outcomes whose turn has come, or whose chain has ended.
        self._released: list[ClosedLease] = []

    def of(self, mission: Mission) -> Chain | None:
        """None for a first page, unless it begins a second walk."""
        paging = mission.paging
        return self._table.get(paging.chain) if paging and paging.chain else None

    def next_released(self) -> ClosedLease | None:
        return self._released.pop() if self._released else None

    def hold_if_early(self, closed: ClosedLease) -> bool:
        """Says whether the page must wait for those before it."""
        mission = closed.lease.mission
        chain = self.of(mission)
        if chain is None or mission.position <= chain.pages or mission.tag not in chain.ahead:
            return False
        self._held.setdefault(chain.id, {})[mission.position] = closed
        return True

    def expectation(self, chain: Chain, position: int) -> Expectation:
        base = self._table.get(chain.walks) if chain.walks else None
        before = self._table.baseline(chain.first)
        end_pages = {one.end_page for one in (before, base) if one and one.end_page is not None}
        if not end_pages and not chain.is_promised and (not before or before.ending == End.EMPTY):
            end_pages = {""}
        had_items = base is not None and self._table.has_items(base.id, position)
        return Expectation([], int(had_items), chain.is_promised, end_pages if position else None)

    def novelty(self, chain: Chain | None, position: int, turn: PageTurn) -> Novelty:
        if chain is None or position < chain.pages:
            return Novelty.NEW
        if turn.end is End.EMPTY:
            return Novelty.NONE
        if self._table.source_of(chain, turn.fingerprint) is None:
            return Novelty.NEW
        is_unsure = not self._has_met(chain, turn) or (turn.is_plain and chain.is_promised)
        return Novelty.UNSURE if is_unsure else Novelty.NONE

    def turn_page(self, entry: Entry, lease: Lease, page_id: int, tag: str, done: Done) -> None:
        """Go on from a page that has been read."""
        mission, turn = lease.mission, done.page_turn
        assert turn is not None
        position = mission.position
        chain = self.of(mission) or self._table.get(tag) or self._begin(entry, lease, tag, done)
        if position < chain.pages:
            return  # It is read again because its hook had failed, and the chain has gone on.
        chain.ahead = [other for other in chain.ahead if other != entry.tag]
        chain.session, items = self._store.meta.frontier.session, turn.items
        if turn.fingerprint and not self._table.mark(
            chain, turn.fingerprint, position, turn.source
        ):
            novelty = self.novelty(chain, position, turn)
            most = self._most_repeats(chain, turn, novelty)
            chain.repeats_from = first = self._first_repeat(chain, position, turn)
            is_last = novelty is Novelty.NONE and not turn.following
            if is_last or position - first >= most:
                if novelty is Novelty.UNSURE:
                    self._store.staging.drop_rows(page_id)
                self.end(chain, End.REPEATED_PAGE)
                return
            items *= novelty is Novelty.UNSURE
        elif turn.fingerprint:
            chain.repeats_from = None
        if not position:
            self._table.mark(chain, default_tag(mission), 0)
        self._table.add_page(chain, position, tag, items, turn.sequence)
        chain.pages, chain.is_promised = position + 1, turn.is_promise
        chain.empty_run = 0 if turn.items else chain.empty_run + 1
        is_blank = done.findings is not None and not turn.fingerprint
        chain.end_page = done.findings.end_page if done.findings and is_blank else None
        # Past the end, many APIs report a total of 0.
        if turn.total is not None and (turn.items or chain.total is None):
            chain.total = turn.total
        ending = End.EMPTY if chain.empty_run >= MAX_EMPTY_RUN else turn.end
        ending = ending or self._extend(chain, entry, mission, page_id, tag, turn)
        if ending:
            self.end(chain, ending)
            return
        chain.ending = None
        self._table.save(chain)
        if (early := self._held.get(chain.id, {}).pop(chain.pages, None)) is not None:
            self._released.append(early)

    def broke_off(self, mission: Mission, reason: str) -> None:
        """A page gave no reading. If the chain had got as far as it, that is the chain's end."""
        chain = self.of(mission)
        if chain is None or mission.position < chain.pages:
            return
        chain.ahead = [other for other in chain.ahead if other != mission.tag]
        if mission.position == chain.pages:
            self.end(chain, reason)
            return
        # It will be offered again if the chain gets that far.
        self._intake.forget(mission.tag or "")
        self._table.save(chain)

    def rewind(self, chain: Chain, position: int, tag: str) -> None:
        """The page at this position is to be read again, and all after it never were."""
        self.withdraw_ahead(chain, keep=tag)
        for at, later in self._table.cut(chain, position).items():
            if at > position:
                page_id = self._missions.queue_state(later).id
                self._store.staging.take(page_id)
                self._store.rows.unconfirm(page_id)
                self._intake.forget(later)
        chain.ahead, chain.ending = [tag], None
        self._table.save(chain)
        if not position and not chain.walks:
            self._table.delete(chain)

    def withdraw_ahead(self, chain: Chain, keep: str = "") -> None:
        for tag in chain.ahead:
            if tag != keep:
                self._intake.forget(tag)
        chain.ahead = []
        self._released += self._held.pop(chain.id, {}).values()

    def end(self, chain: Chain, ending: str) -> None:
        self.withdraw_ahead(chain)
        if chain.repeats_from and ending in (End.REPEATED_PAGE, End.REPEATED_TOKEN):
            ending = End.REPEATED_PAGE
            for tag in self._table.cut(chain, chain.repeats_from).values():
                self._store.staging.drop_rows(self._missions.queue_state(tag).id)
        chain.ending = str(ending)
        self._table.save(chain)
        base = self._table.get(chain.walks) if chain.walks and chain.until is not None else None
        if base and ending != End.JOINED:
            self.end(base, ending)

    def _begin(self, entry: Entry, lease: Lease, tag: str, done: Done) -> Chain:
        chain = Chain(tag, lease.mission.page or "", entry.url, first=entry.tag)
        following = done.page_turn.following[:1] if done.page_turn else []
        chain.is_form = any(mission.tag is None for mission in following)
        chain.by_position = done.page_turn is not None and done.page_turn.by_position
        if lease.from_archive:
            # Its pages are in the archive under the names that they were given then.
            before = self._table.baseline(chain.first)
            chain.needs_session = before is not None and before.needs_session
        else:
            first, has_cookies = entry.original(), bool(lease.cookies or done.cookies)
            chain.needs_session = any(needs_session(first, one, has_cookies) for one in following)
        return chain

    def _has_met(self, chain: Chain, turn: PageTurn) -> bool:
        """Whether an earlier page had these very items, and not just equal rows."""
        marks = turn.fingerprint, f"{turn.fingerprint}:{turn.source}"
        return any(self._table.source_of(chain, mark) == turn.source for mark in marks)

    def _first_repeat(self, chain: Chain, position: int, turn: PageTurn) -> int:
        """Note a page with an earlier one's rows, and give the position where such pages began."""
        if not self._has_met(chain, turn):
            self._table.mark(chain, f"{turn.fingerprint}:{turn.source}", position, turn.source)
            self._table.mark(chain, f"lookalike:{position}", position)
        elif self._table.source_of(chain, f"lookalike:{position - 1}") is not None:
            # The site repeats items exactly, so the pages whose items differed were real ones.
            return position
        return chain.repeats_from or position

    def _most_repeats(self, chain: Chain, turn: PageTurn, novelty: Novelty) -> int:
        if novelty is Novelty.NONE:
            return MAX_REPEATS if turn.is_promise else 0
        if self._has_met(chain, turn):
            return MAX_PLAIN_REPEATS
        return MAX_LOOKALIKES if turn.is_promise else MAX_UNPROMISED_LOOKALIKES

    def _extend(
        self, chain: Chain, entry: Entry, mission: Mission, page_id: int, tag: str, turn: PageTurn
    ) -> Any:
        if chain.walks and chain.pages == chain.until:
            return self._hand_back(chain, entry, mission, turn)
        # Its requests alone do not tell it from other chains, or from the one that it walks again.
        by_position = turn.by_position or chain.needs_session
        for following in turn.following:
            assert following.paging is not None
            if following.paging.instead:
                # The pages that were asked for ahead counted on this one being full.
                self.withdraw_ahead(chain)
            if chain.until is not None and following.position >= chain.until:
                break
            is_next = following.position == chain.pages
            own = f"{chain.id} #{following.position}" if by_position else following.tag or ""
            if own not in chain.ahead:
                token = following.tag if is_next else None
                if token and not self._table.mark(chain, token, mission.position):
                    return End.REPEATED_TOKEN
                link = replace(following, tag=own, paging=replace(following.paging, chain=chain.id))
                refusal = self._intake.refusal(link)
                if refusal and not is_next:
                    break
                if chain.walks:
                    self._intake.renew(own, is_due=not chain.is_offline)
                place = entry.depth, mission.url, entry.phase, page_id
                is_new = self._intake.offer([link], *place, offline=chain.is_offline)
                if refusal or not is_new:
                    if not is_next:
                        break
                    self._intake.keep_edges(tag, entry.depth, 0, [own])
                    return refusal or self._join(chain, own)
                chain.ahead.append(own)
            elif is_next:
                # A shorter way to the chain may have turned up since this page was queued ahead.
                self._intake.lower(self._missions.queue_state(own), entry.depth, mission.url)
            if is_next:
                self._intake.keep_edges(tag, entry.depth, 0, [own])
        return None

    def _hand_back(self, walk: Chain, entry: Entry, mission: Mission, turn: PageTurn) -> Any:
        """A second walk has come to where its chain broke off, which now goes on from there."""
        base = self._table.get(walk.walks or "")
        assert base is not None
        base.session = walk.session
        turn = replace(turn, by_position=base.by_position)
        self._table.unmark_requests(base, mission.position)
        page_id = self._missions.queue_state(base.id).id
        if ending := self._extend(base, entry, mission, page_id, base.id, turn):
            self.end(base, ending)
        else:
            self._table.save(base)
        return End.JOINED

    def _join(self, chain: Chain, tag: str) -> End:
        paging = self._missions.paging_of(tag)
        chain.joined = paging.chain if paging and paging.index else tag
        return End.JOINED
