"""The layout of a random site, and the job that reads it."""

from dataclasses import dataclass

TABLE = "items"
DEFAULT_MAX_LOSS = 0.3
SELECTORS = {
    "id": ".id",
    "name": ".name, h1",
    "price": ".price",
    "stock": ".stock",
    "origin": ".origin",
    "shelf": ".shelf",
}
NUMBERS = ("id", "price", "stock")


@dataclass
class Design:
    """What the site and the job agree on. Only `columns` changes, when the rules are edited."""

    format: str
    shelves: list[str]
    paging: str
    page_size: int
    # What a numbered listing answers past its end: "blank", "no results" or "404".
    ending: str
    # Which pages give rows: "list", "detail" or "both".
    rows: str
    keyed: bool
    carry: bool
    phases: bool
    archive: bool
    retries: int
    max_loss: float
    # The name that the job gives to each attribute of an item that it reads.
    columns: dict[str, str]

    @classmethod
    def random(cls, chance):
        rows = chance.choice(["list", "detail", "both"])
        keyed = rows == "both" or chance.random() < 0.6
        carry = rows != "list" and chance.random() < 0.4
        attributes = ["id", "name", "price", "stock"]
        if carry or (rows == "list" and not keyed):
            attributes.append("shelf")
        return cls(
            format=chance.choice(["html", "json"]),
            shelves=["green", "black", "white"][: chance.choice([1, 2, 2, 3, 3])],
            paging=chance.choice(["next", "number", "offset", "cursor", "follow"]),
            page_size=chance.randint(3, 5),
            ending=chance.choice(["blank", "no results", "404"]),
            rows=rows,
            keyed=keyed,
            carry=carry,
            phases=rows != "list" and chance.random() < 0.4,
            archive=chance.random() < 0.6,
            retries=chance.choice([0, 0, 1]),
            max_loss=chance.choice([DEFAULT_MAX_LOSS] * 5 + [0.5]),
            columns={name: name for name in attributes},
        )

    @property
    def numbered(self):
        """Whether the crawler counts pages itself, and so asks for one past the end."""
        return self.paging in ("number", "offset")

    @property
    def has_details(self):
        return self.rows != "list"

    @property
    def known_by_content(self):
        """Whether a row that changes or moves is a new record."""
        return self.rows == "list" and not self.keyed

    @property
    def record_per_shelf(self):
        return "shelf" in self.columns and not self.keyed

    def sources(self, attribute):
        """The page types whose rows have this attribute."""
        if self.rows != "both":
            return {self.rows}
        if attribute in ("id", "name", "shelf"):
            return {"list", "detail"}
        return {"list" if attribute == "price" else "detail"}

    def job(self, url):
        """The keys of the job file."""
        pages = {"list": self._listing()}
        if self.has_details:
            pages["detail"] = {"format": self.format, **self._rows("detail")}
        if self.phases:
            pages["detail"]["phase"] = 2
        job = {
            "start": {"url": url + "/shelf/{aisle}", "for": {"aisle": self.shelves}},
            "pages": pages,
            "fetch": {"retries": self.retries},
            "archive": self.archive,
        }
        if self.max_loss != DEFAULT_MAX_LOSS:
            job["checks"] = {"max_loss": self.max_loss}
        return job

    def _listing(self):
        rules = {"format": self.format}
        each = self._either("li", "items")
        link = self._either({"css": "a.item"}, {"json": "url"})
        if self.rows != "detail":
            rules |= {"each": each, **self._rows("list")}
        elif self.carry:
            rules |= {"each": each, "table": False, "fields": {"shelf": self._field("shelf")}}
        else:
            link = self._either(link, {"json": "$.items[*].url"})

        follow = []
        if self.has_details:
            follow.append({**link, "page": "detail"} | ({"carry": ["shelf"]} if self.carry else {}))
        onward = self._either({"css": "a.next"}, {"json": "next"})
        if self.paging == "follow":
            follow.append({**onward, "within": "page", "page": "list"})
        else:
            rules["paginate"] = {
                "next": {"next": onward},
                "number": {"number": "page"},
                "offset": {"offset": "offset", "step": self.page_size},
                "cursor": {"cursor": "after", "from": self._either("b.cursor", "cursor")},
            }[self.paging]
        return rules | ({"follow": follow} if follow else {})

    def _rows(self, page):
        fields = {
            column: self._field(attribute)
            for attribute, column in self.columns.items()
            if page in self.sources(attribute) and (page, attribute) != ("detail", "shelf")
        }
        return {"table": TABLE, "fields": fields} | ({"key": "id"} if self.keyed else {})

    def _field(self, attribute):
        selector = self._either({"css": SELECTORS[attribute]}, {"json": attribute})
        return selector | ({"type": "int"} if attribute in NUMBERS else {})

    def _either(self, html, json):
        return html if self.format == "html" else json
