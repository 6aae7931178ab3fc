"""What hosts have asked of the crawl: robots.txt, Retry-After, and slowing down."""

import random

from msgspec.structs import replace

from rulecrawl.frontier import robots
from rulecrawl.frontier.hosts import Host, Hosts
from rulecrawl.frontier.robots import Robots, SubRequest
from rulecrawl.frontier.throttle import backoff
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.outcome import AnyOutcome, Failed, LeaseMessage, Redirected, RobotsRead
from rulecrawl.model.reasons import Reason
from rulecrawl.store.missions import ARCHIVE
from rulecrawl.store.store import Store

# The longest gap between starts for a host in trouble, and for one that says 429 but not how long.
TROUBLE_CEILING = 2.0
RATE_LIMIT_CEILING = 30.0
# Every page of an origin hangs on its robots.txt, so a server error there gets more attempts.
EXTRA_ROBOTS_ATTEMPTS = 2
PAUSE_WORTH_SAVING = 0.5


class Politeness:
    """Owns each origin's robots.txt, and sets each host's throttle. The frontier calls it."""

    def __init__(self, job: Job, store: Store, hosts: Hosts) -> None:
        self._fetch = job.spec.fetch
        self._agents = [job.secrets.reveal(agent) for agent in job.settings.user_agents]
        self._store = store
        self._hosts = hosts
        self._robots: dict[str, Robots] = {}

    def robots_for(self, url: str, host: Host, now: float) -> Robots | None:
        """None means that it is being fetched, and the host's pages wait."""
        origin = urls.origin(url)
        found = self._robots.get(origin)
        if found is not None and now < found.expires:
            return found
        if not self._fetch.robots:
            found = self._robots[origin] = Robots("", self._agents, now)
            return found
        if not host.blocked:
            host.blocked = True
            host.subrequests.append(SubRequest(origin, f"{origin}/robots.txt"))
        return None

    def queue(self, subrequest: SubRequest) -> None:
        host = self._hosts[urls.host(subrequest.url)]
        host.subrequests.append(subrequest)
        self._hosts.touch(host)

    def started(self, host: Host, now: float) -> None:
        host.throttle.start(now)
        if host.throttle.not_before > now + PAUSE_WORTH_SAVING:
            self._store.save_pause(host.name, host.throttle.not_before)

    def ended(
        self, host: Host, outcome: LeaseMessage, started: float, is_first: bool, now: float
    ) -> None:
        host.in_flight -= 1
        self._hosts.touch(host)
        if host.name == ARCHIVE:
            return
        throttle = host.throttle
        timed_out = isinstance(outcome, Failed) and outcome.reason is Reason.TIMEOUT
        if not (timed_out or outcome.status in (429, 503) or outcome.retry_after is not None):
            if throttle.penalty and 0 < outcome.status < 500:
                throttle.recover()
            return
        if outcome.status == 429 and outcome.retry_after is None:
            throttle.slow_down(now, started, RATE_LIMIT_CEILING)
        elif is_first:
            # One page that fails again and again says nothing more about its host.
            throttle.slow_down(now, started, TROUBLE_CEILING)
        throttle.pause_until(now + (outcome.retry_after or 0.0))
        if throttle.not_before > now + PAUSE_WORTH_SAVING:
            self._store.save_pause(host.name, throttle.not_before)

    def settle_subrequest(
        self, subrequest: SubRequest, host: Host, outcome: AnyOutcome, now: float
    ) -> None:
        if isinstance(outcome, Redirected) and subrequest.hops < robots.MAX_HOPS:
            subrequest.url, subrequest.hops = outcome.mission.url, subrequest.hops + 1
            self.queue(subrequest)
        elif not isinstance(outcome, Failed):
            text = outcome.text if isinstance(outcome, RobotsRead) else ""
            self._learn(subrequest, Robots(text, self._agents, now))
        elif outcome.retry and subrequest.attempts < self._subrequest_retries(outcome):
            subrequest.attempts += 1
            host.throttle.pause_until(now + backoff(subrequest.attempts, random.random()))
            host.subrequests.append(subrequest)
        else:
            self.give_up(subrequest, outcome, now)

    def give_up(self, subrequest: SubRequest, failure: Failed, now: float) -> None:
        # If the server could not be reached at all, that is the cause to show for its pages.
        reason = Reason.ROBOTS_UNAVAILABLE if failure.status else failure.reason
        failure = replace(failure, reason=reason, detail=f"{subrequest.url}: {failure.detail}")
        self._learn(subrequest, Robots("", self._agents, now, failure))

    def _subrequest_retries(self, failure: Failed) -> int:
        return self._fetch.retries + (EXTRA_ROBOTS_ATTEMPTS if failure.status else 0)

    def _learn(self, subrequest: SubRequest, found: Robots) -> None:
        self._robots[subrequest.origin] = found
        host = self._hosts[urls.host(f"{subrequest.origin}/")]
        host.blocked = False
        host.subrequests += host.behind_robots
        host.behind_robots.clear()
        host.throttle.obey(found.crawl_delay)
        self._hosts.touch(host)
