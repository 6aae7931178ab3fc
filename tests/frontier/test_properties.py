"""The frontier keeps its promises whatever the order of outcomes, failures and crashes.

A state machine plays the owner and its workers on a made-up web, with no network and a simulated
clock. It keeps its own account of the crawl, and holds each lease and the store against that.
"""

import json
import random
from collections import Counter
from contextlib import ExitStack
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from msgspec.structs import replace

from rulecrawl.engine.commit import Committer
from rulecrawl.engine.passes import open_pass
from rulecrawl.frontier.frontier import Frontier
from rulecrawl.job.job import Job
from rulecrawl.model.events import Lost
from rulecrawl.model.mission import Mission, default_tag
from rulecrawl.model.outcome import Batch, Done, Failed, Redirected, RobotsRead, Skipped
from rulecrawl.model.reasons import Reason
from rulecrawl.rules.links.follow import Links
from rulecrawl.rules.ruleset import Rules
from rulecrawl.store.store import Store

HOSTS = "a.test", "b.test", "c.test"
# It has one start page, which tends to answer last, with short ways to pages already read.
SLOW_HOST = "slow.test"
CRAWL_DELAY = 3.0
# None stands for a 404.
ROBOTS = (
    None,
    "User-agent: *\nDisallow: /private",
    f"User-agent: *\nDisallow: /private\nCrawl-delay: {CRAWL_DELAY}",
)
# The attempts beyond `retries` that the manual promises.
EXTRA_WHEN_THROTTLED, EXTRA_FOR_ROBOTS = 5, 2
FAILURES = (
    Failed(Reason.TIMEOUT, retry=True),
    Failed(Reason.HTTP_ERROR, retry=True, status=503),
    Failed(Reason.HTTP_ERROR, retry=True, status=429),
    Failed(Reason.HTTP_ERROR, retry=True, status=429, retry_after=20.0),
    Failed(Reason.HTTP_ERROR, status=403),
)
MOST_STEPS_TO_DRAIN = 500


class Driver:
    """The only code here that knows the frontier and the store. It calls them as the owner does."""

    def __init__(self, job, folder, starts, now):
        self._job, self._folder = Job(job), folder
        self._rules = Rules(self._job)
        self._open = ExitStack()
        self.reopen(now)
        self._frontier.intake.start(starts)
        self.commit()

    def reopen(self, now):
        """Lose all that is not committed, and resume."""
        self.close()
        self._store = self._open.enter_context(Store.own(self._folder))
        open_pass(self._job, self._rules, self._store, "run", ())
        self._frontier = Frontier(self._job, self._store, now)
        self._committer = Committer(self._job, self._rules.roles, self._store, self._frontier)

    def close(self):
        self._open.close()

    def commit(self):
        self._store.save()

    def claim(self, now, limit):
        return self._frontier.claim(now, limit)

    def settle(self, outcome, now):
        if isinstance(outcome, Lost):
            self._frontier.notice(outcome, now)
            self._committer.commit_released(now)
        else:
            self._committer.commit(outcome, now)

    def next_time(self, now):
        return self._frontier.next_time(now)

    def end_phase(self):
        return self._committer.end_phase(is_open=False)

    def known(self):
        """The tags that a worker need not send again, with their depths."""
        return self._frontier.intake.seen

    def queued(self):
        return self._frontier.queued

    def queued_in_store(self):
        query = "SELECT count(*) FROM missions WHERE state IN ('queued', 'waiting', 'later')"
        return self._store.db.execute(query).fetchone()[0]

    def rows(self):
        return [json.loads(data) for (data,) in self._store.db.execute("SELECT data FROM rows")]

    def snapshot(self, now):
        """A value that differs once an outcome has had any effect."""
        changes, claims = self._store.db.total_changes, self._frontier.in_flight
        return changes, claims, self.queued(), self.next_time(now)


@dataclass(frozen=True)
class Page:
    """One URL. It either redirects or has a row and links. Pages refer to others by number."""

    number: int
    host: str
    type: str
    is_private: bool
    links: tuple[int, ...]
    moved_to: int | None

    @property
    def url(self):
        return f"http://{self.host}/{'private' if self.is_private else 'open'}/{self.number}"

    @property
    def mission(self):
        mission = Mission(self.url, page=self.type)
        return replace(mission, tag=default_tag(mission))


@dataclass(frozen=True)
class Web:
    pages: list[Page]
    starts: list[int]
    robots: dict[str, str | None]

    def at(self, url):
        return self.pages[int(url.rpartition("/")[2])]

    def is_forbidden(self, page):
        return page.is_private and self.robots[page.host] is not None

    def route(self, page):
        """The page, and those that its redirects lead through."""
        return [page] if page.moved_to is None else [page, *self.route(self.pages[page.moved_to])]


