"""The commands and their options."""

import argparse
from typing import Any

from rulecrawl.model.version import __version__

_OUTPUT = (
    "a .csv, .xlsx, .jsonl, .json, .parquet or .sqlite file; DIR/*.md; - for standard output; "
    "or a postgresql://, opensearch:// or elasticsearch:// URL"
)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(
        prog="rulecrawl",
        description="One rule file turns a site or an API into tables.",
        epilog="Try: rulecrawl demo",
    )
    root.add_argument("--version", action="version", version=f"rulecrawl {__version__}")
    commands = root.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(function: str, purpose: str, example: str) -> argparse.ArgumentParser:
        name = function.partition(".")[2]
        epilog = f"example: rulecrawl {name} {example}"
        added = commands.add_parser(name, help=purpose, description=purpose, epilog=epilog)
        added.set_defaults(function=function)
        return added

    run = command("crawling.run", "crawl, or resume a crawl", "books.yaml -o books.csv")
    retry = command("crawling.retry", "fetch again what failed", "books.yaml -o books.csv")
    replay = command("crawling.replay", "extract again from the archive", "books.yaml -o books.csv")
    accept = command("crawling.accept", "apply what the last pass held", "books.yaml -o books.db")
    check = command("crawling.check", "validate a job, with no request", "books.yaml")
    extract = command(
        "extracting.extract", "print one document's rows", "books.yaml a.html --explain"
    )
    status = command("reading.status", "show counts, failures and fill rates", "books.yaml --json")
    why = command("reading.why", "show what became of a URL", "books.yaml https://example.org/a")
    export = command("exporting.export", "write the records so far", "books.yaml -o books.jsonl")
    search = command("searching.search", "find records by words", "books.yaml 'title:tea -green'")
    suggest = command("searching.suggest", "complete a prefix", "books.yaml oolo")
    worker = command("working.worker", "join the crawls on a Redis", "redis://host --role fetch")
    add = command("working.add", "give a crawl more start URLs", "books.yaml https://example.org/a")
    init = command("inferring.init", "write a job from a page", "URL --example price=51.77")
    studio = command("serving.studio", "build and run crawls in a browser", "jobs")
    command("extracting.schema", "print the JSON Schema of job files", "> job.schema.json")
    command("crawling.demo", "crawl a small bundled site to a CSV file", "")

    for each in (run, retry, replay, accept, check, status, why, export, search, suggest, add):
        each.add_argument("job", type=_job, metavar="JOB", help="the job file, YAML or JSON")
    for each in (run, retry, replay, accept, status, why, export, search, suggest, add):
        each.add_argument("--dir", help="the crawl folder (default: NAME.crawl beside the job)")
    for each in (run, retry, replay, accept, export):
        each.add_argument(
            "-o", "--output", action=_Once, metavar="TARGET", required=each is export, help=_OUTPUT
        )
        each.add_argument("--all", action="store_true", help="include records that are gone")
        each.add_argument(
            "--changed", action="store_true", help="only what changed since TARGET was last written"
        )
        each.add_argument("--history", action="store_true", help="a row for each version")
        each.add_argument(
            "--meta", action="store_true", help="add version, times, source and _stale"
        )
        each.add_argument("--field", help="the field that is each Markdown file's text")
    for each in (run, retry, replay, accept, export, extract):
        each.add_argument("--table", help="write only this table")
    for each in (run, retry, replay, accept, check, extract, add):
        each.add_argument(
            "--var",
            type=_assignment,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="override one of the job's vars",
        )
    for each in (run, retry, replay):
        each.add_argument("--workers", type=_positive, default=1, metavar="N", help="use N cores")
        each.add_argument("--redis", metavar="URL", help="use the workers on this Redis")
        each.set_defaults(keep_open=False)
    run.add_argument("--keep-open", action="store_true", help="wait for more from rulecrawl add")
    worker.add_argument("redis", metavar="REDIS_URL")
    worker.add_argument("--role", choices=("both", "fetch", "parse"), default="both")
    worker.add_argument(
        "--env", action="append", default=[], metavar="NAME", help="a variable that jobs may read"
    )
    worker.add_argument("--handlers", metavar="FILE", help="the Python hooks that jobs may run")
    add.add_argument("urls", nargs="*", metavar="URL", help="- reads them from standard input")
    add.add_argument("--page", metavar="TYPE", help="default: the first page type")
    add.add_argument("--last", action="store_true", help="let a crawl that is kept open finish")
    run.add_argument("--fresh", action="store_true", help="discard the earlier crawl first")
    accept.add_argument("--failed", action="store_true", help="also drop what failed pages keep")
    status.add_argument("--json", action="store_true", help="print one JSON object")
    why.add_argument("url", metavar="URL", help="a URL, or a mission's tag")
    extract.add_argument("rules", metavar="RULES", help="a job, a page type, fields or $ rules")
    extract.add_argument("source", metavar="FILE_OR_URL", help="the document; - is standard input")
    extract.add_argument("--page", metavar="TYPE", help="the page type to read it as")
    extract.add_argument("--url", help="the URL that a file's relative links start from")
    extract.add_argument("--explain", action="store_true", help="say what each rule matched")
    search.add_argument(
        "query", nargs="+", metavar="QUERY", help='words, "phrases", field:word and -word'
    )
    suggest.add_argument("prefix", metavar="PREFIX")
    for each in (search, suggest):
        each.add_argument("--table", help="look only in this table")
        each.add_argument("--limit", type=_positive, default=10, metavar="N", help="default: 10")
        each.add_argument("--json", action="store_true", help="print a JSON object a line")
        each.add_argument("--on", metavar="URL", help="ask the search server exported to")
    init.add_argument("source", metavar="URL", help="a URL, a cURL command, or - to paste one")
    init.add_argument(
        "--example",
        type=_assignment,
        action="append",
        default=[],
        metavar="FIELD=TEXT",
        help="a value from one row of the page",
    )
    init.add_argument("--render", action="store_true", help="load the page in a browser")
    init.add_argument("-o", "--output", metavar="JOB", help="default: standard output")
    studio.add_argument("folder", nargs="?", default=".", help="the jobs folder (default: here)")
    studio.add_argument("--host", default="127.0.0.1", help="default: 127.0.0.1")
    studio.add_argument("--port", type=int, default=0, help="default: any free port")
    studio.add_argument("--no-browser", action="store_true", help="only print the address")
    return root


class _Once(argparse.Action):
    """Otherwise the last would win, and the user be left without the first."""

    def __call__(self, parser: Any, namespace: Any, values: Any, option_string: Any = None) -> None:
        if getattr(namespace, self.dest) is not None:
            raise argparse.ArgumentError(self, "give one. Write the others with rulecrawl export")
        setattr(namespace, self.dest, values)


def _job(text: str) -> str:
    if text.lower().startswith(("http://", "https://")):
        advice = "To have one written from the page: rulecrawl init URL -o job.yaml"
        raise argparse.ArgumentTypeError(f"expected a job file, not a URL. {advice}")
    return text


def _positive(text: str) -> int:
    if not (text.isdecimal() and int(text)):
        raise argparse.ArgumentTypeError(f"expected a whole number above 0, not {text!r}")
    return int(text)


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
