"""The commands for writing rules: extract and schema."""

import shlex
import sys
import time
from argparse import Namespace
from pathlib import Path

import msgspec

from rulecrawl.cli.terminal import say
from rulecrawl.document.document import Document
from rulecrawl.document.registry import by_suffix
from rulecrawl.export.files.lines import write_lines
from rulecrawl.export.selection import chunks, encode
from rulecrawl.job.job import Job, mistakes_in
from rulecrawl.job.job_file import read_data
from rulecrawl.job.spec import JobSpec
from rulecrawl.model import urls
from rulecrawl.model.errors import DocumentError, UsageError
from rulecrawl.model.reasons import Problem
from rulecrawl.model.response import Response
from rulecrawl.rules.extraction import Extractor, problems
from rulecrawl.rules.fields import EMPTY
from rulecrawl.rules.parse_context import ParseContext


def extract(options: Namespace) -> int:
    path = Path(options.rules)
    with mistakes_in(path):
        extractor = Extractor(read_data(path), path, dict(options.var))
    response = _response(options, extractor.job)
    document = Document(response.body, response.content_type, extractor.job.encoding)
    page = extractor.parse_context(response, document)
    page.steps = [] if options.explain else None
    try:
        page_type = extractor.page_type(document, options.page, response.url)
        rows = extractor.rows(page_type, page, options.table)
    except DocumentError as error:
        _explain(page)
        raise DocumentError(f"{options.source}: {error}") from None
    write_lines(sys.stdout.buffer, chunks(map(encode, rows), len))
    sys.stdout.flush()

    for message in problems(page):
        say(message)
    _explain(page)
    empty = [name for name in rows[0] if all(row[name] in EMPTY for row in rows)] if rows else []
    others = [name for name in extractor.job.pages if name != page_type.name]
    if others and not options.page and not page_type.match and (empty or not rows):
        choice = " or ".join(f"--page {shlex.quote(name)}" for name in others)
        say(f"It was read as the first page type, {page_type.name}. For another, add {choice}.")
    if (empty or not rows) and not options.explain:
        what = f"{', '.join(empty)} matched nothing" if rows else "No rows"
        say(f"{what}. To see why, add --explain.")
    if any(note.problem is Problem.REQUIRED for note in page.notes.values()):
        return 3
    return 1 if page_type.gives_rows and not rows else 0


def schema(options: Namespace) -> int:
    described = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    described |= msgspec.json.schema(JobSpec)
    print(msgspec.json.format(msgspec.json.encode(described)).decode())
    return 0


def _response(options: Namespace, job: Job) -> Response:
    source = options.source
    if source.lower().startswith(("http://", "https://")):
        from rulecrawl.api.single import fetch_one

        return fetch_one(source, job, options.page)
    limit = job.settings.max_page_size
    try:
        url = urls.resolve(options.url) if options.url else ""
        with sys.stdin.buffer if source == "-" else open(source, "rb") as file:
            body = file.read(limit + 1)
    except ValueError:
        raise UsageError(f"{options.url!r} is no valid http:// or https:// URL") from None
    except OSError as error:
        raise UsageError(f"{source} cannot be read: {error.strerror}") from None
    if len(body) > limit:
        advice = "To allow more, set fetch.max_size in a job file."
        raise DocumentError(f"{source} is larger than {limit:,} bytes. {advice}")
    form = by_suffix(source)
    content_type = form.media_types[0] if form and form.media_types else ""
    return Response(url, content_type=content_type, body=body, fetched_at=time.time())


def _explain(page: ParseContext) -> None:
    if not page.steps:
        return
    from rulecrawl.rules.explain import explain

    for found in explain(page):
        matches = f"{found.matches:,} match{'es' * (found.matches != 1)}"
        rows = f", a value in {found.filled:,} of {found.rows:,} rows" * (found.rows > 1)
        say(f"{found.rule}: {matches}{rows}{f': {found.sample}' * bool(found.sample)}")
        for hint in found.hints:
            say(f"    {hint}")
