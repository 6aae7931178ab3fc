"""Records against a naive merge, with versions, history and on_record hooks."""

import random
import signal
import sqlite3
from contextlib import closing

import msgspec
import pytest

from rulecrawl import Crawler, UsageError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Batch
from rulecrawl.store.results.rows import NewRows
from rulecrawl.store.store import Store
from tests.support.project import wait_until
from tests.support.site import Reply

COLUMNS = ("id", "a", "b")
TAGS = [f"page {n}" for n in range(6)]


def naive(pages):
    records, conflicts = {}, set()
    for tag in sorted(pages):
        for row in pages[tag]:
            record = records.setdefault(row["id"], dict.fromkeys(COLUMNS))
            for name, value in row.items():
                if value is not None:
                    conflicts |= {row["id"]} if record[name] not in (None, value) else set()
                    record[name] = value
    return records, conflicts


def put(store, tag, rows, turn):
    store.missions.add(Mission("http://h/", page="p", tag=tag), "h", 0, 0, None, 1, None, None)
    batch = Batch("t", COLUMNS, list(map(msgspec.json.encode, rows)), [row["id"] for row in rows])
    mission = store.missions.queue_state(tag).id
    store.rows.delete(old := store.rows.of_mission(mission))
    store.rows.add(NewRows(mission, turn, [batch], [batch.keys], 1.0))
    store.merger.rebuild(("t", row.key) for row in old if row.key not in batch.keys)


@pytest.mark.parametrize("seed", range(60))
def test_records_equal_a_naive_merge_whatever_the_order(tmp_path, seed):
    rng = random.Random(seed)
    pages, versions, followed, mark, turn = {}, {}, {}, 0, 0

    def random_rows():
        values = [None, None, 1, 2]
        return [
            {"id": rng.choice("wxyz"), "a": rng.choice(values), "b": rng.choice(values)}
            for _ in range(rng.randrange(4))
        ]

    with Store.own(tmp_path) as store:
        store.meta.folder.columns, store.meta.job.keys = {"t": list(COLUMNS)}, {"t": ["id"]}
        for _ in range(5):
            store.clear_pass()
            store.meta.current.pass_number += 1
            reached = rng.sample(TAGS, rng.randrange(3, 7))
            for tag in reached:
                pages[tag] = pages[tag] if tag in pages and rng.random() < 0.5 else random_rows()
                put(store, tag, pages[tag], turn := turn + 1)
                assert {r["id"]: r for r in store.records.values("t")} == naive(pages)[0]
            if rng.random() < 0.5:
                for tag in pages.keys() - reached:
                    put(store, tag, [], turn := turn + 1)
                pages = {tag: pages[tag] for tag in reached}
            store.merger.settle_conflicts()

            records, conflicts = naive(pages)
            assert sum(found.records for found in store.records.conflicts()) == len(conflicts)
            for one in store.records.stored("t", everything=True, since=mark):
                followed[one.id] = one.values if one.is_live else None
            mark = store.records.last_change
            assert {key: values for key, values in followed.items() if values} == records
            for key, record in records.items():
                earlier = versions.setdefault(key, [])
                earlier += [record] * (earlier[-1:] != [record])
                history = [one for one in store.records.history("t") if one.id == key]
                assert [one.values for one in history] == earlier
                assert [one.version for one in history] == list(range(1, len(earlier) + 1))


def test_a_key_with_many_rows_costs_the_same_for_each(tmp_path):
    with Store.own(tmp_path) as store:
        steps = []
        store.db.set_progress_handler(lambda: steps.append(1), 100)
        for _ in range(2):
            store.clear_pass()
            store.meta.current.pass_number += 1
            costs = []
            for n in range(600):
                steps.clear()
                turn = store.meta.current.pass_number * 1000 + n
                put(store, f"page {n:04}", [{"id": "x", "a": turn, "b": None}], turn)
                costs.append(len(steps))
            assert sum(costs[-200:-1]) < 2 * sum(costs[1:200]) < 4000


TALKS = {
    "list": {
        "each": "items",
        "format": "json",
        "table": "talks",
        "key": "id",
        "fields": {"id": "id", "title": "title", "speaker": "speaker"},
    }
}


def talks(*titles):
    return {"items": [{"id": n, "title": t, "speaker": n % 2} for n, t in enumerate(titles)]}


def test_rows_with_no_key_change_only_where_the_page_did(serve, project):
    site = serve({"/": talks("a", "b", "b")})
    rules = {"list": {"each": "items", "format": "json", "fields": {"title": "title"}}}
    folder = project.crawl(site.url, rules).crawler.dir
    with Store.read(folder) as store:
        mark = store.records.last_change
    site.pages["/"] = talks("new", "b", "a", "b")
    assert [row["title"] for row in project.crawl().rows] == ["new", "b", "a", "b"]
    with Store.read(folder) as store:
        changed = list(store.records.stored("list", everything=True, since=mark))
    assert [(one.values, one.url) for one in changed] == [({"title": "new"}, f"{site.url}/")]


