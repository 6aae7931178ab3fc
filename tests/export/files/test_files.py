import csv
import json

import pytest

from rulecrawl import Crawler, Row, UsageError
from tests.support.site import page


@pytest.fixture
def crawled(serve):
    def with_rows(*rows):
        crawler = Crawler(serve({"/": page("home")}).url, fetch={"delay": 0})
        crawler.page("page")(lambda page: rows)
        crawler.run()
        return crawler

    return with_rows


def read_csv(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def test_csv_opens_in_a_spreadsheet_with_text_as_text(crawled, tmp_path):
    values = ["北京", "=1+1", " @SUM(A1)", "-2+3", "-5", -5, 'a,"b"\nc', True, None, [1, "北"]]
    crawled(*({"=v": value, "n": 0} for value in values)).export(tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    assert [row[0] for row in read_csv(tmp_path / "out.csv")] == [
        *("'=v", "北京", "'=1+1", "' @SUM(A1)", "'-2+3", "-5", "-5", 'a,"b"\nc', "true", ""),
        '[1,"北"]',
    ]


def test_json_is_untouched_and_every_record_has_every_column(crawled, tmp_path):
    crawler = crawled({"a": "=1+1\x01"}, {"b": 123456789012345678901})
    expected = [{"a": "=1+1\x01", "b": None}, {"a": None, "b": 123456789012345678901}]
    for name in ("out.json", "out.jsonl"):
        crawler.export(tmp_path / name)
    assert json.loads((tmp_path / "out.json").read_text()) == expected
    assert list(map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())) == expected


def test_each_table_gets_a_file_with_a_safe_name(crawled, tmp_path):
    crawler = crawled({"a": 1}, Row("../书", {"b": 2}))
    crawler.export(tmp_path / "all/out.csv")
    assert {path.name for path in (tmp_path / "all").iterdir()} == {
        "out.page.csv",
        "out.%2E%2E%2F书.csv",
    }
    crawler.export(tmp_path / "one.csv", table="page")
    assert read_csv(tmp_path / "one.csv") == [["a"], ["1"]]
    with pytest.raises(UsageError, match='Did you mean "page"'):
        crawler.export(tmp_path / "one.csv", table="pages")


def test_a_bad_target_is_refused_before_the_crawl(serve, project):
    site = serve({})
    project.write(site.url)
    assert project.cli("run", "job.yaml", "-o", "out.cvs").returncode == 2
    assert project.cli("run", "job.yaml", "-o", "out.csv", "--table", "nope").returncode == 2
    assert site.log == []


@pytest.mark.parametrize(("tables", "name"), [("a", "out.csv"), ("ab", "out.a.csv")])
def test_a_crawl_that_got_nothing_leaves_an_earlier_export_alone(serve, project, tables, name):
    project.write(serve({}).url, {table: {"fields": {"title": "h1"}} for table in tables})
    (project.folder / name).write_text("precious")
    done = project.cli("run", "job.yaml", "-o", "out.csv")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "out.csv was left as it was.")
    assert (project.folder / name).read_text() == "precious"


def test_rows_with_one_key_merge_whatever_their_order(serve, crawl):
    listing = {"items": [{"id": 7, "name": "short", "rank": 1}, {"id": None, "name": "keyless"}]}
    site = serve({"/": listing, "/7": "<h1>long</h1><p>7</p>"})
    pages = {
        "a_list": {
            "each": {"json": "items"},
            "table": "t",
            "key": "id",
            "fields": {"id": "id", "name": "name", "rank": "rank"},
            "follow": {"url": "/{id}", "page": "b_detail"},
        },
        "b_detail": {"table": "t", "fields": {"id": {"css": "p", "type": "int"}, "name": "h1"}},
    }
    result = crawl(site.url, pages)
    assert result.rows == [
        {"id": 7, "name": "long", "rank": 1},
        {"id": None, "name": "keyless", "rank": None},
    ]
    assert result.problems["null_key", "t"] == 1
