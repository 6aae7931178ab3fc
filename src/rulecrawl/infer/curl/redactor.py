"""This module finds the secrets in a request, and puts `${NAME}` references in their places."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, unquote_plus

from rulecrawl.infer.words import words_in
from rulecrawl.infer.writing import untemplated
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import UsageError
from rulecrawl.model.headers import without_credentials

_SECRET_WORDS = re.compile(
    r".*(?:token|secret|passw(?:or)?d|apikey|appkey|accesskey|sessionid|sessid|signature|csrf|xsrf)"
    r"|pass|pwd|passphrase|auth|authorization|session|sid|sig|sign|jwt|credentials?|ticket|ak|otp"
    r"|密码|口令"
).fullmatch
_PAGING_WORDS = frozenset({"page", "next", "continuation", "cursor", "pagination"})
_LOOKS_SECRET = re.compile(r"eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*|(?:sk|ghp|xox.)[-_][\w-]{16,}")
_PAIR_IN_TEXT = re.compile(
    r"""(?P<lead>(?<![\w%.-])(?P<name>[\w%.-]{1,64})(?:\\?"?\s?:\s?\\?"|=|>|"\r\n\r\n))(?P<value>[^&"<\r\n]*[^&"<\r\n\\])"""
)


class SecretRedactor:
    """This takes the secrets out of one request's parts, and names them after the site.

    It owns the values that it took, and `command` passes each part of the request through it. What
    it returns has a `${NAME}` reference in the place of each.
    """

    def __init__(self, url: str) -> None:
        self._url = url
        self.secrets: dict[str, str] = {}
        self.places: dict[str, str] = {}
        labels = urls.hostname(urls.host(urls.resolve(url))).split(".")
        common = ("www", "api", "m", "com", "co", "org", "net", "gov", "edu")
        named = [label for label in labels[:-1] if label not in common and label[:1].isalpha()]
        self._site = named[-1] if named else "site"

    def url(self, given_login: str = "") -> str:
        address, login = urls.split_login(self._url)
        written = self._in_url(address)
        if login or given_login:
            user, password = given_login.partition(":")[::2]
            if not given_login:
                user, password = map(unquote, login.partition(":")[::2])
            parts = [self._keep("user", user), self._keep("password", password) if password else ""]
            written = written.replace("://", f"://{':'.join(filter(None, parts))}@", 1)
        return written

    def header(self, name: str, value: str) -> str:
        if name.lower() == "referer":
            return self._in_url(re.sub(r"(?<=//)[^/]*@", "", value))
        if without_credentials({name: value}):
            return untemplated(value)
        # Any other header may be an API key.
        scheme = re.match(r"(?:Bearer|Basic|Token) +", value, re.IGNORECASE)
        lead = scheme[0] if scheme and name.lower() == "authorization" else ""
        place = f"the {name} header" + f', after "{lead.strip()}"' * bool(lead)
        return lead + self._keep(re.sub(r"(?i)^x-", "", name), value[len(lead) :], place)

    def data(self, value: Any, name: str = "", depth: int = 0) -> Any:
        if depth > 50:
            raise UsageError("The request's body is nested too deeply.")
        if isinstance(value, dict):
            # All that stands under "auth" is secret, whatever its own name.
            above = f"{name}_" if self._is_secret(name, "any") else ""
            return {key: self.data(item, above + key, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [self.data(item, name, depth + 1) for item in value]
        if type(value) in (str, int) and self._is_secret(name, str(value)):
            return self._keep(name, str(value))
        if isinstance(value, str) and any(self._secret_pairs(unquote(value))):
            return self._keep(name, value)
        return untemplated(value) if isinstance(value, str) else value

    def text(self, body: str, content_type: str) -> str:
        """A raw body. A secret in it is escaped again on sending, so it is kept unescaped."""
        if bodies.FORM in content_type and not body.startswith(("{", "[", "<")):
            return self._in_query(body)
        pieces: list[str] = []
        position = 0
        for pair in self._secret_pairs(body):
            pieces.append(untemplated(body[position : pair.start("value")]))
            pieces.append(self._keep(pair["name"], pair["value"]))
            position = pair.end()
        return "".join(pieces) + untemplated(body[position:])

    def _in_url(self, url: str) -> str:
        path, mark, query = url.partition("?")
        session = r"(?i)(?<=;jsessionid=)[\w.-]+"
        path = re.sub(session, lambda match: self._keep("session", match[0]), untemplated(path))
        return path + mark + self._in_query(query)

    def _in_query(self, query: str) -> str:
        pairs = []
        for pair in query.split("&"):
            name, _, value = pair.partition("=")
            plain = unquote_plus(value)
            if self._is_secret(unquote(name), plain) or any(self._secret_pairs(plain)):
                pairs.append(f"{untemplated(name)}={self._keep(name, plain)}")
            else:
                pairs.append(untemplated(pair))
        return "&".join(pairs)

    def _secret_pairs(self, text: str) -> Iterator[re.Match[str]]:
        pairs = _PAIR_IN_TEXT.finditer(text)
        return (pair for pair in pairs if self._is_secret(pair["name"], pair["value"]))

    def _is_secret(self, name: str, value: str) -> bool:
        words = words_in(name[:200])
        if not value or not _PAGING_WORDS.isdisjoint(words):
            return False
        # "key" alone is as often a search word or a sort order.
        is_key = words[-1:] == ("key",) and len(value) >= 16 and value.isascii()
        is_named = any(map(_SECRET_WORDS, (*words, "".join(words))))
        is_known = len(value) > 7 and value in self.secrets.values()
        return is_key or is_named or is_known or _LOOKS_SECRET.search(value) is not None

    def _keep(self, purpose: str, value: str, place: str = "") -> str:
        if "\0" in value:
            raise UsageError("A secret in the request holds a null character.")
        known = next((name for name, kept in self.secrets.items() if kept == value), None)
        if known is None:
            parts = [word for word in words_in(f"{self._site} {purpose[:40]}") if word.isascii()]
            stem = "_".join(parts if len(parts) > 1 else [*parts, "secret"]).upper()
            known = f"{stem}_{len(self.secrets) + 1}" if stem in self.secrets else stem
            self.secrets[known] = value
            self.places[known] = place or f'the value of "{purpose[:40]}", without URL escapes'
        return f"${{{known}}}"
