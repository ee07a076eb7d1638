"""Serve many clients over Streamable HTTP, from one gateway and one set of servers."""

import logging

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toolsift import limits
from toolsift.errors import ConfigError
from toolsift.gateway.gateway import Gateway
from toolsift.server.app import App
from toolsift.server.guard import refusal, refuse_unauthorised
from toolsift.web.door import Door
from toolsift.web.listening import listening_socket, serve_until_cancelled

logger = logging.getLogger(__name__)


async def serve_http(gateway: Gateway, profile: str | None, host: str, port: int) -> None:
    with listening_socket(host, port, lambda: _require_protection(gateway, host)) as listener:
        gateway.start_background_work(profile)
        async with anyio.create_task_group() as tasks:
            door = Door(gateway, listener)
            routes = _Routes(gateway, profile, tasks, door)
            await routes.sessions_of(profile)
            logger.info("Serving at http://%s:%d/mcp", f"[{host}]" if ":" in host else host, listener.getsockname()[1])
            logger.info("The dashboard is at %s", door.address)
            await serve_until_cancelled(routes, listener)


class _Routes:
    def __init__(self, gateway: Gateway, profile: str | None, tasks: TaskGroup, door: Door) -> None:
        self._gateway = gateway
        self._profile = profile
        self._tasks = tasks
        self._door = door
        self._sessions: dict[str | None, StreamableHTTPSessionManager] = {}
        self._opening = anyio.Lock(fast_acquire=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            await (await self._choose(scope))(scope, receive, send)

    async def sessions_of(self, profile: str | None) -> StreamableHTTPSessionManager:
        """Each profile has sessions of its own, so that none can be carried from one route to another."""

        async def run(sessions: StreamableHTTPSessionManager, *, task_status: TaskStatus[None]) -> None:
            async with sessions.run():
                self._sessions[profile] = sessions
                task_status.started()
                await anyio.sleep_forever()

        async with self._opening:
            if profile not in self._sessions:
                app = App(self._gateway, profile)
                await self._tasks.start(
                    run, StreamableHTTPSessionManager(app, max_request_body_size=limits.MESSAGE_BYTES)
                )
        return self._sessions[profile]

    async def _choose(self, scope: Scope) -> ASGIApp:
        self._gateway.catch_up()
        settings, path = self._gateway.config.settings, scope["path"].rstrip("/")
        if path in ("", "/ui") or path.startswith("/ui/"):
            return self._door
        if foreign := self._door.why_foreign(scope):
            return refusal(*foreign)
        if path == "/health":
            return JSONResponse({"status": "ok"})
        if path != "/mcp" and not path.startswith("/mcp/"):
            return JSONResponse({"error": "Not found. MCP is served at /mcp."}, 404)
        if refused := refuse_unauthorised(scope, self._gateway.store):
            return refused
        profile = path.removeprefix("/mcp/") if path != "/mcp" else self._profile
        # A gateway that was started for one profile serves no other.
        if profile is not None and (profile not in settings.profiles or self._profile not in (None, profile)):
            return JSONResponse({"error": 'No such profile is served here. See "profiles" in the config.'}, 404)
        return (await self.sessions_of(profile)).handle_request


def _require_protection(gateway: Gateway, host: str) -> None:
    missing = []
    if not any(token.revoked_at is None for token in gateway.store.tokens.all()):
        missing.append("a token (`toolsift token create NAME`)")
    if not gateway.config.settings.allowed_hosts:
        missing.append(f'"allowedHosts" in {gateway.config.path}, listing the names that clients use for this machine')
    if missing:
        raise ConfigError(f"Other machines could reach {host}, so it needs {' and '.join(missing)}.")
