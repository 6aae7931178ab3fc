"""One rule file turns a site or an API into tables."""

from rulecrawl.model.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rulecrawl.engine.crawler import Crawler
    from rulecrawl.engine.page import Page, Row
    from rulecrawl.model.errors import (
        DocumentError,
        JobError,
        RulecrawlError,
        StoreError,
        UsageError,
    )
    from rulecrawl.model.mission import Mission
    from rulecrawl.model.reasons import Fail, Retry, Skip
    from rulecrawl.rules.extraction import extract
    from rulecrawl.store.report import Report

__all__ = [
    "Crawler",
    "DocumentError",
    "Fail",
    "JobError",
    "Mission",
    "Page",
    "Report",
    "Retry",
    "Row",
    "RulecrawlError",
    "Skip",
    "StoreError",
    "UsageError",
    "__version__",
    "extract",
]

# Searched in order and on first use, so that a command loads only what it needs.
_MODULES = (
    "model.errors",
    "model.reasons",
    "model.mission",
    "rules.extraction",
    "engine.page",
    "engine.crawler",
)


def __getattr__(name: str) -> object:
    from importlib import import_module

    for module in _MODULES if name in __all__ else ():
        if hasattr(found := import_module(f"rulecrawl.{module}"), name):
            globals()[name] = getattr(found, name)
            return globals()[name]
    raise AttributeError(f"module 'rulecrawl' has no attribute {name!r}")