def test_a_hook_tells_created_from_updated_and_its_writes_outlast_the_rows(serve):
    site = serve({"/": talks("a", "b", "c"), "/f.txt": Reply("file", type="text/plain")})
    crawler = Crawler(site.url, pages=TALKS, fetch={"delay": 0})
    heard = []

    @crawler.on_record("talks")
    def note(change, store):
        heard.append((change.record["title"], change.previous and change.previous["title"]))
        if change.created:
            store.upsert("speakers", {"id": change.record["speaker"]}, key="id")
            store.increment("speakers", change.record["speaker"], "talks")
            store.upsert("talks", change.record | {"file": store.download("/f.txt")})

    crawler.run()
    site.pages["/"] = talks("a", "B", "c", "d")
    report = crawler.run()
    assert heard == [("a", None), ("b", None), ("c", None), ("B", "b"), ("d", None)]
    assert list(crawler.records("speakers")) == [{"id": 0, "talks": 2}, {"id": 1, "talks": 2}]
    records = list(crawler.records("talks"))
    assert [record["title"] for record in records] == ["a", "B", "c", "d"]
    assert {record["file"].rpartition(".")[2] for record in records} == {"txt"}
    assert (report.exit_status, crawler.dir.name in records[0]["file"]) == (0, True)


def test_a_failing_hook_fails_its_page_with_nothing_kept_and_retry_goes_on(serve):
    def reply(request):
        n = int(request.query["p"])
        return {"items": [{"id": n, "title": "t", "speaker": 0}] * (n < 4)}

    rules = {"list": TALKS["list"] | {"paginate": {"number": "p"}}}
    crawler = Crawler(f"{serve({'/': reply}).url}/?p=1", pages=rules, fetch={"delay": 0})
    broken = [2]

    @crawler.on_record("talks")
    def count(change, store):
        store.upsert("totals", {"name": "all"}, key="name")
        store.increment("totals", "all", "talks")
        assert change.record["id"] not in broken

    report = crawler.run()
    assert (report.exit_status, "AssertionError" in report.failures[0].detail) == (3, True)
    assert [r.get("talks", r.get("id")) for r in crawler.records()] == [1, 1]
    broken.clear()
    assert crawler.run(mode="retry").exit_status == 0
    assert [r.get("talks", r.get("id")) for r in crawler.records()] == [1, 2, 3, 3]


def test_a_count_rises_once_for_each_record_through_kills(serve, project):
    def reply(request):
        n = int(request.path[1:])
        return {"items": [{"id": m, "title": "t", "speaker": 0} for m in (n, n + 1)]}

    site = serve({"*": reply})
    (project.folder / "hooks.py").write_text(
        '@crawler.on_record("talks")\n'
        "def count(change, store):\n"
        '    store.upsert("totals", {"name": "all"}, key="name")\n'
        '    store.increment("totals", "all", "talks", change.created)\n'
    )
    ids = {"url": site.url + "/{n}", "for": {"n": "1..600"}}
    project.write(ids, TALKS, {"delay": 0.002}, handlers="hooks.py")
    rng = random.Random(0)
    for _ in range(4):
        goal = len(site.log) + rng.randrange(40, 120)
        run = project.start("run", "job.yaml")
        wait_until(lambda goal=goal: len(site.log) >= goal)
        run.send_signal(signal.SIGKILL)
        run.communicate()
    assert list(project.crawl().crawler.records("totals")) == [{"name": "all", "talks": 601}]


def test_hooks_that_could_never_run_are_refused():
    crawler = Crawler("http://127.0.0.1/", pages=TALKS)

    async def waits(change, store): ...

    with pytest.raises(UsageError, match="must be plain"):
        crawler.on_record("talks")(waits)
    crawler.on_record("talk")(print)
    with pytest.raises(UsageError, match='Did you mean "talks"'):
        crawler.check()


def test_a_hook_may_ask_for_a_record_of_a_table_that_it_is_about_to_make(serve):
    site = serve({"/": "<h1>tea</h1>"})
    crawler = Crawler(site.url, pages={"page": {"fields": {"title": "h1"}}})

    @crawler.on_record("page")
    def note(change, store):
        if store.get("seen", "tea") is None:
            store.upsert("seen", {"name": "tea"}, key="name")

    assert (crawler.run().exit_status, list(crawler.records("seen"))) == (0, [{"name": "tea"}])


def test_an_error_of_a_hooks_own_database_fails_only_its_page(serve):
    site = serve({"/": "<h1>tea</h1>"})
    crawler = Crawler(site.url, pages={"page": {"fields": {"title": "h1"}}})

    @crawler.on_record("page")
    def copy(change, store):
        with closing(sqlite3.connect(":memory:")) as own:
            own.execute("INSERT INTO missing VALUES (1)")

    assert crawler.run().failed == 1


def test_rows_without_a_key_have_the_same_ids_whatever_order_their_pages_came_in(serve):
    site = serve({"/one": "<p>a", "/many": "<p>b<p>c<p>c"})

    def ids(*paths):
        pages = {"page": {"each": "p", "fields": {"text": "."}}}
        crawler = Crawler([site.url + path for path in paths], pages=pages, fetch={"delay": 0})
        crawler.run()
        assert [hit.record for hit in crawler.search("b")] == [{"text": "b"}]
        with Store.read(crawler.dir) as store:
            return {one.id: one.values for one in store.records.stored("page")}

    assert len(first := ids("/one", "/many")) == 4
    assert ids("/many", "/one") == first
