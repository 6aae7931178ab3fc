"""Any number of numbered pages. Each links to its children, its parent and a menu."""

from random import Random

from benchmarks.sites.computed.server import Site
from benchmarks.sites.prose import name, sentences

START = "page/0"
MENU = 10


def site(pages: int, kilobytes: int = 2, children: int = 10) -> Site:
    random, filler = Random(1), bytearray()
    while len(filler) < (kilobytes - 1) * 1000:
        filler += (
            f'<div class="entry"><h3>{name(random, 3)}</h3><img src="/images/{len(filler)}.jpg">'
            f'<p class="text">{sentences(random, 1)} <em>{name(random, 2)}</em></p></div>\n'
        ).encode()
    menu = _links(range(min(pages, MENU)))

    def page(path: str) -> bytes | None:
        if not path.startswith("/page/"):
            return None
        number = int(path.removeprefix("/page/"))
        first = number * children + 1
        near = [max(0, number - 1) // children, *range(first, min(pages, first + children))]
        head = f'<!DOCTYPE html>\n<meta charset="utf-8">\n<nav>{menu}</nav><h1>Page {number}</h1>'
        # After the filler, so that no reader can stop early.
        foot = f'<p class="price">£{number % 997}.50</p><ul>{_links(near)}</ul>\n'
        return b"".join([head.encode(), filler, foot.encode()])

    return page


def _links(numbers: range | list[int]) -> str:
    return "".join([f'<li><a href="/page/{number}">Page {number}</a></li>' for number in numbers])
