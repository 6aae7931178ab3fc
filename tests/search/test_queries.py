import re
from random import Random

import pytest

from rulecrawl import UsageError
from rulecrawl.search.hits import Piece
from rulecrawl.search.query import quoted
from tests.support.searching import COMPLETED, FOUND, TALKS, ids, odd_queries


def test_each_query_finds_its_records(shelf):
    index = shelf.fill()
    assert {query: set(ids(index.search(query))) for query in FOUND} == FOUND


def test_weights_decide_the_order(shelf):
    records = [{"id": 1, "title": "tea", "text": "cup"}, {"id": 2, "title": "cup", "text": "tea"}]
    for weights, order in [({"title": 5, "text": 1}, [1, 2]), ({"title": 1, "text": 5}, [2, 1])]:
        assert ids(shelf.fill(records, {"fields": weights}).search("tea")) == order


def test_whole_words_come_before_better_matches_inside_words(shelf):
    index = shelf.fill()
    first, second = index.search("和服")
    assert ids([first, second]) == [6, 5]
    assert first.score > second.score
    assert ids(index.search("和服", limit=1)) == [6]
    assert index.search("和服", offset=1) == [second]


def test_pages_of_hits_add_up(shelf):
    random = Random(1)
    texts = ("".join(random.choices(["和服", "产品和服务", "很好"], k=4)) for _ in range(300))
    index = shelf.fill([{"id": n, "text": text} for n, text in enumerate(texts)], None)
    everything = index.search("和服", limit=10**30)
    pages = [hit for at in range(0, 300, 30) for hit in index.search("和服", limit=30, offset=at)]
    assert len(everything) > 250
    assert pages == everything
    assert [hit.score for hit in pages] == sorted((hit.score for hit in pages), reverse=True)


def test_phrase_search_agrees_with_substring_search(shelf):
    random = Random(2027)
    pieces = [*"分布式爬虫框架的的𠮷のカ한", *"，。、《+", " ", "go", "x9", "2024"]

    def text():
        made = "".join(random.choices(pieces, k=random.randint(1, 14)))
        # Latin words match whole, and the spacing around them is free: leave neither to chance.
        made = re.sub(r"([a-z]\w|2024)[a-z0-9\W]*", r"\1", made)
        made = re.sub(r"\W+(?=[a-z0-9])", "", made)
        return re.sub(r"\W* \W*", " ", made).strip()

    records = [{"id": n, "title": text(), "tags": [text(), text()]} for n in range(400)]
    index = shelf.fill(records, {"fields": {"title": 1, "tags": 1}})
    found_some = found_none = 0
    for _ in range(900):
        record = random.choice(records)
        # Joined, so that some phrases span a gap between items, or one that has been cut out.
        source = "".join([record["title"], *record["tags"]])
        source = re.sub(r"\W", "", source) if random.random() < 0.3 else source
        parts = re.findall("go|x9|2024|.", source)
        start = random.randrange(len(parts) or 1)
        phrase = "".join(parts[start : start + random.randint(1, 6)]).strip()
        if not re.search(r"\w", phrase) or re.search(r"[a-z0-9]\W|\W[a-z0-9]| \W|\W ", phrase):
            continue
        expected = {r["id"] for r in records if any(phrase in t for t in [r["title"], *r["tags"]])}
        hits = index.search(f'"{phrase}"', limit=400)
        assert set(ids(hits)) == expected, phrase
        for hit in hits[:3]:
            assert Piece(phrase, True) in [p for h in hit.highlights.values() for p in h], phrase
        found_some, found_none = found_some + bool(expected), found_none + (not expected)
    assert min(found_some, found_none) > 60


def test_any_value_is_found_by_quoting_it(shelf):
    random = Random(3)
    pieces = [*'爬虫ｶﾞ，。“”…"\\-+:😀é\u0301 \n\0\x02', "Go", "ß", "3.14", "C++", "ภาษา"]
    titles = ["书" + "".join(random.choices(pieces, k=random.randint(1, 9))) for _ in range(300)]
    index = shelf.fill([{"id": n, "title": title} for n, title in enumerate(titles)], None)
    for hit in index.search("书", limit=300):
        query = f"title:{quoted(hit.record['title'])}"
        assert hit.id in [one.id for one in index.search(query, limit=300)], query


