"""The missions table: the queue on disk, and what became of each link."""

import sqlite3
from collections.abc import Iterable
from typing import Literal, NamedTuple

import msgspec

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission, Paging, subject_of
from rulecrawl.model.outcome import Note
from rulecrawl.model.reasons import Reason
from rulecrawl.store.meta import Meta

State = Literal["later", "queued", "waiting", "done", "kept", "redirected", "skipped", "failed"]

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
_QUEUED = "iif(phase > :phase, 'later', 'queued')"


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


class Standing(NamedTuple):
    id: int
    state: State
    reason: str | None
    depth: int
    host: str | None
    hops: int


class MissionTable:
    def __init__(self, db: sqlite3.Connection, meta: Meta) -> None:
        self._db = db
        self._meta = meta
        db.create_function("host_of", 1, urls.host, deterministic=True)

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
            self._meta.pass_number,
            "skipped" if refusal else "later" if phase > self._meta.phase else "queued",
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
        return self._db.execute(_ADD, values).rowcount > 0

    def standing(self, tag: str) -> Standing:
        query = "SELECT id, state, reason, depth, host, hops FROM missions WHERE tag = ?"
        return Standing(*self._db.execute(query, (tag,)).fetchone())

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
        return self._db.execute(query, (self._meta.pass_number, name, f"{name};")).fetchall()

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
        self._db.execute(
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
        self._db.execute(
            """UPDATE missions SET state = 'done', turn = coalesce(?, turn), status = ?,
               reason = NULL, detail = NULL, notes = ?, had_links = ?,
               fetched = coalesce(?, fetched), fetched_in = coalesce(?, fetched_in) WHERE id = ?""",
            (
                turn,
                status,
                _encode(notes) if notes else None,
                links,
                fetched,
                self._meta.pass_number if is_new else None,
                mission_id,
            ),
        )

    def requeue(self, mission_id: int) -> None:
        query = "UPDATE missions SET state = 'queued', moved_to = NULL WHERE id = ?"
        self._db.execute(query, (mission_id,))

    def park(self, mission_id: int) -> None:
        """The mission waits, though not for a time."""
        query = "UPDATE missions SET state = 'waiting', due = NULL WHERE id = ?"
        self._db.execute(query, (mission_id,))

    def release_parked(self, ids: Iterable[int] | None = None) -> None:
        query = "UPDATE missions SET state = 'queued' WHERE state = 'waiting' AND due IS NULL"
        if ids is None:
            self._db.execute(query)
        else:
            self._db.executemany(f"{query} AND id = ?", zip(ids))

    def wait(self, entry: Entry, due: float) -> None:
        query = "UPDATE missions SET attempts = ?, due = ? WHERE id = ?"
        self._db.execute(query, (entry.attempts, due, entry.id))

    def move(self, entry: Entry, url: str, host: str, hop: Mission | None) -> None:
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
        query = "UPDATE missions SET pass = 0, state = 'skipped', reason = NULL WHERE id = ?"
        self._db.execute(query, (mission_id,))

    def set_moved(self, mission_id: int, target: int) -> None:
        self._db.execute("UPDATE missions SET moved_to = ? WHERE id = ?", (target, mission_id))

    def moved_to(self, mission_id: int) -> int | None:
        query = "SELECT moved_to FROM missions WHERE id = ?"
        target: int | None = self._db.execute(query, (mission_id,)).fetchone()[0]
        return target

    def set_fetched(self, mission_id: int, when: float | None) -> None:
        self._db.execute("UPDATE missions SET fetched = ? WHERE id = ?", (when, mission_id))

    def set_refusal(self, mission_id: int, refusal: Reason | None) -> None:
        state = _QUEUED if refusal is None else "'skipped'"
        query = f"UPDATE missions SET state = {state}, reason = :reason WHERE id = :id"
        self._update(query, reason=refusal and refusal.value, id=mission_id)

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
        query = """UPDATE missions SET state = 'queued', reason = NULL
                   WHERE state = 'waiting' AND due <= ? RETURNING host"""
        return {host for (host,) in self._db.execute(query, (now,))}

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
        self._update(
            "UPDATE missions SET state = 'queued' WHERE state = 'later' AND phase <= :phase"
        )

    def park_unstarted(self, leased: list[int]) -> int:
        query = f"""UPDATE missions SET state = 'skipped', reason = 'over_budget'
                    WHERE state = '{{}}' AND turn IS NULL AND NOT is_file AND host != '{ARCHIVE}'
                    AND id NOT IN (SELECT value FROM json_each(:leased))"""
        ids = _encode(leased).decode()
        states = "queued", "later", "waiting"
        return sum(self._update(query.format(state), leased=ids) for state in states)

    def unpark(self) -> int:
        return self._update(
            f"""UPDATE missions SET state = {_QUEUED}, reason = NULL
                WHERE pass = :pass AND reason = 'over_budget'"""
        )

    def requeue_failed(self) -> int:
        return self._update(
            f"""UPDATE missions SET state = {_QUEUED}, host = host_of(url), {_AFRESH}
                WHERE pass = :pass AND (state = 'failed' OR reason = 'not_archived')"""
        )

    def keep_fresh(self, page: str, since: float, rules_since: int) -> None:
        """Pages that are not due, and were read by today's rules, stay as they are."""
        self._update(
            """UPDATE missions SET pass = :pass, turn = NULL,
               state = iif(state = 'done', 'kept', state)
               WHERE page = :page AND fetched >= :since AND pass >= :rules_since
               AND (state IN ('done', 'kept', 'redirected') OR reason = 'duplicate')""",
            page=page,
            since=since,
            rules_since=rules_since,
        )
        # No page will ask again for the files that they could not get.
        self._update(
            f"""UPDATE missions SET pass = :pass, state = 'queued', phase = 1, {_AFRESH},
                host = iif(:replaying, '{ARCHIVE}', host_of(url))
                WHERE is_file AND pass < :pass AND state != 'done' AND reason IS NOT 'dead'
                AND referrer IN (SELECT url FROM missions WHERE pass = :pass AND state = 'kept')""",
            replaying=self._meta.replaying,
        )

    def reread_fresh(self, page: str, since: float) -> None:
        """The other pages that are not due are read from the archive, linked or not."""
        self._update(
            f"""UPDATE missions SET pass = :pass, state = {_QUEUED}, host = '{ARCHIVE}', {_AFRESH},
                turn = NULL WHERE page = :page AND fetched >= :since AND pass < :pass
                AND json_extract(CAST(request AS TEXT), '$.paging.chain') IS NULL""",
            page=page,
            since=since,
        )

    def abandon_queue(self) -> None:
        for state in ("queued", "waiting", "later"):
            self._update(f"UPDATE missions SET state = 'skipped' WHERE state = '{state}'")

    def census(self) -> "Census":
        query = f"""SELECT count(turn) FILTER (WHERE host != '{ARCHIVE}'), coalesce(max(turn), 0),
                    coalesce(max(abs(rank)) FILTER (WHERE abs(rank) < {START_RANKS}), 0),
                    count(*) FILTER (WHERE state IN ('queued', 'waiting', 'later')),
                    count(*) FILTER (WHERE state = 'done' AND NOT is_file),
                    count(*) FILTER (WHERE state = 'failed')
                    FROM missions WHERE pass = ?"""
        return Census(*self._db.execute(query, (self._meta.pass_number,)).fetchone())

    def _update(self, query: str, **values: object) -> int:
        values |= {"pass": self._meta.pass_number, "phase": self._meta.phase}
        return self._db.execute(query, values).rowcount


class Census(NamedTuple):
    started: int
    last_turn: int
    last_rank: int
    queued: int
    done: int
    failed: int
