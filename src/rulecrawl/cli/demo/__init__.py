"""A small tea shop on loopback, for `rulecrawl demo` to crawl."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import product
from pathlib import Path

JOB = Path(__file__).with_name("teas.yaml")

_TEAS = {
    "Dragon Well": "龙井",
    "Iron Goddess": "铁观音",
    "Big Red Robe": "大红袍",
    "Silver Needle": "白毫银针",
    "Green Snail": "碧螺春",
    "Keemun": "祁门红茶",
    "Ripe Pu-erh": "普洱熟茶",
    "Jasmine Pearl": "茉莉龙珠",
}
_HARVESTS = ("spring", "summer", "autumn")
_GRAMS = (50, 100, 250, 500)
_NOTES = ("floral", "nutty", "sweet", "smoky", "grassy", "mineral", "malty")
_PER_LIST = 12


def _pages() -> dict[str, str]:
    pages = {}
    cards = []
    for number, (tea, harvest, grams) in enumerate(product(_TEAS, _HARVESTS, _GRAMS), 1):
        name = f"{tea}, {harvest}, {grams} g"
        notes = "".join(f"<li>{_NOTES[number * step % len(_NOTES)]}" for step in (1, 3))
        pages[f"/tea/{number}"] = (
            f'<h1>{name}</h1><p lang="zh">{_TEAS[tea]}</p>'
            f'<p class="price">¥{grams * (0.9 + number % 11 * 0.35):,.2f}</p>'
            f'<ul class="notes">{notes}</ul><table><tr><th>Code<td>T{number:04}</table>'
        )
        cards.append(f'<article><h3><a href="/tea/{number}">{name}</a></h3></article>')
    for start in range(0, len(cards), _PER_LIST):
        following = f"/?from={start + _PER_LIST}" if start + _PER_LIST < len(cards) else "/"
        listing = "".join(cards[start : start + _PER_LIST])
        pages[f"/?from={start}" if start else "/"] = (
            f'<h1>Teas</h1>{listing}<a class="next" href="{following}">More</a>'
        )
    return pages


@contextmanager
def serve() -> Iterator[str]:
    pages = _pages()

    class Shop(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            body = pages.get(self.path, "").encode()
            self.send_response(200 if body else 404)
            self.send_header("Content-Type", "text/html; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: object) -> None:
            """The crawl's own progress is the only thing to show."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Shop) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
