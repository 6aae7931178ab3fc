"""Ends a phase: counts its staged losses, has them judged, and applies or marks each."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

import msgspec

from rulecrawl.job.roles import NO_ROLE, PageRole
from rulecrawl.model.holds import FEWEST_RECORDS, Held, Hold, gravest
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Fail, Reason
from rulecrawl.store.chain_table import Baseline
from rulecrawl.store.provenance import PageHistory
from rulecrawl.store.results.records import is_keyless
from rulecrawl.store.results.rows import StoredRow
from rulecrawl.store.staging import ReadPage
from rulecrawl.store.states import Move
from rulecrawl.store.store import Store
from rulecrawl.trust.brake import APPLY_ALL, Losses, Ruling, judge
from rulecrawl.trust.evidence import Evidence
from rulecrawl.trust.losses import by_key, lost_fields, said
from rulecrawl.trust.plans import Plan, Planner
from rulecrawl.trust.twins import Pairing
from rulecrawl.trust.writer import PageWriter

# A field is expected of new rows if this share of so many of the latest earlier ones had it.
USUAL_SHARE, LATEST_ROWS = 0.9, 50


class FileRequest(NamedTuple):
    """Downloads that record hooks have asked for, with the page that they are for."""

    missions: list[Mission]
    referrer: str


class Settlement:
    """One judgement, inside one transaction. Making it again changes nothing.

    `tables` are those that no later phase can add to, so that their records may leave. `waived`
    are the reasons for holding that `accept` overrules.
    """

    def __init__(
        self,
        store: Store,
        roles: Mapping[str, PageRole],
        writer: PageWriter,
        tables: Collection[str],
        waived: Collection[Hold] = (),
    ) -> None:
        self._store = store
        self._meta = store.meta
        self._provenance = store.provenance
        self._roles = roles
        self._writer = writer
        self._tables = tables
        self._waived = waived
        self._evidence = Evidence(store, roles)
        self._rulings: dict[str, Ruling] = {}
        self._missing: dict[tuple[str, str], str] = {}
        self._saw_enough = True
        self._stale: Counter[tuple[Hold, str, str]] = Counter()
        self._examples: dict[tuple[Hold, str, str], str] = {}
        self._kept_missions: set[int] = set()
        self._unpaired: set[tuple[str, str]] = set()
        self.requests: list[FileRequest] = []

    def run(self, min_rows: int, *, is_last: bool) -> None:
        if not self._waived and (self._meta.current.pass_number > 1 or min_rows):
            self._judge(0 if self._meta.current.is_accepted else min_rows)
        self._apply_staged()
        self._evidence = Evidence(self._store, self._roles)
        planner = Planner(self._store, self._evidence, self._waived)
        for table, key in self._unconfirmed():
            if table in self._tables:
                self._carry_out(table, key, planner.plan(table, key, is_due=True), planner)
        if is_last:
            self._conclude()

    def _judge(self, min_rows: int) -> None:
        losses: dict[str, Losses] = defaultdict(Losses)
        with self._store.trial():
            pairing = self._pairing()
            for answer in self._answers():
                new, _ = pairing.pair(answer, self._writer.rows_of(answer), held=None)
                self._store.rows.add(new, merge=False)
            planner = Planner(self._store, self._evidence, ())
            for table, key in self._unconfirmed():
                plan = planner.plan(table, key, is_due=table in self._tables)
                losses[table].leaving += plan.leaves
                losses[table].after -= bool(plan.going) and self._is_emptied(table, key, plan)
                losses[table].emptied.update(plan.lost)
            self._find_missing_fields(losses)
            for table, loss in losses.items():
                self._complete(table, loss)
            self._saw_enough = self._provenance.confirmed(min_rows) >= min_rows
        self._rulings = judge(losses, self._meta.job.max_loss, saw_enough=self._saw_enough)

    def _is_emptied(self, table: str, key: str, plan: Plan) -> bool:
        return plan.leaves or len(plan.going) == len(self._store.rows.of_record(table, key))

    def _complete(self, table: str, loss: Losses) -> None:
        """Count what the losses are a share of, as far as the judgement needs it."""
        if loss.leaving:
            loss.before = self._meta.current.sizes.get(table, 0)
            loss.after += self._provenance.size(table)
        enough = {name: n / max(self._meta.job.max_loss, 1e-9) for name, n in loss.emptied.items()}
        having: dict[str, set[str]] = {name: set() for name in enough}
        for mission, key, data in self._provenance.new_rows(table, known_before=True):
            if not enough:
                break
            role = self._evidence.role(self._evidence.page(mission))
            for name in said(data, role, enough):
                having[name].add(key)
                if len(having[name]) >= max(enough[name], FEWEST_RECORDS):
                    del enough[name]
        loss.still_filled.update({name: len(keys) for name, keys in having.items()})

    def _find_missing_fields(self, losses: dict[str, Losses]) -> None:
        """A redesign also shows in rows that are new, and so have nothing to lose."""
        for page, tables in (
            self._meta.job.fields.items() if self._meta.current.pass_number > 1 else ()
        ):
            role = self._roles.get(page, NO_ROLE)
            for table, fields in tables.items():
                earlier = self._provenance.latest_old_rows(table, page, LATEST_ROWS)
                had = Counter(name for data in earlier for name in said(data, role, fields))
                least = max(USUAL_SHARE * len(earlier), FEWEST_RECORDS)
                missing = {name for name, rows in had.items() if rows >= least}
                rows = example = 0
                for mission, _, data in self._provenance.new_rows(table, page) if missing else ():
                    rows, example, missing = rows + 1, mission, missing - said(data, role).keys()
                    if not missing:
                        break
                for name in missing if rows >= FEWEST_RECORDS else ():
                    losses[table].missing.add(name)
                    self._missing[table, name] = self._evidence.page(example).url

    def _apply_staged(self) -> None:
        store, writer = self._store, self._writer
        pairing = self._pairing()
        for staged in store.staging.all():
            if staged.file and store.files.put(staged.file.tag, staged.file.file):
                store.merger.file_arrived(staged.file.tag)
            if (answer := staged.answer) is None:
                continue
            try:
                with writer.transaction():
                    downloads = self._replace_rows(answer, pairing)
            except Fail as failure:
                cause = answer.done.status, failure.reason, failure.detail
                store.missions.finish(answer.mission, None, Move.FAIL, *cause)
                continue
            writer.finish(answer)
            self._ask_for(downloads, answer.url)
        store.staging.drop_answers()
        self._unpaired = pairing.unsure(t for t, ruling in self._rulings.items() if ruling.fields)

    def _replace_rows(self, answer: ReadPage, pairing: Pairing) -> list[Mission]:
        """The old rows whose keys the page has given again go, but for any field that is held."""
        rows, role = self._store.rows, self._roles.get(answer.page, NO_ROLE)
        held = {table: ruling.fields for table, ruling in self._rulings.items()}
        new, outdated = pairing.pair(answer, self._writer.rows_of(answer), held)
        given = by_key(new)
        replaced = []
        for row in rows.of_mission(answer.mission):
            if (data := given.get((row.table, row.key))) is None:
                continue
            fields = held.get(row.table)
            if fields and (lost := lost_fields(row.data, data, role, fields)):
                rows.hold(row, Hold.FIELD_EMPTIED, said(row.data, role, lost))
            else:
                replaced.append(row)
        earlier = [row for pair in outdated for row in rows.of_record(*pair)]
        rows.delete(
            [*replaced, *(r for r in earlier if r.pass_number != self._meta.current.pass_number)]
        )
        touched = rows.add(new) + self._store.merger.rebuild(outdated)
        return self._writer.tell(touched, answer.url)

    def _pairing(self) -> Pairing:
        records = () if self._store.staging.is_empty() else self._unconfirmed()
        return Pairing(self._store, self._evidence, records)

    def _carry_out(self, table: str, key: str, plan: Plan, planner: Planner) -> None:
        ruling = self._rulings.get(table, APPLY_ALL)
        hold = ruling.removals if plan.leaves else None
        if plan.leaves and ruling.fields and not hold:
            # Its new row, if it has one, could not be told, and lacks these values.
            has_them = any(ruling.fields & planner.fields_of(row).keys() for row in plan.going)
            has_heir = is_keyless(key) and self._evidence.has_heir(plan.going[0].mission)
            may_have_one = has_heir or (table, key) in self._unpaired
            hold = Hold.FIELD_MISSING if has_them and may_have_one else None
        if hold:
            plan = Plan([], [(row, hold) for row in plan.going], [], set(), leaves=False)
        fields = plan.lost & ruling.fields
        try:
            with self._writer.transaction():
                self._change_rows(table, key, plan, fields, planner)
        except Fail as failure:
            rows = self._store.rows.of_record(table, key)
            newest = max(rows, key=lambda row: (row.pass_number, row.id))
            cause = 0, Reason.HANDLER, failure.detail
            self._store.missions.finish(newest.mission, None, Move.FAIL, *cause)
            old = [row for row in rows if row.pass_number != self._meta.current.pass_number]
            plan, fields = Plan([], [(row, Hold.FAILED) for row in old], [], set(), False), set()
            for row in old:
                self._store.rows.hold(row, Hold(row.held or Hold.FAILED))
        self._note_stale(table, key, plan, fields)

    def _change_rows(
        self, table: str, key: str, plan: Plan, fields: set[str], planner: Planner
    ) -> None:
        rows, missions = self._store.rows, self._store.missions
        is_changed = False
        for row in [*plan.going, *plan.overtaken]:
            values = planner.fields_of(row) if plan.lost else {}
            if kept := {name: values[name] for name in values if name in fields}:
                is_changed |= rows.hold(row, Hold.FIELD_EMPTIED, kept)
            elif row in plan.overtaken:
                rest = {
                    n: v for n, v in msgspec.json.decode(row.data).items() if n not in plan.lost
                }
                is_changed |= rows.hold(row, None, rest)
            else:
                rows.delete([row])
                is_changed = True
            if row not in plan.overtaken and (kept or self._is_unread(row)):
                # Such a page is due whenever it is linked again, whatever `revisit` says.
                missions.set_fetched(row.mission, None)
        for row, hold in plan.staying:
            mark = None if hold is Hold.NOT_ASKED else hold
            is_trimmed = row.held == Hold.FIELD_EMPTIED
            is_changed |= rows.hold(row, Hold.FIELD_EMPTIED if is_trimmed else mark)
            if mark:
                missions.set_fetched(row.mission, None)
        if is_changed:
            touched = self._store.merger.rebuild([(table, key)])
            first = [*plan.going, *plan.overtaken, *(row for row, _ in plan.staying)][0]
            url = self._evidence.page(first.mission).url
            self._ask_for(self._writer.tell(touched, url), url)

    def _is_unread(self, row: StoredRow) -> bool:
        page = self._evidence.page(row.mission)
        return not (self._evidence.is_reached(page) and page.state == "done")

    def _note_stale(self, table: str, key: str, plan: Plan, fields: set[str]) -> None:
        held = [(row, hold) for row, hold in plan.staying if hold is not Hold.NOT_ASKED]
        causes = [(Hold.FIELD_EMPTIED, name) for name in sorted(fields)]
        rows = [row for row, _ in held] or ([*plan.going, *plan.overtaken] if fields else [])
        self._kept_missions.update(row.mission for row in rows)
        if hold := gravest(*(hold for _, hold in held)):
            causes += [(hold, "")] * self._store.records.is_stale(table, key)
        for cause, name in causes:
            self._count(cause, table, name, rows[0].mission)

    def _count(self, cause: Hold, table: str, field: str, mission: int) -> None:
        self._stale[cause, table, field] += 1
        if (cause, table, field) not in self._examples:
            self._examples[cause, table, field] = self._evidence.page(mission).url

    def _conclude(self) -> None:
        """After the last phase: say what is held, and remember what the next pass is judged by."""
        meta, store = self._meta, self._store
        due = [page for page in self._roles if page not in meta.current.fresh_since]
        marked = {found[:3]: found[3] for found in self._provenance.mark_old_content(due)}
        for (hold, table, key), mission in marked.items():
            if store.records.is_stale(table, key):
                self._count(hold, table, "", mission)
        meta.judgement.held = [
            Held(cause, table, records, self._examples[cause, table, field], field)
            for (cause, table, field), records in self._stale.most_common()
        ]
        meta.judgement.held += [
            Held(Hold.FIELD_MISSING, table, 0, url, field)
            for (table, field), url in self._missing.items()
            if (Hold.FIELD_EMPTIED, table, field) not in self._stale
        ]
        causes = {held.cause for held in meta.judgement.held}
        if not self._saw_enough and Hold.TOO_FEW not in causes:
            meta.judgement.held.append(Held(Hold.TOO_FEW, "", 0))
        is_flawed = not meta.folder.discarded or meta.judgement.held or meta.current.has_blanks
        meta.judgement.is_sound = not (is_flawed or self._evidence.hides_pages())
        self._archive_copies()
        # With nothing held for it, a listing that was cut short has simply become so.
        has_heritage = meta.folder.discarded is not None and bool(meta.folder.discarded.vars)
        # A row that is held for a graver cause may be held for that one too.
        may_hide = has_heritage or any(cause.rank > Hold.CUT_SHORT.rank for cause in causes)
        is_settled = Hold.CUT_SHORT not in causes and (bool(self._waived) or not may_hide)
        self._remember_listings(is_settled=is_settled)
        if meta.current.pass_number > 1:
            store.merger.settle_conflicts()
            self._forget_links(is_settled=is_settled)

    def _archive_copies(self) -> None:
        """A response takes a good copy's place once its page has been believed."""
        for mission in self._store.staging.missions_with_copies():
            page = self._evidence.page(mission)
            hold = self._evidence.on_links(mission)
            is_held = (hold and hold not in self._waived) or mission in self._kept_missions
            if not is_held or (page.state == "done" and self._has_content(page)):
                self._store.staging.archive_copies(mission)

    def _has_content(self, page: PageHistory) -> bool:
        rows = self._store.rows.of_mission(page.id)
        return bool(page.had_links) or any(
            r.pass_number == self._meta.current.pass_number for r in rows
        )

    def _remember_listings(self, *, is_settled: bool) -> None:
        table = self._store.chains
        for chain, flaw in self._evidence.chain_flaws:
            is_new = flaw is Hold.CUT_SHORT and table.baseline(chain.first) is None
            if flaw is None or is_new or (flaw is Hold.CUT_SHORT and is_settled):
                sizes = table.page_sizes(chain)
                facts = chain.ending, chain.end_page, chain.needs_session, next(iter(sizes), 0)
                baseline = Baseline(len(sizes), chain.items, *facts)
                table.set_baseline(chain.first, baseline, table.sequence(chain))
            else:
                table.extend_baseline(chain)

    def _forget_links(self, *, is_settled: bool) -> None:
        evidence, provenance = self._evidence, self._provenance
        spoken = (None, *self._waived)
        sources = [one for one in provenance.old_sources() if evidence.on_links(one) in spoken]
        provenance.drop_old_links(sources)
        provenance.forget_links(
            [
                page.id
                for page in provenance.troubled()
                if page.had_links and page.state != "done"
                if evidence.on_links(page.id) in spoken or (is_settled and page.reason == "dead")
            ]
        )

    def _answers(self) -> Iterator[ReadPage]:
        return filter(None, (staged.answer for staged in self._store.staging.all()))

    def _unconfirmed(self) -> Iterator[tuple[str, str]]:
        keeping = [page for page, role in self._roles.items() if role.keeps]
        return self._provenance.unconfirmed(self._tables, keeping)

    def _ask_for(self, downloads: list[Mission], url: str) -> None:
        if downloads:
            self.requests.append(FileRequest(downloads, url))
