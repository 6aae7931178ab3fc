"""The commands that only read a crawl folder, and so work while a crawl runs."""

import json
import sys
import time
from argparse import Namespace

import msgspec

from rulecrawl.cli import summary
from rulecrawl.cli.jobs import as_typed, crawl_folder
from rulecrawl.cli.terminal import counted, say
from rulecrawl.job.secrets import restore_references
from rulecrawl.model import urls
from rulecrawl.model.ages import ago
from rulecrawl.store.report import report, url_statuses
from rulecrawl.store.store import Store


def status(options: Namespace) -> int:
    with Store.read(crawl_folder(options)) as store:
        result = report(store)
    if options.json:
        print(json.dumps(msgspec.to_builtins(result)))
        return 0
    job = as_typed(options)
    state = "finished" if result.finished else "not finished"
    lines = [f"Pass {result.pass_number}, {state}: {summary.counts(result)}"]
    lines += [f"It began {ago(time.time() - result.started_at)}"] if result.started_at else []
    lines += [f"Table {name}: {counted(n, 'record')}" for name, n in result.tables.items()]
    lines += ["Nodes:", *summary.nodes(result.nodes)] if result.nodes else []
    lines += summary.details(result, options.job, job)
    if not result.finished:
        lines.append(f"If it is not running, resume it with: rulecrawl run {job}")
    say("\n".join(lines), sys.stdout)
    return 0


def why(options: Namespace) -> int:
    try:
        url = restore_references(urls.resolve(options.url))
        never = "never seen: it is no start URL, and no follow rule matched a link to it"
    except ValueError:
        url = options.url
        never = "never seen as a tag. To ask about a URL, give all of it, from http:// or https://"
    with Store.read(crawl_folder(options)) as store:
        found = url_statuses(store, url)
        for url_status in found:
            say("\n".join(summary.story(url_status, store.meta.current.pass_number)), sys.stdout)
    if not found:
        say(f"{url}\n  {never}", sys.stdout)
    return 0
