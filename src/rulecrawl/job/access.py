"""Where a crawl may go and what it may send there: the part of a job that changes as it runs."""

from collections.abc import Mapping

import msgspec

from rulecrawl.job.scope import Scope
from rulecrawl.job.secrets import REFERENCE, Secrets, has_reference
from rulecrawl.model import urls
from rulecrawl.model.headers import without_credentials
from rulecrawl.model.mission import Mission
from rulecrawl.model.reasons import Fail, Reason


class PolicyUpdate(msgspec.Struct, tag=True, omit_defaults=True):
    """What a policy has gained since an earlier version, for the workers in other processes."""

    version: int
    origins: list[str]
    hosts: list[str]
    passwords: dict[str, str]
    login_values: dict[str, str]
    # How many origins and hosts there are with these.
    sizes: tuple[int, int]


class AccessPolicy:
    """The hosts that a crawl may visit, its secrets, and every decision on where credentials go.

    It grows as starts are fed, hooks reroute requests and logins succeed. `version` rises with each
    such change, and a worker begins a lease only once it has the version that the lease names.
    A *named* origin is one that the user wrote, in the job or as a start.
    """

    def __init__(self, scope: Scope, secrets: Secrets) -> None:
        self.scope = scope
        self.secrets = secrets
        self.version = 0
        # Dicts keep their order, so an update is whatever follows the last one.
        self._origins: dict[str, None] = {}
        self._hosts: dict[str, None] = dict.fromkeys(scope.listed_hosts)
        # Written in URLs as "user:password", by origin. They are kept out of missions.
        self._passwords: dict[str, str] = {}
        self._is_closed = False

    def is_named(self, origin: str) -> bool:
        return origin in self._origins

    def may_be_private(self, hostname: str) -> bool:
        """Whether the address guard lets this name lead to a private address."""
        return hostname in self._hosts

    def name(self, origin: str, password: str = "") -> None:
        """Take note of an origin that the user wrote, and of any "user:password" in its URL."""
        host = origin.partition("://")[2]
        self.scope.widen(host)
        if not self._is_closed and origin not in self._origins:
            self._origins |= dict.fromkeys((origin, f"https://{host}"))
            self.version += 1
        self.trust(urls.hostname(host))
        if password and password != self._passwords.get(origin):
            self._passwords[origin] = password
            self.secrets.hide(REFERENCE.sub("", password.partition(":")[2]))
            self.version += 1

    def trust(self, hostname: str) -> bool:
        """Let this name lead to a private address. Says whether that is new."""
        if self._is_closed or hostname in self._hosts:
            return False
        self._hosts[hostname] = None
        self.version += 1
        return True

    def log_in(self, values: dict[str, str]) -> None:
        """Replace the values that the login has read, such as a token."""
        self.secrets.set_login(values)
        self.version += 1

    def confine(self, hosts_of: "AccessPolicy", origins_of: "AccessPolicy") -> None:
        """From now on name just what these do, wherever the crawl starts."""
        self._hosts, self._origins = dict(hosts_of._hosts), dict(origins_of._origins)
        self._is_closed = True

    def borrow_passwords(self, other: "AccessPolicy") -> None:
        self._passwords = other._passwords | self._passwords

    @property
    def has_passwords(self) -> bool:
        return bool(self._passwords)

    def update_since(self, earlier: PolicyUpdate | None) -> PolicyUpdate:
        """What a worker lacks that has had every update up to this one."""
        origins, hosts = earlier.sizes if earlier else (0, 0)
        # Another thread may be adding a start, so the version is read first and each dict once.
        version, all_origins, all_hosts = self.version, list(self._origins), list(self._hosts)
        new = all_origins[origins:], all_hosts[hosts:]
        secrets = dict(self._passwords), self.secrets.login_values()
        return PolicyUpdate(version, *new, *secrets, (len(all_origins), len(all_hosts)))

    def apply(self, update: PolicyUpdate) -> None:
        self._origins |= dict.fromkeys(update.origins)
        self._hosts |= dict.fromkeys(update.hosts)
        for origin, password in update.passwords.items():
            self.name(origin, password)
        self.log_in(update.login_values)

    def headers_for_link(self, headers: Mapping[str, str], url: str) -> dict[str, str]:
        """A follow rule's headers. The site chooses the URL, so it must be a named origin."""
        return dict(headers) if self.is_named(urls.origin(url)) else without_credentials(headers)

    @staticmethod
    def headers_for_hop(headers: Mapping[str, str], url: str, before: str) -> dict[str, str]:
        """A mission's headers, for the redirect or next page that the site sends it on to."""
        is_same = urls.origin(url) in (urls.origin(before), f"https://{urls.host(before)}")
        return dict(headers) if is_same else without_credentials(headers)

    def headers_to_reveal(self, mission: Mission) -> dict[str, str]:
        """For a mission with references. Raises Fail if its URL or body would give one away."""
        origin = urls.origin(mission.url)
        if self.is_named(origin):
            return mission.headers
        if has_reference([mission.url, None if mission.form else mission.data, mission.json]):
            raise Fail(origin, Reason.CREDENTIALS)
        parts = [mission.url, mission.data, mission.json, mission.headers]
        # What a site repeated does not make the mission's other headers credentials.
        is_echo = has_reference(parts, echoed=True) and not has_reference(parts)
        return mission.headers if is_echo else without_credentials(mission.headers)

    @staticmethod
    def headers_for_strangers(headers: Mapping[str, str]) -> dict[str, str]:
        """For a request whose clearance does not cover them."""
        return without_credentials(headers)

    def clearance(self, origin: str, home: str, *, is_anonymous: bool) -> "Clearance":
        """What may go with one request. `home` is its mission's origin before any redirect."""
        is_named = origin in self._origins
        if is_named and not is_anonymous:
            return Clearance(True, True, True, self._passwords.get(origin, ""))
        # A hook runs on every hop, so what it adds must not follow a redirect elsewhere.
        return Clearance(False, origin == home, not is_named)


class Clearance(msgspec.Struct, frozen=True, gc=False):
    """Which credentials one request may carry."""

    job_headers: bool
    own_headers: bool
    cookies: bool
    password: str = ""
