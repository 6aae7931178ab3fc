"""The export command, and the options and messages that `run -o` shares with it."""

from argparse import Namespace
from pathlib import Path

from rulecrawl.cli.jobs import crawl_folder, spec_of
from rulecrawl.cli.terminal import counted, say
from rulecrawl.export.targets import Target
from rulecrawl.model.errors import JobError
from rulecrawl.store.store import Store


def export(options: Namespace) -> int:
    target = target_of(options)
    try:
        target.use_job(spec_of(options), Path(options.job))
    except JobError:
        # A job that is half edited can still be exported, but a server needs its settings.
        if target.is_search_server:
            raise
    with Store.read(crawl_folder(options)) as store:
        target.write(store)
    for line in outcome(target):
        say(line)
    return 3 if target.rejected or target.is_holding else 0


def target_of(options: Namespace) -> Target:
    return Target(
        options.output,
        options.table,
        everything=options.all,
        changed=options.changed,
        history=options.history,
        meta=options.meta,
        field=options.field,
    )


def outcome(target: Target) -> list[str]:
    lines = [f"Wrote {counted(count, 'record')} to {place}" for _, place, count in target.written]
    return lines + target.notes + target.rejected
