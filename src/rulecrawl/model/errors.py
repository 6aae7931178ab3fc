"""The one tree of errors that rulecrawl raises."""

from collections.abc import Iterable


class RulecrawlError(Exception):
    """Anything that rulecrawl refuses or cannot do. The message names the cause."""


class UsageError(RulecrawlError):
    """A command or call that cannot be carried out as given."""


class JobError(UsageError):
    """A mistake in a job, found before any request."""

    def __init__(self, place: str, problem: str) -> None:
        super().__init__(place, problem)
        self.place = place
        self.problem = problem
        self.file = ""

    def __str__(self) -> str:
        return ": ".join(part for part in (self.file, self.place, self.problem) if part)


class Halt(RulecrawlError):
    """The run cannot go on, whichever page is next. It can be resumed."""


class StoreError(Halt):
    """The crawl folder, or an output file, cannot be used."""


class DocumentError(RulecrawlError):
    """A document is broken, ambiguous or past a limit."""


class WrongFormat(DocumentError):
    """A document is in another format than the rules expect."""


def needs_extra(extra: str) -> str:
    return f"it needs an extra. In rulecrawl's folder, run: pip install '.[{extra}]'"


def nearest(word: str, choices: Iterable[str]) -> str | None:
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return by_folded[matches[0]] if matches else None


def unknown(what: str, word: str, choices: Iterable[str]) -> str:
    """Say that `word` is not known, with the nearest valid spelling or else the choices."""
    choices = list(choices)
    if guess := nearest(word, choices):
        return f'unknown {what} "{word}". Did you mean "{guess}"?'
    listed = f"Choose from: {', '.join(choices)}" if choices else "There are none"
    return f'unknown {what} "{word}". {listed}.'
