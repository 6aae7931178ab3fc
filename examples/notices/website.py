"""An ASP.NET-style portal in GBK: a search form, postback paging and Excel attachments."""

from base64 import b64decode, b64encode
from io import BytesIO
from urllib.parse import parse_qsl

from xlsxwriter import Workbook

from examples.server import Reply, Request

GOODS = ["医疗设备", "办公家具", "医疗耗材"]
TITLES = {number: f"第{number}批{GOODS[number % 3]}采购公告" for number in range(1, 19)}
PER_PAGE = 5


def items_of(number: int) -> list[tuple[str, int, float]]:
    return [(f"品目{number}-{line}", line * 10, number * 100 + 0.5) for line in range(1, 4)]


def answer(request: Request) -> Reply | None:
    number = int(request.query.get("id", 0))
    if request.path == "/search.aspx":
        return search(dict(parse_qsl(request.body.decode("ascii"), encoding="gbk")))
    if request.path == "/notice.aspx" and number in TITLES:
        date = f'<p class="date">发布日期：2027年1月{number}日</p>'
        link = f'<a class="attachment" href="file.ashx?id={number}">采购清单.xlsx</a>'
        return in_gbk(f"<h1>{TITLES[number]}</h1>{date}{link}")
    if request.path == "/file.ashx" and number in TITLES:
        return Reply(workbook(number), "application/octet-stream")
    return None


def search(form: dict[str, str]) -> Reply:
    """Only the view state knows the word that was searched for, and the page shown."""
    word, _, shown = b64decode(form.get("__VIEWSTATE", "")).decode().partition("|")
    if "btnSearch" in form and "__VIEWSTATE" in form:
        word, page = form.get("kw", ""), 1
    else:
        page = int(shown or 0) + (form.get("__EVENTTARGET") == "pager$next")
    found = [number for number, title in TITLES.items() if page and word in title]
    # Past the end it shows the last page again.
    page = min(page, -(-len(found) // PER_PAGE))
    rows = "".join(
        f'<tr><td><a href="notice.aspx?id={number}">{TITLES[number]}</a></td></tr>'
        for number in found[(page - 1) * PER_PAGE :][:PER_PAGE]
    )
    state = b64encode(f"{word}|{page}".encode()).decode()
    return in_gbk(f"""<form id="form1" method="post" action="search.aspx">
<input type="hidden" name="__VIEWSTATE" value="{state}"><input type="hidden" name="__EVENTTARGET">
<input name="kw"><input type="submit" name="btnSearch" value="搜索">
<table id="results">{rows}</table><span id="count">共{len(found)}条</span>
<a href="javascript:__doPostBack('pager$next','')">下一页</a></form>""")


def in_gbk(content: str) -> Reply:
    return Reply(f'<meta charset="gb2312">{content}'.encode("gbk"), "text/html")


def workbook(number: int) -> bytes:
    file = BytesIO()
    with Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet("清单")
        sheet.merge_range("A1:C1", "采购清单")
        for line, cells in enumerate([("品名", "数量", "单价"), *items_of(number)], 1):
            sheet.write_row(line, 0, cells)
    return file.getvalue()
