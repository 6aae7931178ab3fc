import csv
import io
import random
import struct
import zipfile
from datetime import date, datetime, time, timedelta

import pytest
import xlsxwriter
import xlwt

from rulecrawl.document.tabular import workbook_limits
from rulecrawl.document.tabular.delimited import read_csv
from rulecrawl.document.tabular.grids import cell_value, column_key
from rulecrawl.document.tabular.workbooks import read_workbook
from rulecrawl.model.errors import DocumentError, WrongFormat

ANY = frozenset()
CLEAN = "Name,Unit Price,Qty\nTea,5,1\n茶,6,0\n"
TEXT = [["Name", "Unit Price", "Qty"], ["Tea", "5", "1"], ["茶", "6", "0"]]
GRID = [["Name", "Unit Price", "Qty"], ["Tea", 5.5, 1], ["茶", 6, 0]]


def keys(*names):
    return frozenset(map(column_key, names))


def values(sheet):
    width = len(sheet.columns)
    return [sheet.columns, *([cell_value(row[i]) for i in range(width)] for row in sheet.rows)]


def xlsx(grid, merges=(), **more):
    output = io.BytesIO()
    with xlsxwriter.Workbook(output, {"default_date_format": "yyyy-mm-dd hh:mm"}) as book:
        for name, rows in {"Data": grid, **more}.items():
            sheet = book.add_worksheet(name)
            for merge in merges:
                sheet.merge_range(*merge, "")
            for index, row in enumerate(rows):
                sheet.write_row(index, 0, row)
    return output.getvalue()


def xls(grid, merges=(), **more):
    book, output = xlwt.Workbook(), io.BytesIO()
    for name, rows in {"Data": grid, **more}.items():
        sheet = book.add_sheet(name, cell_overwrite_ok=True)
        for top, left, bottom, right in merges:
            sheet.merge(top, bottom, left, right)
        for index, row in enumerate(rows):
            for column, cell in enumerate(row):
                if cell is not None:
                    sheet.write(index, column, cell)
    book.save(output)
    return output.getvalue()


def ods(grid, merges=(), **more):
    spans = {
        (top, left): f' table:number-rows-spanned="{bottom - top + 1}"'
        f' table:number-columns-spanned="{right - left + 1}"'
        for top, left, bottom, right in merges
    }

    def cell(value, span):
        if value is None:
            return "<table:table-cell/>"
        kind = '"string"' if isinstance(value, str) else f'"float" office:value="{value}"'
        text = f"<text:p>{value}</text:p>"
        return f"<table:table-cell office:value-type={kind}{span}>{text}</table:table-cell>"

    tables = ""
    for name, rows in {"Data": grid, **more}.items():
        tables += f'<table:table table:name="{name}">'
        for r, row in enumerate(rows):
            cells = "".join(cell(value, spans.get((r, c), "")) for c, value in enumerate(row))
            tables += f"<table:table-row>{cells}</table:table-row>"
        # LibreOffice pads every sheet to its full size like this.
        tables += (
            '<table:table-row table:number-rows-repeated="1048000"><table:table-cell '
            'table:number-columns-repeated="16384"/></table:table-row></table:table>'
        )
    content = f"<office:body><office:spreadsheet>{tables}</office:spreadsheet></office:body>"
    return zipped(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": "<manifest:manifest/>",
            "content.xml": f"<office:document-content>{content}</office:document-content>",
        }
    )


