"""Logs in. The owner does this before the first mission, and again when the session expires."""

import asyncio
import random

from rulecrawl.document.document import Document
from rulecrawl.fetch import response_policy
from rulecrawl.frontier.throttle import backoff
from rulecrawl.job.job import Job
from rulecrawl.model.errors import DocumentError, Halt
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import ControlException, Fail, Retry
from rulecrawl.rules.links import forms
from rulecrawl.rules.login_rules import Login
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.worker.subrequests import SubRequestClient


async def log_in(job: Job, login: Login, client: SubRequestClient) -> None:
    job.access.log_in({})
    attempts = 0
    while True:
        try:
            return job.access.log_in(await _attempt(job, login, client))
        except (ControlException, DocumentError) as error:
            attempts += 1
            if not isinstance(error, Retry) or attempts > job.spec.fetch.retries:
                cause = job.secrets.mask(f"{login.mission.url} failed: {error}")
                raise Halt(f"The login at {cause}. The crawl can be resumed.") from None
        await asyncio.sleep(backoff(attempts, random.random()))


async def _attempt(job: Job, login: Login, client: SubRequestClient) -> dict[str, str]:
    async def read(mission: Mission, referrer: str | None) -> ParseContext:
        last, response = await client.fetch(mission, referrer)
        if not 200 <= response.status < 300:
            raise response_policy.exception_for(response.status)
        document = Document(response.body, response.content_type, job.encoding)
        page = ParseContext(Lease(0, last), response, document)
        page.job_encoding = job.encoding
        return page

    page = await read(login.mission, None)
    if page.lease.mission.form:
        page = await read(forms.submit_own(page), page.lease.mission.url)
    if login.has_expired(page):
        raise Fail("its reply matches login.expired. Check the name and password")
    return login.values(page)
