"""The app in Chromium, used as an analyst would."""

import threading

import openpyxl
import pytest
from playwright.sync_api import expect

from tests.studio import sites
from tests.support.site import Reply

expect.set_options(timeout=60_000)


class Analyst:
    def __init__(self, tab):
        self.tab, self.clicks = tab, 0
        self.page = tab.frame_locator("iframe")

    def click(self, target):
        if isinstance(target, str):
            target = self.tab.get_by_role("button", name=target, exact=True)
        self.clicks += 1
        target.click()

    def settle(self):
        expect(self.tab.locator('.build[aria-busy="false"] [data-ready]')).to_be_visible()

    def pick(self, target):
        self.settle()
        self.click(target.first)
        self.settle()

    def start(self, url):
        self.tab.keyboard.insert_text(url)
        self.click("Start")
        self.settle()

    def workbook(self):
        self.click("Run")
        with self.tab.expect_download() as download:
            self.click("Download Excel")
        assert download.value.suggested_filename.endswith(".xlsx")
        with download.value.path().open("rb") as file:
            names, *rows = openpyxl.load_workbook(file).active.values
        return [dict(zip(names, row, strict=True)) for row in rows]

    def columns_are(self, *names):
        expect(self.tab.locator(".heading .name")).to_have_text(list(names))


@pytest.fixture
def analyst(tab):
    expect(tab.get_by_role("textbox")).to_be_focused()
    return Analyst(tab)


def test_a_paged_list_with_detail_pages_becomes_a_workbook_in_twelve_clicks(analyst, serve):
    site, page = serve(sites.shop()), analyst.page
    analyst.start(f"{site.url}/teas")
    # The proposal would do. Without it, every column is picked.
    analyst.click("Clear")
    analyst.columns_are()
    analyst.pick(page.get_by_text("Iron Goddess"))
    analyst.pick(page.locator(".price"))
    expect(page.locator(".price[data-rc-lit=strong]")).to_have_count(sites.PER_PAGE)
    analyst.click("Next page")
    analyst.pick(page.get_by_text("Next ›"))
    analyst.click("Detail link")
    analyst.pick(page.get_by_text("Dragon Well"))
    analyst.pick(page.locator(".reviews"))
    rows = analyst.workbook()

    assert analyst.clicks <= 12
    assert {(r["title"], r["price"], r["stock"], r["reviews"]) for r in rows} == {
        (t["name"], t["price"], t["stock"], f"{t['reviews']} reviews") for t in sites.TEAS
    }
    assert len(rows) == len(sites.TEAS)


def test_a_json_api_becomes_a_workbook_in_twelve_clicks(analyst, serve):
    site, page = serve(sites.api()), analyst.page
    analyst.start(f"{site.url}/api/teas")
    analyst.click("Clear")
    analyst.columns_are()
    analyst.pick(page.get_by_text("Dragon Well"))
    expect(page.locator("[data-rc-lit]")).to_have_count(sites.PER_PAGE)
    analyst.click("Next page")
    analyst.pick(page.get_by_text("page=2"))
    analyst.click("Detail link")
    analyst.click(page.get_by_text("101"))
    analyst.tab.get_by_label("Address").fill(f"{site.url}/api/tea/101")
    analyst.click("Continue")
    expect(page.get_by_text("harvest")).to_be_visible()
    rows = analyst.workbook()

    assert analyst.clicks <= 12
    assert sorted((r["id"], r["name"], r["origin"], r["stock"]) for r in rows) == [
        (t["id"], t["name"], t["origin"], t["stock"]) for t in sites.TEAS
    ]


