"""`${NAME}` references: kept as references everywhere, and resolved only on sending."""

import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from rulecrawl.model import urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.mission import Mission

REFERENCE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
LOGIN_PREFIX = "login__"
_REFERENCE_OR_DOLLAR = re.compile(rf"\$\$|{REFERENCE.pattern}")
_ESCAPED_IN_PATH = re.compile(r"\$\$|\$%7B(\w+)%7D")
# Masking anything shorter would garble messages and protect nothing.
_SHORTEST_SECRET = 4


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


def has_reference(value: Any) -> bool:
    if isinstance(value, str):
        return any(match[1] for match in _REFERENCE_OR_DOLLAR.finditer(value))
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return any(map(has_reference, items))


class Secrets:
    """The login's values, and the environment variables that the job file names: no other."""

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
        self.in_urls: set[str] = set()
        # The others are only for logging in.
        self.in_missions: set[str] = set()

    def declare(self, name: str, place: str) -> None:
        self._places.setdefault(name, place)
        if not place.startswith("login"):
            self.in_missions.add(name)
        if name in self.environment:
            self._values[name] = self.environment[name]
            self.hide(self._values[name], f"${{{name}}}")

    def missing(self) -> list[str]:
        return [name for name in self._places if name not in self._values]

    def login_values(self) -> dict[str, str]:
        values = self._values.items()
        return {k.removeprefix(LOGIN_PREFIX): v for k, v in values if k.startswith(LOGIN_PREFIX)}

    def set_login(self, values: dict[str, str]) -> None:
        self._values = {k: v for k, v in self._values.items() if not k.startswith(LOGIN_PREFIX)}
        for name, value in values.items():
            self._values[LOGIN_PREFIX + name] = value
            self.hide(value)
        self.version += 1

    def can_reveal(self, text: str) -> bool:
        names = (match[1] for match in _REFERENCE_OR_DOLLAR.finditer(text) if match[1])
        return all(name in self._values for name in names)

    def hide(self, value: str, mask: str = "***") -> None:
        if len(value) >= _SHORTEST_SECRET:
            for spelling in (value, urls.escape(value), repr(value)[1:-1]):
                self._masks.setdefault(spelling, mask)

    def require(self) -> None:
        for name in self.missing():
            raise JobError(self._places[name], f"the environment variable {name} is not set")

    def reveal(self, text: str, escape: Callable[[str], str] = str) -> str:
        """Resolve text from a mission that has references."""
        return _REFERENCE_OR_DOLLAR.sub(
            lambda match: escape(self._values.get(match[1], "")) if match[1] else "$", text
        )

    def mask(self, message: str) -> str:
        for value in sorted(self._masks, key=len, reverse=True):
            message = message.replace(value, self._masks[value])
        return message

    def mask_url(self, text: str) -> str:
        """Mask only the secrets that the job puts in URLs, which relative links inherit."""
        for name in self.in_urls:
            if len(value := urls.escape(self._values.get(name, ""))) >= _SHORTEST_SECRET:
                text = text.replace(value, f"${{{name}}}")
        return text

    def unmask_url(self, text: str) -> str:
        for name in self.in_urls:
            text = text.replace(f"${{{name}}}", urls.escape(self._values.get(name, "")))
        return text

    @staticmethod
    def with_references(mission: Mission) -> Mission:
        """The same request, spelled so that references can be added to it."""
        if mission.references:
            return mission
        parts = [mission.url, mission.data, mission.json, mission.headers]
        url, data, json, headers = map_text(parts, literal)
        return replace(mission, url=url, data=data, json=json, headers=headers, references=True)

    def conceal(self, mission: Mission) -> Mission:
        """Put the reference back where a link repeats a secret from the job's own URLs."""
        origin = urls.origin(mission.url)
        rest = mission.url[len(origin) :]
        spellings = {urls.escape(self._values.get(name, "")): name for name in self.in_urls}
        found = [text for text in spellings if len(text) >= _SHORTEST_SECRET and text in rest]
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
