"""Runs the examples in docs/jobs.md and docs/tutorial.md, and looks for keys that no doc has."""

import re
import shlex
from pathlib import Path

import msgspec
import pytest

from examples.countries import website as countries
from examples.server import serving
from rulecrawl import Crawler
from rulecrawl.job import spec
from rulecrawl.model.reasons import End
from tests.support.site import Reply

DOCS = Path(__file__).parents[2] / "docs"
TEAS = [{"id": number, "shelf": "green", "in_stock": number == 1} for number in (1, 2, 3)]


def blocks(name):
    text = (DOCS / name).read_text("utf-8")
    return re.findall(r"^```(\w+)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def api(request):
    start = int(request.query.get("offset", 0))
    end = start + int(request.query.get("limit", 3))
    return {"items": TEAS[start:end], "more": end < 3, "total": 3}


def grid(request):
    first = '<form method="post"><input name="__VIEWSTATE" value="v1"></form><a class="next">2</a>'
    return "<li>Sencha</li>" if request.body else f"<li>Longjing</li>{first}"


SHOP = {
    "/teas": '<li><a href="/tea/1"></a><li><a href="/tea/2"></a></li><a class=next href="?page=2">',
    "/teas?page=2": '<li><a href="/tea/3"></a>',
    **{f"/tea/{tea['id']}": '<h1>Tea</h1><img src="/photo.png">' for tea in TEAS},
    "/photo.png": Reply(b"\x89PNG", type="image/png"),
    "/sitemap.xml": Reply("<urlset><url><loc>/tea/3</loc></url></urlset>", type="text/xml"),
    "/grid.aspx": grid,
    "/api/teas": api,
    "/api/search": api,
    "/api/login": {"token": "t0ken"},
    "/api/orders": lambda r: api(r) if r.headers["Authorization"] == "Bearer t0ken" else 401,
}
JOBS = blocks("jobs.md")


@pytest.mark.parametrize(("job", "requests"), list(zip(JOBS[::2], JOBS[1::2], strict=True)))
def test_reference_example(job, requests, serve, project, monkeypatch):
    assert (job[0], requests[0]) == ("yaml", "requests")
    monkeypatch.setenv("SHOP_PASSWORD", "sesame")
    site = serve(SHOP)
    project.job.write_text(job[1].replace("https://shop.example", site.url), "utf-8")
    report = Crawler.from_file(project.job).run()
    assert (report.exit_status, report.skips, report.problems) == (0, [], [])
    assert report.rows
    made = [f"{r.method} {r.path} {r.body.decode()}".strip() for r in site.requests]
    assert sorted(made) == sorted(requests[1].splitlines())


def test_tutorial(project):
    output, checked = "", 0
    with serving(countries.answer) as site:
        for kind, written in blocks("tutorial.md"):
            text = written.replace("http://127.0.0.1:8000", site)
            if kind == "yaml":
                (project.folder / "countries.yaml").write_text(text, "utf-8")
            elif kind == "sh":
                result = project.cli(*shlex.split(text)[1:])
                assert result.returncode == 0, result.stderr
                output = result.stdout + result.stderr
            elif kind == "text":
                assert [line for line in text.splitlines() if line not in output] == [], output
                checked += 1
    assert checked == 6


def test_every_job_key_and_chain_ending_is_in_a_doc():
    models = [m for m in vars(spec).values() if isinstance(m, type) and issubclass(m, spec.Spec)]
    keys = {field.encode_name for model in models for field in msgspec.structs.fields(model)}
    text = "\n".join(path.read_text("utf-8") for path in DOCS.glob("*.md"))
    mentioned = set(re.findall(r'(?:`(?:fetch\.|render\.)?|[{"]|, )([$\w]+)[`:"]', text))
    assert sorted((keys | {end.value for end in End}) - mentioned) == []
