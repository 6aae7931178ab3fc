"""Proposals, clicks and examples, each checked by what the real rules then give."""

import io
import json
import random

import pytest
import xlsxwriter

from benchmarks.infer import corpus, suite
from rulecrawl.infer import api
from rulecrawl.infer.html.columns import ColumnFinder
from rulecrawl.infer.html.row_detection import Rows
from rulecrawl.job.job_file import read_data
from rulecrawl.model.response import Response

NAMES = ["Longjing", "Sencha", "Assam gold", "Rooibos", "Silver needle", "Gyokuro"]
MENU = "<nav>" + "".join(f'<a href="/m/{n}">Menu {n}</a>' for n in "abcdefgh") + "</nav>"


def sample(body, url="http://shop.test/list", content_type="text/html", mission=None):
    if isinstance(body, (dict, list)):
        body, content_type = json.dumps(body), "application/json"
    body = body.encode() if isinstance(body, str) else body
    return api.Sample(Response(url, content_type=content_type, body=body), mission=mission)


def cards(row, after=""):
    rows = "".join(row(n, name) for n, name in enumerate(NAMES, 1))
    return sample(f"{MENU}<div id=teas>{rows}</div>{after}")


def card(n, name):
    sale = '<i class="badge">Sale</i>' * (n % 2)
    tags = "".join(f'<a class="tag" href="/t/{t}">{t}</a>' for t in ["green", "rare"][: n % 3])
    return (
        f'<div class="tea css-1x9k{n % 1}z"><h3><a href="/tea/{n}">{name}</a></h3>{sale}'
        f'<span class="price">£{n}.50</span><img src="/{n}.jpg"><p class="tags">{tags}</p></div>'
    )


def column(page, picked):
    return [row["x"] for row in page.rows({"each": picked.each, "fields": {"x": picked.rule}})]


def proposed(page):
    return [list(row.values()) for row in page.rows(api.propose(page)[0].page)]


def test_a_blank_first_line_does_not_make_the_first_record_a_header():
    lines = "".join(f"<tr><td>{name}<td>Grown on hill {name[::-1]}" for name in NAMES)
    rows = proposed(sample(f"<table><tr><td><td>&nbsp;{lines}</table>"))
    assert [row[0] for row in rows] == NAMES


def test_the_sections_of_a_table_are_not_its_rows():
    sizes = dict(zip(NAMES, [1, 4, 2, 1, 3, 2], strict=True))
    lots = {
        name: [[f"{name[0]}x{n}", f"lot {name} {n}"] for n in range(sizes[name])] for name in NAMES
    }
    lines = "".join(
        f"<tr><td colspan=2><b>Teas of the {name} family, from its many gardens and hills</b>"
        + "".join(f"<tr><td>{code}<td>{text}" for code, text in lots[name])
        for name in NAMES
    )
    page = sample(f"<table><thead><tr><th>Code<th>Lot<tbody>{lines}</table>")
    assert proposed(page) == [lot for name in NAMES for lot in lots[name]]


def test_a_short_split_row_takes_no_value_from_the_next():
    notes = {n: [f"{n} {k}" for k in "abc"][: 3 - at % 2 * 2] for at, n in enumerate(NAMES)}
    blocks = "".join(
        f"<div><b>{name}</b></div>" + "".join(f"<div><p>{n}</p></div>" for n in notes[name])
        for name in NAMES
    )
    page = sample(f"<section>{blocks}</section>")
    finder = ColumnFinder(page, Rows(page.root.select("div:has(b)"), split=True))
    assert len(finder.all()) > 1
    for found in finder.all():
        assert all(v.startswith(n) for n, v in zip(NAMES, finder.values(found), strict=True) if v)


@pytest.mark.parametrize("count", [3, 6])
def test_a_rows_edit_link_is_no_row(count):
    items = "".join(
        f'<li><a href="/v/{n}">{n}</a> <a href="/e/{n}">edit</a>' for n in NAMES[:count]
    )
    assert [row[0] for row in proposed(sample(f"<ul>{items}</ul>"))] == NAMES[:count]


def test_the_letters_of_an_index_are_not_rows(doc_sites):
    index = corpus.SHARE / "doc/python3.11/html/py-modindex.html"
    rows = proposed(sample(index.read_bytes()))
    assert [row[0] for row in rows[:4]] == ["__future__", "__main__", "_thread", "abc"]


