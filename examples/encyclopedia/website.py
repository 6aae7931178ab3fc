"""Articles that link to one another, with cycles and short cuts."""

from examples.server import Reply, Request, as_html

LINKS = {
    "Tea": ["Green_tea", "Black_tea", "China"],
    "Green_tea": ["Longjing", "Matcha", "Tea"],
    "Black_tea": ["Assam", "China"],
    "China": ["Hangzhou", "Silk_Road", "Tea"],
    "Longjing": ["Hangzhou", "Green_tea"],
    "Matcha": ["Japan"],
    "Assam": ["India"],
    "Hangzhou": ["West_Lake", "China"],
    "Silk_Road": ["India", "China"],
    "Japan": ["Kyoto"],
    "India": ["Ganges"],
    "West_Lake": ["Leifeng_Pagoda"],
    "Kyoto": ["Japan"],
    "Ganges": ["India"],
    "Leifeng_Pagoda": ["Hangzhou"],
}


def answer(request: Request) -> Reply | None:
    name = request.path.removeprefix("/wiki/")
    if name not in LINKS:
        return None
    links = " ".join(f'<a href="/wiki/{other}#top">{other}</a>' for other in LINKS[name])
    tools = f'<a href="/wiki/Talk:{name}">Talk</a> <a href="?action=edit">Edit</a>'
    return as_html(name, f"<main>{links} {tools}</main>")
