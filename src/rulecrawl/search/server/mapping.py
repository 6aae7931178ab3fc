"""This module defines a table on a search server: its mapping, and a document for each record."""

import re
import zlib
from array import array
from functools import lru_cache
from hashlib import blake2b
from itertools import chain
from typing import Any
from unicodedata import normalize

import msgspec

from rulecrawl.search.finding import word_starts
from rulecrawl.search.layout import SearchLayout
from rulecrawl.search.suggestions import can_be_suggested
from rulecrawl.search.text import INDIC, UNSPACED, fold, fold_all
from rulecrawl.search.values import is_number, texts_of
from rulecrawl.store.results.records import Values

# Raise it whenever a record would give another document.
FORMAT = 2
SUGGEST = "rulecrawl_suggest"
SERIES = "rulecrawl_series"
LONGEST_INPUT = 20
CHARACTERS, PAIRS = "cjk_characters", "cjk_pairs"
_ORIGINALS = "rulecrawl_originals"
_NUMBERS = "rulecrawl_numbers"
_ID = "rulecrawl_id"
_MOST_INPUTS = 30
# A column takes up to four, and the servers' default is 1,000.
_MOST_FIELDS = 20_000
_TYPES = {"int": "long", "number": "double", "bool": "boolean", "date": "date", "datetime": "date"}
# The standard tokenizer keeps node.js, 3.14 and python을 whole, and the embedded index does not.
_RUN = f"{UNSPACED}\uff66-\uff9f"
_EDGES = f"(?<=[{_RUN}])(?![{_RUN}])|(?<![{_RUN}])(?=[{_RUN}])"
# After an empty match, Java goes on in the middle of a surrogate pair.
_BREAKS = rf"(?![\udc00-\udfff])(?:[^\p{{L}}\p{{N}}_{INDIC}{_RUN}]|{_EDGES})"
_is_plain = re.compile(r"(?!_|rulecrawl_)[\w-]+").fullmatch


class IndexContents(msgspec.Struct):
    """This says what an index holds. If any of it changes, the index is made again."""

    format: int
    name: str
    table: str
    layout: SearchLayout
    everything: bool
    has_ik: bool


class PublishedState(msgspec.Struct):
    """This says how far the exports to an index have got. It is kept in the index's mapping."""

    contents: IndexContents
    crawl: str
    change: int = 0
    rejected: list[str] = []
    # Rises with each crawl that takes the index over, and every document says which sent it.
    series: int = 0
    has_earlier: bool = False


def index_name(name: str, table: str) -> str:
    safe = re.sub(r"[^\w-]", "_", table.lower())[:30]
    return f"{name}.{safe}" if safe == table else f"{name}.{safe}-{zlib.crc32(table.encode()):08x}"


@lru_cache(maxsize=4096)
def field_name(column: str) -> str:
    if _is_plain(column):
        return column
    return "rulecrawl_" + re.sub(r"\W", "_", column) + f"_{zlib.crc32(column.encode()):08x}"


def number_field(column: str) -> str:
    return f"{_NUMBERS}.{field_name(column)}"


def definition(mark: PublishedState) -> dict[str, Any]:
    contents = mark.contents
    layout = contents.layout
    properties = {field_name(name): _property(name, contents) for name in layout.columns}
    numbers = {field_name(name): {"type": "double"} for name in layout.columns}
    properties[_NUMBERS] = {"properties": numbers}
    properties[SUGGEST] = {"type": "completion", "analyzer": "keyword"}
    properties[SERIES] = {"type": "integer"}

    folded = {"type": "custom", "char_filter": ["folds"], "filter": ["cjk_width", "lowercase"]}

    def analyzer(pairs: str) -> dict[str, Any]:
        return {
            "char_filter": ["folds", "word_breaks"],
            "tokenizer": "standard",
            "filter": [*folded["filter"], pairs, "english_stems"],
        }

    analysis = {
        "char_filter": {
            "folds": {"type": "mapping", "mappings": _folds()},
            "word_breaks": {"type": "pattern_replace", "pattern": _BREAKS, "replacement": " "},
        },
        "filter": {
            "characters_and_pairs": {"type": "cjk_bigram", "output_unigrams": True},
            "english_stems": {"type": "stemmer", "language": "porter2"},
        },
        "analyzer": {CHARACTERS: analyzer("characters_and_pairs"), PAIRS: analyzer("cjk_bigram")},
        "normalizer": {"folded": folded},
    }
    return {
        "settings": {"analysis": analysis, "mapping.total_fields.limit": _MOST_FIELDS},
        "mappings": {"dynamic": False, "_meta": {"rulecrawl": mark}, "properties": properties},
        "aliases": {contents.name: {}},
    }


