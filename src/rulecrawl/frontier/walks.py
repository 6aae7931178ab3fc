"""Second walks along a chain: to look again for what seems gone, or to rebuild a lost session."""

from collections import Counter

from msgspec.structs import replace

from rulecrawl.frontier.chains import Chains
from rulecrawl.frontier.intake import Intake
from rulecrawl.model.mission import Mission, Paging
from rulecrawl.model.outcome import Batch, Done
from rulecrawl.model.reasons import End, Reason
from rulecrawl.store.chain_table import Chain
from rulecrawl.store.missions import ARCHIVE
from rulecrawl.store.store import Store
from rulecrawl.trust.listings import may_have_slipped

# How often a chain is begun again to get past one page.
MAX_RESTARTS = 2


class Walks:
    """A walk is a chain of its own from the same first request. It gives only what was missed."""

    def __init__(self, store: Store, intake: Intake, chains: Chains) -> None:
        self._store = store
        self._table = store.chains
        self._intake = intake
        self._chains = chains
        self._restarts: Counter[tuple[str, int]] = Counter()
        # By chain: the items that this pass has met, and those that it had last time.
        self._items: dict[str, tuple[set[int], set[int]]] = {}

    def look_again(self, kept: set[str]) -> bool:
        """Walk each chain that an item may have slipped by. `kept` names types that lose none."""
        self._items.clear()
        has_begun = False
        for chain in self._table.all() if self._store.meta.current.pass_number > 1 else ():
            has_end = chain.ending in list(End) or chain.ending == Reason.DEAD
            if chain.walks or chain.is_checked or not has_end or chain.page in kept:
                continue
            chain.is_checked = True
            self._table.save(chain)
            is_offline = self._store.missions.queue_state(chain.first).host == ARCHIVE
            if self._had_second_look(chain) if is_offline else self._may_have_slipped(chain):
                self._walk(chain, None, is_offline=is_offline)
                has_begun = True
        return has_begun

    def restarts(self, chain: Chain, position: int) -> int:
        return self._restarts[self._place(chain, position)]

    def restart(self, chain: Chain, mission: Mission) -> None:
        """Ask for the chain's first page again, and walk back to this mission's place."""
        place = self._place(chain, mission.position)
        self._restarts[place] += 1
        self._intake.forget(mission.tag or "")
        base = self._table.get(place[0])
        assert base is not None
        if chain.walks:
            self._walk(base, chain.until)
            return
        position = min(mission.position, base.pages)
        self._chains.rewind(base, position, mission.tag or "")
        base.ahead = []
        self._table.save(base)
        self._walk(base, position)

    def only_missed(self, walk: Chain, position: int, done: Done) -> Done:
        """The page without the rows that the first walk gave. Its links all count."""
        base = self._table.get(walk.walks or "")
        assert base is not None
        if base.id not in self._items:
            seen = {item for items in self._table.sequence(base) for item in items}
            self._items[base.id] = seen, set(self._table.baseline_sequence(base.first) or ())
        seen, before = self._items[base.id]
        sequence = done.page_turn.sequence if done.page_turn else []
        are_rows = bool(done.batches) and len(done.batches[0].rows) == len(sequence)
        # A row with no key that is new to both readings may only have changed in between.
        is_named = not are_rows or done.batches[0].keys is not None
        missed = [
            at
            for at, item in enumerate(sequence)
            if item not in seen and (is_named or item in before)
        ]
        seen.update(items := [sequence[at] for at in missed])
        if items:
            self._table.add_items(base, position, items)
            self._table.save(base)
        return replace(done, batches=_rows_at(done.batches, missed) if are_rows else [], notes=[])

    def _may_have_slipped(self, chain: Chain) -> bool:
        if chain.pages < 2 or self._table.baseline(chain.first) is None:
            return False
        before = self._table.baseline_sequence(chain.first)
        return before is None or may_have_slipped(before, self._table.sequence(chain))

    def _had_second_look(self, chain: Chain) -> bool:
        """What is read from the archive must include what a second look found then."""
        fetched_in = self._store.missions.fetched_in
        return 0 < fetched_in(chain.id) <= fetched_in(_name_of_walk(chain))

    def _walk(self, base: Chain, until: int | None, *, is_offline: bool = False) -> None:
        name = _name_of_walk(base)
        if earlier := self._table.get(name):
            self._chains.withdraw_ahead(earlier)
            self._table.delete(earlier)
        self._items.pop(base.id, None)
        walk = Chain(name, base.page, base.url, first=base.first, walks=base.id, until=until)
        walk.needs_session, walk.is_form = base.needs_session, base.is_form
        walk.is_offline, walk.ahead = is_offline, [name]
        self._table.save(walk)
        first = self._store.missions.entry(base.first)
        assert first is not None
        mission = first.original()
        mission = replace(mission, tag=name, paging=replace(mission.paging or Paging(), chain=name))
        self._intake.renew(name, is_due=not is_offline)
        place = (
            first.depth,
            first.referrer,
            first.phase,
            self._store.missions.queue_state(base.id).id,
        )
        self._intake.offer([mission], *place, trusted=True, offline=is_offline)

    @staticmethod
    def _place(chain: Chain, position: int) -> tuple[str, int]:
        if chain.walks is None:
            return chain.id, position
        return chain.walks, -1 if chain.until is None else chain.until


def _name_of_walk(chain: Chain) -> str:
    return f"{chain.id} (again)"


def _rows_at(batches: list[Batch], positions: list[int]) -> list[Batch]:
    """These rows of a page's own table, with the rows of other tables that go with them."""
    if not positions:
        return []
    own, *others = batches
    keys = own.keys and [own.keys[at] for at in positions]
    kept = [replace(own, rows=[own.rows[at] for at in positions], keys=keys, empty={})]
    names = [key.encode() for key in keys or () if key]
    for batch in others:
        if batch.keys:
            kept.append(batch)
        elif rows := [row for row in batch.rows if _begins_with_one_of(row, names)]:
            kept.append(replace(batch, rows=rows, empty={}))
    return kept


def _begins_with_one_of(row: bytes, names: list[bytes]) -> bool:
    """A sub-row with no key of its own has its parent's as its first value."""
    rest = row.partition(b'":')[2].removeprefix(b'"')
    return any(rest.startswith((name + b'"', name + b",", name + b"}")) for name in names)
