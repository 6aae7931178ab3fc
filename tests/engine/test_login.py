import pytest

from rulecrawl import RulecrawlError
from tests.support.project import wait_until
from tests.support.site import Reply, in_turn, page, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")

PASSWORD = "p&ss $word"
LOGIN_FORM = (
    "<form id=login method=post><input type=hidden name=csrf value='${PASSWORD}'>"
    "<input name=user><input name=password></form>"
)


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv("PASSWORD", PASSWORD)


class Sessions:
    """Each session opens a fixed number of pages."""

    def __init__(self, lifetime):
        self.lifetime = lifetime
        self.count = self.left = 0

    def begin(self):
        self.count, self.left = self.count + 1, self.lifetime
        return f"token-{self.count}"

    def admits(self, token):
        self.left -= token == f"token-{self.count}"
        return token == f"token-{self.count}" and self.left >= 0


def token_api(serve, sessions):
    def log_in(request):
        assert "Authorization" not in request.headers
        return {"data": {"token": sessions.begin()}} if request.json["pw"] == PASSWORD else {"e": 1}

    def guarded(request):
        if not sessions.admits(request.headers["Authorization"].removeprefix("Bearer ")):
            return 401
        return page(request.path, *range(29))

    site = serve({"/login": log_in, "*": guarded})
    login = {
        "url": f"{site.url}/login",
        "json": {"pw": "${PASSWORD}"},
        "fields": {"token": "data.token"},
        "expired": 401,
    }
    return site, {"login": login, "fetch": {"headers": {"Authorization": "Bearer {token}"}}}


def test_a_token_goes_in_later_headers_and_each_expiry_costs_one_login(serve, project):
    site, keys = token_api(serve, sessions := Sessions(lifetime=12))
    keys["fetch"] |= {"retries": 0}
    result = project.crawl(site.url, **keys)
    assert (result.report.done, result.report.failed, sessions.count) == (30, 0, 3)
    assert site.paths[0] == "/login"
    assert project.files_with(PASSWORD) == project.files_with("token-") == []


def test_a_page_that_never_opens_costs_one_fresh_login(serve, crawl):
    site, keys = token_api(serve, sessions := Sessions(lifetime=99))
    site.pages["/5"] = 401
    result = crawl(site.url, **keys)
    assert (result.report.done, result.causes, sessions.count) == (29, {"login": 1}, 2)


def test_a_login_that_opens_nothing_is_not_repeated_for_every_page(serve, crawl):
    site, keys = token_api(serve, sessions := Sessions(lifetime=0))
    result = crawl({"url": site.url + "/{n}", "for": {"n": "1..20"}}, **keys)
    assert (result.causes, sessions.count) == ({"login": 20}, 3)


def test_a_wrong_password_stops_the_run_before_any_page(serve, project):
    site, keys = token_api(serve, Sessions(lifetime=99))
    project.write(site.url, **keys)
    run = project.cli("run", "job.yaml", env={"PASSWORD": "mistyped"})
    assert (run.returncode, site.paths) == (1, ["/login"])
    assert "failed: its reply has no token" in run.stderr
    assert project.crawl().report.done == 30


def form_site(serve, sessions):
    def log_in(request):
        if request.method == "GET":
            return Reply(LOGIN_FORM, headers={"Set-Cookie": "visit=1"})
        expected = {"csrf": "${PASSWORD}", "user": "me", "password": PASSWORD}
        if request.form != expected or "visit=1" not in request.headers["Cookie"]:
            return LOGIN_FORM
        return redirect("/welcome", Set_Cookie=f"sid={sessions.begin()}")

    def guarded(request):
        if not sessions.admits((request.headers["Cookie"] or "").partition("sid=")[2]):
            return redirect("/login")
        return (
            Reply(b"x", type="text/plain")
            if "txt" in request.path
            else page(request.path, *range(9))
        )

    site = serve({"/login": log_in, "/welcome": page("welcome"), "*": guarded})
    data = {"user": "me", "password": "${PASSWORD}"}
    return site, {"url": f"{site.url}/login", "form": "#login", "data": data, "expired": "#login"}


