import ssl

import pytest
import trustme

from rulecrawl import Crawler, Mission
from rulecrawl.fetch.cookies import CookieJar
from tests.support.proxies import Proxy
from tests.support.site import Reply, in_turn, page


def test_four_methods_and_three_kinds_of_body(serve, crawl):
    site = serve({"*": page("ok")})
    starts = [
        {"url": site.url, "method": "POST", "data": {"page": 1, "q": "a b&北", "m": ["x", "y"]}},
        {"url": site.url, "method": "POST", "data": {"page": 2}},
        {"url": site.url, "method": "put", "json": {"id": 7, "on": True}},
        {"url": site.url, "data": {"raw": "{a}"}, "headers": {"Content-Type": "text/x"}},
        {"url": site.url, "method": "DELETE"},
        site.url,
        site.url,
    ]
    crawl(starts, fetch={"concurrency": 1})
    form = "application/x-www-form-urlencoded"
    assert [(r.method, r.headers["Content-Type"], r.body) for r in site.requests] == [
        ("POST", form, b"page=1&q=a+b%26%E5%8C%97&m=x&m=y"),
        ("POST", form, b"page=2"),
        ("PUT", "application/json", b'{"id":7,"on":true}'),
        ("POST", "text/x", b"{a}"),
        ("DELETE", None, b""),
        ("GET", None, b""),
    ]


def test_forms_and_queries_use_the_jobs_encoding(serve, crawl):
    site = serve({"*": page("ok")})
    start = {"url": site.url + "/?a={kw}&b=医", "data": {"kw": "{kw}"}}
    crawl(start, fetch={"encoding": "gb2312"}, vars={"kw": "医疗"})
    assert (site.paths, site.requests[0].body) == (
        ["/?a=%D2%BD%C1%C6&b=%D2%BD"],
        b"kw=%D2%BD%C1%C6",
    )


def test_headers_agents_and_referer(serve, crawl):
    site = serve({"/": page("home", 1, 2, 3), "*": page("leaf")})
    headers = {"X-Json": '{"a": 1}', "Content-Length": 99}
    crawl(site.url, fetch={"user_agent": ["one", "two"], "headers": headers, "concurrency": 1})
    assert [r.headers["User-Agent"] for r in site.log] == ["one", "two"] * 2 + ["one"]
    assert site.last("/1").headers["Referer"] == f"{site.url}/"
    assert site.last("/1").headers["X-Json"] == '{"a": 1}'


def test_site_text_cannot_add_a_header(serve):
    site = serve({"*": page("ok")})
    crawler = Crawler(Mission(site.url, headers={"X-Name": "a\r\nX-Evil: 1"}), pages={"p": {}})
    assert [cause.reason for cause in crawler.run().failures] == ["bad_request"]
    assert site.paths == []


def test_cookies_go_back_exactly_also_in_a_later_run(serve, project):
    gbk = "北".encode("gbk").decode("latin-1")
    cookies = [("Set-Cookie", text) for text in ("s=a/b==; Path=/", 't="x"', f"n={gbk}", "own=new")]
    site = serve({"/": Reply(page("home", "/a", "/b"), headers=cookies), "/a": page("a")})
    site.pages["/b"] = in_turn(403, page("b"))
    project.crawl(site.url, fetch={"cookies": {"own": "old", "keep": 1}})
    assert project.cli("retry", "job.yaml").returncode == 0
    sent = [request.headers["Cookie"] for request in site.requests]
    assert sent == ["own=old; keep=1"] + [f'keep=1; s=a/b==; t="x"; n={gbk}; own=new'] * 3


@pytest.mark.parametrize(
    ("line", "url", "is_sent"),
    [
        ("a=1", "https://www.shop.com.cn/d/other", True),
        ("a=1", "https://www.shop.com.cn/other", False),
        ("a=1", "https://www.shop.com.cn/dd", False),
        ("a=1", "https://x.www.shop.com.cn/d/", False),
        ("a=1; Domain=.Shop.com.cn; Path=/", "http://m.shop.com.cn/", True),
        ("a=1; Domain=com.cn; Path=/", "https://bank.com.cn/", False),
        ("a=1; Domain=bank.cn; Path=/", "https://bank.cn/", False),
        ("a=1; Secure", "http://www.shop.com.cn/d/", False),
        ("a=1; Max-Age=5", "https://www.shop.com.cn/d/", False),
        (
            "a=1; Max-Age=50; Expires=Thu, 01 Jan 1970 00:00:00 GMT",
            "https://www.shop.com.cn/d",
            True,
        ),
        ("a=1; expires=Sat, 02-Jan-2027 00:00:00 GMT", "https://www.shop.com.cn/d/", False),
        ("a=1; expires=soon", "https://www.shop.com.cn/d/", True),
    ],
)
def test_where_a_cookie_goes(line, url, is_sent):
    now = 1_800_000_000
    jar = CookieJar({})
    jar.receive("https://www.shop.com.cn/d/page", (line,), now)
    assert CookieJar(jar.take_changes()).header(url, now + 10) == ("a=1" if is_sent else "")


@pytest.fixture
def secure_site(serve, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    return serve({"/": page("secure", "/a"), "/a": page("a")}, tls=context)


@pytest.mark.parametrize(("verify", "titles"), [(True, 0), ("ca.pem", 2), (False, 2)])
def test_tls_is_verified(secure_site, crawl, verify, titles):
    result = crawl(secure_site.url, fetch={"verify": verify})
    assert (len(result.titles), result.causes) == (titles, {} if titles else {"tls": 1})


def test_a_certificate_for_another_name_is_refused(secure_site, crawl):
    result = crawl(f"https://localhost:{secure_site.port}/", fetch={"verify": "ca.pem"})
    assert result.causes == {"tls": 1}


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_proxies_carry_http_and_https(serve, secure_site, crawl, scheme):
    plain = serve({"/": page("plain")})
    with Proxy(scheme, "user:sesame") as proxy:
        fetch = {"proxies": [proxy.url], "verify": "ca.pem"}
        assert crawl([plain.url, secure_site.url], fetch=fetch).titles == ["a", "plain", "secure"]
    assert {port for _, port in proxy.targets} == {plain.port, secure_site.port}
    assert not any("Proxy-Authorization" in r.headers for r in plain.log + secure_site.log)


@pytest.mark.parametrize("scheme", ["http", "socks5"])
def test_a_proxys_password_is_never_shown_or_stored(serve, secure_site, project, scheme):
    with Proxy(scheme, "user:right") as proxy:
        fetch = {"proxies": [f"{scheme}://user:hunter22@{proxy.address}"], "retries": 0}
        project.write([serve({}).url, secure_site.url], fetch=fetch)
        run = project.cli("run", "job.yaml")
    assert run.returncode == 1
    assert "2 proxy" in run.stderr
    assert "hunter22" not in run.stderr + project.cli("status", "job.yaml", "--json").stdout
    assert project.files_with("hunter22") == []
