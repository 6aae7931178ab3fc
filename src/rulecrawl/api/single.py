"""Fetches one page outside a crawl, as politely and as safely as a crawl would."""

import msgspec
from msgspec.structs import replace

from rulecrawl.api.crawler import Crawler
from rulecrawl.job.job import Job
from rulecrawl.model.errors import RulecrawlError
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import MEANINGS, Reason
from rulecrawl.model.response import Response
from rulecrawl.worker.page import Page


class NotFetched(RulecrawlError):
    """The one page was skipped or failed, for this reason."""

    def __init__(self, url: str, reason: Reason, detail: str) -> None:
        super().__init__(f"{url}: {MEANINGS[reason]}. {detail}".strip())
        self.url = url
        self.reason = reason
        self.detail = detail


def fetch_one(
    wanted: str | Mission, job: Job, page_name: str | None = None, *, retries: int | None = None
) -> Response:
    """A URL is the user's own. A mission is one of the job's, so a site may have made it."""
    page_type = job.pages.get(page_name or next(iter(job.pages), ""))
    render = msgspec.to_builtins(page_type.render) if page_type else False
    fetch = job.spec.fetch if retries is None else replace(job.spec.fetch, retries=retries)
    settings = {"fetch": msgspec.to_builtins(fetch), "vars": job.vars, "archive": False}
    if job.spec.login:
        settings["login"] = msgspec.to_builtins(job.spec.login)
    data = {"start": [], "pages": {"page": {"render": render}}, **settings}
    secrets = None if isinstance(wanted, str) else job.secrets
    single = Job(data, job.path, environment=job.secrets.environment, secrets=secrets)
    crawler, access = Crawler.of_job(single), single.access
    # A crawl trusts where it starts with private addresses and credentials. This must not.
    if isinstance(wanted, str):
        url = wanted
        crawler.add(url)
        has_own = access.has_passwords or not job.starts
        access.confine(hosts_of=access, origins_of=access if has_own else job.access)
    else:
        url = wanted.url
        crawler.add(replace(wanted, page=None, tag=None, carry={}, paging=None))
        access.confine(hosts_of=job.access, origins_of=job.access)
    access.borrow_passwords(job.access)
    responses = []

    @crawler.page("page")
    def keep(page: Page) -> None:
        responses.append(page.response)

    report = crawler.run()
    for cause in report.failures + report.skips:
        raise NotFetched(url, cause.reason, cause.detail)
    return responses[0]
