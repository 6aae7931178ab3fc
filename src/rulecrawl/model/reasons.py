"""The names of everything that can become of a mission. The values are stored."""

from enum import StrEnum

from rulecrawl.model.errors import RulecrawlError


class Reason(StrEnum):
    """Why a mission was skipped or has failed. Users see these names."""

    # Not requested
    BAD_URL = "bad_url"
    NOT_HTTP = "not_http"
    FOLLOW_RULE = "follow_rule"
    OUT_OF_SCOPE = "out_of_scope"
    DENIED = "denied"
    TOO_DEEP = "too_deep"
    ENDLESS_PATH = "endless_path"
    OVER_BUDGET = "over_budget"
    ROBOTS = "robots"
    DROPPED = "dropped"
    NO_VALUE = "no_value"
    NOT_ARCHIVED = "not_archived"
    # Requested, and no rows
    DEAD = "dead"
    DUPLICATE = "duplicate"
    WRONG_FORMAT = "wrong_format"
    # Failures
    HTTP_ERROR = "http_error"
    TIMEOUT = "timeout"
    CONNECTION = "connection"
    DNS = "dns"
    TLS = "tls"
    PROXY = "proxy"
    PRIVATE_ADDRESS = "private_address"
    CREDENTIALS = "credentials"
    BAD_REQUEST = "bad_request"
    BAD_BODY = "bad_body"
    TOO_LARGE = "too_large"
    REDIRECT_LOOP = "redirect_loop"
    ROBOTS_UNAVAILABLE = "robots_unavailable"
    HOST_PAUSED = "host_paused"
    UNEXPECTED = "unexpected"
    BAD_DOCUMENT = "bad_document"
    HANDLER = "handler"
    LOGIN = "login"
    BROWSER = "browser"
    CRASH = "crash"


MEANINGS = {
    Reason.BAD_URL: "the link is no valid URL",
    Reason.NOT_HTTP: "the link is not http or https",
    Reason.FOLLOW_RULE: "refused by a follow rule's allow or deny",
    Reason.OUT_OF_SCOPE: "the host is not in scope.hosts",
    Reason.DENIED: "refused by scope.allow or scope.deny",
    Reason.TOO_DEEP: "deeper than max_depth",
    Reason.ENDLESS_PATH: "the path repeats itself, as when relative links lead in a circle",
    Reason.OVER_BUDGET: "max_pages was reached",
    Reason.ROBOTS: "disallowed by robots.txt",
    Reason.DROPPED: "dropped by a hook",
    Reason.NO_VALUE: "the list of starts has no value for it",
    Reason.NOT_ARCHIVED: "not in the archive",
    Reason.DEAD: "dead link (404 or 410)",
    Reason.DUPLICATE: "redirects to a page that was already read",
    Reason.WRONG_FORMAT: "not in the page type's format",
    Reason.HTTP_ERROR: "the server answered with an error",
    Reason.TIMEOUT: "no complete answer within fetch.timeout",
    Reason.CONNECTION: "the connection failed",
    Reason.DNS: "the host name was not found",
    Reason.TLS: "the secure connection could not be verified",
    Reason.PROXY: "the proxy failed",
    Reason.PRIVATE_ADDRESS: "a private address that the job does not name",
    Reason.CREDENTIALS: "a secret would go to an origin that the job does not name",
    Reason.BAD_REQUEST: "the request cannot be sent as it is",
    Reason.BAD_BODY: "the body was cut off or damaged",
    Reason.TOO_LARGE: "larger than fetch.max_size",
    Reason.REDIRECT_LOOP: "too many redirects",
    Reason.ROBOTS_UNAVAILABLE: "robots.txt could not be read",
    Reason.HOST_PAUSED: "the host asked for a pause of over an hour",
    Reason.UNEXPECTED: "not the page that was expected",
    Reason.BAD_DOCUMENT: "the document could not be read",
    Reason.HANDLER: "a Python hook failed",
    Reason.LOGIN: "still logged out after a fresh login",
    Reason.BROWSER: "the browser could not finish the page",
    Reason.CRASH: "the page kills the process that reads it",
}


class End(StrEnum):
    """Why a chain of pages ended. One that ends at a page with a Reason has that instead."""

    NO_NEXT = "no_next"
    UNTIL = "until"
    WHILE = "while"
    EMPTY = "empty"
    REPEATED_TOKEN = "repeated_token"
    REPEATED_PAGE = "repeated_page"
    JOINED = "joined"


ENDINGS: dict[str, str] = {
    **{reason.value: meaning for reason, meaning in MEANINGS.items()},
    End.NO_NEXT: "the page gave no next value",
    End.UNTIL: "until was true",
    End.WHILE: "while was false",
    End.EMPTY: "a page had no items and no links",
    End.REPEATED_TOKEN: "the next request was one already made",
    End.REPEATED_PAGE: "a page repeated an earlier one",
    End.JOINED: "the next page was reached another way",
}


class Problem(StrEnum):
    """Something to report about a page that was read."""

    EMPTY_RULE = "empty_rule"
    UNCONVERTED = "unconverted"
    REQUIRED = "required"
    NULL_KEY = "null_key"
    NULL_VALUE = "null_value"
    BAD_BYTES = "bad_bytes"
    NOT_LOADED = "not_loaded"


def describe_problem(problem: Problem, rule: str, count: int, sample: str) -> str:
    def counted(noun: str) -> str:
        return f"{count:,} {noun}{'s' * (count != 1)}"

    match problem:
        case Problem.EMPTY_RULE:
            return f"{rule} matched nothing on {counted('page')}" + f": {sample}" * bool(sample)
        case Problem.UNCONVERTED:
            return f"{rule}: {counted('value')} would not convert, such as {sample}"
        case Problem.REQUIRED:
            return f"{counted('row')} left out for lack of the required field {rule}"
        case Problem.NULL_KEY:
            return f"{counted('row')} of {rule} kept with no value for the key ({sample})"
        case Problem.NULL_VALUE:
            return f"{rule}: {counted('mission')} skipped, because {sample}"
        case Problem.NOT_LOADED:
            return f"{counted('request')} of the browser not loaded ({rule}), such as {sample}"
        case Problem.BAD_BYTES:
            advice = "If the text looks wrong, set fetch.encoding"
            return f"{counted('place')} would not decode as {rule}, and became U+FFFD. {advice}"


class ControlException(RulecrawlError):
    """Ends a visit early, with a named cause."""

    def __init__(self, detail: str = "", reason: Reason = Reason.HANDLER) -> None:
        super().__init__(detail)
        self.detail = detail
        self.reason = reason


class Retry(ControlException):
    """Try the mission again later, while it has attempts left."""


class Fail(ControlException):
    """Give the mission up, as a failure."""


class Skip(ControlException):
    """Leave the mission out. It is counted, and is no failure."""

    def __init__(self, detail: str = "", reason: Reason = Reason.DROPPED) -> None:
        super().__init__(detail, reason)
