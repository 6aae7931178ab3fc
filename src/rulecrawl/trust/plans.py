"""What becomes of each old row of one record, by the evidence alone."""

from collections.abc import Collection
from typing import NamedTuple

from rulecrawl.model.holds import Hold, gravest
from rulecrawl.store.results.records import is_keyless
from rulecrawl.store.results.rows import StoredRow
from rulecrawl.store.store import Store
from rulecrawl.trust.evidence import Evidence
from rulecrawl.trust.losses import said


class Plan(NamedTuple):
    """The old rows that go, and those that stay with the reason for each."""

    going: list[StoredRow]
    staying: list[tuple[StoredRow, Hold]]
    # Rows from other --var values that stay, though a newer row of their kind has the last word.
    overtaken: list[StoredRow]
    # The fields that would have no value left.
    lost: set[str]
    # No row would be left. If a row with the same content is there now, that is no loss.
    leaves: bool


class Planner:
    """`is_waived` holds the reasons that `accept` has overruled."""

    def __init__(self, store: Store, evidence: Evidence, waived: Collection[Hold]) -> None:
        self._store = store
        self._meta = store.meta
        self._evidence = evidence
        self._waived = waived
        self._contents: dict[str, set[int]] = {}
        self._grown: dict[str, bool] = {}

    def plan(self, table: str, key: str, *, is_due: bool) -> Plan:
        """Unless the table `is_due`, only rows that their own page has replaced can go."""
        rows = self._store.rows.of_record(table, key)
        new = [row for row in rows if row.pass_number == self._meta.current.pass_number]
        going, staying, overtaken = [], [], []
        is_replaced = bool(new)
        for row in rows:
            if row.pass_number == self._meta.current.pass_number:
                continue
            if any(other.mission == row.mission for other in new):
                going.append(row)
                continue
            hold = self._hold(row) if is_due else Hold.NOT_ASKED
            if is_due and not new and is_keyless(key) and self._has_moved(row):
                hold, is_replaced = None, True
            heirs = self._of_its_kind(row, new) if hold and is_due else []
            if hold is None or self._is_replaced(row, hold, heirs):
                going.append(row)
            elif heirs and hold is Hold.NOT_ASKED:
                overtaken.append(row)
            else:
                staying.append((row, hold))
        if staying and not new:
            # A record that may still be there stays whole.
            hold = gravest(*(hold for _, hold in staying)) or Hold.NOT_ASKED
            going, staying = [], staying + [(row, hold) for row in going]
        kept = [*new, *(row for row, _ in staying)]
        lost: set[str] = set()
        for row in [*going, *overtaken] if kept else ():
            # An older value does not make up for one that goes.
            others = [other for other in kept if other.pass_number >= row.pass_number]
            lost |= self.fields_of(row).keys() - self._fields(others)
        return Plan(going, staying, overtaken, lost, bool(going) and not (kept or is_replaced))

    def fields_of(self, row: StoredRow) -> dict[str, object]:
        role = self._evidence.role(self._evidence.page(row.mission))
        return said(row.data, role, self._meta.folder.columns.get(row.table, ()))

    def _fields(self, rows: list[StoredRow]) -> set[str]:
        return {name for row in rows for name in self.fields_of(row)}

    def _hold(self, row: StoredRow) -> Hold | None:
        evidence = self._evidence
        if evidence.is_from_other_vars(row.pass_number):
            return Hold.NOT_ASKED
        if self._is_kept(row):
            page = evidence.page(row.mission)
            has_failed = evidence.is_reached(page) and page.state == "failed"
            is_missed = has_failed and row.pass_number >= page.fetched_in
            return Hold.FAILED if is_missed and Hold.FAILED not in self._waived else Hold.NOT_ASKED
        hold = evidence.on_rows(row.mission)
        if hold is Hold.START_REMOVED and not (is_keyless(row.key) and self._has_grown(row.table)):
            hold = Hold.OTHER_START
        return None if hold in self._waived else hold

    def _has_grown(self, table: str) -> bool:
        if table not in self._grown:
            self._grown[table] = self._store.records.has_new(table)
        return self._grown[table]

    def _is_kept(self, row: StoredRow) -> bool:
        role = self._evidence.role(self._evidence.page(row.mission))
        return role.keeps or row.table in self._meta.job.kept_tables

    def _of_its_kind(self, row: StoredRow, new: list[StoredRow]) -> list[StoredRow]:
        page = self._evidence.page(row.mission).page
        if page not in self._meta.job.page_order:
            return new
        return [other for other in new if self._evidence.page(other.mission).page == page]

    def _is_replaced(self, row: StoredRow, hold: Hold, heirs: list[StoredRow]) -> bool:
        """A row in another listing does not speak for this one, which may yet have the record."""
        if not heirs:
            return False
        if self._is_kept(row) or hold in (Hold.OTHER_START, Hold.START_REMOVED):
            return True
        listing = self._evidence.listing
        return any(listing(other.mission) == listing(row.mission) for other in heirs)

    def _has_moved(self, row: StoredRow) -> bool:
        """Whether the listing of a row with no key has given the same row on another page."""
        evidence = self._evidence
        if not evidence.role(evidence.page(row.mission)).is_listing:
            return False
        if row.table not in self._contents:
            found = self._store.provenance.new_rows(row.table)
            contents = {hash((evidence.listing(mission), data)) for mission, _, data in found}
            self._contents[row.table] = contents
        return hash((evidence.listing(row.mission), row.data)) in self._contents[row.table]
