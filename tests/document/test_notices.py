"""What pages and API answers say about themselves. The pages imitate the vendors' own."""

import random

import pytest

from rulecrawl.document.document import Document
from rulecrawl.document.notices import (
    Notice,
    excerpt,
    heading,
    is_bare,
    is_challenge,
    likeness,
    notice_of,
    steady,
)
from rulecrawl.model.response import Response

URL = "https://shop.example/tea/3?page=2"
OK = Response(URL)
ARTICLE = f"<p>{'Tea is grown on hills and dried in the sun. ' * 8}</p>" * 8
LOGIN = "<form>Please log in <input name=user><input type=password> 请输入验证码</form>"


def page(source: str) -> Document:
    return Document(source.encode(), "text/html; charset=utf-8")


def sniffed(source: str) -> Document:
    return Document(source.encode())


@pytest.mark.parametrize(
    "source",
    [
        "<html><title>Just a moment</title><p>Checking your browser</p></html>",
        "<title>Just a moment...</title><script>window._cf_chl_opt={}</script>",
        "<title>Attention Required! | Cloudflare</title><h1>Sorry, you have been blocked</h1>",
        "<script>window.gokuProps={}</script><div id=challenge-container></div>",
        '<title>Access Denied</title>You don\'t have permission to access "http://a.example/"',
        "<iframe id=main-iframe src='/_Incapsula_Resource?x=1'></iframe>",
        "<title>a.example</title><script src='https://ct.captcha-delivery.com/c.js'></script>",
        "<title>Request Rejected</title>The requested URL was rejected. Your support ID is: 1",
        "<title>Amazon.com</title><form action=/errors/validateCaptcha></form>",
        "<title>Making sure you're not a bot!</title><script id=anubis_challenge>{}</script>",
        "<script>var arg1='AB';setCookie('acw_sc__v2',x)</script>",
        "<script>$_ts=window['$_ts'];$_ts.nsd=1</script>",
        "<title>网站防火墙</title><p>您的请求带有不合法参数，已被网站管理员设置拦截！",
        "<title>百度安全验证</title><div>网络不给力，请稍后重试</div>",
        "<h2>环境异常</h2><p>当前环境异常，完成验证后即可继续访问。",
    ],
)
def test_a_challenge_is_known_by_its_body(source: str) -> None:
    assert is_challenge(page(source), OK)
    assert notice_of(page(source)) is Notice.CHALLENGE


def test_a_challenge_is_known_by_its_header() -> None:
    assert is_challenge(sniffed("{}"), Response(URL, headers=[(b"cf-mitigated", b"challenge")]))
    assert not is_challenge(sniffed("{}"), Response(URL, headers=[(b"server", b"cloudflare")]))


@pytest.mark.parametrize(
    "source",
    [
        "<title>Just a Moment</title><h1>Just a Moment</h1><p>A novel. £9.99",
        "<title>Access Denied</title><h1>Access Denied</h1><p>In stock",
        "<title>Verify You Are Human | Shop</title><h1>Verify You Are Human</h1><p>Poems",
        "<title>CAPTCHA</title><p>A CAPTCHA asks you to verify you are human.",
        f"<title>Just a moment</title><p>Checking your browser</p>{ARTICLE}",
        "<title>Contact</title><form>Please verify you are human<div class=g-recaptcha></div>",
        "<title>Tea</title><h1>Tea</h1><script src=/cdn-cgi/challenge-platform/main.js></script>",
        "<noscript>Enable JavaScript and cookies to continue</noscript><div id=app></div>",
        "<div id=app></div><script src='/_Incapsula_Resource?SWJIYLWA=1'></script>",
        "<title>通知</title><script>$_ts=window['$_ts']</script><p>放假通知",
        "<script></script><p>Look for <code>_cf_chl_opt</code>",
    ],
)
def test_content_is_no_challenge(source: str) -> None:
    assert not is_challenge(page(source), OK)


WORDS = {
    Notice.REFUSAL: [
        *("Too many requests", "访问过于频繁", "请先登录", "請先登入", "Zugriff verweigert"),
        *("Down for maintenance", "No results. Please try again later.", LOGIN),
        "Please <a href=/login>log in</a> to continue",
    ],
    Notice.NO_RESULTS: [
        *("No results", "No more items", "Nothing found", "0 results", "暂无数据", "查無資料"),
        *("没有找到相关商品", "Aucun résultat", f"No results{LOGIN}"),
    ],
    Notice.NOT_FOUND: ["Page not found", "商品不存在", "頁面不存在", "Страница не найдена"],
    None: [
        *("10 results", "1,000 results", "There are no items in your cart", "暂无评论"),
        *("<a href=/login>请先登录</a>", "<nav>Please log in</nav>", f"<aside>{LOGIN}</aside>"),
        *("<p hidden>No results", "<p style='display: none'>暂无数据", "<template>No results"),
        *("To post an event, please log in", "It is no error if the user does not exist"),
        f"<h2>Too many requests</h2>{ARTICLE}",
    ],
}


