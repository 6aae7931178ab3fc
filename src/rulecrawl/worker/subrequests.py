"""Sub-requests: those of the login and of the browser, which are no missions."""

import asyncio
from collections.abc import Callable

from rulecrawl.fetch import response_policy
from rulecrawl.fetch.fetcher import Fetcher
from rulecrawl.job.job import Job
from rulecrawl.model.events import Answered, Event, Started
from rulecrawl.model.mission import MAX_HOPS, Mission
from rulecrawl.model.outcome import AnyOutcome, Completed, Failed, Lease
from rulecrawl.model.reasons import MEANINGS, Fail, Reason, Retry
from rulecrawl.model.response import Response
from rulecrawl.worker.hooks import Hooks

AskPermit = Callable[[str, Callable[[Lease | Failed], None]], None]
Tell = Callable[[AnyOutcome | Event], None]


class SubRequestClient:
    """Owns a worker's fetcher, and keeps the owner told of the requests that go through it.

    Each hop of a sub-request waits for the owner's permit, so it is as polite as a mission.
    """

    def __init__(self, job: Job, hooks: Hooks, ask_permit: AskPermit, report: Tell) -> None:
        self._job = job
        self.fetcher = Fetcher(job, hooks.provide_proxies if hooks.proxies else None)
        self._ask_permit = ask_permit
        self._report = report

    async def fetch(
        self, mission: Mission, referrer: str | None = None, *, anonymous: bool = False
    ) -> tuple[Mission, Response]:
        """Follows redirects, and gives the last hop with its response. Raises ControlException."""
        for _ in range(MAX_HOPS + 1):
            lease = await self._permit(self._job.concealed(mission).url)
            lease.referrer, lease.anonymous = referrer, anonymous
            self.starting(lease)
            outcome: AnyOutcome = Completed(token=lease.token)
            try:
                response = await self.fetcher.fetch(self.fetcher.reveal(mission), lease)
                response_policy.note_answer(outcome, response)
            except Retry as failure:
                outcome = Failed(failure.reason, token=lease.token)
                raise
            finally:
                self._report(outcome)
            if (href := response_policy.location(response)) is None:
                return mission, response
            mission = response_policy.next_hop(
                mission, href, response.url, response.status, self._job
            )
        raise Fail(f"{MAX_HOPS} hops", Reason.REDIRECT_LOOP)

    def starting(self, lease: Lease) -> None:
        if lease.is_paced:
            self._report(Started(token=lease.token))

    def answered(self, lease: Lease, response: Response) -> None:
        """Free a mission's host while its page is still in the browser."""
        response_policy.note_answer(event := Answered(token=lease.token), response)
        self._report(event)

    async def _permit(self, url: str) -> Lease:
        granted: asyncio.Future[Lease | Failed] = asyncio.get_running_loop().create_future()

        def give_back(permit: Lease | Failed) -> None:
            if isinstance(permit, Lease):
                self._report(Completed(token=permit.token))

        self._ask_permit(url, lambda p: give_back(p) if granted.done() else granted.set_result(p))
        try:
            permit = await granted
        except asyncio.CancelledError:
            if not granted.cancelled():
                give_back(granted.result())
            raise
        if isinstance(permit, Failed):
            raise Fail(permit.detail or MEANINGS[permit.reason], permit.reason)
        return permit
