"""What the studio's tests crawl: a paged shop with detail pages, and the same as a JSON API."""

from tests.support.site import Reply

PER_PAGE = 6
_NAMES = [
    "Dragon Well", "Iron Goddess", "Silver Needle", "Big Red Robe", "Keemun Mao Feng",
    "Jasmine Pearls", "Moonlight White", "Golden Eyebrow", "Lapsang Souchong", "Aged Pu-erh",
    "Oriental Beauty", "Green Snail Spring", "White Peony", "Phoenix Dancong", "Yunnan Gold",
    "Monkey King", "Melon Seed", "西湖龙井",
]  # fmt: skip
_ORIGINS = ["Zhejiang", "Fujian", "Yunnan", "Anhui", "Guangdong"]
TEAS = [
    {
        "id": 101 + at,
        "name": name,
        "price": 8.5 + at * 7 % 23,
        "origin": _ORIGINS[at % 5],
        "reviews": 12 + at * 37 % 200,
        "harvest": f"2024-04-{at + 1:02}",
        "stock": 3 + at * 5,
    }
    for at, name in enumerate(_NAMES)
]
PAGES = len(TEAS) // PER_PAGE

_CSS = """
body { margin: 0; background: #faf7f2; color: #2c2a26; font: 14px Inter, sans-serif }
header { display: flex; justify-content: space-between; padding: 18px 28px; background: #23402f }
header a { margin-right: 16px; color: #f4efe4; text-decoration: none }
header .logo { font: 700 19px Georgia, serif; background: url(/tea/101.svg) 0 0 / 0 }
main { padding: 8px 28px }
h1 { font: 700 24px Georgia, serif }
.shelf { display: grid; grid-template-columns: repeat(3, 1fr); gap: 18px }
.tea { padding: 12px; border-radius: 10px; background: #fff; box-shadow: 0 1px 3px #0002 }
.tea img { width: 100%; border-radius: 6px }
.tea h3 { margin: 8px 0 6px; font-size: 15px }
.tea a { color: inherit; text-decoration: none }
.tea p { display: flex; justify-content: space-between; margin: 6px 0 0 }
.price { font-weight: 700 }
.origin, .reviews, dt { color: #7a7466 }
.pager { padding: 20px; text-align: center }
.photo { width: 320px; border-radius: 10px }
dd { margin: 2px 0 12px }
"""


def _page(body):
    return f"""<!doctype html><title>Leaf &amp; Kettle</title>
    <link rel="stylesheet" href="/shop.css">
    <header><a class="logo" href="/teas">Leaf &amp; Kettle</a><nav><a href="/about">About</a></nav>
    </header><main>{body}</main>"""


def _on_page(request):
    number = int(request.query.get("page", 1))
    return number, TEAS[(number - 1) * PER_PAGE : number * PER_PAGE]


def _listing(request):
    number, teas = _on_page(request)
    cards = "".join(
        f"""<article class="tea"><img src="/tea/{tea["id"]}.svg" alt="">
        <h3><a href="/tea/{tea["id"]}">{tea["name"]}</a></h3>
        <p><span class="price">${tea["price"]:.2f}</span>
        <span class="origin">{tea["origin"]}</span></p></article>"""
        for tea in teas
    )
    onward = f'<a class="next" href="/teas?page={number + 1}">Next ›</a>' * (number < PAGES)
    return _page(
        f"""<h1>Loose-leaf teas</h1><div class="shelf">{cards}</div>
        <div class="pager">Page {number} of {PAGES} {onward}</div>"""
    )


def _detail(tea):
    return _page(
        f"""<h1>{tea["name"]}</h1><img class="photo" src="/tea/{tea["id"]}.svg">
        <dl><dt>Harvest</dt><dd>{tea["harvest"]}</dd><dt>Stock</dt><dd>{tea["stock"]}</dd></dl>
        <p><span class="reviews">{tea["reviews"]} reviews</span></p>"""
    )


def _picture(tea):
    hue = 20 + tea["id"] * 47 % 130
    return Reply(
        f"""<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 200 140" width="200" height="140">
        <rect width="200" height="140" fill="hsl({hue} 35% 88%)"/>
        <path d="M58 58h84c0 34-18 50-42 50S58 92 58 58" fill="#fff"/>
        <ellipse cx="100" cy="58" rx="42" ry="11" fill="#fff"/>
        <ellipse cx="100" cy="59" rx="36" ry="8" fill="hsl({hue} 50% 45%)"/></svg>""",
        type="image/svg+xml",
    )


def shop():
    pages = {"/teas": _listing, "/shop.css": Reply(_CSS, type="text/css")}
    for tea in TEAS:
        pages[f"/tea/{tea['id']}"] = _detail(tea)
        pages[f"/tea/{tea['id']}.svg"] = _picture(tea)
    return pages


def api():
    def listing(request):
        number, teas = _on_page(request)
        items = [{key: tea[key] for key in ("id", "name", "price")} for tea in teas]
        onward = f"/api/teas?page={number + 1}" if number < PAGES else None
        return {"next": onward, "data": {"items": items}}

    details = {f"/api/tea/{tea['id']}": {"data": tea} for tea in TEAS}
    return {"/api/teas": listing, **details}
