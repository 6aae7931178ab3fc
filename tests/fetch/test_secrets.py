"""A secret that a site repeats goes back to it, and is kept nowhere."""

import gzip
import html
import json
import sqlite3
from contextlib import closing
from urllib.parse import quote, quote_plus

import pytest

from rulecrawl import Crawler
from rulecrawl.fetch import archive
from rulecrawl.job import placeholders
from rulecrawl.job.spellings import is_distinctive
from tests.support.site import Reply, page, redirect

KEY = "Zq8xV3mK/p0+L&w7 Tt"
ESCAPED = quote(KEY, safe="")
TRACE = "Zq8xV3mK"
LINKS = {"p": {"fields": {"title": "h1"}, "follow": "a"}}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("KEY", KEY)


def database(project):
    return closing(sqlite3.connect(project.folder / "job.crawl/crawl.sqlite"))


def assert_not_kept(project, trace=TRACE):
    assert project.files_with(trace) == []
    with database(project) as db:
        for (copy,) in db.execute("SELECT copy FROM archive"):
            assert trace.encode() not in archive.zstd().decompress(copy).replace(b"\0", b"")
        assert not any(placeholders.MARK in line for line in db.iterdump())


def in_order(rows):
    return sorted(rows, key=json.dumps)


def assert_replays(project, site, rows, monkeypatch, name="KEY"):
    """In another process, whose placeholders differ, with the variable changed and unset."""
    site.log.clear()
    monkeypatch.delenv(name)
    for env in ({name: "an0ther-k3y-altogether"}, {}):
        run = project.cli("replay", "job.yaml", "-o", "out.jsonl", env=env)
        assert run.returncode == 0, run.stderr
        assert "not in the archive" not in run.stderr
        assert in_order(project.lines()) == in_order(rows)
    assert site.log == []


def test_redirects_and_link_headers(serve, project, monkeypatch):
    def listing(request):
        number = int(request.query.get("page", 1))
        link = f'<?page={number + 1}&key={quote_plus(KEY)}>; rel="next"' if number < 3 else ""
        body = json.dumps({"n": number, "you": request.query["key"]}).replace("/", "\\/")
        return Reply(body, headers={"Link": link, "X-Key": KEY}, type="application/json")

    site = serve({"/api": redirect(f"/api/?key={ESCAPED}", 301), "/api/": listing})
    fields = {"n": "n", "you": "you", "echo": {"header": "x-key"}}
    paginate = {"next": {"header": "link"}}
    rules = {"format": "json", "fields": fields, "key": ["n", "you"], "paginate": paginate}
    rows = project.crawl(site.url + "/api?key=${KEY}", {"p": rules}).rows
    assert rows == [{"n": n, "you": "${KEY}", "echo": "${KEY}"} for n in (1, 2, 3)]
    assert [request.query["key"] for request in site.requests] == [KEY] * 4
    assert_not_kept(project)
    assert_replays(project, site, rows, monkeypatch)


@pytest.mark.parametrize("encoding", ["utf-8", "gbk", "utf-16"])
def test_every_spelling(serve, project, encoding):
    spellings = [
        html.escape(KEY),
        ESCAPED.replace("%2F", "%2f"),
        quote(KEY),
        quote(quote_plus(KEY), safe=""),
        "".join(f"%{byte:02X}" for byte in KEY.encode()),
        "".join(f"&#{ord(char)};" for char in KEY),
        "".join(f"\\u{ord(char):04x}" for char in KEY),
        KEY.replace("/", "&#x2F;").replace("+", "&plus;").replace("&w", "\\u0026w"),
    ]
    body = "".join(f"<p>钥匙{one}。</p>" for one in spellings).encode(encoding)
    site = serve({"/": Reply(body, type=f"text/html; charset={encoding}")})
    rules = {"p": {"each": "p", "fields": {"text": "."}}}
    rows = project.crawl(site.url, rules, {"headers": {"X-Key": "${KEY}"}}).rows
    assert rows == [{"text": "钥匙${KEY}。"}] * len(spellings)
    assert_not_kept(project)


