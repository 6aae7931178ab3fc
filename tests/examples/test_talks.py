"""The Talks example: whole, repeated, and killed at its most delicate moments."""

import json
import threading
from collections import Counter
from datetime import datetime, timedelta, timezone
from pathlib import Path

import pytest

from examples.server import Reply
from examples.talks.catalogue import Catalogue
from examples.talks.website import Talks, picture
from tests.support.project import wait_until

RUN = "talks.yaml", "-o", "out.jsonl"
SMALL = 200


def table(site, name, *files):
    """Records by id, with the content of each file in place of its path."""
    rows = site.lines(f"out.{name}.jsonl")
    for row in rows:
        row.update({field: Path(row[field]).read_bytes() for field in files if row[field]})
    assert len({row["id"] for row in rows}) == len(rows)
    return {row["id"]: row for row in rows}


def check(site, catalogue):
    posts = {talk: post for post, talk in catalogue.about.items()}
    shanghai = timezone(timedelta(hours=8))
    assert table(site, "talks", "cover") == {
        talk["id"]: talk
        | {
            "starts_at": datetime.fromtimestamp(talk["starts_at"], shanghai).isoformat(),
            "speaker_name": catalogue.speakers[talk["speaker"]],
            "post_url": (post := posts.get(talk["id"])) and f"{site.url}/blog/{post}",
            "cover": post and picture(f"p{post}.svg"),
        }
        for talk in catalogue.talks
    }
    assert table(site, "speakers", "avatar") == {
        key: {
            "id": key,
            "name": catalogue.speakers[key],
            "avatar": picture(f"{key}.svg"),
            "talk_count": count,
        }
        for key, count in Counter(talk["speaker"] for talk in catalogue.talks).items()
    }
    assert table(site, "topics", "picture") == {
        key: {"id": key, "name": name, "picture": picture(f"t{key}_large.svg")}
        for key, name in catalogue.topics.items()
    }
    assert table(site, "posts").keys() == {post["id"] for post in catalogue.posts}


def answers(site, *arguments):
    result = site.cli(arguments[0], "talks.yaml", *arguments[1:], "--json")
    assert result.returncode == 0, result.stderr
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_the_whole_site_and_its_search(example):
    catalogue = Catalogue()
    site = example("talks", Talks(catalogue))
    site.run(*RUN)
    check(site, catalogue)
    assert (len(catalogue.talks), len(catalogue.topics)) == (2000, 650)
    paths = site.paths
    repeated = {path for path, count in Counter(paths).items() if count > 1}
    assert repeated == {"/api/talks/upcoming", "/api/talks/ended", "/blog/api/posts"}
    phase_two = paths[paths.index("/blog/api/posts") :]
    assert all(path.startswith(("/blog/", "/img/p")) for path in phase_two)

    hits = answers(site, "search", 'subject:"爬虫入门"', "--table", "talks", "--limit", "100")
    wanted = {talk["id"] for talk in catalogue.talks if "爬虫入门" in talk["subject"]}
    assert {hit["record"]["id"] for hit in hits} == wanted != set()
    [hit] = answers(site, "search", '"讲者12号"', "--table", "speakers")
    assert hit["record"]["id"] == "s12"
    hits = answers(site, "search", '"茶道前沿误区"', "--limit", "100")
    assert {"topics", "talks"} <= {hit["table"] for hit in hits}
    suggestions = answers(site, "suggest", "分布式")
    assert len(suggestions) == 10
    assert all(one["text"] in catalogue.topics.values() for one in suggestions)
    assert "讲者123号" in [one["text"] for one in answers(site, "suggest", "讲者123")]


def test_a_later_pass_counts_only_new_talks(example):
    catalogue = Catalogue(SMALL)
    site = example("talks", Talks(catalogue))
    site.run(*RUN)
    catalogue.talks[0]["outline"] = "改期举行。"
    new = catalogue.talks[1] | {"id": SMALL + 1, "subject": "加场"}
    catalogue.talks.append(new)
    catalogue.feeds["upcoming"].insert(0, new)
    site.run(*RUN)
    check(site, catalogue)
    site.log.clear()
    assert site.cli("replay", *RUN, "--var", f"site={site.url}").returncode == 0
    check(site, catalogue)
    assert not site.log


def kill_when(site, condition, release):
    with site.start(*site.run_command(*RUN)) as process:
        try:
            wait_until(condition, 60)
        finally:
            process.kill()
            release.set()


def committed(site, name):
    result = site.cli("status", "talks.yaml", "--json")
    return json.loads(result.stdout or "{}").get("tables", {}).get(name, 0)


@pytest.mark.parametrize(
    ("path", "offset", "name"),
    [
        pytest.param("/api/talks/ended", "60", "talks", id="in pagination"),
        pytest.param("/blog/api/posts", "0", "topics", id="at the phase change"),
        pytest.param("/blog/api/posts", "20", "posts", id="with pages fetched ahead"),
    ],
)
def test_killed(example, path, offset, name):
    catalogue = Catalogue(SMALL)
    talks, reached, release = Talks(catalogue), threading.Event(), threading.Event()

    def website(request):
        if (request.path, request.query.get("offset")) == (path, offset):
            reached.set()
            release.wait()
        return talks(request)

    site = example("talks", website)
    kill_when(site, lambda: reached.is_set() and committed(site, name), release)
    site.log.clear()
    site.run(*RUN)
    check(site, catalogue)
    if path.startswith("/blog/"):
        assert not any(asked.startswith("/api/") for asked in site.paths)
    else:
        assert site.paths.count("/api/talks/upcoming") < 6


def test_killed_in_a_download(example):
    catalogue = Catalogue(SMALL)
    talks, release, whole, half = Talks(catalogue), threading.Event(), picture("s3.svg"), 30

    def pieces():
        yield whole[:half]
        release.wait()

    def website(request):
        if request.path != "/img/s3.svg":
            return talks(request)
        if request.headers["Range"] == f"bytes={half}-":
            part = f"bytes {half}-{len(whole) - 1}/{len(whole)}"
            return Reply(whole[half:], "image/svg+xml", 206, {"Content-Range": part, "ETag": '"1"'})
        headers = {"Content-Length": str(len(whole)), "ETag": '"1"'}
        return None if release.is_set() else Reply(pieces(), "image/svg+xml", 200, headers)

    def has_half():
        try:
            return any(p.stat().st_size == half for p in site.folder.glob("*.crawl/files/*/*"))
        except FileNotFoundError:
            return False

    site = example("talks", website)
    kill_when(site, has_half, release)
    site.run(*RUN)
    check(site, catalogue)
