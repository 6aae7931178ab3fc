"""What is taken from each document, and rulecrawl's rules for it."""

ITEM = {
    "sku": "sku",
    "title": "product.title",
    "brand": "product.brand",
    "qty": "qty",
    "price": "price",
}
ORDER = {"order": "id", "buyer": "buyer.name"}
SHOP = {"shop": "info.name", "city": "info.city"}

# Each field's name is its class. It has a tag, and an attribute unless its text is read.
LISTING = {
    "title": ("h2", None),
    "link": ("a", "href"),
    "image": ("img", "src"),
    "summary": ("p", None),
    **dict.fromkeys(("price", "was", "rating", "reviews", "stock", "brand"), ("span", None)),
    "seller": ("a", "href"),
    **dict.fromkeys(("origin", "harvest", "grade", "weight", "shipping"), ("span", None)),
    "logo": ("img", "src"),
    **dict.fromkeys(("badge", "coupon", "note"), ("em", None)),
}

SHEET = {
    name.lower(): name for name in ("SKU", "Title", "Brand", "City", "ID", "Qty", "Price", "Rating")
}

_ITEMS = {"each": "items", "flatten": True, "fields": ITEM}
_ORDERS = {"each": "orders", "flatten": True, "fields": {**ORDER, "items": _ITEMS}}
JSON_RULES = {"format": "json", "each": "shops", "fields": {**SHOP, "orders": _ORDERS}}

CSS_RULES = {
    "each": "article.item",
    "fields": {
        name: {"css": f"{tag}.{name}", "attr": attribute}
        for name, (tag, attribute) in LISTING.items()
    },
}
XPATH_RULES = {
    "each": {"xpath": "//article[@class='item']"},
    "fields": {
        name: {"xpath": f".//{tag}[@class='{name}']" + (f"/@{attribute}" if attribute else "")}
        for name, (tag, attribute) in LISTING.items()
    },
}
REGEX_RULES = {
    "format": "text",
    "each": r'(?s)<article class="item">.*?</article>',
    "fields": {
        name: f'class="{name}" {attribute}="([^"]*)' if attribute else f'class="{name}">([^<]*)'
        for name, (_, attribute) in LISTING.items()
    },
}
SHEET_RULES = {"format": "excel", "fields": SHEET}
