"""This module keeps a list and its detail pages filling one table, as the user edits them.

Where the table's key is among a page type's columns, that page type writes to the table too, so a
row stays even if its link is dead or missing. Otherwise its link carries all its columns along.
"""

from rulecrawl.document.registry import rows_are_lines
from rulecrawl.job.spec import listed
from rulecrawl.studio.editing.draft import (
    Data,
    carried_into,
    columns_of,
    follows_of,
    names_of,
    put,
    put_names,
    table_of,
)


class Trail:
    """A trail is the page types around `name`, from the list to its last detail page.

    Take it before an edit, and `mend` it after.
    """

    def __init__(self, pages: Data, name: str) -> None:
        self._pages = pages
        self.links = {one: link for one in pages if (link := _link_onward(pages, one))}
        self.names = [name]
        leading = {link["page"]: one for one, link in self.links.items()}
        while leading.get(self.names[0], name) not in self.names:
            self.names.insert(0, leading[self.names[0]])
        while self.links.get(self.names[-1], {}).get("page", name) not in self.names:
            self.names.append(self.links[self.names[-1]]["page"])
        self._carrying_all = {
            one
            for one in self.names[:-1]
            if table_of(pages, one) is False
            and set(listed(self.links[one].get("carry"))) == set(columns_of(pages, one))
        }
        self._single = [one for one in self.names[1:] if not _has_many_rows(pages[one])]
        self.table = table_of(pages, self.names[-1])
        self.key: list[str] = list(listed(pages[self.names[-1]].get("key")))
        self._is_rekeyed = False

    def rekey(self, key: list[str]) -> None:
        self._is_rekeyed |= key != self.key
        self.key = key

    def extend(self, link: Data, name: str) -> None:
        """Adds a page type after the last."""
        last = self.names[-1]
        self._pages[name] = {"table": self.table or last, "fields": {}}
        self.table = self.table or last
        self.links[last] = link
        self._carrying_all.add(last)
        self.names.append(name)
        self._is_rekeyed = True

    def end_at(self, name: str) -> None:
        if name != self.names[-1]:
            del self.names[self.names.index(name) + 1 :]
            self.key = self.key if set(self.key) <= set(columns_of(self._pages, name)) else []
            self._is_rekeyed = True

    def mend(self) -> None:
        pages = self._pages
        for name in self._single:
            is_list_now = name in self.names and _has_many_rows(pages[name])
            if is_list_now and set(self.key) <= set(carried_into(pages, name)):
                # The list's key would merge all of this page's rows into one.
                self.rekey([])
        for name in self.names[:-1]:
            self._mend_link(name)
        if self._is_rekeyed:
            self._store(self.names[-1], bool(self.table))

    def _mend_link(self, name: str) -> None:
        link, columns = self.links[name], columns_of(self._pages, name)
        before = set(listed(link.get("carry")))
        needed = set(columns) if name in self._carrying_all else before
        if self._is_rekeyed:
            # A link that was written to carry only some columns is left to do so.
            if name in self._carrying_all or table_of(self._pages, name):
                is_keyed = bool(self.key) and set(self.key) <= set(columns)
                self._store(name, is_keyed)
                kept = set() if name in self._carrying_all else before
                needed = kept if is_keyed else set(columns)
            needed = needed | (set(self.key) & set(columns))
        if needed != before:
            put(link, "carry", [one for one in columns if one in needed])

    def _store(self, name: str, is_stored: bool) -> None:
        page = self._pages[name]
        if not is_stored:
            page["table"] = False
        elif table_of(self._pages, name) != self.table:
            put(page, "table", self.table != name and self.table)
        put_names(page, "key", self.key if is_stored else [])


def _link_onward(pages: Data, name: str) -> Data | None:
    """The link whose page finishes this page type's rows."""
    page, table = pages[name], table_of(pages, name)
    key = listed(page.get("key"))
    for link in follows_of(page):
        if (other := link.get("page", name)) == name or other not in pages:
            continue
        carry = listed(link.get("carry"))
        if table is False and (carry or not names_of(page)):
            return link
        is_shared = table == table_of(pages, other) and key == listed(pages[other].get("key"))
        if is_shared and key and set(key) <= set(carry):
            return link
    return None


def _has_many_rows(page: Data) -> bool:
    return "each" in page or rows_are_lines(page.get("format"))
