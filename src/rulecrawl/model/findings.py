"""What a worker reports of a page besides its rows and links, for judging whether it is real."""

import re
from enum import StrEnum
from typing import Any

import msgspec

# A page with this many links lists things. With this many, it is no page that stands alone.
FEW_LINKS = 5
MANY_LINKS = 10

_WORD = re.compile(r"[^\W\d_]{2}")


class Notice(StrEnum):
    """What a page says in place of its content."""

    CHALLENGE = "challenge"  # A bot check or a firewall's page, beyond reasonable doubt.
    REFUSAL = "refusal"  # A block, rate limit, login wall or outage, or an API's error.
    NO_RESULTS = "no_results"  # A list or a search says that it is empty.
    NOT_FOUND = "not_found"  # The page or item does not exist.


class Findings(msgspec.Struct, omit_defaults=True, gc=False):
    """How much the rules found on a page and, if that is little, what the page is like."""

    # Fields with a value from the page, counted up to 2.
    values: int = 0
    links: int = 0
    # The job's own `expect` or `on_status` has vouched for it.
    is_expected: bool = False
    # After the first pass: its title and first heading.
    heading: str = ""

    # The rest is filled in only where little was found.
    notice: Notice | None = None
    # It stands alone as block pages do, with none of a site's links and lists.
    is_bare: bool = False
    # Equal for one and the same page at several URLs.
    likeness: str = ""
    excerpt: str = ""
    # Its type's rules look for something. A handler may well yield nothing on purpose.
    is_asked: bool = False

    @property
    def end_page(self) -> str:
        """Tells a listing's usual page past the end from a page that is sent in its place."""
        return self.notice or (self.likeness if self.is_bare else "")


def has_words(value: Any) -> bool:
    return isinstance(value, str) and _WORD.search(value) is not None


def is_heading(value: Any, heading: str) -> bool:
    """Whether a value is the page's title or first heading."""
    return has_words(value) and (heading.startswith(value) or heading.endswith(value))
