"""The search and suggest commands."""

import sys
from argparse import Namespace
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rulecrawl.cli.jobs import crawl_folder, spec_of
from rulecrawl.cli.terminal import say
from rulecrawl.export.files.lines import write_lines
from rulecrawl.export.selection import encode
from rulecrawl.job.job import mistakes_in
from rulecrawl.search.embedded.index import Index
from rulecrawl.search.hits import Hit
from rulecrawl.search.layout import check
from rulecrawl.search.values import texts_of
from rulecrawl.store.store import Store

if TYPE_CHECKING:
    from rulecrawl.search.server.server_index import ServerIndex

_WIDTH = 100


def search(options: Namespace) -> int:
    query = " ".join(options.query)
    hits = _index(options).search(query, table=options.table, limit=options.limit)
    if options.json:
        _write_lines(
            {"score": hit.score, "table": hit.table, "record": hit.record, "highlights": hit.html()}
            for hit in hits
        )
    elif hits:
        say("\n\n".join(map(_describe, hits)), sys.stdout)
    else:
        say("No record matches.")
    return 0


def suggest(options: Namespace) -> int:
    found = _index(options).suggest(options.prefix, table=options.table, limit=options.limit)
    if options.json:
        _write_lines(suggestion._asdict() for suggestion in found)
    elif found:
        say("\n".join(_one_line(suggestion.text) for suggestion in found), sys.stdout)
    return 0


def _index(options: Namespace) -> "Index | ServerIndex":
    folder = crawl_folder(options)
    if options.on:
        from rulecrawl.search.server.server_index import ServerIndex

        return ServerIndex(options.on, folder)
    spec = spec_of(options)
    # Hooks may add tables and fields at any time.
    if spec.search and not spec.handlers:
        with mistakes_in(Path(options.job)), Store.read(folder) as store:
            check(spec.search, store.meta.folder.columns)
    return Index(folder, spec.search)


def _write_lines(lines: Iterable[dict[str, Any]]) -> None:
    write_lines(sys.stdout.buffer, [list(map(encode, lines))])


def _describe(hit: Hit) -> str:
    lines = [f"{hit.table} (score {hit.score:.2f})"]
    for name, value in hit.record.items():
        if pieces := hit.highlights.get(name):
            text = "".join(f"[{text}]" if is_match else text for text, is_match in pieces)
            lines.append(f"  {name}: {_one_line(text)}")
        elif text := _one_line(", ".join(texts_of(value))):
            lines.append(f"  {name}: {text[:_WIDTH]}{'…' * (len(text) > _WIDTH)}")
    return "\n".join(lines)


def _one_line(text: str) -> str:
    return " ".join(text.split())
