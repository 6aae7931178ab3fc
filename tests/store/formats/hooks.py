from rulecrawl import Crawler

crawler = Crawler()


@crawler.on_record("tea")
def count(change, store):
    store.upsert("totals", {"name": "teas"}, key="name")
    store.increment("totals", "teas", "count", change.created)