def test_no_query_text_causes_a_crash(shelf):
    index = shelf.fill()
    known = {talk["id"] for talk in TALKS}
    for query in [*odd_queries(2500), "爬" * 20_000, "a " * 5000, "x" * 100_000, "(" * 100_000]:
        assert set(ids(index.search(query))) <= known
        assert len(index.suggest(query)) <= 10


def test_highlights_are_pieces_of_the_original_text(shelf):
    index = shelf.fill()
    (hit,) = index.search("run polite")
    assert hit.highlights["title"] == [Piece("Running", True), Piece(" Crawlers at Scale", False)]
    assert hit.html()["text"] == (
        "A &lt;b&gt;<mark>polite</mark>&lt;/b&gt; crawler <mark>runs</mark> &amp; waits."
    )
    assert index.search("text:python 天气")[0].html() == {
        "title": "<mark>天气</mark>预报",
        "text": "<mark>ＰＹＴＨＯＮ</mark> 与 爬虫",
    }


def test_highlights_allow_for_folding_and_long_texts(shelf):
    texts = ["Straße… ｶﾞｲﾄﾞ 爬虫", "前" * 500 + "蜘蛛" + "后" * 500, "…ｶﾞｶﾞ蚂蚁…ｶﾞ", "…蜜蜂ｶﾞｶﾞ"]
    index = shelf.fill([{"id": n, "text": text} for n, text in enumerate(texts)], None)
    marked = {
        q: index.search(q)[0].html()["text"] for q in ["strasse ガイド 虫", "蜘蛛", "蚂蚁", "蜜蜂"]
    }
    assert list(marked.values()) == [
        "<mark>Straße</mark>… <mark>ｶﾞｲﾄﾞ</mark> 爬<mark>虫</mark>",
        f"…{'前' * 30}<mark>蜘蛛</mark>{'后' * 128}…",
        "…ｶﾞｶﾞ<mark>蚂蚁</mark>…ｶﾞ",
        "…<mark>蜜蜂</mark>ｶﾞｶﾞ",
    ]


def test_values_of_any_shape_are_searched_and_filtered(shelf):
    long = "word " * 50
    records = [
        {"id": 10**30, "sub": [{"name": "oolong", "sizes": [5, "50"]}], "ok": True, "t": long},
        {"id": "k" * 70_000, "sub": "green", "ok": False, "t": long + "more"},
    ]
    index = shelf.fill(records, None, **{"a.b c": "sub"})
    first, second = ([record["id"]] for record in records)
    for query in ["oolong", '"a.b c":>40', "ok:true", f"id:={10**30}", f't:="{long}"']:
        assert ids(index.search(query)) == first, query
    assert ids(index.search("-ok:true")) == second


def test_suggestions_are_weighted_and_distinct(shelf):
    index = shelf.fill()
    found = {p: [(text.lower(), weight) for text, weight in index.suggest(p)] for p in COMPLETED}
    assert found == COMPLETED


def test_a_common_value_does_not_crowd_out_other_suggestions(shelf):
    records = [{"id": n, "tag": "tea" if n else "teapots", "text": "tea " * 40} for n in range(900)]
    assert shelf.fill(records, None).suggest("te") == [("tea", 1), ("teapots", 1)]


def test_an_unknown_table_or_an_empty_page_is_refused(shelf):
    index = shelf.fill()
    with pytest.raises(UsageError, match='Did you mean "talks"'):
        index.search("x", table="talk")
    with pytest.raises(UsageError, match="limit must be 1 or more"):
        index.suggest("x", limit=0)


def test_vowel_signs_tell_indic_words_apart(shelf):
    index = shelf.fill([{"id": 1, "title": "मेरा दिल।"}, {"id": 2, "title": "मेरी दाल"}], None)
    (hit,) = index.search("दिल")
    assert hit.html() == {"title": "मेरा <mark>दिल</mark>।"}
    assert index.suggest("दा") == [("मेरी दाल", 1)]
