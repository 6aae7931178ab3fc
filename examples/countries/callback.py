"""The same crawl as countries.yaml, in Python: callback.py [SITE]"""

import re
import sys

from rulecrawl import Crawler

site = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8000"
crawler = Crawler(site, fetch={"delay": 1})


@crawler.page("index")
def index(page):
    for href in page.css("a", attr="href", many=True):
        if re.search("/view/", href):
            yield page.follow(href, page="country")
    yield page.follow(page.css("a[rel=next]", attr="href"))


@crawler.page("country")
def country(page):
    yield {
        "name": page.css("h1"),
        "capital": page.css(".capital"),
        "code": page.css(".code"),
        "phone": int(page.css(".phone")),
    }


sys.exit(crawler.run("countries.csv").exit_status)
