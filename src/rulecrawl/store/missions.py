"""The missions table: the queue on disk, and what became of each link."""

import sqlite3
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

import msgspec

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission, Paging, subject_of
from rulecrawl.model.outcome import Note
from rulecrawl.model.reasons import Reason
from rulecrawl.store.meta import Meta
from rulecrawl.store.states import PENDING, TRANSITIONS, Move, State

# The "host" of missions that are read from the archive, and so wait for no one.
ARCHIVE = "(archive)"
# Start missions rank beyond this, on one side or the other.
START_RANKS = 1 << 60

_encode = msgspec.json.Encoder().encode
_decode_mission = msgspec.json.Decoder(Mission).decode

_ADD = f"""
INSERT INTO missions
    (tag, pass, state, reason, url, page, request, host, rank, depth, referrer, phase, is_file,
     source, subject)
VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?15, ?16)
ON CONFLICT (tag) DO UPDATE SET
    (pass, state, reason, url, page, request, rank, depth, referrer, phase, source) =
        (?2, ?3, ?4, ?5, ?6, ?7, ?9, ?10, ?11, ?12, ?15),
    host = iif(fetched >= ?14, '{ARCHIVE}', ?8),
    (turn, attempts, hop, hops, route, status, detail, notes, moved_to) =
        (NULL, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL)
WHERE pass < ?2
"""
_ENTRY = """id, tag, url, page, request, rank, depth, referrer, phase, turn, attempts, hop, hops,
            route, had_links"""
_AFRESH = """(reason, detail, status, hop, route, moved_to, hops, attempts) =
             (NULL, NULL, NULL, NULL, NULL, NULL, 0, 0)"""
_BY_ID = "id = ?"
_ENDING = "turn = coalesce(?, turn), status = ?, reason = ?, detail = ?, notes = ?"
_READ = """turn = coalesce(?, turn), status = ?, reason = NULL, detail = NULL, notes = ?,
           had_links = ?, fetched = coalesce(?, fetched), fetched_in = coalesce(?, fetched_in)"""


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
    phase: int
    turn: int | None
    attempts: int
    hop: bytes | None
    hops: int
    route: str | None
    had_links: int

    def original(self) -> Mission:
        if self.request is None:
            return Mission(self.url, page=self.page, tag=self.tag)
        return _decode_mission(self.request)

    def current(self) -> Mission:
        return self.original() if self.hop is None else _decode_mission(self.hop)


class QueueState(NamedTuple):
    """Where a mission stands in the pass."""

    id: int
    state: State
    reason: str | None
    depth: int
    host: str | None
    hops: int


