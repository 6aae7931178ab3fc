"""Keeps a site from pointing the crawler at the user's own network."""

from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import Any

from rulecrawl.model.reasons import Fail, Reason

_CARRY_IPV4 = (ip_network("64:ff9b::/96"), ip_network("::/96"), ip_network("::ffff:0:0/96"))
# Tunnelling clients such as Clash give every public name an address from this range.
_STAND_INS = ip_network("198.18.0.0/15")


def is_public(text: str) -> bool:
    address = ip_address(text.strip("[]").partition("%")[0])
    if isinstance(address, IPv6Address):
        if any(address in network for network in _CARRY_IPV4):
            address = IPv4Address(int(address) & 0xFFFFFFFF)
        elif address.is_site_local or address in ip_network("64:ff9b:1::/48"):
            return False
        else:
            address = address.sixtofour or address
    return (address.is_global and not address.is_multicast) or address in _STAND_INS


def check_name(hostname: str) -> None:
    """Refuse what is private on its face. This holds even where a proxy does the resolving."""
    if f".{hostname}".rstrip(".").endswith(".localhost"):
        raise _refusal(hostname, hostname)
    # The URL parser has already turned every spelling of an address into the usual one.
    is_address = hostname[0] == "[" or hostname.replace(".", "").isdigit()
    if is_address and not is_public(hostname):
        raise _refusal(hostname, hostname)


def public_only(hostname: str, addresses: list[Any]) -> list[Any]:
    """The public ones among the results of getaddrinfo."""
    public = [address for address in addresses if is_public(address[4][0])]
    if not public:
        raise _refusal(hostname, addresses[0][4][0])
    return public


def _refusal(hostname: str, address: str) -> Fail:
    advice = f"To crawl it, add {hostname} to scope.hosts."
    return Fail(f"{address} is not a public address. {advice}", Reason.PRIVATE_ADDRESS)
