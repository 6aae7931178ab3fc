"""Fetches one page for `extract`, as politely and as safely as a crawl would."""

import msgspec

from rulecrawl.engine.crawler import Crawler
from rulecrawl.engine.page import Page
from rulecrawl.job.job import Job
from rulecrawl.model.errors import RulecrawlError
from rulecrawl.model.reasons import MEANINGS
from rulecrawl.model.response import Response


def fetch_one(url: str, job: Job, page_name: str | None = None) -> Response:
    page_type = job.pages.get(page_name or next(iter(job.pages), ""))
    render = msgspec.to_builtins(page_type.render) if page_type else False
    settings = {"fetch": msgspec.to_builtins(job.spec.fetch), "vars": job.vars, "archive": False}
    if job.spec.login:
        settings["login"] = msgspec.to_builtins(job.spec.login)
    crawler = Crawler.of_job(
        Job({"start": [], "pages": {"page": {"render": render}}, **settings}, job.path)
    )
    crawler.add(url)
    if job.starts:
        # The job's credentials stay with the job's own origins.
        crawler.job.scope.named_origins = job.scope.named_origins
        crawler.job.logins |= job.logins
    responses = []

    @crawler.page("page")
    def keep(page: Page) -> None:
        responses.append(page.response)

    report = crawler.run()
    for cause in report.failures + report.skips:
        raise RulecrawlError(f"{url}: {MEANINGS[cause.reason]}. {cause.detail}".strip())
    return responses[0]