@dataclass(frozen=True)
class Limits:
    max_depth: int | None
    max_pages: int | None
    order: str
    per_host: int
    delay: float
    retries: int

    def job(self):
        return {
            "start": [],
            "pages": {"early": {}, "late": {"phase": 2}},
            "scope": {"hosts": [*HOSTS, SLOW_HOST]},
            "max_depth": self.max_depth,
            "max_pages": self.max_pages,
            "order": self.order,
            "fetch": {"per_host": self.per_host, "delay": self.delay, "retries": self.retries},
        }


def one_in(count):
    return st.sampled_from([False] * (count - 1) + [True])


@st.composite
def webs(draw):
    """Most pages link to the next, so that there are long ways for other links to cut short."""
    count = draw(st.integers(5, 14))
    numbers = st.integers(0, count - 1)
    types = ["late" if draw(one_in(5)) else "early" for _ in range(count)]
    pages = []
    for number, page_type in enumerate(types):
        links = draw(st.lists(numbers, max_size=2))
        links += [] if draw(one_in(6)) else [(number + 1) % count]
        # A redirect keeps its page type. It leads only onwards, so none goes round.
        targets = [other for other in range(number + 1, count) if types[other] == page_type]
        moved_to = draw(st.sampled_from(targets)) if targets and draw(one_in(5)) else None
        host = draw(st.sampled_from(HOSTS))
        pages.append(Page(number, host, page_type, draw(one_in(8)), tuple(links), moved_to))
    shortcuts = draw(st.lists(st.sampled_from([2, 3, 4]), min_size=1, max_size=3, unique=True))
    pages.append(Page(count, SLOW_HOST, "early", False, tuple(shortcuts), None))
    starts = sorted({0, count, *draw(st.lists(numbers, max_size=1))})
    return Web(pages, starts, {host: draw(st.sampled_from(ROBOTS)) for host in (*HOSTS, SLOW_HOST)})


all_limits = st.builds(
    Limits,
    max_depth=st.sampled_from([2, 3, 1, 4, None]),
    max_pages=st.sampled_from([None, None, None, None, 2, 4, 7]),
    order=st.sampled_from(["bfs", "dfs"]),
    per_host=st.sampled_from([3, 2, 1]),
    delay=st.sampled_from([0.0, 0.25, 1.0]),
    retries=st.integers(0, 2),
)
picks = st.integers(0, 7)


@dataclass
class Account:
    """What the crawl has done, by page number. A crash takes it back to the last commit."""

    # Missions that were ever leased, and those of them that have had an outcome.
    leased: set[int] = field(default_factory=set)
    answered: set[int] = field(default_factory=set)
    # For each mission that has arrived: the page that it ended at.
    arrived: dict[int, int] = field(default_factory=dict)
    attempts: Counter[int] = field(default_factory=Counter)
    given_up: set[int] = field(default_factory=set)
    # Hosts whose robots.txt could not be had, so that their pages may have failed.
    unavailable: set[str] = field(default_factory=set)
    paused_until: dict[str, float] = field(default_factory=dict)
    is_late: bool = False

    @property
    def read(self):
        return set(self.arrived.values())

    @property
    def over(self):
        return self.given_up | self.read | set(self.arrived)


@dataclass
class Run:
    """What a crash forgets altogether."""

    leases: list = field(default_factory=list)
    last_start: dict[str, float] = field(default_factory=dict)
    robots_read: set[str] = field(default_factory=set)
    robots_attempts: Counter[str] = field(default_factory=Counter)


def host_of(lease):
    return lease.route.split("/")[2]


has_leases = precondition(lambda self: self.run.leases)


