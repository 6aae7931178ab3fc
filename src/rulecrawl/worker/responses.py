"""Reads a response: its status, its redirects and then its content. It makes no request."""

from msgspec.structs import replace

from rulecrawl.document.document import is_media
from rulecrawl.document.html import markup
from rulecrawl.fetch import archive, masking, response_policy
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import READS_UNMASKED
from rulecrawl.model.errors import DocumentError, Halt, WrongFormat, unknown
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import (
    AnyOutcome,
    Done,
    Expired,
    Failed,
    Lease,
    PageTurn,
    Redirected,
    Skipped,
)
from rulecrawl.model.reasons import ControlException, End, Fail, Reason, Retry, Skip
from rulecrawl.model.response import Response
from rulecrawl.rules.links import forms
from rulecrawl.rules.pages import PageType
from rulecrawl.rules.parse_context import ParseContext
from rulecrawl.rules.ruleset import Rules
from rulecrawl.worker.hooks import Hooks
from rulecrawl.worker.reader import RuleReader


class ResponseReader:
    """Decides what a response means for its mission. A visit calls it for each of its steps."""

    def __init__(self, job: Job, rules: Rules, hooks: Hooks, reader: RuleReader) -> None:
        self._job = job
        self._rules = rules
        self._hooks = hooks
        self._reader = reader
        # The page types that have handlers, even if those are in another worker.
        self.handled = rules.handled
        self._pack = archive.Packer().pack

    def open(self, lease: Lease, response: Response) -> ParseContext:
        """`response` is masked, unless it is a copy that was archived without that."""
        secrets = self._job.secrets
        if not secrets.is_used or READS_UNMASKED.get():
            return self._reader.open(lease, response)
        original = lease.original and secrets.for_reading(lease.original)
        lease = replace(lease, mission=secrets.for_reading(lease.mission), original=original)
        page = self._reader.open(lease, response)
        # Placeholders stay until the outcome is made, since a field's value may become a request.
        page.mask = str
        return page

    def pack(self, page: ParseContext, url: str = "") -> bytes:
        """The page's response, for the archive or another process. `url` is masked."""
        is_masked = self._job.secrets.is_used and not READS_UNMASKED.get()
        return self._pack(page.response, url if is_masked else None)

    def complete(
        self, outcome: AnyOutcome, lease: Lease, answer: Response | None, page: ParseContext | None
    ) -> AnyOutcome:
        """Mask an outcome, and add its token, what the server said and a copy for the archive."""
        secrets, mission = self._job.secrets, lease.mission
        if secrets.is_used:
            outcome = masking.shown(outcome, secrets)
        outcome.token = lease.token
        if answer is not None:
            response_policy.note_answer(outcome, answer)
            if page and self._is_worth_keeping(lease, answer, outcome):
                url = secrets.masked_address(mission) if mission.references else ""
                outcome.copy = self.pack(page, url)
        return outcome

    async def read(self, page: ParseContext) -> AnyOutcome:
        """Raises ControlException or DocumentError, which `outcome_of` turns into an outcome."""
        lease, response = page.lease, page.response
        mission, status = lease.mission, response.status
        if self.has_expired(page):
            return Expired()
        if mission.kind == "page" and (handlers := self._hooks.on_status.get(status)):
            done = await self._reader.read(
                page, self.page_type(mission), handlers, with_rules=False
            )
            if not done.batches and not done.missions:
                raise Skip(f"status {status}")
            return done
        if redirected := self.redirect(lease, response):
            return redirected
        if not 200 <= status < 300:
            raise response_policy.exception_for(status)
        if status == 204 and mission.position:
            return Done(page_turn=PageTurn(0, end=End.EMPTY))
        if mission.kind == "sitemap":
            return self._reader.read_sitemap(page)
        if not response.body and is_media(response.content_type):
            raise WrongFormat(f"it is {page.document.media_type}")

        page_type = self.page_type(mission)
        if redirected := self.refresh(page, page_type):
            return redirected
        if mission.form:
            return Redirected(self._job.concealed(forms.submit_own(page)))
        handlers = self._hooks.pages.get(page_type.name, [])
        return await self._reader.read(page, page_type, handlers, with_rules=True)

    def has_expired(self, page: ParseContext) -> bool:
        login = self._rules.login
        if login is None or page.lease.from_archive:
            return False
        href = response_policy.location(page.response)
        # Opening the login page could replace the cookies of a session that has just begun.
        return bool(href and login.is_at(href, page.response.url)) or login.has_expired(page)

    def redirect(self, lease: Lease, response: Response) -> Redirected | None:
        if (href := response_policy.location(response)) is None:
            return None
        return Redirected(
            response_policy.next_hop(lease.mission, href, response.url, response.status, self._job)
        )

    def refresh(self, page: ParseContext, page_type: PageType) -> Redirected | None:
        if page_type.format != "html" or page.document.media_type != "text/html":
            return None
        try:
            page.root = page.document.html()
        except WrongFormat:
            return None
        if (href := markup.refresh_href(page.root)) is None:
            return None
        mission = page.lease.mission
        hop = response_policy.next_hop(mission, href, page.base, 303, self._job, page.link_encoding)
        return None if hop.url == mission.url else Redirected(hop)

    def page_type(self, mission: Mission) -> PageType:
        page_type = self._rules.types.get(mission.page or "")
        if page_type is None:
            raise Fail(unknown("page type", mission.page or "", self._rules.types))
        return page_type

    def _is_worth_keeping(self, lease: Lease, response: Response, outcome: AnyOutcome) -> bool:
        """A passing error or a block page must not replace a good copy."""
        if lease.from_archive or not self._job.archives(lease.mission.page):
            return False
        if response.status == 304 and not self._has_unmasked_copy(lease):
            return False
        if isinstance(outcome, Failed):
            return not outcome.retry and response.status < 300
        return not isinstance(outcome, Expired)

    def _has_unmasked_copy(self, lease: Lease) -> bool:
        if lease.archived is None or not self._job.secrets.is_used:
            return False
        return not archive.unpack(lease.archived, "").is_masked

    def outcome_of(self, error: Exception, lease: Lease) -> Skipped | Failed:
        """Any error ends only its own page, unless it is a Halt."""
        if isinstance(error, Halt):
            raise error
        if isinstance(error, ControlException):
            reason, detail = error.reason, str(error.detail)
        elif isinstance(error, DocumentError):
            is_other = isinstance(error, WrongFormat)
            reason, detail = Reason.WRONG_FORMAT if is_other else Reason.BAD_DOCUMENT, str(error)
        else:
            reason, detail = Reason.HANDLER, self._job.secrets.describe(error)
        detail = self._job.secrets.mask(detail).encode(errors="replace").decode()
        # In mid-chain, another format is a block page far more often than it is the end.
        if isinstance(error, WrongFormat) and lease.mission.position:
            return Failed(Reason.UNEXPECTED, detail, retry=not lease.from_archive)
        if isinstance(error, (Skip, WrongFormat)):
            return Skipped(reason, detail)
        return Failed(reason, detail, retry=isinstance(error, Retry) and not lease.from_archive)
