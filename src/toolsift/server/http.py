"""Serve many clients over Streamable HTTP, from one gateway and one set of servers."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from starlette.datastructures import Headers, MutableHeaders
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolsift import memory
from toolsift.errors import ConfigError
from toolsift.gateway.client import Client
from toolsift.gateway.workspace import Workspace
from toolsift.server.auth import HttpError, profile_for, token_of
from toolsift.server.tenants import Tenants
from toolsift.web.auth import Dashboard
from toolsift.web.listening import WebServer, listening_socket

if TYPE_CHECKING:
    from toolsift.server.metrics import Metrics

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 0.1


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    dashboard: bool
    drain_seconds: float


async def serve_http(served: Client, options: Options, terminated: anyio.Event) -> None:
    """Each token's client is like `served`. Once `terminated` is set, it finishes the calls in flight."""
    host = options.host
    with listening_socket(host, options.port, lambda: _require_protection(served.workspace, host)) as listener:
        served.keep_ready()
        memory.done_loading()
        async with anyio.create_task_group() as tasks:
            dashboard = Dashboard(served, listener)
            service = _Service(served, options, dashboard, tasks)
            served.workspace.tasks.repeat(service.tenants.evict_next)
            logger.info("Serving at http://%s:%d/mcp", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
            if options.dashboard:
                logger.info("The dashboard is at %s", dashboard.address)
            await tasks.start(service.web.serve_until_cancelled, listener)
            await terminated.wait()
            await service.drain()
            tasks.cancel_scope.cancel()


class _Service:
    """The ASGI app of `serve --http`. It routes each request, and drains at the end."""

    def __init__(self, served: Client, options: Options, dashboard: Dashboard, tasks: TaskGroup) -> None:
        self._served, self._options, self._dashboard = served, options, dashboard
        self._workspace, self._traffic = served.workspace, served.workspace.traffic
        self._draining = False
        self._last_request = 0.0
        self._metrics: Metrics | None = None
        self.tenants = Tenants(served, tasks)
        self.web = WebServer(self)
        if find_spec("prometheus_client"):
            from toolsift.server import metrics

            self._metrics = metrics.Metrics(served.workspace)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._workspace.reload()
        app: ASGIApp = self._answer
        origin = Headers(scope=scope).get("origin")
        if origin and _is_mcp(scope["path"]) and not self._dashboard.why_foreign(scope):
            app = _open_to(origin, app)
        await app(scope, receive, send)

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_last(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Connection"] = "close"
            await send(message)

        self._last_request = anyio.current_time()
        try:
            app = await self._choose(scope)
        except HttpError as refusal:
            app = refusal.response
            if self._metrics:
                self._metrics.refusals.labels(refusal.status).inc()
        await app(scope, receive, send_last if self._draining else send)

    async def drain(self) -> None:
        """First stay open, so that probes see it and waiting calls can get their answers. Then close, and finish."""
        self._draining, running, seconds = True, self._traffic.in_flight(), self._options.drain_seconds
        logger.info("Draining: %d calls are in flight.", len(running))
        with anyio.move_on_after(seconds):
            with anyio.move_on_after(seconds / 2):
                await _until(lambda: not running & self._traffic.in_flight())
            await self.web.stop_accepting()
            self._last_request = anyio.current_time()
            await _until(self._is_done)
        self._traffic.end("The gateway is shutting down.")
        await self.tenants.close()

    def _is_done(self) -> bool:
        """A request that has just come in may not be a call yet, and a parked call can no longer get its answer."""
        quiet = anyio.current_time() > self._last_request + _QUIET_SECONDS
        return quiet and len(self._traffic.in_flight()) <= self.tenants.parked

    async def _choose(self, scope: Scope) -> ASGIApp:
        path = scope["path"].rstrip("/")
        if self._options.dashboard and (path in ("", "/ui") or path.startswith("/ui/")):
            return self._dashboard
        if foreign := self._dashboard.why_foreign(scope):
            raise HttpError(*foreign)
        if path == "/health":
            return JSONResponse({"status": "ok"})
        if path == "/ready":
            state = "draining" if self._draining else "store away" if self._workspace.gateway.sync.problem else "ok"
            return JSONResponse({"status": state}, 200 if state == "ok" else 503)
        if path != "/metrics" and not _is_mcp(path):
            return JSONResponse({"error": "Not found. MCP is served at /mcp."}, 404)

        token = await token_of(scope, self._workspace.gateway.sync)
        asked = path.removeprefix("/mcp/") if path.startswith("/mcp/") else None
        profile = profile_for(token, asked, self._served.profile, self._workspace.config)
        if path != "/metrics":
            return await self.tenants.of(token, profile)
        if not self._metrics:
            raise HttpError(501, "Install toolsift with the extra [metrics] or [postgres], and start it again.")
        return self._metrics.response(profile)


def _is_mcp(path: str) -> bool:
    return path == "/mcp" or path.startswith("/mcp/")


def _open_to(origin: str, app: ASGIApp) -> ASGIApp:
    """A browser asks first, without the token. It lets a page read only the answers and headers that are named."""
    return CORSMiddleware(
        app,
        allow_origins=[origin],
        allow_methods=["GET", "POST", "DELETE"],
        allow_headers=["*"],  # A tool's parameters may each have a header.
        allow_private_network=True,
        expose_headers=["Mcp-Session-Id", "Mcp-Protocol-Version", "WWW-Authenticate", "Retry-After"],
    )


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110 - only while shutting down
        await anyio.sleep(0.02)


def _require_protection(workspace: Workspace, host: str) -> None:
    missing = []
    if not any(token.in_force for token in workspace.gateway.sync.tokens.values()):
        missing.append(f"a token (`{workspace.config.command('token', 'create', 'NAME')}`)")
    if not workspace.config.settings.allowed_hosts:
        missing.append(
            f'"allowedHosts" in {workspace.config.path}, listing the names that clients use for this machine'
        )
    if missing:
        raise ConfigError(f"Other machines could reach {host}, so it needs {' and '.join(missing)}.")
