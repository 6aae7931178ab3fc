"""The token, Host and Origin, the jobs folder's edge, code and secrets."""

from contextlib import suppress

import pytest

from rulecrawl.studio.access_token import is_loopback
from tests.studio.client import OpenJob, Refused
from tests.support.site import Reply, redirect

PAGES = "pages: {page: {fields: {title: h1}}}\n"


@pytest.fixture
def site(serve):
    return serve({"*": "<h1>Tea</h1>"})


def test_the_api_needs_the_token(studio):
    assert is_loopback(studio.host.partition(":")[0])
    assert studio.send("/api/jobs").status == 200
    for given in ("", "Bearer ", f"Bearer {studio.token[:-1]}", "Bearer é"):
        assert studio.send("/api/jobs", Authorization=given).status == 401
        assert studio.send("/api/jobs", {"source": "x"}, Authorization=given).status == 401
    for path in ("/%61pi/jobs", "//api/jobs", "/assets/../api/jobs"):
        assert studio.send(path, Authorization="").status in (401, 404)
    assert studio.token.encode() not in studio.send("/", Authorization="").body


@pytest.mark.parametrize("path", ["/", "/api/jobs"])
def test_other_hosts_and_origins_are_refused(studio, path):
    port = studio.host.partition(":")[2]
    assert studio.send(path, Host=f"localhost:{port}").status == 200
    assert studio.send(path, Origin=f"http://{studio.host}").status == 200
    for host in ("rebound.test", f"127.0.0.1.rebound.test:{port}", f"localhost.test:{port}", ""):
        assert studio.send(path, Host=host).status == 403
    for origin in ("null", "http://127.0.0.1:1", "http://other.test", f"https://{studio.host}"):
        assert studio.send(path, Origin=origin).status == 403


def test_only_jobs_in_the_folder_can_be_opened(studio, site):
    job, outside = f"start: {site.url}\n{PAGES}", studio.folder.parent / "outside.yaml"
    for path in (outside, studio.folder / ".hidden.yaml", studio.folder / "job.py"):
        path.write_text(job)
    (studio.folder / "linked.yaml").symlink_to(outside)
    (studio.folder / "settings.json").write_text('{"password": "x"}')
    assert studio.call("jobs")["jobs"] == []
    names = ["../outside.yaml", "..\\outside.yaml", str(outside), "linked.yaml", ".hidden.yaml"]
    for name in [*names, "job.py", "settings.json", "a\0.yaml"]:
        with pytest.raises(Refused, match="no job called"):
            OpenJob(studio, name)
        with pytest.raises(Refused, match="no job called"):
            studio.create(site.url, rules=name)
    assert studio.send("/assets/..%2Fserver.py").status == 404


@pytest.mark.parametrize(
    "line",
    [
        "start: URL\nfiles: ../taken",
        "start: URL\nfiles: HOME/taken",
        "start: URL\nfiles: link/taken",
        "start: URL\nfiles: .git/hooks",
        "start: URL\nname: ../taken",
        "start: URL\nfetch: {verify: ../ids.csv}",
        "start: {url: 'URL/{id}', for: ../ids.csv}",
        "start: [{url: 'URL/{id}', for: link/ids.csv}]",
        "start: {url: 'URL/{id}', for: keys.env}",
    ],
)
def test_a_job_names_no_file_outside_the_folder(studio, site, line):
    home = studio.folder.parent
    for path in (home / "ids.csv", studio.folder / "keys.env"):
        path.write_text("id\nprivate\n")
    (studio.folder / "link").symlink_to(home)
    text = f"{line.replace('URL', site.url).replace('HOME', str(home))}\n{PAGES}"
    job = studio.open("job.yaml", text)
    assert job.state["error"]["code"] == "job"
    with pytest.raises(Refused, match=r"studio|slash"):
        job.call("run", {})
    with pytest.raises(Refused, match=r"studio|slash"):
        job.edit(text=text + "# again\n")
    assert not site.log
    assert not (home / "taken").exists()


def test_a_listing_in_the_folder_is_read(studio, site):
    (studio.folder / "ids.csv").write_text("id\n7\n")
    job = studio.open("job.yaml", f"start: {{url: '{site.url}/{{id}}', for: ids.csv}}\n{PAGES}")
    assert (job.columns, site.paths) == ({"title": ["Tea"]}, ["/7"])


def test_a_crawl_folder_that_leads_outside_is_refused(studio, site, tmp_path):
    (studio.folder / "job.crawl").symlink_to(tmp_path)
    job = studio.open("job.yaml", f"start: {site.url}\n{PAGES}")
    for action in ("run", "records"):
        with pytest.raises(Refused, match="outside the jobs folder"):
            job.call(action, {})
    assert not list(tmp_path.iterdir())


def test_handlers_are_kept_and_never_run(studio, site):
    mark = studio.folder / "ran"
    (studio.folder / "hooks.py").write_text(f"open({str(mark)!r}, 'w')")
    job = studio.open("job.yaml", f"start: {site.url}\nhandlers: hooks.py\n{PAGES}")
    job.act("rename", column="title", to="name")
    assert job.columns == {"name": ["Tea"]}
    assert "handlers: hooks.py" in job.text
    with pytest.raises(Refused, match=r"rulecrawl run job\.yaml"):
        job.call("run", {})
    assert not mark.exists()


