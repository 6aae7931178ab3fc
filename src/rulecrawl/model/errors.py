"""The one tree of errors that rulecrawl raises."""


class RulecrawlError(Exception):
    """Anything that rulecrawl refuses or cannot do. The message names the cause."""


class DocumentError(RulecrawlError):
    """A document is broken, ambiguous or past a limit."""


class WrongFormat(DocumentError):
    """A document is in another format than the rules expect."""
