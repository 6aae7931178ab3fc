"""The shop as it is served on one night: its pages, its troubles, and a log of both."""

import threading

from tests.support.site import Reply, redirect

CHALLENGE = (
    "<!doctype html><html><head><title>Just a moment...</title></head><body>"
    "<h1>Checking your browser</h1><noscript>Enable JavaScript and cookies to continue</noscript>"
    '<script src="/cdn-cgi/challenge-platform/h/b/orchestrate/chl_page/v1"></script></body></html>'
)
CAPTCHA = "<h1>One small puzzle</h1><p>Pick every teapot.</p>"
# Each trouble's answer on an HTML site, and in an API.
ANSWERS = {
    "challenge": (CHALLENGE, CHALLENGE),
    "api error": (CHALLENGE, {"errors": [{"message": "rate limit exceeded"}], "data": None}),
    "403": (403, 403),
    "500": (500, 500),
    "503": (503, 503),
    "unknown wording": ("<p>The kettle is resting.</p>", {"notice": "The kettle is resting."}),
    "heading": ("<h1>Hold your horses</h1>", {"name": "Hold your horses"}),
    "captcha": (redirect("/captcha"), redirect("/captcha")),
    "dead": (404, 404),
}
# These show themselves for what they are. The others show only beside an earlier pass.
OVERT = ["challenge", "api error", "403", "500", "503"]
DISGUISED = ["unknown wording", "heading", "captcha"]


def item_path(item):
    return f"/item/{item.id}"


class Web:
    """Answers one night's requests. The story sets its troubles, and the oracle reads its log."""

    def __init__(self, shop):
        self.shop = shop
        self.design = shop.design
        # The name of the trouble at each path. It begins after `grace` good answers at such paths.
        self.troubles = {}
        self.grace = 0
        self.disallowed = set()
        # The shelves whose next link or cursor has another name tonight.
        self.renamed = set()
        # The (item id, attribute) pairs whose markup the rules no longer match.
        self.redesigned = set()
        # A (shelf, item) that is delisted as soon as the shelf's first page has been served.
        self.vanishing = None
        # Called with the path, before each answer.
        self.on_request = lambda path: None

        self.requests = 0
        self.answered = set()
        self.refused = set()
        self._lock = threading.Lock()

    @property
    def healthy(self):
        return not (self.troubles or self.misleading)

    @property
    def misleading(self):
        """Whether something is amiss that need not end as a failed page."""
        signs = self.disallowed, self.renamed, self.redesigned, self.vanishing
        return any(signs) or "dead" in self.troubles.values()

    def pages(self, shelf):
        """The path and the items of each page that a whole crawl of this shelf asks for."""
        items, size = self.shop.listing(shelf), self.design.page_size
        starts = list(range(0, len(items), size)) or [0]
        if items and self.design.numbered:
            starts.append(starts[-1] + size)
        return [(self._path(shelf, items, at), items[at : at + size]) for at in starts]

    def shown(self, item, attribute):
        """The value that the rules find for an attribute on a good page."""
        return None if (item.id, attribute) in self.redesigned else getattr(item, attribute)

    def refuses(self, path):
        return path in self.troubles and not self.grace

    def robots(self, request):
        rules = "".join(f"Disallow: {path}$\n" for path in sorted(self.disallowed))
        return Reply(f"User-agent: *\n{rules}", type="text/plain")

    def answer(self, request):
        with self._lock:
            self.requests += 1
            self.on_request(request.path)
            if request.path == "/captcha":
                return CAPTCHA
            if self.refuses(request.path):
                self.refused.add(request.path)
                return ANSWERS[self.troubles[request.path]][self.design.format == "json"]
            if request.path in self.troubles:
                self.grace -= 1
            _, kind, name = request.path.partition("?")[0].split("/")
            reply = self._detail(int(name)) if kind == "item" else self._list(name, request.query)
            self.answered.add(request.path)
            return reply

    def _path(self, shelf, items, at):
        if not at:
            return f"/shelf/{shelf}"
        if self.design.paging == "offset":
            return f"/shelf/{shelf}?offset={at}"
        if self.design.paging == "cursor":
            return f"/shelf/{shelf}?after={items[at - 1].rank}"
        return f"/shelf/{shelf}?page={at // self.design.page_size + 1}"

    def _list(self, shelf, query):
        design, items = self.design, self.shop.listing(shelf)
        if self.vanishing and self.vanishing[0] == shelf and f"/shelf/{shelf}" not in self.answered:
            items = sorted([*items, self.vanishing[1]], key=lambda item: item.rank)
        if "after" in query:
            at = sum(item.rank <= int(query["after"]) for item in items)
        else:
            at = int(query.get("offset", (int(query.get("page", 1)) - 1) * design.page_size))
        end = at + design.page_size
        if at and not items[at:] and design.ending == "404":
            return 404

        rows = [self._values(item) | {"shelf": shelf} for item in items[at:end]]
        onward = self._path(shelf, items, end) if items[end:] else None
        cursor = str(items[end - 1].rank) if items[end:] else None
        link, token = ("forward", "token") if shelf in self.renamed else ("next", "cursor")
        if design.format == "json":
            rows = [row | {"url": f"/item/{row['id']}"} for row in rows]
            return {"items": rows, link: onward, token: cursor}
        if not rows:
            return "<h2>Teas</h2>" + (
                "" if at and design.ending == "blank" else "<p>No results</p>"
            )
        lines = (f'<li><a class=item href="/item/{row["id"]}">See</a>{spans(row)}' for row in rows)
        footer = f'<a class={link} href="{onward}">More</a><b class={token}>{cursor}</b>'
        return f"<h2>Teas</h2><ul>{''.join(lines)}</ul>{footer if onward else ''}"

    def _detail(self, number):
        item = self.shop.items[number]
        if item.dead:
            return 404
        values = self._values(item)
        if self.design.format == "json":
            return values
        return f"<h1>{values.pop('name')}</h1>{spans(values)}"

    def _values(self, item):
        return {
            f"new-{name}" if (item.id, name) in self.redesigned else name: getattr(item, name)
            for name in ("id", "name", "price", "stock", "origin")
        }


def spans(values):
    return "".join(f"<span class={name}>{value}</span>" for name, value in values.items())
