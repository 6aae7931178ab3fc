import pytest

from tests.support.catalogue import Catalogue, hits
from tests.support.site import Raw

pytestmark = pytest.mark.usefixtures("quick_retries")


def kill_at(project, site, at):
    """Run the job until the site has acted on this request, but not yet answered it."""

    def before(number, request):
        if number == at:
            site.before = lambda *_: None
            site.answer(request)
            process.kill()
        return Raw(b"") if number == at else None

    site.before = before
    process = project.start("run", project.job)
    process.communicate(timeout=30)
    assert process.returncode == -9


@pytest.mark.parametrize("at", [2, 3, 5, 6])
@pytest.mark.parametrize(("ask", "turn", "via"), [("post", "next", True), ("form", "form", False)])
def test_a_kill_mixes_up_no_searches(serve, project, ask, turn, via, at):
    site = Catalogue(serve, ask, turn, via)
    project.write(**site.job(), fetch={"delay": 0.03})
    kill_at(project, site, at)
    assert hits(site.crawl(project.crawl)) == site.hits


@pytest.mark.parametrize("turn", ["next", "form"])
@pytest.mark.parametrize("is_alive", [True, False])
def test_a_resume_logs_in_only_if_the_session_died(serve, project, turn, is_alive):
    site = Catalogue(serve, "form", turn, login=True, terms=["oolong"])
    project.write(**site.job(), fetch={"delay": 0.1})
    kill_at(project, site, 6)
    if not is_alive:
        site.sessions.clear()
    assert hits(site.crawl(project.crawl)) == site.hits
    assert site.logins == site.site.paths.count("/search") == 2 - is_alive


@pytest.mark.parametrize("at", [3, 4, 5, 7, 9])
@pytest.mark.parametrize(
    ("ask", "turn", "via"),
    [("form", "form", False), ("post", "next", True), ("query", "next", True)],
)
def test_a_search_outlives_its_login(serve, crawl, ask, turn, via, at):
    site = Catalogue(serve, ask, turn, via, login=True)
    site.before = lambda number, _: site.sessions.clear() if number == at else None
    result = site.crawl(crawl, archive=True)
    assert (hits(result), site.logins) == (site.hits, 2)
    assert result.crawler.run(mode="replay").exit_status == 0
    assert sorted(row["hit"] for row in result.crawler.records()) == site.hits


def test_a_search_that_no_session_lasts_through_fails(serve, crawl):
    site = Catalogue(serve, login=True, terms=["oolong"])
    site.before = lambda _, request: site.sessions.clear() if "page=3" in request.path else None
    result = site.crawl(crawl)
    assert (result.causes, [row["hit"] for row in result.rows]) == ({"login": 1}, site.hits[:4])


class Shelf:
    """Thirty items, five to a page. `change` is applied once, after the second page is served."""

    def __init__(self, serve, kind):
        self.items, self.change = list(range(30)), None
        self.site = serve({"/": self.page, "*": lambda request: f"<h1>{request.path[1:]}</h1>"})
        listing = {"each": "li", "fields": {"n": "."}, "paginate": {"next": "a.next"}}
        self.pages = {"list": listing | ({"key": "n"} if kind == "keyed" else {})}
        if kind == "links":
            listing = {"follow": {"css": "li a", "page": "item"}, "paginate": {"next": "a.next"}}
            self.pages = {"list": listing, "item": {"fields": {"n": "h1"}}}

    def page(self, request):
        at = int(request.query.get("at", 0))
        rows = "".join(f"<li><a href=/{n}>{n}</a></li>" for n in self.items[at : at + 5])
        if at == 5 and self.change:
            self.change, _ = None, self.change(self.items)
        return rows + f"<a class=next href='?at={at + 5}'>next</a>" * (at + 5 < len(self.items))


CHANGES = {
    "removal": lambda items: items.remove(2),
    "removals": lambda items: items.__delitem__(slice(0, 7)),
    "insertion": lambda items: items.insert(0, 99),
    "bump": lambda items: items.insert(0, items.pop(22)),
    "bump of the last": lambda items: items.insert(0, items.pop()),
    "sinking": lambda items: items.append(items.pop(1)),
}


@pytest.mark.parametrize("kind", ["keyed", "keyless", "links"])
@pytest.mark.parametrize("change", CHANGES)
def test_an_item_that_slips_between_pages_stays(serve, crawl, kind, change):
    shelf = Shelf(serve, kind)
    crawl(shelf.site.url, shelf.pages, archive=True)
    shelf.change = CHANGES[change]
    result = crawl()
    found = sorted(int(row["n"]) for row in result.rows)
    assert (result.report.exit_status, set(shelf.items) - {99} - set(found)) == (0, set())
    assert result.crawler.run(mode="replay").exit_status == 0
    assert sorted(int(row["n"]) for row in result.crawler.records()) == found
    assert sorted(int(row["n"]) for row in crawl().rows) == sorted(shelf.items)


@pytest.mark.parametrize("kind", ["keyed", "keyless", "links"])
def test_an_item_that_leaves_the_middle_of_a_page_costs_no_second_walk(serve, crawl, kind):
    shelf = Shelf(serve, kind)
    crawl(shelf.site.url, shelf.pages)
    shelf.items.remove(12)
    assert sorted(int(row["n"]) for row in crawl().rows) == shelf.items
    assert shelf.site.paths.count("/") == 2
