"""What the records must be after a night, given the truth and what a crawler could know of it.

Records are grouped into entries: an item id, with a shelf if the job gives a record for each.
An entry has several records only where a changed row is a new record and the old one is kept.
"""

from collections import defaultdict

# A field's loss this near the brake's threshold may be held or applied: rows and records differ.
MARGIN = 0.1
FEWEST_FOR_BRAKE = 5


class Oracle:
    """Judges the records `after` one night against those `before` it. Each check yields faults."""

    def __init__(self, memory, evidence, before, after):
        self.memory = memory
        self.evidence = evidence
        self.web = evidence.web
        self.design = memory.design
        self.items = memory.shop.items
        self.records_before, self.records = before, after
        self.before, self.after = self._entries(before), self._entries(after)
        self.live = {
            self._entry(item.id, shelf)
            for item in memory.shop.listed
            for shelf in item.shelves
            if not (item.dead and self.design.rows == "detail")
        }
        self.clean = {shelf for shelf in evidence.whole if not memory.may_doubt_end(shelf)}
        self.may_hold_removals = self._may_hold_removals()
        self.may_hold_fields = set(filter(self._may_hold, self.design.columns))
        self.must_hold_fields = set(filter(self._must_hold, self.design.columns))

    def faults(self, report):
        yield from self.values_are_real()
        yield from self.records_stay()
        yield from self.values_stay()
        yield from self.brake_acts()
        yield from self.changes_arrive()
        yield from self.removals_arrive()
        yield from self.old_data_is_marked()
        yield from self.new_data_is_unmarked()
        yield from self.alarm_is_right(report)

    # No good value is lost without evidence.

    def values_are_real(self):
        for record in self.records:
            if record["id"] not in self.items:
                yield f"false record: {record}"
                continue
            item = self.items[record["id"]]
            for attribute, column in self.design.columns.items():
                real = self.memory.values[item.id, attribute] | {None}
                real |= self._homes(item) if attribute == "shelf" else {getattr(item, attribute)}
                if record.get(column) not in real:
                    yield f"false value: {column} in {record}"

    def records_stay(self):
        for entry in self.before:
            if entry not in self.after and self._must_stay(entry):
                yield f"lost record: {self.before[entry]}"

    def values_stay(self):
        for entry in self.before:
            if entry not in self.after or not (self.web.healthy or self._must_stay(entry)):
                continue
            # A row that leaves on evidence may uncover an older one, which another shelf keeps.
            item, shelves = self.items[entry[0]], self._shelves(entry)
            if len(shelves) > 1 and (item.dead or not item.shelves.issuperset(shelves)):
                continue
            for attribute, column in self.design.columns.items():
                old = self._values(self.before, entry, attribute) - {None}
                good = old | self._maybe_shown(entry, attribute)
                if attribute in self.must_hold_fields and self._is_redesigned(entry, attribute):
                    good.discard(None)
                if attribute == "shelf":
                    good |= self._homes(item)
                if old and not good & self._values(self.after, entry, attribute):
                    yield f"lost value: {column} was {old} in {self.after[entry]}"

    def brake_acts(self):
        was, now = len(self.records_before), len(self.records)
        if was >= FEWEST_FOR_BRAKE and (was - now) / was > self.design.max_loss:
            yield f"no brake: the table went from {was} records to {now}"

    # Every real change that is not held arrives.

    def changes_arrive(self):
        if self.design.known_by_content and self.may_hold_fields:
            return
        for entry in sorted(self.live):
            for attribute, column in self.design.columns.items():
                if not self._surely_read(entry, attribute):
                    continue
                if entry not in self.after:
                    yield f"missing record: {entry}"
                    break
                shown = self._maybe_shown(entry, attribute)
                may_wait = attribute in self.may_hold_fields or not self._is_settled(entry)
                if None in shown and may_wait:
                    continue
                if not shown & self._values(self.after, entry, attribute):
                    yield f"missed change: {column} is now {shown}, in {self.after[entry]}"

    def removals_arrive(self):
        for entry in self.after:
            if self._must_leave(entry) and not self.may_hold_removals:
                yield f"missed removal: {self.after[entry]}"

    # Old data never passes for new, and there is no false alarm.

    def old_data_is_marked(self):
        for entry, records in self.after.items():
            unmarked = [record for record in records if not record["_stale"]]
            if len(unmarked) > 1 and not self.web.vanishing:
                yield f"unmarked twins: {unmarked}"
            for record in unmarked:
                for attribute, column in self.design.columns.items():
                    if record.get(column) not in self._maybe_shown(entry, attribute) | {None}:
                        yield f"unmarked: tonight did not confirm {column} in {record}"
                        break

    def new_data_is_unmarked(self):
        if self.design.known_by_content and self.may_hold_fields:
            return
        for entry, records in self.after.items():
            held = any(None in self._maybe_shown(entry, name) for name in self.may_hold_fields)
            if self._is_settled(entry) and not held and all(r["_stale"] for r in records):
                yield f"false mark: {records}"

    def alarm_is_right(self, report):
        status = report.exit_status
        if report.held or self.evidence.has_failure or any(r["_stale"] for r in self.records):
            read_a_row = any(self._surely_read(entry, "id") for entry in self.live)
            if status not in ((3,) if read_a_row else (1, 3)):
                yield f"no alarm: exit status {status}, with something held, failed or marked"
        if self.web.healthy:
            large = self.may_hold_removals or self.may_hold_fields
            may_hold = large or self.clean != set(self.design.shelves)
            if report.failed or ((status or report.held) and not (report.held and may_hold)):
                yield f"false alarm: exit status {status}, {report.failures}, held {report.held}"

    # What the evidence says of one entry.

    def _must_stay(self, entry):
        item, evidence = self.items[entry[0]], self.evidence
        if item.dead and self.design.has_details and entry not in self.live:
            return False
        known = self.memory.details if self.design.rows == "detail" else self.memory.ways
        shelves = [shelf for shelf in self._shelves(entry) if (shelf, item.id) in known]
        if self.design.paging == "follow":
            # There is no chain, so the one page on which it was last found stands for its listing.
            unread = [
                shelf
                for shelf in shelves
                if shelf in evidence.broken_at
                and evidence.broken_at[shelf] <= self.memory.ways[shelf, item.id]
            ]
            return self._surely_read(entry, "id") or set(unread) >= set(self._shelves(entry))
        if self.design.known_by_content and entry not in self.live:
            return False
        return any(shelf in item.shelves or shelf in evidence.broken_at for shelf in shelves)

    def _must_leave(self, entry):
        item = self.items[entry[0]]
        if entry in self.live or item.id in self.evidence.blurred:
            return False
        if item.shelves.intersection(self._shelves(entry)):
            # It is listed, so the evidence is its own page's 404.
            shelves = self._shelves(entry)
            read = [self.evidence.surely_read("detail", item, [shelf]) for shelf in shelves]
            return all(read) if self.design.carry else any(read)
        return self.clean.issuperset(self._shelves(entry))

    def _is_settled(self, entry):
        """Whether all that has ever given this entry was read tonight, and still gives it."""
        item, shelves = self.items[entry[0]], self._shelves(entry)
        return (
            entry in self.live
            and item.id not in self.evidence.blurred
            and not (item.dead and self.design.has_details and self.may_hold_removals)
            and (self.clean & item.shelves).issuperset(shelves)
            and all(self._surely_read(entry, attribute) for attribute in self.design.columns)
            and (not self.design.has_details or self.evidence.surely_read("detail", item, shelves))
        )

    def _surely_read(self, entry, attribute):
        item, shelves = self.items[entry[0]], self._shelves(entry)
        sources = self.design.sources(attribute)
        return any(self.evidence.surely_read(source, item, shelves) for source in sources)

    def _maybe_shown(self, entry, attribute):
        """The values that tonight's answers may have given, with None for one that they lack."""
        item, shelves = self.items[entry[0]], self._shelves(entry)
        sources = self.design.sources(attribute)
        read = {source for source in sources if self.evidence.maybe_read(source, item, shelves)}
        if not read:
            return set()
        if item.dead and read == {"detail"}:
            return {None}
        if attribute == "shelf":
            return {shelf for shelf in shelves if (shelf, item.id) in self.evidence.maybe_seen}
        return {self.web.shown(item, attribute)}

    def _is_redesigned(self, entry, attribute):
        return (entry[0], attribute) in self.web.redesigned and not self.items[entry[0]].dead

    def _homes(self, item):
        tonight = {shelf for shelf, number in self.evidence.maybe_seen if number == item.id}
        return self.memory.homes[item.id] | item.shelves | tonight

    def _shelves(self, entry):
        number, shelf = entry
        return [shelf] if shelf else sorted(self._homes(self.items[number]))

    # Whether the brake may, or must, act.

    def _may_hold_removals(self):
        was = len(self.records_before)
        staying = [e for e in self.live if e in self.before or self._surely_read(e, "id")]
        if self.design.paging == "follow":
            staying = [e for e in staying if self._must_stay(e)]
        staying += [e for e in self.before if e not in self.live and self._must_stay(e)]
        return was >= FEWEST_FOR_BRAKE and (was - len(staying)) / was > self.design.max_loss

    def _may_hold(self, attribute):
        had = self._having(attribute)
        lost = [entry for entry in had if None in self._maybe_shown(entry, attribute)]
        if self.design.rows == "detail":
            lost = [entry for entry in lost if entry in self.live]
        read = {entry for entry in had & self.live if self._surely_read(entry, attribute)}
        return bool(lost) and len(lost) / len(read.union(lost)) > self.design.max_loss - MARGIN

    def _must_hold(self, attribute):
        had = self._having(attribute)
        shown = {entry: self._maybe_shown(entry, attribute) for entry in self.live | had}
        read = [entry for entry in had if shown[entry]]
        sure = [entry for entry in had & self.live if self._surely_read(entry, attribute)]
        lost = sum(self._is_redesigned(entry, attribute) for entry in sure)
        gained = sum(bool(shown[entry] - {None}) for entry in self.live - had)
        enough = sum(not self.items[number].dead for number, _ in sure) >= FEWEST_FOR_BRAKE
        return enough and (lost - gained) / len(read) > self.design.max_loss + MARGIN

    def _having(self, attribute):
        return {e for e in self.before if self._values(self.before, e, attribute) - {None}}

    def _values(self, entries, entry, attribute):
        return {record.get(self.design.columns[attribute]) for record in entries[entry]}

    def _entry(self, number, shelf):
        return number, shelf if self.design.record_per_shelf else None

    def _entries(self, records):
        entries = defaultdict(list)
        for record in records:
            if record["id"] in self.items:
                entries[self._entry(record["id"], record.get("shelf"))].append(record)
        return dict(entries)
