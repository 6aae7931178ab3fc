import json

from tests.support.searching import TALKS


def test_search_and_suggest_print_for_programs_and_for_people(shelf, project):
    shelf.fill([*TALKS, {"id": 7, "title": "终端\x1b[2J 控制"}])
    lines = project.cli("search", "job.yaml", "爬虫", "--json", "--limit", 1).stdout.splitlines()
    (hit,) = map(json.loads, lines)
    assert list(hit) == ["score", "table", "record", "highlights"]
    assert (hit["table"], hit["record"]) == ("talks", TALKS[0])
    assert hit["highlights"]["title"] == "分布式<mark>爬虫</mark>框架"
    assert "  title: [终端]\\x1b[2J 控制" in project.cli("search", "job.yaml", "终端").stdout
    nothing = project.cli("search", "job.yaml", "分布式 天气")
    assert (nothing.returncode, nothing.stdout, nothing.stderr) == (0, "", "No record matches.\n")
    assert project.cli("search", "job.yaml", "爬虫", "天气").stdout.count("(score") == 1
    assert project.cli("suggest", "job.yaml", "爬", "--json").stdout == (
        '{"text":"爬虫","weight":10}\n{"text":"分布式爬虫框架","weight":5}\n'
    )


def test_a_misspelt_setting_is_refused(shelf, project):
    shelf.fill()
    project.job.write_text(project.job.read_text().replace("speaker: 2", "speeker: 2"))
    result = project.cli("search", "job.yaml", "x")
    assert result.returncode == 2
    assert 'unknown field "speeker". Did you mean "speaker"?' in result.stderr


def test_the_paths_of_downloads_are_not_searched(serve, project):
    site = serve({"/": "<h1>tea</h1><img src=photo.jpg>", "/photo.jpg": "picture"})
    photo = {"css": "img", "attr": "src", "download": True}
    fields = {"name": "h1", "photo": photo, "photos": photo | {"many": True}}
    result = project.crawl(site.url, {"page": {"fields": fields}})
    assert "/files/" in result.rows[0]["photo"]
    assert [len(result.crawler.search(word)) for word in ("tea", "files")] == [1, 0]
    assert result.crawler.suggest("fil") == []
