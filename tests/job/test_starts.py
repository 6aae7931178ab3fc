import gzip

import pytest
import xlsxwriter

from rulecrawl import JobError
from rulecrawl.document.document import Document
from rulecrawl.job.job import Job
from rulecrawl.rules.links.sitemaps import entries
from tests.support.site import Reply, page

URL = "http://h/{id}"


def urls_of(folder, start, **keys):
    job = Job({"start": start, "pages": {"p": {}}, **keys}, folder / "job.yaml")
    return [mission.url.removeprefix("http://h/") for mission in job.starts[0].missions()]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ("1..3", ["1", "2", "3"]),
        ("3..2", ["3", "2"]),
        ("008..010", ["008", "009", "010"]),
        (["a/b", "北", 7], ["a%2Fb", "%E5%8C%97", "7"]),
    ],
)
def test_for_over_ranges_and_lists(tmp_path, values, expected):
    assert urls_of(tmp_path, {"url": URL, "for": {"id": values}}) == expected


def test_for_over_several_names_and_vars(tmp_path):
    start = {"url": "http://h/{v}/{a}?b={b}", "for": {"a": ["x", "y"], "b": "1..2"}}
    assert urls_of(tmp_path, start, vars={"v": 0}) == ["0/x?b=1", "0/x?b=2", "0/y?b=1", "0/y?b=2"]


@pytest.mark.parametrize(
    "content",
    [
        "id,name\n007,a\n北京,b\n".encode(),
        "\ufeffname;ID \r\n\r\na;007\r\nb; 北京\r\n".encode(),
        "导出的清单\n\nname,id\n朱镕基,007\n医疗保险,北京\n".encode("gbk"),
        "name\tid\na\t007\nb\t北京".encode("utf-16"),
    ],
)
def test_for_over_a_csv_file_as_people_save_it(tmp_path, content):
    (tmp_path / "ids.csv").write_bytes(content)
    assert urls_of(tmp_path, {"url": URL, "for": "ids.csv"}) == ["007", "%E5%8C%97%E4%BA%AC"]


def test_a_long_csv_file_is_read_in_blocks(tmp_path):
    lines = (f'{n},"two\nlines"\n' if n % 7 else f"{n},one\n" for n in range(30_000))
    (tmp_path / "ids.csv").write_text("A title\nid,note\n" + "".join(lines))
    assert urls_of(tmp_path, {"url": URL, "for": "ids.csv"}) == list(map(str, range(30_000)))


@pytest.mark.parametrize("padding", range(3))
def test_the_sample_of_a_long_csv_file_cuts_no_character(tmp_path, padding):
    text = f"id,note\n北京,{'x' * padding}{'茶' * 400_000}\n"
    (tmp_path / "ids.csv").write_bytes(text.encode())
    assert urls_of(tmp_path, {"url": URL, "for": "ids.csv"}) == ["%E5%8C%97%E4%BA%AC"]


def test_for_over_a_workbook(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "ids.xlsx") as book:
        book.add_worksheet().write_column(1, 1, ["Id", 1, 2.0, "x"])
    assert urls_of(tmp_path, {"url": URL, "for": "ids.xlsx"}) == ["1", "2", "x"]


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"url": URL, "for": {"id": "1-5"}}, "start.for.id: expected a range"),
        ({"url": URL, "for": {"di": "1..5"}}, "uses none of these values"),
        ({"url": URL, "for": "absent.csv"}, "cannot be read"),
        ({"url": URL, "for": "ids.csv"}, 'unknown column "id". Did you mean "ids"'),
        ({"url": URL}, 'unknown name "id"'),
        ({"url": "h/x"}, "no valid http"),
        ({"method": "GET"}, 'give one of "url" and "sitemap"'),
    ],
)
def test_mistakes_are_refused(tmp_path, start, message):
    (tmp_path / "ids.csv").write_text("ids\n1\n")
    with pytest.raises(JobError, match=message):
        urls_of(tmp_path, start)


def test_the_page_can_use_its_for_values_and_blank_lines_are_counted(serve, project):
    site = serve({"*": page("found")})
    (project.folder / "words.csv").write_text("word,group\na,x\n,y\nb,z\n")
    start = {"url": site.url, "json": {"q": "{word}"}, "for": "words.csv"}
    result = project.crawl(start, {"page": {"fields": {"label": {"value": "{group}: {word}"}}}})
    assert result.rows == [{"label": "x: a"}, {"label": "z: b"}]
    assert result.causes == {"no_value": 1}


def test_a_list_of_urls_names_their_hosts(serve, project):
    sites = [serve({"/": page(n, "/more"), "/more": page("more")}, f"127.0.0.{n}") for n in (2, 3)]
    (project.folder / "urls.csv").write_text("\n".join(["url", *(site.url for site in sites)]))
    assert project.crawl({"url": "{url}", "for": "urls.csv"}).titles == ["2", "3", "more", "more"]


def test_ten_million_starts_are_fed_as_needed_and_resume_in_place(serve, project, monkeypatch):
    monkeypatch.setattr("rulecrawl.engine.feeder.BATCH", 10)
    monkeypatch.setattr("rulecrawl.engine.feeder.LONGEST_BACKLOG", 20)
    site = serve({"*": lambda request: page(request.path[1:], "/link")})
    start = {"url": site.url + "/{id}", "for": {"id": "1..10000000"}}
    for budget in (25, 70):
        result = project.crawl(start, max_pages=budget, fetch={"concurrency": 1})
        assert site.paths == [f"/{n}" for n in range(1, budget + 1)]
        assert result.report.found < budget + 40
        assert result.report.finished


