import logging

import pytest

from rulecrawl import DocumentError, JobError, UsageError, extract

PAGE = """<!doctype html><title>Teas</title>
<h1 id=top class="big bold">  Green
  <b>t</b>ea </h1>
<address>1 High St<br>York<script>track()</script><style>p {}</style></address>
<p class=price>$<!-- -->5<small>each</small>net</p>
<ul><li>Area<li>Population</ul>
<dl><dt>ISBN<dd>123<dt>Pages<dd>45</dl>
<h3><a href=" /next?a=1&amp;b=2 ">Read on</a></h3><img src=a.png>
<pre>a  b
c</pre><code>&lt;b&gt;</code>
<table><tr><td>7<td>8</table>
<div data-item='{"id": 7, "tags": ["x", "y"]}'></div>
<script>var other = 1;</script>
<script>window.state = {"user": {"name": "Ann", "bio": "<p>Hi <i>you</i></p>"}};</script>
"""
DATA = {
    "items": [{"id": 1, "tags": ["a", "b"]}, {"id": 2, "tags": []}, {"id": None}],
    "a.b": "dotted",
    "zero": 0,
    "off": False,
    "blank": "",
    "html": "<p>One</p><p>Two <a href='/2'>link</a></p>",
    "inner": '{"n": 5}',
}


