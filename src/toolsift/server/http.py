"""Serve many clients over Streamable HTTP, from one gateway and one set of servers."""

import ipaddress
import logging
import socket
from collections.abc import Iterator
from contextlib import contextmanager

import anyio
import uvicorn
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from toolsift import limits
from toolsift.errors import ConfigError
from toolsift.gateway.gateway import Gateway
from toolsift.server.app import App
from toolsift.server.guard import refuse_foreign, refuse_unauthorised

logger = logging.getLogger(__name__)


async def serve_http(gateway: Gateway, profile: str | None, host: str, port: int) -> None:
    with _listening_socket(gateway, host, port) as listener:
        gateway.start_background_work(profile)
        bound_to, port = listener.getsockname()[:2]

        async def run_web() -> None:
            with anyio.CancelScope(shield=True):  # it ends by `should_exit`, closing its connections
                await web.serve([listener])

        async with anyio.create_task_group() as tasks:
            routes = _Routes(gateway, profile, tasks, bound_to)
            options = uvicorn.Config(
                routes, lifespan="off", log_config=None, access_log=False, timeout_graceful_shutdown=1
            )
            web = _WebServer(options)
            try:
                await routes.sessions_of(profile)
                tasks.start_soon(run_web)
                logger.info("Serving at http://%s:%d/mcp", f"[{host}]" if ":" in host else host, port)
                await anyio.sleep_forever()
            finally:
                web.should_exit = True
                logging.getLogger("uvicorn").setLevel(logging.CRITICAL)  # it reports each stream that is cut short


class _WebServer(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the command's business."""
        yield


class _Routes:
    def __init__(self, gateway: Gateway, profile: str | None, tasks: TaskGroup, bound_to: str) -> None:
        self._gateway = gateway
        self._profile = profile
        self._tasks = tasks
        self._own_hosts = [bound_to] if bound_to.startswith("127.") and bound_to != "127.0.0.1" else []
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
        if refusal := refuse_foreign(scope, [*settings.allowed_hosts, *self._own_hosts]):
            return refusal
        if path == "/health":
            return JSONResponse({"status": "ok"})
        if path != "/mcp" and not path.startswith("/mcp/"):
            return JSONResponse({"error": "Not found. MCP is served at /mcp."}, 404)
        if refusal := refuse_unauthorised(scope, self._gateway.store):
            return refusal
        profile = path.removeprefix("/mcp/") if path != "/mcp" else self._profile
        # A gateway that was started for one profile serves no other.
        if profile is not None and (profile not in settings.profiles or self._profile not in (None, profile)):
            return JSONResponse({"error": 'No such profile is served here. See "profiles" in the config.'}, 404)
        return (await self.sessions_of(profile)).handle_request


def _listening_socket(gateway: Gateway, host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        if not ipaddress.ip_address(address[0]).is_loopback:
            _require_protection(gateway, host)
        listener = socket.create_server(address, family=family, backlog=1_024)
    except (OSError, UnicodeError) as error:
        reason = getattr(error, "strerror", None) or str(error)
        raise ConfigError(
            f"Cannot listen on {host}:{port}: {reason.partition(' (')[0]}. Choose another host or port."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _require_protection(gateway: Gateway, host: str) -> None:
    missing = []
    if not any(token.revoked_at is None for token in gateway.store.tokens.all()):
        missing.append("a token (`toolsift token create NAME`)")
    if not gateway.config.settings.allowed_hosts:
        missing.append(f'"allowedHosts" in {gateway.config.path}, listing the names that clients use for this machine')
    if missing:
        raise ConfigError(f"Other machines could reach {host}, so it needs {' and '.join(missing)}.")