def sitemap(*locations, kind="url"):
    items = "".join(f"<{kind}><loc>{location}</loc></{kind}>" for location in locations)
    root = "urlset" if kind == "url" else "sitemapindex"
    return f'<{root} xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{items}</{root}>'


def test_sitemaps_of_every_shape_give_the_same_urls_and_an_end(serve, crawl):
    site = serve({"*": lambda request: page(request.path)})
    url = site.url
    first = sitemap(
        f"<![CDATA[{url}/item/1?a&b]]>", f"\n {url}/item/2?a&amp;b ", "", f"{url}/about"
    )
    children = [
        f"{url}/{name}" for name in ("index", "packed.xml", "plain.gz", "list", "rss", "atom")
    ]
    site.pages |= {
        "/robots.txt": Reply(f"User-agent: *\nSitemap: {url}/index", type="text/plain"),
        "/index": sitemap(*children, kind="sitemap"),
        "/packed.xml": Reply(gzip.compress(first.encode()), type="application/x-gzip"),
        "/plain.gz": Reply(first, type="application/xml"),
        "/list": Reply(f"\ufeff{url}/item/3\r\n\r\n{url}/item/4", type="text/plain"),
        "/rss": f"<rss><channel><link>{url}/no</link>"
        f"<item><link>{url}/item/5</link></item></channel></rss>",
        "/atom": '<feed xmlns="http://www.w3.org/2005/Atom"><entry>'
        '<link rel="edit" href="/item/no"/><link href="/item/6"/></entry></feed>',
    }
    result = crawl({"sitemap": f"{url}/robots.txt"}, max_depth=0, scope={"allow": "/item/"})
    assert result.titles == [f"/item/{n}" for n in ("1?a&b", "2?a&b", 3, 4, 5, 6)]
    assert (result.causes, site.paths.count("/index")) == ({"denied": 1}, 1)


def test_a_web_page_in_place_of_a_sitemap_is_a_failure(serve, crawl):
    site = serve({"*": f"<!doctype html>{page('Not found')}"})
    assert crawl({"sitemap": f"{site.url}/sitemap.xml"}).causes == {"bad_document": 1}


def test_real_sitemap_shapes(suites):
    found = {}
    for path in (suites / "sitemaps").iterdir():
        if path.name not in ("LICENSE.txt", "SOURCE.txt"):
            body = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
            found[path.name] = len(list(entries(Document(body))))
    assert found == {
        "atom.xml": 1,
        "sitemap-with-bom.txt": 2,
        "sitemap.badns.xml": 2,
        "sitemap.index.xml": 15,
        "sitemap.ns.xml": 2,
        "sitemap.txt": 2,
        "sitemap.txt.gz": 5,
        "xmlSitemap.gz": 5,
    }


def test_a_list_may_hold_ranges(tmp_path):
    start = {"url": URL, "for": {"id": ["1..3", 9, "08..09"]}}
    assert urls_of(tmp_path, start) == ["1", "2", "3", "9", "08", "09"]


def test_a_cover_sheet_is_passed_over(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "ids.xlsx") as book:
        book.add_worksheet().write_column(0, 0, ["Exported today", "by the office"])
        book.add_worksheet().write_column(0, 0, ["id", 7, 8])
    assert urls_of(tmp_path, {"url": URL, "for": "ids.xlsx"}) == ["7", "8"]


@pytest.mark.parametrize(
    ("content", "message"),
    [("id\n", "no lines below its header"), ("7\n8\n", "first line must name the columns")],
)
def test_a_list_that_gives_nothing_is_refused(tmp_path, content, message):
    (tmp_path / "ids.csv").write_text(content)
    with pytest.raises(JobError, match=message):
        urls_of(tmp_path, {"url": URL, "for": "ids.csv"})


def test_a_bad_first_line_is_skipped_like_any_other(serve, crawl, project):
    site = serve({"/": page("home")})
    (project.folder / "urls.txt").write_text(f"url\nunknown\n{site.url}/\n")
    result = crawl({"url": "{url}", "for": "urls.txt"})
    assert (result.titles, result.causes) == (["home"], {"bad_url": 1})


@pytest.mark.parametrize(
    ("start", "message"),
    [
        ({"url": URL, "for": "1..5"}, r"for: \{id: 1..5\}"),
        ({"url": URL, "for": {"id": "ids.csv"}}, "for: ids.csv"),
        ({"url": "http://h/{{id}}", "for": {"id": [1]}}, r'Write "\{id\}"'),
        ({"url": URL, "json": {"id": {"id": None}}, "for": {"id": [1]}}, "in quotes"),
        ({"url": URL + "?a=${id}", "for": {"id": [1]}}, r"write \{id\}, or \$\$\{id\}"),
        ({"sitemap": "http://h/", "form": "form"}, "a sitemap has no"),
    ],
)
def test_slips_in_a_start_are_named(tmp_path, start, message):
    with pytest.raises(JobError, match=message):
        urls_of(tmp_path, start)


def test_a_json_feed():
    feed = b'{"items": [{"id": "1", "url": "http://h/a"}, {"id": "2"}, 3]}'
    assert list(entries(Document(feed))) == [("http://h/a", False)]


def test_a_home_folder_is_not_taken_for_a_folder_named_tilde(tmp_path):
    with pytest.raises(JobError, match="Write the full path"):
        urls_of(tmp_path, "http://h/", files="~/Downloads")
