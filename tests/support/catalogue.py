"""A site that keeps each visitor's search in the session, and the job that searches it."""

import time

from tests.support.site import Reply, redirect

WORDS = ["oolong", "sencha", "assam"]


class Catalogue:
    """A search has three pages of two rows, unless `sizes` says otherwise.

    `ask` is how a search is sent, `turn` how its pages are turned, and `via` says whether it is
    redirected to one URL. A session with no search gets the whole catalogue, as on many sites.
    """

    def __init__(self, serve, ask="post", turn="next", via=False, login=False, terms=WORDS):
        self.ask, self.turn, self.via, self.login, self.terms = ask, turn, via, login, terms
        self.sessions, self.sizes, self.issued, self.logins = {}, {}, 0, 0
        # Called before each answer, with the number of the request. It may answer instead.
        self.before = lambda number, request: None
        self.site = serve({"*": self.answer})

    def answer(self, request):
        if (reply := self.before(len(self.site.requests), request)) is not None:
            return reply
        path, cookie = request.path.partition("?")[0], request.headers["Cookie"]
        values = request.query | (request.json if request.body[:1] == b"{" else request.form)
        if path == "/login" and request.method == "GET":
            return "<form method=post><input name=user></form>"
        if cookie not in self.sessions and self.login and path != "/login":
            return redirect("/login")
        if cookie not in self.sessions:
            with self.site.lock:
                self.issued += 1
                self.logins += path == "/login"
                self.sessions[cookie := f"s={self.issued}"] = "all"
        reply = self.page(path, values, cookie)
        reply = Reply(reply) if isinstance(reply, str) else reply
        reply.headers["Set-Cookie"] = f"{cookie}; Path=/"
        return reply

    def page(self, path, values, cookie):
        token = f"<input type=hidden name=csrf value='{cookie}'>"
        if path in ("/", "/login"):
            links = "".join(f"<a href='/search?q={term}'>{term}</a>" for term in self.terms)
            return f"{links}<form method=post action=/search>{token}<input name=q></form>"
        if values.get("csrf", cookie) != cookie:
            return Reply("The token is another session's", 403)
        term = values.get("q") or values.get("city") or path.partition("/search/")[2]
        if term:
            term = self.sessions[cookie] = str(term)
            # Long enough for searches that are sent together to overlap.
            time.sleep(0.01)
            if self.via:
                return redirect("/results" + f"?page={values.get('page')}" * ("page" in values))
        term, number = term or self.sessions[cookie], int(values.get("page", 1))
        size = self.sizes.get(term, 3)
        rows = "".join(f"<li>{term} {number}{row}</li>" for row in "ab" if number <= size)
        turn = f"""<a class=next href='/results?page={number + 1}'>next</a>
            <form method=post action=/results>{token}
            <input type=hidden name=page value={number + 1}></form>"""
        return f"<ul>{rows}</ul>{turn * (number < size)}" if rows else "<p>No results</p>"

    def job(self, carry=False):
        url = self.site.url
        start = {
            "post": {"url": f"{url}/search", "data": {"q": "{q}"}},
            "json": {"url": f"{url}/search", "json": {"q": "{q}"}},
            "form": {"url": url, "form": "form", "data": {"q": "{q}"}},
            "query": {"url": url + "/search?q={q}"},
            "filter": {"url": url + "/shops?city={q}"},
            "path": {"url": url + "/search/{q}"},
            "link": {},
        }[self.ask] | {"for": {"q": self.terms}}
        pages = {"hits": {"each": "li", "fields": {"hit": "."}}}
        number = {"number": "page"} | {"post": {"in": "data"}, "json": {"in": "json"}}.get(
            self.ask, {}
        )
        turns = {"next": {"next": "a.next"}, "number": number, "form": {"form": "form"}}
        if self.turn:
            pages["hits"]["paginate"] = turns[self.turn]
        if carry and self.ask != "link":
            pages["hits"]["fields"]["asked"] = {"value": "{q}"}
        if self.ask == "link":
            start, pages = url, {"home": {"follow": {"css": "a", "page": "hits"}}, **pages}
        login = {"url": f"{url}/login", "form": "form", "data": {"user": "ann"}}
        return {"start": start, "pages": pages} | ({"login": login} if self.login else {})

    def crawl(self, crawl, carry=False, **keys):
        job = self.job(carry)
        return crawl(job.pop("start"), **job, **keys)

    @property
    def hits(self):
        sizes = {term: self.sizes.get(str(term), 3) if self.turn else 1 for term in self.terms}
        return sorted(f"{t} {n + 1}{row}" for t in sizes for n in range(sizes[t]) for row in "ab")


def hits(result):
    assert result.report.exit_status == 0, result.report
    assert all(row["hit"].startswith(str(row.get("asked", ""))) for row in result.rows)
    return sorted(row["hit"] for row in result.rows)
