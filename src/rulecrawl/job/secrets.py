"""`${NAME}` references: kept as references everywhere, and resolved only on sending."""

import os
import re
import traceback
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from typing import Any

from msgspec.structs import replace

from rulecrawl.job import placeholders
from rulecrawl.job.spellings import CODECS, SHORTEST_SECRET, Spellings
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.mission import Mission

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
LOGIN_PREFIX = "login__"
_REFERENCE_OR_DOLLAR = re.compile(rf"\$\$|{REFERENCE.pattern}")
_ESCAPED_IN_PATH = re.compile(r"\$\$|\$%7B(\w+)%7D")
# A reference to a secret that a site repeated, with how often to percent-encode it beforehand
# and in which codec. The site chose where it goes, so it may go to any origin.
_ECHO = re.compile(r"echo__(\d+)_(\d)__(\w+)")
# The key under which a carry that holds secrets keeps a copy of itself with references.
_CARRIED = "${}"

# True in a task that reads a copy which was archived unmasked. The pages that it links to were
# archived under the names that `_conceal_unmasked` gives.
READS_UNMASKED = ContextVar("reads_unmasked", default=False)


def literal(text: str) -> str:
    """`text` as it must stand in a mission that has references, to stay text."""
    return text.replace("$", "$$")


def restore_references(url: str) -> str:
    """Undo the URL parser's escaping of the braces in `${NAME}`."""
    return _ESCAPED_IN_PATH.sub(lambda match: f"${{{match[1]}}}" if match[1] else "$$", url)


def map_text(value: Any, change: Callable[[str], str]) -> Any:
    """A copy of JSON-like data with every text value changed."""
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: map_text(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_text(item, change) for item in value]
    return value


def has_reference(value: Any, *, echoed: bool = False) -> bool:
    """Whether it has one that the job wrote, or with `echoed`, one for what a site repeated."""
    if isinstance(value, str):
        names = (match[1] for match in _REFERENCE_OR_DOLLAR.finditer(value) if match[1])
        return any(bool(_ECHO.match(name)) == echoed for name in names)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(has_reference(item, echoed=echoed) for item in items)


def _meaning(reference: str) -> tuple[str, int, int]:
    """The secret's name, how often to percent-encode it beforehand, and in which codec."""
    echo = _ECHO.fullmatch(reference)
    return (echo[3], int(echo[1]), int(echo[2])) if echo else (reference, 0, 0)


def _as_references(text: str, *, is_escaped: bool, is_named: bool) -> str:
    """`is_escaped` says that a reference in this place is percent-encoded on sending."""

    def reference(match: re.Match[str]) -> str:
        name, depth, codec = placeholders.parts(match)
        more = max(0, (depth or 0) - is_escaped)
        is_plain = is_named and not (more or codec)
        return f"${{{name}}}" if is_plain else f"${{echo__{more}_{codec}__{name}}}"

    return placeholders.sub(reference, text)


def _as_name(name: str, *_: object) -> str:
    return f"${{{name}}}"


