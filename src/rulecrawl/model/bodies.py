"""How a mission's body is written."""

import re
from collections.abc import Callable, Mapping
from html import escape as escape_markup
from typing import Any

import msgspec

from rulecrawl.model import urls
from rulecrawl.model.mission import Mission

FORM = "application/x-www-form-urlencoded"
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
        return encode_form(mission.data, mission.encoding).encode(), FORM
    text = mission.data or ""
    content_type = raw_content_type(text, mission.headers)
    encoding = "utf-8" if "json" in content_type else mission.encoding
    return text.encode(urls.python_codec(encoding), "xmlcharrefreplace"), content_type


def encode_form(form: Mapping[str, Any], encoding: str) -> str:
    def escaped(value: Any) -> str:
        if not isinstance(value, str):
            value = "" if value is None else msgspec.json.encode(value).decode()
        return urls.escape(value, encoding).replace("%20", "+")

    return "&".join(
        f"{escaped(name)}={escaped(item)}"
        for name, value in form.items()
        for item in (value if isinstance(value, list) else [value])
    )
