"""Where rows and pages came from: the passes, the listings, and what became of each since."""

import sqlite3
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import msgspec

from rulecrawl.model.holds import Hold
from rulecrawl.model.mission import Mission
from rulecrawl.store.meta import Meta

_PAGE = """SELECT id, tag, page, url, request, pass, state, reason, status, hops, referrer, source,
    subject, moved_to, coalesce(fetched_in, 0), had_links,
    instr(CAST(notes AS TEXT), '["required"') > 0,
    (SELECT count(*) FROM (SELECT 1 FROM rows WHERE mission = missions.id LIMIT 2)) FROM missions"""
_IN = "IN (SELECT value FROM json_each({}))".format
# Rows that never leave are looked at only if this pass may have something to say about them.
_UNCONFIRMED = f"""
INSERT INTO unconfirmed SELECT DISTINCT tbl, key FROM rows JOIN missions ON missions.id = mission
WHERE rows.pass < :pass AND (+tbl {_IN(":tables")} OR mission IN (SELECT mission FROM staged))
AND (
    NOT (rows.pass {_IN(":others")} OR tbl {_IN(":kept")} OR page {_IN(":keeping")})
    OR (NOT rows.pass {_IN(":others")} AND (
        held IS NOT NULL
        OR (missions.pass = :pass AND (state = 'failed' OR key LIKE '#%'))))
    OR EXISTS (SELECT 1 FROM rows AS new
               WHERE (new.tbl, new.key) = (rows.tbl, rows.key) AND new.pass = :pass))
"""


class PageHistory(NamedTuple):
    """A mission as the latest pass that reached it left it."""

    id: int
    tag: str
    page: str | None
    url: str
    request: bytes | None
    pass_number: int
    state: str
    reason: str | None
    status: int | None
    hops: int
    referrer: str | None
    source: int | None
    subject: str | None
    moved_to: int | None
    fetched_in: int
    had_links: int
    lacks_required: bool | None
    # Counted up to 2.
    rows: int

    def mission(self) -> Mission:
        if self.request is None:
            return Mission(self.url, page=self.page)
        return msgspec.json.decode(self.request, type=Mission)