class Secrets:
    """The login's values, and the environment variables that the job file names: no other.

    A secret has its value only on the wire. In a mission it is a reference, in a response that
    is being read a placeholder, and everywhere else the text `${NAME}`.
    """

    def __init__(
        self, *, reads_environment: bool, environment: Mapping[str, str] = os.environ
    ) -> None:
        self.reads_environment = reads_environment
        self.environment = environment
        # Counts up when the login's values change.
        self.version = 0
        self._places: dict[str, str] = {}
        self._values: dict[str, str] = {}
        self._masks: dict[str, str] = {}
        self._leads: dict[str, set[str]] = {}
        # Values of earlier logins, which a response on its way may still repeat.
        self._former: list[Spellings] = []
        self._spellings: list[Spellings] | None = None
        # Whether the job has any secret, set or not. If it has none, nothing is searched.
        self.is_used = False
        self.in_urls: set[str] = set()
        # The others are only for logging in.
        self.in_missions: set[str] = set()

    def declare(self, name: str, place: str) -> None:
        self._places.setdefault(name, place)
        self.is_used, self._spellings = True, None
        if not place.startswith("login"):
            self.in_missions.add(name)
        if name in self.environment:
            self._values[name] = self.environment[name]
            self.hide(self._values[name], f"${{{name}}}")

    def expect_placeholders(self) -> None:
        """Responses may hold secrets that the job does not declare: a login's, or a former one."""
        self.is_used = True

    def describe(self, error: BaseException) -> str:
        """An exception with its traceback, masked, as text that can be stored."""
        trace = "".join(traceback.format_exception(error)).strip()
        return self.mask(trace).encode(errors="replace").decode()

    def stands_after(self, name: str, lead: str) -> None:
        """Note that the job sends the secret right after this text, such as `key=`."""
        self._leads.setdefault(name, set()).add(lead)
        self._spellings = None

    def missing(self) -> list[str]:
        return [name for name in self._places if name not in self._values]

    def login_values(self) -> dict[str, str]:
        values = self._values.items()
        return {k.removeprefix(LOGIN_PREFIX): v for k, v in values if k.startswith(LOGIN_PREFIX)}

    def set_login(self, values: dict[str, str]) -> None:
        if values != self.login_values():
            ended = [one for one in self._current() if one.name.startswith(LOGIN_PREFIX)]
            self._former, self._spellings = [*ended, *self._former][: 2 * len(ended) or None], None
        self._values = {k: v for k, v in self._values.items() if not k.startswith(LOGIN_PREFIX)}
        for name, value in values.items():
            self._values[LOGIN_PREFIX + name] = value
            self.hide(value)
        self.version += 1

    def can_reveal(self, text: str) -> bool:
        names = (match[1] for match in _REFERENCE_OR_DOLLAR.finditer(text) if match[1])
        return all(name in self._values for name in names)

    def hide(self, value: str, mask: str = "***") -> None:
        if len(value) >= SHORTEST_SECRET:
            for spelling in (value, urls.escape(value), repr(value)[1:-1]):
                self._masks.setdefault(spelling, mask)

    def require(self) -> None:
        for name in self.missing():
            raise JobError(self._places[name], f"the environment variable {name} is not set")

    def reveal(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Resolve text from a mission that has references."""

        def value(match: re.Match[str]) -> str:
            if not match[1]:
                return "$"
            name, depth, codec = _meaning(match[1])
            if escape is urls.escape:
                return self._value(name, depth + 1, codec)
            return escape(self._value(name, depth, codec))

        return _REFERENCE_OR_DOLLAR.sub(value, text)

    def unmask(self, text: str) -> str:
        """Text from a masked response, as the site sent it."""
        if not self.is_used:
            return text
        return placeholders.sub(lambda match: self._value(*placeholders.parts(match)), text)

    def _value(self, name: str, depth: int | None, codec: int) -> str:
        value = self._values.get(name, "")
        for _ in range(depth or 0):
            value = urls.escape(value, CODECS[codec])
        return value

    def _current(self) -> list[Spellings]:
        """Longest first, as one value may hold another."""
        if self._spellings is None:
            values = sorted(self._values.items(), key=lambda item: (-len(item[1]), item[0]))
            self._spellings = [
                Spellings(name, value, self._leads.get(name, ()))
                for name, value in values
                if len(value) >= SHORTEST_SECRET
            ]
            # Of two names for one value, the one in the job's URLs makes links equal its own.
            self._spellings.sort(key=lambda one: (-len(one.value), one.name not in self.in_urls))
        return self._spellings

    def with_placeholders(self, data: bytes, *, former: bool = False) -> bytes:
        """Mask part of a response. With `former`, the values of earlier logins too."""
        for one in self._current() + (self._former if former else []):
            data = one.replace(data, placeholders.placeholder)
        return data

    def masked_address(self, mission: Mission) -> str:
        """The URL of a mission that has references, for relative links to start from."""

        def masked(match: re.Match[str]) -> str:
            if not match[1]:
                return "$"
            name, depth, codec = _meaning(match[1])
            value = self._values.get(name)
            if value is not None and len(value) < SHORTEST_SECRET:
                return urls.escape(value)
            is_plain = value is not None and urls.escape(value) == value
            return placeholders.placeholder(name, None if is_plain else depth + 1, codec)

        return _REFERENCE_OR_DOLLAR.sub(masked, mission.url)

    def _distinctive_masked(self, text: str) -> str:
        """For text that came by no masked response: from a workbook, a browser or a handler."""
        data = changed = text.encode(errors="surrogatepass")
        for one in self._current():
            if one.is_distinctive:
                changed = one.replace(changed, placeholders.placeholder)
        return text if changed is data else changed.decode(errors="surrogatepass")

    def shown(self, text: str) -> str:
        """Text for a row or a tag, with `${NAME}` for each secret."""
        if not self.is_used:
            return text
        text = self._distinctive_masked(text)
        if not placeholders.is_in(text):
            return text
        return placeholders.sub(lambda match: _as_name(*placeholders.parts(match)), text)

    def mask(self, message: str) -> str:
        """A message is no data, so even a value that could be an ordinary word is masked."""
        if placeholders.is_in(message):
            message = self.shown(message)
        for value in sorted(self._masks, key=len, reverse=True):
            message = message.replace(value, self._masks[value])
        return self.shown(message)

    def mask_url(self, text: str) -> str:
        """A link as a row shows it."""
        if READS_UNMASKED.get():
            for name in self.in_urls:
                if len(value := urls.escape(self._values.get(name, ""))) >= SHORTEST_SECRET:
                    text = text.replace(value, _as_name(name))
        return self.shown(text)

    @staticmethod
    def with_references(mission: Mission) -> Mission:
        """The same request, spelled so that references can be added to it."""
        if mission.references:
            return mission
        parts = [mission.url, mission.data, mission.json, mission.headers]
        url, data, json, headers = map_text(parts, literal)
        return replace(mission, url=url, data=data, json=json, headers=headers, references=True)

    def conceal(self, mission: Mission, *, is_named: bool = True) -> Mission:
        """The mission as it may be stored, with a reference wherever it repeats a secret.

        `is_named` says whether the job names its origin.
        """
        if READS_UNMASKED.get():
            mission = self._conceal_unmasked(mission) if is_named else mission
        else:
            mission = self._conceal_request(mission, is_named)
        if mission.carry:
            mission = replace(mission, carry=self._conceal_carry(mission.carry))
        if isinstance(mission.tag, str):
            mission = replace(mission, tag=self.shown(mission.tag))
        return mission

    def _conceal_request(self, mission: Mission, is_named: bool) -> Mission:
        paging = mission.paging
        template = paging.template if paging else None
        masked = [self._masked_parts(one) for one in (mission, template) if one]
        if not placeholders.is_in(repr(masked)):
            return mission
        mission = self._referring(mission, masked[0], is_named)
        if paging and template:
            # The next page is made from the template, so the two must be spelled alike.
            template = self._referring(template, masked[1], is_named)
            value = map_text(paging.value, self.shown)
            mission.paging = replace(paging, value=value, template=template)
        return mission

    def _masked_parts(self, mission: Mission) -> Any:
        parts = [mission.url, mission.data, mission.json, mission.headers]
        return map_text(parts, self._distinctive_masked)

    @staticmethod
    def _referring(mission: Mission, parts: Any, is_named: bool) -> Mission:
        def referring(value: Any, is_escaped: bool = False) -> Any:
            return map_text(
                value, lambda text: _as_references(text, is_escaped=is_escaped, is_named=is_named)
            )

        url, data, json, headers = parts if mission.references else map_text(parts, literal)
        is_form = isinstance(data, str) and bodies.FORM in bodies.raw_content_type(data, headers)
        return replace(
            mission,
            url=referring(url, True),
            data=referring(data, is_form),
            json=referring(json),
            headers=referring(headers),
            references=True,
        )

    def _conceal_carry(self, carry: dict[str, Any]) -> dict[str, Any]:
        # A handler may carry a site's own object, whose keys must not pass for ours.
        carry = {name: value for name, value in carry.items() if name != _CARRIED}
        if READS_UNMASKED.get():
            return carry
        masked = map_text(carry, self._distinctive_masked)
        if not placeholders.is_in(repr(masked)):
            return carry

        def referring(text: str) -> str:
            def reference(match: re.Match[str]) -> str:
                name, depth, codec = placeholders.parts(match)
                return _as_name(name if depth is None else f"echo__{depth}_{codec}__{name}")

            return placeholders.sub(reference, literal(text))

        return {**map_text(masked, self.shown), _CARRIED: map_text(masked, referring)}

    @staticmethod
    def for_reading(mission: Mission) -> Mission:
        """With placeholders in its carry again, so that a request made from that has the value."""
        if _CARRIED not in mission.carry:
            return mission

        def masked(match: re.Match[str]) -> str:
            if not match[1]:
                return "$"
            name, depth, codec = _meaning(match[1])
            return placeholders.placeholder(name, None if name == match[1] else depth, codec)

        carry = map_text(mission.carry[_CARRIED], lambda t: _REFERENCE_OR_DOLLAR.sub(masked, t))
        return replace(mission, carry=carry)

    def _conceal_unmasked(self, mission: Mission) -> Mission:
        """Put the reference back where a link repeats a secret from the job's own URLs."""
        origin = urls.origin(mission.url)
        rest = mission.url[len(origin) :]
        spellings = {urls.escape(self._values.get(name, "")): name for name in self.in_urls}
        found = [text for text in spellings if len(text) >= SHORTEST_SECRET and text in rest]
        if not found:
            return mission
        mission = self.with_references(mission)
        rest = mission.url[len(origin) :]
        values = "|".join(map(re.escape, sorted(found, key=len, reverse=True)))
        rest = re.sub(
            rf"\$\$|\$\{{\w+\}}|({values})",
            lambda match: f"${{{spellings[match[1]]}}}" if match[1] else match[0],
            rest,
        )
        return replace(mission, url=origin + rest)
