"""Passes a page from a worker that only fetches to one that only parses."""

import msgspec
from msgspec.structs import replace

from rulecrawl.fetch import masking
from rulecrawl.fetch.replay import ReplayTransport
from rulecrawl.fetch.transport import PreparedRequest
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import READS_UNMASKED
from rulecrawl.model import urls
from rulecrawl.model.outcome import Lease, Note
from rulecrawl.model.response import Response
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.worker.responses import ResponseReader


class Fetched(msgspec.Struct, tag=True, omit_defaults=True):
    """A page on its way between the two, packed as for the archive."""

    lease: Lease
    # With any secret masked.
    url: str
    # As the server answered. After a 304, the copy is the archive's.
    status: int
    copy: bytes
    notes: list[Note]


def hand_over(
    lease: Lease, page: ParseContext, answer: Response, job: Job, reader: ResponseReader
) -> Fetched:
    url = lease.mission.url if READS_UNMASKED.get() else page.response.url
    notes = masking.shown(list(page.notes.values()), job.secrets)
    bare = replace(lease, archived=None, cookies="", script_cookies="")
    return Fetched(bare, url, answer.status, reader.pack(page, url), notes)


async def take_over(
    fetched: Fetched, job: Job, reader: ResponseReader
) -> tuple[Response, ParseContext]:
    """What the server answered, and the page to be read."""
    request = PreparedRequest("GET", fetched.url, archived=fetched.copy)
    content = await ReplayTransport(job.secrets).send(request)
    if READS_UNMASKED.get() and fetched.lease.mission.references:
        content = replace(content, url=job.secrets.reveal(content.url, urls.escape))
    page = reader.open(fetched.lease, content)
    page.notes = {(note.problem, note.rule): note for note in fetched.notes}
    return replace(content, status=fetched.status), page