class MissionTable:
    """The missions of every pass, one row a tag. It owns their states, and the counts of those.

    Each change of state goes through `_move`, which allows only what TRANSITIONS lists.
    """

    def __init__(self, db: sqlite3.Connection, meta: Meta) -> None:
        self._db = db
        self._meta = meta
        self._pending = self._failed = 0
        db.create_function("host_of", 1, urls.host, deterministic=True)

    @property
    def pending(self) -> int:
        """How many missions of the pass have not ended. It is kept up from `recount` on."""
        return self._pending

    @property
    def failed(self) -> int:
        return self._failed

    def add(
        self,
        mission: Mission,
        host: str | None,
        rank: int,
        depth: int,
        referrer: str | None,
        phase: int,
        refusal: Reason | None,
        fresh_since: float | None,
        source: int | None = None,
    ) -> bool:
        """Says whether the tag is new to this pass. A page still fresh is read from the archive."""
        values = (
            mission.tag,
            self._meta.current.pass_number,
            "skipped" if refusal else "later" if phase > self._meta.current.phase else "queued",
            refusal and refusal.value,
            mission.url,
            mission.page,
            None if mission.is_plain else _encode(mission),
            host,
            rank,
            depth,
            referrer,
            phase,
            mission.kind == "file",
            fresh_since,
            source,
            subject_of(mission) if mission.carry else None,
        )
        is_new = self._db.execute(_ADD, values).rowcount > 0
        self._pending += is_new and not refusal
        return is_new

    def queue_state(self, tag: str) -> QueueState:
        query = "SELECT id, state, reason, depth, host, hops FROM missions WHERE tag = ?"
        return QueueState(*self._db.execute(query, (tag,)).fetchone())

    def next_on(self, host: str, limit: int) -> list[Entry]:
        query = f"SELECT {_ENTRY} FROM missions WHERE state = 'queued' AND host = ? ORDER BY rank"
        return [Entry(*row) for row in self._db.execute(f"{query} LIMIT ?", (host, limit))]

    def entry(self, tag_or_id: str | int) -> Entry | None:
        column = "tag" if isinstance(tag_or_id, str) else "id"
        query = f"SELECT {_ENTRY} FROM missions WHERE {column} = ?"
        found = self._db.execute(query, (tag_or_id,)).fetchone()
        return found and Entry(*found)

    def ids_of(self, page: str) -> set[int]:
        found = self._db.execute("SELECT id FROM missions WHERE page = ?", (page,))
        return {mission_id for (mission_id,) in found}

    def fetched_in(self, tag: str) -> int:
        """The pass that last read a page from its site, or 0."""
        found = self._db.execute("SELECT fetched_in FROM missions WHERE tag = ?", (tag,)).fetchone()
        return (found and found[0]) or 0

    def paging_of(self, tag: str) -> Paging | None:
        (request,) = self._db.execute(
            "SELECT request FROM missions WHERE tag = ?", (tag,)
        ).fetchone()
        return _decode_mission(request).paging if request else None

    def out_of_scope(self, name: str) -> list[tuple[int, str, int, str]]:
        """The id, next URL, depth and queue of those on a host of this name, with any port."""
        place = f"iif(host = '{ARCHIVE}', substr(url, instr(url, '//') + 2), host)"
        query = f"""SELECT id, coalesce(route, url), depth, host FROM missions
                    WHERE reason = 'out_of_scope' AND pass = ? AND {place} >= ? AND {place} < ?"""
        return self._db.execute(
            query, (self._meta.current.pass_number, name, f"{name};")
        ).fetchall()

    def finish(
        self,
        mission_id: int,
        turn: int | None,
        move: Move,
        status: int = 0,
        reason: Reason | None = None,
        detail: str = "",
        notes: list[Note] | None = None,
    ) -> None:
        cause = status or None, reason and reason.value, detail or None
        self._move_one(move, mission_id, _ENDING, turn, *cause, _encode(notes) if notes else None)

    def finish_reading(
        self,
        mission_id: int,
        turn: int | None,
        status: int,
        notes: list[Note],
        links: int,
        fetched: float | None,
        is_new: bool,
    ) -> None:
        """The page's rows are stored. `is_new` says that it came from the site."""
        ending = turn, status, _encode(notes) if notes else None
        fetched_in = self._meta.current.pass_number if is_new else None
        self._move_one(Move.FINISH, mission_id, _READ, *ending, links, fetched, fetched_in)

    def requeue(self, mission_id: int) -> None:
        self._move_one(Move.REOPEN, mission_id, "moved_to = NULL")

    def park(self, mission_id: int) -> None:
        """The mission waits, though not for a time."""
        self._move_one(Move.WAIT, mission_id, "due = NULL")

    def release_parked(self, ids: Iterable[int] | None = None) -> None:
        if ids is None:
            self._move(Move.WAKE, "", "due IS NULL")
        for mission_id in ids or ():
            self._move(Move.WAKE, "", "due IS NULL AND id = ?", mission_id)

    def set_attempts(self, entry: Entry, due: float) -> None:
        query = "UPDATE missions SET attempts = ?, due = ? WHERE id = ?"
        self._db.execute(query, (entry.attempts, due, entry.id))

    def set_route(self, entry: Entry, url: str, host: str, hop: Mission | None) -> None:
        """Send the mission's next request to `url`."""
        self._db.execute(
            """UPDATE missions SET route = ?, host = ?, hop = coalesce(?, hop), hops = hops + 1,
               turn = ? WHERE id = ?""",
            (url, host, hop and _encode(hop), entry.turn, entry.id),
        )

    def restart(self, entry: Entry) -> None:
        """Back to its first request, on its own host."""
        query = f"UPDATE missions SET {_AFRESH}, host = host_of(url), turn = ? WHERE id = ?"
        self._db.execute(query, (entry.turn, entry.id))

    def forget(self, mission_id: int) -> None:
        self._move_one(Move.SKIP, mission_id, "pass = 0, reason = NULL")

    def set_moved(self, mission_id: int, target: int) -> None:
        self._db.execute("UPDATE missions SET moved_to = ? WHERE id = ?", (target, mission_id))

    def moved_to(self, mission_id: int) -> int | None:
        query = "SELECT moved_to FROM missions WHERE id = ?"
        target: int | None = self._db.execute(query, (mission_id,)).fetchone()[0]
        return target

    def set_fetched(self, mission_id: int, when: float | None) -> None:
        self._db.execute("UPDATE missions SET fetched = ? WHERE id = ?", (when, mission_id))

    def set_refusal(self, mission_id: int, refusal: Reason | None) -> None:
        move = Move.SKIP if refusal else Move.ADMIT
        self._move_one(move, mission_id, "reason = ?", refusal and refusal.value)

    def set_depth(self, mission_id: int, depth: int, referrer: str | None) -> None:
        query = "UPDATE missions SET depth = ?, referrer = ? WHERE id = ?"
        self._db.execute(query, (depth, referrer, mission_id))

    def set_rank(self, mission_id: int, rank: int) -> None:
        self._db.execute("UPDATE missions SET rank = ? WHERE id = ?", (rank, mission_id))

    def set_turns(self, entries: Iterable[Entry]) -> None:
        turns = [(entry.turn, entry.id) for entry in entries]
        self._db.executemany("UPDATE missions SET turn = ? WHERE id = ?", turns)

    def save_edges(self, mission_id: int, step: int, tags: list[str]) -> None:
        self._db.execute("REPLACE INTO edges VALUES (?, ?, ?)", (mission_id, step, _encode(tags)))

    def edges(self, mission_id: int) -> list[tuple[int, list[str], str]]:
        """The step, the tags and the referrer of each kind of edge that leaves a mission."""
        query = """SELECT step, tags, iif(step, url, referrer)
                   FROM edges JOIN missions ON id = mission WHERE mission = ?"""
        found = self._db.execute(query, (mission_id,))
        return [(step, msgspec.json.decode(tags), referrer) for step, tags, referrer in found]

    def release_due(self, now: float) -> set[str]:
        """Queue the missions whose wait is over, and give their hosts."""
        query = "SELECT host FROM missions WHERE state = 'waiting' AND due <= ?"
        hosts = {host for (host,) in self._db.execute(query, (now,))}
        self._move(Move.WAKE, "reason = NULL", "due <= ?", now)
        return hosts

    def next_due(self) -> float | None:
        query = "SELECT min(due) FROM missions WHERE state = 'waiting'"
        due: float | None = self._db.execute(query).fetchone()[0]
        return due

    def queued_hosts(self) -> list[str]:
        query = "SELECT DISTINCT host FROM missions WHERE state = 'queued'"
        return [host for (host,) in self._db.execute(query)]

    def next_phase(self) -> int | None:
        query = "SELECT min(phase) FROM missions WHERE state = 'later'"
        phase: int | None = self._db.execute(query).fetchone()[0]
        return phase

    def release_phase(self) -> None:
        self._move(Move.OPEN_PHASE, "", "phase <= ?", self._meta.current.phase)

    def park_unstarted(self, leased: list[int]) -> None:
        unstarted = f"""turn IS NULL AND NOT is_file AND host != '{ARCHIVE}'
                        AND id NOT IN (SELECT value FROM json_each(?))"""
        self._move(Move.CUT_OFF, "reason = 'over_budget'", unstarted, _encode(leased).decode())

    def unpark(self) -> int:
        parked = "pass = ? AND reason = 'over_budget'"
        return self._move(Move.ADMIT, "reason = NULL", parked, self._meta.current.pass_number)

    def requeue_failed(self) -> None:
        failed = "pass = ? AND (state = 'failed' OR reason = 'not_archived')"
        self._move(
            Move.RETRY, f"host = host_of(url), {_AFRESH}", failed, self._meta.current.pass_number
        )

    def keep_fresh(self, page: str, since: float, rules_since: int) -> None:
        """Pages that are not due, and were read by today's rules, stay as they are."""
        number = self._meta.current.pass_number
        changes, fresh = "pass = ?1, turn = NULL", "page = ?2 AND fetched >= ?3 AND pass >= ?4"
        self._move(Move.KEEP, changes, fresh, number, page, since, rules_since)
        self._db.execute(
            f"""UPDATE missions SET {changes}
                WHERE {fresh} AND (state = 'redirected' OR reason = 'duplicate')""",
            (number, page, since, rules_since),
        )
        # No page will ask again for the files that they could not get.
        self._move(
            Move.RETRY,
            f"pass = ?1, phase = 1, host = iif(?2, '{ARCHIVE}', host_of(url)), {_AFRESH}",
            """is_file AND pass < ?1 AND state != 'done' AND reason IS NOT 'dead'
               AND referrer IN (SELECT url FROM missions WHERE pass = ?1 AND state = 'kept')""",
            number,
            self._meta.current.replaying,
        )
        self.release_phase()

    def reread_fresh(self, page: str, since: float) -> None:
        """The other pages that are not due are read from the archive, linked or not."""
        self._move(
            Move.RETRY,
            f"pass = ?1, host = '{ARCHIVE}', turn = NULL, {_AFRESH}",
            """page = ?2 AND fetched >= ?3 AND pass < ?1
               AND json_extract(CAST(request AS TEXT), '$.paging.chain') IS NULL""",
            self._meta.current.pass_number,
            page,
            since,
        )

    def abandon_queue(self) -> None:
        self._move(Move.CUT_OFF, "", "TRUE")

    def recount(self) -> "MissionCounts":
        """Count the pass's missions afresh."""
        query = f"""SELECT count(*) FILTER (WHERE state IN {PENDING}),
                    count(*) FILTER (WHERE state = 'failed'),
                    count(turn) FILTER (WHERE host != '{ARCHIVE}'), coalesce(max(turn), 0),
                    coalesce(max(abs(rank)) FILTER (WHERE abs(rank) < {START_RANKS}), 0),
                    count(*) FILTER (WHERE state = 'done' AND NOT is_file)
                    FROM missions WHERE pass = ?"""
        found = self._db.execute(query, (self._meta.current.pass_number,)).fetchone()
        self._pending, self._failed, *rest = found
        return MissionCounts(*rest)

    def _move_one(self, move: Move, mission_id: int, changes: str, *values: object) -> None:
        if not self._move(move, changes, _BY_ID, *values, mission_id):
            raise AssertionError(f"mission {mission_id} is in no state to {move.name}")

    def _move(self, move: Move, changes: str, where: str, *values: object) -> int:
        """Move those that meet `where` and are in one of the move's states. Gives their number."""
        total = 0
        for query, pending, failed in _statements(move, changes, where, self._meta.current.phase):
            count = self._db.execute(query, values).rowcount
            self._pending += pending * count
            self._failed += failed * count
            total += count
            if count and where == _BY_ID:
                break
        return total


class MissionCounts(NamedTuple):
    """What a resumed run needs to know of the pass so far."""

    started: int
    last_turn: int
    last_rank: int
    done: int


@cache
def _statements(move: Move, changes: str, where: str, phase: int) -> list[tuple[str, int, int]]:
    """A move's UPDATEs, each with what one row adds to the counts of pending and failed missions.

    A counted state gets its own statement, which also lets SQLite use that state's index.
    """
    sources, target, heeds_phase = TRANSITIONS[move]
    counted = [state for state in sources if state in (*PENDING, "failed")]
    others = [state for state in sources if state not in counted]
    new = f"iif(phase > {phase}, 'later', 'queued')" if heeds_phase else f"'{target}'"
    update = f"UPDATE missions SET state = {new}{changes and ', '}{changes} WHERE {where} AND state"
    tests = [(f"= '{state}'", state) for state in counted]
    tests += [(f"IN ({', '.join(map(repr, others))})", others[0])] if others else []
    return [
        (
            f"{update} {test}",
            (target in PENDING) - (old in PENDING),
            (target == "failed") - (old == "failed"),
        )
        for test, old in tests
    ]
