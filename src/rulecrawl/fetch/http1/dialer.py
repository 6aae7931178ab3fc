"""Opens connections: directly through the address guard, or through a proxy."""

import asyncio
import socket
import ssl
from functools import cached_property
from typing import Any

from aiohappyeyeballs import start_connection

from rulecrawl.fetch import guard
from rulecrawl.fetch.http1.connection import Connection
from rulecrawl.fetch.http1.dns_cache import DnsCache
from rulecrawl.fetch.proxies import DEFAULT_PORTS, Proxy
from rulecrawl.fetch.transport import Receiver
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.reasons import Fail, Reason, Retry

# What browsers offer. Python's own list shuts out servers with RSA key exchange or SHA-1 MACs.
_CIPHERS = "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES:RSA+AESGCM:RSA+AES:!AESCCM"
# OpenSSL 3 refuses servers that predate secure renegotiation. Python 3.12 has a name for this.
_LEGACY_SERVER_CONNECT = 0x4
# A proxy's ways to say that it works and the site does not.
_GATEWAY_ERRORS = (502, 503, 504)
_SOCKS_UNREACHABLE = (3, 4, 5, 6)


class Dialer:
    """Opens connections: it looks names up, checks each address with the guard, and does TLS."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._loop = asyncio.get_running_loop()
        self._dns = DnsCache()
        # A proxy that is silent must leave time to find that out.
        self._proxy_timeout = job.spec.fetch.timeout / 2
        if job.settings.ca_file:
            try:
                self.tls = _like_a_browser(ssl.create_default_context(cafile=job.settings.ca_file))
            except OSError as error:
                raise JobError(
                    "fetch.verify", f"{job.settings.ca_file} is no CA file: {error}"
                ) from None

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Made on first use, because loading the system's certificates is slow."""
        if self._job.spec.fetch.verify:
            return _like_a_browser(ssl.create_default_context())
        context = _like_a_browser(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
        # Unverified, a new protocol is no safer than an old one.
        context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
        context.set_ciphers(f"{_CIPHERS}:ALL:!aNULL:@SECLEVEL=0")
        return context

    async def connect(self, origin: str, proxy: Proxy | None) -> Connection:
        scheme, _, host = origin.partition("://")
        name = urls.hostname(host)
        port = int(host[len(name) + 1 :] or DEFAULT_PORTS[scheme])
        is_named = self._job.access.may_be_private(name)
        if not is_named:
            guard.check_name(name)
        try:
            if proxy is None:
                sock = await self._socket(name.strip("[]"), port, is_named)
            elif proxy.is_socks:
                sock = await _socks(proxy, name.strip("[]"), port, self._proxy_timeout)
            else:
                return await self._through(proxy, name, port, scheme)
            return await self._open(sock, name, scheme)
        except ssl.SSLCertVerificationError as error:
            advice = "If you trust its issuer, set fetch.verify to that CA's file."
            raise Fail(f"{host}: {error.verify_message}. {advice}", Reason.TLS) from None
        except ssl.SSLError as error:
            raise Retry(f"{host}: {error.reason or error}", Reason.TLS) from None
        except (socket.gaierror, UnicodeError) as error:
            raise Retry(f"{name}: {error}", Reason.DNS) from None
        except OSError as error:
            raise Retry(f"{host}: {str(error) or 'reset'}", Reason.CONNECTION) from None

    async def _socket(self, name: str, port: int, may_be_private: bool) -> socket.socket:
        try:
            addresses = await self._dns.addresses(name, port)
            # The addresses that are checked are the ones connected to, so DNS cannot switch them.
            allowed = addresses if may_be_private else guard.public_only(name, addresses)
            return await start_connection(allowed, happy_eyeballs_delay=0.25)
        except BaseException:
            self._dns.forget(name, port)
            raise

    async def _open(self, sock: socket.socket, name: str, scheme: str) -> Connection:
        secure: dict[str, Any] = {}
        if scheme == "https":
            secure = {"ssl": self.tls, "server_hostname": _server_name(name)}
        return (await self._loop.create_connection(Connection, sock=sock, **secure))[1]

    async def _through(self, proxy: Proxy, name: str, port: int, scheme: str) -> Connection:
        try:
            async with asyncio.timeout(self._proxy_timeout):
                sock = await self._socket(proxy.hostname, proxy.port, True)
                connection = await self._open(sock, proxy.hostname, proxy.scheme)
        except OSError as error:
            raise Retry(f"{proxy!r}: {str(error) or 'no answer'}", Reason.PROXY) from None
        if scheme == "http":
            return connection
        target = f"{name}:{port}".encode()
        request = b"CONNECT %s HTTP/1.1\r\nHost: %s\r\n%s\r\n" % (
            target,
            target,
            proxy.authorization,
        )
        try:
            await connection.exchange(request, reply := Receiver(), self._job.spec.fetch.timeout)
            if reply.status != 200:
                raise Retry(f"status {reply.status}")
            await connection.start_tls(self.tls, _server_name(name))
        except BaseException as error:
            connection.close()
            if isinstance(error, Retry):
                is_the_site = getattr(reply, "status", 0) in _GATEWAY_ERRORS
                reason = Reason.CONNECTION if is_the_site else Reason.PROXY
                raise Retry(f"{proxy!r}: {error.detail}", reason) from None
            raise
        return connection


def _like_a_browser(context: ssl.SSLContext) -> ssl.SSLContext:
    context.set_ciphers(f"{_CIPHERS}:@SECLEVEL=2")
    context.set_alpn_protocols(["http/1.1"])
    context.options |= _LEGACY_SERVER_CONNECT
    # Python 3.13 would refuse the small flaws that many company CAs have.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    return context


def _server_name(name: str) -> str:
    return name.strip("[]").rstrip(".")


async def _socks(proxy: Proxy, name: str, port: int, seconds: float) -> socket.socket:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy as Socks

    login = proxy.user or None, proxy.password or None
    try:
        socks = Socks(ProxyType.SOCKS5, proxy.hostname, proxy.port, *login, rdns=True)
        return await socks.connect(name, port, seconds)
    except (ProxyError, OSError, EOFError) as error:
        is_the_site = getattr(error, "error_code", 0) in _SOCKS_UNREACHABLE
        reason = Reason.CONNECTION if is_the_site else Reason.PROXY
        raise Retry(f"{proxy!r}: {error}", reason) from None
