"""What every transport does, whatever lies behind it."""

import asyncio

import pytest

from rulecrawl.fetch.archive import Packer
from rulecrawl.fetch.http1.client import Http1Transport
from rulecrawl.fetch.replay import ReplayTransport
from rulecrawl.fetch.transport import PreparedRequest, Receiver
from rulecrawl.job.job import Job
from rulecrawl.model.response import Response
from tests.support.site import Reply

BODY = "绿茶".encode("gbk") * 50_000
TYPE = "text/html; charset=gbk"
TRANSPORTS = {
    "http1": lambda job: Http1Transport(job, None),
    "replay": lambda job: ReplayTransport(job.secrets),
}


@pytest.fixture(params=TRANSPORTS)
def send(request, serve):
    """Makes one path answer so, and gives the responses to two requests with a close between."""

    def send(status, headers, body, sink=None):
        site = serve({"/": Reply(body, status, headers, TYPE)})
        job = Job({"start": site.url, "pages": {}})
        job.access.name(site.url)
        host = {"host": (b"Host", site.url.partition("//")[2].encode())}
        prepared = PreparedRequest("GET", f"{site.url}/", host, max_size=1 << 20)
        lines = [(name.lower().encode(), value.encode()) for name, value in headers.items()]
        prepared.archived = Packer().pack(Response("", status, TYPE, lines, body))

        async def twice():
            transport = TRANSPORTS[request.param](job)
            responses = []
            for receiver in (sink, None):
                responses.append(await transport.send(prepared, receiver))
                transport.close()
            return responses

        return asyncio.run(twice()), site

    return send


@pytest.mark.parametrize("status", [200, 404, 503])
def test_it_gives_the_response_as_it_is_and_works_again_after_closing(send, status):
    responses, site = send(status, {"ETag": '"1"'}, BODY)
    seen = [(r.url, r.status, r.content_type, r.header("etag"), r.body) for r in responses]
    assert seen == [(f"{site.url}/", status, TYPE, '"1"', BODY)] * 2


def test_it_follows_no_redirect_and_keeps_no_cookie(send):
    responses, site = send(302, {"Location": "/next", "Set-Cookie": "a=1"}, b"")
    assert [(r.status, r.header("location")) for r in responses] == [(302, "/next")] * 2
    assert not any(one.path != "/" or "Cookie" in one.headers for one in site.requests)


@pytest.mark.parametrize("is_wanted", [True, False])
def test_a_sink_hears_the_head_and_then_a_body_that_it_wants(send, is_wanted):
    heard = []

    class Sink(Receiver):
        def begin(self):
            heard.append((self.status, self.fields[b"etag"]))
            return is_wanted

        def write(self, chunk):
            heard.append(bytes(chunk))

    send(200, {"ETag": '"1"'}, BODY, Sink())
    assert (heard[0], b"".join(heard[1:])) == ((200, b'"1"'), BODY * is_wanted)
