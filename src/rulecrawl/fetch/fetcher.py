"""Prepares a mission's request and hands it to a transport."""

from collections.abc import Mapping

from rulecrawl.fetch.http1.client import Http1Transport
from rulecrawl.fetch.proxies import Provider
from rulecrawl.fetch.replay import ReplayTransport
from rulecrawl.fetch.request import RequestBuilder
from rulecrawl.fetch.transport import PreparedRequest, Receiver, Transport
from rulecrawl.job.job import Job
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.response import Response

# RFC 9309 asks for at least 500 KiB.
MAX_ROBOTS_SIZE = 1 << 20


class Fetcher:
    """Owns a worker's transports. Every request of a page, a download or a browser comes here."""

    def __init__(self, job: Job, provider: Provider | None = None) -> None:
        self._max_size = job.settings.max_page_size
        self._builder = RequestBuilder(job)
        self._network: Transport = Http1Transport(job, provider)
        self._replay: Transport = ReplayTransport(job.secrets)
        self.reveal = self._builder.reveal

    async def fetch(
        self,
        mission: Mission,
        lease: Lease,
        extra: Mapping[str, str] | None = None,
        *,
        wants_media: bool = True,
        sink: Receiver | None = None,
    ) -> Response:
        """Send one request and return its response. The mission's secrets must be filled in.

        `extra` headers yield to the job's. Raises Retry, Fail or Skip.
        """
        if lease.from_archive:
            request = PreparedRequest(mission.method, mission.url, archived=lease.archived)
            return await self._replay.send(request, sink)
        request = self._builder.prepare(mission, lease, extra)
        request.max_size = 16 * MAX_ROBOTS_SIZE if lease.for_robots else self._max_size
        request.wants_media = wants_media
        return await self._network.send(request, sink)

    def close(self) -> None:
        self._network.close()
