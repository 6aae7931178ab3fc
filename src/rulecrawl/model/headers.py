"""Which request headers are safe to show to any site."""

from collections.abc import Mapping

# Any other header may be an API key.
_HARMLESS = frozenset(
    {"accept", "accept-charset", "accept-encoding", "accept-language", "cache-control", "dnt"}
    | {"content-type", "from", "origin", "pragma", "priority", "range", "referer", "user-agent"}
    | {"upgrade-insecure-requests", "x-requested-with"}
)


def without_credentials(headers: Mapping[str, str]) -> dict[str, str]:
    return {
        name: value
        for name, value in headers.items()
        if (name.lower() in _HARMLESS or name.lower().startswith(("sec-ch-", "sec-fetch-")))
        and "${" not in value
    }
