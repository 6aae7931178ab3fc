"""The transport that answers from the archive, for a replay or a page that is not due."""

from rulecrawl.fetch import archive
from rulecrawl.fetch.transport import PreparedRequest, Receiver
from rulecrawl.job.secrets import READS_UNMASKED, Secrets
from rulecrawl.model.reasons import Reason, Skip
from rulecrawl.model.response import Response


class ReplayTransport:
    """Gives the copy that came with the request. Only the owner can read the archive itself."""

    def __init__(self, secrets: Secrets) -> None:
        self._secrets = secrets

    async def send(self, request: PreparedRequest, sink: Receiver | None = None) -> Response:
        if request.archived is None:
            raise Skip("", Reason.NOT_ARCHIVED)
        response, is_masked = archive.unpack(request.archived, request.url)
        if is_masked:
            # The job may have had a secret when the copy was made, and have none now.
            self._secrets.expect_placeholders()
        elif self._secrets.is_used:
            READS_UNMASKED.set(True)
        if sink is not None:
            sink.status, sink.headers = response.status, response.headers
            sink.fields = dict(response.headers)
            if sink.begin():
                sink.write(response.body)
        return response

    def close(self) -> None:
        """It holds nothing."""
