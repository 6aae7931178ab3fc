import json

import pytest

from rulecrawl import DocumentError, extract
from tests.document.test_sheets import edited, ods, xls, xlsx

JSON = {"format": "json", "fields": {"a": "a"}}


@pytest.mark.parametrize(
    "body",
    ['{"a": "北京"}'.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "gbk", "utf-16")]
    + [
        form.replace("#", '{"a": "北京"}')
        for form in (")]}'\n#", "cb(#);", "while(1);#", "/**/ cb && cb(#)", "var data = #;")
    ],
)
def test_json_as_sites_send_it(body):
    assert extract(body, JSON) == extract(body, JSON["fields"]) == [{"a": "北京"}]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("123456789012345678901", 123456789012345678901),
        ("[123456789012345678901, NaN]", [123456789012345678901, None]),
        ("-Infinity", None),
        ("1e999", None),
        ('"cut \\ud83d"', "cut \ufffd"),
    ],
)
def test_json_values(text, value):
    assert extract(f'{{"a": {text}}}', JSON) == [{"a": value}]


def test_json_lines():
    assert extract('{"a": 1}\n{"a": 2}\n', {**JSON, "each": "."}) == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ('{"a": 1', "broken JSON"),
        ("cb({a: alert(1)})", "broken JSON"),
        ("Forbidden", "it begins with 'Forbidden'"),
        ("<html>Sign in", "it is HTML, not JSON"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param(f"[{'9' * 5000}]", "thousands of digits", id="long"),
    ],
)
def test_bad_json(body, message):
    with pytest.raises(DocumentError, match=message):
        extract(body, JSON)


@pytest.mark.parametrize("form", ["html", "json", "xml", "csv", "text"])
@pytest.mark.parametrize(
    "body", [b"%PDF-1.7 <p>a", b"\x89PNG\r\n\x1a\n", b"\0\0\0\x18ftypmp42\0\0\0\0<p>a"]
)
def test_a_binary_is_never_read_as_text(body, form):
    with pytest.raises(DocumentError, match="binary"):
        extract(body, {"format": form, "fields": {"a": {"regex": "a"}}})


def test_bytes_that_do_not_decode_are_reported(caplog):
    body = b"<meta charset=utf-8><p>caf\xe9"
    assert extract(body, {"a": "p"}) == [{"a": "caf\ufffd"}]
    assert "1 place would not decode as utf-8" in caplog.text


@pytest.mark.parametrize("form", ["html", "xml"])
def test_deep_markup(form):
    body = "<div>" * 20_000 + "x" + "</div>" * 20_000
    fields = {"a": {"css": "div"}, "b": {"css": "div", "as": "markdown"}}
    assert extract(body, {"format": form, "fields": fields}) == [{"a": "x", "b": "x"}]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text(end):
    rules = {"each": "(?m)^GET.+$", "fields": {"path": r"/\S*", "status": r"(\d+)$"}}
    rows = extract(end.join(["GET /a 200", "PUT /b 201", "GET /c 404", ""]), rules)
    assert rows == [{"path": "/a", "status": "200"}, {"path": "/c", "status": "404"}]


RSS = """
<?xml version="1.0" encoding="gb2312"?>
<rss xmlns:dc="http://purl.org/dc/elements/1.1/" xmlns:media="http://search.yahoo.com/mrss/">
<channel><title>Feed</title><item>
  <title>茶 &amp; tea&nbsp;& <![CDATA[a < b]]></title><link>http://news.test/1</link>
  <dc:creator>Ann</dc:creator><pubDate>Sat, 02 Jan 2027 15:04:05 GMT</pubDate>
  <media:content media:url="a.jpg"/><look><style>bold</style></look>
  <description><![CDATA[<p>One &amp; <b>two</b></p><p>Three</p>]]></description>
</item></channel></rss>""".encode("gbk")


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("title", "茶 & tea & a < b"),
        ("link", "http://news.test/1"),
        ("dc:creator", "Ann"),
        ("dc:*", "Ann"),
        ("*[local-name() = 'creator']", "Ann"),
        ("*[contains(namespace-uri(), 'purl')]", "Ann"),
        ("media:content/@media:url", "a.jpg"),
        ("look", "bold"),
        ("../title", "Feed"),
        ({"css": "pubDate", "type": "date"}, "2027-01-02"),
        ({"xpath": "description", "as": "text"}, "One & two Three"),
        ({"xpath": "description", "as": "markdown"}, "One & **two**\n\nThree"),
        ({"xpath": "description", "as": "html"}, "<p>One &amp; <b>two</b></p><p>Three</p>"),
        ({"xpath": "description", "then": {"css": "b"}}, "two"),
        ({"xpath": "description", "then": "//p[2]"}, "Three"),
    ],
)
def test_rss(field, expected):
    assert extract(RSS, {"each": "//item", "fields": {"x": field}}) == [{"x": expected}]


