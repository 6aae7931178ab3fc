"""The flags that choose records and columns, Markdown files, and replacing files."""

import json
import os
import select
import subprocess
import sys
import time
from datetime import datetime

import pytest
import yaml

from rulecrawl import Crawler, RulecrawlError, UsageError
from rulecrawl.export.replacing import replacing
from rulecrawl.export.targets import Target
from rulecrawl.store.store import Store


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def test_changed_counts_from_the_last_write_of_that_target(shop, tmp_path):
    one, two = tmp_path / "one.jsonl", tmp_path / "two.jsonl"
    shop.crawl([{"id": 1, "n": 1}, {"id": 2, "n": 1}]).export(one)
    shop.crawl([{"id": 1, "n": 1}, {"id": 2, "n": 2}])
    # As a running crawl does.
    with Store.own(shop.folder) as store:
        store.add_origin("http://127.0.0.1:1")
        shop.export(one, changed=True)
    assert lines(one) == [{"id": 2, "n": 2}]
    assert [shop.sent(path, changed=True) for path in (one, two, two)] == [0, 2, 0]
    Crawler.from_file(shop.project.job).run(Target(one, changed=True), fresh=True)
    assert len(lines(one)) == 2


def test_history_and_meta(shop):
    shop.crawl([{"id": 1, "_url": "a"}, {"id": 2, "_url": "a"}]).crawl([{"id": 1, "_url": "b"}])

    def rows(*flags):
        output = shop.project.cli("export", "job.yaml", "-o", "-", *flags).stdout
        return [json.loads(line) for line in output.splitlines()]

    old, new = rows("--history")
    assert [(row["_url"], row["_version"]) for row in (old, new)] == [("a", 1), ("b", 2)]
    assert old["_changed_at"] < new["_changed_at"]
    kept, gone = sorted(rows("--meta", "--all"), key=lambda row: row["id"])
    assert (kept["_url"], kept["_url_2"]) == ("b", f"{shop.site.url}/")
    assert (kept["_gone"], gone["_gone"]) == (False, True)
    assert abs(datetime.fromisoformat(kept["_last_seen"]).timestamp() - time.time()) < 600


def test_markdown_files_have_safe_names_and_follow_the_records(shop, tmp_path):
    keys = ["tea", "Tea", "../../up", "con", "长" * 100, "a b", "a-b"]
    items = [{"id": key, "note": "no\n---\n: x", "body": f"# {key}"} for key in keys]
    folder = tmp_path / "notes"
    folder.mkdir()
    (folder / "mine.md").write_text("mine")
    shop.crawl(items).export(folder / "*.md", field="body")
    found = {}
    for path in set(folder.iterdir()) - {folder / "mine.md"}:
        front, _, body = path.read_text("utf-8").removeprefix("---\n").partition("\n---\n\n")
        found[body.removesuffix("\n")] = yaml.safe_load(front)
        assert path.name.partition(".")[0] not in ("con", "")
    assert found == {item["body"]: {"id": item["id"], "note": item["note"]} for item in items}
    assert len({path.name.casefold() for path in folder.iterdir()}) == len(keys) + 1
    shop.crawl(items[:1]).export(folder / "*.md", field="body")
    assert sorted(path.name for path in folder.iterdir()) == ["mine.md", "tea.md"]
    with pytest.raises(UsageError, match='Did you mean "body"'):
        shop.export(folder / "*.md", field="bdy")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("notes/*.md", {}, "--field"),
        ("out.csv", {"field": "a"}, "--field"),
        ("notes/a.md", {"field": "a"}, "in quotes"),
        ("mysql://me:secret@127.0.0.1/a", {}, 'kind of server "mysql"'),
        ("jdbc:postgresql://me:secret@127.0.0.1/a", {}, "kind of server"),
        ("postgresql:/me:secret@127.0.0.1/a", {}, "cannot be read"),
        ("postgresql://127.0.0.1?password=secret@b", {}, "%40"),
        ("opensearch://me:secret@127.0.0.1:port", {}, "not the URL of a search server"),
        (f"{__file__}/out.csv", {}, "not a folder"),
    ],
)
def test_a_target_is_checked_when_it_is_made(name, options, message):
    with pytest.raises(UsageError, match=message) as caught:
        Target(name, **options)
    assert "secret" not in str(caught.value)