def value(document, field, **options):
    (row,) = extract(document, {"x": field}, url="http://shop.test/teas/", **options)
    return row["x"]


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("h1", "Green tea"),
        ("h2", None),
        ("address", "1 High St York"),
        ("address script", "track()"),
        ("ul", "Area Population"),
        ("tr", "7 8"),
        ("table > tbody > tr > td", "7"),
        (".price::text", "$5 net"),
        ("h1 ::text", "Green tea"),
        ("a::attr(href)", "/next?a=1&b=2"),
        ({"css": "h1", "attr": "class"}, "big bold"),
        ({"css": "h1", "attr": "title"}, None),
        ({"css": "li", "many": True}, ["Area", "Population"]),
        ({"css": "ul > li + li"}, "Population"),
        ({"css": "h2", "many": True}, []),
        ({"css": "li", "join": ", "}, "Area, Population"),
        ({"css": "h2", "join": ", "}, None),
        ({"css": "h2", "default": 0}, 0),
        ({"css": "address", "as": "lines"}, "1 High St\nYork"),
        ({"css": "pre", "as": "lines"}, "a b\nc"),
        ({"css": "code", "as": "text"}, "<b>"),
        ({"css": "ul", "as": "html"}, "<ul><li>Area</li><li>Population</li></ul>"),
        ({"css": "h3", "as": "markdown"}, "### [Read on](http://shop.test/next?a=1&b=2)"),
        ({"css": "h1", "replace": [r"(\w+) tea", r"\1"]}, "Green"),
        ({"css": "h1", "replace": [["G", "Q"], ["Qr", "Qu"]]}, "Queen tea"),
        ({"xpath": "//dt[.='Pages']/following-sibling::dd"}, "45"),
        ({"xpath": "//img/@src"}, "a.png"),
        ({"xpath": "//address/text()", "many": True}, ["1 High St", "York"]),
        ({"xpath": "count(//li) div 4"}, 0.5),
        ({"xpath": "count(//li) * 2"}, 4),
        ({"xpath": "boolean(//h2)"}, False),
        ({"xpath": "number(//h1)"}, None),
        ({"regex": r"<dd>(\d+)", "many": True}, ["123", "45"]),
        ({"regex": r"High \w+"}, "High St"),
        ({"regex": r"(Leeds)|(York)"}, "York"),
        ({"meta": "url"}, "http://shop.test/teas/"),
        ({"meta": "depth"}, 0),
        ({"value": False}, False),
        ({"value": "{{a}}"}, "{a}"),
        # then
        ({"css": "dt", "then": "+ dd", "many": True}, ["123", "45"]),
        ({"css": "ul", "then": "> li"}, "Area"),
        ({"css": "dd", "then": {"xpath": "preceding-sibling::dt[1]"}}, "ISBN"),
        ({"css": "address", "then": {"regex": r"St (\w+)$"}}, "York"),
        ({"css": "script", "then": {"json": "user.name"}}, "Ann"),
        ({"css": "script", "then": {"json": "user.bio", "then": {"css": "i"}}}, "you"),
        ({"css": "div", "attr": "data-item", "then": {"json": "tags"}}, ["x", "y"]),
        ({"regex": r"state = (.*);", "then": {"json": "$..name"}}, "Ann"),
        ({"css": "h2", "then": {"value": True}, "default": False}, False),
        # Fallbacks
        (["h2", {"xpath": "//h1"}, "li"], "Green tea"),
        ({"css": ["h2", "li", "h1"]}, "Area"),
        (["div", "li"], "Area"),
        (["h2", {"css": "h4", "default": "none"}], "none"),
        # URLs
        ({"css": "img", "attr": "src", "type": "url"}, "http://shop.test/teas/a.png"),
        ({"css": "h3", "type": "url"}, "http://shop.test/next?a=1&b=2"),
        ({"css": "img", "download": True}, "http://shop.test/teas/a.png"),
    ],
)
def test_html(field, expected):
    assert value(PAGE, field) == expected


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("items.0.id", 1),
        ("items[-2].id", 2),
        ("items.9.id", None),
        ("zero.deeper", None),
        ("items.0", {"id": 1, "tags": ["a", "b"]}),
        ("$['a.b']", "dotted"),
        ("$.items[?@.id > 1].id", 2),
        ({"json": "$.items[*].id", "many": True}, [1, 2, None]),
        ({"json": "items.0.tags", "many": True}, ["a", "b"]),
        ({"json": "$.items[*].tags", "join": "|"}, "a|b"),
        ({"json": "items", "then": "id", "many": True}, [1, 2]),
        ({"json": "items", "then": "1.id"}, 2),
        ({"json": "items", "then": "$[-2].id"}, 2),
        ({"json": "inner", "then": "n"}, 5),
        ({"json": "html", "as": "text"}, "One Two link"),
        ({"json": "html", "as": "lines"}, "One\nTwo link"),
        ({"json": "zero", "as": "text"}, 0),
        ({"json": "html", "then": {"xpath": "//a/@href"}, "type": "url"}, "http://shop.test/2"),
        ({"json": "zero", "type": "text"}, "0"),
        ({"json": "zero", "default": 9}, 0),
        (["missing", "off", "zero"], False),
        (["blank", "zero"], 0),
        ({"json": ["$.items[2].id", "zero"]}, 0),
    ],
)
def test_json(field, expected):
    assert repr(value(DATA, field)) == repr(expected)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        *[
            (text, {"type": "number"}, number)
            for text, number in {
                "¥1,299.00": 1299, "1.299,00 €": 1299, "1.2万": 12000, "3.4k": 3400, "-5": -5,
                "１２": 12,
            }.items()
        ],
        ("22 available", {"type": "int"}, 22),
        ("Yes", {"type": "bool"}, True),
        ("2027年1月2日", {"type": "date"}, "2027-01-02"),
        ("2 Jan 2027", {"type": "date"}, "2027-01-02"),
        ("1798902245", {"type": "datetime"}, "2027-01-02T15:04:05+00:00"),
        ("03/04/2027", {"type": "date", "pattern": "%d/%m/%Y"}, "2027-04-03"),
        ("2027-01-02 10:00", {"type": "datetime", "timezone": "+08:00"},
         "2027-01-02T10:00:00+08:00"),
        ("1.299 €", {"type": "number", "replace": [r"\.", ""]}, 1299),
        ("", {"type": "number"}, None),
    ],
)  # fmt: skip
def test_types(text, options, expected, caplog):
    assert value(f"<p>{text}", {"css": "p", **options}) == expected
    assert not caplog.messages