def test_the_tuned_cases_hold_on_their_sibling_pages(doc_sites):
    results = {case.name: suite.result_of(case) for case in corpus.cases(held_out=False)}
    # The constants of that page are written just as its functions are.
    assert results.pop("Python functions").in_rows > 0.9
    assert {name: one for name, one in results.items() if one != (1, 1, True)} == {}


def test_a_list_is_named_typed_and_linked():
    page = cards(card, '<a href="?p=0">Previous</a> <a href="?p=2">Next</a>')
    best = api.propose(page)[0]
    assert (best.page["each"], best.follow, best.key) == ("div.tea", {"css": "h3 a"}, "url")
    row = page.rows(best.page)[1]
    assert (row["title"], row["price"], row["badge"]) == ("Sencha", 2.5, None)
    assert (row["url"], row["tags"]) == ("http://shop.test/tea/2", ["green", "rare"])


@pytest.mark.parametrize(
    ("texts", "kind"),
    [
        (["$1.50", "$2", "$3,000", "$4", "$5", "$6"], "number"),
        (["$1.50", "$2", "Sold out", "$4", "$5", "$6"], None),
        (["$1", "€2", "$3", "$4", "$5", "$6"], None),
        (["1 kg", "200 g", "3 kg", "4 kg", "5 kg", "6 kg"], None),
        (["007", "012", "3", "4", "5", "6"], None),
        ([f"{n} days ago" for n in range(2, 8)], None),
        ([f"Model {n}" for n in range(6)], None),
        ([f"{n} reviews" for n in range(2, 8)], "int"),
        ([f"2027年1月{n}日" for n in range(1, 7)], "date"),
        ([f"0{n}/04/2027" for n in range(1, 7)], None),
    ],
)
def test_a_type_is_given_only_if_it_loses_nothing(texts, kind):
    page = cards(lambda n, name: f"<div class=tea><h3>{name}</h3><p class=x>{texts[n - 1]}</div>")
    assert api.pick(page, page.root.select(".x")[:1]).type == kind


def test_a_click_finds_the_rows_and_a_later_one_keeps_them():
    page = cards(card)
    first = api.pick(page, page.root.select(".price")[2:3])
    assert (first.each, first.name, first.type) == ("div.tea", "price", "number")
    assert first.matches == page.root.select(".price")
    badge = api.pick(page, page.root.select("i")[:1], each=first.each, taken=["badge"])
    assert (badge.name, column(page, badge)) == ("badge_2", ["Sale", None] * 3)
    link = api.pick(page, page.root.select("h3")[:1], each=first.each, part="link")
    assert column(page, link)[5] == "http://shop.test/tea/6"
    assert column(page, api.pick(page, page.root.select("img")[:1]))[0] == "http://shop.test/1.jpg"
    outside = api.pick(page, page.root.select("nav a")[1:2], each=first.each)
    assert column(page, outside) == ["Menu b"] * 6


def test_clicks_include_and_exclude():
    def row(n, name):
        price = f"<b class=now>£{n}</b>" if n > 2 else f"<em class=offer>only {n}</em>"
        return f'<div class="tea {"gift" * (n == 6)}"><h3>{name}</h3>{price}</div>'

    page = cards(row)
    both = api.pick(page, [page.root.select_one("b"), page.root.select_one("em")])
    assert column(page, both) == ["only 1", "only 2", "£3", "£4", "£5", "£6"]
    titles = page.root.select("h3")
    assert list(filter(None, column(page, api.pick(page, titles[:1], titles[5:])))) == NAMES[:5]


def test_a_few_short_cards_are_a_list_and_no_labelled_values():
    page = sample("".join(f"<div class=item><h3>{name}</h3><p>x</p></div>" for name in "ABCD"))
    assert api.propose(page)[0].page["each"] == "div.item"
    assert column(page, api.pick(page, page.root.select("h3")[:1])) == list("ABCD")


def test_a_row_is_excluded_and_included_again():
    page = cards(lambda n, name: f'<div class="item {"ad" * (n == 3)}"><h3>{name}</h3><p>x</div>')
    titles = page.root.select("h3")
    for each in (None, ".item"):
        assert api.pick(page, titles[:1], titles[2:3], each=each).each == "div.item:not(.ad)"
    again = api.pick(page, [titles[0], titles[2]], each="div.item:not(.ad)")
    assert column(page, again) == NAMES
    with pytest.raises(api.NothingFound, match="excluded"):
        api.pick(page, titles[:1], titles[3:4], each=".item")


