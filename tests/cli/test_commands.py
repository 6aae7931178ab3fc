import csv
import json
import os
import pty
import subprocess
import sys

import pytest

from rulecrawl.cli import main
from tests.support.project import TITLES
from tests.support.site import Reply, in_turn, page, redirect


def test_run_writes_data_to_stdout_and_messages_to_stderr(serve, project):
    project.write(serve({"/": page("北京", "/gone")}).url)
    run = project.cli("run", "job.yaml", "-o", "-")
    assert (run.returncode, run.stdout) == (0, '{"title":"北京"}\n')
    assert "1 page, 1 row, 0 failed, 1 skipped" in run.stderr
    assert "1 dead" in run.stderr


@pytest.mark.parametrize(
    ("pages", "rules", "status", "words"),
    [
        ({"/": 404}, {}, 1, "No page could be read"),
        (
            {"/": page("a")},
            {"each": "li"},
            1,
            "each matched nothing on 1 page of 1. Try: rulecrawl",
        ),
        ({"/": page("a", "/b"), "/b": 403}, {}, 3, "rulecrawl retry job.yaml"),
        ({"/": "<p>"}, {}, 0, "title matched nothing in 1 of 1 page rows. Try: rulecrawl extract"),
        ({"/": "<p>"}, {"fields": {"a": {"css": "h1", "required": True}}}, 3, "required field a"),
        ({"/": page("x")}, {"fields": {"a": {"css": "h1", "type": "int"}}}, 0, "such as 'x'"),
        ({"/": page("a")}, {"fields": {"a": {"css": "h1", "atr": "x"}}}, 2, 'Did you mean "attr"'),
    ],
)
def test_exit_status_and_advice(serve, project, pages, rules, status, words):
    project.write(serve(pages).url, {"page": {"fields": {"title": "h1"}, "follow": "a", **rules}})
    run = project.cli("run", "job.yaml")
    assert run.returncode == status
    assert words in run.stderr


def test_check_names_the_file_the_place_and_the_spelling(project):
    project.write("http://example.org/")
    assert project.cli("check", "job.yaml").returncode == 0
    project.write("http://example.org/", {"book": {"fields": {"price": {"css": "p", "atr": "x"}}}})
    check = project.cli("check", "job.yaml")
    assert check.returncode == 2
    assert check.stderr == (
        'job.yaml: pages.book.fields.price: unknown key "atr". Did you mean "attr"?\n'
    )
    assert [path.name for path in project.folder.iterdir()] == ["job.yaml"]


def test_status_why_and_retry(serve, project):
    links = "/flaky", "/private", "/old", "/untitled", "http://example.org/"
    pages = {"/": page("home", *links), "/flaky": in_turn(403, page("flaky")), "/untitled": "<p>"}
    pages |= {"/robots.txt": "User-agent: *\nDisallow: /private", "/old": redirect("/new")}
    site = serve(pages | {"/new": page("new")})
    project.write(site.url)
    assert project.cli("status", "job.yaml").returncode == 1
    assert project.cli("run", "job.yaml").returncode == 3

    status = json.loads(project.cli("status", "job.yaml", "--json").stdout)
    assert [status[key] for key in ("done", "failed", "skipped", "queued")] == [3, 1, 2, 0]
    assert "title 67%" in project.cli("status", "job.yaml").stdout
    for url, words in {
        f"{site.url}/#top": "done: status 200, 1 row",
        f"{site.url}/flaky": "failed: http_error",
        f"{site.url}/private": "disallowed by robots.txt",
        f"{site.url}/old": f"redirected to {site.url}/new",
        f"{site.url}/nowhere": "never seen",
        "/nowhere": "give all of it",
        "HTTP://EXAMPLE.ORG": f"linked from {site.url}/",
    }.items():
        assert words in project.cli("why", "job.yaml", url).stdout

    site.log.clear()
    assert project.cli("retry", "job.yaml", "-o", "out.jsonl").returncode == 0
    assert site.paths == ["/flaky"]
    assert [row["title"] for row in project.lines()] == ["home", "flaky", "new", None]


