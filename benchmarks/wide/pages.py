"""HTML that comes in other ways and sizes, beside the floor and tuned Scrapy."""

import argparse
import gzip
import ssl
from functools import partial

import trustme

from benchmarks import machine
from benchmarks.crawl.lineup import CONTESTANTS
from benchmarks.crawl.rows import SameRows
from benchmarks.crawl.trial import crawl, race
from benchmarks.crawl.workloads import SETTINGS, tree_job
from benchmarks.environments import PEERS, compile_bytecode, install_peers
from benchmarks.options import sized
from benchmarks.sites.computed import server, tree
from benchmarks.wide.report import print_against_first

WITH_PEER = ["floor", "rulecrawl", "scrapy-tuned"]
WITHOUT_PEER = ["floor", "rulecrawl"]


def https(options: argparse.Namespace) -> None:
    pages = sized(options, 5000)
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    with (
        authority.cert_pem.tempfile() as trusted,
        _serve(tree.site(pages, kilobytes=20), tls=context) as sites,
    ):
        job = tree_job(sites, SETTINGS | {"fetch": SETTINGS["fetch"] | {"verify": trusted}})
        _compare(f"HTTPS, {pages:,} pages of 20 KB", WITH_PEER, job, pages, options.repeat)


def compressed(options: argparse.Namespace) -> None:
    pages = sized(options, 5000)
    plain, paths = tree.site(pages, kilobytes=20), (f"/page/{number}" for number in range(pages))
    # In advance, or the server would set the pace.
    bodies = {path: gzip.compress(plain(path), 6) for path in paths}
    with _serve(bodies.get, headers=(server.HTML, "Content-Encoding: gzip")) as sites:
        title = f"gzip, {pages:,} pages of 20 KB"
        # Tuned Scrapy has dropped the middleware that decompresses.
        _compare(title, WITHOUT_PEER, tree_job(sites), pages, options.repeat)


def large(options: argparse.Namespace) -> None:
    pages = sized(options, 600)
    with _serve(tree.site(pages, kilobytes=300)) as sites:
        _compare(f"{pages:,} pages of 300 KB", WITH_PEER, tree_job(sites), pages, options.repeat)


def many_links(options: argparse.Namespace) -> None:
    links = sized(options, 100_000)
    with _serve(tree.site(links + 1, kilobytes=1, children=links)) as sites:
        title = f"A page of {links:,} links, and the pages that they lead to"
        _compare(title, WITHOUT_PEER, tree_job(sites), links + 1, repeat=1)


def _serve(site: server.Site, **settings):
    return server.serve(site, machine.two_cpus()[1], **settings)


def _compare(title: str, names: list[str], job: dict, pages: int, repeat: int) -> None:
    contestants = [CONTESTANTS[name] for name in names]
    if any(contestant.is_peer for contestant in contestants):
        install_peers()
        compile_bytecode(PEERS)
    cpu, _ = machine.two_cpus()
    trials = {each.title: partial(crawl, each.command, job, cpu) for each in contestants}
    print_against_first(title, race(trials, repeat, SameRows(pages)))
