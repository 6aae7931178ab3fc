"""Answers that would lose something. They wait here, unseen, until their phase ends."""

import sqlite3
from collections.abc import Iterator

import msgspec

from rulecrawl.model.outcome import Done, File


class ReadPage(msgspec.Struct, omit_defaults=True, gc=False):
    """A page that has been read, with all that it takes to store its rows later."""

    mission: int
    tag: str
    page: str
    url: str
    turn: int
    done: Done
    # None if it came from the archive.
    fetched_at: float | None
    is_sitemap: bool = False
    # It was reached by a redirect, so the turn is another mission's.
    is_target: bool = False
    # Nothing else is known to lead to it, so it falls with that redirect.
    is_provisional: bool = False
    # Its chain's id, and its position there.
    place: tuple[str, int] | None = None


class NewFile(msgspec.Struct, gc=False):
    """A download that would take the place of another file."""

    tag: str
    file: File


class Staged(msgspec.Struct, omit_defaults=True, gc=False):
    """A page or a file that waits for the end of its phase."""

    answer: ReadPage | None = None
    file: NewFile | None = None


_decode = msgspec.msgpack.Decoder(Staged).decode
_encode = msgspec.msgpack.Encoder().encode


class Staging:
    """Holds at most one answer for each mission, and the responses that wait for the archive."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def put(self, mission: int, staged: Staged, sign: str | None = None, was: str = "") -> None:
        query = "REPLACE INTO staged VALUES (?, ?, ?, ?)"
        self._db.execute(query, (mission, sign, was, _encode(staged)))

    def get(self, mission: int) -> Staged | None:
        found = self._db.execute("SELECT answer FROM staged WHERE mission = ?", (mission,))
        return next((_decode(saved) for (saved,) in found.fetchall()), None)

    def take(self, mission: int) -> Staged | None:
        query = "DELETE FROM staged WHERE mission = ? RETURNING answer"
        found = self._db.execute(query, (mission,)).fetchall()
        return _decode(found[0][0]) if found else None

    def drop_rows(self, mission: int) -> None:
        """The page has turned out to repeat another."""
        if (staged := self.get(mission)) and staged.answer:
            staged.answer.done.batches = []
            self.put(mission, staged)

    def is_empty(self) -> bool:
        return not self._db.execute("SELECT 1 FROM staged LIMIT 1").fetchall()

    def all(self) -> Iterator[Staged]:
        """Read one at a time, so that the store may change in between."""
        missions = self._db.execute("SELECT mission FROM staged ORDER BY mission").fetchall()
        return filter(None, (self.get(mission) for (mission,) in missions))

    def drop_answers(self) -> None:
        self._db.execute("DELETE FROM staged")

    def is_doubted(self, sign: str) -> bool:
        return bool(self._db.execute("SELECT 1 FROM doubted WHERE sign = ?", (sign,)).fetchall())

    def count_others(self, sign: str, was: str, limit: int) -> int:
        """How many different pages, other than one that `was` so, have this sign now."""
        query = "SELECT DISTINCT was FROM staged WHERE sign = ? AND was {} ? LIMIT ?"
        found = (self._db.execute(query.format(side), (sign, was, limit)) for side in "<>")
        return sum(len(some.fetchall()) for some in found)

    def doubt(self, sign: str) -> list[int]:
        """No answer with this sign is believed in this pass. Gives the missions that have it."""
        self._db.execute("INSERT OR IGNORE INTO doubted VALUES (?)", (sign,))
        found = self._db.execute("SELECT mission FROM staged WHERE sign = ?", (sign,))
        return [mission for (mission,) in found]

    def put_copy(self, mission: int, request: str, copy: bytes) -> None:
        self._db.execute("REPLACE INTO staged_copies VALUES (?, ?, ?)", (request, mission, copy))

    def drop_copies(self, mission: int) -> None:
        self._db.execute("DELETE FROM staged_copies WHERE mission = ?", (mission,))

    def missions_with_copies(self) -> list[int]:
        found = self._db.execute("SELECT DISTINCT mission FROM staged_copies")
        return [mission for (mission,) in found]

    def archive_copies(self, mission: int) -> None:
        query = "REPLACE INTO archive SELECT request, copy FROM staged_copies WHERE mission = ?"
        self._db.execute(query, (mission,))
        self.drop_copies(mission)

    def clear(self) -> None:
        for table in ("staged", "staged_copies", "doubted"):
            self._db.execute(f"DELETE FROM {table}")
