"""The missions table: the queue on disk, and what became of each link."""

import sqlite3
from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

import msgspec

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Note
from rulecrawl.model.reasons import Reason

if TYPE_CHECKING:
    from rulecrawl.store.store import Meta

State = Literal["queued", "waiting", "done", "redirected", "skipped", "failed"]

_encode = msgspec.json.Encoder().encode
_decode_mission = msgspec.json.Decoder(Mission).decode

_ADD = """
INSERT INTO missions (tag, pass, state, reason, url, page, request, host, rank, depth, referrer)
VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
ON CONFLICT (tag) DO UPDATE SET
    (pass, state, reason, url, page, request, host, rank, depth, referrer) = (
        excluded.pass, excluded.state, excluded.reason, excluded.url, excluded.page,
        excluded.request, excluded.host, excluded.rank, excluded.depth, excluded.referrer),
    (turn, attempts, hop, hops, route, status, detail, notes) =
        (NULL, 0, NULL, 0, NULL, NULL, NULL, NULL)
WHERE pass < excluded.pass
"""
_ENTRY = "id, tag, url, page, request, rank, depth, referrer, turn, attempts, hop, hops, route"


class Entry(msgspec.Struct, gc=False):
    """A mission in the queue."""

    id: int
    tag: str
    url: str
    page: str
    request: bytes | None
    rank: int
    depth: int
    referrer: str | None
    turn: int | None
    attempts: int
    hop: bytes | None
    hops: int
    route: str | None

    def original(self) -> Mission:
        if self.request is None:
            return Mission(self.url, page=self.page, tag=self.tag)
        return _decode_mission(self.request)

    def current(self) -> Mission:
        return self.original() if self.hop is None else _decode_mission(self.hop)


class Standing(NamedTuple):
    id: int
    state: State
    reason: str | None
    depth: int
    host: str | None


