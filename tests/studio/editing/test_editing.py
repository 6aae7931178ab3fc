"""What clicks do to a job file, and that previews are what a crawl gives."""

import io
import json
import re

import openpyxl
import pytest

from rulecrawl import Crawler
from rulecrawl.document.html.markup import parse_html
from tests.studio import sites
from tests.studio.client import OpenJob, Refused
from tests.support.site import Reply


@pytest.fixture
def shop(serve):
    return serve(sites.shop())


def targets(job, css):
    return [int(element.attr("data-rc")) for element in parse_html(job.view()).select(css)]


def crawled(job):
    crawler = Crawler.from_file(job.studio.folder / job.name)
    crawler.run()
    return list(crawler.records())


def lit(job):
    return {column["name"]: column["lit"] for column in job.state["preview"]["columns"]}


def test_edits_keep_comments_order_and_keys_that_the_editor_does_not_know(studio, shop):
    text = f"""\
# Weekly prices
max_pages: 50   # be gentle
start: "{shop.url}/teas"
vars: {{code: 00123, answer: no, day: 2024-01-02}}

pages:
  teas:
    revisit: 7d
    each: .tea
    fields:
      2024: .origin
      # as shown
      name: h3 # the heading
      price: {{css: .price, required: true}}
    # how it goes on
    paginate: {{next: a.next}}
search:
  teas:
    fields: {{name: 5}}
"""
    job = studio.open("job.yaml", text)
    job.act("rename", column="name", to="mark")
    job.act("type", column="price", type="number")
    job.act("remove", column="2024")
    assert job.text == (
        text.replace("name:", "mark:")
        .replace("required: true", "required: true, type: number")
        .replace("      2024: .origin\n", "")
    )
    assert job.columns["price"][:2] == [8.5, 15.5]
    job.act("remove", column="price")
    assert "    # how it goes on\n    paginate:" in job.text


def test_a_change_to_a_shared_part_is_refused(studio, shop):
    text = f"start: {shop.url}/teas\npages:\n  a: &same {{fields: {{t: h1}}}}\n  b: *same\n"
    job = studio.open("job.yaml", text)
    with pytest.raises(Refused, match="other parts"):
        job.act("rename", column="t", to="u")
    assert job.text == text


def test_a_click_that_gives_no_rule_has_a_cause_that_the_app_can_translate(studio, shop):
    job = studio.create(f"{shop.url}/teas")
    text, heading = job.text, targets(job, "h1")[0]
    for action, code in [
        ({"do": "follow", "target": heading}, "no_part"),
        ({"do": "next", "target": heading}, "scripted"),
        ({"do": "mark", "column": "gone", "mark": "key", "on": True}, "no_column"),
    ]:
        with pytest.raises(Refused) as refusal:
            job.edit(action=action)
        assert (refusal.value.code, job.text) == (code, text)