@pytest.mark.parametrize(
    ("text", "kind"),
    [("03/04/2027", "date"), ("2.5", "int"), ("maybe", "bool"), ("http://[bad", "url")],
)
def test_a_value_that_will_not_convert_is_null_and_reported(text, kind, caplog):
    assert value(f"<p>{text}", {"css": "p", "type": kind}) is None
    (record,) = caplog.records
    assert record.levelno == logging.WARNING
    assert record.message.startswith(f"x: 1 value would not convert, such as '{text}'")


def test_base_href():
    field = {"css": "a", "type": "url"}
    assert value("<base href=../new/><a href=x.html>", field) == "http://shop.test/new/x.html"


ROWS = """<div><h1>Shelf</h1>
<article><span>1</span><div><span>a</span></div><b>x</b><a href=/1>one</a></article>
<article><span>2</span><a>two</a></article>
<article><span>3</span><div><span>c</span></div><b>z</b><a></a><a href=/3></a></article></div>"""


@pytest.mark.parametrize(
    ("field", "expected"),
    [
        ("b", ["x", None, "z"]),
        ({"xpath": "//b"}, ["x", None, "z"]),
        ({"xpath": "(//span)[last()]"}, ["a", "2", "c"]),
        ("div span", ["a", None, "c"]),
        ("article > span", ["1", "2", "3"]),
        ("> b, > a", ["x", "two", "z"]),
        ("a::attr(href)", ["/1", None, "/3"]),
        (".", ["1 a xone", "2two", "3 c z"]),
        ({"regex": "<b>(.)"}, ["x", None, "z"]),
        ({"css": "h1", "within": "page"}, ["Shelf"] * 3),
        ({"xpath": "../h1"}, ["Shelf"] * 3),
        (["b", "span"], ["x", "2", "z"]),
        (["b", {"value": "#{n}"}], ["x", "#2", "z"]),
        ({"value": "{n}", "within": "page"}, [1, 2, 3]),
    ],
)
@pytest.mark.parametrize("each", ["article", {"xpath": "//article"}])
def test_a_selector_starts_at_its_row(each, field, expected):
    fields = {"x": field, "n": {"css": "span", "type": "int"}}
    assert [row["x"] for row in extract(ROWS, {"each": each, "fields": fields})] == expected


def test_a_row_without_a_required_field_is_left_out_and_reported(caplog):
    fields = {"n": "span", "b": {"css": "b", "required": True}}
    rows = extract(ROWS, {"each": "article", "fields": fields})
    assert rows == [{"n": "1", "b": "x"}, {"n": "3", "b": "z"}]
    assert caplog.messages == ["1 row left out for lack of the required field b"]


def test_rows_from_json_in_a_script():
    page = '<script>load({"items": [{"id": 1}, {"id": 2}]})</script>'
    rules = {"each": {"css": "script", "then": {"json": "items"}}, "fields": {"id": "id"}}
    assert extract(page, rules) == [{"id": 1}, {"id": 2}]


def test_broken_embedded_json_is_reported(caplog):
    assert value("<script>s = {a: 1}</script>", {"css": "script", "then": {"json": "a"}}) is None
    assert "broken JSON" in caplog.text


@pytest.mark.parametrize(
    "field",
    [
        {"json": "a", "then": {"regex": "(a|aa)+$"}},
        {"json": "$[?search(@, '(a|aa)+[bc]')]"},
    ],
)
def test_a_slow_regex_is_stopped(field, monkeypatch):
    monkeypatch.setattr("rulecrawl.document.patterns.BASE_SECONDS", 0.05)
    with pytest.raises(DocumentError, match="Simplify its repeats"):
        value({"a": "a" * 60 + "!"}, field)


def test_rows_share_one_time_limit(monkeypatch):
    monkeypatch.setattr("rulecrawl.document.patterns.BASE_SECONDS", 0.05)
    rules = {"each": ".", "fields": {"x": {"json": ".", "replace": ["(a|aa)+$", ""]}}}
    with pytest.raises(DocumentError, match="Simplify its repeats"):
        extract(["a" * 20 + "!"] * 1000, rules)


