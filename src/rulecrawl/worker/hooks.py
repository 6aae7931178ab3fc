"""The user's Python functions, and how they are called."""

import inspect
from collections.abc import AsyncIterator, Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from rulecrawl.model import urls
from rulecrawl.model.errors import UsageError
from rulecrawl.model.mission import METHODS, Mission, PublicMission
from rulecrawl.model.reasons import Skip
from rulecrawl.worker.page import Page, Row

Handler = Callable[[Page], Any]
MissionHook = Callable[[PublicMission], Any]
RecordHook = Callable[[Any, Any], object]
ProxyHook = Callable[[], Any]


@dataclass
class Hooks:
    """The functions that a Crawler's decorators have registered, each kind in order."""

    pages: dict[str, list[Handler]] = field(default_factory=dict)
    before_fetch: list[MissionHook] = field(default_factory=list)
    on_status: dict[int, list[Handler]] = field(default_factory=dict)
    on_record: dict[str, list[RecordHook]] = field(default_factory=dict)
    proxies: list[ProxyHook] = field(default_factory=list)
    # In a worker's process: sends a hook's crawler.add on to the owner.
    forward: Callable[[Mission], None] | None = None

    @property
    def make_columns(self) -> bool:
        """Whether there may be tables and columns that the rules know nothing of."""
        return bool(self.pages or self.on_status or self.on_record)

    def adopt(self, other: "Hooks") -> None:
        for name, handlers in other.pages.items():
            self.pages.setdefault(name, []).extend(handlers)
        for status, handlers in other.on_status.items():
            self.on_status.setdefault(status, []).extend(handlers)
        for table, hooks in other.on_record.items():
            self.on_record.setdefault(table, []).extend(hooks)
        self.before_fetch += other.before_fetch
        self.proxies += other.proxies

    async def provide_proxies(self) -> list[str]:
        provided: list[str] = []
        for hook in self.proxies:
            result = hook()
            result = await result if inspect.isawaitable(result) else result
            provided += [result] if isinstance(result, str) else result or ()
        return provided

    async def prepared(self, mission: Mission) -> Mission:
        """The mission as the before_fetch hooks leave it. They work on a copy."""
        data, json = deepcopy(mission.data), deepcopy(mission.json)
        changed = replace(
            mission, data=data, json=json, headers=dict(mission.headers), carry=dict(mission.carry)
        )
        for hook in self.before_fetch:
            result = hook(changed)
            if inspect.isawaitable(result):
                result = await result
            if result is False:
                raise Skip(getattr(hook, "__name__", ""))
            if isinstance(result, PublicMission):
                changed = Mission.of(result)
        url = changed.url if changed.url == mission.url else urls.resolve(changed.url)
        return checked(changed, url)


def register(functions: list[Any], function: Any) -> None:
    """A notebook cell that runs again replaces its function, instead of adding a twin."""
    name = getattr(function, "__qualname__", "<")
    for position, old in enumerate(functions):
        is_redefinition = inspect.isfunction(old) and "<" not in name and old.__qualname__ == name
        if is_redefinition and old.__code__.co_filename != function.__code__.co_filename:
            functions[position] = function
            return
    functions.append(function)


async def results(handler: Handler, page: Page) -> list[Any]:
    """All that a handler yields or returns, whether it is plain or async."""
    result = handler(page)
    if inspect.isawaitable(result):
        result = await result
    if isinstance(result, AsyncIterator):
        return [item async for item in result]
    if result is None or isinstance(result, (Mapping, PublicMission, Row)):
        return [result]
    return list(result)


def checked(given: PublicMission, url: str) -> Mission:
    """A copy of a mission made in Python, in the form that the store takes."""
    if given.is_plain:
        return Mission(url, page=given.page, tag=given.tag)
    mission = Mission.of(given)
    method = mission.method.upper()
    if method not in METHODS:
        raise UsageError(f"{mission.url}: the method must be one of {', '.join(METHODS)}")
    if mission.data is not None and mission.json is not None:
        raise UsageError(f"{mission.url}: a mission has one body: data or json, not both")
    data: Any = mission.data
    if isinstance(data, bytes):
        data = data.decode()
    if not (data is None or isinstance(data, (dict, str))):
        raise UsageError(f"{mission.url}: data is a dict or text. A list repeats a form's name.")
    # Through JSON, so that a mission read back after a crash equals the one that was queued.
    data, json, carry = msgspec.json.decode(
        msgspec.json.encode([data, mission.json, mission.carry])
    )
    headers = {name: str(value) for name, value in mission.headers.items()}
    return replace(
        mission, url=url, method=method, data=data, json=json, carry=carry, headers=headers
    )
