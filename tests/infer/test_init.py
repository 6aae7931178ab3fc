"""`rulecrawl init` as a user runs it, and then the job that it wrote."""

import re
from pathlib import Path

import pytest

from tests.support.site import Reply

TEAS = [f"{leaf} {kind}" for leaf in ("Silver", "Jade", "Amber") for kind in ("tip", "curl", "bud")]


def listing(request):
    number = int(request.query.get("page", 1))
    rows = "".join(
        f'<article class="tea"><h3><a href="/tea/{n}">{TEAS[n]}</a></h3>'
        f'<p class="price">£5{n}.77</p></article>'
        for n in range(3 * number - 3, 3 * number)
    )
    onward = f'<li class="next"><a href="/?page={number + 1}">next</a></li>' * (number < 3)
    return f'<nav><a href="/">Home</a><a href="/about">About</a></nav>{rows}<ul>{onward}</ul>'


def tea(request):
    n = int(request.path.rpartition("/")[2])
    facts = f"<tr><th>Origin<td>Hill {'ABCDEFGHI'[n]}<tr><th>Picked<td>2027-01-0{n + 1}"
    return 404 if n == 7 else f"<h1>{TEAS[n]}</h1><table>{facts}</table>"


@pytest.fixture
def shop(serve):
    return serve({"/": listing, "*": tea})


def run_written(project, env=None):
    done = project.cli("run", "job.yaml", "-o", "out.jsonl", env=env)
    assert done.returncode == 0, done.stderr
    return project.lines()


def test_a_list_gives_a_job_that_gets_every_page_and_its_details(project, shop):
    done = project.cli("init", shop.url, "-o", "job.yaml")
    assert (done.returncode, done.stdout) == (0, "")
    assert "title: Silver tip" in done.stderr
    assert "rulecrawl run job.yaml -o job.csv" in done.stderr
    assert sorted(shop.paths) == ["/", "/?page=2", "/tea/0", "/tea/1"]
    manual = (Path(__file__).parents[2] / "docs/init.md").read_text("utf-8")
    documented = re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1]
    assert project.job.read_text() == documented.replace("https://teas.example", shop.url)

    rows = {row["title"]: row for row in run_written(project)}
    assert rows.keys() == set(TEAS)
    assert (rows["Amber bud"]["price"], rows["Amber bud"]["origin"]) == (58.77, "Hill I")
    # Its own page is a dead link.
    assert (rows["Amber curl"]["price"], rows["Amber curl"]["origin"]) == (57.77, None)


def test_examples_choose_the_fields(project, shop):
    done = project.cli("init", shop.url, "--example", "cost=51.77", "--example", "tea=Silver curl")
    project.job.write_text(done.stdout, "utf-8")
    assert {"cost": 58.77, "tea": "Amber bud"} in run_written(project)


def test_a_curl_command_gives_a_job_with_no_secret(project, serve):
    def find(request):
        first = request.json["page"] * 3 - 3
        found = [{"name": TEAS[n], "url": f"{site.url}/tea/{n}"} for n in range(9)]
        return {"total": 9, "items": found[first : first + 3]}

    def guarded(answer):
        return lambda r: answer(r) if r.headers["Cookie"] == "sid=hunter2" else 403

    site = serve({"/find": guarded(find), "*": guarded(lambda r: {"lot": f"L{r.path[-1]}"})})
    command = f"""curl '{site.url}/find?token=sesame77' -b sid=hunter2 --json '{{"page": 1}}'"""
    done = project.cli("init", command, "-o", "job.yaml")
    assert "SITE_COOKIE: the Cookie header" in done.stderr
    assert not re.search("hunter2|sesame77", done.stderr + project.job.read_text())
    rows = run_written(project, {"SITE_COOKIE": "sid=hunter2", "SITE_TOKEN": "sesame77"})
    assert sorted(row["lot"] for row in rows) == [f"L{n}" for n in range(9)]
    assert {request.query.get("token") for request in site.requests} == {"sesame77", None}


def test_a_gbk_portal_that_pages_by_a_form(project, serve):
    def notices(request):
        number = int(request.form.get("pageNo", 1))
        rows = "".join(
            f"<tr><td>关于{place}第{number}批项目的公告<td>2027-0{number}-0{day}"
            for day, place in enumerate(["北京", "上海", "成都"] * (number < 4), 1)
        )
        form = f'<form method=post><input type=hidden name=pageNo value="{number}"></form>'
        pager = f'<a href="javascript:go({number + 1})">下一页</a>'
        page = f"<table><tr><td>标题<td>日期{rows}</table>{form}{pager}"
        return Reply(page.encode("gbk"), type="text/html; charset=gb2312")

    project.cli("init", serve({"/": notices}).url, "-o", "job.yaml")
    rows = run_written(project)
    assert len(rows) == 9
    assert {"标题": "关于成都第3批项目的公告", "日期": "2027-03-03"} in rows


def test_the_next_page_corrects_the_rules(project, serve):
    def sold_out(request):
        return listing(request).replace("£54.77", "Sold out")

    project.cli("init", serve({"/": sold_out}).url, "-o", "job.yaml")
    assert "Sold out" in [row["price"] for row in run_written(project)]
    stuck = serve({"/": lambda request: listing(type(request)("GET", "/", {}, b"", 0))})
    done = project.cli("init", stuck.url)
    assert "paginate" not in done.stdout
    assert "had the same rows" in done.stderr


def test_content_that_javascript_adds(project, serve):
    fill = "['Sencha','Assam','Puer'].map(t => `<p class=tea><b>${t}</b> <i>${t.length} g</i>`)"
    site = serve({"/": f"<div id=app></div><script>app.innerHTML = {fill}.join('')</script>"})
    done = project.cli("init", site.url, "-o", "job.yaml")
    assert (done.returncode, project.job.exists()) == (1, False)
    assert re.search("JavaScript adds its content.*--render", done.stderr)
    project.cli("init", site.url, "--render", "-o", "job.yaml")
    assert [next(iter(row.values())) for row in run_written(project)] == ["Sencha", "Assam", "Puer"]


def test_refusals(project, serve):
    site = serve({"/robots.txt": "User-agent: *\nDisallow: /private", "/pdf": b"%PDF-1.4"})
    project.job.write_text("mine")
    for arguments, status, cause in [
        ([site.url, "-o", "job.yaml"], 2, "job.yaml already exists"),
        ([f"{site.url}/private"], 1, "robots.txt"),
        ([f"{site.url}/gone"], 1, "404"),
        ([f"{site.url}/pdf"], 1, "PDF|binary"),
        (["job.yaml"], 2, "give a URL"),
    ]:
        done = project.cli("init", *arguments)
        assert (done.returncode, done.stdout) == (status, "")
        assert re.search(cause, done.stderr)
    assert (project.job.read_text(), site.paths) == ("mine", ["/gone", "/pdf"])
