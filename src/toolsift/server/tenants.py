"""An MCP server for each token and profile, so that no session, question or subscription can pass between them."""

import math
import time
from dataclasses import replace

import anyio
from anyio.abc import TaskGroup, TaskStatus
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.datastructures import Headers
from starlette.types import Message, Receive, Scope, Send

from toolsift import limits, open_files
from toolsift.gateway.client import Client
from toolsift.server.app import App
from toolsift.server.auth import HttpError
from toolsift.store.access_tokens import Token

_LAST_REPLIES_SECONDS = 0.2
_NO_SESSION = (
    "Session not found. It has ended, or is on another replica: start a new one. A load balancer has to send all the "
    "requests of a session to one replica."
)
_NO_ROOM = (
    f"{limits.SESSIONS_PER_TOKEN:,} MCP sessions are open with this token and profile, which is the limit. "
    "End each session with DELETE when it is done; "
    f"an idle one ends after {limits.HTTP_SESSION_IDLE_SECONDS // 60} minutes."
)
_EXPLAINED = {404: _NO_SESSION, 503: _NO_ROOM}
"""These replace the SDK's terse 404 to a request within a session, and its 503 to one that would open a session."""


class Tenant:
    """The ASGI app of one token and profile, with its MCP sessions."""

    def __init__(self, app: App) -> None:
        self._sessions = StreamableHTTPSessionManager(
            app,
            max_request_body_size=limits.MESSAGE_BYTES,
            max_sessions=limits.SESSIONS_PER_TOKEN,
            session_idle_timeout=limits.HTTP_SESSION_IDLE_SECONDS,
        )
        self.parked_calls = app.parked_calls
        self._lifetime = anyio.CancelScope()
        self._requests: set[anyio.CancelScope] = set()

    async def run(self, *, task_status: TaskStatus[None]) -> None:
        with self._lifetime:
            async with self._sessions.run():
                task_status.started()
                await anyio.sleep_forever()

    async def close(self) -> None:
        await anyio.sleep(_LAST_REPLIES_SECONDS)
        for scope in (*self._requests, self._lifetime):
            scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started = finished = False
        open_files.make_room()

        async def watched(message: Message) -> None:
            nonlocal started, finished
            status = message.get("status", 0)
            if status in _EXPLAINED and (status == 404) == ("mcp-session-id" in Headers(scope=scope)):
                await HttpError(status, _EXPLAINED[status]).response(scope, receive, send)
                started = finished = True
            elif not finished:
                await send(message)
                started, finished = True, message["type"] == "http.response.body" and not message.get("more_body")

        with anyio.CancelScope() as request:
            self._requests.add(request)
            try:
                await self._sessions.handle_request(scope, receive, watched)
            finally:
                self._requests.discard(request)
        if request.cancelled_caught and not started:
            await HttpError(503, "The gateway ended this request early.").response(scope, receive, send)
        elif request.cancelled_caught and not finished:
            await send({"type": "http.response.body"})


class Tenants:
    """Opens a tenant on its first request, and closes it when its token is no longer valid."""

    def __init__(self, served: Client, tasks: TaskGroup) -> None:
        """`served` is the client that the command line describes."""
        self._served, self._workspace = served, served.workspace
        self._sync = served.workspace.gateway.sync
        self._tasks = tasks
        self._open: dict[tuple[str, str | None], Tenant] = {}
        self._opening = anyio.Lock(fast_acquire=True)

    @property
    def parked(self) -> int:
        """The calls that wait for a client's next request."""
        return sum(tenant.parked_calls.waiting for tenant in self._open.values())

    async def of(self, token: Token | None, profile: str | None) -> Tenant:
        if (key := (token.digest if token else "", profile)) not in self._open:
            async with self._opening:
                if key not in self._open:
                    tenant = Tenant(App(replace(self._served, profile=profile, token=token)))
                    await self._tasks.start(tenant.run)
                    self._open[key] = tenant
                    self._sync.changes.notify()  # Its token may have ended meanwhile.
        return self._open[key]

    async def evict_next(self) -> None:
        """What a token has under way ends with the token, or with its profile."""
        ends = [token.expires_at for token in self._sync.tokens.values() if token.in_force]
        # It waits in short steps, because the event loop's clock stops while a machine sleeps.
        with anyio.move_on_after(min((min(end - time.time(), 60) for end in ends if end), default=math.inf)):
            await self._sync.changes.wait()
        tokens, profiles = self._sync.tokens, [None, *self._workspace.config.settings.profiles]
        for key in list(self._open):
            owner = key[0]
            token = tokens.get(owner)
            if owner and not (token and token.in_force and token.profile in profiles):
                self._workspace.traffic.end("The token is no longer valid.", owner)
                for server in self._workspace.servers.values():
                    server.disconnect(owner)
                self._workspace.tasks.start(self._open.pop(key).close)

    async def close(self) -> None:
        async with anyio.create_task_group() as tasks:
            for tenant in self._open.values():
                tasks.start_soon(tenant.close)
