"""A paged index of countries, with a page for each."""

from examples.server import Reply, Request, as_html

COUNTRIES = [
    {"name": "Brazil", "capital": "Brasília", "code": "BR", "phone": 55},
    {"name": "China", "capital": "Beijing", "code": "CN", "phone": 86},
    {"name": "Egypt", "capital": "Cairo", "code": "EG", "phone": 20},
    {"name": "France", "capital": "Paris", "code": "FR", "phone": 33},
    {"name": "Japan", "capital": "Tokyo", "code": "JP", "phone": 81},
    {"name": "Kenya", "capital": "Nairobi", "code": "KE", "phone": 254},
]
PER_PAGE = 3


def answer(request: Request) -> Reply | None:
    if request.path == "/":
        return index(int(request.query.get("page", 1)))
    for country in COUNTRIES:
        if request.path == f"/view/{country['name']}":
            return as_html(country["name"], DETAILS.format(**country))
    return None


def index(number: int) -> Reply:
    names = [country["name"] for country in COUNTRIES[(number - 1) * PER_PAGE :][:PER_PAGE]]
    items = "".join(
        f'<li><a href="/view/{name}">{name}</a> <a href="/edit/{name}">edit</a>' for name in names
    )
    has_more = number * PER_PAGE < len(COUNTRIES)
    onward = f'<a rel="next" href="/?page={number + 1}">Next</a>' * has_more
    return as_html("Countries", f'<a href="/login">Log in</a><ul>{items}</ul>{onward}')


DETAILS = """<table>
<tr><th>Capital</th><td class="capital">{capital}</td></tr>
<tr><th>Code</th><td class="code">{code}</td></tr>
<tr><th>Phone</th><td class="phone">+{phone}</td></tr>
</table><a href="/">All countries</a>"""