def test_a_click_in_the_second_part_of_a_split_row():
    def row(n, name):
        note = f"<dd class=note>Note on {name}</dd>" * (n % 2)
        return f"<dt><a href=/{n}>{name}</a></dt>{note}<dd class=price>${n}</dd>"

    page = cards(row)
    for each in (None, "dt"):
        prices = api.pick(page, page.root.select(".price")[:1], each=each)
        assert column(page, prices) == [1, 2, 3, 4, 5, 6]
    notes = api.pick(page, page.root.select(".note")[:1], each="dt")
    assert column(page, notes)[:3] == ["Note on Longjing", None, "Note on Assam gold"]


def test_a_table_is_read_by_its_headers_so_columns_may_move():
    def table(*order):
        lines = [
            ("标题", "日期"),
            *((f"<a href=/{n}>通知{n}</a>", f"2027-01-0{n}") for n in (1, 2, 3)),
        ]
        rows = "".join(f"<tr><td>{line[order[0]]}<td>{line[order[1]]}" for line in lines)
        return sample(f"<meta charset=gbk><table>{rows}</table>".encode("gbk"))

    page = table(0, 1)
    best = api.propose(page)[0]
    assert table(1, 0).rows(best.page)[2] == {
        "标题": "通知3",
        "url": "http://shop.test/3",
        "日期": "2027-01-03",
    }
    picked = api.pick(page, page.root.select("td")[3:4], each=best.page["each"])
    assert (picked.name, picked.rule) == ("日期", {"column": "日期", "type": "date"})


def test_a_detail_page_is_read_by_labels_and_structured_data():
    def product(name, *facts):
        data = {"@type": "Product", "name": name, "offers": {"price": "5.50"}}
        rows = "".join(f"<tr><th>{label}<td>{value}" for label, value in facts)
        return sample(
            f'<script type="application/ld+json">{json.dumps(data)}</script>{MENU}<h1>{name}</h1>'
            f"<table>{rows}</table><p>产地：杭州</p>"
        )

    page = product("Sencha", ("ISBN", "0123"), ("Picked", "2 Jan 2027"), ("Leaf", "Rolled"))
    best = api.propose(page)[0]
    other = product("Assam", ("Picked", "3 Jan 2027"), ("ISBN", "0456"))
    expected = {"name": "Assam", "price": 5.5, "isbn": "0456", "picked": "2027-01-03"}
    assert (best.kind, other.rows(best.page)) == (
        "detail",
        [expected | {"leaf": None, "产地": "杭州"}],
    )
    picked = api.pick(page, page.root.select("td")[:1])
    assert (picked.each, picked.name, column(other, picked)) == (None, "isbn", ["0456"])
    from_text = api.from_examples(page, {"isbn": "0123", "name": "Sencha"})
    assert other.rows(from_text.page) == [{"isbn": "0456", "name": "Assam"}]


def test_an_article_is_one_row_and_no_list_of_paragraphs():
    text = "".join(
        f"<p>{name} {'is picked in spring. ' * 6}</p><pre>{name}</pre>" for name in NAMES
    )
    page = sample(f"{MENU}<h1>On tea</h1><div class=story>{text}</div>")
    (row,) = page.rows(api.propose(page)[0].page)
    assert (row["title"], len(row["content"].split("\n"))) == ("On tea", 12)


@pytest.mark.parametrize(
    "pager",
    [
        '<a href="?p={back}">上一页</a><a href="?p={on}">下一页&nbsp;</a><a href="?p=9">尾页</a>',
        '<ul><li class="prev"><a href="?p={back}">«</a><li class="next"><a '
        'href="?p={on}">»</a></ul>',
        '<p class="pages"><a href="?p={back}">{back}</a><b>{here}</b><a '
        'href="?p={on}">{on}</a></p>',
        '<a aria-label="Previous" href="?p={back}"></a><a aria-label="Next page" '
        'href="?p={on}"></a>',
        '<a href="?p={back}"><img src="/l.gif"></a><a href="?p={on}"><img alt="下页" '
        'src="/r.gif"></a>',
    ],
)
def test_the_next_link_is_still_the_next_on_a_later_page(pager):
    paging = api.propose(cards(card, pager.format(back=0, here=1, on=2)))[0].page["paginate"]
    later = cards(card, pager.format(back=3, here=4, on=5))
    assert [link.attr("href") for link in later.select(paging["next"])[0]] == ["?p=5"]


