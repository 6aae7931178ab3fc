"""The `fetch` section, checked and ready to use."""

import re
from pathlib import Path
from typing import Any

from rulecrawl.document.charsets import encoding_named
from rulecrawl.job.secrets import REFERENCE
from rulecrawl.job.spec import FetchSpec, placed
from rulecrawl.job.templates import Names, Template, as_text
from rulecrawl.model.errors import JobError, unknown
from rulecrawl.model.version import __version__

PROXY_SCHEMES = ("http://", "https://", "socks5://", "socks5h://")
MAX_PAGE_SIZE = 64 << 20
MAX_FILE_SIZE = 4 << 30

_SIZE = re.compile(r"(\d+(?:\.\d+)?) *(?:([KMG])(i?))?B?", re.IGNORECASE)


class Settings:
    """Headers, user agents and proxies are spelled as in a mission that has references."""

    def __init__(self, fetch: FetchSpec, names: Names, home: Path) -> None:
        self._names = names
        self.encoding = _encoding(fetch.encoding)
        max_size = None if fetch.max_size is None else _size(fetch.max_size)
        self.max_page_size = max_size or MAX_PAGE_SIZE
        self.max_file_size = max_size or MAX_FILE_SIZE
        self.headers = self._headers(fetch)
        agents = placed(fetch.user_agent, "fetch.user_agent")
        self.user_agents = [self._text(*agent) for agent in agents] or [f"rulecrawl/{__version__}"]
        self.proxies = [self._proxy(*proxy) for proxy in placed(fetch.proxies, "fetch.proxies")]
        self.ca_file = home / fetch.verify if isinstance(fetch.verify, str) else None
        if self.ca_file and not self.ca_file.is_file():
            problem = f'expected true, false or a CA file, and there is no file "{fetch.verify}"'
            raise JobError("fetch.verify", problem)

    def _headers(self, fetch: FetchSpec) -> dict[str, str]:
        headers = {
            name: self._text(value, f"fetch.headers.{name}")
            for name, value in fetch.headers.items()
        }
        cookies = fetch.cookies
        if isinstance(cookies, dict):
            cookies = "; ".join(f"{name}={as_text(value)}" for name, value in cookies.items())
        written = [headers.pop(name) for name in list(headers) if name.lower() == "cookie"]
        written += [self._text(cookies, "fetch.cookies")] if cookies else []
        if written:
            headers["Cookie"] = "; ".join(written)
        return headers

    def _text(self, value: Any, place: str) -> str:
        text = as_text(value).strip()
        if re.search(r"[\r\n]", text):
            raise JobError(place, "it must be one line")
        # Pasted headers and cookies often hold JSON, so only a name in braces is a template.
        text = re.sub(
            rf"({REFERENCE.pattern}|\{{[^\W\d]\w*\}})|[{{}}]",
            lambda match: match[1] or match[0] * 2,
            text,
        )
        return Template(text, self._names, place).text({}, references=True)

    def _proxy(self, value: str, place: str) -> str:
        proxy = self._text(value, place)
        if not REFERENCE.match(proxy) and not proxy.startswith(PROXY_SCHEMES):
            raise JobError(place, f"a proxy's URL starts with {', '.join(PROXY_SCHEMES)}")
        return proxy


def _encoding(label: str | None) -> str | None:
    if label is None:
        return None
    encoding = encoding_named(label)
    if encoding is None:
        common = ["utf-8", "gbk", "gb18030", "big5", "shift_jis", "euc-kr", "windows-1252"]
        raise JobError("fetch.encoding", unknown("encoding", label, common))
    return encoding


def _size(size: int | str) -> int:
    if isinstance(size, int):
        return size
    match = _SIZE.fullmatch(size.strip())
    if match is None or not float(match[1]):
        raise JobError("fetch.max_size", f'"{size}" is no size. Write bytes, or such as 64 MiB.')
    power = " KMG".index((match[2] or " ").upper())
    return int(float(match[1]) * (1024 if match[3] else 1000) ** power)
