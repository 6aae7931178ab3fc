"""Inference: cells right on a page that it has not seen, beside autoscraper, and its speed."""

import json
import os
import pickle
import subprocess
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from statistics import fmean
from typing import NamedTuple

from benchmarks.environments import PEERS, PROJECT, ROOT, install_peers
from benchmarks.infer.cases import Case, Page
from benchmarks.infer.corpus import cases
from benchmarks.infer.scoring import by_column, by_rows, has_the_list
from benchmarks.table import print_table
from rulecrawl.infer import api
from rulecrawl.model.response import Response


class Result(NamedTuple):
    in_rows: float
    in_columns: float
    found: bool


def add_options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", choices=("tuning", "held-out"), help="one part of the cases")
    parser.add_argument("--megabytes", type=float, default=1, help="the size of the timed page")


def run(options: Namespace) -> None:
    install_peers()
    summary = []
    for part in [options.only] if options.only else ["tuning", "held-out"]:
        chosen = cases(held_out=part == "held-out")
        ours = {case.name: result_of(case) for case in chosen}
        theirs = _autoscraper([case for case in chosen if "html" in case.first.content_type])
        lines = [
            [
                name,
                f"{one.in_rows:.1%}",
                f"{theirs[name][0]:.1%}" if name in theirs else "no JSON",
                "yes" if one.found else "no",
            ]
            for name, one in ours.items()
        ]
        print_table(f"Cells right: {part}", ["case", "rulecrawl", "autoscraper", "found"], lines)
        in_rows, in_columns = (fmean(ours[name][at] for name in theirs) for at in (0, 1))
        peer_rows, peer_columns = (fmean(one[at] for one in theirs.values()) for at in (0, 1))
        summary.append(
            [
                f"{part} ({len(ours)})",
                f"{fmean(one.in_rows for one in ours.values()):.1%}",
                f"{in_rows:.1%} / {peer_rows:.1%} ({in_rows / peer_rows:.2f}x)",
                f"{in_columns:.1%} / {peer_columns:.1%}",
                f"{sum(one.found for one in ours.values())} of {len(ours)}",
            ]
        )
    header = ["cases", "cells right", "HTML: ours / autoscraper", "ignoring rows", "list found"]
    print_table("With one example row, and the main list with none", header, summary)
    _print_times(options.megabytes)


def sample_of(page: Page) -> api.Sample:
    return api.Sample(Response(page.url, content_type=page.content_type, body=page.body))


def result_of(case: Case) -> Result:
    first, truth = sample_of(case.first), case.sibling.rows
    try:
        rows = sample_of(case.sibling).rows(api.from_examples(first, case.example).page)
    except api.NothingFound:
        rows = []
    columns = [by_column([r[name] for r in rows], [r[name] for r in truth]) for name in truth[0]]
    best = api.propose(first)[:1]
    found = bool(best) and has_the_list(first.rows(best[0].page), case.first.rows)
    return Result(by_rows(rows, truth), fmean(columns), found)


def _autoscraper(chosen: list[Case]) -> dict[str, list[float]]:
    python, older = PEERS / "bin/python", ROOT / ".cache/autoscraper"
    # With the Beautiful Soup that the other peers use, autoscraper's rules match nothing at all.
    install = [PROJECT / "bin/uv", "pip", "install", "-q", "--no-deps", "-p", python]
    subprocess.run([*install, "--target", older, "beautifulsoup4==4.12.3"], check=True)
    done = subprocess.run(
        [python, "-m", "benchmarks.infer.peer"],
        input=pickle.dumps(chosen),
        stdout=subprocess.PIPE,
        cwd=ROOT,
        env=os.environ | {"PYTHONPATH": str(older)},
        check=True,
    )
    scores = json.loads(done.stdout)
    assert max(scores) == [1, 1], "autoscraper gets no page right, so it is not working"
    return dict(zip((case.name for case in chosen), scores, strict=True))


def _print_times(megabytes: float) -> None:
    page = cases(held_out=False)[0].first
    start, stop = page.body.index(b'<li class="col'), page.body.index(b"</ol>")
    lines = []
    for size in (megabytes, 4 * megabytes):
        cards = page.body[start:stop] * int(size * 1e6 / (stop - start))
        large = page._replace(body=page.body[:start] + cards + page.body[stop:])
        actions: list[Callable[[api.Sample], object]] = [
            lambda sample: api.pick(sample, sample.root.select(".price_color")[5:6]),
            lambda sample: api.pick(sample, sample.root.select("h3 a")[5:6], each="article"),
            api.propose,
        ]
        lines.append([f"{size:g} MB", *(_milliseconds(action, large) for action in actions)])
    header = ["page", "first click", "next click", "proposal"]
    print_table("CPU time in ms, parsing included", header, lines)


def _milliseconds(action: Callable[[api.Sample], object], page: Page) -> str:
    times = []
    for _ in range(3):
        start = time.process_time()
        action(sample_of(page))
        times.append(time.process_time() - start)
    return f"{min(times) * 1000:.0f}"