def test_a_page_full_of_scripts_stays_inert(analyst, serve, studio):
    other = serve({"*": "seen"}, "127.0.0.2")
    run = "top.document.title='ran';fetch('/ran')"
    markup = f"&lt;img src=x onerror=&quot;{run}&quot;&gt;"
    items = "".join(
        f'<li class="row" onclick="{run}" onmouseover="{run}"><b class="name">{markup} {n}</b>'
        f'<a href="javascript:{run}" target="_top" ping="{other.url}/ping">go {n}</a></li>'
        for n in range(4)
    )
    html = f"""<!doctype html><meta http-equiv="refresh" content="1;url={other.url}/refresh">
    <link rel="preconnect" href="{other.url}"><link rel="prefetch" href="{other.url}/prefetch">
    <link rel="stylesheet" href="/look.css"><script>{run}</script><script src="/x.js"></script>
    <style>@import "{other.url}/i.css"; ul {{ background: image-set("{other.url}/set" 1x) }}</style>
    <body onload="{run}" background="{other.url}/bg"><ul>{items}</ul>
    <img src="/missing" onerror="{run}"><img id="shown" src="/pic.svg" srcset="{other.url}/2x 2x">
    <img src="{other.url}/private"><video poster="{other.url}/poster" src="{other.url}/v"></video>
    <iframe src="{other.url}/frame"></iframe><iframe srcdoc="<script>{run}</script>"></iframe>
    <svg onload="{run}"><script>{run}</script><image href="{other.url}/svg"/></svg>
    <object data="{other.url}/object"></object><input autofocus onfocus="{run}">
    <form action="{other.url}/form"><button>send</button></form>
    <form><math><mtext></form><form><mglyph><style></math><link rel=preconnect href={other.url}>
    """
    picture = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"><script>{run}</script></svg>'
    )
    site = serve(
        {
            "/": html,
            "/look.css": Reply(".name { color: rgb(1, 2, 3) }", type="text/css"),
            "/pic.svg": Reply(picture, type="image/svg+xml"),
        }
    )
    tab, page = analyst.tab, analyst.page
    analyst.start(site.url)
    for target in (page.locator(".name"), page.get_by_text("go 1"), page.get_by_text("send")):
        analyst.pick(target)

    expect(tab.get_by_role("cell", name=f'<img src=x onerror="{run}"> 2').first).to_be_visible()
    expect(page.locator(".name").first).to_have_css("color", "rgb(1, 2, 3)")
    expect(page.locator("#shown")).to_have_js_property("naturalWidth", 9)
    expect(page.locator("script, iframe, link, meta, [onclick], [onerror]")).to_have_count(0)
    # Were one to slip through, the frame would still not run it.
    frame = tab.frames[1]
    frame.evaluate("code => document.body.setAttribute('onclick', code)", run)
    analyst.pick(page.locator(".name"))
    tab.wait_for_timeout(1200)
    assert "rulecrawl" in tab.title()
    assert frame.url.startswith(f"http://{studio.host}/view/")
    assert other.connections == 0
    assert not {"/ran", "/x.js"} & set(site.paths)
    assert all(request.headers["User-Agent"].startswith("rulecrawl") for request in site.log)


def test_the_keyboard_picks_renames_and_undoes(analyst, serve):
    tab, keys = analyst.tab, analyst.tab.keyboard
    keys.insert_text(f"{serve(sites.api()).url}/api/teas")
    keys.press("Enter")
    analyst.columns_are("id", "name", "price")
    tab.get_by_role("button", name="Clear").press("Enter")
    analyst.columns_are()
    analyst.settle()
    tab.get_by_role("application").focus()
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "Enter"):
        keys.press(key)
    analyst.columns_are("name")
    tab.locator(".heading").press("Enter")
    keys.insert_text("名称")
    keys.press("Enter")
    analyst.columns_are("名称")
    expect(tab.locator(".heading")).to_be_focused()
    keys.press("Control+z")
    analyst.columns_are("name")
    keys.press("Control+Shift+z")
    analyst.columns_are("名称")
    tab.locator(".heading").press("Enter")
    keys.insert_text("unwanted")
    keys.press("Escape")
    expect(tab.get_by_role("dialog")).to_have_count(0)
    analyst.settle()
    analyst.columns_are("名称")
    # A name counts as soon as it is left.
    tab.locator(".heading").press("Enter")
    keys.insert_text("tea")
    tab.get_by_label("Type").focus()
    tab.get_by_label("Type").select_option("Text")
    expect(tab.locator(".heading")).to_have_text("teaText")


