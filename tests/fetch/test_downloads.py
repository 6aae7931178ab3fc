import asyncio
import gzip
import random
import threading
from pathlib import Path

import pytest

from rulecrawl import Crawler
from tests.support.project import wait_until
from tests.support.site import Raw, Reply, in_turn, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")

FILES = {"page": {"each": "a", "fields": {"file": {"css": ".", "attr": "href", "download": True}}}}
BIG = random.Random(3).randbytes(600_000)
BINARY = "application/octet-stream"


def links(*hrefs):
    return "".join(f'<a href="{href}"></a>' for href in hrefs)


def paths(result):
    return [Path(row["file"]) for row in result.rows]


def attachment(name, body):
    return Reply(
        body, type=BINARY, headers={"Content-Disposition": f'attachment; filename="{name}"'}
    )


def ranged(body, etag='"v1"'):
    def reply(request):
        if not request.headers["Range"] or request.headers["If-Range"] != etag:
            return Reply(body, type=BINARY, headers={"ETag": etag})
        start = int(request.headers["Range"][6:-1])
        span = f"bytes {start}-{len(body) - 1}/{len(body)}"
        return Reply(body[start:], 206, {"ETag": etag, "Content-Range": span}, BINARY)

    return reply


def first_half(etag=b'ETag: "v1"\r\n'):
    return b"HTTP/1.1 200 OK\r\n%sContent-Length: %d\r\n\r\n%s" % (etag, len(BIG), BIG[:300_000])


def test_files_get_safe_names_and_are_stored_once_per_content(serve, project):
    files = {
        "/p.jpg?w=1.5": Reply(b"one", type=BINARY),
        "/get?id=3": redirect("/doc"),
        "/a/1.jpg": Reply(b"two", type="image/jpeg"),
        "/b/1.jpg": Reply(b"three", type="image/jpeg"),
        f"/{'%E5%8C%97' * 100}.xlsx": Reply(b"four", type=BINARY),
        "/evil.php": attachment("../../evil.txt", b"five"),
        "/twin.png": Reply(b"two", type=BINARY, delay=0.2),
        "/zipped.csv": Reply(
            gzip.compress(b"six"), headers={"Content-Encoding": "gzip"}, type=BINARY
        ),
    }
    site = serve(
        {"/": links(*files, "/a/1.jpg"), "/doc": Reply(b"%PDF-1", type="application/pdf"), **files}
    )
    result = project.crawl(site.url, FILES, files="got", max_pages=1, max_depth=0)
    found = paths(result)
    assert [path.suffix for path in found] == [
        *(".jpg", ".pdf", ".jpg", ".jpg", ".xlsx", ".txt", ".jpg", ".csv", ".jpg")
    ]
    assert [path.read_bytes() for path in found] == [
        *(b"one", b"%PDF-1", b"two", b"three", b"four", b"five", b"two", b"six", b"two")
    ]
    assert {path for path in (project.folder / "got").rglob("*") if path.is_file()} == set(found)
    assert (len(set(found)), result.report.files, site.paths.count("/a/1.jpg")) == (7, 8, 1)


def test_another_host_serves_files_without_joining_the_crawl(serve, crawl, monkeypatch):
    monkeypatch.setattr("rulecrawl.fetch.guard.is_public", lambda _: True)
    cdn = serve(
        {"/robots.txt": "User-agent: *\nDisallow: /no", "*": Reply(b"x", type=BINARY)}, "127.0.0.2"
    )
    site = serve({"/": links(f"{cdn.url}/a.png", f"{cdn.url}/no.png")})
    result = crawl(site.url, {"page": FILES["page"] | {"follow": "."}}, {"headers": {"X-Key": "k"}})
    assert (cdn.paths, result.causes) == (["/a.png"], {"robots": 1, "out_of_scope": 2})
    assert cdn.last("/a.png").headers["X-Key"] is None


def test_the_address_guard_holds_for_files(serve, crawl):
    inside = serve({"*": b"x"}, "127.0.0.2")
    assert crawl(serve({"/": links(inside.url)}).url, FILES).causes == {"private_address": 1}
    assert inside.log == []