def _folds() -> list[str]:
    """Queries come folded, so the server must fold alike. Without a plugin it knows no ß or ㎡."""

    def escaped(text: str) -> str:
        return "".join(f"\\u{unit:04x}" for unit in array("H", text.encode("utf-16"))[1:])

    # cjk_width does the half-width kana, which it can join with their voicing marks.
    codes = chain(range(0x80, 0xD800), range(0xF900, 0xFF65), range(0xFFA0, 0x20000))
    letters = list(map(chr, codes))
    # An accent may come as a character of its own. Hangul's syllables are too many to list.
    letters += sorted({normalize("NFD", c) for c in letters if c < "\uac00"} - set(letters))
    pairs = zip(letters, fold_all(letters), strict=True)
    return [f"{escaped(a)}=>{escaped(b)}" for a, b in pairs if b != a.lower() or len(b) > len(a)]


def _property(name: str, contents: IndexContents) -> dict[str, Any]:
    layout = contents.layout
    parts: dict[str, Any] = {
        "exact": {"type": "keyword", "normalizer": "folded", "ignore_above": 8000}
    }
    kind = _TYPES.get(layout.types.get(name, ""))
    if name not in layout.fields:
        return ({"type": kind} if kind else {"type": "text", "index": False}) | {"fields": parts}
    if contents.has_ik:
        parts["words"] = {"type": "text", "analyzer": "ik_max_word", "search_analyzer": "ik_smart"}
    return {"type": "text", "analyzer": CHARACTERS, "search_analyzer": PAIRS, "fields": parts}


def document_id(key: str) -> str:
    return key if 0 < len(key.encode()) <= 512 else blake2b(key.encode()).hexdigest()


def document(key: str, record: Values, mark: PublishedState) -> Values:
    layout = mark.contents.layout
    source: Values = {SERIES: mark.series} | ({} if document_id(key) == key else {_ID: key})
    for name, value in record.items():
        items = value if isinstance(value, list) else [value]
        if any(isinstance(item, dict | list) for item in items):
            # As text, because sub-rows would need a mapping of their own to be searched.
            source.setdefault(_ORIGINALS, {})[field_name(name)] = value
            value = texts_of(value)
        source[field_name(name)] = value
        numbers = [float(text) for text in texts_of(value) if is_number(text)]
        if numbers:
            source.setdefault(_NUMBERS, {})[field_name(name)] = numbers
    source[SUGGEST] = [
        completion
        for name, weight in layout.suggest.items()
        for text in texts_of(record[name])
        if can_be_suggested(text, layout) and (completion := _completion(text, weight))
    ]
    return source


def record_of(found: dict[str, Any], layout: SearchLayout) -> tuple[str, Values]:
    source = found["_source"] | found["_source"].get(_ORIGINALS, {})
    return source.get(_ID, found["_id"]), {n: source.get(field_name(n)) for n in layout.columns}


def _completion(text: str, weight: float) -> dict[str, Any] | None:
    folded = " ".join(fold(text).split())
    if not folded:
        return None
    # The server drops equal inputs, so each ends with a digest of the value that it is a part of.
    digest = f"\x02{zlib.crc32(folded.encode()) & 0xFFFFFF:x}"
    starts = word_starts(folded[:1000])[:_MOST_INPUTS]
    return {
        "input": [folded[at : at + LONGEST_INPUT] + digest for at in starts],
        "weight": round(weight * 1000) * 100 + max(99 - len(text), 0),
    }
