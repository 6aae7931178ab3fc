"""The keyword arguments of the public methods, so that a type checker knows each by name."""

from collections.abc import Mapping
from typing import Any, Literal, TypedDict


class JobKeys(TypedDict, total=False):
    """A job file's top-level keys, but for `start`. Their insides are checked at run time."""

    pages: Mapping[str, Mapping[str, Any] | None]
    name: str | None
    order: Literal["bfs", "dfs"]
    max_depth: int | None
    max_pages: int | None
    scope: Mapping[str, Any]
    vars: Mapping[str, Any]
    fetch: Mapping[str, Any]
    login: Mapping[str, Any] | None
    files: str | None
    archive: bool
    checks: Mapping[str, float]
    search: Mapping[str, Mapping[str, Any]]
    handlers: str | None


class FrameFlags(TypedDict, total=False):
    """Which records and columns a data frame has: `--all`, `--history` and `--meta`."""

    everything: bool
    history: bool
    meta: bool


class ExportFlags(FrameFlags, total=False):
    """The same for an export, with `--changed` and `--field`."""

    changed: bool
    field: str | None