def test_a_form_login_that_expires_into_the_login_page(serve, crawl):
    site, login = form_site(serve, sessions := Sessions(lifetime=8))
    fields = {"title": "h1", "file": {"value": "{title}.txt", "download": True}}
    result = crawl(site.url, {"page": {"fields": fields, "follow": "a"}}, login=login)
    assert result.titles == ["/", *(f"/{n}" for n in range(9))]
    assert (result.report.files, result.report.failed, sessions.count) == (10, 0, 3)


def test_a_form_that_comes_back_is_a_failed_login(serve, crawl, monkeypatch):
    monkeypatch.setenv("PASSWORD", "mistyped")
    site, login = form_site(serve, Sessions(lifetime=99))
    with pytest.raises(RulecrawlError, match=r"matches login\.expired"):
        crawl(site.url, login=login)


def test_the_login_is_retried_and_is_free_of_the_budget(serve, crawl):
    site = serve({"/login": in_turn(503, {"key": "abcdef"}), "/?k=abcdef": page("in")})
    login = {"url": f"{site.url}/login", "data": {"a": 1}, "fields": {"key": "key"}}
    assert crawl(site.url + "/?k={key}", login=login, max_pages=1).titles == ["in"]


@pytest.mark.parametrize("concurrency", [1, 64])
def test_a_logout_link_fails_alone(serve, crawl, concurrency):
    site, login = form_site(serve, sessions := Sessions(lifetime=99))
    site.pages["/logout"] = lambda _: sessions.begin() and redirect("/login")
    site.pages["/home"] = page("home", "/logout", *range(9))
    result = crawl(f"{site.url}/home", login=login, fetch={"concurrency": concurrency})
    assert (result.report.done, result.causes) == (10, {"login": 1})


def test_short_sessions_lose_no_page_to_the_others_in_flight(serve, crawl):
    site, keys = token_api(serve, Sessions(lifetime=2))
    assert crawl(site.url, **keys).report.done == 30


def test_a_late_answer_to_an_old_session_leaves_the_new_ones_cookie(serve, crawl):
    site, login = form_site(serve, sessions := Sessions(lifetime=99))

    def late(_):
        wait_until(lambda: site.paths.count("/welcome") == 2)
        return redirect("/login", Set_Cookie="sid=anonymous")

    guarded = site.pages["*"]
    site.pages["/slow"] = lambda r: (late if site.paths.count("/slow") == 1 else guarded)(r)
    site.pages["/quick"] = in_turn(redirect("/login"), page("quick"))
    result = crawl([f"{site.url}/slow", f"{site.url}/quick"], login=login)
    assert (result.causes, sessions.count) == ({}, 2)


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_a_chain_that_needs_no_session_goes_on_after_a_new_token(serve, crawl, method):
    site, keys = token_api(serve, sessions := Sessions(lifetime=2))

    def orders(request):
        if not sessions.admits(request.headers["Authorization"].removeprefix("Bearer ")):
            return 401
        at = int(request.query.get("cursor", "0")[-1])
        return {"items": [at], "next": f"/orders?cursor=b3JkZXJzOjEy{at + 1}" if at < 4 else None}

    site.pages["/orders"] = orders
    start = {"url": f"{site.url}/orders"} | ({"json": {"q": "tea"}} if method == "POST" else {})
    listing = {"format": "json", "each": "items", "fields": {"n": "."}}
    result = crawl(start, {"orders": listing | {"paginate": {"next": "next"}}}, **keys)
    assert ([row["n"] for row in result.rows], result.causes) == ([0, 1, 2, 3, 4], {})
    assert (site.paths.count("/orders"), sessions.count) == (1, 3)
