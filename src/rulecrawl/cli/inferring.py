"""`rulecrawl init`: writes a job from a page."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from itertools import islice
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from rulecrawl.api.crawler import Crawler
from rulecrawl.cli.terminal import counted, say
from rulecrawl.infer import api
from rulecrawl.infer.confirming import confirm_list, detail_for
from rulecrawl.infer.sample import Data
from rulecrawl.job.job import Job
from rulecrawl.job.templates import as_text
from rulecrawl.model.errors import RulecrawlError, UsageError
from rulecrawl.model.mission import Mission
from rulecrawl.model.outcome import Lease
from rulecrawl.model.reasons import MEANINGS
from rulecrawl.model.response import Response
from rulecrawl.rules.ruleset import Rules
from rulecrawl.worker.page import Page
from rulecrawl.worker.reader import RuleReader

DETAIL_PAGES = 2
_SHOWN_ROWS = 2
_DRAWS_A_PAGER = re.compile("(?i)下一页|createPage|pagin|pager").search
_TRY_RENDERING = "Try again with --render, or start from the request that the page makes."
# A job reads the environment only if it has a file's name.
_STAND_IN = Path("job.yaml")


def init(options: Namespace) -> int:
    output = None if options.output in (None, "-") else Path(options.output)
    _check_output(output)
    examples = dict(options.example)
    if len(examples) < len(options.example):
        raise UsageError("give each field one --example, and take them all from one row")
    request = _request(options.source)
    os.environ.update(request.secrets)
    survey = _Survey(request, examples, render=options.render)
    job = survey.job()
    _write(job, output)
    for line in [*survey.account(), *request.notes, *_next_steps(request, output)]:
        say(survey.mask(line))
    return 0


class _Survey:
    """One small crawl, so that robots.txt, delays and cookies hold across its few requests."""

    def __init__(
        self, request: api.StartRequest, examples: dict[str, str], *, render: bool
    ) -> None:
        self._start, self._fetch = request.mission, request.fetch
        self._examples = examples
        self._render = {"render": True} if render else {}
        self._found: tuple[api.Sample, api.Proposal] | RulecrawlError | None = None
        self._next: list[api.Sample] = []
        self._details: list[api.Sample] = []
        self._notes: list[str] = []
        self._rows: list[Data] = []
        pages = dict.fromkeys(("first", "next", "detail"), self._render)
        data = {"start": self._start, "fetch": self._fetch, "pages": pages, "archive": False}
        self._crawler = Crawler.of_job(Job(data, _STAND_IN))
        self.mask = self._crawler.job.secrets.mask

    def job(self) -> Data:
        self._crawler.page("first")(self._read_first)
        self._crawler.page("next")(lambda page: self._next.append(api.Sample(page.response)))
        self._crawler.page("detail")(lambda page: self._details.append(api.Sample(page.response)))
        report = self._crawler.run()
        causes = [
            f"{MEANINGS[cause.reason]}. {cause.detail}".strip()
            for cause in report.failures + report.skips
        ]
        if self._found is None:
            raise RulecrawlError(self.mask(f"{self._start['url']}: {' '.join(causes)}"))
        if isinstance(self._found, RulecrawlError):
            raise self._found
        self._notes += [f"A further page could not be checked: {cause}" for cause in causes]
        return self._confirmed(*self._found)

    def account(self) -> list[str]:
        lines = [f"Found {counted(len(self._rows), 'row')} on the page. A sample:"]
        for row in self._rows[:_SHOWN_ROWS]:
            shown = {name: " ".join(self.mask(as_text(row[name])).split()) for name in row}
            lines += ["", *(f"  {n}: {v[:80]}{'…' * (len(v) > 80)}" for n, v in shown.items())]
        return [*lines, "", *self._notes]

    async def _read_first(self, page: Page) -> AsyncIterator[Mission]:
        try:
            sample = api.Sample(page.response, mission=self._start)
            proposal = self._propose(sample)
        except RulecrawlError as error:
            self._found = error
            return
        self._found = sample, proposal
        for mission in await self._further(proposal, Mission.of(page.mission), page.response):
            yield mission

    def _propose(self, sample: api.Sample) -> api.Proposal:
        may_render = not self._render and sample.format == "html" and sample.root.select("script")
        try:
            if self._examples:
                return api.from_examples(sample, self._examples)._replace(follow=None)
            if found := api.propose(sample):
                if found[0].kind == "detail" and may_render:
                    self._notes.append(f"If a browser shows a list here: {_TRY_RENDERING}")
                return found[0]
            raise api.NothingFound(f"Found nothing to collect. {api.why_nothing(sample)}")
        except api.NothingFound as error:
            advice = "" if self._examples else " Or point at a value with --example FIELD=TEXT."
            raise api.NothingFound(
                f"{error}{f' {_TRY_RENDERING}' * bool(may_render)}{advice}"
            ) from None

    async def _further(
        self, proposal: api.Proposal, mission: Mission, response: Response
    ) -> list[Mission]:
        """The next page and some detail pages, as the proposed job itself would ask for them."""
        job = Job(api.build_job(self._start, proposal, {"fields": {}}), _STAND_IN)
        rules = Rules(job)
        reader = RuleReader(job, rules, {})
        page = reader.open(Lease(0, replace(mission, page=rules.first)), response)
        done = await reader.read(page, rules.types[rules.first], [], with_rules=True)
        further = [("next", one) for one in done.page_turn.following[:1]] if done.page_turn else []
        further += [("detail", one) for one in islice(done.missions, DETAIL_PAGES)]
        return [replace(one, page=name, tag=None, paging=None, carry={}) for name, one in further]

    def _confirmed(self, sample: api.Sample, proposal: api.Proposal) -> Data:
        page = proposal.page
        if self._next:
            page, notes = confirm_list(page, sample, self._next[0])
            self._notes += notes
        elif proposal.kind == "list" and "paginate" not in page:
            self._notes.append("No next page was found, so the job reads this page alone.")
            scripts = sample.root.select("script") if sample.format == "html" else []
            if not self._render and any(_DRAWS_A_PAGER(script.html) for script in scripts):
                self._notes.append(f"JavaScript may draw its page links. {_TRY_RENDERING}")
        self._rows = sample.rows(page)
        self._details.sort(key=lambda one: one.url)
        try:
            detail = detail_for(self._details, self._rows) if self._details else None
        except RulecrawlError:
            detail = None  # The links lead to files, which no rule reads.
        if detail:
            self._notes.append(f"Each row's own page adds: {', '.join(detail['fields'])}.")
        proposal = proposal._replace(page=self._render | page)
        return api.build_job(self._start, proposal, detail and self._render | detail, self._fetch)


def _request(source: str) -> api.StartRequest:
    if source == "-":
        if sys.stdin.isatty():
            say("Paste the cURL command. End with Enter and Ctrl-D (Windows: Ctrl-Z, Enter).")
        from rulecrawl.document.document import Document

        source = Document(sys.stdin.buffer.read()).text
    if api.is_curl(source):
        return api.parse_curl(source)
    if re.match(r"\s*(?:\$session|Invoke-WebRequest|(?:await )?fetch\()", source):
        raise UsageError('that is no cURL command. In the browser, choose "Copy as cURL".')
    if "://" not in source and (os.path.isfile(source) or not re.match(r"[\w-]+[.:]\w", source)):
        raise UsageError("give a URL that starts with http:// or https://, or a cURL command")
    return api.start_of(source)


def _check_output(output: Path | None) -> None:
    if output is not None and os.path.lexists(output):
        raise UsageError(f"{output} already exists. Choose another name, or remove it first.")
    if output is not None and not os.path.isdir(output.parent):
        raise UsageError(f"{output.parent} is no folder")


def _write(job: dict[str, Any], output: Path | None) -> None:
    text = api.to_yaml(job)
    if output is None:
        sys.stdout.buffer.write(text.encode())
        sys.stdout.flush()
        return
    if output.suffix.lower() == ".json":
        import json

        text = json.dumps(job, ensure_ascii=False, indent=2) + "\n"
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        raise UsageError(f"{output} cannot be written: {error.strerror}") from None


def _next_steps(request: api.StartRequest, output: Path | None) -> list[str]:
    import shlex

    lines = [f"Wrote {output}." if output else "Save the job as job.yaml, or add -o job.yaml."]
    if request.secrets:
        lines.append("It holds no secret. Before a run, set these environment variables:")
        lines += [f"  {name}: {place}" for name, place in request.places.items()]
    path = output or _STAND_IN
    table = shlex.quote(str(path.with_suffix(".csv")))
    return [*lines, f"Then run: rulecrawl run {shlex.quote(str(path))} -o {table}"]
