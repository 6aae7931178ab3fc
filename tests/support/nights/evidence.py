"""What a crawler has had the chance to learn, tonight and on earlier nights.

Some of it is unsure: a page that was both answered and refused in one night may or may not have
been read. The oracle demands only what follows from the sure part.
"""

from collections import defaultdict

from tests.support.nights.design import DEFAULT_MAX_LOSS
from tests.support.nights.web import item_path


class Evidence:
    """What one night's answers showed. A way is a (shelf, item id) pair."""

    def __init__(self, web):
        self.web = web
        self.design = web.design
        # The page number of each way that was surely seen, and the ways that may have been.
        self.seen = {}
        self.maybe_seen = set()
        # The listing pages with items that were surely read.
        self.listings = set()
        # The shelves that were surely read to their end, and where others surely broke off.
        self.whole = set()
        self.broken_at = {}
        # The ids of items that a shifting listing may or may not have shown.
        self.blurred = set()
        for shelf in self.design.shelves:
            self._walk(shelf)
        if web.vanishing:
            shelf, item = web.vanishing
            slipped = web.pages(shelf)[0][1][-1]
            self.blurred = {item.id, slipped.id}
            self.maybe_seen.add((shelf, item.id))
            del self.seen[shelf, slipped.id]

    def _walk(self, shelf):
        web, sure = self.web, True
        for number, (path, items) in enumerate(web.pages(shelf)):
            shut = path in web.disallowed or (path in web.refused and path not in web.answered)
            if shut or (number and shelf in web.renamed):
                self.broken_at[shelf] = number
                return
            sure = sure and path not in web.refused
            self.maybe_seen |= {(shelf, item.id) for item in items}
            if sure and items:
                self.seen |= {(shelf, item.id): number for item in items}
                self.listings.add(path)
        if sure:
            self.whole.add(shelf)

    def surely_read(self, source, item, shelves):
        """Whether an item's "list" row or "detail" page was read, by way of one of the shelves."""
        listed = any((shelf, item.id) in self.seen for shelf in shelves)
        return listed and (source == "list" or item_path(item) not in self.web.refused)

    def maybe_read(self, source, item, shelves):
        if source == "detail":
            return item_path(item) in self.web.answered
        return any((shelf, item.id) in self.maybe_seen for shelf in shelves)

    @property
    def has_failure(self):
        """Whether some page must have failed. A 404 is a dead link, and no failure."""
        web = self.web
        return any(web.troubles[path] != "dead" for path in web.refused - web.answered)


class Memory:
    """What the nights so far have shown. It is brought up to date after each is judged."""

    def __init__(self, shop):
        self.shop = shop
        self.design = shop.design
        # The page number of each way that the crawler surely knows and has had no cause to drop.
        self.ways = {}
        # The ways by which it has read an item's own page.
        self.details = set()
        # The paths of listing pages on which it found items.
        self.listings = set()
        # By item id, the shelves on which it may believe the item to be.
        self.homes = defaultdict(set)
        # The lengths of each shelf since it was last read whole with nothing held; 0 if never.
        self.lengths = {shelf: [0] for shelf in self.design.shelves}
        # By (item id, attribute), every value that there has been.
        self.values = defaultdict(set)

    def has_read(self, item):
        return not item.dead and all((shelf, item.id) in self.details for shelf in item.shelves)

    def may_doubt_end(self, shelf):
        """Whether a crawler may distrust the true end of this shelf."""
        lengths, now = self.lengths[shelf], len(self.shop.listing(shelf))
        fewer = max(lengths) - now
        far_shorter = fewer >= 5 and fewer > DEFAULT_MAX_LOSS * max(lengths)
        first_sight = self.design.numbered and lengths[0] == 0 and any(lengths)
        # A 404 after a full page, where there was one more, could as well be a fault.
        is_full = now % self.design.page_size == 0
        ends_early = self.design.numbered and self.design.ending == "404" and fewer > 0 and is_full
        return far_shorter or first_sight or ends_early

    def learn(self, evidence, held):
        shop, web = self.shop, evidence.web
        if self.design.paging == "follow":
            self.ways.clear()
        self.ways = {
            (shelf, number): page
            for (shelf, number), page in self.ways.items()
            if shelf in evidence.broken_at or shelf in shop.items[number].shelves
        } | evidence.seen
        self.details = {
            (shelf, number)
            for shelf, number in self.ways
            if not (item := shop.items[number]).dead
            and ((shelf, number) in self.details or evidence.surely_read("detail", item, [shelf]))
        }
        stocked = {path for shelf in self.lengths for path, items in web.pages(shelf) if items}
        self.listings = (self.listings & stocked) | evidence.listings

        for shelf, lengths in self.lengths.items():
            shifted = bool(web.vanishing) and web.vanishing[0] == shelf
            if shelf in evidence.whole and not held and not shifted:
                lengths.clear()
            lengths.append(len(shop.listing(shelf)) + shifted)
        if web.healthy and not held:
            self.homes.clear()
        for shelf, number in evidence.maybe_seen:
            self.homes[number].add(shelf)
        for item in shop.items.values():
            for attribute in ("id", "name", "price", "stock", "origin"):
                self.values[item.id, attribute].add(getattr(item, attribute))
            self.values[item.id, "shelf"] |= self.homes[item.id]
