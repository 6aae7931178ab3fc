"""Indexing, queries and suggestions, against SQLite FTS5 and a local OpenSearch."""

import argparse
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from statistics import median, quantiles

from benchmarks import machine, records
from benchmarks.search import engines
from benchmarks.search.questions import KINDS, prefixes, questions
from benchmarks.table import print_table
from tests.support import opensearch

# Other queries than the timed ones: they warm up the JIT, and not a cache of answers.
WARM_UP = 1500


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--queries", type=int, default=350)


def run(options: argparse.Namespace) -> None:
    folder = records.folder_for(options.records)
    job = records.build(folder, options.records)
    with ProcessPoolExecutor(2) as pool:
        for task in [
            pool.submit(f, folder) for f in (engines.prepared_fts5, engines.prepared_bulks)
        ]:
            task.result()
    ours, fts5 = engines.Rulecrawl(job), engines.Fts5(folder)
    seconds = {ours.name: _seconds(ours.build)}
    with opensearch.serve("-Xms4g -Xmx4g") as url:
        server = engines.OpenSearch(url, folder)
        seconds[server.name] = _seconds(server.build)
        server.settle()
        print_table(
            f"Indexing {options.records:,} records, with suggestions",
            ["", "Seconds", "Records a second", "rulecrawl is faster by"],
            [
                [name, f"{s:.1f}", f"{options.records / s:,.0f}", f"{s / seconds[ours.name]:.1f}x"]
                for name, s in seconds.items()
            ],
        )
        _compare_queries([ours, server, fts5], options.queries)
        _compare_suggestions([ours, server], options.queries * 3)
    print(f"Hardware: {machine.describe()}.\n")


def _compare_queries(contestants: list, count: int) -> None:
    asked, times = questions(count, seed=1), {}
    for engine in contestants:
        is_compiled = isinstance(engine, engines.Fts5)
        _milliseconds(engine.search, questions(len(KINDS) if is_compiled else WARM_UP, seed=2))
        times[engine.name] = _milliseconds(engine.search, asked)
    _print_latencies(f"{count} queries for the ten best records", times)
    print_table(
        "Median milliseconds by kind of query",
        ["", *KINDS],
        [
            [name, *(f"{median(taken[at :: len(KINDS)]):.2f}" for at in range(len(KINDS)))]
            for name, taken in times.items()
        ],
    )
    for question in asked[: 10 * len(KINDS)]:
        found = {e.name: frozenset(e.search(question, sample=True)) for e in contestants}
        if len(set(found.values())) > 1:
            raise SystemExit(f"The engines disagree on {question}: {found}")


def _compare_suggestions(contestants: list, count: int) -> None:
    typed, times = prefixes(count, seed=1), {}
    for engine in contestants:
        _milliseconds(engine.suggest, prefixes(2 * WARM_UP, seed=2))
        times[engine.name] = _milliseconds(engine.suggest, typed)
        # The server gives the part of a value that matched, so the lists cannot be equal.
        for prefix in typed[:100]:
            found = engine.suggest(prefix)
            if not found or not all(prefix in text for text in found):
                raise SystemExit(f"{engine.name} completes {prefix} with {found}")
    _print_latencies(f"{count} prefixes, ten suggestions each", times)


def _print_latencies(title: str, times: dict[str, list[float]]) -> None:
    p95 = {name: quantiles(taken, n=20)[-1] for name, taken in times.items()}
    ours = p95[engines.Rulecrawl.name]
    print_table(
        title,
        ["", "Median ms", "p95 ms", "rulecrawl's p95 is better by"],
        [[n, f"{median(times[n]):.2f}", f"{ms:.2f}", f"{ms / ours:.1f}x"] for n, ms in p95.items()],
    )


def _milliseconds(ask: Callable, inputs: Iterable) -> list[float]:
    return [1000 * _seconds(ask, one) for one in inputs]


def _seconds(work: Callable, *arguments: object) -> float:
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start