def test_atom():
    feed = """<feed xmlns="http://www.w3.org/2005/Atom"><entry><link rel="self" href="s"/>
    <link rel="alternate" href="a"/><author><name>Ann</name></author></entry></feed>"""
    fields = {"url": "link[@rel='alternate']/@href", "by": "author/name"}
    assert extract(feed, {"each": "/feed/entry", "fields": fields}) == [{"url": "a", "by": "Ann"}]


def test_declared_entities_are_never_resolved(tmp_path):
    (tmp_path / "private").write_text("private")
    laughs = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    outside = f'<!ENTITY file SYSTEM "{(tmp_path / "private").as_uri()}">'
    body = f'<?xml version="1.0"?><!DOCTYPE a [{outside}<!ENTITY e0 "ha">{laughs}]>'
    assert extract(f"{body}<a>&file; &e12;</a>", {"a": "a"}) == [{"a": "&file; &e12;"}]


def test_xml_without_a_declaration():
    assert extract("<Shop><Tea>Green</Tea></Shop>", {"a": "/Shop/Tea"}) == [{"a": "Green"}]


def test_broken_xml():
    with pytest.raises(DocumentError, match="not well-formed XML"):
        extract("<rss><item></rss>", {"format": "xml", "fields": {"a": "//item"}})


COLUMNS = {"name": "name", "price": {"column": "Unit price", "type": "number"}}
GRID = [["Price list"], [], ["Name", " UNIT  PRICE"], ["茶", 5.5], [], ["Tea", 6]]
TEAS = [{"name": "茶", "price": 5.5}, {"name": "Tea", "price": 6}]


@pytest.mark.parametrize("save", [xlsx, xls, ods])
def test_workbooks(save):
    assert extract(save(GRID), COLUMNS) == TEAS


def test_a_workbook_whose_stated_size_is_a1():
    assert extract(edited(xlsx(GRID), '"A1:B6"', '"A1"'), COLUMNS) == TEAS


def test_sheets(caplog):
    book = xlsx(GRID, More=[["Unit price", "Name"], [7, "Mate"]], Notes=[["By"], ["Ann"]])
    fields = {"sheet": {"meta": "sheet"}, "name": "Name"}
    rows = [tuple(row.values()) for row in extract(book, fields)]
    assert rows == [("Data", "茶"), ("Data", "Tea"), ("More", "Mate")]
    assert "Notes has none of the columns" in caplog.text
    for sheet in ("More", 2):
        rules = {"sheet": sheet, "fields": {"first": {"column": 1}}}
        assert extract(book, rules) == [{"first": 7}]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "gbk", "utf-16"])
@pytest.mark.parametrize("delimiter", ",;\t")
def test_csv(encoding, delimiter):
    # Detection needs a few words to go on.
    rows = [["茶叶价格表"], *GRID[1:]]
    text = "".join(delimiter.join(map(str, row)) + "\r\n" for row in rows)
    assert extract(text.encode(encoding), COLUMNS) == TEAS


@pytest.mark.parametrize(
    ("name", "encoding"), [("Müller", "cp1252"), ("Зелёный чай с мятой", "cp1251")]
)
def test_other_undeclared_encodings_are_not_taken_for_gbk(name, encoding):
    assert extract(f"a,b\n{name},1\n".encode(encoding), {"a": "a"}) == [{"a": name}]


@pytest.mark.parametrize("end", ["", ","])
def test_an_unquoted_delimiter_is_refused(end):
    text = f"Name,Unit price{end}\nTea,5{end}\nMate,1,299{end}\n"
    with pytest.raises(DocumentError, match=r"row 3 has 3 values under 2 headings: \['Mate'"):
        extract(text, COLUMNS)


def test_a_sheet_with_none_of_the_columns():
    with pytest.raises(DocumentError, match="It has: Title, Cost"):
        extract("Title,Cost\nTea,5\n", COLUMNS)


