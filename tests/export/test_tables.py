"""Parquet, data frames and workbooks, each read back by another library than wrote it."""

import csv
import json
from datetime import UTC, date, datetime
from random import Random

import openpyxl
import polars
import pytest
from python_calamine import load_workbook

from rulecrawl import UsageError
from rulecrawl.export import frames
from rulecrawl.export.targets import Target
from rulecrawl.store.store import Store

MIDNIGHT = datetime(2027, 1, 2, tzinfo=UTC)
# The values of a column, its declared type, and what a typed reader should find.
COLUMNS = {
    "ints": ([2**62 + 1, None], None, [2**62 + 1, None]),
    "floats": ([1, 0.5], None, [1.0, 0.5]),
    "huge": ([1, 2**64], None, ["1", str(2**64)]),
    "inexact": ([2**53 + 1, 0.5], None, ["9007199254740993", "0.5"]),
    "zip": (["00123", 7], None, ["00123", "7"]),
    "flags": ([True, None], None, [True, None]),
    "flag_or_one": ([True, 1], None, ["true", "1"]),
    "tags": ([None, ["北", "a\0"]], None, [None, ["北", "a\0"]]),
    "mixed_tags": ([[1], ["1"]], None, ["[1]", '["1"]']),
    "nested": ([{"a": 1}, [{"b": 2}]], None, ['{"a":1}', '[{"b":2}]']),
    "price": (["3", "4"], "number", [3.0, 4.0]),
    "day": (["2027年1月2日", None], "date", [date(2027, 1, 2), None]),
    "at": (["2027-01-02T08:00:00+08:00", None], "datetime", [MIDNIGHT, None]),
    "some_zones": (
        ["2027-01-02T08:00:00+08:00", "2027-01-02T08:00:00"],
        "datetime",
        ["2027-01-02T08:00:00+08:00", "2027-01-02T08:00:00"],
    ),
    "looks_like_a_day": (["2027-01-02", None], None, ["2027-01-02", None]),
}


@pytest.fixture
def typed(shop, monkeypatch):
    monkeypatch.setattr("rulecrawl.export.selection.CHUNK_BYTES", 1)
    monkeypatch.setattr("rulecrawl.export.files.parquet.ROW_GROUP_BYTES", 1)
    items = [{name: column[0][at] for name, column in COLUMNS.items()} for at in (0, 1)]
    return shop.crawl(items, None, {name: c[1] for name, c in COLUMNS.items() if c[1]})


def test_parquet_and_frames_have_the_narrowest_exact_types(typed, tmp_path):
    typed.export(tmp_path / "out.parquet")
    frame = polars.read_parquet(tmp_path / "out.parquet")
    assert frame.to_dict(as_series=False) == {name: c[2] for name, c in COLUMNS.items()}
    assert [frame.schema[name] for name in ("ints", "price")] == [polars.Int64, polars.Float64]
    with Store.read(typed.folder) as store:
        assert frames.to_polars(store).equals(frame)
        assert int(frames.to_pandas(store, "items")["ints"][0]) == 2**62 + 1


def test_a_missing_extra_is_named(monkeypatch, tmp_path):
    monkeypatch.setattr("rulecrawl.export.exporter.find_spec", lambda name: None)
    with pytest.raises(UsageError, match=r"\[parquet\]"):
        Target(tmp_path / "out.parquet")
    with pytest.raises(UsageError, match=r"\[postgresql\]"):
        Target("postgresql://127.0.0.1/none")


def test_a_workbook_keeps_text_as_text(shop, tmp_path):
    texts = ["北京", "00123", "=1+1", "a\x01b", "http://a/", "<r><t>x</t></r>", "_x0041_", " a "]
    values = [*texts, 123456789012345678, -5, 0.5, True, ["a"]]
    items = [{"v": value, "day": "2027-01-02"} for value in values]
    shop.crawl(items, None, {"day": "date"}).export(tmp_path / "out.xlsx")
    book = load_workbook(tmp_path / "out.xlsx")
    rows = book.get_sheet_by_name("items", load_merged_cells=False).to_python()
    assert [row[0] for row in rows] == ["v", *texts, "123456789012345678", -5, 0.5, True, '["a"]']
    assert rows[1][1] == date(2027, 1, 2)
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx")["items"]
    assert (sheet.freeze_panes, sheet["A4"].data_type) == ("A2", "s")


def test_nothing_is_cut_at_excels_limits(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("rulecrawl.export.files.xlsx.MOST_ROWS", 3)
    long = "😀" * 20_000 + "长" * 30_000
    items = [{"text": long, "id": 1}, {"text": "b", "id": 2}, {"text": "c", "id": 3}]
    target = shop.crawl(items, table="a/b" * 12).export(tmp_path / "out.xlsx")
    first, second = (list(s.values) for s in openpyxl.load_workbook(tmp_path / "out.xlsx"))
    assert first[0] == second[0] == ("text", "text_2", "text_3", "id")
    assert "".join(first[1][:3]) == long
    assert max(len(piece.encode("utf-16-le")) for piece in first[1][:3]) <= 2 * 32_767
    assert [row[3] for row in first[1:] + second[1:]] == [1, 2, 3]
    assert len(target.notes) == 2


def test_csv_reads_back_whatever_the_text(shop, tmp_path, monkeypatch):
    monkeypatch.setattr("rulecrawl.export.selection.CHUNK_BYTES", 200)
    random = Random(3)

    def value():
        text = "x" + "".join(random.choices('a,"\n\r 北\\;', k=random.randrange(4))) + "y"
        return random.choice([text, "null", None, random.randrange(-9, 9), random.random(), False])

    items = [{"id": at, "a": value(), "b": random.choice([None, 2**70, -1.5])} for at in range(300)]
    shop.crawl(items).export(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8-sig", newline="") as file:
        found = list(csv.reader(file))[1:]
    assert found == [
        [v if isinstance(v, str) else "" if v is None else json.dumps(v) for v in item.values()]
        for item in items
    ]