@pytest.mark.parametrize(("words", "notice"), [(w, n) for n in WORDS for w in WORDS[n]])
def test_what_a_page_says(words: str, notice: Notice | None) -> None:
    assert notice_of(page(f"<title>Shop</title><div>{words}</div>")) is notice


ANSWERS = {
    Notice.REFUSAL: [
        "Too Many Requests",
        '{"errors": [{"message": "boom"}], "data": null}',
        '{"error": "nope"}',
        '{"error": 1}',
        '{"success": false}',
        '{"status": "fail"}',
        '{"errcode": 40001, "errmsg": "bad"}',
        '{"code": 1, "msg": "访问过于频繁"}',
        '{"code": 401, "msg": "token不存在"}',
        '{"message": "API rate limit exceeded"}',
        '{"base_resp": {"ret": 200013, "err_msg": "freq control"}}',
        "<Error><Code>SlowDown</Code><Message>Reduce your rate</Message></Error>",
        "<s:Envelope xmlns:s='x'><s:Body><s:Fault><faultstring>boom</faultstring></s:Fault>"
        "</s:Body></s:Envelope>",
    ],
    Notice.NO_RESULTS: ['{"code": 5, "msg": "暂无数据"}', '{"error": "No results"}'],
    Notice.NOT_FOUND: ['{"detail": "Not found."}', '{"error": {"message": "No such book"}}'],
    None: [
        '{"errors": [], "error": null, "code": 0, "msg": "ok", "items": []}',
        '{"code": "A00006", "msg": "操作成功", "data": []}',
        '{"error": {"code": 0, "message": ""}}',
        '{"error": "0"}',
        '{"message": "hello"}',
        '{"message": "Access denied", "replies": [1]}',
        "[]",
        "<rss><channel><title>Access denied</title></channel></rss>",
    ],
}


@pytest.mark.parametrize(("body", "notice"), [(b, n) for n in ANSWERS for b in ANSWERS[n]])
def test_what_an_api_says(body: str, notice: Notice | None) -> None:
    assert notice_of(sniffed(body)) is notice


def test_heading() -> None:
    assert heading(page("<title> A\n shop </title><h1>Tea <b>3</b></h1>")) == "A shop | Tea 3"
    assert heading(page("<script>x</script><p>Tea")) == "Tea"
    assert heading(sniffed("x" * 300)) == "x" * 200


def test_is_bare() -> None:
    assert is_bare(page("<h1>Go away</h1><ul><li>Why</ul>"))
    assert is_bare(sniffed("Go away"))
    assert not is_bare(sniffed("{}"))
    for rest in ("<ul> </ul>", "<table><tr><th>A</table>", "<div id=results>", "<a href=/>a" * 10):
        assert not is_bare(page(f"<h1>Tea</h1>{rest}"))


def test_excerpt() -> None:
    assert excerpt(page("<title>Shop</title><nav>Home</nav><p>Go\n\x1baway")) == "Shop | Go away"
    assert excerpt(sniffed('{"code": 9, "msg": "太快了"}')) == "太快了"
    assert excerpt(sniffed('{"items": []}')) == '{"items": []}'
    assert excerpt(page("")) == ""


def test_likeness_leaves_out_what_differs_between_requests() -> None:
    one = page("<p>No /a for 10.0.0.1 at 2024-05-01T10:00:01Z. Ray 8fcb3f8a0cc56750")
    two = page("<p>No /b/c for 2001:db8::1 at 2024-05-02T11:30:59Z. Ray 7acb3f8a0cc5675e")
    assert likeness(one, "http://x.example/a") == likeness(two, "http://x.example/b/c")
    assert likeness(page("Tea 3"), URL) != likeness(page("Tea 4"), URL)
    assert likeness(page("<img src=a.png>"), URL) != likeness(page("<img src=b.png>"), URL)
    assert steady("See /about, not /a", "http://x.example/a") == "See /about, not"
    assert steady(f"Tea 3 {URL} 1234567 Mon, 04 Jan 2027 16:11:12", URL) == "Tea 3"


@pytest.mark.parametrize(
    "content_type",
    ["", "text/html", "application/json", "text/xml", "text/plain; charset=gbk", "text/csv"],
)
def test_no_body_raises(content_type: str) -> None:
    bodies = [b"", b"%PDF-1", b"PK\x03\x04", b"{", b"<", b"\xff\xfe<", b"[" * 9999, b"<i>" * 9999]
    bodies += [b'{"error": "\\ud800"}', b'{"code": [], "ok": {}}', b"<?xml?><a>", b"\0" * 9]
    for body in bodies + [random.Random(seed).randbytes(80) for seed in range(50)]:
        document = Document(body, content_type)
        assert not is_challenge(document, OK)
        for function in (heading, notice_of, is_bare):
            function(document)
        assert excerpt(document).isprintable()
        assert likeness(document, "http://[")
