"""The truth: the items of a shop, and the real changes that a day brings."""

from dataclasses import dataclass


@dataclass
class Item:
    id: int
    name: str
    price: int
    stock: int
    origin: str
    # Its place in every listing, which is also what a cursor holds.
    rank: int
    shelves: set[str]
    # Whether its own page answers 404. It may be listed all the same.
    dead: bool = False


class Shop:
    """Every item that there has ever been. Each change returns a line for the story."""

    def __init__(self, design, chance):
        self.design = design
        self.chance = chance
        self.items = {}
        for shelf in design.shelves:
            for _ in range(chance.randint(7, 13) + (8 if len(design.shelves) == 1 else 0)):
                self._make(shelf, design.shelves)

    def listing(self, shelf):
        items = (item for item in self.items.values() if shelf in item.shelves)
        return sorted(items, key=lambda item: item.rank)

    @property
    def listed(self):
        return [item for item in self.items.values() if item.shelves]

    def add(self):
        stocked = [shelf for shelf in self.design.shelves if self.listing(shelf)]
        count = self.chance.randint(1, 4)
        items = [self._make(self.chance.choice(stocked), stocked) for _ in range(count)]
        return f"added {ids(items)}"

    def reprice(self):
        items = self._some(self.chance.choice([0.2, 1]))
        for item in items:
            item.price += 1
            item.stock += 1
        return f"new price and stock for {ids(items)}"

    def retitle(self):
        items = self._some(0.2)
        for item in items:
            item.name += " II"
        return f"new name for {ids(items)}"

    def delist(self, share=0.08):
        items = self._some(share)
        for item in items:
            item.shelves.clear()
            item.dead |= self.chance.random() < 0.5
        return f"delisted {ids(items)}"

    def take_off_one_shelf(self):
        items = [item for item in self.listed if len(item.shelves) > 1][:2]
        for item in items:
            item.shelves.remove(self.chance.choice(sorted(item.shelves)))
        return f"one shelf fewer for {ids(items)}"

    def delete_pages(self, share=0.06):
        items = self._some(share)
        for item in items:
            item.dead = True
        return f"404, though still listed, for {ids(items)}"

    def restore_pages(self):
        items = [item for item in self.listed if item.dead]
        for item in items:
            item.dead = False
        return f"pages are back for {ids(items)}"

    def empty_shelf(self):
        shelf = self.chance.choice(self.design.shelves)
        if not any(item.shelves - {shelf} for item in self.listed if not item.dead):
            return self.delist(0.5)
        for item in self.listing(shelf):
            item.shelves.remove(shelf)
        return f"emptied {shelf}"

    def _make(self, shelf, others):
        chance, number = self.chance, len(self.items) + 1
        item = self.items[number] = Item(
            id=number,
            name=f"Tea {number}",
            price=100 * number,
            stock=chance.randint(1, 50),
            origin=f"Garden {number}",
            rank=chance.randrange(1000) * 1000 + number,
            shelves={shelf, chance.choice(others)} if chance.random() < 0.25 else {shelf},
        )
        return item

    def _some(self, share):
        """A share of the live items. Unless all are asked for, two at least are left out."""
        items = [item for item in self.listed if not item.dead]
        count = min(max(1, round(share * len(items))), max(0, len(items) - 2))
        return items if share == 1 else self.chance.sample(items, count)


def ids(items):
    return sorted(item.id for item in items)
