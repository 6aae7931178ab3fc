"""Admits missions to the queue: once a tag, within scope, depth and budget."""

from collections import deque

from rulecrawl.frontier.hosts import Hosts
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import MAX_SEEN, Refusal
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import ARCHIVE, START_RANKS, QueueState
from rulecrawl.store.states import PENDING
from rulecrawl.store.store import Store


class Intake:
    """The way into the queue, and Scrapy's duplicate filter. It owns ranks and the seen set.

    A tag is admitted once a pass. What it ends up with (depth, and whether it is refused) does not
    depend on the order in which the links to it were found.
    """

    def __init__(self, job: Job, store: Store, hosts: Hosts, last_rank: int) -> None:
        self._access = job.access
        self._scope = job.access.scope
        self._max_depth = job.spec.max_depth
        self._depth_first = job.spec.order == "dfs"
        # A chain is fetched one page after another, so a wait behind links would leave it running
        # alone at the end. But a budget must not all be spent on lists.
        self._hurries_chains = not self._depth_first and job.spec.max_pages is None
        self._missions = store.missions
        self._store = store
        self._meta = store.meta
        self._hosts = hosts
        self._phases = {name: page.phase for name, page in job.pages.items() if page.phase > 1}
        self._last_rank = last_rank
        self._is_over_budget = False
        # Recent tags that need not be offered again at this depth or deeper. The store has all.
        self._seen: dict[str, int] = {}
        # With workers in other processes: what they have not been told of those yet.
        self._news: dict[str, int] | None = None
        # Leased missions that have left the queue meanwhile, so that their outcomes are void.
        self._withdrawn: set[int] = set()
        for host in store.meta.frontier.widened:
            self._scope.widen(host)
        for hostname in store.meta.frontier.trusted:
            self._access.trust(hostname)
        for origin in store.origins():
            self._access.name(origin)

    @property
    def seen(self) -> dict[str, int]:
        """A live view of the tags that need not be offered again at this depth or deeper."""
        return self._seen

    @property
    def is_over_budget(self) -> bool:
        return self._is_over_budget

    def share_seen(self) -> None:
        """From now on, keep what `take_seen` gives, for workers in other processes."""
        self._news = {}

    def take_seen(self) -> dict[str, int]:
        if not (news := self._news):
            return {}
        self._news = {}
        return news

    def close_budget(self) -> None:
        """Skip every page that has not been started, and those that are found from now on."""
        self._is_over_budget = True
        self._missions.park_unstarted(self._hosts.leased())
        self._hosts.reordered_all()

    def start(self, missions: list[Mission]) -> None:
        """Missions that the user gave, which no scope refuses."""
        origins = {urls.origin(mission.url) for mission in missions}
        new = [origin for origin in origins if self._store.add_origin(origin)]
        for origin in new:
            self._access.name(origin)
        self.offer(missions, 0, None, 1, trusted=True)
        for origin in new:
            self._reconsider_scope(origin.partition("://")[2])

    def offer(
        self,
        missions: list[Mission],
        depth: int,
        referrer: str | None,
        phase: int,
        source: int | None = None,
        *,
        trusted: bool = False,
        offline: bool = False,
    ) -> int:
        """`source` is the mission that found them. Gives the number that were new to this pass."""
        if len(self._seen) > MAX_SEEN:
            self._seen.clear()
        meta, limit = self._meta, self._limit(depth)
        hosts = set()
        new = 0
        as_start = trusted or (self._hurries_chains and any(m.position for m in missions[:1]))
        for rank, mission in enumerate(missions, self._first_rank(len(missions), as_start)):
            tag, host, page = mission.tag or "", urls.host(mission.url), mission.page or ""
            refusal = None
            if mission.kind != "file":
                refusal = (None if trusted else self.refusal(mission, host)) or limit
            host = ARCHIVE if offline or meta.current.replaying else host
            own_phase = max(phase, self._phases.get(page, 1)) if mission.kind == "page" else phase
            place = rank, depth, referrer, own_phase
            fresh_since = meta.current.fresh_since.get(page)
            if self._missions.add(mission, host, *place, refusal, fresh_since, source):
                new += 1
                if refusal is None:
                    hosts.add(host)
            else:
                self._met_again(mission, depth, referrer, rank, trusted)
            if refusal or not (self._depth_first or mission.position):
                self._seen[tag] = depth
        for host in [*hosts, ARCHIVE] if hosts and meta.current.fresh_since else hosts:
            is_last = self._depth_first == as_start
            (self._hosts.extended if is_last else self._hosts.reordered)(host)
        return new

    def offer_links(
        self, links: list[Mission], depth: int, referrer: str, phase: int, source: int | None = None
    ) -> None:
        """A worker elsewhere hears of known tags late, and is told again of those that it sends."""
        known = self._seen
        if self._news is None:
            self.offer(links, depth, referrer, phase, source)
            return
        if new := [link for link in links if known.get(link.tag or "", depth + 1) > depth]:
            self.offer(new, depth, referrer, phase, source)
        self._news |= {link.tag: known[link.tag] for link in links if link.tag in known}

    def offer_files(
        self, files: list[Mission], depth: int, referrer: str, phase: int, *, offline: bool = False
    ) -> None:
        if offline:
            # The files of a page that is not due are requested only if they are missing.
            self.offer(files, depth, referrer, phase, offline=True)
        else:
            self.offer_links(files, depth, referrer, phase)

    def refusal(self, mission: Mission, host: str | None = None) -> Reason | None:
        """Files may lie on any host. `allow` and `deny` choose among links, not what lists them."""
        if mission.kind == "file":
            return None
        is_link = mission.kind == "page" and not mission.position
        return self._scope.refusal(mission.url, host or urls.host(mission.url), filtered=is_link)

    def refuse(self, refusals: list[Refusal], depth: int, referrer: str | None) -> None:
        for refusal in refusals:
            link = Mission(refusal.url, tag=refusal.tag)
            self._missions.add(link, None, 0, depth, referrer, 1, refusal.reason, None)
            self._seen[refusal.tag] = 0
            if self._news is not None:
                self._news[refusal.tag] = 0

    def withdraw(self, current: QueueState) -> None:
        """The mission is about to leave the queue by another way than its own outcome."""
        if current.state in PENDING and current.host:
            self._hosts.reordered(current.host)
            if current.id in self._hosts[current.host].leased:
                self._withdrawn.add(current.id)

    def is_withdrawn(self, mission_id: int) -> bool:
        return mission_id in self._withdrawn

    def take_withdrawn(self, mission_id: int) -> bool:
        """Whether this mission, whose lease is closing, has left the queue meanwhile."""
        is_withdrawn = mission_id in self._withdrawn
        self._withdrawn.discard(mission_id)
        return is_withdrawn

    def forget(self, tag: str) -> None:
        """Take back a page that was queued ahead, as if this pass had never found it."""
        current = self._missions.queue_state(tag)
        self.withdraw(current)
        self._missions.forget(current.id)
        self._seen.pop(tag, None)

    def renew(self, tag: str, *, is_due: bool) -> None:
        """Let a tag be offered again in this pass. If it `is_due`, `revisit` has no say."""
        if (entry := self._missions.entry(tag)) is not None:
            self.forget(tag)
            if is_due:
                self._missions.set_fetched(entry.id, None)

    def widen(self, host: str) -> None:
        """A start URL has redirected to `host`."""
        if self._scope.widen(host):
            self._meta.frontier.widened.append(host)
            self._reconsider_scope(host)

    def trust(self, hostname: str) -> None:
        """The user's own hook has sent a request there, so it may be a private address."""
        if self._access.trust(hostname):
            self._meta.frontier.trusted.append(hostname)

    def keep_edges(self, tag: str, leased_depth: int, step: int, tags: list[str]) -> None:
        """With max_depth, remember a page's links, in case a shorter way to it turns up."""
        if self._max_depth is None:
            return
        page = self._missions.queue_state(tag)
        self._missions.save_edges(page.id, step, tags)
        if page.depth < leased_depth:
            self._push_down(page.id, page.depth)

    def lower(self, current: QueueState, depth: int, referrer: str | None) -> None:
        if depth < current.depth:
            self._set_depth(current, depth, referrer)
            self._push_down(current.id, depth)

    def _first_rank(self, count: int, is_start: bool) -> int:
        """Starts come before all links breadth first, and after them depth first."""
        if is_start:
            self._meta.frontier.start_rank += count
            return (
                self._meta.frontier.start_rank
                - count
                + (START_RANKS if self._depth_first else -START_RANKS * 2)
            )
        self._last_rank += count
        # Depth first, a page's links go before all earlier ones, in the page's own order.
        return -self._last_rank if self._depth_first else self._last_rank - count + 1

    def _met_again(
        self, mission: Mission, depth: int, referrer: str | None, rank: int, trusted: bool
    ) -> None:
        tag = mission.tag or ""
        current = self._missions.queue_state(tag)
        self.lower(current, depth, referrer)
        is_refused = current.reason in (Reason.OUT_OF_SCOPE, Reason.DENIED) and not current.hops
        if is_refused and (trusted or self.refusal(mission) is None):
            self._set_refusal(current.id, current.host, self._limit(depth))
        if not self._depth_first or trusted:
            return
        if current.host and (current.state == "queued" or current.reason == Reason.TOO_DEEP):
            self._missions.set_rank(current.id, rank)
            self._hosts.reordered(current.host)
        else:
            self._seen[tag] = min(depth, current.depth)

    def _push_down(self, mission_id: int, depth: int) -> None:
        """Pass a lower depth along the kept edges, with nothing fetched again."""
        pending = deque([(mission_id, depth)] if self._max_depth is not None else [])
        while pending:
            mission_id, depth = pending.popleft()
            for step, tags, referrer in self._missions.edges(mission_id):
                for tag in tags:
                    current = self._missions.queue_state(tag)
                    if current.host and depth + step < current.depth:
                        self._set_depth(current, depth + step, referrer)
                        pending.append((current.id, depth + step))

    def _set_depth(self, current: QueueState, depth: int, referrer: str | None) -> None:
        self._missions.set_depth(current.id, depth, referrer)
        if current.reason == Reason.TOO_DEEP:
            self._set_refusal(current.id, current.host, self._limit(depth))
        elif current.state == "queued" and current.host:
            self._hosts.reordered(current.host)

    def _reconsider_scope(self, host: str) -> None:
        """Take up the links that were refused before the scope grew, whatever the timing was."""
        name = urls.hostname(host).removeprefix("www.")
        for twin in (name, f"www.{name}"):
            for mission_id, url, depth, queue in self._missions.out_of_scope(twin):
                refusal = self._scope.refusal(url, urls.host(url))
                if refusal is not Reason.OUT_OF_SCOPE:
                    self._set_refusal(mission_id, queue, refusal or self._limit(depth))

    def _set_refusal(self, mission_id: int, host: str | None, refusal: Reason | None) -> None:
        self._missions.set_refusal(mission_id, refusal)
        if refusal is None and host:
            self._hosts.reordered(host)

    def _limit(self, depth: int) -> Reason | None:
        if self._max_depth is not None and depth > self._max_depth:
            return Reason.TOO_DEEP
        return Reason.OVER_BUDGET if self._is_over_budget else None
