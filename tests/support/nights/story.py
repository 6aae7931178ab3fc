"""What happens on each night: real changes, edits of the rules, and troubles.

A story sets only those troubles that a crawler could tell from a real change. So a disguised
block falls on pages that it has read before, and a next link is renamed only where that leaves
the chain far shorter.
"""

import random

from tests.support.nights.shop import ids
from tests.support.nights.web import DISGUISED, OVERT, Web, item_path

# How many pages must give one answer before it is plain that the answer is not their own.
SEVERAL = 3


class Story:
    """Makes each night's `Web`, and keeps `lines` that say what it did."""

    def __init__(self, shop, memory, chance):
        self.shop = shop
        self.design = shop.design
        self.memory = memory
        self.chance = chance
        self.lines = []
        self._trouble_seed = chance.random()

    def tell(self, line):
        self.lines.append(f"  {line}")

    def night(self, number, healthy, modest):
        self.lines.append(f"Night {number}")
        web = Web(self.shop)
        if number > 1:
            self._change_shop(modest)
            self._edit_rules()
        if not healthy:
            # Using the seed again makes a trouble last for several nights.
            if self.chance.random() < 0.7:
                self._trouble_seed = self.chance.random()
            self._trouble(web, random.Random(self._trouble_seed))
        for shelf in self.design.shelves:
            self.tell(f"{shelf}: {[[item.id for item in items] for _, items in web.pages(shelf)]}")
        return web

    def _change_shop(self, modest):
        shop = self.shop
        changes = [
            (0.5, shop.add),
            (0.6, shop.reprice),
            (0.3, shop.retitle),
            (0.5, shop.delist),
            (0.25, shop.take_off_one_shelf),
            (0.2, shop.restore_pages),
            (0.2, shop.delete_pages),
        ]
        upheavals = [
            (0.07, lambda: shop.delist(0.55)),
            (0.04, lambda: shop.delete_pages(0.6)),
            (0.04, shop.empty_shelf),
        ]
        for odds, change in changes if modest else changes + upheavals:
            if self.chance.random() < odds and not (line := change()).endswith("[]"):
                self.tell(line)

    def _edit_rules(self):
        columns, roll = self.design.columns, self.chance.random()
        if roll < 0.1 and "origin" not in columns:
            columns["origin"] = "origin"
            self.tell("the job gains the field origin")
        elif roll > 0.9 and columns["price"] == "price":
            columns["price"] = "cost"
            self.tell("the job renames price to cost")

    def _trouble(self, web, chance):
        """Set one or two troubles, passing over those that do not suit this site tonight."""
        plots = [
            [self._block_listing],
            [self._block_listing, self._block_details],
            [self._block_listing, self._redesign],
            [self._block_details],
            [self._block_details, self._redesign],
            [self._block_details_partway],
            [self._block_everything_partway],
            [self._break_listing],
            [self._disallow_listing],
            [self._rename_next_link],
            [self._redesign],
            [self._shift_listing],
        ]
        chance.shuffle(plots)
        for plot in plots:
            for step in plot:
                step(web, chance)
            if not web.healthy:
                return

    def _block_listing(self, web, chance):
        path = chance.choice(self._list_paths(web))
        kinds = DISGUISED if path in self.memory.listings and chance.random() < 0.6 else OVERT
        web.troubles[path] = chance.choice(kinds)
        self.tell(f"{web.troubles[path]} at {path}")

    def _break_listing(self, web, chance):
        # Where a chain always ends in a 404, an early one looks like its end.
        if self.design.numbered and self.design.ending == "404":
            return
        if paths := [p for p in self._list_paths(web) if "?" in p and p in self.memory.listings]:
            path = chance.choice(paths)
            web.troubles[path] = "dead"
            self.tell(f"404 at {path}")

    def _disallow_listing(self, web, chance):
        path = chance.choice(self._list_paths(web))
        web.disallowed.add(path)
        self.tell(f"robots.txt disallows {path}")

    def _rename_next_link(self, web, chance):
        size = self.design.page_size
        if self.design.paging not in ("next", "cursor"):
            return
        for shelf in self.design.shelves:
            length = min(*self.memory.lengths[shelf], len(self.shop.listing(shelf)))
            if length - size > max(5, (self.design.max_loss + 0.1) * length):
                web.renamed.add(shelf)
                self.tell(f"the next link of {shelf} is renamed")
                if chance.random() < 0.5:
                    return

    def _shift_listing(self, web, chance):
        shelf = chance.choice(self.design.shelves)
        items, size = self.shop.listing(shelf), self.design.page_size
        leaving = [item for item in items[:size] if item.shelves == {shelf}]
        if self.design.paging != "follow" and leaving and len(items) > size + 1:
            leaving[0].shelves.clear()
            web.vanishing = shelf, leaving[0]
            self.tell(f"{leaving[0].id} is delisted once the first page of {shelf} is served")

    def _redesign(self, web, chance):
        attribute, listed = chance.choice(["price", "stock"]), self.shop.listed
        items = chance.sample(listed, round(chance.choice([0.1, 0.7, 1]) * len(listed)))
        web.redesigned = {(item.id, attribute) for item in items}
        self.tell(f"the markup of {attribute} changes for {ids(items)}")

    def _block_details(self, web, chance):
        items = self._reached(web)
        if items:
            count = max(1, round(chance.choice([0, 0.2, 0.6, 1]) * len(items)))
            self._block(web, chance, chance.sample(items, count))

    def _block_details_partway(self, web, chance):
        items = self._reached(web)
        spare = sum(map(self.memory.has_read, items)) - SEVERAL
        if spare > 0:
            self._block(web, chance, items)
            web.grace = chance.randint(1, spare)
            self.tell(f"that begins after {web.grace} good answers")

    def _block_everything_partway(self, web, chance):
        paths = self._list_paths(web) + [item_path(item) for item in self._reached(web)]
        kind = chance.choice(OVERT)
        web.troubles = dict.fromkeys(paths, kind)
        web.grace = chance.randrange(len(paths))
        self.tell(f"{kind} everywhere after {web.grace} good answers")

    def _block(self, web, chance, items):
        familiar = [item for item in items if self.memory.has_read(item)]
        disguises = DISGUISED if len(familiar) >= SEVERAL else ["unknown wording"]
        disguise, overt = chance.choice(disguises), chance.choice(OVERT)
        disguised = familiar if chance.random() < 0.7 else []
        others = [item for item in items if item not in disguised]
        for kind, group in ((disguise, disguised), (overt, others)):
            if group:
                web.troubles |= {item_path(item): kind for item in group}
                self.tell(f"{kind} at the pages of {ids(group)}")

    def _list_paths(self, web):
        return [path for shelf in self.design.shelves for path, _ in web.pages(shelf)]

    def _reached(self, web):
        """The items whose own pages a crawl will ask for, given the troubles so far."""
        found = {}
        for shelf in self.design.shelves if self.design.has_details else ():
            for path, items in web.pages(shelf):
                if path in web.troubles:
                    break
                found |= {item.id: item for item in items}
        return list(found.values())
