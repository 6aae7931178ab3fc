import random

import pytest
import turbohtml

from rulecrawl.document.tabular.grids import column_key
from rulecrawl.document.tabular.tables import read_table
from rulecrawl.model.errors import DocumentError, WrongFormat

HEAD = "<tr><th>Name<th>Price"
BODY = "<tr><td>Tea<td>5<tr><td>茶<td>6"
PLAIN = [["Name", "Price"], ["Tea", "5"], ["茶", "6"]]


def read(html, *wanted):
    table = turbohtml.parse(f"<table>{html}</table>").select_one("table")
    return read_table(table, frozenset(map(column_key, wanted)))


def texts(sheet):
    return [sheet.columns, *([cell and cell.text for cell in row] for row in sheet.rows)]


@pytest.mark.parametrize("wanted", [(), ("name",), ("name", "price", "missing")])
@pytest.mark.parametrize(
    "html",
    [
        HEAD + BODY,
        HEAD.replace("th", "td") + BODY,
        (HEAD + BODY).replace("td", "th"),
        HEAD + BODY.replace("<tr><td>", "<tr><th>"),
        f"<thead>{HEAD.replace('th', 'td')}<tbody>{BODY}",
        f"<thead>{HEAD}<tr><td><input><td><select><option>All</select><tbody>{BODY}",
        f"<thead>{HEAD}<tfoot><tr><td>Total<td>11<tbody>{BODY}",
        f"<thead><tr><th colspan=2>Prices<tbody>{HEAD.replace('th', 'td')}{BODY}",
        f"<tr><th colspan=99>Prices{HEAD}{BODY}",
        f"<tr><td>Prices{HEAD}<tr><th colspan=2>Drinks{BODY}",
        f"<tr><td>Prices<td>{HEAD}{BODY}",
        f"{HEAD}<tr><td>Tea<td>5<tr><td>&nbsp;<td><tr>{HEAD}<tr><td>茶<td>6",
        f"<thead>{HEAD}<tbody><tr><td>Tea<td>5<thead>{HEAD}<tbody><tr><td>茶<td>6",
        f"{HEAD}<tr><td colspan=0 rowspan=x>Tea<td rowspan=-1>5<tr><td>茶<td rowspan=99999999999>6",
        "<tr><th>Name<td>Tea<td>茶<tr><th>Price<td>5<td>6",
    ],
)
def test_tables_as_people_write_them(html, wanted):
    assert texts(read(html, *wanted)) == PLAIN


def test_a_value_across_the_whole_row_is_filled_in():
    assert texts(read(f"{HEAD}{BODY}<tr><td colspan=2>Sold out")) == [*PLAIN, ["Sold out"] * 2]


@pytest.mark.parametrize("tag", ["th", "td"])
@pytest.mark.parametrize("wanted", [(), ("net",), ("name", "price net")])
def test_two_row_header(tag, wanted):
    head = "<tr><th rowspan=2>Name<th colspan=2>Price<tr><th>Net<th>Gross".replace("th", tag)
    sheet = read(head + "<tr><td rowspan=2>Tea<td>1<td>2<tr><td colspan=2>3" + head, *wanted)
    assert texts(sheet) == [
        ["Name", "Price Net", "Price Gross"],
        ["Tea", "1", "2"],
        ["Tea", "3", "3"],
    ]
    assert [sheet.position(key) for key in ("name", "pricenet", "gross")] == [0, 1, 2]


def test_a_last_part_that_is_not_unique_finds_nothing():
    sheet = read("<thead><tr><th colspan=2>A<th colspan=2>B<tr><th>x<th>y<th>x<th>z")
    assert [sheet.position(key) for key in ("x", "bx", "z")] == [None, 2, 3]


def test_cells_are_elements_and_nested_tables_are_not_rows():
    inner = "<table><tr><td><a href=/tea>Tea</a><tr><td>!</table>"
    sheet = read(f"<caption> Menu </caption><tr><th>Name<th>Unit<br>Price<tr><td>{inner}")
    assert sheet.name == "Menu"
    assert texts(sheet) == [["Name", "Unit Price"], ["Tea!", None]]
    assert sheet.rows[0][0].select_one("a").attr("href") == "/tea"


def test_a_rowspan_ends_with_its_group():
    sheet = read(f"<thead>{HEAD}<tbody><tr><td rowspan=0>a<td>1<tr><td>2<tbody><tr><td>b<td>3")
    assert texts(sheet)[1:] == [["a", "1"], ["a", "2"], ["b", "3"]]


def test_blank_corner_and_rows_of_images():
    sheet = read("<tr><td><th>A<tr><td><img src=x><td>")
    assert texts(sheet) == [["column 1", "A"], ["", ""]]


def test_empty_tables():
    assert texts(read("")) == [[]]
    assert texts(read(HEAD + "<tr><td colspan=2>No data")) == [["Name", "Price"]]


def test_not_a_table():
    with pytest.raises(WrongFormat, match="<div>"):
        read_table(turbohtml.parse("<div>").select_one("div"), frozenset())


def test_spans_are_bounded():
    with pytest.raises(DocumentError, match="5,000,000 cells"):
        read("<tr>" + "<td colspan=1000 rowspan=0>x" * 50 + "<tr>" * 6000)


def test_random_tilings_never_shift():
    rng = random.Random(1)
    for _ in range(300):
        width, height = rng.randint(3, 6), rng.randint(1, 6)
        grid = [[None] * width for _ in range(height)]
        html = "<tr>" + "".join(f"<th>c{column}" for column in range(width))
        for top, row in enumerate(grid):
            html += "<tr>"
            for left in range(width):
                if row[left] is None:
                    across = rng.randint(1, 2) if row[left + 1 : left + 2] == [None] else 1
                    down = rng.randint(1, 3)
                    html += f"<td rowspan={down} colspan={across}>{top}.{left}"
                    for covered in grid[top : top + down]:
                        covered[left : left + across] = [f"{top}.{left}"] * across
        assert texts(read(html))[1:] == grid
