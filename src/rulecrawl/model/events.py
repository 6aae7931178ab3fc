"""What the owner may hear of a lease before its outcome, or in place of one."""

from rulecrawl.model.outcome import LeaseMessage


class Started(LeaseMessage):
    """The request is going out now, however long its lease was on the way."""


class Answered(LeaseMessage):
    """The request is over, so its host is free. The page is still being rendered or parsed."""


class Lost(LeaseMessage):
    """The worker went away, so there will be no outcome. If it died, the page may be why."""

    died: bool = False


Event = Started | Answered | Lost
