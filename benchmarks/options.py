"""Command-line options that suites share."""

import argparse
from collections.abc import Callable, Mapping

from benchmarks import machine
from benchmarks.environments import PROJECT, compile_bytecode

# Each part prints its own table.
Parts = Mapping[str, Callable[[argparse.Namespace], None]]


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def add_part_options(parser: argparse.ArgumentParser, parts: Parts) -> None:
    parser.add_argument("--part", choices=parts, action="extend", nargs="+", help="default: all")
    parser.add_argument("--quick", action="store_true", help="a small trial, too short to quote")


def add_repeat_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat",
        type=positive,
        default=3,
        metavar="N",
        help="runs to take the median of, but slow crawls run once (default: %(default)s)",
    )


def sized(options: argparse.Namespace, count: int) -> int:
    return count // 10 if options.quick else count


def run_parts(options: argparse.Namespace, parts: Parts) -> None:
    compile_bytecode(PROJECT)
    for name in options.part or parts:
        parts[name](options)
    print(f"Hardware: {machine.describe()}.\n")
