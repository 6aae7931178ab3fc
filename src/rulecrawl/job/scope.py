"""Which links a crawl follows, by their host and their URL."""

import re
from collections import Counter
from collections.abc import Iterable

from rulecrawl.document.patterns import Pattern
from rulecrawl.job.spec import ScopeSpec, Texts, placed
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, JobError
from rulecrawl.model.reasons import Reason

# A path is endless with this many repeats of its words, if one of them stands this often.
WORD_REPEATS = 6
SAME_WORD = 4
# Numbers, initials and blank filters repeat in real paths, as in /list/0/0/0/all/all/all/1.
ANY_REPEATS = 32
_WORD = re.compile(r"(?i)(?!(?:all|any|none|null|default|true|false)$).*[a-z]{2}|.*%").match


def is_endless(url: str) -> bool:
    """Whether the path has grown by a relative link that a site serves at every depth."""
    if url.count("/") < WORD_REPEATS + 3:
        return False
    segments = Counter(url.partition("?")[0].split("/")[3:])
    words = [count for segment, count in segments.items() if count > 1 and _WORD(segment[:99])]
    if sum(words) - len(words) >= WORD_REPEATS and max(words) >= SAME_WORD:
        return True
    return segments.total() - len(segments) >= ANY_REPEATS


def compile_patterns(sources: Texts | None, place: str) -> list[Pattern]:
    patterns = []
    for source, at in placed(sources, place):
        try:
            patterns.append(Pattern(source))
        except ValueError as error:
            raise JobError(at, str(error)) from None
    return patterns


def url_matches(patterns: Iterable[Pattern], url: str) -> bool:
    """A pattern may spell 北京 as it reads, or as it is escaped."""
    for pattern in patterns:
        if pattern.occurs_in(url) or ("%" in url and pattern.occurs_in(urls.unescape(url))):
            return True
    return False


class UrlFilter:
    """A pair of `allow` and `deny` lists."""

    def __init__(self, allow: Texts | None, deny: Texts | None, place: str) -> None:
        self._allow = compile_patterns(allow, f"{place}.allow")
        self._deny = compile_patterns(deny, f"{place}.deny")
        self.is_empty = not self._allow and not self._deny

    def passes(self, url: str) -> bool:
        if self._allow and not url_matches(self._allow, url):
            return False
        return not (self._deny and url_matches(self._deny, url))


class Scope:
    """The job's `scope`. Without `hosts`, it widens to the hosts that the crawl starts from."""

    def __init__(self, spec: ScopeSpec) -> None:
        self._filter = UrlFilter(spec.allow, spec.deny, "scope")
        self.is_default = spec.hosts is None
        self._hosts: set[str] = set()
        self._suffixes: tuple[str, ...] = ()
        # The names in `hosts`, other than wildcards.
        self.listed_hosts: list[str] = []
        for entry, place in placed(spec.hosts, "scope.hosts"):
            self._add_entry(entry, place)

    def widen(self, host: str) -> bool:
        """Add a host and its www twin to the default scope. Says whether anything was new."""
        name = urls.hostname(host)
        if not self.is_default or name in self._hosts:
            return False
        bare = name.removeprefix("www.")
        self._hosts.update((bare, f"www.{bare}"))
        return True

    def refusal(self, url: str, host: str, *, filtered: bool = True) -> Reason | None:
        name = urls.hostname(host)
        if not (name in self._hosts or host in self._hosts or f".{name}".endswith(self._suffixes)):
            return Reason.OUT_OF_SCOPE
        if filtered and is_endless(url):
            return Reason.ENDLESS_PATH
        try:
            passes = self._filter.is_empty or not filtered or self._filter.passes(url)
            return None if passes else Reason.DENIED
        except DocumentError:
            return Reason.DENIED

    def _add_entry(self, entry: str, place: str) -> None:
        if entry == "*":
            self._suffixes += ("",)
            return
        written = entry.removeprefix("*.")
        try:
            if "/" in written or "*" in written:
                raise ValueError
            host = urls.host(urls.resolve(f"http://{written}"))
        except ValueError:
            problem = f'"{entry}" is no host name. Write example.org, *.example.org or *.'
            raise JobError(place, problem) from None
        if entry.startswith("*."):
            self._suffixes += (f".{host}",)
        else:
            self._hosts.add(host)
            self.listed_hosts.append(urls.hostname(host))
