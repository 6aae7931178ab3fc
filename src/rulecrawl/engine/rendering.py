"""Puts a fetched page through the browser, whose own requests keep the crawl's promises."""

from msgspec.structs import replace

from rulecrawl.document.document import Document
from rulecrawl.engine.courier import Courier
from rulecrawl.fetch import answers
from rulecrawl.fetch.browser import Browser, Navigated
from rulecrawl.fetch.decompress import too_large
from rulecrawl.job.job import Job
from rulecrawl.job.spec import RenderSpec
from rulecrawl.model import urls
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Redirected
from rulecrawl.model.reasons import Problem
from rulecrawl.model.response import Response
from rulecrawl.rules.reading import Reading


class Renderer:
    def __init__(self, job: Job, courier: Courier) -> None:
        self._job = job
        self._courier = courier
        self._browser = Browser(job.spec.fetch.timeout)

    async def close(self) -> None:
        await self._browser.close()

    async def render(self, page: Reading, spec: RenderSpec | bool) -> Redirected | None:
        """Replaces the page's response and document with what the browser made of them."""
        job, lease = self._job, page.lease
        page.document.html()
        fetched = replace(
            page.response, content_type=f"text/html; charset={page.document.encoding}"
        )
        self._courier.answered(lease, fetched)
        # A stranger's scripts must not act on the job's own sites with its credentials.
        anonymous = urls.origin(lease.mission.url) not in job.scope.named_origins

        async def load(mission: Mission) -> Response:
            return (await self._courier.fetch(mission, lease.mission.url, anonymous=anonymous))[1]

        cookies = [lease.cookies, *(line.partition(";")[0] for line in fetched.cookies)]
        agent = job.secrets.reveal(job.settings.user_agents[0])
        steps = spec if isinstance(spec, RenderSpec) else RenderSpec()
        try:
            rendered, refused = await self._browser.render(
                fetched, steps, agent, "; ".join(filter(None, cookies)), load
            )
        except Navigated as elsewhere:
            return Redirected(
                answers.next_hop(lease.mission, str(elsewhere), fetched.url, 303, job)
            )
        if len(rendered.body) > job.settings.max_page_size:
            raise too_large(job.settings.max_page_size)
        for reason, url in refused:
            page.note(Problem.NOT_LOADED, reason.value, url)
        page.response = rendered
        page.document = Document(rendered.body, rendered.content_type)
        return None
