"""What a server answered."""

import re

import msgspec

_CHARSET = re.compile(r"""charset\s*=\s*["']?\s*([^\s;,"']+)""", re.IGNORECASE)


class Response(msgspec.Struct, frozen=True, gc=False):
    """What a server answered, with its body unpacked."""

    url: str
    status: int = 200
    content_type: str = ""
    # Names are in lower case.
    headers: list[tuple[bytes, bytes]] = []
    body: bytes = b""
    fetched_at: float = 0.0
    cookies: tuple[str, ...] = ()

    def header_values(self, name: str) -> list[bytes]:
        wanted = name.lower().encode()
        return [value for key, value in self.headers if key == wanted]

    def header(self, name: str) -> str | None:
        values = self.header_values(name)
        return b", ".join(values).decode(errors="replace") if values else None


def media_type(content_type: str) -> str:
    return content_type.partition(";")[0].strip().lower()


def charset(content_type: str) -> str | None:
    match = _CHARSET.search(content_type)
    return match[1] if match else None
