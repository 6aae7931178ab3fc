"""A site cannot reach the user's network or credentials."""

import pytest

from rulecrawl import Crawler, JobError
from rulecrawl.fetch import guard
from rulecrawl.model.reasons import Fail
from tests.support.site import page, redirect

SECRET = "s3cr3t/+&value"


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.0.0.1", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1"),
        *("0.0.0.0", "224.0.0.1", "::1", "::", "fe80::1%eth0", "fd00::1", "fec0::1"),
        *("::ffff:127.0.0.1", "64:ff9b::a00:1", "2002:7f00:1::", "::7f00:1"),
    ],
)
def test_private_addresses(address):
    assert not guard.is_public(address)


@pytest.mark.parametrize("address", ["8.8.8.8", "2606:4700::1", "::ffff:8.8.8.8", "198.18.0.7"])
def test_public_addresses(address):
    assert guard.is_public(address)


def test_only_a_names_public_addresses_are_used():
    private, public = [(2, 1, 6, "", (address, 80)) for address in ("10.0.0.1", "8.8.8.8")]
    assert guard.public_only("mixed.example", [private, public]) == [public]
    with pytest.raises(Fail, match=r"add inside\.example to scope\.hosts"):
        guard.public_only("inside.example", [private])


def test_links_and_redirects_cannot_reach_an_unnamed_private_host(serve, crawl):
    inside = serve({"*": page("inside")}, "127.0.0.2")
    site = serve({"/go": redirect(f"{inside.url}/r"), "/x": page("by name")})
    spellings = ["127.0.0.2", "0x7f.0.0.2", "2130706434", "[::ffff:127.0.0.2]"]
    links = [f"http://{host}:{inside.port}/{n}" for n, host in enumerate(spellings)]
    site.pages["/"] = page("home", "/go", f"http://localhost:{site.port}/x", *links)
    result = crawl(site.url, scope={"hosts": "*"})
    assert (result.titles, result.causes) == (["home"], {"private_address": 6})
    assert inside.log == []


def test_a_name_is_checked_by_what_it_resolves_to(serve, crawl, monkeypatch):
    monkeypatch.setattr(guard, "check_name", lambda _: None)
    site = serve({"/x": page("by name")})
    site.pages["/"] = page("home", f"http://localhost:{site.port}/x")
    assert crawl(site.url, scope={"hosts": "*"}).causes == {"private_address": 1}


def test_a_start_redirect_does_not_name_a_private_host(serve, crawl):
    inside = serve({"*": page("inside")}, "127.0.0.2")
    assert crawl(serve({"/": redirect(inside.url)}).url).causes == {"private_address": 1}
    assert inside.log == []


@pytest.mark.parametrize("address", ["127.0.0.1", "127.0.0.2"])
def test_credentials_stay_with_the_origins_that_the_job_names(serve, crawl, address):
    other = serve({"*": page("other")}, address)
    site = serve({"/": page("home", f"{other.url}/link"), "/go": redirect(f"{other.url}/hop")})
    own = {"Authorization": "Bearer t", "X-Api-Key": "k", "Cookie": "c=1", "Accept-Language": "zh"}
    starts = [site.url.replace("//", "//user:pw@"), {"url": f"{site.url}/go", "headers": own}]
    pages = {"page": {"follow": {"css": "a", "headers": {"X-Rule": "r"}}}}
    fetch = {"headers": {"X-Job": "j"}, "cookies": {"job": "1"}}
    crawl(starts, pages, fetch, scope={"hosts": ["127.0.0.1", "127.0.0.2"]})

    assert site.last("/").headers["Authorization"] == "Basic dXNlcjpwdw=="
    assert [site.last("/go").headers[name] for name in ("X-Api-Key", "X-Job")] == ["k", "j"]
    assert sorted(other.paths) == ["/hop", "/link"]
    for request in other.log:
        assert not {"Authorization", "X-Api-Key", "Cookie", "X-Job", "X-Rule"} & set(
            request.headers
        )
    assert other.last("/hop").headers["Accept-Language"] == "zh"


