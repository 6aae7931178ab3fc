"""The contestants. Each gives the ten best records, or those among the first few that match."""

import shutil
import sqlite3
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from operator import add
from pathlib import Path

import msgspec
import rjieba

from benchmarks.records import TABLE
from benchmarks.search.questions import WEIGHTS, Question
from rulecrawl.job.job import Job
from rulecrawl.search.embedded.index import Index
from rulecrawl.search.server.rest_client import RestClient
from rulecrawl.store.folder import SEARCH_INDEX
from rulecrawl.store.store import Store

# To compare results, each engine lists every match among this many records.
SAMPLE = 500


class Rulecrawl:
    """Through its public interface: with the check for changes, the records and highlights."""

    name = "rulecrawl"

    def __init__(self, job: Path) -> None:
        shutil.rmtree(job.parent / SEARCH_INDEX, ignore_errors=True)
        self._index = Index(job.parent, Job.load(job).spec.search)

    def build(self) -> None:
        self._index.catch_up()

    def search(self, question: Question, sample: bool = False) -> list[int]:
        parts = [f"{question.field}:{w}" if question.field else w for w in question.wanted]
        parts += [f"-{question.unwanted}"] if question.unwanted else []
        parts += [f"views:>={question.least_views}"] if question.least_views else []
        parts += [f"id:<={SAMPLE}"] * sample
        hits = self._index.search(" ".join(parts), limit=SAMPLE if sample else 10)
        return [hit.record["id"] for hit in hits]

    def suggest(self, prefix: str) -> list[str]:
        return [suggestion.text for suggestion in self._index.suggest(prefix)]


class Fts5:
    """Pairs and single characters, as its own tokenizers cannot find short Chinese words."""

    name = "SQLite FTS5"

    def __init__(self, folder: Path) -> None:
        self._db = sqlite3.connect(prepared_fts5(folder))
        self._db.execute("PRAGMA mmap_size = 2000000000")
        self._db.execute("PRAGMA cache_size = -500000")

    def search(self, question: Question, sample: bool = False) -> list[int]:
        def phrase(text: str) -> str:
            return f'"{_pairs(text) or text}"'

        match = " AND ".join(map(phrase, question.wanted))
        match = f"{question.field}: ({match})" if question.field else match
        match += f" NOT {phrase(question.unwanted)}" if question.unwanted else ""
        best = (
            f"SELECT terms.rowid AS id, bm25(terms, {str(list(WEIGHTS.values()))[1:-1]}) AS score"
        )
        best += " FROM terms"
        if question.least_views:
            best += f" CROSS JOIN views ON views.id = terms.rowid AND n >= {question.least_views}"
        best += " WHERE terms MATCH ?" + f" AND terms.rowid <= {SAMPLE}" * sample
        best += f" ORDER BY score LIMIT {SAMPLE if sample else 10}"
        found = self._db.execute(f"SELECT data FROM ({best}) JOIN talks USING (id)", (match,))
        return [msgspec.json.decode(data)["id"] for (data,) in found]