@pytest.mark.parametrize("suffix", [".csv", ".json", ".jsonl", ".parquet", ".xlsx", ".sqlite"])
def test_a_crawl_with_no_table_can_be_exported(serve, crawl, tmp_path, suffix):
    crawler = crawl(serve({"/": "<p>"}).url, {"page": {"follow": ["a"]}}).crawler
    crawler.export(tmp_path / f"out{suffix}")
    assert (tmp_path / f"out{suffix}").exists()


HALF_WAY = """
import pathlib, sys
from rulecrawl.export.replacing import replacing
with replacing(pathlib.Path(sys.argv[1])) as file:
    file.write(b"half")
    print(flush=True)
    sys.stdin.read()
"""


def test_the_next_export_clears_up_after_a_killed_one_but_not_a_live_one(tmp_path):
    def write(name):
        with replacing(tmp_path / name) as file:
            file.write(b"whole")
        return len(list(tmp_path.iterdir()))

    write("out.csv")
    command = [sys.executable, "-c", HALF_WAY, tmp_path / "out.csv"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        assert write("other.csv") == 3
        process.kill()
    assert write("other.csv") == 2
    assert (tmp_path / "out.csv").read_bytes() == b"whole"


def test_a_file_is_on_the_disk_before_it_takes_its_name(tmp_path, monkeypatch):
    path, synced = tmp_path / "out.csv", []
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", lambda fd: synced.append((os.fstat(fd), path.read_bytes())))
    with replacing(path) as file:
        file.write(b"whole")
    (file, before), (folder, after) = synced
    assert (file.st_ino, file.st_size, before) == (path.stat().st_ino, 5, b"old")
    assert (folder.st_ino, after) == (tmp_path.stat().st_ino, b"whole")


CHANGES = "export", "job.yaml", "-o", "-", "--changed"


def changes(shop, *flags):
    return [json.loads(line) for line in shop.project.cli(*CHANGES, *flags).stdout.splitlines()]


def test_a_look_takes_no_changes_from_a_pipeline(shop):
    assert len(changes(shop.crawl([{"id": 1}]))) == 1
    shop.items = [{"id": 1}, {"id": 2}]
    for command in ("run", "export"):
        assert shop.project.cli(command, "job.yaml", "-o", "-").stdout.count("\n") == 2
    assert [changes(shop), changes(shop)] == [[{"id": 2}], []]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a terminal")
def test_a_terminal_takes_no_changes_from_a_pipeline(shop):
    project = shop.crawl([{"id": 1}]).project
    screen, terminal = os.openpty()
    subprocess.run(project.command(*CHANGES), cwd=project.folder, stdout=terminal, check=True)
    assert os.read(screen, 100).strip() == b'{"id":1}'
    os.close(screen)
    os.close(terminal)
    assert changes(shop) == [{"id": 1}]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux shows what a pipe holds")
@pytest.mark.parametrize("size", [1, 300_000])
def test_changes_that_the_reader_left_in_the_pipe_come_again(shop, size):
    project = shop.crawl([{"id": 1, "text": "x" * size}]).project
    command = project.command(*CHANGES)
    with subprocess.Popen(command, cwd=project.folder, stdout=subprocess.PIPE) as export:
        select.select([export.stdout], [], [], 30)
        export.stdout.close()
    assert [changes(shop), changes(shop)] == [shop.items, []]


def test_each_table_has_its_own_changes(serve, shop):
    pages = {"a": {"fields": {"x": "h1"}, "follow": [{"css": "a", "page": "b"}]}}
    pages["b"] = {"fields": {"y": "h1"}}
    shop.project.crawl(serve({"/": "<h1>1</h1><a href=/b></a>", "/b": "<h1>2</h1>"}).url, pages)
    assert changes(shop, "--table", "a") == [{"x": "1"}]
    assert changes(shop) == [{"_table": "b", "y": "2"}]


@pytest.mark.skipif(sys.platform == "win32", reason="it needs a named pipe")
def test_a_named_pipe_is_refused_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "out.jsonl")
    with pytest.raises(UsageError, match="is a pipe or a device"):
        Target(pipe, changed=True)
    with pytest.raises(RulecrawlError, match="is a pipe or a device"), replacing(pipe):
        pass
    assert pipe.is_fifo()


def test_choosing_an_exporter_loads_no_library_of_any(tmp_path):
    code = """
import sys
from rulecrawl.export.targets import Target
assert "rulecrawl.export.catalog" not in sys.modules
Target("out.parquet")
assert not {"psycopg", "pyarrow", "tantivy", "xlsxwriter", "yaml"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
