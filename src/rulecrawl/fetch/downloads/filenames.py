"""A download's extension. The rest of its name is its content's hash, so no site names a path."""

import re
from functools import cache
from mimetypes import MimeTypes
from urllib.parse import unquote

from rulecrawl.model.response import Response, media_type

# Servers say these of any file.
_VAGUE = ("", "application/octet-stream", "text/plain", "text/html", "application/zip")
_SCRIPTS = frozenset({"action", "ashx", "asp", "aspx", "cgi", "do", "jsp", "php"})
_EXTENSION = re.compile(r"\.((?=\d*[a-z])[a-z0-9]{1,8})$")
_FILE_NAME = re.compile(r"""filename\*?\s*=\s*("[^"]*"|[^;]*)""", re.IGNORECASE)
_SIGNATURES = {b"%PDF-": "pdf", b"\x89PNG": "png", b"\xff\xd8\xff": "jpg", b"GIF8": "gif"}


def extension(response: Response, first_url: str, head: bytes) -> str:
    for signature, known in _SIGNATURES.items():
        if head.startswith(signature):
            return known
    kind = media_type(response.content_type)
    by_type = (_types().guess_extension(kind, strict=False) or "").removeprefix(".")
    named = named_extension(response, first_url)
    if kind.startswith("image/") or (kind not in _VAGUE and not named):
        return by_type or named or "bin"
    return named or by_type or "bin"


def named_extension(response: Response, first_url: str) -> str | None:
    return next(iter(named_extensions(response, first_url)), None)


def named_extensions(response: Response, first_url: str) -> list[str]:
    """The extension of the name that the server gives, or else of the last and the first URL."""
    served = _FILE_NAME.findall(response.header("content-disposition") or "")
    paths = ["/".join(url.partition("?")[0].split("/")[3:]) for url in (response.url, first_url)]
    return _extensions(served)[:1] or _extensions(paths)


def _extensions(names: list[str]) -> list[str]:
    matches = (_EXTENSION.search(unquote(name).strip('" ').lower()) for name in names)
    return [match[1] for match in matches if match and match[1] not in _SCRIPTS]


@cache
def _types() -> MimeTypes:
    """Python's own table, not the system's, so that names are the same on every machine."""
    types = MimeTypes()
    types.add_type("image/webp", ".webp")
    office = "application/vnd.openxmlformats-officedocument"
    types.add_type(f"{office}.spreadsheetml.sheet", ".xlsx")
    types.add_type(f"{office}.wordprocessingml.document", ".docx")
    types.add_type(f"{office}.presentationml.presentation", ".pptx")
    return types
