"""Opens connections: directly through the address guard, or through a proxy."""

import asyncio
import socket
import ssl
from functools import cached_property
from typing import Any

from aiohappyeyeballs import start_connection

from rulecrawl.fetch import guard
from rulecrawl.fetch.connection import Connection, Receiver
from rulecrawl.fetch.proxies import DEFAULT_PORTS, Proxy
from rulecrawl.job.job import Job
from rulecrawl.model import urls
from rulecrawl.model.errors import JobError
from rulecrawl.model.reasons import Fail, Reason, Retry

DNS_LIFETIME = 300.0
MAX_DNS_ENTRIES = 10_000


class Dialer:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._loop = asyncio.get_running_loop()
        self._addresses: dict[tuple[str, int], tuple[float, list[Any]]] = {}
        if job.settings.ca_file:
            try:
                self.tls = ssl.create_default_context(cafile=job.settings.ca_file)
            except OSError as error:
                raise JobError(
                    "fetch.verify", f"{job.settings.ca_file} is no CA file: {error}"
                ) from None

    @cached_property
    def tls(self) -> ssl.SSLContext:
        """Made on first use, because loading the system's certificates is slow."""
        context = ssl.create_default_context()
        if not self._job.spec.fetch.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context

    async def connect(self, origin: str, proxy: Proxy | None) -> Connection:
        scheme, _, host = origin.partition("://")
        name = urls.hostname(host)
        port = int(host[len(name) + 1 :] or DEFAULT_PORTS[scheme])
        is_named = name in self._job.scope.named_hosts
        if not is_named:
            guard.check_name(name)
        try:
            if proxy is None:
                sock = await self._socket(name.strip("[]"), port, is_named)
            elif proxy.is_socks:
                sock = await _socks(proxy, name.strip("[]"), port)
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
        expires, addresses = self._addresses.get((name, port), (0.0, []))
        if expires < self._loop.time():
            addresses = await self._loop.getaddrinfo(name, port, type=socket.SOCK_STREAM)
            if len(self._addresses) >= MAX_DNS_ENTRIES:
                self._addresses.clear()
            self._addresses[name, port] = self._loop.time() + DNS_LIFETIME, addresses
        # The addresses that are checked are the ones connected to, so DNS cannot switch them.
        allowed = addresses if may_be_private else guard.public_only(name, addresses)
        return await start_connection(allowed, happy_eyeballs_delay=0.25)

    async def _open(self, sock: socket.socket, name: str, scheme: str) -> Connection:
        secure: dict[str, Any] = {}
        if scheme == "https":
            secure = {"ssl": self.tls, "server_hostname": name.strip("[]").rstrip(".")}
        return (await self._loop.create_connection(Connection, sock=sock, **secure))[1]

    async def _through(self, proxy: Proxy, name: str, port: int, scheme: str) -> Connection:
        try:
            sock = await self._socket(proxy.hostname, proxy.port, True)
            connection = await self._open(sock, proxy.hostname, proxy.scheme)
        except OSError as error:
            raise Retry(f"{proxy!r}: {error}", Reason.PROXY) from None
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
            await connection.start_tls(self.tls, name.strip("[]"))
        except BaseException as error:
            connection.close()
            if isinstance(error, Retry):
                raise Retry(f"{proxy!r}: {error.detail}", Reason.PROXY) from None
            raise
        return connection


async def _socks(proxy: Proxy, name: str, port: int) -> socket.socket:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy as Socks

    login = proxy.user or None, proxy.password or None
    try:
        socks = Socks(ProxyType.SOCKS5, proxy.hostname, proxy.port, *login, rdns=True)
        return await socks.connect(name, port)
    except (ProxyError, OSError) as error:
        raise Retry(f"{proxy!r}: {error}", Reason.PROXY) from None
