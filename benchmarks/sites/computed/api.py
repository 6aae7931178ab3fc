"""A paged JSON API of orders. In its second edition, one order in ten has changed."""

from random import Random

import msgspec

from benchmarks.sites.prose import WORDS, name

START = "orders?page=0"
ROWS_PER_PAGE = 1000
FIELDS = ["id", "customer", "city", "product", "quantity", "total", "paid"]
HEADERS = ("Content-Type: application/json",)


def edition(pages: int, second: bool) -> dict[str, bytes]:
    random = Random(1)
    # Keys that arrive in order would flatter an index.
    numbers = list(range(pages * ROWS_PER_PAGE))
    random.shuffle(numbers)
    bodies = {}
    for page in range(pages):
        orders = [
            {
                "id": f"order-{number:07}",
                "customer": name(random, 2),
                "city": random.choice(WORDS),
                "product": name(random, 4),
                "quantity": random.randint(1, 9),
                "total": random.randint(100, 99999) / 100,
                "paid": second and number % 10 == 0,
                "notes": {"gift": False, "channel": "web"},
            }
            for number in numbers[page::pages]
        ]
        following = f"/orders?page={page + 1}" if page + 1 < pages else None
        bodies[f"/orders?page={page}"] = msgspec.json.encode({"orders": orders, "next": following})
    return bodies
