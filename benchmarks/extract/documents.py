"""The documents that are read, each generated from a seed to give a number of rows."""

import io
import json
import random

from benchmarks.extract.rules import LISTING, SHEET

WORDS = ["green", "black", "tea", "leaf", "spring", "mountain", "roasted", "龙井", "普洱", "clay"]


def orders(rows: int) -> bytes:
    """Shops, their orders, and those orders' items: five to each parent."""
    rng = random.Random(1)

    def item(number: int) -> dict:
        product = {"title": _words(rng, 3), "brand": _words(rng, 1)}
        price = rng.randrange(100, 99_999) / 100
        return {"sku": f"S{number}", "product": product, "qty": rng.randint(1, 9), "price": price}

    def order(number: int) -> dict:
        items = [item(number * 5 + at) for at in range(5)]
        return {"id": number, "buyer": {"name": _words(rng, 2)}, "items": items}

    def shop(number: int) -> dict:
        info = {"name": _words(rng, 2), "city": _words(rng, 1)}
        return {"info": info, "orders": [order(number * 5 + at) for at in range(5)]}

    shops = [shop(number) for number in range(rows // 25)]
    return json.dumps({"shops": shops}, ensure_ascii=False).encode()


def listing(rows: int) -> bytes:
    rng = random.Random(1)

    def part(name: str, tag: str, attribute: str | None) -> str:
        if attribute is None:
            return f'<{tag} class="{name}">{_words(rng, 3)}</{tag}>'
        end = "" if tag == "img" else f"{name}</{tag}>"
        return f'<{tag} class="{name}" {attribute}="/{name}/{rng.randrange(10**6)}">{end}'

    def card() -> str:
        parts = [part(name, *where) for name, where in LISTING.items()]
        groups = ("\n    ".join(parts[at : at + 5]) for at in range(0, len(parts), 5))
        body = "".join(f"  <div>\n    {group}\n  </div>\n" for group in groups)
        return f'<article class="item">\n{body}</article>\n'

    head = '<head><meta charset="utf-8"><title>Teas</title><script>var page = 1;</script></head>'
    cards = "".join(card() for _ in range(rows))
    return f"<!doctype html><html>{head}<body><main>\n{cards}</main></body></html>".encode()


def workbook(rows: int) -> bytes:
    import xlsxwriter

    rng = random.Random(1)
    output = io.BytesIO()
    with xlsxwriter.Workbook(output) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, SHEET.values())
        for row in range(1, rows + 1):
            texts = [f"S{row}", _words(rng, 3), _words(rng, 1), _words(rng, 2)]
            numbers = [row, rng.randint(1, 9), rng.randrange(99_999) / 100, rng.randrange(50) / 10]
            sheet.write_row(row, 0, texts + numbers)
    return output.getvalue()


def _words(rng: random.Random, count: int) -> str:
    return " ".join(rng.choices(WORDS, k=count))