class MissionTable:
    def __init__(self, db: sqlite3.Connection, meta: "Meta") -> None:
        self._db = db
        self._cursor = db.cursor()
        self._meta = meta

    def add(
        self,
        mission: Mission,
        host: str | None,
        rank: int,
        depth: int,
        referrer: str | None,
        refusal: Reason | None,
    ) -> bool:
        """Says whether the tag is new to this pass."""
        values = (
            mission.tag,
            self._meta.pass_number,
            "queued" if refusal is None else "skipped",
            refusal and refusal.value,
            mission.url,
            mission.page,
            None if mission.is_plain else _encode(mission),
            host,
            rank,
            depth,
            referrer,
        )
        return self._cursor.execute(_ADD, values).rowcount > 0

    def standing(self, tag: str) -> Standing:
        query = "SELECT id, state, reason, depth, host FROM missions WHERE tag = ?"
        return Standing(*self._cursor.execute(query, (tag,)).fetchone())

    def next_on(self, host: str, limit: int) -> list[Entry]:
        query = f"SELECT {_ENTRY} FROM missions WHERE state = 'queued' AND host = ? ORDER BY rank"
        return [Entry(*row) for row in self._cursor.execute(f"{query} LIMIT ?", (host, limit))]

    def skipped_for(self, reason: Reason) -> list[tuple[int, str, int]]:
        """The id, next URL and depth of each."""
        query = """SELECT id, coalesce(route, url), depth FROM missions
                   WHERE pass = ? AND state = 'skipped' AND reason = ?"""
        return self._db.execute(query, (self._meta.pass_number, reason.value)).fetchall()

    def finish(
        self,
        mission_id: int,
        turn: int | None,
        state: State,
        status: int = 0,
        reason: Reason | None = None,
        detail: str = "",
        notes: list[Note] | None = None,
    ) -> None:
        self._cursor.execute(
            """UPDATE missions SET state = ?, turn = coalesce(?, turn), status = ?, reason = ?,
               detail = ?, notes = ? WHERE id = ?""",
            (
                state,
                turn,
                status or None,
                reason and reason.value,
                detail or None,
                _encode(notes) if notes else None,
                mission_id,
            ),
        )

    def wait(self, entry: Entry, due: float) -> None:
        query = "UPDATE missions SET attempts = ?, due = ? WHERE id = ?"
        self._cursor.execute(query, (entry.attempts, due, entry.id))

    def move(self, entry: Entry, url: str, hop: Mission | None) -> None:
        """Send the mission's next request to `url`."""
        self._cursor.execute(
            """UPDATE missions SET route = ?, host = ?, hop = coalesce(?, hop), hops = hops + 1,
               turn = ? WHERE id = ?""",
            (url, urls.host(url), hop and _encode(hop), entry.turn, entry.id),
        )

    def set_refusal(self, mission_id: int, refusal: Reason | None) -> None:
        state = "queued" if refusal is None else "skipped"
        query = "UPDATE missions SET state = ?, reason = ? WHERE id = ?"
        self._cursor.execute(query, (state, refusal and refusal.value, mission_id))

    def set_depth(self, mission_id: int, depth: int, referrer: str | None) -> None:
        query = "UPDATE missions SET depth = ?, referrer = ? WHERE id = ?"
        self._cursor.execute(query, (depth, referrer, mission_id))

    def set_rank(self, mission_id: int, rank: int) -> None:
        self._cursor.execute("UPDATE missions SET rank = ? WHERE id = ?", (rank, mission_id))

    def set_turns(self, entries: Iterable[Entry]) -> None:
        turns = [(entry.turn, entry.id) for entry in entries]
        self._cursor.executemany("UPDATE missions SET turn = ? WHERE id = ?", turns)

    def save_edges(self, mission_id: int, step: int, tags: list[str]) -> None:
        self._cursor.execute(
            "REPLACE INTO edges VALUES (?, ?, ?)", (mission_id, step, _encode(tags))
        )

    def edges(self, mission_id: int) -> list[tuple[int, list[str], str]]:
        """The step, the tags and the referrer of each kind of edge that leaves a mission."""
        query = """SELECT step, tags, iif(step, url, referrer)
                   FROM edges JOIN missions ON id = mission WHERE mission = ?"""
        found = self._cursor.execute(query, (mission_id,))
        return [(step, msgspec.json.decode(tags), referrer) for step, tags, referrer in found]

    def release_due(self, now: float) -> set[str]:
        """Queue the missions whose wait is over, and give their hosts."""
        query = """UPDATE missions SET state = 'queued', reason = NULL
                   WHERE state = 'waiting' AND due <= ? RETURNING host"""
        return {host for (host,) in self._cursor.execute(query, (now,))}

    def next_due(self) -> float | None:
        query = "SELECT min(due) FROM missions WHERE state = 'waiting'"
        due: float | None = self._db.execute(query).fetchone()[0]
        return due

    def queued_hosts(self) -> list[str]:
        query = "SELECT DISTINCT host FROM missions WHERE state = 'queued'"
        return [host for (host,) in self._db.execute(query)]

    def park_unstarted(self) -> int:
        query = """UPDATE missions SET state = 'skipped', reason = 'over_budget'
                   WHERE state = 'queued' AND turn IS NULL"""
        return self._cursor.execute(query).rowcount

    def unpark(self) -> int:
        query = """UPDATE missions SET state = 'queued', reason = NULL
                   WHERE pass = ? AND reason = 'over_budget'"""
        return self._cursor.execute(query, (self._meta.pass_number,)).rowcount

    def requeue_failed(self) -> int:
        self._db.create_function("host_of", 1, urls.host, deterministic=True)
        query = """UPDATE missions SET state = 'queued', host = host_of(url), attempts = 0,
                   hops = 0, (reason, detail, status, hop, route) = (NULL, NULL, NULL, NULL, NULL)
                   WHERE pass = ? AND state = 'failed'"""
        return self._cursor.execute(query, (self._meta.pass_number,)).rowcount

    def abandon_queue(self) -> None:
        for state in ("queued", "waiting"):
            self._cursor.execute(f"UPDATE missions SET state = 'skipped' WHERE state = '{state}'")

    def census(self) -> "Census":
        query = """SELECT count(turn), coalesce(max(turn), 0), coalesce(max(abs(rank)), 0),
                   count(*) FILTER (WHERE state IN ('queued', 'waiting')),
                   count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state = 'failed')
                   FROM missions WHERE pass = ?"""
        return Census(*self._db.execute(query, (self._meta.pass_number,)).fetchone())


class Census(NamedTuple):
    started: int
    last_turn: int
    last_rank: int
    queued: int
    done: int
    failed: int
