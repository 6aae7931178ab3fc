"""Counts each speaker's talks, and joins each blog post to the talk that it is about."""

import re

from rulecrawl import Crawler
from rulecrawl.search.query import quoted

crawler = Crawler()


@crawler.on_record("talks")
def count_talk(change, store):
    if change.created:
        store.increment("speakers", change.record["speaker"], "talk_count")


@crawler.on_record("posts")
def join_post(change, store):
    post = change.record
    if talk := talk_by_title(post, store) or talk_by_link(post, store):
        cover = store.download(post["cover_url"])
        store.upsert("talks", {"id": talk["id"], "post_url": post["url"], "cover": cover})


def talk_by_title(post, store):
    talks = store.search("talks", "subject:" + quoted(post["title"]))
    return next((talk for talk in talks if talk["speaker"] == post["author"]), None)


def talk_by_link(post, store):
    link = re.search(r"/talks/(\d+)", post["content"])
    return link and store.get("talks", int(link[1]))
