"""CSV and JSON Lines against pandas, and the time and memory of every other target."""

import argparse
import filecmp
import sqlite3
import tempfile
from contextlib import closing
from itertools import zip_longest
from pathlib import Path

import msgspec
import psycopg
from pyarrow import parquet
from python_calamine import load_workbook

from benchmarks import machine, records
from benchmarks.environments import PROJECT, compile_bytecode, versions
from benchmarks.measure import Measurement, measure
from benchmarks.table import print_table
from tests.support import postgres

COUNT = f"SELECT count(*) FROM {records.TABLE}"


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--records",
        type=int,
        default=1_000_000,
        help="how many (default: a million; the slower targets get a twentieth)",
    )


def run(options: argparse.Namespace) -> None:
    compile_bytecode(PROJECT)
    # Beside the store, because the temporary folder may be in memory.
    records.folder_for(0).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=records.folder_for(0).parent) as scratch:
        _against_pandas(Path(scratch), options.records)
        _other_targets(Path(scratch), options.records)
    print(f"{', '.join(versions(PROJECT, ['pandas']))}. Hardware: {machine.describe()}.\n")


def _against_pandas(scratch: Path, count: int) -> None:
    rows = []
    for name, suffix in (("CSV", "csv"), ("JSON Lines", "jsonl")):
        our_file, their_file = scratch / f"ours.{suffix}", scratch / f"theirs.{suffix}"
        ours = _export(count, our_file)
        command = [PROJECT / "bin/python", "-m", "benchmarks.export.with_pandas"]
        command += [records.folder_for(count), records.TABLE, their_file]
        theirs = measure(command, machine.two_cpus()[0])
        if not _is_same(our_file, their_file):
            raise SystemExit(f"rulecrawl and pandas wrote different {name}.")
        our_file.unlink()
        their_file.unlink()
        ratio = f"{theirs.seconds / ours.seconds:.1f}x"
        rows.append([name, *_figures(ours), *_figures(theirs), ratio])
    header = ["", "rulecrawl s", "rulecrawl MB", "pandas s", "pandas MB", "Times as fast"]
    print_table(f"Exporting {count:,} records", header, rows)


def _other_targets(scratch: Path, most: int) -> None:
    rows, fewer = [], max(1, most // 20)

    def time(name, count, target, count_written, *flags):
        figures = _figures(_export(count, target, *flags))
        if (found := count_written(target)) != count:
            raise SystemExit(f"{name} should hold {count:,} records, and holds {found:,}.")
        rows.append([name, f"{count:,}", *figures])

    time("JSON", most, scratch / "out.json", _in_json)
    time("Parquet", most, scratch / "out.parquet", lambda p: parquet.read_metadata(p).num_rows)
    time("Workbook", fewer, scratch / "out.xlsx", _in_workbook)
    time("Markdown", fewer, scratch / "md/*.md", _in_folder, "--field", "text")
    for state in ("", ", nothing changed"):
        time(f"SQLite{state}", fewer, scratch / "out.sqlite", _in_sqlite)
    with postgres.serve(fsync=True) as url:
        for state in ("", ", nothing changed"):
            time(f"PostgreSQL{state}", fewer, url, _in_postgresql)
    print_table("The other targets", ["", "Records", "Seconds", "Peak RSS in MB"], rows)


def _export(count: int, target: Path | str, *flags: str) -> Measurement:
    folder = records.folder_for(count)
    job = records.build(folder, count)
    command = [PROJECT / "bin/rulecrawl", "export", job, "--dir", folder, "-o", target, *flags]
    return measure(command, machine.two_cpus()[0])


def _figures(measurement: Measurement) -> list[str]:
    return [f"{measurement.seconds:.2f}", f"{measurement.megabytes:.0f}"]


def _is_same(one: Path, other: Path) -> bool:
    if one.suffix == ".csv":
        return filecmp.cmp(one, other, shallow=False)
    decode = msgspec.json.decode
    with one.open("rb") as ours, other.open("rb") as theirs:
        pairs = zip_longest(ours, theirs, fillvalue=b"null")
        return all(a == b or decode(a) == decode(b) for a, b in pairs)


def _in_json(path: Path) -> int:
    return len(msgspec.json.decode(path.read_bytes(), type=list[msgspec.Raw]))


def _in_workbook(path: Path) -> int:
    sheet = load_workbook(path).get_sheet_by_index(0, load_merged_cells=False)
    return sheet.height - 1


def _in_folder(pattern: Path) -> int:
    return len(list(pattern.parent.glob(pattern.name)))


def _in_sqlite(path: Path) -> int:
    with closing(sqlite3.connect(path)) as db:
        return db.execute(COUNT).fetchone()[0]


def _in_postgresql(url: str) -> int:
    with psycopg.connect(url) as db:
        return db.execute(COUNT).fetchone()[0]
