"""Pasted cURL commands: the same request, with no secret left in the mission."""

import json
import random
import re

import pytest

from rulecrawl.infer.api import parse_curl, start_of, to_yaml
from rulecrawl.infer.curl.shell import split_command
from rulecrawl.model.errors import UsageError

CHROME = r"""curl 'https://api.shop.example/v1/find?page=1&api_key=k%2B123' \
  -H 'accept: application/json' \
  -H 'authorization: Bearer t0ken' \
  -H 'content-type: application/json' \
  -b 'sid=abc; theme=dark' \
  -H 'sec-fetch-mode: cors' \
  --data-raw $'{"q":"it\'s 茶 {x}","password":"p\u0021w"}'"""
CHROME_CMD = r"""curl ^"https://api.shop.example/v1/find?page=1^&api_key=k^%^2B123^" ^
  -H ^"accept: application/json^" ^
  -H ^"authorization: Bearer t0ken^" ^
  -H ^"content-type: application/json^" ^
  -b ^"sid=abc; theme=dark^" ^
  --data-raw ^"^{^\^"q^\^":^\^"it's ^茶 ^{x^}^\^",^\^"password^\^":^\^"p^!w^\^"^}^" """
FIREFOX = (
    r"curl 'https://api.shop.example/v1/find?page=1&api_key=k%2B123' --compressed -X POST "
    r"-H 'accept: application/json' -H 'Accept-Encoding: gzip, br' -H 'authorization: Bearer "
    r"t0ken' -H 'Content-Type: application/json' -H 'Connection: keep-alive' -H 'TE: trailers' "
    r"""-H 'Cookie: sid=abc; theme=dark' --data-raw $'{"q":"it\'s \u8336 """
    r"""{x}","password":"p\041w"}'"""
)
FIREFOX_WINDOWS = (
    r'curl.exe "https://api.shop.example/v1/find?page=1&api_key=k%2B123" -X POST '
    r'-H "accept: application/json" -H "authorization: Bearer t0ken" '
    r'-H "Content-Type: application/json" -H "Cookie: sid=abc; theme=dark" '
    r'''--data-raw "{""q"":""it's 茶 {x}"",""password"":""p!w""}"'''
)
SAFARI = r"""curl 'https://api.shop.example/v1/find?page=1&api_key=k%2B123' \
-X 'POST' \
-H 'Content-Type: application/json' \
-H 'accept: application/json' \
-H 'authorization: Bearer t0ken' \
-H 'Host: api.shop.example' \
-H 'Content-Length: 38' \
-H 'Cookie: sid=abc; theme=dark' \
--data-binary $'{"q":"it\'s \xe8\x8c\xb6 {x}","password":"p!w"}'"""


@pytest.mark.parametrize("command", [CHROME, CHROME_CMD, FIREFOX, FIREFOX_WINDOWS, SAFARI])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_every_browser_gives_the_same_mission(command, line_end):
    request = parse_curl(f"\ufeff{command}\n".replace("\n", line_end))
    assert request.mission == {
        "url": "https://api.shop.example/v1/find?page=1&api_key=${SHOP_API_KEY}",
        "json": {"q": "it's 茶 {{x}}", "password": "${SHOP_PASSWORD}"},
        "headers": {"accept": "application/json"},
    }
    login = {"authorization": "Bearer ${SHOP_AUTHORIZATION}", "Cookie": "${SHOP_COOKIE}"}
    assert request.fetch == {"headers": login}
    assert set(request.secrets.values()) == {"k+123", "p!w", "t0ken", "sid=abc; theme=dark"}


@pytest.mark.parametrize(
    "options",
    [
        "-u ann:hunter2",
        "-H 'X-Anything: hunter2'",
        "-H 'Referer: http://h/?access_token=hunter2'",
        "-d 'user=ann&passwd=hunter2'",
        "-d 'kw=%D2%BD%C1%C6&csrfmiddlewaretoken=hunter2'",
        "-d 'params=%7B%22token%22%3A%22hunter2%22%7D'",
        "-d 'kw=%C1%C6&params=%7B%22token%22%3A%22hunter2%22%7D'",
        "-G -d sessionId=hunter2",
        "-F secret=hunter2",
        """--json '{"auth": {"value": "hunter2"}}'""",
        """--json '{"query": "{ login(password: \\"hunter2\\") }"}'""",
        "-H 'Content-Type: text/xml' -d '<a><password>hunter2</password></a>'",
        "-x http://ann:hunter2@proxy",
    ],
)
def test_no_secret_stays_in_the_job(options):
    request = parse_curl(f"curl http://h/ {options}")
    assert "hunter2" not in to_yaml(request.mission) + to_yaml(request.fetch) + str(
        request.notes
    ) + str(request.places)


def test_what_is_no_secret_stays():
    url = "http://h/?key=tea&pageToken=abc&author=ann"
    assert start_of(url).mission == {"url": url}
    assert start_of("http://a:b@h.test/").mission == {
        "url": "http://${H_USER}:${H_PASSWORD}@h.test/"
    }


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("curl 'http://h/ -b hunter2", "never closed"),
        ("curl -b a=hunter2", "exactly one URL"),
        ("curl http://h/ -d @file", "reads a file"),
        ("curl file:///hunter2", "no valid http"),
        ("curl http://h/ -X PATCH", "method"),
        ("curl http://h/ --cert=hunter2", "--cert is not supported"),
        ("curl http://h/ -H $'A: hunter2\\r\\nB: c'", "line break"),
    ],
)
def test_refusals_name_the_cause_and_no_value(command, cause):
    with pytest.raises(UsageError, match=cause) as refusal:
        parse_curl(command)
    assert "hunter2" not in str(refusal.value)


def test_quoted_words_come_back_exactly():
    def bash(word):
        escaped = word.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
        return rng.choice([f"$'{escaped}'", "'" + word.replace("'", "'\\''") + "'"])

    def cmd(word):
        escaped = re.sub(r'(\\*)("|\Z)', lambda m: m[1] * 2 + "\\" * len(m[2]) + m[2], word)
        return '^"' + re.sub(r"[^\w\s]", r"^\g<0>", escaped).replace("\n", "^\n\n") + '^"'

    rng = random.Random(3)
    for _ in range(1000):
        words = [
            "".join(rng.choices("ab x'\"\\$`^%&!\n茶😀", k=rng.randrange(8))) for _ in range(3)
        ]
        for quoted, gap in ((bash, " \\\n  "), (cmd, " ^\n  ")):
            command = gap.join([f"curl {quoted('url')}", *map(quoted, words)])
            assert split_command(command) == ["curl", "url", *words]


def test_a_damaged_command_gives_a_mission_or_a_message():
    rng = random.Random(4)
    noise = [*"'\"\\^ \n\0{}[]%$-@=&:", "\\ud800", "\\U00110000", " -H ", " -d ", " -u ", " -F "]
    outcomes = set()
    for _ in range(4000):
        text = rng.choice([CHROME, CHROME_CMD, FIREFOX, FIREFOX_WINDOWS, SAFARI])
        for _ in range(rng.randint(1, 4)):
            at = rng.randrange(5, len(text))
            text = text[:at] + rng.choice(noise) + text[at + rng.choice([0, 0, 1, 9]) :]
        try:
            request = parse_curl(text)
        except UsageError:
            outcomes.add("refused")
        else:
            outcomes.add("read")
            assert set(request.secrets) <= set(
                re.findall(r"\$\{(\w+)\}", json.dumps([request.mission, request.fetch]))
            )
    assert outcomes == {"read", "refused"}