def test_a_job_sees_only_the_secrets_entered_for_it(studio, site):
    (studio.folder / "sitecustomize.py").write_text(f"open({str(studio.folder / 'ran')!r}, 'w')")
    job = studio.open("env.yaml", f"start: '{site.url}/${{SERVER_SECRET}}'\n{PAGES}")
    assert job.state["secrets"] == ["SERVER_SECRET"]
    with pytest.raises(Refused, match="Enter the value"):
        job.call("run", {})
    assert not site.log

    job.call("secrets", {"SERVER_SECRET": "typed-in", "PYTHONPATH": str(studio.folder)})
    assert "typed-in" not in str(job.edit())
    assert job.run()["records"] == 1
    assert site.paths == ["/typed-in", "/typed-in"]
    assert not (studio.folder / "ran").exists()


def test_a_pasted_commands_secrets_are_sent_and_never_written(studio, serve):
    site = serve({"/list": {"items": [{"id": 1}, {"id": 2}]}})
    job = studio.create(
        f"curl '{site.url}/list' -H 'Authorization: Bearer s3cret-value' "
        """-H 'Content-Type: application/json' --data-raw '{"kind":"tea"}'"""
    )
    assert job.columns == {"id": [1, 2]}
    assert job.run()["records"] == 2
    assert {(r.method, r.headers["Authorization"], r.body) for r in site.requests} == {
        ("POST", "Bearer s3cret-value", b'{"kind":"tea"}')
    }
    files = [path for path in studio.folder.rglob("*") if path.is_file()]
    assert not [path for path in files if b"s3cret-value" in path.read_bytes()]


def test_nothing_is_requested_while_an_address_is_typed(studio, site):
    job = studio.open("job.yaml", f"start: {site.url}/\n{PAGES}")
    state = job.edit(text=f"start: {site.url}/hal\n{PAGES}", offline=True)
    assert (state["error"]["code"], site.paths) == ("not_loaded", ["/"])


def test_a_page_cannot_point_the_studio_at_a_private_address(studio, serve):
    private = serve({"*": "<h1>Private</h1>"}, "127.0.0.2")
    site = serve({"/": f'<a href="{private.url}/">a</a>', "/hop": redirect(private.url), "/p": ""})
    job = studio.open(
        "job.yaml",
        f"start: {site.url}/\nscope: {{hosts: '*'}}\nfetch: {{cookies: a=b}}\n"
        "pages: {list: {follow: {css: a, page: page}}, page: {fields: {title: h1}}}",
    )
    asset = f"/view/{job.state['preview']['sample']}/asset?url="
    for url in (private.url, f"{site.url}/hop", "file:///etc/hostname"):
        assert studio.send(asset + url).status in (400, 404)
    assert job.edit(page="page")["error"]["reason"] == "private_address"
    assert private.connections == 0
    assert studio.send(f"{asset}{site.url}/p").headers["Content-Type"] == "application/octet-stream"
    assert "Cookie" not in site.last("/p").headers
    assert studio.send(f"/view/guessed/asset?url={site.url}/p").status == 404


def test_a_sample_on_another_origin_gets_no_credentials(studio, serve, project):
    other = serve({"*": "<h1>Other</h1>"})
    site = serve({"/": f'<a href="{other.url}/">a</a>'})
    job = studio.open(
        "job.yaml",
        f"start: {site.url}/\nfetch: {{cookies: a=b}}\n"
        "pages: {list: {follow: {css: a, page: page}}, page: {fields: {title: h1}}}",
    )
    job.edit(page="page")
    assert job.columns == {"title": ["Other"]}
    assert (
        "Other" in project.cli("extract", studio.folder / job.name, other.url, "--page=page").stdout
    )
    assert site.last("/").headers["Cookie"] == "a=b"
    assert [request.headers["Cookie"] for request in other.requests] == [None, None]


def test_downloaded_files_need_their_signature_and_cannot_run(studio, serve):
    script = "<script>alert(1)</script>"
    files = {"/a.svg": Reply(f"<svg>{script}</svg>", type="image/svg+xml"), "/b.html": script}
    site = serve({"/": '<a href="/a.svg">a</a><a href="/b.html">b</a>', **files})
    job = studio.open(
        "job.yaml",
        f"start: {site.url}/\npages: {{p: {{fields: "
        "{file: {css: a, attr: href, many: true, download: true}}}}",
    )
    job.run()
    links = job.call("records", {})["files"].values()
    replies = [studio.send(link, Authorization="") for link in links]
    kinds = [reply.headers["Content-Type"] for reply in replies]
    assert kinds == ["image/svg+xml", "application/octet-stream"]
    for link, reply in zip(links, replies, strict=True):
        assert script.encode() in reply.body
        assert reply.headers["Content-Security-Policy"].startswith("sandbox;")
        assert reply.headers["Content-Disposition"].startswith("attachment")
        assert studio.send(f"{link.rpartition('/')[0]}/..%2Fcrawl.sqlite").status == 403
    ticket = job.call("export", {"format": "csv", "table": "p"})["url"]
    assert [studio.send(ticket).status for _ in range(2)] == [200, 404]


@pytest.mark.parametrize("option", ["-d @", "--data-binary @", "-H @", "-b ", "-F a=@", "-K "])
def test_a_pasted_command_reads_no_file(studio, site, tmp_path, option):
    (file := tmp_path / "private.txt").write_text("X-Private: leaked")
    with suppress(Refused):
        studio.create(f"curl {site.url} {option}{file}")
    assert not [sent for sent in site.log if "leaked" in f"{sent.headers}{sent.body}"]
