"""This module turns text into terms, for the index and for queries alike.

A *run* is a stretch of a script that has no spaces, with the punctuation that touches it. It gives
each character and each pair: 爬虫们 is `爬 爬虫 虫 虫们 们`. A piece of a text then always gives a
piece of its terms, and no pair spans a gap. All other text gives words.

Indexing calls these functions on thousands of values at once, so that their loops run in C.
"""

import re
from array import array
from collections.abc import Callable, Sequence
from functools import lru_cache
from threading import Lock
from unicodedata import is_normalized, normalize

import tantivy

HAN = "\u3005-\u3007\u3400-\u4dbf\u4e00-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
HANGUL = "\u1100-\u11ff\uac00-\ud7af"
HIRAGANA = "\u3041-\u309f"
KATAKANA = "\u30a1-\u30fa\u30fc-\u30ff\u31f0-\u31ff"
# Bopomofo, Thai, Lao, Burmese and Khmer.
_OTHERS = "\u3105-\u312f\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"
UNSPACED = HAN + HANGUL + HIRAGANA + KATAKANA + _OTHERS
# The Indic scripts, less their full stops. \w leaves out the vowel signs that tell words apart.
INDIC = "\u0900-\u0963\u0966-\u0dff"

# Stands between the items of a list as a term that no query can hold.
GAP = " \x01 "
_END = "\0"
_MARK = rf"[^\w{INDIC}\s\0\x01]"
_RUN = re.compile(
    rf"((?:[{UNSPACED}]|(?<!{_MARK}){_MARK}++[{UNSPACED}])(?:[{UNSPACED}]++|{_MARK})*+)"
)
_NOT_IN_WORDS = re.compile(rf"[^\w{INDIC} \0\x01\x02]")
_ASCII_NOT_IN_WORDS = {code: " " for code in range(128) if _NOT_IN_WORDS.match(chr(code))}
_CONTROLS = re.compile("[\0-\x02\ud800-\udfff]")
_WIDE_MARKS = [(mark, normalize("NFKC", mark)) for mark in "，：；！？（）…\u3000\xa0"]
has_unspaced = re.compile(f"[{UNSPACED}]").search


_STEMMER = (
    tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw())
    .filter(tantivy.Filter.stemmer("english"))
    .build()
)
_STEMMER_LOCK = Lock()


@lru_cache(maxsize=1 << 17)
def stem(word: str) -> str:
    with _STEMMER_LOCK:
        return "".join(_STEMMER.analyze(word))


def fold(text: str) -> str:
    """One case and one width."""
    return fold_all([_CONTROLS.sub(" ", text)])[0]


def fold_all(texts: Sequence[str]) -> list[str]:
    if not texts:
        return []
    joined = _END.join(texts)
    if joined.count(_END) >= len(texts) or "\x02" in joined:
        joined = _END.join([text.replace(_END, " ").replace("\x02", " ") for text in texts])
    if joined.isascii():
        return joined.lower().split(_END)
    # Without these, most Chinese text passes the normaliser's quick check.
    for wide, narrow in _WIDE_MARKS:
        joined = joined.replace(wide, narrow)
    if not is_normalized("NFKC", joined):
        joined = _END.join([normalize("NFKC", text) for text in joined.split(_END)])
    return joined.casefold().split(_END)


def spell_all(folded: Sequence[str], respell: Callable[[str], str]) -> list[str]:
    """Each text as its terms, with spaces between. `respell` gives the terms of a word."""
    if not folded:
        return []
    joined = _END.join(folded)
    if joined.isascii():
        return _each_word(joined.translate(_ASCII_NOT_IN_WORDS), respell).split(_END)
    parts = _RUN.split(joined)
    parts[::2] = _each_word(_NOT_IN_WORDS.sub(" ", "\x02".join(parts[::2])), respell).split("\x02")
    parts[1::2] = _characters_and_pairs(parts[1::2])
    return "".join(parts).split(_END)


def _each_word(words: str, respell: Callable[[str], str]) -> str:
    spaced = words.replace(_END, f" {_END} ").replace("\x02", " \x02 ")
    return " ".join(map(respell, spaced.split()))


def _characters_and_pairs(runs: list[str]) -> list[str]:
    if not runs:
        return []
    codes = array("I", f"{_END}{_END.join(runs)}{_END}".encode("utf-32-le"))
    spelled = array("I", " ".encode("utf-32-le")) * (5 * len(codes) - 5)
    spelled[0::5] = spelled[2::5] = codes[:-1]
    spelled[3::5] = codes[1:]
    # Around each end mark stand the halves of two pairs that do not exist.
    pieces = f"{_END} {str(spelled, 'utf-32-le')}{_END} {_END}".split(f"{_END} {_END} {_END}")
    return [piece[1:-1] for piece in pieces[1:-1]]


def units(folded: str) -> list[str]:
    """The runs and words of a text, in order."""
    found: list[str] = []
    for place, part in enumerate(_RUN.split(folded)):
        found += [part] if place % 2 else _NOT_IN_WORDS.sub(" ", part).split()
    return found


def placed_terms(phrase: Sequence[str], respell: Callable[[str], str]) -> list[tuple[int, str]]:
    """The terms that prove that these units stand together, each with its position."""
    terms, position = [], 0
    for unit in phrase:
        if len(unit) > 1 and has_unspaced(unit):
            terms += [(position + 2 * at + 1, unit[at : at + 2]) for at in range(len(unit) - 1)]
            position += 2 * len(unit) - 1
        else:
            terms.append((position, unit if has_unspaced(unit) else respell(unit)))
            position += 1
    return terms
