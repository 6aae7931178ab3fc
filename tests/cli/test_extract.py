import json
import subprocess

import pytest

from rulecrawl.cli import main
from tests.support.site import Reply

PAGE = """<h1>茶</h1><table id=t><tr><td>7</table>
<ul><li class=item><a href=/1>One</a><b class=price>5</b><li class=item><a href=/2>Two</a></ul>
<p>This sentence is here so that the page has enough text not to look like the empty shell of a
JavaScript application.</p>
<div id=app></div><script>start()</script><meta property=og:title content=Tea>"""
JOB = """
pages:
  list: {each: li, fields: {name: a, url: {css: a, type: url}}}
  tea: {match: /tea/, fields: {title: h1, kind: {header: content-type}, status: {meta: status}}}
"""


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Gives the exit status, the rows and the messages."""
    monkeypatch.chdir(tmp_path)

    def extract(rules, document, *options, name="page"):
        (tmp_path / "rules.yaml").write_text(rules, "utf-8")
        (tmp_path / name).write_text(document, "utf-8")
        status = main(["extract", "rules.yaml", name, *options])
        output = capsys.readouterr()
        return status, list(map(json.loads, output.out.splitlines())), output.err

    return extract


def test_standard_input(project):
    project.job.write_text("title: h1")
    command = project.command("extract", project.job, "-")
    result = subprocess.run(command, input=PAGE.encode(), capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (0, b"")
    assert json.loads(result.stdout) == {"title": "茶"}


def test_a_url_goes_to_the_page_type_that_matches(project, serve):
    site = serve({"/tea/1": Reply(PAGE.encode("gbk"), type="text/html; charset=gbk")})
    project.job.write_text(JOB)
    result = project.cli("extract", project.job, f"{site.url.rstrip('/')}/tea/1")
    expected = {"title": "茶", "kind": "text/html; charset=gbk", "status": 200}
    assert json.loads(result.stdout) == expected
    assert list(project.folder.iterdir()) == [project.job]


def test_a_job_and_its_page_types(run):
    _, rows, _ = run(JOB, PAGE, "--url", "http://shop.test/")
    assert rows[1] == {"name": "Two", "url": "http://shop.test/2"}
    assert run(JOB, PAGE, "--page", "tea")[1][0]["title"] == "茶"
    assert "first page type, list. For another, add --page tea." in run(JOB, "<h1>茶</h1>")[2]
    assert run(JOB, PAGE, "--page", "te") == (
        2,
        [],
        'unknown page type "te". Did you mean "tea"?\n',
    )


def test_a_mistake_names_the_file_the_place_and_the_nearest_spelling(run):
    message = 'rules.yaml: pages.book.fields.price: unknown key "atr". Did you mean "attr"?\n'
    assert run("pages: {book: {fields: {price: {css: b, atr: x}}}}", PAGE) == (2, [], message)


@pytest.mark.parametrize(
    ("rules", "status", "message"),
    [
        ("{a: h1, b: h2}", 0, "b matched nothing. To see why, add --explain."),
        ("{each: h2, fields: {a: .}}", 1, "No rows. To see why, add --explain."),
        ("a: {css: h1, type: int}", 0, "a: 1 value would not convert, such as '茶'"),
        ("{each: li, fields: {a: {css: b, required: true}}}", 3, "1 row left out"),
        ("{expect: h2, fields: {a: h1}}", 1, "not the page that was expected"),
        ("{fetch: {max_size: 100}, pages: {a: {}}}", 1, "page is larger than 100 bytes"),
    ],
)
def test_statuses_and_messages(run, rules, status, message):
    found, _, messages = run(rules, PAGE)
    assert found == status
    assert message in messages


def test_a_missing_file(run, capsys):
    run("a: h1", PAGE)
    assert main(["extract", "rules.yaml", "gone.html"]) == 2
    assert "gone.html cannot be read" in capsys.readouterr().err


def test_explain_gives_counts_and_samples(run):
    _, rows, messages = run("{each: li, fields: {name: a, price: b}}", PAGE, "--explain")
    assert len(rows) == 2
    assert messages.splitlines() == [
        "each: 2 matches: One5",
        "name: 2 matches, a value in 2 of 2 rows: One",
        "price: 1 match, a value in 1 of 2 rows: 5",
    ]


API = '{"data": {"items": [{"id": 1}], "raw": "{\\"a\\": 1}"}}'
FEED = "<rss><channel><item><title>A</title></item></channel></rss>"


@pytest.mark.parametrize(
    ("rules", "document", "hint"),
    [
        ("a: ul li.item em", PAGE, '"ul li.item" matches 2, but "em" finds nothing.'),
        ("a: '#t > tr > td'", PAGE, 'Write "#t > tbody > tr > td".'),
        ("a: {xpath: //table/tr/td}", PAGE, 'Write "//table/tbody/tr/td".'),
        ("a: li .prise", PAGE, 'Did you mean ".price"?'),
        ("a: '#app .card'", PAGE, "JavaScript probably adds this content"),
        ("a: .card", "<div id=root></div><script src=a.js></script>", "JavaScript probably adds"),
        ("a: a::attr(herf)", PAGE, 'Did you mean "href"?'),
        ("a: ul::text", PAGE, "Leave out ::text"),
        ("{each: li, fields: {a: h1}}", PAGE, 'add "within: page"'),
        ("{each: a, fields: {a: a::attr(href)}}", PAGE, "It matches the row itself"),
        ("a: {regex: 'One</a><i>'}", PAGE, '"One</a><" matches 1, but "i>" finds nothing.'),
        ("a: {css: h1, then: {json: a}}", PAGE, "It holds no JSON."),
        ("a: {css: h1, type: int}", PAGE, "It matched, but gave no value"),
        ("a: {jsonld: og:titel}", PAGE, 'Did you mean "og:title"?'),
        ("{each: {table: '#app'}, fields: {a: b}}", PAGE, "no table with rows there"),
        ("{each: item, fields: {a: title}}", FEED, 'Write "//item".'),
        ("a: data.itmes.0", API, 'Did you mean "items"?'),
        ("a: $.data.itmes[*]", API, 'Did you mean "items"?'),
        ("a: data.zzz", API, "The keys there are: items, raw."),
        ("a: data.items.id", API, "That is a list"),
        ("a: data.raw.a", API, "JSON inside a string"),
        ("{a: Name, b: Prise}", "Name,Price\nTea,5", 'Did you mean "Price"?'),
        ("pages: {a: {fields: {a: h1}}}", API, 'it is JSON, not HTML. To read it, set "format: j'),
        ("a: {json: a}", PAGE, "it is HTML, not JSON"),
        ("pages: {a: {fields: {a: h1}}}", FEED, "it is XML, not HTML"),
    ],
)
def test_explain_names_the_cause_of_a_miss(run, rules, document, hint):
    assert hint in run(rules, document, "--explain")[2]


def test_a_sample_cannot_drive_the_terminal(run):
    assert "\x1b" not in run("a: p", "<p>\x1b[2J", "--explain")[2]
