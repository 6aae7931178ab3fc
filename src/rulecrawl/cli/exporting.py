"""The export command, and the options and messages that `run -o` shares with it."""

from argparse import Namespace

from rulecrawl.cli.reading import crawl_folder
from rulecrawl.cli.terminal import counted, say
from rulecrawl.export.targets import Target
from rulecrawl.store.store import Store


def export(options: Namespace) -> int:
    target = target_of(options)
    with Store.read(crawl_folder(options)) as store:
        target.write(store)
    for line in outcome(target):
        say(line)
    return 3 if target.rejected else 0


def target_of(options: Namespace) -> Target:
    return Target(options.output, options.table, everything=options.all)


def outcome(target: Target) -> list[str]:
    lines = [f"Wrote {counted(count, 'record')} to {place}" for _, place, count in target.written]
    return lines + target.rejected
