"""What a case is, and the seeded values that fill the made-up sites."""

import datetime
import random
from typing import Any, NamedTuple

SITE = "http://site.test"

_WORDS = (
    "amber river quiet copper garden winter paper harbour stone light maple orbit velvet north "
    "signal meadow lantern glass cedar island salt thread ember valley clock feather market iron"
)
_PEOPLE = "Ada Bram Chloe Dev Elif Femi Greta Hugo Iris Jonas Kira Luis Mei Noor"
_SURNAMES = "Okafor Lindqvist Moreau Tanaka Rossi Novak Silva Haddad Brandt O'Neill"
_CITIES = "Lisbon Oslo Nairobi Osaka Quito Leeds Perth Porto"
_CHINESE = (
    "城市 建设 项目 年度 教育 医疗 服务 管理 采购 环境 交通 发展 规划 技术 改造 安全 文化 农村"
)
_CHINESE_CITIES = "北京 上海 广州 成都 杭州 武汉 西安"


class Cell(NamedTuple):
    """A value as the page shows it, and what a typed rule should make of it."""

    shown: str
    exact: Any = None


Row = dict[str, Cell | None]


class Page(NamedTuple):
    url: str
    content_type: str
    body: bytes
    rows: list[Row]

    @property
    def text(self) -> str:
        return self.body.decode("gbk" if "gbk" in self.content_type else "utf-8")


class Case(NamedTuple):
    name: str
    first: Page
    sibling: Page

    @property
    def example(self) -> dict[str, str]:
        """The first row that has every field."""
        row = next(row for row in self.first.rows if all(row.values()))
        return {name: cell.shown for name, cell in row.items() if cell}


def phrase(rng: random.Random, low: int, high: int, *, chinese: bool = False) -> str:
    words = rng.sample((_CHINESE if chinese else _WORDS).split(), rng.randint(low, high))
    return "".join(words) if chinese else " ".join(words).capitalize()


def values(rng: random.Random, *, chinese: bool) -> dict[str, Cell]:
    """One record, with more fields than any one site shows."""
    number = rng.randint(10_000, 99_999)
    price, count = rng.randint(500, 250_000) / 100, rng.randint(2, 950)
    votes, rating = rng.randint(2, 400), rng.randint(21, 49) / 10
    day = datetime.date(2026, 1, 1) + datetime.timedelta(rng.randrange(360))
    person = f"{rng.choice(_PEOPLE.split())} {rng.choice(_SURNAMES.split())}"
    if chinese:
        person = rng.choice("王李张刘陈杨") + "".join(
            rng.sample("伟芳敏静磊洋勇杰", rng.randint(1, 2))
        )
    return {
        "title": Cell(phrase(rng, 4, 7, chinese=True) if chinese else phrase(rng, 2, 5)),
        "summary": Cell(phrase(rng, 10, 17, chinese=chinese) + "。."[not chinese]),
        "link": Cell(f"/item/{number}.html", f"{SITE}/item/{number}.html"),
        "image": Cell(f"/media/{number}.jpg", f"{SITE}/media/{number}.jpg"),
        "code": Cell(f"{rng.choice('ABKX')}Z-{number}"),
        "id": Cell(str(number), number),
        "price": Cell(f"{price:,.2f}", price),
        "old": Cell(f"{price + 20:,.2f}", round(price + 20, 2)),
        "count": Cell(str(count), count),
        "votes": Cell(str(votes), votes),
        "rating": Cell(str(rating), rating),
        "date": Cell(day.isoformat(), day.isoformat()),
        "day": Cell(
            f"{day.year}年{day.month}月{day.day}日"
            if chinese
            else f"{day:%b} {day.day}, {day.year}",
            day.isoformat(),
        ),
        "person": Cell(person),
        "city": Cell(rng.choice((_CHINESE_CITIES if chinese else _CITIES).split())),
        "company": Cell(phrase(rng, 2, 2, chinese=chinese) + ("有限公司" if chinese else " Ltd")),
        "topic": Cell(phrase(rng, 1, 1, chinese=chinese)),
    }