def test_json_and_html_in_cells():
    text = 'a,b\n"{""n"": 5}",<i>x</i>\n'
    fields = {"n": {"column": "a", "then": {"json": "n"}}, "b": {"column": "b", "as": "text"}}
    assert extract(text, fields) == [{"n": 5, "b": "x"}]


def test_html_table():
    page = """<table id=t>
    <tr><th rowspan=2>Tea<th colspan=2>Unit<br>price<tr><th>Net<th>Gross
    <tr class=new><td rowspan=2><a href=/g>Green</a><td>1<td>2<tr class=old><td>3</table>"""
    fields = {
        "tea": "tea",
        "link": {"column": "Tea", "then": "a::attr(href)"},
        "net": {"column": "Unit price Net", "type": "int"},
        "gross": "Gross",
        "age": {"attr": "class"},
    }
    assert extract(page, {"each": {"table": "#t"}, "fields": fields}) == [
        {"tea": "Green", "link": "/g", "net": 1, "gross": "2", "age": "new"},
        {"tea": "Green", "link": "/g", "net": 3, "gross": None, "age": "old"},
    ]


def test_two_tables_keep_their_own_headers():
    page = """<table id=a><tr><th>A<th>B<tr><td>1<td>2</table>
    <table id=b><tr><th>C<th>D<tr><td>A<td>B</table>"""
    fields = {
        "first": {"each": {"table": "#a"}, "fields": {"a": "A", "b": "B"}},
        "second": {"each": {"table": "#b", "within": "page"}, "fields": {"c": "C"}},
    }
    rows = extract(page, {"each": "body", "fields": fields})
    assert rows == [{"first": [{"a": "1", "b": "2"}], "second": [{"c": "A"}]}]


GRAPH = [
    {"@type": "Organization", "name": "Shop"},
    {"@type": ["Product", "Thing"], "name": "Tea", "offers": [{"price": "5"}, {"price": "6"}]},
]
STRUCTURED = f"""<meta property="og:title" content="Tea!"><meta name="twitter:card" content="big">
<script type="application/ld+json">{json.dumps({"@graph": GRAPH})}</script>
<div itemscope itemtype="https://schema.org/Review"><p itemprop=body> Very  good
<p itemprop=author itemscope><span itemprop=name>Ann</span></div>"""


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ({"jsonld": "name"}, "Shop"),
        ({"jsonld": "Product.name"}, "Tea"),
        ({"jsonld": "Product.offers.1.price"}, "6"),
        ({"jsonld": "offers.price", "many": True, "type": "int"}, [5, 6]),
        ({"jsonld": "$..price"}, "5"),
        ({"jsonld": "$.offers[1].price"}, "6"),
        ({"jsonld": "Event.name"}, None),
        ({"jsonld": "Review.body"}, "Very good"),
        ({"jsonld": "Review.author.name"}, "Ann"),
        ({"jsonld": "og:title"}, "Tea!"),
        ({"jsonld": "twitter.card"}, "big"),
        ({"each": {"jsonld": "offers"}, "fields": {"p": "price"}}, [{"p": "5"}, {"p": "6"}]),
    ],
)
def test_structured_data(field, expected):
    assert extract(STRUCTURED, {"x": field}) == [{"x": expected}]


def test_article():
    pytest.importorskip("trafilatura")
    paragraphs = [f"Step {n}: " + "the leaves are picked, dried and rolled. " * 5 for n in range(4)]
    page = f"""<title>Making tea</title><meta name=author content="Ann Lee">
    <meta property=article:published_time content=2021-01-02><nav><a href=/>Home</a></nav>
    <article><h1>Making tea</h1><p>{"<p>".join(paragraphs)}<a href=/more>More</a> here.</article>
    <footer>Copyright</footer>"""
    fields = {part: {"article": part} for part in ("markdown", "title", "author", "date")}
    (row,) = extract(page, {"text": {"article": True}, **fields}, url="http://news.test/a")
    assert all(paragraph.strip() in row["text"] for paragraph in paragraphs)
    assert "Home" not in row["text"]
    assert "Copyright" not in row["text"]
    assert "[More](http://news.test/more)" in row["markdown"]
    assert (row["title"], row["author"], row["date"]) == ("Making tea", "Ann Lee", "2021-01-02")
