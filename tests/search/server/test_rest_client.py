"""What a real server is hard to bring to do, on stand-ins."""

import base64
import json
import ssl

import pytest
import trustme

from rulecrawl import StoreError, UsageError
from rulecrawl.search.server import publishing, rest_client, server_index
from rulecrawl.search.server.rest_client import RestClient, is_loopback
from rulecrawl.store.store import Store
from tests.support.site import Reply, in_turn


def answer(value, status=200):
    return Reply(json.dumps(value), status, type="application/json")


@pytest.mark.parametrize(
    "url",
    [
        "https://me:sesame@127.0.0.1",
        "opensearch://me:sesame/1@127.0.0.1",
        "opensearch://me:1?sesame@127.0.0.1",
        "opensearch://me:1#sesame@127.0.0.1",
        "opensearch://me:sesame@",
        "opensearch://me:sesame@127.0.0.1/_all",
        "opensearch://me:sesame@127.0.0.1/a*",
        "opensearch://me:sesame@127.0.0.1/Talks",
        "opensearch://me:sesame@127.0.0.1?ssl=true",
        "opensearch://me:sesame@127.0.0.1?tls=no",
        "opensearch://me:sesame@127.0.0.1?ca=missing.pem",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(UsageError) as refusal:
        publishing.check(url)
    assert "sesame" not in str(refusal.value)


def test_only_loopback_goes_without_tls():
    assert all(map(is_loopback, ["localhost", "127.0.0.9", "::1"]))
    assert not any(map(is_loopback, ["10.0.0.1", "localhost.example.org"]))


def test_tls_is_verified_and_the_login_is_sent(serve, tmp_path):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    site = serve({"/": answer({}, 401)}, tls=context)
    url = f"elasticsearch://me:ses%40me@127.0.0.1:{site.port}"
    with pytest.raises(StoreError, match="CERTIFICATE_VERIFY_FAILED"):
        RestClient(f"{url}?tls=true").call("GET", "/")
    with pytest.raises(StoreError, match=rf"^elasticsearch://127.0.0.1:{site.port} refused"):
        RestClient(f"{url}?ca={tmp_path / 'ca.pem'}").call("GET", "/")
    (request,) = site.log
    assert base64.b64decode(request.headers["Authorization"].split()[1]) == b"me:ses@me"


def test_another_kind_of_server_is_named(serve):
    site = serve({"*": "<h1>Welcome</h1>"})
    with pytest.raises(StoreError, match="not as a search server does"):
        server_index.ServerIndex(f"opensearch://127.0.0.1:{site.port}/talks").search("x")


def test_a_busy_server_is_asked_again_and_ik_is_used_if_it_is_there(shelf, serve, monkeypatch):
    monkeypatch.setattr(rest_client, "WAITS", (0.001, 0.001))
    shelf.fill([{"id": 1, "title": "茶"}, {"id": 2, "title": "咖啡"}], None)
    done, busy = {"index": {"status": 201}}, {"index": {"status": 429, "error": {"type": "busy"}}}
    bulks = in_turn(answer({}, 429), answer({"items": [done, busy]}), answer({"items": [done]}))
    site = serve({"/a.talks/_bulk": bulks, "*": answer({})})
    with Store.read(shelf.folder) as store:
        url = f"opensearch://127.0.0.1:{site.port}/a"
        assert publishing.export(url, store, ["talks"], {}, False) == ({"talks": 2}, [])
    assert [one.body.count(b"\n") for one in site.log if "_bulk" in one.path] == [4, 4, 2]
    (created,) = (one.json for one in site.log if (one.method, one.path) == ("PUT", "/a.talks"))
    words = created["mappings"]["properties"]["title"]["fields"]["words"]
    assert words["analyzer"] == "ik_max_word"


def test_a_bulk_that_a_proxy_finds_too_large_is_halved(shelf, serve):
    def bulk(request):
        done = [{"index": {"status": 201}}] * (request.body.count(b"\n") // 2)
        return answer({"items": done}, 413 if len(request.body) > 2000 else 200)

    shelf.fill([{"id": n, "title": "tea " * (1000 if n == 7 else 1)} for n in range(40)], None)
    site = serve({"/a.talks/_bulk": bulk, "*": answer({})})
    with Store.read(shelf.folder) as store:
        url = f"opensearch://127.0.0.1:{site.port}/a"
        counts, rejected = publishing.export(url, store, ["talks"], {}, False)
    assert (counts, rejected) == ({"talks": 39}, ["talks 7: rejected: too large for the server"])


def test_a_wrong_login_is_refused_before_the_crawl(serve, project):
    site, server = serve({}), serve({"*": answer({}, 401)})
    project.write(site.url)
    done = project.cli("run", "job.yaml", "-o", f"opensearch://me:no@127.0.0.1:{server.port}")
    assert (done.returncode, site.log) == (1, [])
    assert "refused the user and password" in done.stderr
