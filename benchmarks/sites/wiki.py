"""A wiki of 20,000 pages of about 4 KB, built to be unlike the shop.

Its folders nest, and its links are relative, so the same href means different pages and the same
page has many hrefs. Some have a fragment or a query, and some are nothing else.
"""

from collections.abc import Iterator
from posixpath import basename, dirname, relpath
from random import Random

from benchmarks.sites.prose import WORDS, name, sentences, slug

FILES = 19_000
# These files are also linked with a query, which makes each a second page.
PRINTABLE = 1_000
PAGES = FILES + PRINTABLE
START = "index.html"

BRANCHES = 8
DEPTH = 3
SECTIONS = ["Overview", "History", "Uses"]


def pages() -> Iterator[tuple[str, str]]:
    random = Random(2)
    # What each folder's index lists: the indexes below it, then its articles.
    contents = dict(_folders(random, "", DEPTH))
    folders = list(contents)
    articles = []
    for number in range(FILES - len(folders)):
        folder = random.choice(folders)
        articles.append(f"{folder}{slug(name(random, 2))}-{number}.html")
        contents[folder].append(articles[-1])
    printable = set(random.sample(articles, PRINTABLE))

    for folder, listed in contents.items():
        index = f"{folder}index.html"
        items = "\n".join(f"<li>{_link(index, path)}</li>" for path in listed)
        yield index, _layout(random, index, f"<ul>{items}</ul>")
    for path in articles:
        neighbours = contents[_folder(path)]
        targets = random.choices(neighbours, k=7) + random.choices(articles, k=5)
        yield path, _layout(random, path, _article(random, path, targets, path in printable))


def _folders(random: Random, folder: str, depth: int) -> Iterator[tuple[str, list[str]]]:
    children = [f"{folder}{word}/" for word in random.sample(WORDS, BRANCHES if depth else 0)]
    yield folder, [f"{child}index.html" for child in children]
    for child in children:
        yield from _folders(random, child, depth - 1)


def _article(random: Random, path: str, targets: list[str], printable: bool) -> str:
    parts = [f'<a href="#{section.lower()}">{section}</a>' for section in SECTIONS]
    if printable:
        parts.append('<a href="?view=print">Printable version</a>')
    for number, section in enumerate(SECTIONS):
        text = " ".join(
            f"{sentences(random, 2)} {_link(path, target, random.choice(['', '', '#history']))}"
            for target in targets[number :: len(SECTIONS)]
        )
        parts.append(f'<h2 id="{section.lower()}">{section}</h2>\n<p>{text}</p>')
    return "\n".join(parts)


def _layout(random: Random, path: str, body: str) -> str:
    folder = _folder(path)
    indexes = [START, *(f"{folder[: at + 1]}index.html" for at, c in enumerate(folder) if c == "/")]
    return f"""<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><title>{_title(path)} - The Wiki</title></head>
<body>
<div id="trail">{" &rsaquo; ".join(_link(path, index) for index in indexes)}</div>
<div id="actions"><a href="{basename(path)}?action=edit">Edit</a></div>
<div id="content">
<h1>{_title(path)}</h1>
{body}
</div>
<div id="footer">Last edited by <span class="author">{name(random, 2)}</span> on
<time datetime="2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}">a weekday</time>.
Filed under <span class="topic">{name(random, 1)}</span>,
<span class="topic">{name(random, 1)}</span>.</div>
</body>
</html>
"""


def _link(source: str, target: str, fragment: str = "") -> str:
    href = relpath(f"/{target}", f"/{dirname(source)}")
    return f'<a href="{href}{fragment}">{_title(target)}</a>'


def _title(path: str) -> str:
    stem = basename(path.removesuffix("index.html").rstrip("/")).removesuffix(".html")
    return stem.replace("-", " ").capitalize() or "Main page"


def _folder(path: str) -> str:
    return path.removesuffix(basename(path))