def test_a_next_link_that_only_a_script_can_follow():
    postback = "<a href=\"javascript:__doPostBack('grid','Page$2')\">Next</a>"
    page = cards(card, f"<form><input name=__VIEWSTATE>{postback}</form><button>More</button>")
    paging = api.pick_next(page, page.root.select_one("form a"))
    assert paging["data"] == {"__EVENTTARGET": "grid", "__EVENTARGUMENT": "Page$Next"}
    with pytest.raises(api.NothingFound, match="Copy as cURL"):
        api.pick_next(page, page.root.select_one("button"))


def test_a_follow_rule_takes_one_link_from_each_row():
    page = cards(lambda n, name: f"<li><a href=/{n}>{name}</a> by <a href=/9{n}>{name[::-1]}</a>")
    clicked = page.root.select_one("li a")
    rows = page.select(api.pick_follow(page, clicked, "li"), page.root.select("li"))
    assert [[link.attr("href") for link in row] for row in rows] == [[f"/{n}"] for n in range(1, 7)]
    assert page.select(api.pick_follow(page, clicked))[0] == [row[0] for row in rows]


def test_examples_may_be_parts_of_a_text_or_attributes():
    page = cards(
        lambda n, name: (
            f'<div class=tea><a href="/{n}">{name}</a><p>{n}0 g | {name[::-1]} | '
            f'lot {n}7</p><p class="stars {["One", "Two"][n % 2]}"></p></div>'
        )
    )
    examples = {"grams": "20", "farm": "ahcneS", "link": "http://shop.test/2", "stars": "One"}
    row = page.rows(api.from_examples(page, examples).page)[2]
    assert row == {"grams": 30, "farm": "dlog massA", "link": "http://shop.test/3", "stars": "Two"}
    with pytest.raises(api.NothingFound, match=r'price, "9\.99", is not on the page'):
        api.from_examples(page, {"price": "9.99"})


ITEMS = [
    {"id": n, "name": name, "by": {"a.b": n}, "tags": ["x"] * n} for n, name in enumerate(NAMES)
]


@pytest.mark.parametrize(
    ("query", "body", "about", "paging"),
    [
        ("", None, {"next": "/list?p=2", "previous": None}, {"next": "next"}),
        ("?offset=0&limit=6", None, {}, {"offset": "offset", "step": "limit"}),
        ("?offset=0&limit=50", None, {}, {"offset": "offset", "step": 6}),
        ("", {"q": {"pageNo": 1}}, {"total": 60}, {"number": "q.pageNo", "total": "total"}),
        ("?page=3", None, {"total": 60}, {"number": "page"}),
        ("", None, {"nextPageToken": "k"}, {"cursor": "pageToken", "from": "nextPageToken"}),
        ("?shop_id=1", None, {"next_cursor": "k"}, {"cursor": "cursor", "from": "next_cursor"}),
        (
            "",
            {"variables": {"after": None}},
            {"pageInfo": {"endCursor": "k", "hasNextPage": True}},
            {"cursor": "variables.after", "from": "pageInfo.endCursor"}
            | {"while": "pageInfo.hasNextPage"},
        ),
        ("", None, {}, None),
    ],
)
def test_json_paging(query, body, about, paging):
    url = f"http://shop.test/list{query}"
    page = sample({"items": ITEMS, **about}, url, mission=body and {"url": url, "json": body})
    assert api.propose(page)[0].page.get("paginate") == paging


def test_json_clicks():
    page = sample({"shop": "Leaf", "data": {"items": ITEMS}})
    picked = api.pick(page, [("data", "items", 1, "by", "a.b")])
    assert (picked.each, column(page, picked)) == ("data.items", [0, 1, 2, 3, 4, 5])
    assert column(page, api.pick(page, [("data", "items", 2, "tags", 0)]))[2] == ["x", "x"]
    assert column(page, api.pick(page, [("shop",)], each="data.items")) == ["Leaf"] * 6
    follow = api.pick_follow(page, ("data", "items", 1, "id"), "data.items", "http://h/v1/tea/1?a")
    assert follow == {"url": "http://h/v1/tea/{id}?a"}
    assert api.pick_next(page, ("data", "items", 2, "id"))["from"] == "data.items.-1.id"
    with pytest.raises(api.NothingFound):
        api.pick(page, [("data", "items", 99)])


