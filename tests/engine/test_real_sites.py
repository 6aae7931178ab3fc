"""Debian's documentation sites under nginx, against an independent walk of their files."""

from urllib.parse import unquote, urljoin, urlsplit

import lxml.html
import pytest

from tests.support import nginx

pytestmark = pytest.mark.usefixtures("doc_sites")


def reachable(folder, start):
    titles = {}
    queue, seen = [start], {start}
    for path in queue:
        file = folder / unquote(path).lstrip("/")
        file = file / "index.html" if path.endswith("/") else file
        if file.suffix != ".html" or not file.is_file():
            continue
        tree = lxml.html.fromstring(
            file.read_bytes(), parser=lxml.html.HTMLParser(encoding="utf-8")
        )
        titles[path] = " ".join(tree.findtext(".//title").split())
        for href in set(tree.xpath("//a/@href")):
            link = urlsplit(urljoin(f"http://site{path}", href.strip()))
            if link.netloc == "site" and link.path not in seen:
                seen.add(link.path)
                queue.append(link.path)
    return titles


@pytest.mark.parametrize(
    ("folder", "start", "at_least"),
    [
        (nginx.PYTHON_DOCS, "/index.html", 500),
        (nginx.POSTGRESQL_DOCS, "/index.html", 1100),
        (nginx.DEBIAN_REFERENCE, "/index.zh-cn.html", 15),
    ],
    ids=["python", "postgresql", "debian-reference"],
)
def test_every_reachable_page_is_found_once(project, folder, start, at_least):
    fields = {"url": {"meta": "url"}, "title": "title"}
    with nginx.serve(folder) as site:
        origin = site.rstrip("/")
        project.write(origin + start, {"page": {"fields": fields, "follow": "a"}})
        assert project.cli("run", "job.yaml", "-o", "out.jsonl").returncode == 0
    found = sorted((row["url"].removeprefix(origin), row["title"]) for row in project.lines())
    assert len(found) >= at_least
    assert found == sorted(reachable(folder, start).items())
