"""This pass's chains of pages: how far each has got, and why it ended."""

import sqlite3

import msgspec


class Chain(msgspec.Struct):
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


class ChainEnd(msgspec.Struct, frozen=True):
    """Chains of one page type that ended for one reason, with an example. None means not yet."""

    page: str
    ending: str | None
    count: int
    pages: int
    url: str


class Shortfall(msgspec.Struct, frozen=True):
    url: str
    total: int
    got: int


_decode = msgspec.json.Decoder(Chain).decode


class ChainTable:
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

    def mark(self, chain: Chain, mark: str) -> bool:
        """Says whether the chain meets this request, or this content, for the first time."""
        query = "INSERT OR IGNORE INTO chain_marks VALUES (?, ?)"
        return self._db.execute(query, (chain.id, mark)).rowcount > 0

    def has_mark(self, chain: Chain, mark: str) -> bool:
        query = "SELECT 1 FROM chain_marks WHERE chain = ? AND mark = ?"
        return bool(self._db.execute(query, (chain.id, mark)).fetchall())

    def clear(self) -> None:
        self._db.execute("DELETE FROM chains")
        self._db.execute("DELETE FROM chain_marks")

    def summary(self) -> tuple[list[ChainEnd], list[Shortfall]]:
        ends: dict[tuple[str, str | None], ChainEnd] = {}
        counted: dict[str, Chain] = {}
        for (saved,) in self._db.execute("SELECT chain FROM chains ORDER BY rowid"):
            chain = _decode(saved)
            key = chain.page, chain.ending
            end = ends.get(key) or ChainEnd(*key, 0, 0, chain.url)
            ends[key] = ChainEnd(*key, end.count + 1, end.pages + chain.pages, end.url)
            if chain.total is not None or chain.joined:
                counted[chain.id] = chain
        return list(ends.values()), _shortfalls(counted)


def _shortfalls(chains: dict[str, Chain]) -> list[Shortfall]:
    """Chains that ran into one another are parts of one listing, with one total."""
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
    return [
        Shortfall(parts[0].url, total, got)
        for parts in listings.values()
        if all(part.ending for part in parts)
        and (got := sum(part.items for part in parts)) < (total := max(p.total or 0 for p in parts))
    ]
