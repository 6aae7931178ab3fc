"""Takes a job's secrets out of a response before anything reads it, and out of its outcome."""

import codecs
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from rulecrawl.document.document import Document, is_media
from rulecrawl.document.registry import FORMATS
from rulecrawl.fetch.decompress import GZIP_MAGIC, decompress
from rulecrawl.job.job import Job
from rulecrawl.job.secrets import Secrets
from rulecrawl.model import urls
from rulecrawl.model.errors import WrongFormat
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import ControlException
from rulecrawl.model.response import Response

T = TypeVar("T")

_CONTROLS = re.compile(rb"[\0-\x08\x0e-\x1a]")
_TEXT_TYPE = re.compile("^text/|json|xml|javascript")


def masked(response: Response, mission: Mission, job: Job) -> Response:
    """The response with a placeholder for each secret. `mission` still has its references.

    Its `cookies` stay as they are, because they must go back as they came.
    """
    secrets = job.secrets
    if not secrets.is_used:
        return response
    # A stranger who has an old token must not be sent the new one in its place.
    is_named = job.access.is_named(urls.origin(response.url))

    def mask(data: bytes) -> bytes:
        return secrets.with_placeholders(data, former=is_named)

    if mission.references and response.url == secrets.reveal(mission.url, urls.escape):
        url = secrets.masked_address(mission)
    else:
        url = mask(response.url.encode()).decode()
    body = response.body
    if mission.kind == "sitemap" and body.startswith(GZIP_MAGIC):
        with suppress(ControlException):
            body = decompress(body, "gzip", job.settings.max_page_size)
    document = Document(body, response.content_type, job.encoding)
    if 0 in body[:512] or body.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        is_wide = _is_text(document) and document.encoding.startswith("utf-16")
    else:
        is_wide = False
    if is_wide:
        text = body.decode(document.encoding, "replace").encode()
        if (changed := mask(text)) != text:
            body = changed.decode().encode(document.encoding)
    elif (changed := mask(body)) != body and _is_text(document):
        body = changed
    headers = [(name, mask(value)) for name, value in response.headers]
    return replace(response, url=url, headers=headers, body=body)


def _is_text(document: Document) -> bool:
    """In anything else, a change of length would break the file."""
    try:
        if is_media(document.media_type) or FORMATS[document.sniff()].is_binary:
            return False
    except WrongFormat:
        return False
    is_plain = _TEXT_TYPE.search(document.media_type) or not _CONTROLS.search(document.body, 0, 512)
    return bool(is_plain) or document.encoding.startswith("utf-16")


def shown(value: T, secrets: Secrets) -> T:
    """An outcome, or any part of one, with `${NAME}` for each secret. Missions have theirs."""
    result: Any = value
    if type(result) is str:
        result = secrets.shown(result)
    elif isinstance(value, list) and value and isinstance(value[0], bytes):
        # Rows, which as compact JSON hold no line break.
        result = secrets.shown(b"\n".join(value).decode()).encode().split(b"\n")
    elif type(value) in (list, tuple):
        result = type(result)(shown(item, secrets) for item in result)
    elif isinstance(value, dict):
        result = {shown(key, secrets): shown(item, secrets) for key, item in value.items()}
    elif isinstance(value, msgspec.Struct) and not isinstance(value, Mission):
        fields = {name: shown(getattr(value, name), secrets) for name in value.__struct_fields__}
        result = replace(value, **fields)
    same_type: T = result
    return same_type
