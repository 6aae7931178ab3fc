"""One rule file turns a site or an API into tables."""

from rulecrawl.model.version import __version__

TYPE_CHECKING = False
if TYPE_CHECKING:
    from rulecrawl.api.crawler import Crawler
    from rulecrawl.engine.owner import Progress
    from rulecrawl.engine.record_hooks import Change, RecordStore
    from rulecrawl.export.exporter import Written
    from rulecrawl.export.targets import Target
    from rulecrawl.model.errors import (
        DocumentError,
        JobError,
        RulecrawlError,
        StoreError,
        UsageError,
    )
    from rulecrawl.model.holds import Held, Hold
    from rulecrawl.model.mission import PublicMission
    from rulecrawl.model.reasons import Fail, Reason, Retry, Skip
    from rulecrawl.rules.extraction import extract
    from rulecrawl.search.hits import Hit
    from rulecrawl.search.suggestions import Suggestion
    from rulecrawl.store.report import Cause, Report
    from rulecrawl.worker.page import Page, Part, Row

    Mission = PublicMission

__all__ = [
    "Cause",
    "Change",
    "Crawler",
    "DocumentError",
    "Fail",
    "Held",
    "Hit",
    "Hold",
    "JobError",
    "Mission",
    "Page",
    "Part",
    "Progress",
    "Reason",
    "RecordStore",
    "Report",
    "Retry",
    "Row",
    "RulecrawlError",
    "Skip",
    "StoreError",
    "Suggestion",
    "Target",
    "UsageError",
    "Written",
    "__version__",
    "extract",
]

# Searched in order and on first use, so that a command loads only what it needs.
_MODULES = (
    "model.errors",
    "model.reasons",
    "model.holds",
    "model.mission",
    "rules.extraction",
    "worker.page",
    "api.crawler",
    "store.report",
    "export.targets",
    "export.exporter",
    "engine.owner",
    "engine.record_hooks",
    "search.hits",
    "search.suggestions",
)


def __getattr__(name: str) -> object:
    from importlib import import_module

    own_name = "PublicMission" if name == "Mission" else name
    for module in _MODULES if name in __all__ else ():
        found = getattr(import_module(path := f"rulecrawl.{module}"), own_name, None)
        if getattr(found, "__module__", None) == path:
            globals()[name] = found
            return found
    raise AttributeError(f"module 'rulecrawl' has no attribute {name!r}")
