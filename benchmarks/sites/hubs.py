"""An index of 100 hub pages that link to a million distinct URLs, none of which exists."""

from collections.abc import Iterable, Iterator

HUBS = 100
LINKS_PER_HUB = 10_000
URLS = 1 + HUBS + HUBS * LINKS_PER_HUB
START = "index.html"


def pages() -> Iterator[tuple[str, str]]:
    hubs = [f"hub/{number}.html" for number in range(HUBS)]
    yield START, _page("Index", hubs)
    for number, hub in enumerate(hubs):
        items = range(number * LINKS_PER_HUB, (number + 1) * LINKS_PER_HUB)
        paths = (f"catalogue/shelf-{number}/item-number-{item:07}.html" for item in items)
        yield hub, _page(f"Hub {number}", paths)


def _page(title: str, paths: Iterable[str]) -> str:
    links = "\n".join(f'<li><a href="/{path}">More</a></li>' for path in paths)
    return f'<!DOCTYPE html>\n<meta charset="utf-8">\n<title>{title}</title>\n<ul>{links}</ul>\n'