def test_links_go_out_escaped_as_the_site_had_them(serve, project, monkeypatch):
    monkeypatch.setenv("KEY", value := "密钥Zq8xV3mK/1")
    inner = f"/a?key={quote(value, safe='')}"
    hrefs = [f"/nested?to={quote(inner, safe='')}", f"/gbk?key={quote(value, '', 'gbk')}"]
    other = serve({"*": page("other")})
    body = page("home", *hrefs, other.url + inner).encode("gbk")
    site = serve({"/": Reply(body, type="text/html; charset=gbk"), "*": page("leaf")})
    fetch, scope = {"headers": {"X-Key": "${KEY}"}}, {"hosts": ["127.0.0.1"]}
    rows = project.crawl(site.url, LINKS, fetch, scope=scope).rows
    assert (sorted(site.paths), other.paths) == (sorted(["/", *hrefs]), [inner])
    assert other.requests[0].headers["X-Key"] is None
    assert_not_kept(project)
    assert_replays(project, site, rows, monkeypatch)


def test_forms_carries_tags_and_downloads(serve, project, monkeypatch):
    home = (
        f"<h1>{html.escape(KEY)}</h1><a href='/item'></a><img src='/f.bin?key={ESCAPED}'>"
        f"<form method=post action=/post><input name=k value='{html.escape(KEY)}'>"
        f"<input name=back value='/?key={ESCAPED}'><input name=text value='${{KEY}} $$'></form>"
    )
    file = Reply(b"\0\1", headers={"ETag": f'"{ESCAPED}"'}, type="application/octet-stream")
    site = serve({"/": home, "/f.bin": file, "*": page("leaf")})
    item = {"css": "a", "page": "item", "carry": "k", "tag": "item {k}"}
    pages = {
        "home": {
            "fields": {"k": "h1", "file": {"css": "img", "attr": "src", "download": True}},
            "follow": [item, {"form": "form", "page": "end"}],
            "table": "t",
        },
        "item": {
            "fields": {"title": "h1"},
            "follow": {"url": "/last?key={k}", "json": {"k": "{k}"}, "page": "end"},
            "table": "t",
        },
        "end": {"fields": {"title": "h1"}, "table": "t"},
    }
    project.write(site.url + "/?key=${KEY}", pages)
    assert project.cli("run", "job.yaml", "-o", "out.jsonl").returncode == 0
    rows = project.lines()
    assert site.last("/post").form == {"k": KEY, "back": f"/?key={ESCAPED}", "text": "${KEY} $$"}
    assert site.last(f"/last?key={ESCAPED}").json == {"k": KEY}
    assert f"/f.bin?key={ESCAPED}" in site.paths
    assert [row["k"] for row in rows if row.get("k")] == ["${KEY}"] * 2
    assert rows[0]["file"].endswith(".bin")
    assert_not_kept(project)
    assert_replays(project, site, rows, monkeypatch)


def test_a_cursor_in_a_body(serve, project, monkeypatch):
    def api(request):
        number = int(request.json["after"].removeprefix(KEY) or 0)
        return {"n": number, "next": f"{KEY}{number + 1}" if number < 2 else None}

    site = serve({"/": api})
    rules = {"format": "json", "fields": {"n": "n"}, "paginate": {"cursor": "c", "from": "next"}}
    start = {"url": site.url, "json": {"after": "{c}", "price": "$$5"}}
    rows = project.crawl(start, {"p": rules}, {"headers": {"X-Key": "${KEY}"}}).rows
    assert rows == [{"n": 0}, {"n": 1}, {"n": 2}]
    assert {request.json["price"] for request in site.requests} == {"$$5"}
    assert_not_kept(project)
    assert_replays(project, site, rows, monkeypatch)


def test_handlers_and_failures(serve, project):
    site = serve({"/": {"key": KEY}, "/next": {"key": KEY}})
    project.write(site.url + "/?key=${KEY}", {"p": {}})
    crawler = Crawler.from_file(project.job)

    @crawler.page("p")
    def read(page):
        if page.depth:
            page.fail(f"refused {page.json('key')}")
        yield {"echo": [page.json("key")], "own": KEY}
        yield page.follow("/next", headers={"X-Key": page.json("key")})

    report = crawler.run()
    assert list(crawler.records()) == [{"echo": ["${KEY}"], "own": "${KEY}"}]
    assert [cause.detail for cause in report.failures] == ["refused ${KEY}"]
    assert site.last("/next").headers["X-Key"] == KEY
    assert_not_kept(project)