def test_what_a_hook_adds_does_not_follow_a_redirect_elsewhere(serve):
    other = serve({"*": page("other")})
    site = serve({"/": redirect(other.url)})
    crawler = Crawler(site.url, pages={"p": {}}, fetch={"delay": 0})
    crawler.before_fetch(lambda mission: mission.headers.update(Authorization="t"))
    crawler.run()
    assert [s.last("/").headers["Authorization"] for s in (site, other)] == ["t", None]


def test_a_secret_is_sent_but_never_written(serve, project):
    def echo(request):
        return page(
            "a", "next", f"/echo?{request.path.partition('?')[2]}", "/bad?k=${KEY}&h=${HOME}"
        )

    site = serve({"*": page("leaf"), "/bad": 403, "/k/s3cr3t%2F%2B%26value/a": echo})
    start = {
        "url": site.url + "/k/${KEY}/a?key=${KEY}&price=$5",
        "json": {"token": "${KEY}", "text": "$$5"},
        "headers": {"X-Key": "Bearer ${KEY}"},
    }
    fields = {"url": {"meta": "url"}, "from": {"meta": "referrer"}}
    fields["link"] = {"css": "a", "attr": "href", "type": "url"}
    project.write(start, {"page": {"fields": fields, "follow": "a"}})
    run = project.cli("run", "job.yaml", "-o", "out.jsonl", env={"KEY": SECRET})

    escaped = "s3cr3t%2F%2B%26value"
    first = site.requests[0]
    assert first.json == {"token": SECRET, "text": "$$5"}
    assert first.headers["X-Key"] == f"Bearer {SECRET}"
    assert sorted(site.paths) == [
        "/bad?k=${KEY}&h=${HOME}",
        f"/echo?key={escaped}&price=$5",
        f"/k/{escaped}/a?key={escaped}&price=$5",
        f"/k/{escaped}/next",
    ]
    assert len(project.lines()) == 3
    assert "s3cr3t" not in run.stderr
    assert project.files_with("s3cr3t") == []


def test_a_secret_body_is_not_sent_on_to_another_origin(serve, crawl, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    other = serve({"*": page("other")})
    site = serve({"/": redirect(other.url, 307)})
    assert crawl({"url": site.url, "data": {"key": "${KEY}"}}).causes == {"credentials": 1}
    assert other.paths == []


def test_site_text_in_a_template_never_becomes_a_reference(serve, crawl, monkeypatch):
    monkeypatch.setenv("KEY", SECRET)
    site = serve({"/": page("${KEY} $"), "/post": page("ok")})
    rule = {"url": "/post", "json": {"a": "{title}", "b": "{title}${KEY}"}, "page": "end"}
    crawl(site.url, {"page": {"fields": {"title": "h1"}, "follow": rule}, "end": {}})
    assert site.last("/post").json == {"a": "${KEY} $", "b": "${KEY} $" + SECRET}


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ("http://127.0.0.1/?k=${RULECRAWL_UNSET}", "variable RULECRAWL_UNSET is not set"),
        ("${HOME}/list", "a host cannot be a secret"),
        ("http://${HOME}/list", "a host cannot be a secret"),
    ],
)
def test_references_that_cannot_work_are_refused(crawl, start, message):
    with pytest.raises(JobError, match=message):
        crawl(start)


def test_a_password_in_a_url_may_be_a_reference(serve, project):
    site = serve({"/": page("in")})
    project.write(site.url.replace("//", "//user:${KEY}@"))
    assert project.cli("run", "job.yaml", env={"KEY": "p@ss:word"}).returncode == 0
    assert site.last("/").headers["Authorization"] == "Basic dXNlcjpwQHNzOndvcmQ="


def test_only_its_owner_can_read_the_crawl_folder(serve, crawl):
    folder = crawl(serve({"/": page("home")}).url).crawler.dir
    assert [path.stat().st_mode & 0o077 for path in (folder, *folder.iterdir())] == [0, 0, 0]
