"""Serve many clients over Streamable HTTP, from one gateway and one set of servers."""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from starlette.datastructures import MutableHeaders
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from toolsift.errors import ConfigError
from toolsift.gateway.gateway import Gateway
from toolsift.server.guard import RefusedError, profile_for, token_of
from toolsift.server.tenants import Tenants
from toolsift.server.traffic import Traffic
from toolsift.web.door import Door
from toolsift.web.listening import WebServer, listening_socket

if TYPE_CHECKING:
    from toolsift.server.metrics import Metrics

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 0.1


@dataclass(frozen=True)
class Options:
    host: str
    port: int
    profile: str | None
    dashboard: bool
    drain_seconds: float


async def serve_http(gateway: Gateway, options: Options) -> None:
    host = options.host
    with listening_socket(host, options.port, lambda: _require_protection(gateway, host)) as listener:
        gateway.start_background_work(options.profile)
        async with anyio.create_task_group() as tasks:
            door = Door(gateway, listener)
            service = _Service(gateway, options, door, tasks)
            gateway.drain = service.drain
            tasks.start_soon(service.tenants.keep_evicting)
            logger.info("Serving at http://%s:%d/mcp", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
            if options.dashboard:
                logger.info("The dashboard is at %s", door.address)
            await service.web.serve_until_cancelled(listener)


class _Service:
    def __init__(self, gateway: Gateway, options: Options, door: Door, tasks: TaskGroup) -> None:
        self._gateway, self._options, self._door = gateway, options, door
        self._traffic = Traffic()
        self._draining = False
        self._last_request = 0.0
        self._metrics: Metrics | None = None
        self.tenants = Tenants(gateway, self._traffic, tasks)
        self.web = WebServer(self)
        if find_spec("prometheus_client"):
            from toolsift.server import metrics

            self._metrics = metrics.Metrics(gateway, self._traffic)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_last(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)["Connection"] = "close"
            await send(message)

        self._last_request = anyio.current_time()
        try:
            app = await self._choose(scope)
        except RefusedError as refusal:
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
        self._gateway.catch_up()
        path = scope["path"].rstrip("/")
        if self._options.dashboard and (path in ("", "/ui") or path.startswith("/ui/")):
            return self._door
        if foreign := self._door.why_foreign(scope):
            raise RefusedError(*foreign)
        if path == "/health":
            return JSONResponse({"status": "ok"})
        if path == "/ready":
            state = "draining" if self._draining else "store away" if self._gateway.store_watch.problem else "ok"
            return JSONResponse({"status": state}, 200 if state == "ok" else 503)
        if path not in ("/mcp", "/metrics") and not path.startswith("/mcp/"):
            return JSONResponse({"error": "Not found. MCP is served at /mcp."}, 404)

        token = await token_of(scope, self._gateway)
        asked = path.removeprefix("/mcp/") if path.startswith("/mcp/") else None
        profile = profile_for(token, asked, self._options.profile, self._gateway)
        if path != "/metrics":
            return await self.tenants.of(token, profile)
        if not self._metrics:
            raise RefusedError(501, "Install toolsift with the extra [metrics] or [postgres], and start it again.")
        return self._metrics.response(profile)


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():  # noqa: ASYNC110 - only while shutting down
        await anyio.sleep(0.02)


def _require_protection(gateway: Gateway, host: str) -> None:
    missing = []
    if not any(token.in_force for token in gateway.store_watch.tokens.values()):
        missing.append("a token (`toolsift token create NAME`)")
    if not gateway.config.settings.allowed_hosts:
        missing.append(f'"allowedHosts" in {gateway.config.path}, listing the names that clients use for this machine')
    if missing:
        raise ConfigError(f"Other machines could reach {host}, so it needs {' and '.join(missing)}.")
