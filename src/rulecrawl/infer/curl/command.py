"""This module reads a "Copy as cURL" command as a mission, with its secrets moved out."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from urllib.parse import parse_qsl, quote

import msgspec

from rulecrawl.infer.curl.redactor import SecretRedactor
from rulecrawl.infer.curl.shell import split_command
from rulecrawl.infer.sample import Data
from rulecrawl.model import bodies, urls
from rulecrawl.model.errors import UsageError
from rulecrawl.model.mission import METHODS

_SHORT = {"X": "request", "H": "header", "b": "cookie", "d": "data", "u": "user", "F": "form"}
_SHORT |= {"A": "user-agent", "e": "referer", "G": "get", "k": "insecure", "x": "proxy"}
_SHORT |= {"o": "output", "m": "max-time", "c": "cookie-jar", "w": "write-out", "I": "head"}
_SHORT |= dict.fromkeys("sSLgivfN#46", "silent")
_DATA = frozenset({"data", "data-raw", "data-binary", "data-ascii", "data-urlencode", "json"})
_WITH_VALUE = _DATA | {"request", "header", "cookie", "user", "user-agent", "referer", "url"}
_WITH_VALUE |= {"form", "form-string", "proxy", "output", "max-time", "connect-timeout", "retry"}
_WITH_VALUE |= {"cookie-jar", "write-out", "oauth2-bearer"}
_FLAGS = frozenset(
    {"get", "insecure", "head", "silent", "compressed", "location", "globoff", "include", "fail"}
    | {"verbose", "show-error", "http1.0", "http1.1", "http2", "http3", "path-as-is", "basic"}
)
# The crawler sets these itself, or they only describe the browser's own state.
_DROPPED = re.compile(
    r"host|content-length|connection|keep-alive|accept-encoding|te|priority|pragma|cache-control"
    r"|dnt|sec-.*|if-.*|upgrade-insecure-requests|alt-used|proxy-.*|range|:.*|"
).fullmatch
_ABOUT_ONE_REQUEST = ("content-type", "accept", "x-requested-with", "origin", "referer")
_HEADER_NAME = re.compile(r"[\w!#$%&'*+.^`|~-]+", re.ASCII).fullmatch


class StartRequest(NamedTuple):
    """This is a typed URL or a pasted command as job data, with its secrets kept apart."""

    # As a job writes it, with `${NAME}` for each secret.
    mission: Data
    # The values of those names. They belong in the environment, and never in a file.
    secrets: dict[str, str]
    # For the job's `fetch`: the headers that detail pages and downloads need too.
    fetch: Data
    # What was left out, for the user.
    notes: list[str]
    # Where in the request each secret was.
    places: dict[str, str]


def is_curl(text: str) -> bool:
    return re.match(r"(?i)[\s\ufeff]*(?:\$ )?curl(?:\.exe)?\s", text) is not None


def start_of(url: str) -> StartRequest:
    """A typed URL as a mission."""
    redactor = SecretRedactor(_absolute(url))
    return StartRequest({"url": redactor.url()}, redactor.secrets, {}, [], redactor.places)


def parse_curl(text: str) -> StartRequest:
    """Raises UsageError. No message repeats a value from the command."""
    if not is_curl(text):
        raise UsageError('A cURL command starts with "curl". Choose "Copy as cURL" in the browser.')
    options: dict[str, list[str]] = {}
    for name, value in _options(split_command(text.strip().removeprefix("$ "))[1:]):
        if name in _DATA:
            options.setdefault("body", []).append(_body_part(name, value))
        options.setdefault(name, []).append(value)
    if len(options.get("url", ())) != 1:
        raise UsageError("The cURL command must have exactly one URL. Copy a single request.")
    url, body = options["url"][0], "&".join(options["body"]) if "body" in options else None
    if "globoff" not in options:
        url = re.sub(r"\\([\[\]{}])", r"\1", url)
    if "get" in options and body is not None:
        url, body = f"{url}{'&' if '?' in url else '?'}{body}", None
    redactor = SecretRedactor(_absolute(url))
    headers = _headers(options)
    mission: Data = {"url": redactor.url(options.get("user", [""])[-1])}
    content = _content(body, options, headers, redactor)
    method = options.get("request", ["POST" if content else "GET"])[-1].upper()
    if method not in METHODS or "head" in options:
        raise UsageError(f"A mission's method is one of {', '.join(METHODS)}.")
    mission |= {"method": method} if method != ("POST" if content else "GET") else {}
    mission |= content
    written = {name: redactor.header(name, value) for name, value in headers.items()}
    own = {name: value for name, value in written.items() if name.lower() in _ABOUT_ONE_REQUEST}
    shared = {name: value for name, value in written.items() if name not in own}
    mission |= {"headers": own} if own else {}
    notes = {
        "insecure": "--insecure was left out: certificates are checked. See fetch.verify.",
        "proxy": "--proxy was left out. See fetch.proxies.",
    }
    left_out = [note for name, note in notes.items() if name in options]
    return StartRequest(
        mission, redactor.secrets, {"headers": shared} if shared else {}, left_out, redactor.places
    )


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    rest = iter(words)
    for word in rest:
        if not word.startswith("-"):
            if word not in (";", "&"):
                yield "url", word
            continue
        flags = [word[2:]] if word.startswith("--") else [_SHORT.get(c, "?") for c in word[1:]]
        for index, name in enumerate(flags):
            if name in _FLAGS:
                yield name, ""
                continue
            if name not in _WITH_VALUE:
                shown = re.match(r"--[a-z-]{0,24}|-[A-Za-z]?", word)
                raise UsageError(f"The cURL option {shown and shown[0]} is not supported.")
            attached = "" if word.startswith("--") else word[index + 2 :]
            value = attached or next(rest, None)
            if value is None:
                raise UsageError(f"The cURL option --{name} has no value. Was all of it pasted?")
            yield name, value
            break


def _absolute(url: str) -> str:
    url = url.strip()
    try:
        address = urls.absolute(url if "://" in url else f"http://{url}").partition("#")[0]
        urls.resolve(address)
    except ValueError:
        raise UsageError("That is no valid http:// or https:// URL.") from None
    return address


def _body_part(option: str, value: str) -> str:
    if value.startswith("@") and option != "data-raw":
        raise UsageError(f"--{option} reads a file. Put the file's text in the command instead.")
    if option != "data-urlencode":
        return value
    name, equals, text = value.partition("=")
    return f"{name}{equals * bool(name)}{quote(text, safe='')}" if equals else quote(value, safe="")


def _headers(options: dict[str, list[str]]) -> dict[str, str]:
    lines = [("Content-Type", "application/json")] if "json" in options else []
    lines += [
        (name.title(), v) for name in ("user-agent", "referer") for v in options.get(name, ())
    ]
    lines += [("Cookie", value) for value in options.get("cookie", ()) if "=" in value]
    lines += [("Authorization", f"Bearer {value}") for value in options.get("oauth2-bearer", ())]
    for line in options.get("header", ()):
        name, _, value = line.partition(":")
        lines.append((name.strip(), value.strip()))
    headers: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for name, value in lines:
        if _DROPPED(name.lower()) or not value:
            continue
        if not _HEADER_NAME(name) or re.search(r"[\0\r\n]", value):
            raise UsageError("A header in the cURL command has a line break, or no valid name.")
        name = spellings.setdefault(name.lower(), name)
        is_more = name.lower() == "cookie" and name in headers
        headers[name] = f"{headers[name]}; {value}" if is_more else value
    return headers


def _content(
    body: str | None,
    options: dict[str, list[str]],
    headers: dict[str, str],
    redactor: SecretRedactor,
) -> Data:
    """The mission's `data` or `json`. The content type stays only where it is not the default."""
    spelled = next((name for name in headers if name.lower() == "content-type"), "Content-Type")
    if parts := options.get("form", []) + options.get("form-string", []):
        if any(re.match(r"[^=]*=[@<]", part) for part in options.get("form", ())):
            raise UsageError("--form uploads a file, which a mission cannot.")
        headers[spelled] = bodies.MULTIPART
        return {"data": redactor.data(dict(part.partition("=")[::2] for part in parts))}
    if body is None:
        return {}
    content_type = headers.get(spelled, bodies.FORM)
    if "json" in content_type.lower():
        try:
            parsed = msgspec.json.decode(body)
            if isinstance(parsed, (dict, list)) and '"raw"' not in body:
                if content_type.lower().startswith("application/json"):
                    del headers[spelled]
                return {"json": redactor.data(parsed)}
        except (msgspec.DecodeError, RecursionError):
            pass
    elif bodies.FORM in content_type and (form := _form(body)) is not None:
        headers.pop(spelled, None)
        return {"data": redactor.data(form)}
    headers[spelled] = content_type
    return {"data": redactor.text(body, content_type)}


def _form(body: str) -> dict[str, str] | None:
    """None where a map would not send the same bytes, as with GBK or a repeated name."""
    try:
        pairs = parse_qsl(body, keep_blank_values=True, strict_parsing=True, errors="strict")
    except ValueError:
        return None
    is_faithful = len(dict(pairs)) == len(pairs) > 0 and "raw" not in dict(pairs)
    return dict(pairs) if is_faithful and not body.startswith(("{", "[", "<")) else None
