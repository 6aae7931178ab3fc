"""Fetches one page outside a crawl, as politely and as safely as a crawl would."""

import msgspec
from msgspec.structs import replace

from rulecrawl.engine.crawler import Crawler
from rulecrawl.engine.page import Page
from rulecrawl.job.job import Job
from rulecrawl.job.scope import Scope
from rulecrawl.job.spec import ScopeSpec
from rulecrawl.model.errors import RulecrawlError
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import MEANINGS, Reason
from rulecrawl.model.response import Response


class NotFetched(RulecrawlError):
    def __init__(self, url: str, reason: Reason, detail: str) -> None:
        super().__init__(f"{url}: {MEANINGS[reason]}. {detail}".strip())
        self.url = url
        self.reason = reason
        self.detail = detail


class _SettledScope(Scope):
    """A crawl trusts where it starts with private addresses and credentials. This does not."""

    def __init__(self, hosts: set[str], origins: set[str]) -> None:
        super().__init__(ScopeSpec())
        self.named_hosts, self.named_origins = set(hosts), set(origins)

    def name(self, origin: str) -> None:
        self.widen(origin.partition("://")[2])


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
    single = Job(data, job.path, environment=job.secrets.environment)
    crawler = Crawler.of_job(single)
    if isinstance(wanted, str):
        url = wanted
        crawler.add(url)
        # The job's credentials stay with the job's own origins.
        origins = job.scope if job.starts and not single.logins else single.scope
        single.scope = _SettledScope(single.scope.named_hosts, origins.named_origins)
    else:
        url = wanted.url
        crawler.add(replace(wanted, page=None, tag=None, carry={}, paging=None))
        single.secrets = job.secrets
        single.scope = _SettledScope(job.scope.named_hosts, job.scope.named_origins)
    single.logins = job.logins | single.logins
    responses = []

    @crawler.page("page")
    def keep(page: Page) -> None:
        responses.append(page.response)

    report = crawler.run()
    for cause in report.failures + report.skips:
        raise NotFetched(url, cause.reason, cause.detail)
    return responses[0]
