"""Whatever is typed gives rows or one of our own errors."""

import json
import re
from contextlib import suppress
from random import Random

import msgspec
import pytest

from rulecrawl import JobError, extract
from rulecrawl.document.html import markup
from rulecrawl.model.errors import DocumentError, RulecrawlError

ROUNDS = 300
HTML = "<table><tr><th>a<tr><td><a href=/x>1</a><!--c--></table><p id=a>x<b>2</b><br>y"
DATA = {"a": [{"b": 1}, None, [2], "x"], "b": {"a": "1"}}
JOB = """\
vars: {shelf: green}
pages:
  list:
    each: tr
    key: [name]
    fields:
      name: &name {css: a, type: int, replace: [x, y]}
      label: {value: "{name} {shelf}"}
      cells: {each: td, flatten: true, fields: {cell: *name}}
    follow: [{css: a, page: list, carry: [name]}]
"""


def field(document, **rule):
    return document, {"fields": {"a": {"value": 1}, "f": rule}}


def values(text, **options):
    return [text], {"format": "json", "each": ".", "fields": {"f": {"json": ".", **options}}}


# For each language: its pieces, and the document and rules that a text in it stands in.
LANGUAGES = {
    "css": (
        "a td * . # > + ~ , : ::text ::attr( ) [ ] = ' \\ :not( :scope 中 |",
        lambda text: field(HTML, css=text),
    ),
    "xpath": (
        "a td * . .. / // @ ( ) [ ] = ' | text() count( local-name( :: 1 - div , $ a:b",
        lambda text: field(HTML, xpath=text),
    ),
    "path": (
        f"a b . .. $ $[? [ ] * 0 -1 @ ( ) == ' , : ² 1e999 {'9' * 5000}",
        lambda text: field(DATA, json=text),
    ),
    "regex": (
        r"a . * + ? ( ) [ ] { } 1 , \ \1 (?P<n> (?i) | \p{ 99999999999",
        lambda text: field(HTML, regex=text),
    ),
    "template": ("{ } {{ }} ${ $ a b . 0 [ ] ! :", lambda text: field(HTML, value=text)),
    "number": (
        f"1 0 000 , . - − ( ) e 万 亿 k % $ ' ² ½ 十 １ e999 {'9' * 400}",
        lambda text: values(text, type="number"),
    ),
    "date": (
        "2027 1 02 31 0000 24 - / . : T Z 年 月 日 下午 Jan , pm +08:00 -99:99 ² 十 9999-12-31",
        lambda text: values(text, type="datetime", timezone="Asia/Shanghai"),
    ),
    "csv": (
        'a b 1 , , ; \t " \n \n \r # sep= \ufeff \xa0 a,b\n',
        lambda text: (text, {"format": "csv", "fields": {"a": "a", "b": "b"}}),
    ),
}


@pytest.mark.parametrize("language", LANGUAGES)
def test_random_text(language):
    pieces, case = LANGUAGES[language]
    random, read = Random(1), 0
    for _ in range(ROUNDS):
        text = "".join(random.choices([*pieces.split(" "), " "], k=random.randint(1, 7)))
        with suppress(RulecrawlError):
            rows = extract(*case(text))
            assert json.loads(msgspec.json.encode(rows)) == rows, text
            read += 1
    assert read


def test_a_job_file_with_one_word_changed(tmp_path):
    path, random, read = tmp_path / "job.yaml", Random(1), 0
    words = list(re.finditer(r"\w+|\W", JOB))
    others = [*"{}[]:,-&*!|>'\"#\t\n", "<<: ", "null", "1", "true", "[]", "{}", "${X}"]
    for _ in range(ROUNDS):
        old, new = random.choice(words), random.choice([*others, *re.findall(r"\w+", JOB)])
        path.write_text(JOB[: old.start()] + new + JOB[old.end() :])
        with suppress(RulecrawlError):
            read += len(extract(HTML, path))
    assert read


@pytest.mark.parametrize(
    ("document", "rule", "message"),
    [
        (HTML, {"css": "~ :scope"}, "bad css"),
        (HTML, {"regex": "a{999999999}"}, "multiply"),
        (HTML, {"regex": "((a{1000}){1000}){1000}"}, "multiply"),
        (DATA, {"json": "$[?@.a == 1e999]"}, "too large"),
    ],
)
def test_selectors_past_a_limit_are_refused(document, rule, message):
    with pytest.raises(JobError, match=message):
        extract(*field(document, **rule))


def test_a_whole_line_is_no_json():
    with pytest.raises(JobError, match="JSON in a cell"):
        extract(HTML, {"each": {"table": "table"}, "fields": {"f": {"json": "$"}}})


def test_a_regex_that_recurs_without_end_is_stopped():
    with pytest.raises(DocumentError, match=r"recurs without end|ran for over"):
        extract(*field(HTML, regex="(?R)"))


def test_a_position_of_thousands_of_digits_is_no_match():
    assert extract(DATA, {"f": f"a.{'9' * 5000}"}) == [{"f": None}]


def test_a_broken_link_stays_as_written_in_markdown():
    html = "<p><a href='//[x'>bad</a> <a href=' /ok '>good</a>"
    rows = extract(html, {"f": {"css": "p", "as": "markdown"}}, url="http://127.0.0.1/")
    assert rows == [{"f": "[bad](//[x) [good](http://127.0.0.1/ok)"}]


def test_a_field_within_the_page_is_read_once_for_all_rows(monkeypatch):
    read, lines = [], markup.lines
    monkeypatch.setattr(markup, "lines", lambda node: read.append(node) or lines(node))
    rules = {"each": "li", "fields": {"all": {"css": "ul", "within": "page"}}}
    assert extract("<ul><li>a<li>b<li>c", rules) == [{"all": "a b c"}] * 3
    assert len(read) == 1