def test_a_file_changed_elsewhere_is_not_overwritten(studio, shop):
    job = studio.create(f"{shop.url}/teas")
    (studio.folder / job.name).write_text(theirs := job.text + "# theirs\n")
    with pytest.raises(Refused, match="changed elsewhere"):
        job.act("clear")
    assert job.text == theirs


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("suffix", ["yaml", "json"])
def test_a_job_saved_by_notepad_opens_and_can_be_edited(studio, shop, encoding, suffix):
    data = {"start": f"{shop.url}/teas", "pages": {"茶": {"fields": {"标题": "h1"}}}}
    text = json.dumps(data, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    (studio.folder / f"job.{suffix}").write_bytes(text.encode(encoding))
    job = OpenJob(studio, f"job.{suffix}")
    job.act("rename", column="标题", to="名称")
    assert job.columns == {"名称": ["Loose-leaf teas"]}


def test_matches_are_excluded_and_included(studio, serve):
    names = ["Dragon Well", "White Peony", "Buy a kettle", "Yunnan Gold", "Monkey King"]
    cards = (
        f'<li class="item {"ad" * (at == 2)}"><h3><a href="/{at}">{name}</a></h3>'
        f'<span class="price">${at}.50</span></li>'
        for at, name in enumerate(names)
    )
    job = studio.create(serve({"/": f"<ul>{''.join(cards)}</ul>"}).url)
    first, second, advert, *_ = links = targets(job, "a")
    job.act("pick", column="title", include=[first, advert])
    assert (job.columns["title"], lit(job)["title"]) == (names, links)
    job.act("pick", column="title", include=[first], exclude=[advert])
    assert job.columns["title"] == names[:2] + names[3:]
    assert job.columns["price"] == [0.5, 1.5, 3.5, 4.5]
    text = job.text
    with pytest.raises(Refused, match="tells"):
        job.act("pick", column="title", include=[first], exclude=[second])
    assert job.text == text


def test_list_columns_and_keys_follow_to_the_detail_page_and_back(studio, shop):
    job = studio.create(f"{shop.url}/teas")
    job.act("next", target=None)
    plain = job.text
    job.act("follow", target=targets(job, "h3 a")[0])
    job.edit(page="items")
    job.act("follow", target=targets(job, "img, h3 a")[1])
    assert job.state["pages"] == ["items", "detail"]
    job.act("follow", target=None)
    assert job.text == plain + "    key: url\n"
    job.act("mark", column="url", mark="key", on=False)

    job.act("follow", target=targets(job, "h3 a")[0])
    job.edit(page="items")
    job.act("mark", column="url", mark="key", on=False)
    job.act("mark", column="origin", mark="key", on=True)
    job.act("rename", column="origin", to="place")
    assert [c["name"] for c in job.state["preview"]["columns"] if c["key"]] == ["place"]
    job.act("remove", column="image")
    job.edit(page="detail", links={"detail": 1})
    previewed = {name: values[0] for name, values in job.columns.items()}
    assert list(previewed) == ["title", "url", "price", "place", "harvest", "stock"]

    records = crawled(job)
    assert len(records) == 5
    assert previewed in records


def _teas(detail):
    """The second tea's link is dead, and the fourth has none."""
    names = ["Sencha", "Assam", "Keemun", "Matcha", "Oolong"]
    links = (f'<a href="/t/{n}">Details</a>' * (n != 3) for n in range(5))
    cards = (f"<li><h3>{name}</h3>{link}</li>" for name, link in zip(names, links, strict=True))
    return {"/": f"<ul>{''.join(cards)}</ul>"} | {f"/t/{n}": detail(n) for n in (0, 2, 4)}


def _followed(studio, site):
    job = studio.create(site.url)
    job.act("clear")
    job.act("pick", include=targets(job, "h3")[:1])
    job.act("follow", target=targets(job, "a")[0])
    job.act("clear")
    return job


def test_a_row_stays_if_its_link_is_dead_or_missing_and_goes_on_to_a_third_page(studio, serve):
    pages = _teas(lambda n: f'<p class="grade">G{n}</p><a href="/farm/{n}">Farm</a>')
    farms = {f"/farm/{n}": f'<p class="owner">O{n}</p>' for n in (0, 2)}
    job = _followed(studio, serve(pages | farms))
    job.act("pick", include=targets(job, ".grade"))
    job.act("follow", target=targets(job, "a")[0])
    job.act("clear")
    job.act("pick", include=targets(job, ".owner"))
    job.edit(page="items")
    job.act("rename", column="url", to="link")
    with pytest.raises(Refused, match="no other has"):
        job.act("rename", column="title", to="owner")
    assert [(one["title"], one["grade"], one["owner"]) for one in crawled(job)] == [
        ("Sencha", "G0", "O0"),
        ("Assam", None, None),
        ("Keemun", "G2", "O2"),
        ("Matcha", None, None),
        ("Oolong", "G4", None),
    ]
    job.act("follow", target=None)
    assert job.state["pages"] == ["items"]


def test_the_clicked_link_is_the_sample_and_the_lists_values_are_not_proposed_again(studio, shop):
    job = studio.create(f"{shop.url}/teas")
    job.act("rename", column="title", to="tea")
    job.act("follow", target=targets(job, "h3 a")[2])
    assert list(job.columns) == ["image", "tea", "url", "price", "origin", "harvest", "stock"]
    assert (job.columns["tea"], job.columns["stock"]) == (["Silver Needle"], [13])
    # A carried price would make a new page of each detail page whenever it changed.
    assert "carry: [url]" in job.text


def test_a_linked_workbook_gives_its_lines(studio, serve):
    job = studio.create(serve(_teas(lambda _: _workbook())).url)
    job.act("follow", target=targets(job, "a")[0])
    assert (job.columns["title"], job.columns["名称"]) == (["Sencha"] * 2, ["<b>龙井", "白茶"])
    assert len(crawled(job)) == 6


def test_suggesting_again_goes_through_the_lists(studio, serve):
    lists = {"teas": [{"tea": n, "n": n} for n in range(9)], "pots": [{"pot": n} for n in range(5)]}
    job = studio.create(serve({"/": lists}).url)
    job.act("propose")
    assert list(job.columns) == ["pot"]
    job.act("rename", column="pot", to="mine")
    job.act("propose")
    assert list(job.columns) == ["tea", "n"]


def test_a_new_proposal_keeps_the_key(studio, shop):
    job = studio.create(f"{shop.url}/teas")
    job.act("follow", target=targets(job, "h3 a")[0])
    text = job.text
    job.edit(page="items")
    job.act("remove", column="price")
    job.act("propose")
    assert job.text.count("key: url") == text.count("key: url") == 2


def test_the_rows_of_a_linked_list_are_not_merged_by_the_link(studio, serve):
    def lots(n):
        return "<ul>" + "".join(f'<li><b class="lot">L{n}{at}</b></li>' for at in "abc") + "</ul>"

    job = _followed(studio, serve(_teas(lots)))
    job.act("pick", include=targets(job, ".lot")[:2])
    assert sorted((one["lot"], one["title"]) for one in crawled(job)) == [
        (f"L{n}{at}", name)
        for n, name in ((0, "Sencha"), (2, "Keemun"), (4, "Oolong"))
        for at in "abc"
    ]


def test_a_job_from_init_stays_one_table_when_its_key_changes(studio, shop):
    text = f"""start: {shop.url}/teas
fetch: {{delay: 0}}
pages:
  list:
    table: items
    key: url
    each: .tea
    fields: {{name: h3, url: {{css: a, attr: href}}}}
    follow: {{css: a, page: item, carry: [url]}}
  item: {{table: items, key: url, fields: {{reviews: .reviews}}}}
"""
    job = studio.open("j.yaml", text)
    job.act("remove", column="url")
    assert crawled(job) == [
        {"name": tea["name"], "reviews": f"{tea['reviews']} reviews"}
        for tea in sites.TEAS[: sites.PER_PAGE]
    ]


def test_a_proposal_is_tried_on_the_next_page(studio, serve):
    def teas(*prices):
        pairs = zip(["Sencha", "Assam", "Keemun", "Matcha"], prices, strict=False)
        rows = (f'<li><h3>{name}</h3><b class="price">{price}</b></li>' for name, price in pairs)
        return f'<ul>{"".join(rows)}</ul><a rel="next" href="2">Next</a>'

    first = teas("$1", "$2", "$3", "$4")
    site = serve({"/a/": first, "/a/2": teas("$5", "Ask"), "/b/": first, "/b/2": "<p>Preface"})
    job = studio.create(f"{site.url}/a/")
    assert (job.columns["price"][0], job.state["preview"]["paginates"]) == ("$1", True)
    job = studio.create(f"{site.url}/b/")
    assert (job.columns["price"][0], job.state["preview"]["paginates"]) == (1, False)
    assert not job.act("propose")["preview"]["paginates"]


def test_links_that_a_crawl_would_skip_are_not_sampled(studio, serve):
    other = serve({"*": "<h1>Other</h1>"}, "127.0.0.2")
    site = serve({"/": f'<a href="{other.url}/">a</a>'})
    job = studio.open("j.yaml", f"start: {site.url}\npages: {{a: {{follow: a}}}}")
    assert (job.state["preview"]["links"], job.state["preview"]["outside"]) == (0, 1)


def test_a_dollar_rule_file_opens_as_a_new_job(studio, serve):
    def rule(name, path, *each):
        kind = "recursion" if each else "raw"
        parts = {"name": name, "value_type": kind, "parse_method": "json", "parse_rule": path}
        return {f"${key}": value for key, value in {**parts, "each": list(each)}.items()}

    site = serve({"/": {"info": {"name": "Shop"}, "goods": [{"id": 1}, {"id": 2}]}})
    rules = json.dumps([rule("shop", "info.name"), rule("__datas__", "goods", rule("sku", "id"))])
    (studio.folder / "rules.json").write_text(rules)
    assert [entry["kind"] for entry in studio.call("jobs")["jobs"]] == ["rules"]
    job = studio.create(site.url, rules="rules.json")
    assert job.columns == {"shop": ["Shop", "Shop"], "sku": [1, 2]}
    assert lit(job)["sku"] == targets(job, ".int")
    job.act("rename", column="sku", to="code")
    assert job.columns == {"shop": ["Shop", "Shop"], "code": [1, 2]}
    assert (studio.folder / "rules.json").read_text() == rules


def _workbook():
    book = openpyxl.Workbook()
    for row in (["名称", "n"], ["<b>龙井", 1], ["白茶", 2]):
        book.active.append(row)
    book.save(file := io.BytesIO())
    return Reply(file.getvalue(), type="application/octet-stream")


@pytest.mark.parametrize(
    "reply",
    [
        Reply("名称,n\n<b>龙井,1\n白茶,2\n".encode("gbk"), type="text/csv; charset=gbk"),
        _workbook(),
        Reply("<r><i><t>&lt;b>龙井</t><n>1</n></i><i><t>白茶</t><n>2</n></i></r>", type="text/xml"),
        [{"t": "<b>龙井", "n": 1}, {"t": "白茶", "n": 2}],
    ],
    ids=["csv", "excel", "xml", "json"],
)
def test_sheets_and_trees_are_picked_from(studio, serve, reply):
    job = studio.create(serve({"/": reply}).url)
    job.act("clear")
    assert "<b>龙井" not in job.view()
    index = int(re.search(r'data-rc="(\d+)"[^>]*>[^<]*白茶', job.view())[1])
    job.act("pick", include=[index])
    ((name, values),) = job.columns.items()
    assert values == ["<b>龙井", "白茶"]
    assert index in lit(job)[name]


def test_a_page_that_scripts_build_is_rendered_on_request(studio, serve):
    fill = "[1,2,3,4].map(n => `<li><h3><a href=/${n}>Tea ${n}</a></h3></li>`).join('')"
    job = studio.create(
        serve({"/": f"<div id=app></div><script>app.innerHTML={fill}</script>"}).url
    )
    assert job.state["preview"]["needs_rendering"]
    job.act("render", on=True)
    job.act("pick", include=targets(job, "h3")[:1])
    assert list(job.columns.values()) == [["Tea 1", "Tea 2", "Tea 3", "Tea 4"]]


def test_what_cannot_be_fetched_is_named_and_makes_no_job(studio, serve):
    site = serve({"/robots.txt": "User-agent: *\nDisallow: /private"})
    for source, cause in [
        ("not an address", "neither a web address"),
        (f"{site.url}/private", "robots.txt"),
        (f"{site.url}/gone", "dead link"),
    ]:
        with pytest.raises(Refused, match=cause):
            studio.create(source)
    assert not list(studio.folder.iterdir())
