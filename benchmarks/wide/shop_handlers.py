"""The shop's rules, written as a programmer would write them in Python."""

from rulecrawl import Crawler

crawler = Crawler()


@crawler.page("list")
def listing(page):
    yield {"url": page.url, "heading": page.css("h1")}
    yield from links(page)


@crawler.page("product")
def product(page):
    yield {
        "url": page.url,
        "name": page.css("h1"),
        "sku": page.css(".sku"),
        "price": page.css(".price"),
        "stock": page.css(".stock"),
        "summary": page.css(".summary"),
        "photo": page.css("img.photo", attr="src"),
        "tags": page.css(".tag", many=True),
    }
    yield from links(page)


def links(page):
    for href in page.css("a[href]", attr="href", many=True):
        yield page.follow(href)
