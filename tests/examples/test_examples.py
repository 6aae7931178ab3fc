"""Each example, through the real command, against what its site is known to hold."""

import csv
import json
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import pytest

from examples.countries import website as countries
from examples.encyclopedia import website as encyclopedia
from examples.news import website as news
from examples.notices import website as notices
from examples.projects import website as projects


def check_countries(site, started):
    with (site.folder / "countries.csv").open(encoding="utf-8-sig") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["name"])
    assert rows == [row | {"phone": str(row["phone"])} for row in countries.COUNTRIES]
    assert sorted(site.paths) == ["/", "/", *(f"/view/{row['name']}" for row in rows)]
    # robots.txt goes first. A busy machine can only make a request later than this.
    assert all(when - started >= number for number, (when, _) in enumerate(site.log, 1))


def test_countries_as_a_job(example):
    site, started = example("countries", countries.answer), time.monotonic()
    site.run("countries.yaml", "-o", "countries.csv")
    check_countries(site, started)


def test_countries_with_a_callback(example):
    site, started = example("countries", countries.answer), time.monotonic()
    subprocess.run([sys.executable, "callback.py", site.url], cwd=site.folder, check=True)
    check_countries(site, started)


BREADTH_FIRST = """Tea Green_tea Black_tea China Longjing Matcha Assam Hangzhou Silk_Road Japan
India West_Lake"""
DEPTH_FIRST = """Tea Green_tea Longjing Hangzhou China Silk_Road India West_Lake Matcha Japan
Black_tea Assam"""
AT_DEPTH = ["Tea", "Green_tea Black_tea China", "Longjing Matcha Assam Hangzhou Silk_Road"]
AT_DEPTH += ["Japan India West_Lake"]


@pytest.mark.parametrize(
    ("job", "order"), [("breadth", BREADTH_FIRST), ("depth", DEPTH_FIRST)], ids=["bfs", "dfs"]
)
def test_encyclopedia(example, job, order):
    site = example("encyclopedia", encyclopedia.answer)
    site.run(f"{job}.yaml", "-o", "out.jsonl")
    assert site.paths == [f"/wiki/{name}" for name in order.split()]
    rows = {row["url"]: row for row in site.lines()}
    assert list(rows) == [site.url + path for path in site.paths]
    depths = {name: depth for depth, names in enumerate(AT_DEPTH) for name in names.split()}
    # Depth first, Hangzhou is read before the short cut through China is known.
    when_read = depths | ({"Hangzhou": 3} if job == "depth" else {})
    assert {row["title"]: row["depth"] for row in rows.values()} == when_read
    assert rows.pop(f"{site.url}/wiki/Tea")["referrer"] is None
    for row in rows.values():
        parent = row["referrer"].rpartition("/")[2]
        assert row["title"] in encyclopedia.LINKS[parent]
        assert depths[parent] == row["depth"] - 1


def test_projects(example):
    site = example("projects", projects.answer)
    site.run("projects.yaml", "-o", "out.jsonl")
    assert site.paths == ["/api/project"] * 500
    kept, withdrawn = (
        sorted(site.lines(f"out.{table}.jsonl"), key=lambda row: row["id"])
        for table in ("projects", "withdrawn")
    )
    assert kept == list(projects.PROJECTS.values())
    assert withdrawn == [{"id": number, "reason": "项目已撤回"} for number in range(40, 501, 40)]


@pytest.mark.parametrize(("word", "count"), [("医疗", 12), ("家具", 6)])
def test_notices(example, word, count):
    site = example("notices", notices.answer)
    site.run("notices.yaml", "-o", "out.jsonl", "--var", f"word={word}")
    found = {number: title for number, title in notices.TITLES.items() if word in title}
    assert len(found) == count
    assert sorted(site.lines("out.notices.jsonl"), key=lambda row: row["date"]) == [
        {"title": title, "date": f"2027-01-{number:02}"} for number, title in found.items()
    ]
    assert sorted(site.lines("out.items.jsonl"), key=lambda row: row["price"]) == [
        {"title": title, "item": item, "quantity": quantity, "price": price}
        for number, title in found.items()
        for item, quantity, price in notices.items_of(number)
    ]
    [chain] = json.loads(site.cli("status", "notices.yaml", "--json").stdout)["chains"]
    assert chain["ending"] == "repeated_page"


def test_news(example, monkeypatch):
    site = example("news", news.answer)
    for day, new in [(0, [1, 2, 3, 4, 5]), (1, [6, 7]), (1, []), (3, [8, 9, 10, 11])]:
        monkeypatch.setattr(news, "today", lambda day=day: day)
        site.log.clear()
        site.run("news.yaml", "-o", "articles/*.md", "--field", "body")
        assert sorted(site.paths) == sorted(["/feed.xml", *(f"/news/{n}" for n in new)])
    texts = [path.read_text("utf-8") for path in (site.folder / "articles").glob("*.md")]
    assert len(texts) == 11
    for number in range(1, 12):
        body = f"## Harvest\n\nGarden {number} picked its **first** leaves."
        assert sum(body in text for text in texts) == 1
    site.cli("export", "news.yaml", "-o", "out.jsonl")
    assert {row["title"] for row in site.lines()} == {f"Report {n}" for n in range(1, 12)}


def test_a_reader_can_start_a_site():
    command = [sys.executable, "-m", "examples", "countries", "--port", "0"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[3]
            assert b"/view/China" in build_opener(ProxyHandler({})).open(url).read()
        finally:
            server.kill()
