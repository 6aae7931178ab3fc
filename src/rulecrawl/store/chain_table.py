"""This pass's chains of pages, and each chain as it was when it was last believed."""

import sqlite3
from array import array
from collections.abc import Iterator

import msgspec


class Chain(msgspec.Struct):
    """How far one paginated listing has been read in this pass."""

    id: str
    page: str
    url: str
    pages: int = 0
    items: int = 0
    total: int | None = None
    ending: str | None = None
    # The chain that this one ran into.
    joined: str | None = None
    # The tags of its pages that are queued or in flight.
    ahead: list[str] = []
    empty_run: int = 0
    # The tag of its first request, which is its id unless that was redirected.
    first: str = ""
    # Its last page said that there is a next one.
    is_promised: bool = False
    # Its pages mean something only in the session that asked for its first page.
    needs_session: bool = False
    is_form: bool = False
    # Its pages are named by their place in it, and not by their requests.
    by_position: bool = False
    # The session in which its last page was read.
    session: int = 0
    # What its last page was like, if that was empty.
    end_page: str | None = None
    # Since this position, every page has had the rows of an earlier one.
    repeats_from: int | None = None
    # If this is a second walk along another chain: that one's id, and where it hands back to it.
    walks: str | None = None
    until: int | None = None
    is_offline: bool = False
    # Whether a second look has been considered.
    is_checked: bool = False


class Baseline(msgspec.Struct, frozen=True):
    """A chain as it was when it was last believed. Only pages with items count."""

    pages: int
    items: int
    ending: str | None
    end_page: str | None = None
    needs_session: bool = False
    # The number of items on its first page.
    page_size: int = 0


class ChainEnd(msgspec.Struct, frozen=True):
    """Chains of one page type that ended for one reason, with an example. None means not yet."""

    page: str
    ending: str | None
    count: int
    pages: int
    url: str


class Shortfall(msgspec.Struct, frozen=True):
    """A chain that gave fewer items than the site said it has."""

    url: str
    total: int
    got: int


_decode = msgspec.json.Decoder(Chain).decode
_decode_baseline = msgspec.json.Decoder(Baseline).decode


