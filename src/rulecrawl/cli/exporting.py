"""The export command, and the options and messages that `run -o` shares with it."""

from argparse import Namespace
from pathlib import Path

from rulecrawl.cli.reading import crawl_folder
from rulecrawl.cli.terminal import counted, say
from rulecrawl.export.targets import Target
from rulecrawl.job.job import mistakes_in
from rulecrawl.job.reading import read_data
from rulecrawl.job.spec import JobSpec
from rulecrawl.job.validation import validate
from rulecrawl.store.store import Store


def export(options: Namespace) -> int:
    target = target_of(options)
    with Store.read(crawl_folder(options)) as store:
        target.write(store)
    for line in outcome(target):
        say(line)
    return 3 if target.rejected else 0


def target_of(options: Namespace) -> Target:
    target = Target(
        options.output,
        options.table,
        everything=options.all,
        changed=options.changed,
        history=options.history,
        meta=options.meta,
        field=options.field,
    )
    if target.is_search_server:
        path = Path(options.job)
        # Not the whole job, which may need variables that an export has no use for.
        with mistakes_in(path):
            target.search = validate(read_data(path), JobSpec).search
    return target


def outcome(target: Target) -> list[str]:
    lines = [f"Wrote {counted(count, 'record')} to {place}" for _, place, count in target.written]
    return lines + target.notes + target.rejected
