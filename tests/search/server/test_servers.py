import json
import uuid

import pytest
import yaml

from rulecrawl import Crawler, StoreError
from rulecrawl.job.job import Job
from rulecrawl.search.server import publishing
from rulecrawl.search.server.rest_client import RestClient
from rulecrawl.search.server.server_index import ServerIndex
from rulecrawl.store.store import Store
from tests.support import opensearch
from tests.support.searching import COMPLETED, FOUND, TALKS, ids, odd_queries

pytestmark = [pytest.mark.xdist_group("opensearch"), pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def server():
    if not opensearch.PREFIX.exists():
        pytest.skip("OpenSearch is not here: run scripts/fetch-opensearch")
    with opensearch.serve() as url:
        yield url


@pytest.fixture
def url(server):
    return f"{server}/t{uuid.uuid4().hex}"


def export(shelf, url, everything=False):
    with Store.read(shelf.folder) as store:
        search = Job.load(shelf.project.job).spec.search
        return publishing.export(url, store, list(store.meta.folder.columns), search, everything)


def all_ids(url):
    return sorted(ids(ServerIndex(url).search("-nothing", limit=100)))


def test_the_server_answers_as_the_embedded_index_does(shelf, url):
    embedded, remote = shelf.fill(), ServerIndex(url)
    assert export(shelf, url) == ({"talks": 6}, [])
    assert {query: set(ids(remote.search(query))) for query in FOUND} == FOUND
    for query in ["爬虫", "和服", "run polite"]:
        assert [hit[1:] for hit in remote.search(query)] == [h[1:] for h in embedded.search(query)]
    found = {p: [(text.lower(), weight) for text, weight in remote.suggest(p)] for p in COMPLETED}
    assert found == COMPLETED
    for query in odd_queries(150):
        assert set(ids(remote.search(query))) <= {talk["id"] for talk in TALKS}
        assert len(remote.suggest(query)) <= 10


def test_only_changes_are_sent_and_gone_records_are_removed(shelf, url):
    shelf.fill()
    export(shelf, url)
    assert export(shelf, url) == ({"talks": 0}, [])
    shelf.fill([TALKS[0] | {"title": "茶叶"}, *TALKS[1:5]])
    assert export(shelf, url) == ({"talks": 1}, [])
    assert all_ids(url) == [1, 2, 3, 4, 5]
    assert ids(ServerIndex(url).search("茶")) == [1]
    assert export(shelf, url, everything=True) == ({"talks": 6}, [])
    assert all_ids(url) == [1, 2, 3, 4, 5, 6]


def test_a_rejected_record_is_reported_until_it_is_mended(shelf, url):
    typed = {"n": {"json": "n", "type": "int"}}
    shelf.fill([{"id": 1, "n": 10**30}, {"id": 2, "n": 5}], None, **typed)
    for written in (1, 0):
        counts, (message,) = export(shelf, url)
        assert counts == {"talks": written}
        assert message.startswith("talks 1: rejected: failed to parse field [n]")
    shelf.fill([{"id": 1, "n": 7}, {"id": 2, "n": 5}], None, **typed)
    assert export(shelf, url) == ({"talks": 1}, [])
    assert ids(ServerIndex(url).search("n:>5.5")) == [1]


def test_a_rejected_record_without_a_key_is_tried_again(shelf, project, serve, url):
    site = serve({"/": f"<p>{10**30}<p>5"})
    fields = {"n": {"css": ".", "type": "int"}}
    project.crawl(site.url, {"talks": {"each": "p", "fields": fields}})
    first, again = export(shelf, url), export(shelf, url)
    assert (first[0], len(first[1])) == ({"talks": 1}, 1)
    assert again == ({"talks": 0}, first[1])


def test_records_of_any_shape_come_back_as_they_were(shelf, url):
    records = [
        {"id": "k" * 600, "_id": "Learn Python", "sub": [{"name": "oolong", "n": 5}], "ok": True},
        {"id": 10**30, "_id": "Teach Python", "sub": "green", "ok": "茶" * 20_000},
    ]
    embedded, remote = shelf.fill(records, None, **{"a.b": "sub"}), ServerIndex(url)
    assert export(shelf, url) == ({"talks": 2}, [])
    for query in ["oolong", "a.b:>4", "ok:true", "_id:teach", "茶"]:
        assert [hit[1:] for hit in remote.search(query)] == [embedded.search(query)[0][1:]]
    assert remote.suggest("pyt") == [("Learn Python", 1), ("Teach Python", 1)]


def test_an_index_of_someone_else_is_left_alone(shelf, url):
    shelf.fill()
    other, path = RestClient(url), f"/{url.rpartition('/')[2]}.talks"
    other.call("PUT", f"{path}/_doc/1?refresh=true", {"mine": True})
    with pytest.raises(StoreError, match="holds something else"):
        export(shelf, url)
    assert other.call("GET", f"{path}/_count")["count"] == 1
    with pytest.raises(StoreError, match="holds no crawl yet"):
        ServerIndex(url).search("x")


def test_the_commands_export_and_ask_under_the_name_of_the_job(shelf, project, server):
    shelf.fill()
    assert project.cli("export", "job.yaml", "-o", server).returncode == 0
    assert RestClient(server).call("GET", "/job/_count")["count"] == 6
    shelf.fill(TALKS[:2])
    assert project.cli("run", "job.yaml", "--fresh", "-o", server).returncode == 3
    assert RestClient(server).call("GET", "/job/_count")["count"] == 6
    assert project.cli("accept", "job.yaml", "-o", server).returncode == 0
    assert RestClient(server).call("GET", "/job/_count")["count"] == 2
    elastic = server.replace("opensearch:", "elasticsearch:")
    hit = json.loads(project.cli("search", "job.yaml", "爬虫", "--json", "--on", elastic).stdout)
    assert hit["highlights"]["title"] == "分布式<mark>爬虫</mark>框架"
    assert project.cli("suggest", "job.yaml", "框", "--on", server).stdout == "分布式爬虫框架\n"


def test_the_server_folds_as_the_embedded_index_does(shelf, url):
    titles = ["Straße", "ﬁne", "20㎡", "第Ⅱ章", "好茶……真香", "𝐁𝐨𝐥𝐝", "ｶﾞｽ", "上　下"]
    titles += ["𠮷野家", "a𠮷"]
    titles += ["python을", "15일", "cafe\u0301", "İstanbul", "हिंदी", "tea😀time", "都ｺﾞﾑ", "人々"]
    embedded = shelf.fill([{"id": n, "title": title} for n, title in enumerate(titles)], None)
    assert export(shelf, url) == ({"talks": len(titles)}, [])
    for n, title in enumerate(titles):
        for query in (f'"{title}"', f'title:="{title}"'):
            assert ids(ServerIndex(url).search(query)) == ids(embedded.search(query)) == [n], query
    for query in ["𠮷", "𠮷野", "python", "일", "ゴム"]:
        assert {*ids(ServerIndex(url).search(query))} == {*ids(embedded.search(query))} != set()


def test_the_server_filters_numbers_of_any_size(shelf, url):
    shelf.fill([{"id": 1, "n": 1e-7}, {"id": 2, "n": 1e22}], None, id={"json": "id", "type": "int"})
    export(shelf, url)
    for query, found in {"n:=1e-07": [1], "n:=1e+22": [2], "id:<1e30": [1, 2]}.items():
        assert sorted(ids(ServerIndex(url).search(query))) == found


def test_a_wide_table_is_taken(shelf, url):
    shelf.fill([{"id": 1} | {f"c{n}": f"v{n}" for n in range(400)}], None)
    assert export(shelf, url) == ({"talks": 1}, [])
    assert ids(ServerIndex(url).search("v399")) == [1]


def test_documents_outlast_a_fresh_crawl_until_it_is_complete(shelf, project, url):
    shelf.fill(TALKS[:3])
    export(shelf, url)
    shelf.fill(TALKS[:2])
    job = yaml.safe_load(project.job.read_text("utf-8"))
    job["start"] = [job["start"], f"{job['start']}?more"]
    Crawler(**job, dir=shelf.folder, max_pages=1).run(url, fresh=True)
    assert all_ids(url) == [1, 2, 3]
    Crawler(**job, dir=shelf.folder).run(url)
    assert all_ids(url) == [1, 2]


def test_documents_keep_a_field_that_empties_across_fresh(serve, project, url):
    site = serve({"/": "".join(f"<li><i>{n}</i><b>green</b>" for n in range(10))})
    project.write(site.url, {"tea": {"each": "li", "key": "id", "fields": {"id": "i", "c": "b"}}})
    crawler = Crawler.from_file(project.job)
    crawler.run(url)
    site.pages["/"] = site.pages["/"].replace("b>", "em>")
    for _ in range(2):
        assert crawler.run(url, fresh=True).exit_status == 3
        assert len(ServerIndex(url).search("green")) == 10
    assert crawler.accept(url).exit_status == 0
    assert ServerIndex(url).search("green") == []


def test_documents_of_another_crawl_folder_go_only_when_accepted(shelf, project, url):
    shelf.fill()
    export(shelf, url)
    shelf.fill(TALKS[:5])
    other = Crawler.from_file(project.job, dir=project.folder / "other.crawl")
    assert (other.run(url).exit_status, len(all_ids(url))) == (3, 6)
    assert (other.accept(url).exit_status, len(all_ids(url))) == (0, 5)
