"""Each reader takes a document's bytes, and gives its rows as a list of dicts.

They run in two environments, so each imports its own libraries.
"""

import io
from functools import partial

from benchmarks.extract import rules
from benchmarks.extract.rules import ITEM, LISTING, ORDER, SHEET, SHOP


def _rulecrawl(given: dict, document: bytes) -> list[dict]:
    import rulecrawl

    return rulecrawl.extract(document, given)


json_rules = partial(_rulecrawl, rules.JSON_RULES)
css_rules = partial(_rulecrawl, rules.CSS_RULES)
xpath_rules = partial(_rulecrawl, rules.XPATH_RULES)
regex_rules = partial(_rulecrawl, rules.REGEX_RULES)
sheet_rules = partial(_rulecrawl, rules.SHEET_RULES)


def json_floor(document: bytes) -> list[dict]:
    import msgspec

    return [
        {
            "shop": shop["info"]["name"],
            "city": shop["info"]["city"],
            "order": order["id"],
            "buyer": order["buyer"]["name"],
            "sku": item["sku"],
            "title": item["product"]["title"],
            "brand": item["product"]["brand"],
            "qty": item["qty"],
            "price": item["price"],
        }
        for shop in msgspec.json.decode(document)["shops"]
        for order in shop["orders"]
        for item in order["items"]
    ]


def with_glom(document: bytes) -> list[dict]:
    import orjson
    from glom import glom

    orders = {**ORDER, "items": ("items", [ITEM])}
    shops = glom(orjson.loads(document), ("shops", [{**SHOP, "orders": ("orders", [orders])}]))
    rows = []
    for shop in shops:
        for order in shop.pop("orders"):
            items = order.pop("items")
            rows += [{**shop, **order, **item} for item in items]
    return rows


def with_pandas(document: bytes) -> list[dict]:
    import orjson
    import pandas

    above = SHOP | {name: f"orders.{path}" for name, path in ORDER.items()}
    # json_normalize reads a path's nth key at the nth level of lists, so it cannot reach into a
    # shop's or an order's own objects on the way. They are taken whole, and opened afterwards.
    meta = ["info", ["orders", "id"], ["orders", "buyer"]]
    frame = pandas.json_normalize(orjson.loads(document)["shops"], ["orders", "items"], meta)
    for path in above.values():
        if path not in frame:
            whole, _, key = path.rpartition(".")
            frame[path] = [value[key] for value in frame[whole]]
    names = {path: name for name, path in (above | ITEM).items()}
    return frame[list(names)].rename(columns=names).to_dict("records")


_SELECTORS = [(name, f"{tag}.{name}", attribute) for name, (tag, attribute) in LISTING.items()]


def html_floor(document: bytes) -> list[dict]:
    import turbohtml

    return [
        {
            name: card.select_one(css).attr(attribute) if attribute else card.select_one(css).text
            for name, css, attribute in _SELECTORS
        }
        for card in turbohtml.parse(document, positions=False).select("article.item")
    ]


def with_parsel(document: bytes) -> list[dict]:
    from parsel import Selector

    queries = {
        name: f"{css}::attr({attribute})" if attribute else f"{css}::text"
        for name, css, attribute in _SELECTORS
    }
    return [
        {name: card.css(query).get() for name, query in queries.items()}
        for card in Selector(body=document, type="html").css("article.item")
    ]


def with_soup(document: bytes) -> list[dict]:
    import soupsieve
    from bs4 import BeautifulSoup

    compiled = [(name, soupsieve.compile(css), attribute) for name, css, attribute in _SELECTORS]
    return [
        {
            name: css.select_one(card)[attribute] if attribute else css.select_one(card).get_text()
            for name, css, attribute in compiled
        }
        for card in BeautifulSoup(document, "lxml", from_encoding="utf-8").select("article.item")
    ]


def sheet_floor(document: bytes) -> list[dict]:
    from python_calamine import CalamineWorkbook

    lines = CalamineWorkbook.from_filelike(io.BytesIO(document)).get_sheet_by_index(0).to_python()
    return [dict(zip(SHEET, line, strict=True)) for line in lines[1:]]


def with_openpyxl(document: bytes) -> list[dict]:
    from openpyxl import load_workbook

    sheet = load_workbook(io.BytesIO(document), read_only=True, data_only=True).active
    lines = sheet.iter_rows(min_row=2, values_only=True)
    return [dict(zip(SHEET, line, strict=True)) for line in lines]