def test_a_list_that_only_a_script_holds():
    state = json.dumps({"props": {"teas": ITEMS}})
    page = sample(f'<div id="root"></div><script>window.state = {state};</script>')
    assert [row["name"] for row in page.rows(api.propose(page)[0].page)] == NAMES


def test_a_feed():
    entries = "".join(
        f'<entry><title>{name}</title><link rel="alternate" href="http://h/{n}"/>'
        f"<dc:date>2027-01-0{n}</dc:date></entry>"
        for n, name in enumerate(NAMES, 1)
    )
    page = sample(
        f'<feed xmlns:dc="d"><link rel="next" href="/2"/>{entries}</feed>', content_type=""
    )
    best = api.propose(page)[0].page
    assert page.rows(best)[1] == {"title": "Sencha", "link": "http://h/2", "date": "2027-01-02"}
    assert page.select(best["paginate"]["next"])[0][0].attr("href") == "/2"
    assert column(page, api.pick(page, page.root.select("title")[:1])) == NAMES
    assert page.rows(api.from_examples(page, {"x": "http://h/1"}).page)[5] == {"x": "http://h/6"}


def test_sheets():
    file = io.BytesIO()
    with xlsxwriter.Workbook(file) as book:
        sheet = book.add_worksheet()
        for at, cells in enumerate([("Tea", "Unit price"), ("Sencha", 5.5), ("Assam", 4)]):
            sheet.write_row(at, 0, cells)
    text = "Tea;Unit price\r\nSencha;5,50\r\nAssam;4\r\n".encode("utf-16")
    for page in (sample(file.getvalue(), content_type=""), sample(text, content_type="text/csv")):
        assert page.rows(api.propose(page)[0].page)[0] == {"tea": "Sencha", "unit_price": 5.5}
        assert column(page, api.pick(page, ["Unit price"])) == [5.5, 4]
        assert page.rows(api.from_examples(page, {"x": "Assam"}).page)[0] == {"x": "Sencha"}


def test_any_click_on_any_markup_gives_a_rule_that_finds_it_or_a_message():
    rng = random.Random(1)
    tags = [
        "div",
        "p",
        "ul",
        "li",
        "a",
        "span",
        "b",
        "table",
        "tr",
        "td",
        "th",
        "dl",
        "dt",
        "dd",
        "h2",
        "img",
        "br",
        "o:p",
        "my-x",
    ]
    names = ["", "a", "b c", "w-1/2", "md:x", "1x", "名", "a&quot;b", "x--y"]
    texts = ["", "Tea", 'It\'s "x":', "价格：5", "12", "{a}", "a::text", "2027-01-02", "\\", "A: b"]

    def markup(depth):
        tag = rng.choice(tags)
        inner = "".join(markup(depth - 1) for _ in range(rng.randrange(3))) if depth else ""
        attributes = f'class="{rng.choice(names)}" href="/{rng.choice(names)}"'
        return f"<{tag} {attributes}>{rng.choice(texts)}{inner}</{tag}>" * rng.choice([1, 1, 3])

    picks = 0
    for _ in range(60):
        page = sample(markup(3) + markup(2))
        for proposal in api.propose(page):
            assert len(page.rows(proposal.page)) == proposal.rows
        elements = page.root.select("body *")
        for element in rng.sample(elements, min(len(elements), 3)):
            try:
                picked = api.pick(page, [element], part="text")
            except api.NothingFound:
                continue
            picks += 1
            assert any(element in [one, *one.select("*")] for one in picked.matches)
    assert picks > 100


def test_yaml_reads_back_as_it_was(tmp_path):
    rng = random.Random(2)
    pieces = [*"a :#,{}[]'\"\\\n\t-?*&!%@`|>.1名\u2028\x85\x7f😀", "true", "null", "1.5", "~", ": "]

    def value(depth):
        kind = rng.randrange(6 if depth else 4)
        if kind == 4:
            return [value(depth - 1) for _ in range(rng.randrange(4))]
        if kind == 5:
            return {text(): value(depth - 1) for _ in range(rng.randrange(4))}
        return text() if kind else rng.choice([None, True, 7, -0.5, 1e30])

    def text():
        return "".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 3, 40])))

    for _ in range(400):
        job = {"start": value(4), "pages": value(4)}
        (tmp_path / "job.yaml").write_text(api.to_yaml(job), "utf-8")
        assert read_data(tmp_path / "job.yaml") == job
