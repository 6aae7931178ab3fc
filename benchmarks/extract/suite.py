"""Extraction speed beside glom, pandas, parsel, BeautifulSoup, openpyxl and bare loops."""

import argparse
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import machine
from benchmarks.environments import PEERS, PROJECT, ROOT, install_peers, versions
from benchmarks.extract import documents
from benchmarks.table import print_table

LIBRARIES = ("glom", "pandas", "orjson", "parsel", "beautifulsoup4", "lxml", "openpyxl")


class Contestant(NamedTuple):
    title: str
    reader: str
    environment: Path = PROJECT
    # How many times rulecrawl's time it should take at least.
    target: int | None = None


class Workload(NamedTuple):
    title: str
    generate: Callable[[int], bytes]
    rows: int
    # The rows of the larger document in the check of growth.
    most_rows: int
    # rulecrawl comes first, and the bare loop second.
    contestants: list[Contestant]


WORKLOADS = {
    "json": Workload(
        "Nested JSON, flattened",
        documents.orders,
        50_000,
        500_000,
        [
            Contestant("rulecrawl", "json_rules"),
            Contestant("Bare loop on msgspec", "json_floor"),
            Contestant("pandas.json_normalize", "with_pandas", PEERS, 2),
            Contestant("glom", "with_glom", PEERS, 25),
        ],
    ),
    "html": Workload(
        "HTML listing of 20 fields",
        documents.listing,
        1_000,
        10_000,
        [
            Contestant("rulecrawl, CSS", "css_rules"),
            Contestant("Bare loop on turbohtml", "html_floor"),
            Contestant("rulecrawl, XPath", "xpath_rules"),
            Contestant("rulecrawl, regex", "regex_rules"),
            Contestant("parsel", "with_parsel", PEERS, 8),
            Contestant("BeautifulSoup on lxml", "with_soup", PEERS, 25),
        ],
    ),
    "excel": Workload(
        "Workbook of 8 columns",
        documents.workbook,
        100_000,
        100_000,
        [
            Contestant("rulecrawl", "sheet_rules"),
            Contestant("Bare loop on calamine", "sheet_floor"),
            Contestant("openpyxl, read-only", "with_openpyxl", PEERS, 4),
        ],
    ),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--repeat",
        type=int,
        choices=range(1, 100),
        default=3,
        metavar="N",
        help="runs to take the least CPU time of (default: 3)",
    )
    parser.add_argument(
        "--percent",
        type=int,
        choices=range(1, 101),
        default=100,
        metavar="N",
        help="the share of the usual rows, for a quick trial (default: 100)",
    )
    parser.add_argument(
        "--workload", choices=WORKLOADS, action="extend", nargs="+", help="default: all"
    )


def run(options: argparse.Namespace) -> None:
    install_peers()
    print(f"{machine.describe()}. {', '.join(versions(PEERS, LIBRARIES))}.\n")
    growth = []
    for name in options.workload or WORKLOADS:
        workload = WORKLOADS[name]
        contestants, rows = workload.contestants, workload.rows * options.percent // 100
        seconds = _race(workload, contestants, rows, options.repeat)
        print_table(
            f"{workload.title}: {rows:,} rows",
            ["Reader", "CPU ms", "Against the first", "Target"],
            [
                [
                    who.title,
                    _ms(own),
                    f"{own / seconds[0]:.2f}x",
                    f"{who.target}x" if who.target else "",
                ]
                for who, own in zip(contestants, seconds, strict=True)
            ],
        )
        growth.append(
            _growth(workload, workload.most_rows * options.percent // 100, options.repeat)
        )
    header = ["Document", "Rows", "CPU ms", "Against a tenth", "The same for the bare loop"]
    print_table("Ten times the rows", header, growth)


def _growth(workload: Workload, rows: int, repeat: int) -> list[str]:
    """The bare loop shows how much of it comes from outgrowing the processor's caches."""
    pair = workload.contestants[:2]
    small, large = (_race(workload, pair, count, repeat) for count in (rows // 10, rows))
    ratios = [f"{whole / tenth:.1f}x" for whole, tenth in zip(large, small, strict=True)]
    return [workload.title, f"{rows:,}", _ms(large[0]), *ratios]


def _race(workload: Workload, contestants: list[Contestant], rows: int, repeat: int) -> list[float]:
    times = []
    digests = set()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "document")
        path.write_bytes(workload.generate(rows))
        for who in contestants:
            timing = [who.environment / "bin/python", "-m", "benchmarks.extract.timing"]
            output = subprocess.check_output([*timing, who.reader, path, str(repeat)], cwd=ROOT)
            seconds, count, digest = output.split()
            digests.add(digest)
            if int(count) != rows or len(digests) > 1:
                raise SystemExit(f"{workload.title}: {who.title} gives other rows.")
            times.append(float(seconds))
    return times


def _ms(seconds: float) -> str:
    return f"{seconds * 1000:,.1f}"
