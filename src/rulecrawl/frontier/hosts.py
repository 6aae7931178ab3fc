"""Chooses the next host: one whose time has come, with the fewest requests in flight."""

from collections import deque
from heapq import heapify, heappop, heappush

from rulecrawl.frontier.robots import SubRequest
from rulecrawl.frontier.throttle import LONGEST_PAUSE, Throttle
from rulecrawl.job.spec import FetchSpec
from rulecrawl.store.missions import ARCHIVE, Entry, MissionTable

LARGEST_WINDOW = 256
ENTRIES_IN_MEMORY = 32_768


class Host:
    """One host's throttle, its requests in flight, and the front of its queue."""

    __slots__ = (
        "behind_robots", "blocked", "in_flight", "leased", "name", "on_disk", "starting",
        "subrequests", "throttle", "ticket", "window", "window_size",
    )  # fmt: skip

    def __init__(self, name: str, throttle: Throttle) -> None:
        self.name = name
        self.throttle = throttle
        # The front of the host's queue. `on_disk` says that more may lie behind it.
        self.window: deque[Entry] = deque()
        self.window_size = 1
        self.on_disk = False
        self.leased: set[int] = set()
        self.in_flight = 0
        # The token of a lease that is on its way to a worker, if the next must wait for it.
        self.starting = 0
        self.subrequests: list[SubRequest] = []
        # Its pages, and these subrequests, are waiting for robots.txt.
        self.blocked = False
        self.behind_robots: list[SubRequest] = []
        # Only the heap item with this number stands for the host. Older ones are passed over.
        self.ticket = 0


class Hosts:
    """Every host of the pass, in heaps by when it is ready. Tell it when a host's queue changes."""

    def __init__(self, missions: MissionTable, fetch: FetchSpec, pauses: dict[str, float]) -> None:
        self._missions = missions
        self._fetch = fetch
        self._pauses = pauses
        self._hosts: dict[str, Host] = {}
        self._changed: dict[Host, None] = {}
        self._ready: list[tuple[int, int, int, Host]] = []
        self._sleeping: list[tuple[float, int, Host]] = []
        self._tickets = 0
        # One request at a time keeps the exact order, even if that means sitting out a delay.
        self._patience = fetch.delay if fetch.concurrency == 1 else 0.0

    def __len__(self) -> int:
        return len(self._hosts)

    def __getitem__(self, name: str) -> Host:
        host = self._hosts.get(name)
        if host is None:
            throttle = Throttle(
                0.0 if name == ARCHIVE else self._fetch.delay, self._pauses.get(name, 0.0)
            )
            host = self._hosts[name] = Host(name, throttle)
        return host

    def touch(self, host: Host) -> None:
        self._changed[host] = None

    def extended(self, name: str) -> None:
        """A mission has joined the back of the host's queue."""
        host = self[name]
        host.on_disk = True
        self._changed[host] = None

    def reordered(self, name: str) -> None:
        """The front of the host's queue may have changed."""
        self.extended(name)
        host = self._hosts[name]
        host.window.clear()
        host.window_size = 1

    def reordered_all(self) -> None:
        for name in self._hosts:
            self.reordered(name)

    def leased(self) -> list[int]:
        return [mission_id for host in self._hosts.values() for mission_id in host.leased]

    def paused(self, now: float) -> int:
        return sum(
            host.throttle.not_before > now + host.throttle.delay for host in self._hosts.values()
        )

    def pop(self, now: float, *, subrequests_only: bool) -> Host | None:
        """A host with work that may start now. Touch it again once it has been dealt with."""
        sleeping, ready = self._sleeping, self._ready
        while sleeping and sleeping[0][0] <= now:
            _, ticket, host = heappop(sleeping)
            if ticket == host.ticket:
                self._changed[host] = None
        self._place_changed(now)
        while ready:
            _, _, ticket, host = ready[0]
            is_early = now < host.throttle.not_before <= now + LONGEST_PAUSE
            if ticket == host.ticket and (is_early or (subrequests_only and not host.subrequests)):
                return None
            heappop(ready)
            if ticket == host.ticket:
                return host
        return None

    def next_time(self, now: float, *, subrequests_only: bool) -> float | None:
        """When a host will next be ready. None if no host has work that waits for a time."""
        self._place_changed(now)
        while self._ready and self._ready[0][2] != self._ready[0][3].ticket:
            heappop(self._ready)
        while self._sleeping and self._sleeping[0][1] != self._sleeping[0][2].ticket:
            heappop(self._sleeping)
        times = [self._sleeping[0][0]] if self._sleeping else []
        if self._ready and (self._ready[0][3].subrequests or not subrequests_only):
            times.append(min(self._ready[0][-1].throttle.not_before, now + self._patience))
        return min(times, default=None)

    def _place_changed(self, now: float) -> None:
        for host in self._changed:
            self._tickets = host.ticket = self._tickets + 1
            if host.starting or (host.in_flight >= self._fetch.per_host and host.name != ARCHIVE):
                continue
            if not host.subrequests and (host.blocked or not (host.window or self._refill(host))):
                continue
            wait = host.throttle.not_before - now
            if self._patience < wait <= LONGEST_PAUSE:
                heappush(self._sleeping, (host.throttle.not_before, host.ticket, host))
            elif host.subrequests:
                heappush(self._ready, (-1, 0, host.ticket, host))
            else:
                heappush(self._ready, (host.in_flight, host.window[0].rank, host.ticket, host))
        self._changed.clear()
        if len(self._ready) + len(self._sleeping) > 4 * len(self._hosts) + 64:
            self._ready[:] = [item for item in self._ready if item[2] == item[3].ticket]
            self._sleeping[:] = [item for item in self._sleeping if item[1] == item[2].ticket]
            heapify(self._ready)
            heapify(self._sleeping)

    def _refill(self, host: Host) -> bool:
        if not host.on_disk:
            return False
        limit = host.window_size + len(host.leased)
        entries = self._missions.next_on(host.name, limit)
        host.on_disk = len(entries) == limit
        host.window.extend(entry for entry in entries if entry.id not in host.leased)
        # The window grows while the order holds, so that reading it stays cheap either way.
        share = max(2, ENTRIES_IN_MEMORY // len(self._hosts))
        host.window_size = min(host.window_size * 4, LARGEST_WINDOW, share)
        return bool(host.window)
