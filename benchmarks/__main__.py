"""Runs one suite, or all of them with their defaults."""

import argparse

from benchmarks import queue_memory
from benchmarks.crawl import suite as crawl

# A suite is a module with a docstring, `add_options(parser)` and `run(options)`.
SUITES = {"crawl": crawl, "queue": queue_memory}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    commands = parser.add_subparsers(dest="suite")
    for name, suite in SUITES.items():
        suite.add_options(commands.add_parser(name, help=suite.__doc__, description=suite.__doc__))
    options = parser.parse_args()
    if options.suite:
        SUITES[options.suite].run(options)
        return
    for name, suite in SUITES.items():
        suite.run(parser.parse_args([name]))


if __name__ == "__main__":
    main()