@pytest.mark.parametrize(
    ("field", "message"),
    [
        ({"css": "a", "atr": "x"}, 'fields.x: unknown key "atr". Did you mean "attr"?'),
        ({"css": "a", "type": "nubmer"}, 'x.type: unknown value "nubmer". Did you mean "number"?'),
        ({"css": "a", "many": "yes"}, "x.many: expected true or false, not 'yes'"),
        ("//a", "For XPath, write {xpath: ...}"),
        ("a:contains(b)", "To match text, write {xpath:"),
        ({"xpath": "a["}, 'x.xpath: bad xpath "a["'),
        ({"xpath": "a[contain(., 'b')]"}, 'Did you mean "contains"?'),
        ({"xpath": "/html/a"}, 'add "within: page"'),
        ({"regex": "("}, "x.regex: bad regex '('"),
        ({"json": "a.*"}, 'JSONPath starts with "$"'),
        ({"json": "$.a["}, 'x.json: bad json "$.a["'),
        ({"column": "a"}, "there are no columns here"),
        ({"css": "a", "xpath": "a"}, "are two selectors"),
        ({"type": "int"}, "no selector"),
        ({"article": False}, "expected a selector, not false"),
        ([], "the list of selectors is empty"),
        (None, 'Quote a value that starts with "#"'),
        ({"css": "a", "replace": ["a"]}, "expected [pattern, text]"),
        ({"css": "a", "replace": ["a", r"\2"]}, "bad replacement"),
        ({"css": "a", "pattern": "%Y"}, 'need "type: date"'),
        ({"css": "a", "type": "date", "timezone": "Mars/Base"}, "timezone"),
        ({"value": "{nmae}"}, 'unknown name "nmae". Did you mean "name"?'),
    ],
)
def test_mistakes(field, message):
    with pytest.raises(JobError) as caught:
        extract(ROWS, {"each": "article", "fields": {"name": "a", "x": field}})
    assert message in str(caught.value)


def test_a_path_is_no_document(tmp_path):
    with pytest.raises(UsageError, match="bytes, text or parsed JSON"):
        extract(tmp_path, {"x": "a"})


@pytest.mark.parametrize("side", ["following", "preceding"])
@pytest.mark.parametrize("tag", ["dd", "dt", "*"])
@pytest.mark.parametrize("rest", ["", "/text()", "//b[1]/@id", "/self::dd", "/b | b"])
def test_the_nearest_sibling_is_the_one_that_plain_xpath_finds(side, tag, rest):
    html = "<dl><dt>1</dt> x <!--c--><dd>2<b id=i>3</b><dt>4<b>5</b><dt>6<dd>7<dd>8</dl>"
    fields = {
        name: {"xpath": f"{side}-sibling::{tag}[{first}]{rest}", "many": True}
        for name, first in (("short", "1"), ("plain", "position() = 1"))
    }
    rows = extract(html, {"each": "dt, dd", "fields": fields})
    assert [row["short"] for row in rows] == [row["plain"] for row in rows]
    assert rest or any(row["short"] for row in rows)


@pytest.mark.parametrize("css", ["+ dd, b", "b, + dd", "> b, ~ dd"])
def test_a_sibling_among_alternatives(css):
    rules = {"each": "dt", "fields": {"f": {"css": css, "many": True}}}
    assert extract("<dl><dt><b>1</b><dd>2</dl>", rules) == [{"f": ["1", "2"]}]


def test_changing_a_row_does_not_change_the_rules():
    rules = {"a": {"css": "b", "default": ["x"]}, "b": {"value": ["y"]}}
    for value in extract("<p>", rules)[0].values():
        value.clear()
    assert extract("<p>", rules) == [{"a": ["x"], "b": ["y"]}]


@pytest.mark.parametrize("root", ["a", "table", "meta"])
def test_declared_xml_may_have_a_root_named_as_in_html(root):
    document = f'<?xml version="1.0" encoding="gb2312"?><{root}>医疗</{root}>'.encode("gbk")
    assert extract(document, {"f": f"/{root}"}) == [{"f": "医疗"}]