class Provenance:
    """The queries by which a pass's losses are judged. They decide nothing."""

    def __init__(self, db: sqlite3.Connection, meta: Meta) -> None:
        self._db = db
        self._meta = meta

    def note_vars(self, pass_number: int, values: Mapping[str, Any]) -> None:
        self._db.execute("REPLACE INTO passes VALUES (?, ?)", (pass_number, _json(values)))

    def all_vars(self) -> set[str]:
        found = self._db.execute("SELECT vars FROM passes")
        return {_json(self._meta.job.vars), *(saved for (saved,) in found)}

    def other_passes(self) -> set[int]:
        """Those that ran with other --var values than this one."""
        found = self._db.execute("SELECT number, vars FROM passes")
        return {number for number, saved in found if differ(self._meta.job.vars, saved)}

    def add_links(self, source: int, tags: list[str], pages: Collection[str] | None) -> None:
        """A listing leads to these tags. Only those of `pages` count, if that is given."""
        query = f"""REPLACE INTO links SELECT missions.id, ?1, ?2
                    FROM json_each(?3) AS link CROSS JOIN missions ON tag = link.value
                    WHERE ?4 = 'null' OR page {_IN("?4")}"""
        self._db.execute(query, (source, self._meta.current.pass_number, _json(tags), _json(pages)))

    def sources(self, target: int) -> list[int]:
        found = self._db.execute("SELECT source FROM links WHERE target = ?", (target,))
        return [source for (source,) in found]

    def old_sources(self) -> list[int]:
        """The listings with links that this pass has not confirmed."""
        return self._column("SELECT DISTINCT source FROM links WHERE pass < :pass")

    def drop_old_links(self, sources: Collection[int]) -> None:
        query = f"DELETE FROM links WHERE pass < :pass AND +source {_IN(':sources')}"
        self._run(query, sources=_json(sources))

    def forget_links(self, missions: Iterable[int]) -> None:
        """These pages are no longer expected to have any."""
        self._db.executemany("UPDATE missions SET had_links = 0 WHERE id = ?", zip(missions))

    def page(self, tag_or_id: str | int) -> PageHistory | None:
        column = "tag" if isinstance(tag_or_id, str) else "id"
        return next(self._pages(f"{column} = :one", one=tag_or_id), None)

    def about(self, subject: str) -> list[PageHistory]:
        """The missions for one request, whatever each carries."""
        return list(self._pages("subject = :one OR tag = :one LIMIT 100", one=subject))

    def troubled(self) -> Iterator[PageHistory]:
        """This pass's pages that were not simply read from their site."""
        where = """pass = :pass AND NOT is_file AND host IS NOT NULL AND (
            state NOT IN ('done', 'kept') OR instr(CAST(notes AS TEXT), '["required"')
            OR fetched_in < :fetching)
            AND NOT (coalesce(reason, '') IN ('out_of_scope', 'denied') AND hops = 0)"""
        return self._pages(
            where, fetching=self._meta.current.last_fetching * self._meta.current.replaying
        )

    def has_failures(self) -> bool:
        query = "SELECT 1 FROM missions WHERE pass = :pass AND state = 'failed' LIMIT 1"
        return bool(self._column(query))

    def tables_of_later_phases(self) -> list[str]:
        query = """SELECT DISTINCT tbl FROM rows JOIN missions ON missions.id = mission
                   WHERE rows.pass < :pass AND phase > :phase"""
        return self._column(query, phase=self._meta.current.phase)

    def unconfirmed(
        self, tables: Collection[str], keeping: Collection[str]
    ) -> Iterator[tuple[str, str]]:
        """The records with a row from an earlier pass, in these tables or on a staged page."""
        self._db.execute("CREATE TEMP TABLE IF NOT EXISTS unconfirmed (tbl, key)")
        self._db.execute("DELETE FROM unconfirmed")
        lists = {"tables": tables, "others": self.other_passes(), "keeping": keeping}
        lists["kept"] = self._meta.job.kept_tables
        self._run(_UNCONFIRMED, **{name: _json(some) for name, some in lists.items()})
        query, last = "SELECT rowid, * FROM unconfirmed WHERE rowid > ? LIMIT 1000", 0
        while block := self._db.execute(query, (last,)).fetchall():
            last = block[-1][0]
            yield from (found[1:] for found in block)

    def size(self, table: str) -> int:
        """The table's records that this pass answers for."""
        query = f"""SELECT count(DISTINCT key) FROM rows
                    WHERE tbl = :table AND (:others = '[]' OR NOT pass {_IN(":others")})"""
        size: int = self._column(query, table=table, others=_json(self.other_passes()))[0]
        return size

    def confirmed(self, limit: int) -> int:
        """How many records this pass has seen, counted up to `limit`."""
        query = "SELECT DISTINCT tbl, key FROM rows WHERE pass = :pass LIMIT :limit"
        return len(self._run(query, limit=limit).fetchall())

    def new_rows(
        self, table: str, page: str | None = None, *, known_before: bool = False
    ) -> Iterator[tuple[int, str, bytes]]:
        """The mission, key and data of each row that this pass has read."""
        query = """SELECT rows.mission, key, rows.data FROM rows
            JOIN missions ON missions.id = rows.mission LEFT JOIN records USING (tbl, key)
            WHERE +tbl = :table AND rows.pass = :pass AND rows.fetched_in IS NULL
            AND page = coalesce(:page, page)
            AND (NOT :known OR key LIKE '#%' OR first_seen < :started)"""
        started = self._meta.current.started_at
        return self._run(query, table=table, page=page, known=known_before, started=started)

    def latest_old_rows(self, table: str, page: str, limit: int) -> list[bytes]:
        query = """SELECT data FROM rows JOIN missions ON missions.id = mission
            WHERE +tbl = :table AND page = :page AND held IS NOT 'field_emptied'
            AND (rows.pass < :pass OR rows.fetched_in IS NOT NULL)
            ORDER BY rows.id DESC LIMIT :limit"""
        return self._column(query, table=table, page=page, limit=limit)

    def mark_old_content(self, always_due: Collection[str]) -> list[tuple[Hold, str, str, int]]:
        """Mark this pass's rows that rest on an old copy or an old file, and give each."""
        self._run("UPDATE rows SET held = NULL WHERE held IS NOT NULL AND pass = :pass")
        files = """(tbl, key) IN (SELECT tbl, key FROM record_files JOIN files USING (tag)
                   JOIN missions USING (tag) WHERE state = 'failed' AND pass = :pass)"""
        copies = f"""fetched_in IS NOT NULL AND mission IN
                     (SELECT id FROM missions WHERE page {_IN(":due")})"""
        found: list[Any] = []
        for hold, where in ((Hold.OLD_FILE, files), (Hold.OLD_COPY, copies)):
            if (
                hold is Hold.OLD_FILE
                or self._meta.current.last_fetching < self._meta.current.pass_number
            ):
                query = f"""UPDATE rows SET held = '{hold}' WHERE +pass = :pass AND {where}
                            RETURNING tbl, key, mission"""
                found += [(hold, *row) for row in self._run(query, due=_json(always_due))]
        return found

    def _pages(self, where: str, **values: Any) -> Iterator[PageHistory]:
        return map(PageHistory._make, self._run(f"{_PAGE} WHERE {where}", **values))

    def _column(self, query: str, **values: Any) -> list[Any]:
        return [found for (found,) in self._run(query, **values)]

    def _run(self, query: str, **values: Any) -> sqlite3.Cursor:
        return self._db.execute(query, values | {"pass": self._meta.current.pass_number})


def differ(values: Mapping[str, Any], saved: str) -> bool:
    """Whether a variable that both have has another value. Adding one changes nothing."""
    return any(values.get(name, old) != old for name, old in msgspec.json.decode(saved).items())


def _json(value: Any) -> str:
    return msgspec.json.encode(value, order="sorted").decode()
