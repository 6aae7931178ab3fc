"""This module defines the studio's refusals, and the form in which the app receives errors."""

from rulecrawl.api.single import NotFetched
from rulecrawl.infer.api import NothingFound
from rulecrawl.model.errors import JobError, RulecrawlError, UsageError


class Refused(UsageError):
    """The studio declines a request.

    `code` lets the app say it in the user's language, with `subject` filled in.
    """

    def __init__(self, code: str, message: str, subject: str = "", status: int = 400) -> None:
        super().__init__(message)
        self.code = code
        self.subject = subject
        self.status = status


def described(error: RulecrawlError) -> dict[str, str]:
    match error:
        case Refused():
            return {"code": error.code, "message": str(error), "subject": error.subject}
        case NotFetched():
            subject = f"{error.url} {error.detail}".strip()
            return {"reason": error.reason, "message": str(error), "subject": subject}
        case NothingFound():
            return {"code": error.code, "message": str(error), "subject": str(error)}
        case JobError():
            message = ": ".join(filter(None, (error.place, error.problem)))
            return {"code": "job", "message": message, "subject": message}
    return {"message": str(error)}
