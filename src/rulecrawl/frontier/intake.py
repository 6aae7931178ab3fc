"""Admits missions to the queue: once a tag, within scope, depth and budget."""

from collections import deque

from rulecrawl.frontier.hosts import Hosts
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Refusal
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import ARCHIVE, START_RANKS, Census, Standing
from rulecrawl.store.store import Store

MAX_KNOWN = 250_000


class Intake:
    def __init__(self, job: Job, store: Store, hosts: Hosts, census: Census) -> None:
        self._scope = job.scope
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
        self._last_rank = census.last_rank
        self.queued = census.queued
        self.over_budget = False
        # Recent tags that need not be offered again at this depth or deeper. The store has all.
        self.known: dict[str, int] = {}
        # With workers in other processes: what they have not been told of `known` yet.
        self.news: dict[str, int] | None = None
        # Leased missions that have left the queue meanwhile, so that their outcomes are void.
        self.withdrawn: set[int] = set()
        for host in store.meta.widened:
            self._scope.widen(host)
        self._scope.named_hosts.update(store.meta.trusted)
        for origin in store.origins():
            self._scope.name(origin)

    def start(self, missions: list[Mission]) -> None:
        """Missions that the user gave, which no scope refuses."""
        origins = {urls.origin(mission.url) for mission in missions}
        new = [origin for origin in origins if self._store.add_origin(origin)]
        for origin in new:
            self._scope.name(origin)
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
        if len(self.known) > MAX_KNOWN:
            self.known.clear()
        meta, limit = self._meta, self._limit(depth)
        hosts = set()
        new = 0
        as_start = trusted or (self._hurries_chains and any(m.position for m in missions[:1]))
        for rank, mission in enumerate(missions, self._first_rank(len(missions), as_start)):
            tag, host, page = mission.tag or "", urls.host(mission.url), mission.page or ""
            refusal = None
            if mission.kind != "file":
                refusal = (None if trusted else self.refusal(mission, host)) or limit
            host = ARCHIVE if offline or meta.replaying else host
            own_phase = max(phase, self._phases.get(page, 1)) if mission.kind == "page" else phase
            place = rank, depth, referrer, own_phase
            fresh_since = meta.fresh_since.get(page)
            if self._missions.add(mission, host, *place, refusal, fresh_since, source):
                new += 1
                if refusal is None:
                    self.queued += 1
                    hosts.add(host)
            else:
                self._met_again(mission, depth, referrer, rank, trusted)
            if refusal or not (self._depth_first or mission.position):
                self.known[tag] = depth
        for host in [*hosts, ARCHIVE] if hosts and meta.fresh_since else hosts:
            is_last = self._depth_first == as_start
            (self._hosts.extended if is_last else self._hosts.reordered)(host)
        return new

    def offer_links(
        self, links: list[Mission], depth: int, referrer: str, phase: int, source: int | None = None
    ) -> None:
        """A worker elsewhere hears of known tags late, and is told again of those that it sends."""
        known = self.known
        if self.news is None:
            self.offer(links, depth, referrer, phase, source)
            return
        if new := [link for link in links if known.get(link.tag or "", depth + 1) > depth]:
            self.offer(new, depth, referrer, phase, source)
        self.news |= {link.tag: known[link.tag] for link in links if link.tag in known}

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
            self.known[refusal.tag] = 0
            if self.news is not None:
                self.news[refusal.tag] = 0

    def withdraw(self, standing: Standing) -> None:
        """The mission is about to leave the queue by another way than its own outcome."""
        if standing.state in ("queued", "waiting", "later") and standing.host:
            self.queued -= 1
            self._hosts.reordered(standing.host)
            if standing.id in self._hosts[standing.host].leased:
                self.withdrawn.add(standing.id)

    def forget(self, tag: str) -> None:
        """Take back a page that was queued ahead, as if this pass had never found it."""
        standing = self._missions.standing(tag)
        self.withdraw(standing)
        self._missions.forget(standing.id)
        self.known.pop(tag, None)

    def renew(self, tag: str, *, is_due: bool) -> None:
        """Let a tag be offered again in this pass. If it `is_due`, `revisit` has no say."""
        if (entry := self._missions.entry(tag)) is not None:
            self.forget(tag)
            if is_due:
                self._missions.set_fetched(entry.id, None)

    def widen(self, host: str) -> None:
        """A start URL has redirected to `host`."""
        if self._scope.widen(host):
            self._meta.widened.append(host)
            self._reconsider_scope(host)

    def trust(self, hostname: str) -> None:
        """The user's own hook has sent a request there, so it may be a private address."""
        if hostname not in self._scope.named_hosts:
            self._scope.named_hosts.add(hostname)
            self._meta.trusted.append(hostname)

    def keep_edges(self, tag: str, leased_depth: int, step: int, tags: list[str]) -> None:
        """With max_depth, remember a page's links, in case a shorter way to it turns up."""
        if self._max_depth is None:
            return
        page = self._missions.standing(tag)
        self._missions.save_edges(page.id, step, tags)
        if page.depth < leased_depth:
            self._push_down(page.id, page.depth)

    def lower(self, standing: Standing, depth: int, referrer: str | None) -> None:
        if depth < standing.depth:
            self._set_depth(standing, depth, referrer)
            self._push_down(standing.id, depth)

    def _first_rank(self, count: int, is_start: bool) -> int:
        """Starts come before all links breadth first, and after them depth first."""
        if is_start:
            self._meta.start_rank += count
            return (
                self._meta.start_rank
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
        standing = self._missions.standing(tag)
        self.lower(standing, depth, referrer)
        is_refused = standing.reason in (Reason.OUT_OF_SCOPE, Reason.DENIED) and not standing.hops
        if is_refused and (trusted or self.refusal(mission) is None):
            self._set_refusal(standing.id, standing.host, self._limit(depth))
        if not self._depth_first or trusted:
            return
        if standing.host and (standing.state == "queued" or standing.reason == Reason.TOO_DEEP):
            self._missions.set_rank(standing.id, rank)
            self._hosts.reordered(standing.host)
        else:
            self.known[tag] = min(depth, standing.depth)

    def _push_down(self, mission_id: int, depth: int) -> None:
        """Pass a lower depth along the kept edges, with nothing fetched again."""
        pending = deque([(mission_id, depth)] if self._max_depth is not None else [])
        while pending:
            mission_id, depth = pending.popleft()
            for step, tags, referrer in self._missions.edges(mission_id):
                for tag in tags:
                    standing = self._missions.standing(tag)
                    if standing.host and depth + step < standing.depth:
                        self._set_depth(standing, depth + step, referrer)
                        pending.append((standing.id, depth + step))

    def _set_depth(self, standing: Standing, depth: int, referrer: str | None) -> None:
        self._missions.set_depth(standing.id, depth, referrer)
        if standing.reason == Reason.TOO_DEEP:
            self._set_refusal(standing.id, standing.host, self._limit(depth))
        elif standing.state == "queued" and standing.host:
            self._hosts.reordered(standing.host)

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
            self.queued += 1
            self._hosts.reordered(host)

    def _limit(self, depth: int) -> Reason | None:
        if self._max_depth is not None and depth > self._max_depth:
            return Reason.TOO_DEEP
        return Reason.OVER_BUDGET if self.over_budget else None