def zipped(parts):
    output = io.BytesIO()
    with zipfile.ZipFile(output, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return output.getvalue()


def edited(data, old, new):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    assert any(old.encode() in part for part in parts.values())
    return zipped({name: part.replace(old.encode(), new.encode()) for name, part in parts.items()})


def only(data, wanted=ANY):
    (sheet,) = read_workbook(data, wanted, None)
    return sheet


every_format = pytest.mark.parametrize("save", [xlsx, xls, ods])


def test_column_key():
    assert column_key(" Unit  Price ") == column_key("unit price") == column_key("ＵＮＩＴ　price")
    assert column_key("姓　名") == column_key("姓名")


def test_cell_value():
    cells = ["", " \xa0", " a ", 5.0, 2.5, 1e22, True, None, date(2027, 1, 2), time(3, 4)]
    expected = [None, None, "a", 5, 2.5, 1e22, True, None, "2027-01-02", "03:04:00"]
    assert repr([cell_value(cell) for cell in cells]) == repr(expected)
    spans = [timedelta(hours=26, seconds=10.5), timedelta(minutes=-10), timedelta()]
    assert [cell_value(span) for span in spans] == ["PT26H10.5S", "-PT10M", "PT0S"]


@pytest.mark.parametrize("wanted", [ANY, keys("name"), keys("unit price", "qty", "missing")])
@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        *(CLEAN.replace("\n", end) for end in ("\r", "\r\r\n", "\n\n", "\n,,\n", ",,\n", "\n \n")),
        *(CLEAN.replace(",", mark) for mark in (";", "\t", "|", ", ", " ; ")),
        "sep=^\n" + CLEAN.replace(",", "^"),
        "Price list\n\n" + CLEAN,
        "Name\n" + CLEAN,
        "Price list,,\nExported:,2027-01-02,\n,,\n" + CLEAN,
        "Prices, January\n" + CLEAN.replace(",", ";"),
        "# made by a, b, c\n# in 2027\n" + CLEAN,
        ",," + CLEAN.replace("\n", "\n,,"),
        CLEAN.replace("茶", "\ufeffName,Unit Price,Qty\n茶"),
        'Name," Unit\n Price ",Qty\n"Tea" , "5",1\n茶,6,"0"',
    ],
)
def test_csv_as_people_save_it(text, wanted):
    assert values(read_csv(text, wanted)) == TEXT


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", [[]]),
        ("a,b\n", [["a", "b"]]),
        ("a,b,c\n1\n1,2,3, ,\n", [["a", "b", "c"], ["1", None, None], ["1", "2", "3"]]),
        ('a,b\n"x\ny ""z""",2\n', [["a", "b"], ['x\ny "z"', "2"]]),
        ('a\tb\n"Big" sale\t5" nail\n', [["a", "b"], ['"Big" sale', '5" nail']]),
        ("a;b, c\n1,5;2,5\n", [["a", "b, c"], ["1,5", "2,5"]]),
        ("a,b\nx;y;z,1\n", [["a", "b"], ["x;y;z", "1"]]),
        ("a\na\nb\n", [["a"], ["a"], ["b"]]),
        ("#,a\n#1,x\n", [["#", "a"], ["#1", "x"]]),
        (",a\n0,x\n", [["column 1", "a"], ["0", "x"]]),
        ("a,A,,a 2\n1,2,3,4", [["a", "A 3", "column 3", "a 2"], ["1", "2", "3", "4"]]),
        ("n,Price,\n,Net,Gross\nx,1,2", [["n", "Price Net", "Price Gross"], ["x", "1", "2"]]),
    ],
)
def test_csv_shapes(text, expected):
    assert values(read_csv(text, ANY)) == expected


def test_one_column_keeps_its_commas():
    sheet = read_csv("name\nSmith, John\nDoe, Jane\n", keys("name"))
    assert values(sheet) == [["name"], ["Smith, John"], ["Doe, Jane"]]


def test_wanted_columns_find_a_header_that_shape_cannot():
    assert values(read_csv("Shop,North,Open\n" + CLEAN, keys("qty"))) == TEXT


def test_huge_field():
    assert read_csv(f"a,b\n{'x' * 300_000},1", ANY).rows == [["x" * 300_000, "1"]]


@pytest.mark.parametrize("rest", ["3,y\n", '3,"y"\n4,z\n'])
def test_an_unclosed_quote_is_refused(rest):
    with pytest.raises(DocumentError, match=r"line 3: .*open.* not closed"):
        read_csv('a,b\n1,x\n2,"open\n' + rest, ANY)


@pytest.mark.parametrize("text", ["\n<!DOCTYPE html>", '{"a": 1}', '[{"a": 1}]', "a\0b", "%PDF-1"])
def test_not_csv(text):
    with pytest.raises(WrongFormat):
        read_csv(text, ANY)


def test_padding_is_bounded():
    text = ",".join(f"c{i}" for i in range(10_000)) + "\n1" * 3000
    with pytest.raises(DocumentError, match="20,000,000 cells"):
        read_csv(text, ANY)


def test_csv_round_trip():
    rng = random.Random(1)
    for _ in range(500):
        header = [f"c{i}" for i in range(rng.randint(2, 5))]
        rows = [
            ["x" + "".join(rng.choices('a1,;|\t"\n 茶', k=3)) + "y" for _ in header]
            for _ in range(rng.randint(1, 6))
        ]
        output = io.StringIO()
        csv.writer(output, delimiter=rng.choice(",;|\t")).writerows([header, *rows])
        assert values(read_csv(output.getvalue(), keys(*header))) == [header, *rows]


@every_format
@pytest.mark.parametrize("wanted", [ANY, keys("name", "unit price")])
def test_workbook_as_people_save_it(save, wanted):
    assert values(only(save(GRID), wanted)) == GRID
    messy = [[], ["Prices"], [None, None, "单位：元"], [], *GRID[:2], [], GRID[0], GRID[2]]
    assert values(only(save([[None, *row] for row in messy]), wanted)) == GRID


@every_format
@pytest.mark.parametrize("wanted", [ANY, keys("net"), keys("name", "price gross")])
def test_merged_cells(save, wanted):
    grid = [["Prices"], ["Name", "Price"], [None, "Net", "Gross"], ["Tea", 1, 2], [None, 3, 4]]
    merges = [(0, 0, 0, 2), (1, 0, 2, 0), (1, 1, 1, 2), (3, 0, 4, 0), (5, 0, 5, 2)]
    sheet = only(save([*grid, ["A note"]], merges), wanted)
    assert values(sheet) == [["Name", "Price Net", "Price Gross"], ["Tea", 1, 2], ["Tea", 3, 4]]
    assert [sheet.position(key) for key in ("pricenet", "gross", "price")] == [1, 2, None]