class Crawl(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.cleanup = ExitStack()
        self.now = 1_000_000.0
        self.account, self.committed, self.run = Account(), Account(), Run()
        self.tokens = []
        self.has_ended = False
        # Whether the last step passed. Draining after a failure would only hide it.
        self.is_sound = False
        # The jitter of retries comes from here, and Hypothesis restores it afterwards.
        random.seed(0)

    @initialize(web=webs(), limits=all_limits, cuts_in=st.booleans())
    def begin(self, web, limits, cuts_in):
        self.web, self.limits = web, limits
        # Whether the slow host answers just when a page that it links to is in flight.
        self.cuts_in = cuts_in
        folder = Path(self.cleanup.enter_context(TemporaryDirectory()))
        starts = [web.pages[number].mission for number in web.starts]
        self.driver = Driver(limits.job(), folder, starts, self.now)
        self.cleanup.callback(self.driver.close)
        self.claim(8)

    # What the owner does.

    @rule(limit=st.sampled_from([8, 2, 1, 0]))
    def claim(self, limit):
        self.is_sound = False
        leases = self.driver.claim(self.now, limit)
        assert sum(not lease.for_robots for lease in leases) <= limit
        for lease in leases:
            assert lease.token not in self.tokens, "leases: a token is repeated"
            self.tokens.append(lease.token)
            self.check_politeness(lease)
            if not lease.for_robots:
                self.check_mission(lease)
            self.run.leases.append(lease)
        self.run.leases.sort(key=lambda lease: host_of(lease) != SLOW_HOST)

    @rule(seconds=st.sampled_from([0.125, 0.5, 1.0, 3.0, 30.0]))
    def wait(self, seconds):
        self.now += seconds
        self.claim(8)

    @rule(steps=st.integers(1, 12), pick=st.just(0) | picks, then_crash=one_in(3))
    def go_on(self, steps, pick, then_crash):
        for _ in range(steps):
            self.step(pick)
        if then_crash and not self.has_ended:
            self.crash(just_committed=True)

    @rule()
    def commit(self):
        self.driver.commit()
        self.committed = deepcopy(self.account)

    @precondition(lambda self: not self.has_ended)
    @rule(just_committed=st.booleans())
    def crash(self, just_committed):
        if just_committed:
            self.commit()
        self.driver.reopen(self.now)
        self.account, self.run = deepcopy(self.committed), Run()
        self.claim(8)

    def step(self, pick):
        """Lease all that can be leased, however long that takes, and then answer one lease."""
        self.claim(8)
        if self.has_ended:
            return
        if (when := self.driver.next_time(self.now)) is not None:
            self.now = max(self.now, when)
        elif self.run.leases:
            is_cutting_in = self.cuts_in and self.in_flight() & set(self.web.pages[-1].links)
            self.answer(-1 if is_cutting_in else pick)
        else:
            self.has_ended = not self.driver.end_phase()
            self.commit()

    # What the workers report. `pick` counts from the newest lease, and the slow host's are last.

    @has_leases
    @rule(pick=picks)
    def answer(self, pick):
        """The web's own answer: a robots.txt, a redirect or a page."""
        lease = self.take(pick)
        if lease.for_robots:
            text = self.web.robots[host := host_of(lease)]
            self.run.robots_read.add(host)
            self.settle(lease, RobotsRead(text or "", status=200 if text else 404))
            return
        page = self.web.at(lease.route)
        if page.moved_to is not None:
            hop = replace(lease.mission, url=self.web.pages[page.moved_to].url)
            self.settle(lease, Redirected(hop, status=302))
            return
        self.account.arrived[self.number_of(lease)] = page.number
        self.settle(lease, self.done(page, lease.depth))

    @has_leases
    @rule(pick=picks, failure=st.sampled_from(FAILURES), then_crash=one_in(3))
    def fail(self, pick, failure, then_crash):
        lease = self.take(pick)
        account, host, retries = self.account, host_of(lease), self.limits.retries
        if failure.retry_after:
            account.paused_until[host] = self.now + failure.retry_after
        if lease.for_robots:
            self.run.robots_attempts[host] += 1
            retries += EXTRA_FOR_ROBOTS if failure.status else 0
            if not failure.retry or self.run.robots_attempts[host] > retries:
                account.unavailable.add(host)
                del self.run.robots_attempts[host]
        else:
            account.attempts[number := self.number_of(lease)] += 1
            retries += EXTRA_WHEN_THROTTLED if failure.retry_after else 0
            if not failure.retry or account.attempts[number] > retries:
                account.given_up.add(number)
        self.settle(lease, failure)
        if then_crash:
            self.crash(just_committed=True)
        else:
            self.claim(8)

    @precondition(lambda self: self.in_flight())
    @rule(pick=picks)
    def find_dead(self, pick):
        lease = self.take(pick, [lease for lease in self.run.leases if not lease.for_robots])
        self.account.given_up.add(self.number_of(lease))
        self.settle(lease, Skipped(Reason.DEAD, status=404))

    @has_leases
    @rule(pick=picks)
    def lose(self, pick):
        self.settle(self.take(pick), Lost())

    @rule(pick=st.integers(0, 40), outcome=st.sampled_from([None, Lost(), *FAILURES]))
    def report_stale(self, pick, outcome):
        """The token was settled already, is from before a crash, or was never given out."""
        self.is_sound = False
        current = {lease.token for lease in self.run.leases}
        stale = [token for token in reversed(self.tokens) if token not in current] + [1]
        outcome = outcome or self.done(self.web.pages[0], 0)
        before = self.driver.snapshot(self.now)
        self.driver.settle(replace(outcome, token=stale[pick % len(stale)]), self.now)
        assert self.driver.snapshot(self.now) == before, "leases: a stale token had an effect"

    def take(self, pick, among=None):
        leases = among or self.run.leases
        lease = leases[-1 - pick % len(leases)]
        self.run.leases.remove(lease)
        return lease

    def settle(self, lease, outcome):
        self.is_sound = False
        if not lease.for_robots:
            self.account.answered.add(self.number_of(lease))
        self.driver.settle(replace(outcome, token=lease.token), self.now)

    def done(self, page, depth):
        links = Links(self.driver.known(), depth + 1)
        for number in page.links:
            links.add(self.web.pages[number].mission)
        row = Batch(page.type, ("number",), [b'{"number":%d}' % page.number])
        edges = [] if self.limits.max_depth is None else links.edges
        return Done([row], list(links.missions.values()), edges=edges, status=200)

    # What follows from the account.

    def number_of(self, lease):
        return self.web.at((lease.original or lease.mission).url).number

    def in_flight(self):
        return {self.number_of(lease) for lease in self.run.leases if not lease.for_robots}

    def within_depth(self):
        """The pages within max_depth, by the shortest way over what has been read."""
        account, found = self.account, set()
        level, depth = set(self.web.starts), 0
        while level and (self.limits.max_depth is None or depth <= self.limits.max_depth):
            level |= {account.arrived[number] for number in level if number in account.arrived}
            found |= level
            links = {link for one in level & account.read for link in self.web.pages[one].links}
            level, depth = links - found, depth + 1
        return found

    def owed(self):
        """The pages that the crawl must still ask for."""
        account, web, budget = self.account, self.web, self.limits.max_pages
        numbers = self.within_depth() - account.over
        if budget is not None and len(account.leased) >= budget:
            numbers &= account.answered

        def is_barred(page):
            return web.is_forbidden(page) or page.host in account.unavailable

        pages = (web.pages[number] for number in sorted(numbers))
        return [page for page in pages if not any(map(is_barred, web.route(page)))]

    # The promises.

    def check_politeness(self, lease):
        run, host, delay = self.run, host_of(lease), self.limits.delay
        beside = [other for other in run.leases if host_of(other) == host]
        assert len(beside) < self.limits.per_host, "politeness: per_host is exceeded"
        if host in run.robots_read and "Crawl-delay" in (self.web.robots[host] or ""):
            delay = max(delay, CRAWL_DELAY)
        assert self.now >= run.last_start.get(host, 0) + delay, "politeness: the delay is cut short"
        run.last_start[host] = self.now
        assert self.now >= self.account.paused_until.get(host, 0), "politeness: Retry-After"
        if lease.for_robots:
            assert lease.route == f"http://{host}/robots.txt"
            assert not beside, "politeness: robots.txt is not alone"
            assert host not in run.robots_read, "politeness: robots.txt is read again"
        else:
            assert host in run.robots_read, "politeness: a page comes before robots.txt"
            assert not self.web.is_forbidden(self.web.at(lease.route)), "politeness: disallowed"

    def check_mission(self, lease):
        account, number, in_flight = self.account, self.number_of(lease), self.in_flight()
        assert number not in in_flight, "leases: a mission is leased twice at once"
        assert number not in account.over, "leases: a mission that is over is leased again"
        assert number in self.within_depth(), "depth: a page past max_depth is leased"
        # A request that a crash has cut off is not held against the budget.
        spent, budget = account.answered | in_flight | {number}, self.limits.max_pages
        assert budget is None or len(spent) <= budget, "budget: max_pages is overshot"
        if lease.mission.page == "late" and not account.is_late:
            early = [page for page in self.owed() if page.type == "early"]
            assert not early, "phases: the second begins with pages of the first left"
            assert not in_flight, "phases: the second begins with the first in flight"
            account.is_late = True
        account.leased.add(number)

    @invariant()
    def the_store_agrees(self):
        self.is_sound = False
        stored = sorted(row["number"] for row in self.driver.rows())
        assert stored == sorted(self.account.read), "leases: a row is missing or stored twice"
        assert self.driver.queued() == self.driver.queued_in_store(), "leases: the count is off"
        if self.has_ended:
            assert not self.owed(), "depth: the crawl has ended with pages left to read"
            assert not self.run.leases, "leases: one is given out after the end"
            assert not self.driver.queued(), "leases: the crawl has ended with missions queued"
        self.is_sound = True

    def teardown(self):
        with self.cleanup:
            if self.is_sound:
                self.drain()

    def drain(self):
        """Newest first, so that the short ways to pages are the last to turn up."""
        for _ in range(MOST_STEPS_TO_DRAIN):
            self.step(0)
            self.the_store_agrees()
            if self.has_ended:
                return
        raise AssertionError("the crawl does not come to an end")


TestCrawl = Crawl.TestCase
TestCrawl.settings = settings(
    max_examples=200,
    stateful_step_count=20,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow],
)