class ChainTable:
    """The chains of this pass, their pages, and how each ended before."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def get(self, chain_id: str) -> Chain | None:
        found = self._db.execute("SELECT chain FROM chains WHERE id = ?", (chain_id,)).fetchone()
        return _decode(found[0]) if found else None

    def save(self, chain: Chain) -> None:
        self._db.execute(
            "INSERT INTO chains VALUES (?, ?) ON CONFLICT DO UPDATE SET chain = excluded.chain",
            (chain.id, msgspec.json.encode(chain)),
        )

    def all(self) -> Iterator[Chain]:
        found = self._db.execute("SELECT chain FROM chains ORDER BY rowid").fetchall()
        return (_decode(saved) for (saved,) in found)

    def mark(self, chain: Chain, mark: str, position: int, source: int = 0) -> bool:
        """Says whether the chain meets this request, or this content, for the first time."""
        query = "INSERT OR IGNORE INTO chain_marks VALUES (?, ?, ?, ?)"
        return self._db.execute(query, (chain.id, mark, position, source)).rowcount > 0

    def source_of(self, chain: Chain, mark: str) -> int | None:
        """None if the chain has not met this content."""
        query = "SELECT source FROM chain_marks WHERE chain = ? AND mark = ?"
        return next((found for (found,) in self._db.execute(query, (chain.id, mark))), None)

    def unmark_requests(self, chain: Chain, position: int) -> None:
        """The request that the page at this position led to may be made again."""
        query = "DELETE FROM chain_marks WHERE chain = ? AND position = ? AND instr(mark, ' ')"
        self._db.execute(query, (chain.id, position))

    def add_page(self, chain: Chain, position: int, tag: str, items: int, order: list[int]) -> None:
        values = chain.id, position, tag, items, array("I", order).tobytes()
        self._db.execute("REPLACE INTO chain_pages VALUES (?, ?, ?, ?, ?)", values)
        chain.items += items

    def add_items(self, chain: Chain, position: int, order: list[int]) -> None:
        """A second walk has found these, which the first had missed."""
        query = """UPDATE chain_pages SET items = items + ?3,
                   sequence = CAST(sequence || ?4 AS BLOB) WHERE chain = ?1 AND position = ?2"""
        packed = array("I", order).tobytes()
        self._db.execute(query, (chain.id, min(position, chain.pages - 1), len(order), packed))
        chain.items += len(order)

    def has_items(self, chain_id: str, position: int) -> bool:
        query = "SELECT 1 FROM chain_pages WHERE chain = ? AND position = ? AND items"
        return bool(self._db.execute(query, (chain_id, position)).fetchall())

    def page_sizes(self, chain: Chain) -> list[int]:
        query = "SELECT items FROM chain_pages WHERE chain = ? AND items ORDER BY position"
        return [items for (items,) in self._db.execute(query, (chain.id,))]

    def sequence(self, chain: Chain) -> "list[array[int]]":
        """The items of each of its pages."""
        query = "SELECT sequence FROM chain_pages WHERE chain = ? ORDER BY position"
        return [array("I", packed) for (packed,) in self._db.execute(query, (chain.id,))]

    def cut(self, chain: Chain, position: int) -> dict[int, str]:
        """Forget its pages from this position on, and give their tags by position."""
        where, arguments = "WHERE chain = ? AND position >= ?", (chain.id, position)
        self._db.execute(f"DELETE FROM chain_marks {where}", arguments)
        query = f"DELETE FROM chain_pages {where} RETURNING position, tag, items"
        pages = self._db.execute(query, arguments).fetchall()
        chain.items -= sum(items for *_, items in pages)
        chain.pages, chain.repeats_from = min(chain.pages, position), None
        return {at: tag for at, tag, _ in pages}

    def delete(self, chain: Chain) -> None:
        self.cut(chain, 0)
        self._db.execute("DELETE FROM chains WHERE id = ?", (chain.id,))

    def baseline(self, first: str) -> Baseline | None:
        found = self._db.execute("SELECT baseline FROM baselines WHERE first = ?", (first,))
        return next((_decode_baseline(saved) for (saved,) in found.fetchall()), None)

    def baselines(self) -> dict[str, Baseline]:
        found = self._db.execute("SELECT first, baseline FROM baselines")
        return {first: _decode_baseline(saved) for first, saved in found}

    def baseline_sequence(self, first: str) -> "array[int] | None":
        found = self._db.execute("SELECT sequence FROM baselines WHERE first = ?", (first,))
        return next((array("I", one) for (one,) in found.fetchall() if one is not None), None)

    def has_last_item(self, chain: Chain) -> bool:
        """Whether its last page has the item that its baseline ends with."""
        query = """SELECT substr(sequence, -4) FROM baselines WHERE first = ? AND sequence != x''"""
        last = self._db.execute(query, (chain.first,)).fetchone()
        query = "SELECT sequence FROM chain_pages WHERE chain = ? AND items ORDER BY position DESC"
        page = self._db.execute(f"{query} LIMIT 1", (chain.id,)).fetchone()
        return bool(last and page) and array("I", last[0])[0] in array("I", page[0])

    def set_baseline(
        self, first: str, baseline: Baseline, sequence: "list[array[int]] | None"
    ) -> None:
        packed = None if sequence is None else b"".join(map(array.tobytes, sequence))
        values = first, msgspec.json.encode(baseline), packed
        self._db.execute("REPLACE INTO baselines VALUES (?, ?, ?)", values)

    def extend_baseline(self, chain: Chain) -> None:
        """Add the items of a reading that had a flaw, since their rows are stored all the same."""
        if not (before := self.baseline_sequence(chain.first)):
            return
        items = array("I", b"".join(map(array.tobytes, self.sequence(chain))))
        met = set(items)
        items.extend(item for item in before[:-1] if item not in met)
        items.append(before[-1])
        query = "UPDATE baselines SET sequence = ? WHERE first = ?"
        self._db.execute(query, (items.tobytes(), chain.first))

    def clear(self) -> None:
        for table in ("chains", "chain_marks", "chain_pages"):
            self._db.execute(f"DELETE FROM {table}")

    def summary(self) -> tuple[list[ChainEnd], list[Shortfall]]:
        ends: dict[tuple[str, str | None], ChainEnd] = {}
        counted: dict[str, Chain] = {}
        for chain in self.all():
            if chain.walks:
                continue
            key = chain.page, chain.ending
            end = ends.get(key) or ChainEnd(*key, 0, 0, chain.url)
            ends[key] = ChainEnd(*key, end.count + 1, end.pages + chain.pages, end.url)
            if chain.total is not None or chain.joined:
                counted[chain.id] = chain
        return list(ends.values()), list(dict.fromkeys(shortfalls(counted).values()))


def shortfalls(chains: dict[str, Chain]) -> dict[str, Shortfall]:
    """By chain. Chains that ran into one another are parts of one listing, with one total."""
    leaders = {chain_id: chain_id for chain_id in chains}

    def leader(chain_id: str) -> str:
        while leaders[chain_id] != chain_id:
            leaders[chain_id] = leaders[leaders[chain_id]]
            chain_id = leaders[chain_id]
        return chain_id

    for chain in chains.values():
        if chain.joined in chains:
            leaders[leader(chain.joined)] = leader(chain.id)
    listings: dict[str, list[Chain]] = {}
    for chain in chains.values():
        listings.setdefault(leader(chain.id), []).append(chain)
    return {
        part.id: Shortfall(parts[0].url, total, got)
        for parts in listings.values()
        if all(part.ending for part in parts)
        and (got := sum(part.items for part in parts)) < (total := max(p.total or 0 for p in parts))
        for part in parts
    }
