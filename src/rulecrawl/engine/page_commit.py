"""What becomes of a page or file that has arrived: stored, staged, or failed as doubtful."""

from collections.abc import Mapping

from msgspec.structs import replace

from rulecrawl.frontier.chains import Novelty
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.frontier.identity import archive_key, final_tag
from rulecrawl.job.roles import PageRole
from rulecrawl.model import urls
from rulecrawl.model.outcome import Done, Downloaded, Failed, Lease
from rulecrawl.model.reasons import Fail, Reason
from rulecrawl.store.missions import Entry
from rulecrawl.store.staging import NewFile, ReadPage, Staged
from rulecrawl.store.states import Move
from rulecrawl.store.store import Store
from rulecrawl.trust import doubts
from rulecrawl.trust.doubts import Sign
from rulecrawl.trust.screening import Review, Screening
from rulecrawl.trust.writer import PageWriter


class PageCommitter:
    """Commits a page that has been read, or a file that has arrived. The committer calls it.

    A page's links are followed at once. Its rows are staged if they would lose anything, and it
    fails if it is doubtful. `trust` makes those judgements.
    """

    def __init__(
        self, store: Store, roles: Mapping[str, PageRole], frontier: Frontier, writer: PageWriter
    ) -> None:
        self._store = store
        self._missions = store.missions
        self._intake = frontier.intake
        self._chains = frontier.chains
        self._walks = frontier.walks
        self._endings = frontier.endings
        self._screening = Screening(store, roles)
        self._writer = writer
        self._done = frontier.done_before

    @property
    def done(self) -> int:
        """How many pages this pass has read."""
        return self._done

    def take_page(self, entry: Entry, lease: Lease, done: Done, now: float) -> None:
        mission, tag = lease.mission, final_tag(entry, lease)
        chain, position = self._chains.of(mission), mission.position
        expected = self._chains.expectation(chain, position) if chain else None
        review = self._screening.review(entry, mission, tag, done, expected)
        novelty = (
            self._chains.novelty(chain, position, done.page_turn) if done.page_turn else Novelty.NEW
        )
        is_walk = chain is not None and chain.walks is not None
        if novelty is not Novelty.NEW or is_walk:
            review = review._replace(sign=None)
        if self._is_refused(entry, lease, done, review, now):
            return
        is_empty = novelty is Novelty.NONE or (
            done.page_turn is not None and not done.page_turn.items
        )
        is_end = (
            position
            and done.page_turn
            and (novelty is Novelty.NONE or not done.page_turn.following)
        )
        if is_empty and is_end and self._endings.restarts_chain(entry, is_refused=False):
            return

        assert entry.turn is not None
        seen = None if lease.from_archive else now
        facts = entry.page, mission.url, entry.turn
        answer = ReadPage(entry.id, tag, *facts, done, seen, mission.kind == "sitemap")
        if tag != entry.tag and not self._claim_target(entry, lease, answer, review):
            return
        if novelty is Novelty.NONE:
            done = Done(
                status=done.status, page_turn=done.page_turn, copy=done.copy, findings=done.findings
            )
        elif chain and is_walk:
            done = self._walks.only_missed(chain, position, done)
        answer.done = done
        answer.place = (chain.id if chain else tag, position) if done.page_turn else None
        if not self._keep(entry, lease, answer, review, is_walk, novelty is Novelty.UNSURE):
            return
        self._done += 1
        if done.page_turn:
            self._chains.turn_page(entry, lease, answer.mission, tag, done)
        elif position:
            self._chains.broke_off(mission, Reason.DROPPED)
        self._follow(entry, lease, answer)

    def take_file(self, entry: Entry, outcome: Downloaded, now: float) -> None:
        files, file = self._store.files, outcome.file
        before = files.get(entry.tag)
        if before is None or before.name == file.name:
            if files.put(entry.tag, file):
                self._store.merger.file_arrived(entry.tag)
        elif self._screening.is_doubted(sign := doubts.same_file(file.name, before.name)):
            failure = Failed(Reason.UNEXPECTED, sign.meaning, retry=True, status=outcome.status)
            self._fail_alike(entry, sign, failure, now)
            return
        else:
            self._store.staging.put(entry.id, Staged(file=NewFile(entry.tag, file)), *sign[:2])
        self._endings.end(entry, Move.FINISH, outcome.status, None)

    def _is_refused(
        self, entry: Entry, lease: Lease, done: Done, review: Review, now: float
    ) -> bool:
        """Ends the visit, if the page is not to be believed."""
        if review.is_dead:
            said = doubts.quoting("it says that it does not exist", done.findings)
            self._endings.end(entry, Move.SKIP, done.status, Reason.DEAD, said)
            if done.copy is not None:
                self._store.archive.put(archive_key(entry, lease.mission), done.copy)
            return True
        signs = (sign for sign in (review.sign, review.place) if sign)
        sign = next(filter(self._screening.is_doubted, signs), None)
        if not (doubt := review.doubt or (sign and sign.meaning)):
            return False
        detail = doubts.quoting(doubt, done.findings)
        failure = Failed(
            Reason.UNEXPECTED, detail, retry=not lease.from_archive, status=done.status
        )
        if sign:
            self._fail_alike(entry, sign, failure, now)
        else:
            self._endings.fail(entry, failure, now)
        return True

    def _fail_alike(self, entry: Entry, sign: Sign, failure: Failed, now: float) -> None:
        """Fail this mission, and take back those that were staged with the same sign."""
        self._endings.fail(entry, failure, now)
        for mission_id in self._store.staging.doubt(sign.digest):
            # One may have gone with an earlier page of its chain.
            if (staged := self._store.staging.take(mission_id)) is None:
                continue
            self._take_back(staged)
            target = self._missions.moved_to(mission_id)
            moved = self._store.staging.get(target) if target else None
            if moved and moved.answer and moved.answer.is_provisional:
                self._store.staging.take(moved.answer.mission)
                self._take_back(moved)
                self._intake.forget(moved.answer.tag)
            other = self._missions.entry(mission_id)
            assert other is not None
            self._missions.requeue(mission_id)
            self._endings.fail(other, failure, now)

    def _take_back(self, staged: Staged) -> None:
        if (answer := staged.answer) is not None:
            self._done -= 1
            if answer.place and (chain := self._store.chains.get(answer.place[0])):
                self._chains.rewind(chain, answer.place[1], answer.tag)

    def _claim_target(self, entry: Entry, lease: Lease, answer: ReadPage, review: Review) -> bool:
        """A redirect's rows belong to the mission for its final URL. False if that has them."""
        missions, done, tag = self._missions, answer.done, answer.tag
        if answer.fetched_at and not answer.is_sitemap:
            missions.set_fetched(entry.id, answer.fetched_at)
        final, host = replace(lease.mission, tag=tag), urls.host(answer.url)
        place = entry.rank, entry.depth, entry.referrer, entry.phase
        is_unlinked = missions.add(final, host, *place, Reason.DUPLICATE, None, entry.id)
        target = missions.queue_state(tag)
        missions.set_moved(entry.id, target.id)
        is_taken = target.state in ("done", "kept")
        if is_taken:
            self._endings.end(entry, Move.SKIP, done.status, Reason.DUPLICATE)
        else:
            self._endings.end(entry, Move.REDIRECT, done.status, None)
            self._intake.withdraw(target)
            missions.set_refusal(target.id, Reason.DUPLICATE)
        self._intake.lower(missions.queue_state(tag), entry.depth, entry.referrer)
        self._intake.keep_edges(entry.tag, entry.depth, 0, [tag])
        if sign := review.place or (review.sign if review.is_new_target else None):
            self._store.staging.put(entry.id, Staged(), sign.digest, sign.was)
        if is_taken and done.copy is not None:
            self._store.staging.put_copy(entry.id, archive_key(entry, lease.mission), done.copy)
        answer.mission, answer.is_target = target.id, True
        answer.is_provisional = is_unlinked and review.is_new_target
        return not is_taken

    def _keep(
        self,
        entry: Entry,
        lease: Lease,
        answer: ReadPage,
        review: Review,
        is_walk: bool,
        waits: bool,
    ) -> bool:
        """Store the page's rows, or stage them. False if a record hook has failed the page."""
        store, writer, done = self._store, self._writer, answer.done
        new = writer.rows_of(answer)
        old = review.old
        if is_walk:
            # It gives only what was missed, so what it leaves out is no loss.
            keys = new.all_keys()
            old = [row for row in old if row.key in keys]
        replaced = self._screening.replaced(answer.page, old, new) if old else []
        key = archive_key(entry, lease.mission) if done.copy is not None else ""
        has_lost_links = entry.had_links and done.findings and not done.findings.links
        if replaced is None or waits or review.sign or review.place or has_lost_links:
            sign = None if review.is_new_target else review.sign
            store.meta.current.has_blanks |= bool(
                review.sign and review.sign.meaning == doubts.SAME_PAGE
            )
            rows = Done(done.batches, notes=done.notes, status=done.status, findings=done.findings)
            staged = Staged(replace(answer, done=rows))
            store.staging.put(answer.mission, staged, *sign[:2] if sign else ())
            turn = None if answer.is_target else answer.turn
            self._missions.finish(answer.mission, turn, Move.FINISH, done.status, notes=done.notes)
            if done.copy is not None:
                store.staging.put_copy(entry.id, key, done.copy)
            return True

        if done.copy is not None:
            store.archive.put(key, done.copy)
        if entry.hops:
            store.staging.archive_copies(entry.id)
        try:
            done.downloads = done.downloads + writer.write(new, replaced, answer.url)
        except Fail as failure:
            turn = None if answer.is_target else answer.turn
            cause = done.status, failure.reason, failure.detail
            self._missions.finish(answer.mission, turn, Move.FAIL, *cause)
            self._chains.broke_off(lease.mission, failure.reason)
            return False
        writer.finish(answer, is_counted=not is_walk)
        return True

    def _follow(self, entry: Entry, lease: Lease, answer: ReadPage) -> None:
        intake, done, url = self._intake, answer.done, answer.url
        # What a sitemap lists is as near as a start URL.
        step = 0 if answer.is_sitemap else 1
        if done.missions:
            intake.offer_links(done.missions, entry.depth + step, url, entry.phase, answer.mission)
        if done.downloads:
            intake.offer_files(
                done.downloads, entry.depth, url, entry.phase, offline=lease.from_archive
            )
        if done.refusals:
            intake.refuse(done.refusals, entry.depth + step, url)
        if done.edges:
            self._writer.note_links(answer)
            intake.keep_edges(answer.tag, entry.depth, step, done.edges)
