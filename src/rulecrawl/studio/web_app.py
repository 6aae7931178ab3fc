"""This module is the studio's HTTP server.

The work happens on threads, so that one slow site holds up nothing.
"""

import socket
from asyncio import to_thread
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, Literal, TypeVar
from urllib.parse import quote

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from rulecrawl.document import charsets
from rulecrawl.model.errors import RulecrawlError, UsageError
from rulecrawl.model.response import charset, media_type
from rulecrawl.studio import runs
from rulecrawl.studio.access_token import FILE_POLICY, FRAME_POLICY, HEADERS, Access
from rulecrawl.studio.editing.workbench import Edit, NewJob, Workbench
from rulecrawl.studio.inert import local_css
from rulecrawl.studio.jobs_folder import JobsFolder
from rulecrawl.studio.refusals import Refused, described
from rulecrawl.studio.result_viewer import Export, RecordsQuery, ResultViewer
from rulecrawl.studio.runner import RunOrder

T = TypeVar("T")

ASSETS = Path(__file__).with_name("assets")
MAX_REQUEST = 8 << 20
# Not the system's table, which on Windows may call a module plain text.
_ASSET_TYPES = {
    ".html": "text/html", ".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml",
    ".json": "application/json",
}  # fmt: skip
_PICTURES = {
    ".png": "image/png", ".jpg": "image/jpeg", ".jpeg": "image/jpeg", ".gif": "image/gif",
    ".webp": "image/webp", ".avif": "image/avif", ".svg": "image/svg+xml",
}  # fmt: skip
_BYTES = "application/octet-stream"


class Run(msgspec.Struct, forbid_unknown_fields=True):
    mode: Literal["run", "retry", "accept"] = "run"


@asynccontextmanager
async def serving(folder: Path, host: str, port: int) -> AsyncIterator[str]:
    """Gives the address to open. The token is in its fragment, which no request carries."""
    studio = Studio(JobsFolder(folder), Access(host))
    runner = web.AppRunner(studio.application(), access_log=None, shutdown_timeout=1)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except (OSError, OverflowError) as error:
        raise UsageError(f"The studio cannot listen on {host}, port {port}: {error}") from None
    await runner.setup()
    try:
        await web.SockSite(runner, listener).start()
        shown = "localhost" if host in ("", "0.0.0.0", "::") else host
        shown = f"[{shown}]" if ":" in shown else shown
        yield f"http://{shown}:{listener.getsockname()[1]}/#token={studio.access.token}"
    finally:
        await runner.cleanup()
        studio.results.close()


