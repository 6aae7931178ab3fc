"""How a mission's body is written."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from html import escape as escape_markup
from typing import Any

import msgspec

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission

FORM = "application/x-www-form-urlencoded"
MULTIPART = "multipart/form-data"
_FORM_START = re.compile(r"[\w.%\[\]$-]+=")


def raw_content_type(text: str, headers: Mapping[str, str]) -> str:
    """The type of a raw body: as the headers give it, else as it looks."""
    for name, value in headers.items():
        if name.lower() == "content-type":
            return value
    return FORM if _FORM_START.match(text) else "text/plain"


def escape_for(content_type: str, encoding: str) -> Callable[[str], str]:
    """What keeps a value a value inside a raw body of that type."""
    if FORM in content_type:
        return lambda value: urls.escape(value, encoding)
    if "json" in content_type:
        return lambda value: msgspec.json.encode(value).decode()[1:-1]
    return escape_markup if "xml" in content_type else str


def encode_body(mission: Mission) -> tuple[bytes, str]:
    """The bytes to send, and their content type."""
    if mission.json is not None:
        return msgspec.json.encode(mission.json), "application/json"
    if isinstance(mission.data, dict):
        if raw_content_type("", mission.headers) == MULTIPART:
            return _multipart(mission.data, mission.encoding)
        return encode_form(mission.data, mission.encoding).encode(), FORM
    text = mission.data or ""
    content_type = raw_content_type(text, mission.headers)
    encoding = "utf-8" if "json" in content_type else mission.encoding
    return text.encode(urls.python_codec(encoding), "xmlcharrefreplace"), content_type


def encode_form(form: Mapping[str, Any], encoding: str) -> str:
    pairs = (f"{urls.escape(k, encoding)}={urls.escape(v, encoding)}" for k, v in _pairs(form))
    return "&".join(pairs).replace("%20", "+")


def _multipart(form: Mapping[str, Any], encoding: str) -> tuple[bytes, str]:
    boundary = os.urandom(16).hex()
    unsafe = {ord('"'): "%22", ord("\r"): "%0D", ord("\n"): "%0A"}
    parts = (
        f'--{boundary}\r\nContent-Disposition: form-data; name="{name.translate(unsafe)}"'
        f"\r\n\r\n{value}\r\n"
        for name, value in _pairs(form)
    )
    body = f"{''.join(parts)}--{boundary}--\r\n"
    content_type = f"{MULTIPART}; boundary={boundary}"
    return body.encode(urls.python_codec(encoding), "xmlcharrefreplace"), content_type


def _pairs(form: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in form.items():
        for item in value if isinstance(value, list) else [value]:
            is_text = item is None or isinstance(item, str)
            yield name, (item or "") if is_text else msgspec.json.encode(item).decode()
