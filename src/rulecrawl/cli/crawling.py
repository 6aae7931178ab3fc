"""The commands that load a job and its hooks: run, retry, replay, check and demo."""

import asyncio
import time
from argparse import Namespace
from typing import Any

from rulecrawl.api.crawler import Crawler
from rulecrawl.cli import INTERRUPTED, summary
from rulecrawl.cli.arguments import parser
from rulecrawl.cli.exporting import outcome, target_of
from rulecrawl.cli.jobs import as_typed, crawl_folder, spec_of
from rulecrawl.cli.process import prepare_for_crawling
from rulecrawl.cli.progress import show_progress
from rulecrawl.cli.terminal import counted, say
from rulecrawl.cluster.loops import run_to_end
from rulecrawl.cluster.options import RunOptions
from rulecrawl.engine.passes import Opening
from rulecrawl.export.targets import Target
from rulecrawl.model.errors import JobError, UsageError
from rulecrawl.store.report import Report
from rulecrawl.store.store import Store

_OF_OUTPUT = "table", "all", "changed", "history", "meta", "field"
_OPENINGS = {
    Opening.AGAIN: "The crawl in {} had finished, so this is a new pass",
    Opening.EDITED: "The job has changed since the crawl in {}, so this is a new pass",
    Opening.OTHER_VARS: "This is a new pass. The records that other --var values gave stay in {}",
    Opening.OUTDATED: "The crawl in {} is too old to be worth writing out, so this is a new pass",
}


def run(options: Namespace) -> int:
    return _crawl(_crawler(options), options, fresh=options.fresh)


def retry(options: Namespace) -> int:
    crawler = _crawler(options)
    say(f"Fetching {counted(crawler.status().failed, 'failed page')} again")
    return _crawl(crawler, options, mode="retry")


def replay(options: Namespace) -> int:
    crawler = _crawler(options)
    # Says that there is no crawl yet, where owning the folder would make an empty one.
    with Store.read(crawler.dir):
        pass
    return _crawl(crawler, options, mode="replay")


def accept(options: Namespace) -> int:
    with Store.read(crawl_folder(options)) as store:
        held, values = store.meta.judgement.held, store.meta.job.vars
    # The job may need values for its vars, and what is applied is that pass's.
    known = spec_of(options).vars
    variables = {name: value for name, value in values.items() if name in known}
    crawler = Crawler.from_file(options.job, dir=options.dir, vars=variables | dict(options.var))
    target = _target(crawler, options)
    report = crawler.accept(target, failed=options.failed)
    lines = [*summary.applied(held, report.held), *summary.held(report, as_typed(options))]
    say(crawler.job.secrets.mask("\n".join(lines + _written(target, report, options))))
    is_holding = any(one.cause.is_alarm for one in report.held)
    return 3 if is_holding or report.rejected else 0


def check(options: Namespace) -> int:
    crawler = Crawler.from_file(options.job, vars=dict(options.var))
    rules = crawler.check()
    tables = ", ".join(rules.tables) or "none from rules"
    say(f"{options.job} is valid. Page types: {', '.join(rules.types)}. Tables: {tables}.")
    try:
        crawler.job.secrets.require()
    except JobError as error:
        say(f"Before running it: {error}")
    return 0


def demo(options: Namespace) -> int:
    import tempfile

    from rulecrawl.cli.demo import JOB, serve

    say(f"Crawling a small site on this machine, with this job:\n\n{JOB.read_text('utf-8')}")
    with serve() as url, tempfile.TemporaryDirectory() as folder:
        crawler = Crawler.from_file(JOB, dir=folder, vars={"site": url})
        options = parser().parse_args(["run", str(JOB), "-o", "rulecrawl-demo.csv"])
        status = _crawl(crawler, options)
    say("Next: copy the job above to a file, point it at your site, and use rulecrawl run")
    return status


def _crawler(options: Namespace) -> Crawler:
    return Crawler.from_file(options.job, dir=options.dir, vars=dict(options.var))


def _target(crawler: Crawler, options: Namespace) -> Target | None:
    target = target_of(options) if options.output else None
    if target:
        target.use_job(crawler.job.spec, crawler.job.path)
    elif flags := [flag for flag in _OF_OUTPUT if getattr(options, flag)]:
        raise UsageError(f"--{flags[0]} says what -o writes, so give -o TARGET too")
    return target


def _written(target: Target | None, report: Report, options: Namespace) -> list[str]:
    lines = outcome(target) if target else []
    if target and report.exit_status == 1 and not target.written and target.exists():
        lines.append(f"{target.place} was left as it was.")
    if target is None and any(report.tables.values()):
        lines.append(f"To write the records out: rulecrawl export {as_typed(options)} -o FILE.csv")
    return lines


def _crawl(crawler: Crawler, options: Namespace, **how: Any) -> int:
    target, job = _target(crawler, options), as_typed(options)
    how |= {name: getattr(options, name) for name in RunOptions._fields}
    crawler.on_notice = say
    started = time.monotonic()
    try:
        report = run_to_end(_watched(crawler, target, how))
    except (KeyboardInterrupt, asyncio.CancelledError):
        again = "the same command without --fresh" if how.get("fresh") else "the same command"
        say(f"Stopped, with nothing lost. To go on, run {again}.")
        say(f"For the rows so far: rulecrawl export {job} -o FILE.csv")
        return INTERRUPTED

    lines = [f"Finished in {time.monotonic() - started:.1f} s: {summary.counts(report)}"]
    lines += summary.details(report, options.job, job)
    lines += _written(target, report, options)
    say(crawler.job.secrets.mask("\n".join(lines)))
    return report.exit_status


async def _watched(crawler: Crawler, target: Target | None, how: dict[str, Any]) -> Report:
    async def watch() -> None:
        if crawler.opening in _OPENINGS:
            say(_OPENINGS[crawler.opening].format(crawler.dir))
        await show_progress(crawler.progress)

    prepare_for_crawling()
    watcher = asyncio.create_task(watch())
    try:
        return await crawler.arun(target, **how)
    finally:
        watcher.cancel()
        await asyncio.gather(watcher, return_exceptions=True)
