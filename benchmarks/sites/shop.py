"""A shop of 500 list pages and 10,000 product pages, each of about 18 KB and 50 links."""

import json
from collections.abc import Iterator
from random import Random
from typing import NamedTuple

from benchmarks.sites.prose import WORDS, name, sentences, slug

CATEGORIES = WORDS[:25]
LISTS_PER_CATEGORY = 20
PRODUCTS_PER_LIST = 20
PAGES = len(CATEGORIES) * LISTS_PER_CATEGORY * (1 + PRODUCTS_PER_LIST)
START = f"category/{CATEGORIES[0]}/page-1.html"

_MENU = "\n".join(
    f'<li class="menu-item"><a class="menu-link" href="/category/{category}/page-1.html">'
    f"{category.title()}</a></li>"
    for category in CATEGORIES
)
_STYLE = "\n".join(
    f".theme-{word} .card {{ margin: 0 auto {size}px; border: 1px solid #ddd; }}"
    for size, word in enumerate(CATEGORIES)
)


class Product(NamedTuple):
    sku: str
    name: str
    price: str
    path: str


def pages() -> Iterator[tuple[str, str]]:
    random = Random(1)
    count = len(CATEGORIES) * LISTS_PER_CATEGORY * PRODUCTS_PER_LIST
    products = [_product(random, number) for number in range(count)]
    unlisted = iter(products)
    for category in CATEGORIES:
        for number in range(1, LISTS_PER_CATEGORY + 1):
            path = f"category/{category}/page-{number}.html"
            listed = [next(unlisted) for _ in range(PRODUCTS_PER_LIST)]
            yield path, _list_page(random, category, number, listed)
            for product in listed:
                related = random.sample(products, 20)
                yield product.path, _product_page(random, product, category, path, related)


def _product(random: Random, number: int) -> Product:
    title = name(random, 3)
    price = f"£{random.randint(199, 49999) / 100:.2f}"
    return Product(f"SKU-{number:05}", title, price, f"product/{slug(title)}-{number}.html")


def _list_page(random: Random, category: str, number: int, products: list[Product]) -> str:
    title = f"{category.title()}, page {number}"
    cards = "\n".join(_card(product, f"<p>{sentences(random, 4)}</p>") for product in products)
    pager = "\n".join(
        f'<li><a href="page-{other}.html">{other}</a></li>'
        for other in range(max(1, number - 1), min(LISTS_PER_CATEGORY, number + 2) + 1)
        if other != number
    )
    return _layout(
        title,
        f"""<h1>{title}</h1>
<p class="introduction">{sentences(random, 8)}</p>
<section class="grid">{cards}</section>
<ul class="pager">{pager}</ul>""",
    )


def _product_page(
    random: Random, product: Product, category: str, list_path: str, related: list[Product]
) -> str:
    data = {"@type": "Product", "name": product.name, "sku": product.sku, "price": product.price}
    tags = "".join(f'<li class="tag">{tag}</li>' for tag in random.sample(WORDS, 4))
    details = "\n".join(
        f'<tr><th scope="row">{name(random, 1)}</th><td>{name(random, 2)}</td></tr>'
        for _ in range(8)
    )
    reviews = "\n".join(
        f'<div class="review"><h3>{name(random, 3)}</h3><p>{sentences(random, 10)}</p></div>'
        for _ in range(random.randint(4, 8))
    )
    return _layout(
        product.name,
        f"""<nav class="breadcrumb"><a href="/{list_path}">{category.title()}</a></nav>
<article class="product">
  <script type="application/ld+json">{json.dumps(data)}</script>
  <img class="photo" src="/images/{product.sku}.jpg" alt="{product.name}" width="640" height="480">
  <h1>{product.name}</h1>
  <p class="price">{product.price}</p>
  <p class="stock">
    <i class="icon icon-ok"></i> In stock (<b>{random.randint(1, 90)}</b> available)
  </p>
  <p>Item <span class="sku">{product.sku}</span> <a href="#reviews">Read the reviews</a></p>
  <form method="post" action="/basket"><input type="hidden" name="sku" value="{product.sku}">
    <input type="number" name="quantity" value="1"><button class="button">Add to basket</button>
  </form>
  <p class="summary">{sentences(random, 2)} <em>{sentences(random, 1)}</em></p>
  <div class="description"><p>{sentences(random, 9)}</p><p>{sentences(random, 9)}</p></div>
  <ul class="tags">{tags}</ul>
  <table class="details"><tbody>{details}</tbody></table>
  <section id="reviews"><h2>Reviews</h2>{reviews}</section>
</article>
<section class="grid"><h2>Customers also bought</h2>{"".join(map(_card, related))}</section>""",
    )


def _card(product: Product, blurb: str = "") -> str:
    return f"""<div class="card">
  <img src="/images/{product.sku}-small.jpg" alt="{product.name}" loading="lazy">
  <h3><a href="/{product.path}">{product.name}</a></h3>
  <span class="card-price">{product.price}</span>{blurb}
</div>"""


def _layout(title: str, main: str) -> str:
    return f"""<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title} | The Shop</title>
<link rel="stylesheet" href="/static/shop.css">
<style>{_STYLE}</style>
<script src="/static/shop.js" defer></script>
</head>
<body>
<header><a class="logo" href="/{START}">The Shop</a>
<nav><ul class="menu">{_MENU}</ul></nav></header>
<main>{main}</main>
<footer><a href="mailto:help@shop.example">Contact</a> <a href="#top">Back to top</a></footer>
</body>
</html>
"""