@every_format
def test_choosing_sheets(save):
    data = save(GRID, Empty=[], **{"2027": [["a"], [0]]})
    assert [sheet.name for sheet in read_workbook(data, ANY, None)] == ["Data", "2027"]
    for choice in (3, "2027", 2027):
        assert values(*read_workbook(data, ANY, choice)) == [["a"], [0]]
    assert read_workbook(data, ANY, "data ")[0].name == "Data"
    for choice in (0, 4, "Other"):
        with pytest.raises(DocumentError, match="1 'Data', 2 'Empty', 3 '2027'"):
            read_workbook(data, ANY, choice)


def test_typed_cells():
    data = xlsx([["a", "b", "c"], [datetime(2027, 1, 2, 3, 4), False, "00123"]])
    assert values(only(data))[1] == ["2027-01-02T03:04:00", False, "00123"]


@pytest.mark.parametrize(
    ("old", "new"),
    [('ref="A1:C3"', 'ref="A1"'), ('ref="A1:C3"', 'ref="A1:XFD1048576"'), (' r="B2"', "")],
)
def test_the_stated_size_does_not_matter(old, new):
    assert values(only(edited(xlsx(GRID), old, new))) == GRID


def test_a_far_cell_with_only_a_style_costs_nothing():
    far = '<row r="1048576"><c r="XFD1048576" s="0"/></row></sheetData>'
    assert values(only(edited(xlsx(GRID), "</sheetData>", far))) == GRID


@pytest.mark.parametrize(
    "cell", ['r="XFD1048576"', "r='XFD1048576'", 's="0" r = "xfd1048576"', 'r="Z99999999"']
)
def test_sparse_xlsx_is_refused(cell):
    with pytest.raises(DocumentError, match="20,000,000 cells"):
        only(edited(xlsx(GRID), 'r="B2"', cell))


def test_sparse_xlsx_without_references_is_refused():
    rows = "<row>" + "<c/>" * 9000 + "<c><v>1</v></c></row>" + "<row/>" * 9000
    with pytest.raises(DocumentError, match="20,000,000 cells"):
        only(edited(xlsx(GRID), "</sheetData>", rows + "<row><c><v>1</v></c></row></sheetData>"))


def test_sparse_xls_is_refused():
    data = xls([["a"], ["b"]])
    cell = struct.pack("<4H", 0xFD, 10, 1, 0)
    assert cell in data
    with pytest.raises(DocumentError, match="20,000,000 cells"):
        only(data.replace(cell, struct.pack("<4H", 0xFD, 10, 65535, 65535)))


def test_ods_repeats():
    def repeated(rows, columns):
        start = '<table:table-row><table:table-cell office:value-type="float"'
        counts = f'<table:table-row table:number-rows-repeated="{rows}"><table:table-cell '
        counts += f'table:number-columns-repeated="{columns}" office:value-type="float"'
        return edited(ods([["a", "b"], [7]]), start, counts)

    assert values(only(repeated(2, 2))) == [["a", "b"], [7, 7], [7, 7]]
    with pytest.raises(DocumentError, match="20,000,000 cells"):
        only(repeated(1_000_000, 16_000))
    with pytest.raises(DocumentError, match="unpacks"):
        only(edited(ods(GRID), "Tea", '<text:s text:c="2000000000"/>'))


def test_a_workbook_that_unpacks_huge_is_refused(monkeypatch):
    monkeypatch.setattr(workbook_limits, "MAX_UNPACKED", 1 << 20)
    with pytest.raises(DocumentError, match="unpacks"):
        only(edited(xlsx(GRID), "<sheetData>", "<sheetData>" + " " * (1 << 20)))
    with pytest.raises(DocumentError, match="unpacks"):
        only(xlsx([["x" * 30_000]] * 100))
    assert len(only(xlsx([["a"], ["x" * 30_000], *[["y"]] * 100])).rows) == 101


@pytest.mark.parametrize(
    "data",
    [b"", b"a,b\n1,2", b"<html><table>", b"%PDF-1.7", zipped({"word/document.xml": ""})],
    ids=["empty", "csv", "html", "pdf", "docx"],
)
def test_not_a_workbook(data):
    with pytest.raises(WrongFormat):
        only(data)


def test_password():
    stream = "Workbook".ljust(17, "\0").encode("utf-16-le")
    locked_xlsx = xls(GRID).replace(stream, "EncryptedPackage\0".encode("utf-16-le"))
    locked_xls = xls(GRID).replace(struct.pack("<2H", 0xE1, 2), struct.pack("<2H", 0x2F, 2))
    locked_ods = edited(ods(GRID), "<manifest:manifest/>", "<manifest:encryption-data/>")
    for data in (locked_xlsx, locked_xls, locked_ods):
        with pytest.raises(DocumentError, match="password-protected"):
            only(data)


@every_format
def test_a_cut_workbook_is_refused(save):
    data = save(GRID)
    for length in range(10, len(data) - 600, 97):
        with pytest.raises(DocumentError):
            only(data[:length])
