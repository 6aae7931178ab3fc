import pytest

from tests.support.project import wait_until
from tests.support.site import Reply, page, redirect

pytestmark = pytest.mark.usefixtures("quick_retries")


def one_time_form(serve, first_reply):
    """Each token serves once, and the first submission gets `first_reply`."""
    tokens = []

    def form(_):
        tokens.append(token := str(len(site.log)))
        return f"<form method=post action=/sent><input name=token value={token}></form>"

    def sent(request):
        if request.form["token"] not in tokens:
            return 409
        tokens.remove(request.form["token"])
        return first_reply if site.paths.count("/sent") == 1 else page("found")

    site = serve({"/": form, "/sent": sent})
    return site, {"url": site.url, "form": "form"}


@pytest.mark.parametrize("status", [503, 419])
def test_a_form_is_fetched_again_before_it_is_retried(serve, crawl, status):
    site, start = one_time_form(serve, status)
    assert crawl(start).titles == ["found"]
    assert site.paths == ["/", "/sent"] * 2


@pytest.mark.parametrize(("status", "attempts"), [(503, 4), (403, 2)])
def test_a_form_runs_out_of_attempts(serve, crawl, status, attempts):
    site, start = one_time_form(serve, status)
    site.pages["/sent"] = status
    assert crawl(start).causes == {"http_error": 1}
    assert site.paths == ["/", "/sent"] * attempts


def test_a_form_is_fetched_again_after_a_kill(serve, project):
    site, start = one_time_form(serve, Reply(delay=30))
    project.write(start, fetch={"delay": 0.2, "robots": False})
    with project.start("run", "job.yaml") as run:
        wait_until(lambda: "/sent" in site.paths)
        run.kill()
    assert project.crawl().titles == ["found"]


@pytest.mark.parametrize("how", [{}, {"form": "form"}])
def test_searches_that_redirect_to_one_url_keep_their_own_rows(serve, crawl, how):
    def search(request):
        if request.method == "GET":
            return "<form method=post><input name=q></form>"
        return redirect("/results", Set_Cookie=f"q={request.form['q']}")

    site = serve({"/": search, "/results": lambda request: page(request.headers["Cookie"])})
    start = {"url": site.url, "data": {"q": "{q}"}, "for": {"q": ["a", "b"]}, **how}
    result = crawl(start, fetch={"per_host": 1})
    assert result.titles == ["q=a", "q=b"]
    assert result.crawler.run(mode="replay").exit_status == 0
    assert list(result.crawler.records()) == result.rows
