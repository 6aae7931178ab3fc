"""Decides whether a page commits at once, waits for its phase to end, or is not believed."""

from collections.abc import Mapping
from itertools import chain
from typing import NamedTuple

from rulecrawl.job.roles import NO_ROLE, PageRole
from rulecrawl.model.findings import FEW_LINKS, Notice
from rulecrawl.model.mission import Mission, subject_of
from rulecrawl.model.outcome import Done
from rulecrawl.store.missions import Entry
from rulecrawl.store.results.records import is_keyless
from rulecrawl.store.results.rows import NewRows, StoredRow
from rulecrawl.store.store import Store
from rulecrawl.trust import doubts, losses
from rulecrawl.trust.doubts import Expectation, Sign


class Review(NamedTuple):
    """What shows in one page, beside what it was before."""

    doubt: str | None = None
    # It is a site's way of saying 404.
    is_dead: bool = False
    # What it must not share with other pages: its content, and the place that it redirects to.
    sign: Sign | None = None
    place: Sign | None = None
    # The rows that it gave before.
    old: list[StoredRow] = []  # noqa: RUF012 (never changed)
    # The page that it redirects to was never read before.
    is_new_target: bool = False


NOTHING_AMISS = Review()


class Screening:
    """Called by the page committer for each page that has been read. It writes nothing."""

    def __init__(self, store: Store, roles: Mapping[str, PageRole]) -> None:
        self._store = store
        self._meta = store.meta
        self._roles = roles
        self._others = store.provenance.other_passes()

    def review(
        self, entry: Entry, mission: Mission, tag: str, done: Done, in_chain: Expectation | None
    ) -> Review:
        """`tag` is that of the page after any redirects."""
        found = done.findings
        if found is None or (self._meta.current.pass_number == 1 and not found.likeness):
            return NOTHING_AMISS
        role = self._roles.get(entry.page, NO_ROLE)
        rows, is_moved = self._store.rows, tag != entry.tag
        own = rows.of_mission(entry.id)
        target = self._store.missions.entry(tag) if is_moved else entry
        old = (rows.of_mission(target.id) if target else []) if is_moved else own
        new = [(batch.table, data) for batch in done.batches for data in batch.rows]
        is_whole = (
            not found.likeness and found.links >= entry.had_links and (found.values or not own)
        )
        if is_whole and not is_moved and new == [row[3:6:2] for row in own]:
            return Review(old=old)

        given = mission.url, entry.url, *mission.carry.values()
        earlier = old or own or self._rows_with_other_carry(mission)
        before = losses.sample(
            (row[3:6:2] for row in earlier), role, self._meta.folder.columns, given
        )
        now = losses.sample(new, role, self._meta.folder.columns, given)
        links = max(entry.had_links, target.had_links if target else 0)
        expected = in_chain or Expectation([])
        expected = expected._replace(values=before, links=max(links, expected.links))
        if doubt := doubts.doubt_about(done, now, expected, role):
            return Review(doubt)
        is_empty = not (found.values or found.links or role.is_listing or before or links)
        if is_empty and found.notice is Notice.NOT_FOUND and found.is_asked:
            return Review(is_dead=True)

        sign = place = None
        if doubts.is_blank(found, role) and not mission.position:
            sign = doubts.same_page(found, entry.id)
        elif now and before and (doubts.is_rewritten(before, now) or _lacks(before, now)):
            sign = doubts.same_values(now, before, found.heading, mission.url)
        elif found.is_bare and not found.notice and links >= FEW_LINKS and links > 2 * found.links:
            sign = doubts.same_page(found, entry.id)
        is_new = target is None or not (old or target.had_links)
        if is_moved and (own or entry.had_links):
            was = losses.sample((row[3:6:2] for row in own), role, self._meta.folder.columns, given)
            # A captcha's query holds a token or the way back, so only its content is the same.
            is_own_url = is_new and "?" in mission.url
            place = sign if sign and is_own_url else doubts.same_place(tag, was, entry.id)
        return Review(None, False, sign, place, old, is_moved and is_new)

    def replaced(self, page: str, old: list[StoredRow], new: NewRows) -> list[StoredRow] | None:
        """The old rows that the new ones take the place of. None if something would be lost."""
        role, given = self._roles.get(page, NO_ROLE), losses.by_key(new)
        replaced = []
        for row in old:
            if (row.table, row.key) in given:
                replaced.append(row)
            elif row.pass_number not in self._others:
                is_kept = role.keeps or row.table in self._meta.job.kept_tables
                if is_keyless(row.key) or not is_kept:
                    return None
        return (
            None
            if losses.loses_value(replaced, given, role, self._meta.folder.columns)
            else replaced
        )

    def is_doubted(self, sign: Sign) -> bool:
        """Whether, with this page, too many pages have the sign."""
        staging = self._store.staging
        if staging.is_doubted(sign.digest):
            return True
        return staging.count_others(sign.digest, sign.was, sign.quorum) + 1 >= sign.quorum

    def _rows_with_other_carry(self, mission: Mission) -> list[StoredRow]:
        if not mission.carry or self._meta.current.pass_number == 1:
            return []
        pages = self._store.provenance.about(subject_of(mission))
        earlier = (page for page in pages if page.rows)
        return next((self._store.rows.of_mission(page.id) for page in earlier), [])


def _lacks(before: doubts.Said, now: doubts.Said) -> bool:
    return len(before) == 1 and not set(chain(*before)) <= set(chain(*now))