@pytest.mark.parametrize(
    ("failure", "cause"),
    [
        (403, "http_error"),
        ("<!DOCTYPE html><title>Please log in</title>", "unexpected"),
        (Reply(bytes(2000), type=BINARY), "too_large"),
    ],
)
def test_a_failed_download_keeps_its_row_and_is_retried(serve, project, failure, cause):
    site = serve({"/": links("/a.pdf"), "/a.pdf": failure})
    result = project.crawl(site.url, FILES, {"max_size": 1000})
    assert (result.rows, result.causes) == ([{"file": f"{site.url}/a.pdf"}], {cause: 1})
    assert result.report.exit_status == 3
    assert not [path for path in (result.crawler.dir / "files").rglob("*") if path.is_file()]
    site.pages["/a.pdf"] = Reply(b"%PDF-1", type=BINARY)
    assert project.cli("retry", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert Path(project.lines()[0]["file"]).read_bytes() == b"%PDF-1"


@pytest.mark.parametrize(
    ("first", "then", "asked", "whole"),
    [
        (first_half(), ranged(BIG), "bytes=300000-", BIG),
        (first_half(), ranged(BIG[::-1], '"v2"'), "bytes=300000-", BIG[::-1]),
        (first_half(b""), ranged(BIG), None, BIG),
    ],
    ids=["same file", "changed meanwhile", "no version"],
)
def test_a_cut_download_resumes_only_the_same_file(serve, crawl, first, then, asked, whole):
    replies = in_turn(lambda _: Raw(first), then)
    site = serve({"/": links("/big"), "/big": lambda request: replies(request)(request)})
    assert paths(crawl(site.url, FILES))[0].read_bytes() == whole
    assert site.last("/big").headers["Range"] == asked


def test_a_kill_during_a_download_loses_nothing(serve, project):
    release = threading.Event()

    def stalling():
        yield first_half()
        release.wait(30)

    site = serve({"/": links("/big"), "/big": lambda _: Raw(stalling())})
    project.write(site.url, FILES)
    files = project.folder / "job.crawl/files"
    with project.start("run", "job.yaml") as run:
        wait_until(lambda: any(path.stat().st_size == 300_000 for path in files.glob(".partial/*")))
        run.kill()
    release.set()
    assert [path.name for path in files.iterdir()] == [".partial"]
    site.pages["/big"] = ranged(BIG)
    assert paths(project.crawl())[0].read_bytes() == BIG
    assert site.last("/big").headers["Range"] == "bytes=300000-"
    assert list(files.glob(".partial/*")) == []


def test_a_download_times_out_on_stalls_and_not_in_all(serve, crawl):
    def trickle(pause):
        yield b"HTTP/1.1 200 OK\r\nContent-Length: 15\r\n\r\n"
        for _ in range(15):
            threading.Event().wait(pause)
            yield b"x"

    pages = {"/slow": lambda _: Raw(trickle(0.1)), "/stuck": lambda _: Raw(trickle(5))}
    result = crawl(serve({"/": links(*pages), **pages}).url, FILES, {"timeout": 1, "retries": 0})
    assert (paths(result)[0].read_bytes(), result.causes) == (b"x" * 15, {"timeout": 1})


def test_a_later_pass_asks_whether_a_file_changed_and_replaces_a_deleted_one(serve, project):
    def reply(request):
        return 304 if request.headers["If-None-Match"] else Reply(b"x", headers={"ETag": '"1"'})

    site = serve({"/": links("/a.txt"), "/a.txt": reply})
    (path,) = paths(project.crawl(site.url, FILES))
    assert paths(project.crawl()) == [path]
    path.unlink()
    assert paths(project.crawl())[0].read_bytes() == b"x"
    assert [r.headers["If-None-Match"] for r in site.log if r.path == "/a.txt"] == [
        None,
        '"1"',
        None,
    ]


def test_fresh_removes_downloads_and_nothing_of_the_users(serve, project):
    site = serve({"/": in_turn(links("/a.txt"), links()), "/a.txt": "x"})
    (path,) = paths(project.crawl(site.url, FILES))
    path.with_name("mine.txt").touch()
    project.cli("run", "job.yaml", "--fresh")
    assert [left.name for left in path.parent.iterdir()] == ["mine.txt"]


def test_an_unwritable_folder_stops_the_run_and_loses_nothing(serve, project):
    project.write(serve({"/": links("/a.txt"), "/a.txt": "x"}).url, FILES, files="got")
    (project.folder / "got").touch()
    run = project.cli("run", "job.yaml")
    assert (run.returncode, "cannot be written" in run.stderr) == (1, True)
    (project.folder / "got").unlink()
    assert paths(project.crawl())[0].read_text() == "x"


def test_handlers_download_too_and_iteration_waits_for_the_files(serve):
    site = serve({"/": links("/a.txt"), "/a.txt": Reply("x", delay=0.3)})
    crawler = Crawler(site.url, fetch={"delay": 0})
    crawler.page("page")(lambda page: {"nested": [{"file": page.download("/a.txt")}]})

    async def consume():
        return [record["nested"][0]["file"] async for record in crawler]

    assert [Path(path).read_text() for path in asyncio.run(consume())] == ["x"]


OTHER = BIG[::-1]
MONDAY, TUESDAY = "Mon, 04 Jan 2021 00:00:00 GMT", "Tue, 05 Jan 2021 00:00:00 GMT"
V1, DATED = {"ETag": '"v1"'}, {"Last-Modified": MONDAY}


def cut(headers):
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    return Raw(first_half(lines.encode()))


def careless(body, headers, total=None):
    """A server that ignores If-Range."""

    def reply(request):
        if not request.headers["Range"]:
            return Reply(body, type=BINARY, headers=headers)
        start = int(request.headers["Range"][6:-1])
        span = f"bytes {start}-{len(body) - 1}/{total or len(body)}"
        status = 206 if start < len(body) else 416
        return Reply(body[start:], status, headers | {"Content-Range": span}, BINARY)

    return reply


def cut_once(headers, then):
    replies = in_turn(lambda _: cut(headers), then)
    return lambda request: replies(request)(request)


@pytest.mark.parametrize(
    ("first", "then", "body"),
    [
        (V1, {"ETag": '"v2"'}, OTHER),
        (V1, {"ETag": 'W/"v1"'}, OTHER),
        (V1, {}, OTHER),
        (V1, V1, OTHER + b"more"),
        (V1, V1, b"\0short"),
        (V1 | DATED, V1 | {"Last-Modified": TUESDAY}, OTHER),
        (V1 | {"Content-Encoding": "gzip"}, V1, OTHER),
        (DATED, {"Last-Modified": TUESDAY}, OTHER),
        (DATED, {}, OTHER),
        (DATED | {"ETag": 'W/"v1"'}, DATED | {"ETag": 'W/"v1"'}, OTHER),
        (DATED | {"Date": MONDAY}, DATED, OTHER),
    ],
    ids=lambda value: str(len(value)) if isinstance(value, bytes) else " ".join(value),
)
def test_another_file_is_fetched_whole_in_the_last_attempt(serve, crawl, first, then, body):
    site = serve({"/": links("/big"), "/big": cut_once(first, careless(body, then))})
    result = crawl(site.url, FILES, {"retries": 1})
    assert (result.causes, paths(result)[0].read_bytes() == body) == ({}, True)


@pytest.mark.parametrize(
    ("first", "then", "total"), [(DATED, DATED, None), (V1 | DATED, V1, None), (V1, V1, "*")]
)
def test_the_same_file_is_resumed(serve, crawl, first, then, total):
    site = serve({"/": links("/big"), "/big": cut_once(first, careless(BIG, then, total))})
    assert paths(crawl(site.url, FILES))[0].read_bytes() == BIG
    assert [r.headers["Range"] for r in site.requests[1:]] == [None, "bytes=300000-"]


def test_a_redirect_to_another_file_is_not_resumed(serve, crawl):
    pages = {"/big": in_turn(cut(V1), redirect("/other")), "/other": careless(OTHER, V1)}
    site = serve({"/": links("/big"), **pages})
    assert paths(crawl(site.url, FILES, {"retries": 1}))[0].read_bytes() == OTHER


@pytest.mark.parametrize("left", ["whole", "torn", "by an earlier release"])
def test_a_part_from_an_earlier_run_is_never_joined_to_another_file(serve, project, left):
    site = serve({"/": links("/big"), "/big": cut(V1)})
    partial = project.crawl(site.url, FILES, {"retries": 0}).crawler.dir / "files/.partial"
    (edition,) = partial.glob("*.edition")
    if left == "torn":
        edition.write_bytes(edition.read_bytes()[:20])
    elif left != "whole":
        edition.rename(edition.with_suffix(".version")).write_text('"v1"')
    site.pages["/big"] = careless(OTHER, {"ETag": '"v2"'} if left == "whole" else V1)
    assert paths(project.crawl())[0].read_bytes() == OTHER
    assert list(partial.iterdir()) == []


PDF, PNG = b"%PDF-1.4 text", b"\x89PNG\r\n\x1a\n\0\0"
OLE, WEBP = b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1\0\0", b"RIFF\0\0\0\0WEBPVP8 "
SVG = b'<?xml version="1.0"?><!-- <html> --><svg xmlns="x"><title>a</title></svg>'
BLOCKED = b"<html><style>p {}</style><p>Access\n denied</p></html>"
LOGIN = b"<!doctype html><form>Sign in<input name=p type=password></form>"
API_ERROR = b'{"error": "slow down"}'


def typed(body, kind=BINARY):
    return Reply(body, type=kind)


@pytest.mark.parametrize(
    ("name", "good", "bad", "said"),
    [
        ("/get", PDF, BLOCKED, 'a web page came in place of the earlier file: "Access denied"'),
        ("/get", PDF, b"", "an empty body came in place of the earlier file"),
        ("/get", PDF, b"Too many requests", '"Too many requests"'),
        ("/get", PNG, API_ERROR, "slow down"),
        ("/get", PNG, b"<Error><Code>AccessDenied</Code></Error>", '"AccessDenied"'),
        ("/a.doc", OLE, b"\xef\xbb\xbf <!-- waf -->\n" + BLOCKED, '"Access denied"'),
        ("/a.xls", OLE, b'<?xml version="1.0"?>\n' + BLOCKED, '"Access denied"'),
        ("/a.xls", b"<html><table>", redirect("/login"), '"Sign in"'),
        ("/a.txt", b"words", BLOCKED.decode().encode("utf-16"), '"Access denied"'),
        ("/a.txt", b"words", redirect("/blocked.html"), '"Access denied"'),
        ("/a.csv", b"a,b", b"\r\n", "an empty body"),
        ("/a.json", b'{"a": 1}', API_ERROR, "slow down"),
        ("/a.svg", SVG, b"Forbidden\x1b[2J", '"Forbidden\ufffd[2J"'),
    ],
)
def test_a_doubtful_answer_leaves_the_earlier_file(serve, project, name, good, bad, said):
    site = serve({"/": links(name), name: typed(good), "/login": LOGIN, "/blocked.html": BLOCKED})
    (path,) = paths(project.crawl(site.url, FILES, {"retries": 0}))
    site.pages[name] = bad
    result = project.crawl()
    assert (paths(result), path.read_bytes(), result.causes) == ([path], good, {"unexpected": 1})
    assert said in result.report.failures[0].detail


def test_a_first_pass_doubts_what_breaks_the_promise_of_a_name_or_type(serve, crawl):
    files = {
        "/a.pdf": b"",
        "/b.pdf": b"<!-- waf -->" + BLOCKED,
        "/c.pdf": redirect("/blocked.html"),
        "/d.zip": typed(API_ERROR, "application/json"),
        "/e.xls": b"",
        "/f.csv": b"<div>Try later</div>",
        "/g": typed(b"", "application/pdf"),
        "/h": typed(BLOCKED, "image/png"),
        "/i": attachment("i.docx", API_ERROR),
        "/j?id=1": redirect("/login"),
    }
    site = serve({"/": links(*files), "/login": LOGIN, "/blocked.html": BLOCKED, **files})
    result = crawl(site.url, FILES, {"retries": 0})
    assert [row["file"] for row in result.rows] == [site.url + name for name in files]
    assert result.causes == {"unexpected": len(files)}


def test_files_that_are_what_they_should_be_raise_no_alarm(serve, project):
    files = {
        "/page": (BLOCKED, b"<div>new</div>"),
        "/login.html": (LOGIN, LOGIN + b"!"),
        "/moved/": (LOGIN + b"1", LOGIN + b"2"),
        "/a.xls": (b"<html><table>1", b"<table><tr>2"),
        "/b.xls": (b"<html><table>3", OLE),
        "/c.xls": (OLE + b"1", b"a,b\n" * 5000),
        "/README.md": (b"# Title", b"<h1>Title</h1>"),
        "/a.svg": (SVG, b"<svg></svg>"),
        "/a.xml": (b'<?xml version="1.0"?><body/>', b"<header></header>"),
        "/a.json": (b"[]", b"[1]"),
        "/b.json": (b'{"rows": [1]}', b'{"rows": [2], "errors": ["one"]}'),
        "/a.txt": (b"", b""),
        "/b.txt": (b"", b"words"),
        "/a.png": (PNG, WEBP),
        "/logo": (PNG, SVG),
    }
    hrefs = [name.rstrip("/") for name in files]
    site = serve({"/": links(*hrefs), "/moved": redirect("/moved/")})
    for night in (0, 1):
        site.pages.update({name: bodies[night] for name, bodies in files.items()})
        result = project.crawl(site.url, FILES)
        assert result.causes == {}
        assert [path.read_bytes() for path in paths(result)] == [b[night] for b in files.values()]
