import codecs
import re

import pytest

from rulecrawl.document import charsets
from rulecrawl.document.document import Document
from rulecrawl.document.html import markup
from rulecrawl.model.errors import WrongFormat
from tests.support.site import Reply

TEXT = "朱镕基在北京"
HTML = f"<h1>{TEXT}</h1>"


def meta(label):
    return f"<meta charset={label}>".encode()


@pytest.mark.parametrize(
    ("body", "label", "fetch"),
    [
        pytest.param(codecs.BOM_UTF8 + HTML.encode(), "gbk", {"encoding": "big5"}, id="bom first"),
        pytest.param(HTML.encode("utf-16"), "gbk", {}, id="utf-16 bom"),
        pytest.param(HTML.encode("gbk"), "utf-8", {"encoding": "gbk"}, id="job over header"),
        pytest.param(meta("big5") + HTML.encode("gbk"), "gbk", {}, id="header over meta"),
        pytest.param(meta("gbk") + HTML.encode("gbk"), None, {}, id="meta"),
        pytest.param(HTML.encode("gbk"), "gb2312", {}, id="gb2312 means gbk"),
        pytest.param(meta("gbk") + HTML.encode("gbk"), "utf-88", {}, id="unknown label"),
        pytest.param(b"<p>" + b"a " * 10_000 + HTML.encode("gbk"), None, {}, id="late gbk"),
        pytest.param(HTML.encode(), None, {}, id="undeclared utf-8"),
    ],
)
def test_chinese_is_read_right(serve, crawl, body, label, fetch):
    site = serve({"/": Reply(body, type=f"text/html; charset={label}" if label else "text/html")})
    result = crawl(site.url, fetch=fetch)
    assert result.titles == [TEXT]
    assert not [rule for problem, rule in result.problems if problem == "bad_bytes"]


@pytest.mark.parametrize(
    ("start", "content_type"), [(b"", "text/html; charset=utf-8"), (meta("utf-8"), "text/html")]
)
def test_one_stray_byte_is_one_reported_replacement(serve, crawl, start, content_type):
    site = serve({"/": Reply(start + f"<h1>{TEXT * 3}".encode() + b"\xff!", type=content_type)})
    result = crawl(site.url)
    assert result.titles == [f"{TEXT * 3}\ufffd!"]
    assert result.problems["bad_bytes", "utf-8"] == 1


@pytest.mark.parametrize(
    ("body", "content_type", "expected"),
    [
        (b"<p>a", "text/html", "utf-8"),
        (b'{"a": 1}', "application/json", "utf-8"),
        (meta("latin1") + b"<p>a", "text/html", "windows-1252"),
    ],
)
def test_ascii_that_declares_nothing_counts_as_utf8(body, content_type, expected):
    assert Document(body, content_type).encoding == expected


@pytest.mark.parametrize("encoding", ["utf-16le", "utf-16be"])
def test_utf16_without_a_mark_must_be_named(encoding):
    body = HTML.encode(encoding)
    assert Document(body, f"text/plain; charset={encoding}").text == HTML
    assert Document(body, encoding=encoding).text == HTML
    with pytest.raises(WrongFormat, match="binary"):
        Document(body).html()


def test_html5lib_encoding_suite(suites):
    wrong = []
    count = 0
    for path in sorted((suites / "html5lib-encoding").glob("*.dat")):
        for data, label in re.findall(rb"#data\n(.*?)\n#encoding\n(\S+)", path.read_bytes(), re.S):
            count += 1
            found = markup.parse_html(data).encoding.lower()
            if found != charsets.encoding_named(label.decode()):
                wrong.append((data[:70], label, found))
    assert count > 80
    assert wrong == []


@pytest.mark.parametrize("padding", range(16_350, 16_354))
@pytest.mark.parametrize(("end", "bad"), [(b"", 0), ("北".encode()[:2], 1)])
def test_bad_bytes_are_counted_right_wherever_a_character_lies(padding, end, bad):
    document = Document(meta("utf-8") + b" " * padding + TEXT.encode() + end, "text/html")
    document.html()
    assert document.bad_bytes() == bad