def test_a_login_token(serve, project, monkeypatch):
    token = "Zq8xV3mK-token"
    home = page(token, f"/next?t={token}")
    site = serve({"/login": {"token": token}, "/": home, "/next": page("next")})
    login = {"url": site.url + "/login", "json": {"k": "${KEY}"}, "fields": {"token": "token"}}
    rows = project.crawl(site.url, LINKS, {"headers": {"X-Token": "{token}"}}, login=login).rows
    assert rows == [{"title": "${login__token}"}, {"title": "next"}]
    assert site.paths[-1] == f"/next?t={token}"
    assert_not_kept(project)
    assert_replays(project, site, rows, monkeypatch)


def test_a_compressed_sitemap(serve, project, monkeypatch):
    site = serve({"/a": page("a")})
    listing = f"<urlset><url><loc>{site.url}/a?key={ESCAPED}</loc></url></urlset>"
    site.pages["/map.gz"] = Reply(gzip.compress(listing.encode()), type="application/gzip")
    rows = project.crawl({"sitemap": site.url + "/map.gz?key=${KEY}"}, LINKS).rows
    assert (rows, site.paths[-1]) == ([{"title": "a"}], f"/a?key={ESCAPED}")
    assert_replays(project, site, rows, monkeypatch)


def unchanging(serve, *links):
    def home(request):
        etag = f'"{ESCAPED}"'
        if request.headers["If-None-Match"] == etag:
            return 304
        return Reply(page(html.escape(KEY), *links), headers={"ETag": etag})

    return serve({"/": home, "*": page("leaf")})


@pytest.mark.parametrize("revisit", ["always", "never"])
def test_a_copy_still_leads_to_the_real_links(serve, project, revisit):
    site = unchanging(serve, f"/next?key={ESCAPED}")
    home = {"fields": {"title": "h1"}, "follow": {"css": "a", "page": "leaf"}, "revisit": revisit}
    project.crawl(site.url + "/?key=${KEY}", {"home": home, "leaf": {}})
    site.log.clear()
    assert project.cli("run", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert project.lines() == [{"title": "${KEY}"}]
    assert site.paths[-1] == f"/next?key={ESCAPED}"
    conditions = [request.headers["If-None-Match"] for request in site.requests[:-1]]
    assert conditions == ([f'"{ESCAPED}"'] if revisit == "always" else [])
    assert_not_kept(project)


def test_an_unmasked_archive_replays_and_a_304_masks_it(serve, project, monkeypatch):
    monkeypatch.setenv("CITY", "London")
    links = f"/next?key={ESCAPED}", f"/other?key={quote_plus(KEY)}", "/London_Bridge"
    site = unchanging(serve, *links)
    rows = project.crawl(site.url + "/?key=${KEY}&city=${CITY}", LINKS).rows
    # The copies and their names, as they were before responses were masked.
    home = page(html.escape(KEY), *links), [(b"etag", f'"{ESCAPED}"'.encode())]
    copies = {"/?city=${CITY}&key=${KEY}": home}
    for path in ("/next?key=${KEY}", links[1], "/${CITY}_Bridge"):
        copies[path] = page("leaf"), []
    with database(project) as db, db:
        db.execute("DELETE FROM archive")
        for path, (body, headers) in copies.items():
            copy = archive.Packer().pack(
                archive.Response("", 200, "text/html", headers, body.encode())
            )
            db.execute("INSERT INTO archive VALUES (?, ?)", (f"GET {site.url}{path}", copy))
    site.log.clear()
    assert project.cli("replay", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert (in_order(project.lines()), site.log) == (in_order(rows), [])

    assert in_order(project.crawl().rows) == in_order(rows)
    assert site.requests[0].headers["If-None-Match"]
    assert_replays(project, site, rows, monkeypatch)


@pytest.mark.parametrize("value", ["London", "admin", "1234", "en", "2024-01-31T00:00:00Z"])
def test_an_ordinary_value_is_masked_only_where_the_job_puts_it(serve, project, monkeypatch, value):
    monkeypatch.setenv("KEY", value)
    escaped = quote(value)
    data = {"text": f"{value} calling", "same": value, "n": 1234}
    links = [f"/wiki/{escaped}", f"/list?q={escaped}&p=2", f"/list?q={escaped}5", "near"]
    site = serve({"*": data})
    site.pages[f"/in/{escaped}/"] = data | {"links": links}
    fields = {"text": "text", "same": "same", "n": "n", "url": {"meta": "url"}}
    rules = {"p": {"format": "json", "fields": fields, "follow": {"json": "links"}}}
    rows = project.crawl(site.url + "/in/${KEY}/?q=${KEY}", rules).rows
    masked = "${KEY}" if len(value) > 3 else value
    paths = [links[0], f"/list?q={masked}&p=2", links[2], f"/in/{masked}/near"]
    assert in_order(rows[1:]) == in_order(data | {"url": site.url + path} for path in paths)
    assert sorted(site.paths[1:]) == sorted([*links[:3], f"/in/{escaped}/near"])
    assert_replays(project, site, rows, monkeypatch)


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("PASSWORD", "sunshine", False),
        ("PASSWORD", "hunter2hunter2", True),
        ("PASSWORD", "correct horse battery staple", True),
        ("API_KEY", "12345678901234567890123", False),
        ("SORT_KEY", "last_modified", False),
        ("KEYWORD", "iPhone15", False),
        ("CITY", "Llanfairpwllgwyngyll", False),
        ("USER", "john.smith1984@example.com", False),
        ("ANYTHING", "Zq8xV3mKp0Lw7TtY", True),
    ],
)
def test_which_values_are_masked_everywhere(name, value, expected):
    assert is_distinctive(name, value) is expected


