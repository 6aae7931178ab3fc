"""The commands and their options."""

import argparse

from rulecrawl.model.version import __version__

_OUTPUT = "a .csv, .jsonl or .json file, or - for JSON Lines on standard output"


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
    check = command("crawling.check", "validate a job, with no request", "books.yaml")
    extract = command(
        "extracting.extract", "print one document's rows", "books.yaml a.html --explain"
    )
    status = command("reading.status", "show counts, failures and fill rates", "books.yaml --json")
    why = command("reading.why", "show what became of a URL", "books.yaml https://example.org/a")
    export = command("reading.export", "write the records so far", "books.yaml -o books.jsonl")
    command("extracting.schema", "print the JSON Schema of job files", "> job.schema.json")
    command("crawling.demo", "crawl a small bundled site to a CSV file", "")

    for each in (run, retry, replay, check, status, why, export):
        each.add_argument("job", metavar="JOB", help="the job file, YAML or JSON")
    for each in (run, retry, replay, status, why, export):
        each.add_argument("--dir", help="the crawl folder (default: NAME.crawl beside the job)")
    for each in (run, retry, replay, export):
        each.add_argument("-o", "--output", metavar="TARGET", required=each is export, help=_OUTPUT)
        each.add_argument("--all", action="store_true", help="include rows of pages that are gone")
    for each in (run, retry, replay, export, extract):
        each.add_argument("--table", help="write only this table")
    for each in (run, retry, replay, check, extract):
        each.add_argument(
            "--var",
            type=_assignment,
            action="append",
            default=[],
            metavar="NAME=VALUE",
            help="override one of the job's vars",
        )
    run.add_argument("--fresh", action="store_true", help="discard the earlier crawl first")
    status.add_argument("--json", action="store_true", help="print one JSON object")
    why.add_argument("url", metavar="URL", help="a URL, or a mission's tag")
    extract.add_argument("rules", metavar="RULES", help="a job, a page type, fields or $ rules")
    extract.add_argument("source", metavar="FILE_OR_URL", help="the document; - is standard input")
    extract.add_argument("--page", metavar="TYPE", help="the page type to read it as")
    extract.add_argument("--url", help="the URL that a file's relative links start from")
    extract.add_argument("--explain", action="store_true", help="say what each rule matched")
    return root


def _assignment(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise argparse.ArgumentTypeError(f"expected NAME=VALUE, not {text!r}")
    return name, value
