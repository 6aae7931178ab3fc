"""Admits missions to the queue: once a tag, within scope, depth and budget."""

from collections import deque

from rulecrawl.frontier.hosts import Hosts
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Refusal
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import Census, Standing
from rulecrawl.store.store import Store

MAX_KNOWN = 250_000


class Intake:
    def __init__(self, job: Job, store: Store, hosts: Hosts, census: Census) -> None:
        self._scope = job.scope
        self._max_depth = job.spec.max_depth
        self._depth_first = job.spec.order == "dfs"
        self._missions = store.missions
        self._meta = store.meta
        self._hosts = hosts
        self._last_rank = census.last_rank
        self.queued = census.queued
        self.over_budget = False
        # Recent tags that need not be offered again at this depth or deeper. The store has all.
        self.known: dict[str, int] = {}
        for host in store.meta.widened:
            self._scope.widen(host)
        for origin in store.meta.origins:
            self._scope.name(origin)

    def start(self, missions: list[Mission]) -> None:
        """Missions that the user gave, which no scope refuses."""
        origins = {urls.origin(mission.url) for mission in missions}.difference(self._meta.origins)
        self._meta.origins += sorted(origins)
        self.offer(missions, 0, None, trusted=True)
        if origins:
            self._reconsider_scope()

    def offer(
        self, missions: list[Mission], depth: int, referrer: str | None, *, trusted: bool = False
    ) -> None:
        if len(self.known) > MAX_KNOWN:
            self.known.clear()
        # Depth first, a page's links go before all earlier ones, in the page's own order.
        first_rank = self._last_rank + 1
        self._last_rank += len(missions)
        if self._depth_first and not trusted:
            first_rank = -self._last_rank
        limit = self._limit(depth)
        hosts = set()
        for rank, mission in enumerate(missions, first_rank):
            tag, host = mission.tag or "", urls.host(mission.url)
            refusal = (None if trusted else self._scope.refusal(mission.url, host)) or limit
            if not self._missions.add(mission, host, rank, depth, referrer, refusal):
                self._met_again(tag, depth, referrer, rank, trusted)
            elif refusal is None:
                self.queued += 1
                hosts.add(host)
            if refusal or not self._depth_first:
                self.known[tag] = depth
        for host in hosts:
            (self._hosts.reordered if self._depth_first else self._hosts.extended)(host)

    def refuse(self, refusals: list[Refusal], depth: int, referrer: str) -> None:
        for refusal in refusals:
            link = Mission(refusal.url, tag=refusal.tag)
            self._missions.add(link, None, 0, depth, referrer, refusal.reason)
            self.known[refusal.tag] = 0

    def widen(self, host: str) -> None:
        """A start URL has redirected to `host`."""
        if self._scope.widen(host):
            self._meta.widened.append(host)
            self._reconsider_scope()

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

    def _met_again(
        self, tag: str, depth: int, referrer: str | None, rank: int, trusted: bool
    ) -> None:
        standing = self._missions.standing(tag)
        self.lower(standing, depth, referrer)
        if trusted and standing.reason in (Reason.OUT_OF_SCOPE, Reason.DENIED):
            self._set_refusal(standing.id, standing.host, self._limit(0))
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

    def _reconsider_scope(self) -> None:
        """Take up the links that were refused before the scope grew, whatever the timing was."""
        for mission_id, url, depth in self._missions.skipped_for(Reason.OUT_OF_SCOPE):
            refusal = self._scope.refusal(url, urls.host(url))
            if refusal is not Reason.OUT_OF_SCOPE:
                self._set_refusal(mission_id, urls.host(url), refusal or self._limit(depth))

    def _set_refusal(self, mission_id: int, host: str | None, refusal: Reason | None) -> None:
        self._missions.set_refusal(mission_id, refusal)
        if refusal is None and host:
            self.queued += 1
            self._hosts.reordered(host)

    def _limit(self, depth: int) -> Reason | None:
        if self._max_depth is not None and depth > self._max_depth:
            return Reason.TOO_DEEP
        return Reason.OVER_BUDGET if self.over_budget else None
