"""URLs as a browser resolves and sends them, and the normalised form that identifies a page.

Every URL past `resolve` is ASCII, is http or https, and has a path but no userinfo or fragment.
"""

import codecs
import re
from functools import lru_cache
from urllib.parse import quote, unquote

from ada_url import join_url

MAX_URL_LENGTH = 16_384
_LONGEST_CACHED = 1024

# Encodings whose WHATWG name means another codec, or none, to Python.
_CODECS = {
    "big5": "cp950",
    "euc-kr": "cp949",
    "iso-8859-8-i": "iso-8859-8",
    "replacement": "utf-8",
    "shift_jis": "cp932",
    "utf-16be": "utf-8",
    "utf-16le": "utf-8",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac-cyrillic",
    "x-user-defined": "ascii",
}
_LEFT_TO_THE_PARSER = "".join(map(chr, range(128))).replace("#", "")
# The way to a folder, and then a rest that the URL parser would leave just as it is.
_PLAIN_LINK = re.compile(
    r"(https?://[\w.:-]++/|/|(?:\.\./)*+)((?:[\w~-][\w.~-]*+/?)++(?:\?[\w.~=&%+/-]*+)?)#?",
    re.ASCII,
).fullmatch
_ESCAPE = re.compile("%[0-9a-fA-F]{2}")
_UNRESERVED = re.compile("[A-Za-z0-9._~-]")
# Only names that servers keep for this use. Elsewhere "sid" or "session" often chooses the content.
_SESSION_PARAMETER = re.compile(
    "(?i)(?:jsessionid|phpsessid|aspsessionid[a-z]{8}|asp\\.net_sessionid|oscsid|zenid)="
)
_SESSION_IN_PATH = re.compile(r"(?i:;jsessionid=[^/;?]*)|/\(S\([a-z0-5]{24}\)\)(?=/)")


class NotHttp(ValueError):
    """A valid URL of another scheme, such as mailto."""


def _escaped_references(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    missing = error.object[error.start : error.end]
    return "".join(f"%26%23{ord(char)}%3B" for char in missing), error.end


codecs.register_error("rulecrawl.query", _escaped_references)


def python_codec(encoding: str) -> str:
    """The codec that writes a WHATWG encoding."""
    return _CODECS.get(encoding, encoding)


def escape(text: str, encoding: str = "utf-8") -> str:
    """`text` as one path segment, query value or form value."""
    return quote(text, safe="", encoding=python_codec(encoding), errors="xmlcharrefreplace")


def resolve(href: str, base: str | None = None, encoding: str = "utf-8") -> str:
    """The absolute URL of a link on a page in `encoding`. Raises ValueError."""
    return split_login(href, base, encoding)[0]


def resolve_link(href: str, base: str, folder: str, encoding: str) -> str:
    """`resolve`, but quicker for most links. `folder` is `folder_of(base)`."""
    plain = _PLAIN_LINK(base[len(folder) :] if href == "#" else href)
    if plain is None or len(href) + len(base) > _LONGEST_CACHED:
        return resolve(href, base, encoding)
    return _resolve_often(plain[1] or "./", folder) + plain[2]


_resolve_often = lru_cache(maxsize=8192)(resolve)


def folder_of(url: str) -> str:
    return url[: url.partition("?")[0].rfind("/") + 1]


def split_login(href: str, base: str | None = None, encoding: str = "utf-8") -> tuple[str, str]:
    """The absolute URL, and apart from it the "user:password" written in it, if any."""
    url = absolute(href, base, encoding).partition("#")[0]
    if not url.startswith(("http://", "https://")):
        raise NotHttp("not an http or https URL")
    if len(url) > MAX_URL_LENGTH:
        raise ValueError(f"longer than {MAX_URL_LENGTH} characters")
    if "@" in url and "@" in origin(url):
        scheme, _, rest = url.partition("://")
        login, _, rest = rest.partition("@")
        return f"{scheme}://{rest}", unquote(login)
    return url, ""


def absolute(href: str, base: str | None = None, encoding: str = "utf-8") -> str:
    """What a browser shows for a link: any scheme, fragment kept. Raises ValueError."""
    if encoding != "utf-8" and not href.isascii():
        href, hash_mark, fragment = href.partition("#")
        path, question_mark, query = href.partition("?")
        encoded = query.encode(python_codec(encoding), "rulecrawl.query")
        href = path + question_mark + quote(encoded, _LEFT_TO_THE_PARSER) + hash_mark + fragment
    return join_url(base or "about:blank", href)


def origin(url: str) -> str:
    return url[: url.index("/", 8)]


def host(url: str) -> str:
    """The name, with its port if that is not the default. Politeness is kept per host."""
    return url.split("/", 3)[2]


def hostname(host: str) -> str:
    return host if host.endswith("]") else host.rsplit(":", 1)[0]


def identity(url: str) -> str:
    """One spelling for URLs that differ only in escapes, session id or parameter order."""
    if "%" in url:
        url = _ESCAPE.sub(_normal_escape, url)
    if ";" in url or "(" in url:
        path, question_mark, query = url.partition("?")
        url = _SESSION_IN_PATH.sub("", path) + question_mark + query
    if "?" not in url:
        return url
    path, _, query = url.partition("?")
    if _SESSION_PARAMETER.search(query):
        query = "&".join(pair for pair in query.split("&") if not _SESSION_PARAMETER.match(pair))
    if "&" in query:
        # The sort is stable, because the order of a repeated parameter's values matters.
        query = "&".join(sorted(query.split("&"), key=lambda pair: pair.partition("=")[0]))
    return f"{path}?{query}" if query else path


def _normal_escape(match: re.Match[str]) -> str:
    char = chr(int(match[0][1:], 16))
    return char if _UNRESERVED.match(char) else match[0].upper()


def unescape(url: str) -> str:
    """The URL with its non-ASCII characters as they read. Escaped punctuation stays escaped."""
    return re.sub("(?:%[89a-fA-F][0-9a-fA-F])+", lambda match: unquote(match[0]), url)
