"""Runs one suite, or all of them with their defaults."""

import argparse
from importlib import import_module
from pathlib import Path

# A suite is a package's suite.py, with a docstring, `add_options(parser)` and `run(options)`.
SUITES = sorted(path.parent.name for path in Path(__file__).parent.glob("*/suite.py"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suite", nargs="?", choices=SUITES)
    parser.add_argument("options", nargs=argparse.REMAINDER, help="see SUITE --help")
    chosen = parser.parse_args()
    for name in [chosen.suite] if chosen.suite else SUITES:
        suite = import_module(f"benchmarks.{name}.suite")
        own = argparse.ArgumentParser(prog=f"{parser.prog} {name}", description=suite.__doc__)
        suite.add_options(own)
        suite.run(own.parse_args(chosen.options))


if __name__ == "__main__":
    main()