def test_a_binary_body_is_left_whole(serve, project):
    body = b"PK\x03\x04" + KEY.encode()
    site = serve({"/": Reply(body, type="application/zip")})
    project.write(site.url + "/?key=${KEY}", {"p": {}})
    crawler, bodies = Crawler.from_file(project.job), []
    crawler.page("p")(lambda page: bodies.append(page.body))
    crawler.run()
    assert bodies == [body]


def test_site_text_is_no_reference(serve, project):
    forged = placeholders.placeholder("KEY", None, 0).replace(
        placeholders.MARK, "secret" + "0" * 16
    )
    links = ["/a?k=${KEY}", "/b?k=${echo__0_0__KEY}", f"/c?k={forged}"]
    site = serve({"/": page("${KEY}", *links, f"/d?k=${{KEY}}&key={ESCAPED}"), "*": page("leaf")})
    project.crawl(site.url + "/?key=${KEY}", LINKS)
    assert sorted(site.paths[1:]) == [*links, f"/d?k=${{KEY}}&key={ESCAPED}"]


def test_a_placeholder_is_never_sent(serve, project):
    site = serve({"/": f"<form method=post action=/post><input name='{html.escape(KEY)}'></form>"})
    result = project.crawl(site.url + "/?key=${KEY}", {"p": {"follow": {"form": "form"}}})
    assert (result.causes, len(site.paths)) == ({"bad_request": 1}, 1)


def test_nothing_reaches_redis_between_fetch_and_parse(serve, project, fleet, monkeypatch):
    site = unchanging(serve, f"/next?key={ESCAPED}")
    fleet.worker("--role", "fetch", "--env", "KEY")
    monkeypatch.delenv("KEY")
    fleet.worker("--role", "parse")
    monkeypatch.setenv("KEY", KEY)
    project.run_options = {"redis": fleet.url}
    commands = []
    with fleet.client.monitor() as monitor:
        rows = project.crawl(site.url, LINKS, {"headers": {"X-Key": "${KEY}"}}).rows
        fleet.client.echo("no more commands")
        while "no more commands" not in (command := monitor.next_command()["command"]):
            commands.append(command)
    assert rows == [{"title": "${KEY}"}, {"title": "leaf"}]
    assert site.paths == ["/", f"/next?key={ESCAPED}"]
    assert not any(TRACE in command for command in commands)
    assert_not_kept(project)