class OpenSearch:
    """One shard, no replica or refresh while loading, ready-made requests, and no highlights."""

    name = "OpenSearch"

    def __init__(self, url: str, folder: Path) -> None:
        self._url = url
        self._bulks = prepared_bulks(folder).read_bytes().split(b"\0")[:-1]
        self._server = RestClient(url)
        text = {"type": "text", "analyzer": "both", "search_analyzer": "cjk"}
        properties = dict.fromkeys(WEIGHTS, text) | {"suggest": {"type": "completion"}}
        types = {"id": "integer", "views": "long", "rating": "float", "date": "date"}
        properties |= {name: {"type": kind} for name, kind in types.items()}
        settings = {
            "number_of_replicas": 0,
            "refresh_interval": -1,
            "translog": {"durability": "async", "flush_threshold_size": "4gb"},
            "analysis": {
                "filter": {"both": {"type": "cjk_bigram", "output_unigrams": True}},
                "analyzer": {
                    "both": {"tokenizer": "standard", "filter": ["cjk_width", "lowercase", "both"]}
                },
            },
        }
        mappings = {"_source": {"excludes": ["suggest"]}, "properties": properties}
        self._server.call("PUT", "/talks", {"settings": settings, "mappings": mappings})

    def build(self) -> None:
        def send(bulks: list[bytes]) -> None:
            server = RestClient(self._url)
            for bulk in bulks:
                if server.call("POST", "/talks/_bulk?filter_path=errors", bulk)["errors"]:
                    raise SystemExit("OpenSearch rejected a record.")

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(send, [self._bulks[::2], self._bulks[1::2]]))
        self._server.call("POST", "/talks/_refresh")

    def settle(self) -> None:
        """Its merges must not slow anyone's queries."""
        self._server.call("POST", "/talks/_flush")
        while self._server.call("GET", "/talks/_stats/merge")["_all"]["total"]["merges"]["current"]:
            time.sleep(0.5)
        self._server.call("POST", "/talks/_refresh")

    def search(self, question: Question, sample: bool = False) -> list[int]:
        def phrase(text: str, field: str | None) -> dict:
            names = [field] if field else WEIGHTS
            each = [{"match_phrase": {n: {"query": text, "boost": WEIGHTS[n]}}} for n in names]
            return {"bool": {"should": each}}

        filters = [{"range": {"id": {"lte": SAMPLE}}}] * sample
        if question.least_views:
            filters.append({"range": {"views": {"gte": question.least_views}}})
        query = {"must": [phrase(w, question.field) for w in question.wanted], "filter": filters}
        if question.unwanted:
            query["must_not"] = phrase(question.unwanted, None)
        body = {"query": {"bool": query}, "size": SAMPLE if sample else 10}
        return [hit["_source"]["id"] for hit in self._ask(body)["hits"]["hits"]]

    def suggest(self, prefix: str) -> list[str]:
        how = {"field": "suggest", "size": 10, "skip_duplicates": True}
        body = {"_source": False, "suggest": {"s": {"prefix": prefix, "completion": how}}}
        return [option["text"] for option in self._ask(body)["suggest"]["s"][0]["options"]]

    def _ask(self, body: dict) -> dict:
        return self._server.call("POST", "/talks/_search", body | {"track_total_hits": False})


def prepared_fts5(folder: Path) -> Path:
    """Its indexing is not timed, so the result is kept."""
    path, partial = _kept(folder, "fts5")
    if path.exists():
        return path
    db = sqlite3.connect(partial)
    db.executescript(f"""
        PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
        CREATE TABLE talks (id INTEGER PRIMARY KEY, data BLOB);
        CREATE TABLE views (id INTEGER PRIMARY KEY, n INTEGER);
        CREATE VIRTUAL TABLE terms USING fts5({", ".join(WEIGHTS)}, content='', tokenize='ascii');
        INSERT INTO terms (terms, rank) VALUES ('hashsize', 200000000);""")
    insert = f"INSERT INTO terms (rowid, {', '.join(WEIGHTS)}) VALUES (?, ?, ?, ?, ?)"
    for some in _batches(folder):
        db.executemany(insert, ((t["id"], *(_terms(t[name]) for name in WEIGHTS)) for t in some))
        db.executemany("INSERT INTO views VALUES (:id, :views)", some)
        rows = ((talk["id"], msgspec.json.encode(talk)) for talk in some)
        db.executemany("INSERT INTO talks VALUES (?, ?)", rows)
    db.execute("INSERT INTO terms (terms) VALUES ('optimize')")
    db.commit()
    db.close()
    return partial.rename(path)


def prepared_bulks(folder: Path) -> Path:
    path, partial = _kept(folder, "bulks")
    if path.exists():
        return path
    with partial.open("wb") as file:
        for some in _batches(folder):
            lines = []
            for talk in some:
                title = talk["title"]
                # A title is completed from each of its words, as rulecrawl's are.
                endings = [title[start:] for _, start, _ in rjieba.tokenize(title, hmm=False)]
                inputs = {"title": endings, "tags": talk["tags"], "speaker": talk["speaker"]}
                suggest = [{"input": v, "weight": WEIGHTS[name]} for name, v in inputs.items()]
                lines += [{"index": {"_id": talk["id"]}}, talk | {"suggest": suggest}]
            file.write(msgspec.json.Encoder().encode_lines(lines) + b"\0")
    return partial.rename(path)


def _kept(folder: Path, name: str) -> tuple[Path, Path]:
    with Store.read(folder) as store:
        path = folder / f"{name}-{store.meta.folder.crawl_id}"
    partial = folder / f"{name}.partial"
    partial.unlink(missing_ok=True)
    return path, partial


def _batches(folder: Path) -> Iterator[list[dict]]:
    with Store.read(folder) as store:
        talks = store.records.values(TABLE)
        while some := list(islice(talks, 5000)):
            yield some


def _terms(value: str | list[str]) -> str:
    text = "。".join(value) if isinstance(value, list) else value
    return f"{_pairs(text)} {' '.join(text)}"


def _pairs(text: str) -> str:
    return " ".join(map(add, text, text[1:]))
