"""Keeps each chain of pages in order, and ends it for a named reason."""

from typing import Any

from msgspec.structs import replace

from rulecrawl.frontier.intake import Intake
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import PageTurn
from rulecrawl.model.reasons import End
from rulecrawl.store.chains import Chain
from rulecrawl.store.missions import Entry
from rulecrawl.store.store import Store

# A cursor may lead through empty pages, but not for ever.
MAX_EMPTY_RUN = 1000


class Chains:
    """Pages fetched ahead wait here for the ones before them, so timing decides nothing."""

    def __init__(self, store: Store, intake: Intake) -> None:
        self._table = store.chains
        self._missions = store.missions
        self._intake = intake
        self._held: dict[str, dict[int, Any]] = {}
        # Held outcomes whose turn has come, or whose chain has ended.
        self.released: list[Any] = []

    def hold_if_early(self, mission: Mission, outcome: Any) -> bool:
        chain = self._chain_of(mission)
        if chain is None or mission.position <= chain.pages or mission.tag not in chain.ahead:
            return False
        self._held.setdefault(chain.id, {})[mission.position] = outcome
        return True

    def is_past_end(self, mission: Mission, turn: PageTurn) -> bool:
        """Whether the page is empty or a repeat, so that its rows and links do not count."""
        chain = self._chain_of(mission)
        if chain is None:
            return False
        return turn.end is End.EMPTY or self._table.has_mark(chain, turn.fingerprint)

    def turn_page(self, entry: Entry, mission: Mission, tag: str, turn: PageTurn) -> None:
        """Go on from a page that has been read."""
        chain = self._chain_of(mission) or Chain(tag, mission.page or "", entry.url)
        chain.ahead = [other for other in chain.ahead if other != entry.tag]
        if turn.fingerprint and not self._table.mark(chain, turn.fingerprint):
            self._end(chain, End.REPEATED_PAGE)
            return
        if not mission.position:
            self._table.mark(chain, default_tag(mission))
        chain.pages, chain.items = mission.position + 1, chain.items + turn.items
        chain.empty_run = 0 if turn.items else chain.empty_run + 1
        # Past the end, many APIs report a total of 0.
        if turn.total is not None and (turn.items or chain.total is None):
            chain.total = turn.total
        ending = End.EMPTY if chain.empty_run >= MAX_EMPTY_RUN else turn.end
        ending = ending or self._extend(chain, entry, mission, tag, turn)
        if ending:
            self._end(chain, ending)
            return
        chain.ending = None
        self._table.save(chain)
        if (early := self._held.get(chain.id, {}).pop(chain.pages, None)) is not None:
            self.released.append(early)

    def broke_off(self, mission: Mission, reason: str) -> None:
        """A page gave no reading. If the chain had got as far as it, that is the chain's end."""
        chain = self._chain_of(mission)
        if chain is None:
            return
        chain.ahead = [other for other in chain.ahead if other != mission.tag]
        if mission.position <= chain.pages:
            self._end(chain, reason)
            return
        # It will be offered again if the chain gets that far.
        self._intake.forget(mission.tag or "")
        self._table.save(chain)

    def _extend(
        self, chain: Chain, entry: Entry, mission: Mission, tag: str, turn: PageTurn
    ) -> Any:
        for following in turn.following:
            assert following.paging is not None
            is_next = following.position == chain.pages
            own = f"{chain.id} #{following.position}" if turn.by_position else following.tag or ""
            if own not in chain.ahead:
                if is_next and following.tag and not self._table.mark(chain, following.tag):
                    return End.REPEATED_TOKEN
                link = replace(following, tag=own, paging=replace(following.paging, chain=chain.id))
                refusal = self._intake.refusal(link)
                if refusal and not is_next:
                    break
                is_new = self._intake.offer([link], entry.depth, mission.url, entry.phase)
                if refusal or not is_new:
                    if not is_next:
                        break
                    self._intake.keep_edges(tag, entry.depth, 0, [own])
                    return refusal or self._join(chain, own)
                chain.ahead.append(own)
            elif is_next:
                # A shorter way to the chain may have turned up since this page was queued ahead.
                self._intake.lower(self._missions.standing(own), entry.depth, mission.url)
            if is_next:
                self._intake.keep_edges(tag, entry.depth, 0, [own])
        return None

    def _join(self, chain: Chain, tag: str) -> End:
        paging = self._missions.paging_of(tag)
        chain.joined = paging.chain if paging and paging.index else tag
        return End.JOINED

    def _end(self, chain: Chain, ending: str) -> None:
        for tag in chain.ahead:
            self._intake.forget(tag)
        chain.ahead, chain.ending = [], str(ending)
        self._table.save(chain)
        self.released += self._held.pop(chain.id, {}).values()

    def _chain_of(self, mission: Mission) -> Chain | None:
        paging = mission.paging
        return self._table.get(paging.chain) if paging and paging.index else None
