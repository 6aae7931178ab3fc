import json
import random

import pytest

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission, default_tag


def test_wpt_url_suite(suites):
    cases = json.loads((suites / "wpt-url/urltestdata.json").read_text("utf-8"))
    wrong = []
    count = 0
    for case in (case for case in cases if isinstance(case, dict)):
        try:
            found = urls.resolve(case["input"], case["base"])
        except ValueError:
            found = None
        expected = None
        if case.get("protocol") in ("http:", "https:"):
            count += 1
            rest = case["href"].partition("#")[0].split("/", 3)[3]
            expected = f"{case['protocol']}//{case['host']}/{rest}"
        if found != expected:
            wrong.append((case["input"], case["base"], expected, found))
    assert count > 200
    assert wrong == []


def test_wpt_percent_encoding_suite(suites):
    cases = json.loads((suites / "wpt-url/percent-encoding.json").read_text("utf-8"))
    wrong = []
    for case in (case for case in cases if isinstance(case, dict)):
        for encoding, expected in case["output"].items():
            found = urls.resolve(f"?{case['input']}", "http://h/", encoding).partition("?")[2]
            if found != expected:
                wrong.append((case["input"], encoding))
    # Python's codecs write these two, a control and a private-use character. Browsers refuse them.
    assert wrong == [("\x0eA", "iso-2022-jp"), ("\ue5e5", "gb18030")]


def test_identity_is_idempotent_and_ignores_spelling():
    chance = random.Random(2)
    for _ in range(500):
        pairs = [f"{name}={chance.choice(['1', '%2f', '北', ''])}" for name in "abc"]
        url = urls.resolve(f"HTTP://Example.org:80/x/../%7Ea?{'&'.join(pairs)}#f")
        chance.shuffle(pairs)
        other = urls.resolve(f"http://example.org/~a?{'&'.join(pairs).replace('%2f', '%2F')}")
        assert urls.identity(url) == urls.identity(other) == urls.identity(urls.identity(url))


@pytest.mark.parametrize(
    "change",
    [{"method": "PUT"}, {"page": "b"}, {"data": {"p": 2}}, {"carry": {"s": 1}}, {"data": "p=1"}],
)
def test_a_tag_covers_page_type_method_body_and_carry(change):
    base = {"url": "http://h/", "method": "POST", "page": "a", "data": {"p": 1}}
    assert default_tag(Mission(**base)) != default_tag(Mission(**base | change))


def test_a_tag_ignores_headers_and_key_order():
    one = Mission("http://h/", json={"a": 1, "b": 2}, headers={"X": "1"})
    assert default_tag(one) == default_tag(Mission("http://h/", json={"b": 2, "a": 1}))


def test_the_shortcut_for_plain_links_agrees_with_the_url_parser():
    def outcome(resolve, *arguments):
        try:
            return resolve(*arguments)
        except ValueError as error:
            return type(error)

    choose = random.Random(5)
    pieces = [*"//..??##aB7_~-%=&+:\\ 北", "../", "%2e", "x.html", "http://", "https://H:443/"]
    for _ in range(30_000):
        href, path = ("".join(choose.choices(pieces, k=choose.randint(0, 6))) for _ in range(2))
        base = urls.resolve(f"http://h/{path}")
        quick = outcome(urls.resolve_link, href, base, urls.folder_of(base), "gbk")
        assert quick == outcome(urls.resolve, href, base, "gbk"), (href, base)
