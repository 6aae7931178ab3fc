import json
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from rulecrawl import Crawler, JobError, StoreError
from rulecrawl.job.spec import SearchSpec
from rulecrawl.search.embedded import sync
from rulecrawl.search.embedded.index import Index
from rulecrawl.search.layout import check
from tests.support.project import wait_until
from tests.support.searching import TALKS, ids

MANY = [
    {"id": n, "title": f"第{n}讲 分布式爬虫框架", "text": "天气很好。" * 9} for n in range(8000)
]


def files(shelf, pattern="*.idx"):
    return {
        path: path.stat().st_mtime_ns for path in shelf.folder.glob(f"crawl.search/**/{pattern}")
    }


def test_an_open_index_follows_changes_without_being_rebuilt(shelf):
    index = shelf.fill()
    assert ids(index.search("框架")) == [1]
    before = files(shelf)
    shelf.fill([TALKS[0] | {"title": "分布式存储"}, *TALKS[1:5], {"id": 7, "title": "新框架"}])
    assert ids(index.search("title:存储", catch_up=False)) == []
    assert ids(index.search("框架")) == [7]
    assert ids(index.search("存储")) == [1]
    assert ids(index.search("京都")) == []
    assert [text for text, _ in index.suggest("分布式") + index.suggest("京都")] == ["分布式存储"]
    assert before.items() < files(shelf).items()


def test_a_sound_index_is_used_as_it_is_even_from_a_copy(shelf, tmp_path):
    shelf.fill(search=None).catch_up()
    copy = shutil.copytree(shelf.folder, tmp_path / "copy", copy_function=shutil.copy)
    assert ids(Index(copy).search("框架")) == [1]
    assert {p.name for p in copy.rglob("*.idx")} == {path.name for path in files(shelf)}


def flip_a_byte(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 3] ^= 0xFF
    path.write_bytes(data)


@pytest.mark.parametrize("harm", [flip_a_byte, lambda p: p.write_bytes(b""), lambda p: p.unlink()])
def test_a_damaged_index_is_rebuilt(shelf, harm):
    shelf.fill().catch_up()
    for pattern in ["*.idx", "*.term", "*.store", "meta.json", ".managed.json", "state.json"]:
        for path in files(shelf, pattern):
            harm(path)
        index = shelf.index()
        assert set(ids(index.search("爬虫"))) == {1, 3}, pattern
        assert index.suggest("框") == [("分布式爬虫框架", 5)], pattern


def test_it_is_rebuilt_when_lost_or_made_otherwise(shelf, monkeypatch):
    shelf.fill().catch_up()
    shutil.rmtree(shelf.folder / "crawl.search")
    assert len(shelf.index().search("爬虫")) == 2
    before = files(shelf)
    monkeypatch.setattr(sync, "FORMAT", 0)
    assert len(shelf.index().search("爬虫")) == 2
    assert not before.keys() & files(shelf).keys()
    assert ids(Index(shelf.folder, {"talks": SearchSpec({"title": 1})}).search("爬虫")) == [1]


def test_an_open_index_follows_a_fresh_crawl(shelf, project):
    index = shelf.fill()
    assert len(index.search("爬虫")) == 2
    shelf.fill(TALKS[2:])
    Crawler.from_file(project.job).run(fresh=True)
    assert ids(index.search("爬虫")) == [3]


def test_a_change_applied_twice_gives_no_copies(shelf):
    shelf.fill().catch_up()
    (state,) = shelf.folder.glob("crawl.search/*/state.json")
    earlier = json.loads(state.read_text())["change"]
    shelf.fill([*TALKS, {"id": 7, "title": "新框架"}]).catch_up()
    state.write_text(json.dumps(json.loads(state.read_text()) | {"change": earlier}))
    assert sorted(ids(shelf.index().search("框架"))) == [1, 7]


def test_a_killed_build_is_made_good_by_processes_that_search_at_once(shelf, project):
    shelf.fill(MANY, None)
    command = project.command("search", "job.yaml", "第7999讲", "--json")
    killed = subprocess.Popen(command, cwd=project.folder, stdout=subprocess.DEVNULL)
    wait_until(lambda: files(shelf, "*.store"))
    killed.kill()
    killed.wait()
    with ThreadPoolExecutor(3) as pool:
        outputs = pool.map(lambda _: subprocess.check_output(command, cwd=project.folder), range(3))
    assert [json.loads(output)["record"]["id"] for output in outputs] == [7999] * 3


def test_threads_share_an_index(shelf):
    index = shelf.fill()
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(lambda n: ids(index.search(f"run -unseen{n}")), range(200))
    assert list(found) == [[2]] * 200


def test_a_folder_that_cannot_be_used_is_named(shelf, tmp_path):
    with pytest.raises(StoreError, match="holds no crawl yet"):
        Index(tmp_path).search("x")
    index = shelf.fill()
    (shelf.folder / "crawl.search").touch()
    with pytest.raises(StoreError, match="cannot hold the search index"):
        index.search("x")


def test_settings_name_known_tables_and_fields():
    columns = {"talks": ["title"]}
    check({"talks": SearchSpec({"title": 1})}, columns)
    with pytest.raises(JobError, match=r'search: unknown table "talk"\. Did you mean "talks"'):
        check({"talk": SearchSpec()}, columns)
    with pytest.raises(JobError, match=r'search\.talks\.suggest: .* Did you mean "title"'):
        check({"talks": SearchSpec(suggest={"titel": 1})}, columns)