def test_a_pass_speaks_only_for_its_own_vars(serve, project):
    site = serve({"*": lambda request: page(request.json["n"] + 1)})
    project.write({"url": site.url, "json": {"n": "{n}"}}, vars={"n": 1})
    assert project.cli("run", "job.yaml", "--var", "n=5", "-o", "-").stdout == '{"title":"6"}\n'
    refused = project.cli("retry", "job.yaml")
    assert (refused.returncode, "another value for n" in refused.stderr) == (2, True)
    assert project.cli("run", "job.yaml", "-o", "-").stdout == '{"title":"6"}\n{"title":"2"}\n'

    (project.folder / "job.crawl/notes.txt").write_text("mine")
    assert project.cli("run", "job.yaml", "--fresh", "-o", "-").stdout == '{"title":"2"}\n'
    assert (project.folder / "job.crawl/notes.txt").read_text() == "mine"


def test_site_text_is_never_a_terminal_escape(serve, project):
    evil = "\x1b]0;owned\x07\x9b31m"
    rules = {"page": {"fields": {"a": {"css": "h1", "type": "date"}}, "follow": "a"}}
    project.write(serve({"/": page(evil, f"x:{evil}")}).url, rules)
    for shown in (project.cli("run", "job.yaml").stderr, project.cli("status", "job.yaml").stdout):
        assert "owned" in shown
        assert not set(shown) & set("\x1b\x07\x9b")


def test_progress_is_live_on_a_terminal(serve, project):
    project.write(serve({"/": page("home", "/a"), "/a": Reply(page("a"), delay=1.5)}).url)
    ours, theirs = pty.openpty()
    command, env = project.command("run", "job.yaml"), os.environ | {"TERM": "xterm"}
    subprocess.run(command, cwd=project.folder, stderr=theirs, env=env, check=True)
    shown = os.read(ours, 1 << 16).decode(errors="replace")
    os.close(ours)
    os.close(theirs)
    assert "1 queued, 1 host, 1 row, 0 failed" in shown


def test_demo(project):
    assert project.cli("demo").returncode == 0
    with open(project.folder / "rulecrawl-demo.csv", encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert (len(rows), rows[0]["chinese"], rows[0]["price"]) == (96, "龙井", "62.5")


@pytest.mark.parametrize(
    ("arguments", "status", "words"),
    [
        ("", 2, "crawl, or resume a crawl"),
        ("run job.json -o ./job.json", 2, "is the job file"),
        ("export job.json -o job.json", 2, "is the job file"),
        ("run job.json -o ids.csv", 2, "a list that the job starts from"),
        ("run job.json -o a.csv -o a.xlsx", 2, "give one"),
        ("run job.json --changed", 2, "give -o TARGET too"),
        ("run http://127.0.0.1/", 2, "rulecrawl init URL"),
        ("replay job.json", 1, "holds no crawl yet"),
    ],
)
def test_a_first_mistake_is_named_and_changes_nothing(serve, project, arguments, status, words):
    site = serve({})
    start = {"url": f"{site.url}/{{id}}", "for": "ids.csv"}
    given = {"job.json": json.dumps({"start": start, "pages": TITLES}), "ids.csv": "id\n1\n"}
    for name, text in given.items():
        (project.folder / name).write_text(text)
    done = project.cli(*arguments.split())
    assert (done.returncode, site.log) == (status, [])
    assert words in done.stderr
    assert {path.name: path.read_text() for path in project.folder.iterdir()} == given


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
def test_a_full_disk_behind_standard_output_is_named(serve, project):
    project.crawl(serve({"/": page("a")}).url)
    with open("/dev/full", "w") as full:
        command = project.command("export", project.job, "-o", "-")
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr) == (1, "[Errno 28] No space left on device\n")


def test_a_tilde_in_dir_is_the_home_folder(serve, project):
    project.write(serve({"/": page("a")}).url)
    home = {"HOME": str(project.folder / "home")}
    for command in ("run", "status"):
        assert project.cli(command, "job.yaml", "--dir=~/teas", env=home).returncode == 0
    assert (project.folder / "home/teas/crawl.sqlite").exists()


def test_a_worker_without_its_extra_names_it(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "redis", None)
    monkeypatch.delitem(sys.modules, "rulecrawl.cluster.daemon", raising=False)
    assert main(["worker", "redis://127.0.0.1:1"]) == 2
    assert "pip install '.[redis]'" in capsys.readouterr().err