def test_yaml_and_clicks_edit_the_same_file(analyst, serve, studio):
    tab, file = analyst.tab, studio.folder / "teas.yaml"
    site = serve(sites.shop())
    analyst.start(f"{site.url}/teas")
    tab.get_by_role("link", name="YAML").click()
    text = f"start: {site.url}/teas  # mine\npages:\n  teas:\n    each: .tea\n    fields:\n"
    tab.get_by_role("textbox").fill(text + "      name: {cs: h3}\n")
    expect(tab.get_by_role("alert")).to_contain_text('Did you mean "css"?')
    assert "# mine" not in file.read_text()
    tab.get_by_role("textbox").fill(text + "      name: h3\n")
    analyst.columns_are("name")

    tab.get_by_role("link", name="Build").click()
    analyst.pick(analyst.page.locator(".origin"))
    analyst.columns_are("name", "origin")
    tab.get_by_role("link", name="YAML").click()
    expect(tab.get_by_role("textbox")).to_have_value(file.read_text())
    assert file.read_text() == text + "      name: h3\n      origin: .origin\n"


def test_failures_are_retried_and_results_are_sorted_and_searched_in_chinese(tab, serve, studio):
    site = serve(pages := sites.shop())
    last, pages["/teas?page=3"] = pages["/teas"], 403
    studio.open(
        "茶.yaml",
        f"""
start: {site.url}/teas
fetch: {{delay: 0}}
pages:
  teas:
    each: .tea
    paginate: {{next: a.next}}
    fields:
      name: h3
      price: {{css: .price, type: number}}
      photo: {{css: img, attr: src, download: true}}
""",
    )
    tab.get_by_role("button", name="中文").click()
    tab.get_by_role("link", name="茶").click()
    tab.get_by_role("button", name="运行", exact=True).click()
    expect(tab.get_by_text("服务器返回错误")).to_be_visible()
    pages["/teas?page=3"] = last
    tab.get_by_role("button", name="重试失败项").click()
    expect(tab.get_by_role("status").get_by_text("采集完成", exact=True)).to_be_visible()

    tab.get_by_role("link", name="查看结果").click()
    expect(tab.locator(".thumb").first).to_have_js_property("naturalWidth", 200)
    prices = sorted(f"{tea['price']:05}" for tea in sites.TEAS)
    for order in (prices, prices[::-1]):
        tab.get_by_role("button", name="price").click()
        expect(tab.locator("td.number")).to_have_text([price.lstrip("0") for price in order])
    tab.get_by_role("combobox").fill("Drag")
    expect(tab.get_by_role("option")).to_have_text(["Dragon Well"])
    expect(tab.locator(".results")).to_have_attribute("aria-busy", "false")
    expect(tab.locator("td.number")).to_have_count(len(prices))
    tab.get_by_role("combobox").fill("西湖")
    expect(tab.locator("mark")).to_have_text("西湖")
    tab.get_by_role("option", name="西湖龙井").click()
    expect(tab.locator("mark")).to_have_text("西湖龙井")


def test_a_secret_is_asked_for_and_a_crawl_is_paused_and_resumed(tab, serve, studio):
    page, may_answer = '<h1 style="width: 1000px">Tea</h1>', threading.Event()
    site = serve({"/1": page, "/2": lambda _: may_answer.wait(100) and page})
    text = (
        f"start: {{url: '{site.url}/{{n}}?key=${{KEY}}', for: {{n: 1..2}}}}\n"
        "fetch: {delay: 0, robots: false, timeout: 100}\npages: {p: {fields: {title: h1}}}\n"
    )
    studio.open("slow.yaml", text)
    tab.reload()
    tab.get_by_role("link", name="slow").click()
    tab.get_by_role("button", name="Enter it").click()
    tab.get_by_label("KEY").fill("typed-in")
    tab.keyboard.press("Enter")
    # A page that is wider than its pane is shrunk to fit.
    expect(tab.frame_locator("iframe").locator("h1")).to_be_in_viewport(ratio=0.999)

    tab.get_by_role("button", name="Run", exact=True).click()
    expect(tab.locator(".fill")).to_have_text("title100%")
    tab.get_by_role("button", name="Pause").click()
    expect(tab.get_by_text("Paused, with nothing lost")).to_be_visible()
    may_answer.set()
    tab.get_by_role("button", name="Resume").click()
    expect(tab.get_by_text("The crawl is finished")).to_be_visible()
    # Once as the sample, and once in the crawl.
    assert site.paths.count("/1?key=typed-in") == 2
    assert set(site.paths) == {"/1?key=typed-in", "/2?key=typed-in"}