class Studio:
    """This holds the handlers of the studio's routes, which aiohttp calls.

    It owns the access check, the workbench and the result viewer. A handler only decodes a request
    and passes it on: no crawl runs in this process.
    """

    def __init__(self, folder: JobsFolder, access: Access) -> None:
        self.access = access
        self.folder = folder
        self.workbench = Workbench(folder)
        self.results = ResultViewer(folder, access.signature)
        self._assets = {path.name: path for path in ASSETS.iterdir()}

    def application(self) -> web.Application:
        @web.middleware
        async def guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
            try:
                self.access.check(request)
                return await handler(request)
            except RulecrawlError as error:
                status = error.status if isinstance(error, Refused) else 400
                return _json({"error": described(error)}, status)

        async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
            for name, value in HEADERS.items():
                response.headers.setdefault(name, value)

        application = web.Application(middlewares=[guarded], client_max_size=MAX_REQUEST)
        application.on_response_prepare.append(add_headers)
        job = "/api/jobs/{job:[^/]+}"
        application.add_routes(
            [
                web.get("/", self.asset),
                web.get("/assets/{name}", self.asset),
                web.get("/api/jobs", self.jobs),
                web.post("/api/jobs", self.create),
                web.post(f"{job}/edit", self.edit),
                web.post(f"{job}/secrets", self.secrets),
                web.get(f"{job}/status", self.status),
                web.post(f"{job}/run", self.run),
                web.post(f"{job}/pause", self.pause),
                web.post(f"{job}/records", self.records),
                web.post(f"{job}/suggest", self.suggest),
                web.post(f"{job}/export", self.export),
                web.get("/view/{id}/", self.view),
                web.get("/view/{id}/asset", self.view_asset),
                web.get("/download/{ticket}", self.download),
                web.get("/file/{signature}/{job:[^/]+}/{file}", self.file),
            ]
        )
        return application

    async def asset(self, request: web.Request) -> web.StreamResponse:
        path = self._assets.get(request.match_info.get("name", "index.html"))
        if path is None or path.suffix not in _ASSET_TYPES:
            raise web.HTTPNotFound
        kind = f"{_ASSET_TYPES[path.suffix]}; charset=utf-8"
        return web.FileResponse(path, headers={"Content-Type": kind})

    async def jobs(self, _: web.Request) -> web.Response:
        def entry(path: Path, kind: str) -> dict[str, Any]:
            known = {"name": path.name, "kind": kind, "modified": path.stat().st_mtime}
            if kind == "rules":
                return known
            try:
                return known | runs.status(self.folder.crawl_folder(path.name), brief=True)
            except RulecrawlError:
                return known | {"state": "broken", "records": 0}

        jobs = await to_thread(lambda: [entry(*found) for found in self.folder.listing()])
        return _json({"folder": self.folder.root.name, "jobs": jobs})

    async def create(self, request: web.Request) -> web.Response:
        return _json(await to_thread(self.workbench.create, await _body(request, NewJob)))

    async def edit(self, request: web.Request) -> web.Response:
        return _json(
            await to_thread(self.workbench.edit, _job(request), await _body(request, Edit))
        )

    async def secrets(self, request: web.Request) -> web.Response:
        name = self.folder.path(_job(request)).name
        self.workbench.secrets[name] = self.workbench.secrets[name] | await _body(
            request, dict[str, str]
        )
        return _json({})

    async def status(self, request: web.Request) -> web.Response:
        return _json(await to_thread(lambda: runs.status(self.folder.crawl_folder(_job(request)))))

    async def run(self, request: web.Request) -> web.Response:
        name, mode = _job(request), (await _body(request, Run)).mode

        def start() -> None:
            data, job = self.workbench.runnable(name)
            folder, secrets = self.folder.crawl_folder(name), dict(job.secrets.environment)
            runs.start(RunOrder(str(job.path), str(folder), data, secrets, mode))

        await to_thread(start)
        return await self.status(request)

    async def pause(self, request: web.Request) -> web.Response:
        await to_thread(lambda: runs.pause(self.folder.crawl_folder(_job(request))))
        return await self.status(request)

    async def records(self, request: web.Request) -> web.Response:
        query = await _body(request, RecordsQuery)
        return _json(await to_thread(self.results.window, _job(request), query))

    async def suggest(self, request: web.Request) -> web.Response:
        query = await _body(request, RecordsQuery)
        return _json(await to_thread(self.results.suggest, _job(request), query))

    async def export(self, request: web.Request) -> web.Response:
        ticket = await to_thread(self.results.export, _job(request), await _body(request, Export))
        return _json({"url": f"/download/{ticket}"})

    async def view(self, request: web.Request) -> web.Response:
        sample_page = self.workbench.sample_cache.with_id(request.match_info["id"])
        html = await to_thread(lambda: sample_page.view.html.encode(errors="replace"))
        return _from_a_site(html, "text/html; charset=utf-8", FRAME_POLICY)

    async def view_asset(self, request: web.Request) -> web.Response:
        sample_page = self.workbench.sample_cache.with_id(request.match_info["id"])
        try:
            response = await sample_page.asset(request.query.get("url", ""))
        except ValueError:
            raise web.HTTPNotFound from None
        body, kind = response.body, media_type(response.content_type)
        if response.status != 200:
            raise web.HTTPNotFound
        if kind == "text/css":
            named = charsets.encoding_named(charset(response.content_type) or "")
            css = charsets.decode(body, named or sample_page.sample.document.encoding)
            body = (await to_thread(local_css, css, response.url)).encode()
            kind = "text/css; charset=utf-8"
        elif kind not in _PICTURES.values():
            kind = _BYTES
        reply = _from_a_site(body, kind, FILE_POLICY)
        reply.headers["Cache-Control"] = "private, max-age=3600"
        return reply

    async def download(self, request: web.Request) -> web.StreamResponse:
        path = self.results.collect(request.match_info["ticket"])
        response = web.StreamResponse(headers=_as_attachment(path.name, _BYTES))
        try:
            with path.open("rb") as file:
                response.content_length = path.stat().st_size
                await response.prepare(request)
                while chunk := await to_thread(file.read, 1 << 20):
                    await response.write(chunk)
        finally:
            self.results.discard(path)
        return response

    async def file(self, request: web.Request) -> web.StreamResponse:
        name, file = _job(request), request.match_info["file"]
        self.access.check_signature(f"{name}/{file}", request.match_info["signature"])
        path = await to_thread(self.results.file, name, file)
        kind = _PICTURES.get(path.suffix, _BYTES)
        return web.FileResponse(path, headers=_as_attachment(file, kind))


def _job(request: web.Request) -> str:
    return request.match_info["job"]


async def _body(request: web.Request, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(await request.read() or b"{}", type=shape)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The request is not as expected: {error}") from None


def _json(value: Any, status: int = 200) -> web.Response:
    body = msgspec.json.encode(value)
    return web.Response(body=body, status=status, content_type="application/json")


def _from_a_site(body: bytes, kind: str, policy: str) -> web.Response:
    return web.Response(
        body=body, headers={"Content-Type": kind, "Content-Security-Policy": policy}
    )


def _as_attachment(name: str, kind: str) -> dict[str, str]:
    """It shows in an <img>, where nothing runs, and is saved if it is opened."""
    return {
        "Content-Type": kind,
        "Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}",
        "Content-Security-Policy": FILE_POLICY,
    }
